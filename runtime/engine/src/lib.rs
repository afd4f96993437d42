//! The coordinator and its workers.
