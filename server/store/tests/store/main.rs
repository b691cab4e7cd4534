//! Partitions and their indexes, written and read back.
