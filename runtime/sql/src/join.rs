//! SQL over the two sides of a join.
