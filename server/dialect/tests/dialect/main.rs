//! What the dialect promises the engine, on tables in memory. The black-box tests compare its answers with
//! PostgreSQL's.

mod codec;
mod columns;
mod errors;
mod keys;
mod limits;
mod parameters;
mod shapes;
mod shop;
