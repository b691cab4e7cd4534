//! The tablespace file that users write.
