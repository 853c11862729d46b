//! Memory, SQLite and PostgreSQL storage for Navigator.
