//! A statement's life: prepare, describe, execute and close.
//!
//! The server keeps nothing for a prepared statement, so preparing costs no round trip.

mod attributes;
mod batch;
mod cancel;
pub mod catalog;
mod cursor;
mod parameters;
mod rowset;
mod scroll;

use std::collections::VecDeque;
use std::sync::Arc;

use attributes::Attributes;
pub use cancel::Interrupt;
use cursor::Cursor;
use keyway::{Column, Description, Query, Result, SqlState, Type};
use parameters::{Awaited, ParameterSet, Status};

pub use scroll::Move;

use crate::descriptor::{Describer, Descriptor, Pair, Role, no_record};
use crate::diagnostics::{Code, Diagnostics, State};
use crate::handles::{Handle, Table, lock};
use crate::session::Session;

pub static STATEMENTS: Table<Statement, 2> = Table::new();

#[derive(Default)]
#[expect(clippy::large_enum_variant, reason = "the large one is the usual one, and a box would cost every query")]
enum Phase {
    #[default]
    Idle,
    /// Execution waits for `SQLPutData`.
    Awaiting(Awaited),
    /// Executed with no result; how many rows that changed.
    Counted(u64),
    Open(Cursor),
    /// `SQLCancel` closed the cursor. A fetch says so, rather than find no more rows.
    Cancelled,
}

pub struct Statement {
    handle: Handle,
    pub connection: Handle,
    session: Arc<Session>,
    sql: String,
    prepared: bool,
    /// Both are worked out when first needed.
    parameter_count: Option<usize>,
    description: Option<Description>,
    phase: Phase,
    /// The sets of a parameter array that have yet to run.
    pending: VecDeque<ParameterSet>,
    pub rows: Pair,
    pub parameters: Pair,
    attributes: Attributes,
}

impl Statement {
    pub fn new(handle: Handle, connection: Handle, session: Arc<Session>, metadata_id: bool) -> Statement {
        lock(&session.statements).insert(handle, String::new());
        let (sql, prepared, parameter_count, description, phase, pending) = Default::default();
        Statement {
            handle,
            connection,
            session,
            sql,
            prepared,
            parameter_count,
            description,
            phase,
            pending,
            rows: Pair::new(Role::ApplicationRow, Role::ImplementationRow),
            parameters: Pair::new(Role::ApplicationParameter, Role::ImplementationParameter),
            attributes: Attributes { metadata_id, ..Attributes::default() },
        }
    }

    pub fn describer(&self) -> Describer {
        self.session.describer
    }

    /// One of the four that the statement allocated itself.
    pub fn descriptor(&mut self, role: Role) -> &mut Descriptor {
        match role {
            Role::ApplicationRow => &mut self.rows.own,
            Role::ApplicationParameter => &mut self.parameters.own,
            Role::ImplementationRow => &mut self.rows.implementation,
            Role::ImplementationParameter => &mut self.parameters.implementation,
        }
    }

    /// Refuses the call while parameters wait for their data.
    #[inline]
    pub fn check_not_awaiting(&self) -> Result<()> {
        match self.phase {
            Phase::Awaiting(_) => Err(State::SEQUENCE.error("the statement waits for SQLParamData or SQLCancel")),
            _ => Ok(()),
        }
    }

    fn check_closed(&self) -> Result<()> {
        match self.phase {
            Phase::Open(_) => Err(SqlState::INVALID_CURSOR_STATE.error("the statement's cursor is still open")),
            _ => Ok(()),
        }
    }

    pub fn has_text(&self) -> bool {
        self.prepared || !matches!(self.phase, Phase::Idle | Phase::Cancelled)
    }

    fn check_has_text(&self) -> Result<()> {
        self.has_text().then_some(()).ok_or_else(|| State::SEQUENCE.error("no statement is prepared or executed"))
    }

    /// Sets the text, to be executed once or, if `prepared`, any number of times.
    pub fn set_text(&mut self, sql: String, prepared: bool) -> Result<()> {
        self.check_closed()?;
        self.close();
        if sql != self.sql {
            self.parameter_count = None;
        }
        (self.sql, self.prepared, self.description) = (sql, prepared, None);
        Ok(())
    }

