//! Calls with `over`.
