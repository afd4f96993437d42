//! IBM's standard operators that have no step of their own.
