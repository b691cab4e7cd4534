//! The Rust client of Keyway