    fn count_parameters(&mut self) -> Result<usize> {
        let count = self.parameter_count.map(Ok);
        let count = count.unwrap_or_else(|| keyway::routing::Statement::scan(&self.sql).map(|sql| sql.parameters()))?;
        Ok(*self.parameter_count.insert(count))
    }

    pub fn parameter_count(&mut self) -> Result<usize> {
        self.check_has_text()?;
        self.count_parameters()
    }

    fn description(&mut self) -> Result<&Description> {
        self.check_has_text()?;
        self.describe()
    }

    fn describe(&mut self) -> Result<&Description> {
        let known = self.description.take().map(Ok);
        Ok(self.description.insert(known.unwrap_or_else(|| self.session.link(false)?.client.describe(&self.sql))?))
    }

    /// Text stands in where the statement implies no type.
    pub fn parameter_type(&mut self, number: u16) -> Result<Type> {
        let ty = self.description()?.parameters.get(usize::from(number).wrapping_sub(1));
        Ok(ty.ok_or_else(|| no_record(number))?.unwrap_or(Type::Text))
    }

    /// Those of the open result, or else those that the prepared statement will give.
    pub fn columns(&mut self) -> Result<&[Column]> {
        match self.phase {
            Phase::Open(ref cursor) => Ok(cursor.columns()),
            Phase::Counted(_) => Ok(&[]),
            _ => Ok(&self.description()?.columns),
        }
    }

    pub fn column(&mut self, number: u16) -> Result<&Column> {
        match self.columns()? {
            [] => Err(State::NO_RESULT.error("the statement has no result")),
            columns => columns.get(usize::from(number).wrapping_sub(1)).ok_or_else(|| no_record(number)),
        }
    }

    pub fn execute_prepared(&mut self, diagnostics: &mut Diagnostics) -> Result<Code> {
        if !self.prepared {
            return Err(State::SEQUENCE.error("no statement is prepared"));
        }
        self.check_closed()?;
        self.execute(diagnostics)
    }

    pub fn execute(&mut self, diagnostics: &mut Diagnostics) -> Result<Code> {
        self.close();
        // With nothing bound there is no need to read the text: the server refuses it if it has parameters.
        let count = if self.parameters.application().records.is_empty() { 0 } else { self.count_parameters()? };
        let awaited = Awaited::find(&mut self.parameters, count, self.session.describer.api)?;
        if awaited.is_empty() {
            return self.start(awaited, diagnostics);
        }
        self.phase = Phase::Awaiting(awaited);
        Ok(Code::NEED_DATA)
    }

    fn start(&mut self, mut awaited: Awaited, diagnostics: &mut Diagnostics) -> Result<Code> {
        // In UTC a timestamp is the same instant either way, which saves the round trip.
        if self.session.config.zone.is_some() && awaited.has_timestamp_structs() {
            match self.describe() {
                Ok(description) => awaited.mark_instants(&description.parameters),
                // Some statements have no types until they have values. Execution reports a real mistake.
                Err(error) if error.state().to_string().starts_with("42") => {}
                Err(error) => return Err(error),
            }
        }
        awaited.read_sets(&mut self.parameters, &mut self.pending);
        let is_batch =
            self.pending.len() > 1 && keyway::routing::Statement::scan(&self.sql).is_ok_and(|sql| sql.only_counts());
        if is_batch { self.run_batch(diagnostics) } else { self.run_pending(diagnostics) }
    }

    /// Runs sets of parameters up to the first that gives a result.
    fn run_pending(&mut self, diagnostics: &mut Diagnostics) -> Result<Code> {
        Interrupt::of(self.handle).reset();
        let (mut changed, mut failed) = (None, false);
        self.phase = Phase::Idle;
        while let Some(ParameterSet { index, values }) = self.pending.pop_front() {
            let outcome = values.and_then(|values| {
                self.run(Query { sql: &self.sql, parameters: values.into(), ..Query::default() }).map_err(|e| (None, e))
            });
            let results = &self.parameters.implementation;
            results.processed.set(index + 1);
            results.statuses.at(index).set(if outcome.is_ok() { Status::Success } else { Status::Error } as u16);
            match outcome {
                Ok(mut cursor) => {
                    cursor.report_warnings(diagnostics);
                    if !cursor.columns().is_empty() {
                        self.phase = Phase::Open(cursor);
                        return Ok(Code::SUCCESS);
                    }
                    *changed.get_or_insert(0) += cursor.update_count();
                }
                Err((parameter, error)) => {
                    // Only a status array could tell the application that a set was passed over.
                    let stop = results.statuses.is_null() || error.state() == SqlState::CANCELLED;
                    diagnostics.add_at(error, Some(index + 1), parameter);
                    failed = true;
                    if stop {
                        self.close();
                        return Ok(Code::ERROR);
                    }
                }
            }
        }
        if failed && changed.is_none() {
            return Ok(Code::ERROR);
        }
        self.phase = Phase::Counted(changed.unwrap_or(0));
        Ok(Code::SUCCESS)
    }

