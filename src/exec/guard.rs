//! Runs helper programs, such as git and pip, so that none outlives foretrace.
