//! Sends a write's array of parameters at once. It takes effect whole or not at all.

use keyway::{Query, Result};

use super::parameters::{ParameterSet, Status};
use super::{Interrupt, Phase, Statement};
use crate::diagnostics::{Code, Diagnostics};

impl Statement {
    pub(super) fn run_batch(&mut self, diagnostics: &mut Diagnostics) -> Result<Code> {
        Interrupt::of(self.handle).reset();
        self.phase = Phase::Idle;
        let (mut sets, mut parameters) = (Vec::with_capacity(self.pending.len()), Vec::new());
        while let Some(ParameterSet { index, values }) = self.pending.pop_front() {
            match values {
                Ok(values) => parameters.extend(values),
                Err((parameter, error)) => {
                    self.parameters.implementation.processed.set(index + 1);
                    self.parameters.implementation.statuses.at(index).set(Status::Error as u16);
                    diagnostics.add_at(error, Some(index + 1), parameter);
                    self.close();
                    return Ok(Code::ERROR);
                }
            }
            sets.push(index);
        }
        let batch = sets.len().try_into().unwrap_or(u32::MAX);
        let outcome = self.run(Query { sql: &self.sql, parameters: parameters.into(), batch, ..Query::default() });
        let (results, status) = (
            &self.parameters.implementation,
            if outcome.is_ok() { Status::Success } else { Status::FailedWithOthers } as u16,
        );
        results.processed.set(sets.last().map_or(0, |last| last + 1));
        sets.iter().for_each(|set| results.statuses.at(*set).set(status));
        let mut cursor = outcome?;
        cursor.report_warnings(diagnostics);
        self.phase = Phase::Counted(cursor.update_count());
        Ok(Code::SUCCESS)
    }
}
