//! Models: providers, and the asking of them.