    fn run(&self, query: Query) -> Result<Cursor> {
        let link = self.session.link(true)?;
        let (ticket, interrupt) = (link.client.ticket(), Interrupt::of(self.handle));
        interrupt.watch(link.client.canceller(&ticket))?;
        let (max_rows, timeout_millis) = (self.attributes.max_rows as u64, self.attributes.timeout_millis());
        let query = Query {
            max_rows,
            timeout_millis,
            transactional: link.manual_commit,
            read_only: link.mode.read_only,
            isolated: link.manual_commit && link.mode.isolated,
            ..query
        };
        let rows = link.client.execute(ticket, query)?;
        Ok(Cursor::new(rows, self.attributes.scrollable, self.session.config.partial, link.lineage, interrupt))
    }

    pub fn more_results(&mut self, diagnostics: &mut Diagnostics) -> Result<Code> {
        if self.pending.is_empty() {
            self.close();
            return Ok(Code::NO_DATA);
        }
        self.run_pending(diagnostics)
    }

    /// -1 for a result, whose size is not known while it streams.
    pub fn row_count(&self) -> Result<isize> {
        match self.phase {
            Phase::Counted(count) => Ok(count as isize),
            Phase::Open(_) => Ok(-1),
            _ => Err(State::SEQUENCE.error("no statement has been executed")),
        }
    }

    #[inline]
    fn cursor(phase: &mut Phase) -> Result<&mut Cursor> {
        match phase {
            Phase::Open(cursor) => Ok(cursor),
            Phase::Counted(_) => Err(SqlState::INVALID_CURSOR_STATE.error("the statement gave no result")),
            Phase::Cancelled => Err(cancel::cancelled()),
            _ => Err(State::SEQUENCE.error("no statement has been executed")),
        }
    }

    pub fn close_cursor(&mut self) -> Result<()> {
        if !matches!(self.phase, Phase::Open(_)) {
            return Err(SqlState::INVALID_CURSOR_STATE.error("no cursor is open"));
        }
        self.close();
        Ok(())
    }

    pub fn close(&mut self) {
        self.phase = Phase::Idle;
        self.pending.clear();
    }

    /// `SQLCancel` between calls.
    pub fn cancel(&mut self) {
        let was_open = matches!(self.phase, Phase::Open(_) | Phase::Cancelled);
        self.close();
        if was_open {
            self.phase = Phase::Cancelled;
        }
    }

    pub fn cursor_name(&self) -> String {
        let name = lock(&self.session.statements).get(&self.handle).filter(|name| !name.is_empty()).cloned();
        name.unwrap_or_else(|| format!("SQL_CUR{}", self.handle.index()))
    }

    pub fn set_cursor_name(&mut self, name: String) -> Result<()> {
        self.check_closed()?;
        let folded = name.to_uppercase();
        if name.is_empty() || folded.starts_with("SQL_CUR") || folded.starts_with("SQLCUR") {
            return Err(State::INVALID_CURSOR_NAME.error("a cursor's name is not empty, nor starts with SQL_CUR"));
        }
        let mut names = lock(&self.session.statements);
        if names.iter().any(|(handle, other)| *handle != self.handle && other.to_uppercase() == folded) {
            return Err(State::DUPLICATE_CURSOR_NAME.error(format!("another cursor is named {name:?}")));
        }
        names.insert(self.handle, name);
        Ok(())
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        lock(&self.session.statements).remove(&self.handle);
        Interrupt::of(self.handle).reset();
    }
}
