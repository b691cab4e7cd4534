//! Turns a tablespace file into a version
