//! The slot pool.
