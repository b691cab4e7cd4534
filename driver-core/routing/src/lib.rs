//! Finds the prefix, parameters, shape and keys in SQL text
