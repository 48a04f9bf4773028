//! Predicts the labels from the code in a prompt alone, for `baseline/static`.
