//! Over.
