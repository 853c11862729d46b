//! Tool ranking for Navigator: embedders, a hybrid index that learns, and evaluation.
