//! Prepares statements, keeps them and starts them.

use bytes::BufMut;
use chrono::{Datelike, NaiveDate};
use keyway_protocol::{Result, SqlState, Value};
use mysql_common::constants::{ColumnType, Command};
use mysql_common::io::{BufMutExt, ParseBuf};
use mysql_common::packets::StmtPacket;

use super::Session;
use super::fields::Field;
use super::wire::Head;
use crate::database::network::garbled;

/// The server has lost the statement, or cannot prepare it again for its changed tables.
const STALE: [u16; 2] = [1243, 1615];

/// Each result brings its own fields, so a table that has changed is never misread.
#[derive(Clone, Copy)]
pub struct Statement {
    id: u32,
    parameters: usize,
}

impl Session {
    async fn prepare(&mut self, sql: &str) -> Result<(Statement, Vec<Field>)> {
        self.wire.command(Command::COM_STMT_PREPARE, sql.as_bytes());
        self.wire.socket.send().await?;
        let head: StmtPacket = ParseBuf(self.wire.packet().await?).parse(()).map_err(|_| garbled())?;
        let parameters = self.wire.fields(head.num_params().into()).await?.len();
        let fields = self.wire.fields(head.num_columns().into()).await?;
        self.wire.ended(0);
        Ok((Statement { id: head.statement_id(), parameters }, fields))
    }

    /// The request has no answer, and goes with the next one.
    fn close(&mut self, statement: Statement) {
        self.wire.command(Command::COM_STMT_CLOSE, &statement.id.to_le_bytes());
    }

    /// What a statement would give now.
    pub async fn fields(&mut self, sql: &str) -> Result<Vec<Field>> {
        let (statement, fields) = self.prepare(sql).await?;
        self.close(statement);
        Ok(fields)
    }

    pub async fn start(&mut self, sql: &str, values: &[Value<'_>]) -> Result<Head> {
        if let Some(kept) = self.statements.get(sql).copied() {
            self.wire.code = 0;
            match self.run(kept, values).await {
                Err(_) if STALE.contains(&self.wire.code) => {}
                head => return head,
            }
        }
        let (statement, _) = Box::pin(self.prepare(sql)).await?;
        if let Some((_, displaced)) = self.statements.push(sql.into(), statement) {
            self.close(displaced);
        }
        self.run(statement, values).await
    }

    async fn run(&mut self, statement: Statement, values: &[Value<'_>]) -> Result<Head> {
        if values.len() != statement.parameters {
            let (wanted, given) = (statement.parameters, values.len());
            return Err(SqlState::SOURCE_FAILED.error(format!("the statement takes {wanted} values, not {given}")));
        }
        let (mut request, mut data) = (Vec::with_capacity(64), Vec::new());
        request.put_u32_le(statement.id);
        // No cursor, and one run.
        request.put_u8(0);
        request.put_u32_le(1);
        let nulls = |eight: &[Value]| eight.iter().rfold(0, |bits, value| bits << 1 | u8::from(*value == Value::Null));
        request.extend(values.chunks(8).map(nulls));
        // The types follow.
        request.extend(values.first().map(|_| 1));
        for value in values {
            let foreign = || SqlState::OUT_OF_RANGE.error(format!("MySQL has no value {value}"));
            request.put_u16_le(encode(value, &mut data).ok_or_else(foreign)? as u16);
        }
        request.append(&mut data);
        self.wire.command(Command::COM_STMT_EXECUTE, &request);
        self.wire.socket.send().await?;
        self.wire.head().await
    }
}

fn encode(value: &Value, data: &mut Vec<u8>) -> Option<ColumnType> {
    use ColumnType::*;
    let mut integer = |value: i64| {
        data.put_i64_le(value);
        Some(MYSQL_TYPE_LONGLONG)
    };
    match *value {
        Value::Null => Some(MYSQL_TYPE_NULL),
        Value::Boolean(value) => integer(value.into()),
        Value::Int(value) => integer(value.into()),
        Value::BigInt(value) => integer(value),
        Value::Real(value) => encode(&Value::Double(value.into()), data),
        Value::Double(value) => value.is_finite().then(|| data.put_f64_le(value)).and(Some(MYSQL_TYPE_DOUBLE)),
        Value::Decimal(value) => string(value.to_string().as_bytes(), MYSQL_TYPE_NEWDECIMAL, data),
        Value::Text(ref text) => string(text.as_bytes(), MYSQL_TYPE_VAR_STRING, data),
        Value::Binary(ref bytes) => string(bytes, MYSQL_TYPE_BLOB, data),
        Value::Uuid(_) => string(value.to_string().as_bytes(), MYSQL_TYPE_VAR_STRING, data),
        Value::Date(day) => moment(day.into(), 0, data).and(Some(MYSQL_TYPE_DATE)),
        Value::Timestamp(micros) | Value::TimestampTz(micros) => {
            let (day, time) = (micros.div_euclid(Value::MICROS_PER_DAY), micros.rem_euclid(Value::MICROS_PER_DAY));
            moment(day, time, data).and(Some(MYSQL_TYPE_DATETIME))
        }
        Value::Time(micros) => duration(micros, data),
        Value::Interval(interval) if interval.months == 0 && interval.nanos % 1000 == 0 => {
            let days = i64::from(interval.days).checked_mul(Value::MICROS_PER_DAY)?;
            duration(days.checked_add(interval.nanos / 1000)?, data)
        }
        Value::Interval(_) => None,
    }
}

fn string(bytes: &[u8], ty: ColumnType, data: &mut Vec<u8>) -> Option<ColumnType> {
    data.put_lenenc_str(bytes);
    Some(ty)
}

fn moment(day: i64, time: i64, data: &mut Vec<u8>) -> Option<()> {
    let date = NaiveDate::from_epoch_days(day.try_into().ok()?).filter(|date| (0..=9999).contains(&date.year()))?;
    data.put_u8(11);
    data.put_u16_le(date.year() as u16);
    data.extend([date.month() as u8, date.day() as u8]);
    clock(time, data);
    Some(())
}

fn duration(micros: i64, data: &mut Vec<u8>) -> Option<ColumnType> {
    let size = micros.checked_abs().filter(|size| *size < 839 * 3_600_000_000)?;
    data.extend([12, (micros < 0).into()]);
    data.put_u32_le((size / Value::MICROS_PER_DAY) as u32);
    clock(size % Value::MICROS_PER_DAY, data);
    Some(ColumnType::MYSQL_TYPE_TIME)
}

fn clock(micros: i64, data: &mut Vec<u8>) {
    let seconds = micros / 1_000_000;
    data.extend([seconds / 3600, seconds / 60 % 60, seconds % 60].map(|part| part as u8));
    data.put_u32_le((micros % 1_000_000) as u32);
}
