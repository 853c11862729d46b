//! End-to-end tests of Navigator.
