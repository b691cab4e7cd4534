//! Reads the sources of a table
