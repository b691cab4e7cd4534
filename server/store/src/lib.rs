//! Writes and reads sorted partitions
