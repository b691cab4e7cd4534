//! The keyway program: server and command line
