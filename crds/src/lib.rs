//! The StreamJob resource.
