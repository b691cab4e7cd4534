//! Black-box tests and benchmark data
