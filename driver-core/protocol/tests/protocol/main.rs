//! What drivers and server agree on: keys, conditions, batches, frames and values.

mod batches;
mod conditions;
mod frames;
mod generate;
mod keys;
mod values;
