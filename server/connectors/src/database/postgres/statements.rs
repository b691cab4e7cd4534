//! Prepares statements, keeps them and starts them.

use std::fmt::Write;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fallible_iterator::FallibleIterator;
use keyway_protocol::{Column, Result, SqlState, Value};
use postgres_protocol::message::backend::{self, Message};
use postgres_protocol::message::frontend;
use postgres_protocol::{IsNull, Oid};

use super::Session;
use super::decode::{Decoder, Rows};
use super::types::{Field, Form};
use super::wire::unsendable;
use crate::database::Client;
use crate::database::driver::POSTGRES_BEGIN;
use crate::database::network::{Batch, garbled};

pub struct Statement {
    name: String,
    parameters: Vec<Oid>,
    pub fields: Vec<Field>,
    /// The session's count of scripts when it last ran. A transaction then holds its tables as they were.
    ran_after: AtomicU64,
}

impl Session {
    /// With an empty name, the server forgets the statement by itself.
    pub async fn prepare(&mut self, name: String, sql: &str) -> Result<Statement> {
        self.wire.write(|output| {
            frontend::parse(&name, sql, [], output).map_err(unsendable)?;
            frontend::describe(b'S', &name, output).map(|()| frontend::sync(output)).map_err(unsendable)
        })?;
        self.wire.socket.send().await?;
        let field = |field: backend::Field| {
            let (oid, modifier) = (field.type_oid(), field.type_modifier());
            let origin = (field.table_oid(), field.column_id());
            Ok(Field { name: field.name().into(), oid, modifier, origin, form: Form::Printed })
        };
        let (mut parameters, mut fields) = (Ok(Vec::new()), Ok(Vec::new()));
        loop {
            match self.wire.next().await? {
                Message::ParameterDescription(body) => parameters = body.parameters().collect(),
                Message::RowDescription(body) => fields = body.fields().map(field).collect(),
                Message::ReadyForQuery(_) => break,
                _ => {}
            }
        }
        let (parameters, mut fields) = parameters.ok().zip(fields.ok()).ok_or_else(garbled)?;
        for field in &mut fields {
            field.form = self.form(field.oid).await?;
        }
        Ok(Statement { name, parameters, fields, ran_after: 0.into() })
    }

    /// The statement, and whether it was prepared earlier. `may_fail` if an error would lose no work.
    async fn statement(&mut self, sql: &str, may_fail: bool) -> Result<(Arc<Statement>, bool)> {
        // To learn that its columns have changed aborts a transaction. That a composite's have, it is never told.
        let is_sure = |kept: &&Arc<Statement>| {
            let is_safe = may_fail || kept.ran_after.load(Relaxed) == self.scripts;
            kept.fields.iter().all(|field| is_safe && !field.form.can_change())
        };
        if let Some(kept) = self.statements.get(sql).filter(is_sure) {
            return Ok((kept.clone(), true));
        }
        self.prepared += 1;
        let statement = Arc::new(Box::pin(self.prepare(format!("k{}", self.prepared), sql)).await?);
        let displaced = self.statements.push(sql.into(), statement.clone());
        self.close(displaced.map(|(_, statement)| statement));
        Ok((statement, false))
    }

    /// The request goes with the next one.
    fn close(&mut self, statement: Option<Arc<Statement>>) {
        if let Some(statement) = statement {
            frontend::close(b'S', &statement.name, &mut self.wire.socket.output).expect("the name is our own");
        }
    }

    /// Asks for all rows at once: a plan that may be suspended is never parallel.
    pub async fn start(&mut self, sql: &str, values: &[Value<'_>], columns: &[Column]) -> Result<Rows<'_>> {
        let may_fail = std::mem::take(&mut self.has_just_begun) || !self.wire.in_transaction;
        loop {
            let (statement, was_kept) = self.statement(sql, may_fail).await?;
            self.wire.state.clear();
            let counted = Batch::check_count(statement.fields.len(), columns);
            let is_miscounted = counted.is_err();
            let decoders = statement.fields.iter().zip(columns).map(|(field, column)| Decoder::new(field, column.ty));
            let decoders = Vec::from_iter(decoders);
            let Err(error) = (match counted {
                Ok(()) => self.bind(&statement, values, &decoders).await,
                refused => refused,
            }) else {
                statement.ran_after.store(self.scripts, Relaxed);
                return Ok(Rows { wire: &mut self.wire, decoders });
            };
            let forgotten = self.statements.pop(sql);
            self.close(forgotten);
            // Nothing has run yet, and these are the errors of a statement whose tables have changed.
            let is_stale = is_miscounted || matches!(self.wire.state.get(..2), Some("0A" | "22" | "26" | "42"));
            if !(was_kept && is_stale && may_fail) || self.wire.socket.is_busy() {
                return Err(error);
            } else if self.wire.in_transaction {
                self.execute(&format!("ROLLBACK; {POSTGRES_BEGIN}"), &[]).await?;
            }
        }
    }

    /// Values go as text, which the server reads exactly as whatever type it has inferred, and bytes as they are.
    async fn bind(&mut self, statement: &Statement, values: &[Value<'_>], decoders: &[Decoder]) -> Result<()> {
        if values.len() != statement.parameters.len() {
            let (wanted, given) = (statement.parameters.len(), values.len());
            return Err(SqlState::SOURCE_FAILED.error(format!("the statement takes {wanted} values, not {given}")));
        }
        let bound = values.iter().zip(&statement.parameters).map(|(value, oid)| match (value, Form::of(*oid)) {
            (Value::Binary(bytes), Some(Form::Bytes)) => (value, Some(bytes)),
            _ => (value, None),
        });
        self.wire.write(|output| {
            frontend::bind(
                "",
                &statement.name,
                bound.clone().map(|(_, bytes)| bytes.is_some().into()),
                bound,
                |bound, output| {
                    match bound {
                        (Value::Null, _) => return Ok(IsNull::Yes),
                        (_, Some(bytes)) => output.extend_from_slice(bytes),
                        (value, None) => write!(output, "{value}")?,
                    }
                    Ok(IsNull::No)
                },
                decoders.iter().map(|decoder| decoder.is_binary().into()),
                output,
            )
            .map_err(|_| unsendable(io::Error::other("its values are too many or too long")))?;
            frontend::execute("", 0, output).map(|()| frontend::sync(output)).map_err(unsendable)
        })?;
        self.wire.socket.send().await?;
        while !matches!(self.wire.next().await?, Message::BindComplete) {}
        Ok(())
    }
}
