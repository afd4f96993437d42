//! SQL expressions over Arrow batches.
