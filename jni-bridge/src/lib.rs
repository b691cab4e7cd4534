//! The native half of Keyway's JDBC driver
