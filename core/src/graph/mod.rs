//! Job graphs.
