//! From a job's spec to its dataflow.
