//! Pure functions: metrics and their intervals.
