//! Environments and their attributes.

use keyway::Result;
use keyway::catalog::Api;

use crate::diagnostics::{State, invalid_value, unknown_attribute};
use crate::handles::{Handle, Table};
use crate::memory::Answer;

pub static ENVIRONMENTS: Table<Environment, 0> = Table::new();

const ODBC_VERSION: i32 = 200;
const CONNECTION_POOLING: i32 = 201;
const POOL_MATCH: i32 = 202;
const OUTPUT_NTS: i32 = 10001;

#[derive(Default)]
pub struct Environment {
    /// 0 until the application states it.
    version: i32,
    pub connections: Vec<Handle>,
}

impl Environment {
    pub fn api(&self) -> Result<Api> {
        match self.version {
            0 => Err(State::SEQUENCE.error("set SQL_ATTR_ODBC_VERSION before allocating a connection")),
            2 => Ok(Api::Odbc2),
            _ => Ok(Api::Odbc3),
        }
    }

    pub fn attribute(&self, attribute: i32) -> Result<Answer> {
        match attribute {
            ODBC_VERSION => Ok(Answer::Int(self.version)),
            OUTPUT_NTS => Ok(Answer::Int(1)),
            CONNECTION_POOLING | POOL_MATCH => Ok(Answer::Int(0)),
            _ => Err(unknown_attribute(attribute)),
        }
    }

    pub fn set_attribute(&mut self, attribute: i32, value: usize) -> Result<()> {
        match (attribute, value) {
            (ODBC_VERSION, 2 | 3 | 380) => self.version = value as i32,
            // Pools are the driver manager's.
            (OUTPUT_NTS, 1) | (CONNECTION_POOLING | POOL_MATCH, _) => {}
            (OUTPUT_NTS, 0) => return Err(State::NOT_IMPLEMENTED.error("strings are always terminated")),
            (ODBC_VERSION | OUTPUT_NTS, _) => return Err(invalid_value(attribute, value)),
            _ => return Err(unknown_attribute(attribute)),
        }
        Ok(())
    }
}
