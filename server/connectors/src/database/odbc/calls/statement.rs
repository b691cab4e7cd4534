//! A statement, with the memory that its driver reads and writes.

use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::Arc;

use arrow::buffer::MutableBuffer;
use keyway_protocol::{Result, SqlState};

use super::{Connection, Handle, TEXT_UNITS};
use crate::database::odbc::codes::outcome::{ROW_ERROR, SUCCESS_WITH_INFO};
use crate::database::odbc::codes::{Form, attribute, field, handle, length};

const FIRST_PIECE: usize = 4096;
const MAX_VALUE: usize = 1 << 30;

// For `SQLFreeStmt`.
const CLOSE: u16 = 0;
const UNBIND: u16 = 2;
const RESET_PARAMETERS: u16 = 3;

pub struct Statement {
    // First, so that it is freed before the memory that it points to.
    handle: Arc<Handle>,
    parameters: Vec<(Parameter, isize)>,
    columns: Vec<Bound>,
    statuses: Vec<u16>,
    /// One count, which must not move.
    fetched: Vec<usize>,
}

pub struct Parameter {
    pub form: Form,
    pub sql_type: i16,
    pub size: usize,
    pub scale: i16,
    pub bytes: Option<MutableBuffer>,
}

/// As the driver describes it.
pub struct ResultColumn {
    pub name: String,
    pub sql_type: i16,
    pub size: usize,
    pub scale: i16,
    pub unsigned: bool,
    /// In lower case.
    pub type_name: String,
}

/// One column of a block of rows.
struct Bound {
    form: Form,
    width: usize,
    bytes: MutableBuffer,
    lengths: Vec<isize>,
}

pub struct Canceller(Arc<Handle>);

impl Canceller {
    pub fn cancel(&self) {
        unsafe { (self.0.library.SQLCancel)(self.0.raw) };
    }
}

/// Calls a function on the statement's handle, and gives whether there was data.
macro_rules! call {
    ($statement:ident.$function:ident($($argument:expr),*)) => {{
        let outcome = unsafe { ($statement.handle.library.$function)($statement.handle.raw, $($argument),*) };
        $statement.handle.check(outcome)
    }};
}

impl Statement {
    pub fn new(connection: &Connection) -> Result<Statement> {
        let (handle, (parameters, columns, statuses)) = (connection.0.child(handle::STATEMENT)?, Default::default());
        Ok(Statement { handle, parameters, columns, statuses, fetched: vec![0] })
    }

    pub fn canceller(&self) -> Canceller {
        Canceller(self.handle.clone())
    }

    pub fn prepare(&mut self, sql: &str) -> Result<()> {
        let (sql, length) = self.handle.library.encode(sql)?;
        call!(self.SQLPrepareW(sql.as_ptr(), length)).map(drop)
    }

    pub fn execute(&mut self, parameters: Vec<Parameter>) -> Result<()> {
        const INPUT: i16 = 1;
        call!(self.SQLFreeStmt(RESET_PARAMETERS))?;
        self.parameters = Vec::from_iter(parameters.into_iter().map(|parameter| (parameter, length::NULL)));
        for (number, (Parameter { form, sql_type, size, scale, bytes }, length)) in (1..).zip(&mut self.parameters) {
            *length = bytes.as_ref().map_or(length::NULL, |bytes| bytes.len() as isize);
            let (bytes, room) = (bytes.get_or_insert_default(), (*length).max(0));
            // Some drivers look for a zero in spite of the length.
            bytes.extend_zeros(8);
            let at = bytes.as_mut_ptr().cast();
            call!(self.SQLBindParameter(number, INPUT, *form as i16, *sql_type, *size, *scale, at, room, length))?;
        }
        call!(self.SQLExecute()).map(drop)
    }

    pub fn execute_text(&mut self, sql: &str) -> Result<()> {
        let (sql, length) = self.handle.library.encode(sql)?;
        call!(self.SQLExecDirectW(sql.as_ptr(), length)).map(drop)
    }

    /// Its result has a row for each table of these kinds: catalog, schema, name, kind and remarks.
    pub fn list_tables(&mut self, names: [Option<&str>; 3], kinds: &str) -> Result<()> {
        let (names, (kinds, length)) = (self.encode(names)?, self.handle.library.encode(kinds)?);
        let [catalog, schema, table] = names.each_ref().map(parts);
        call!(self.SQLTablesW(catalog.0, catalog.1, schema.0, schema.1, table.0, table.1, kinds.as_ptr(), length))
            .map(drop)
    }

    /// Its result has a row for each column of the key: catalog, schema, table, column and more.
    pub fn list_primary_key(&mut self, names: [Option<&str>; 3]) -> Result<()> {
        let names = self.encode(names)?;
        let [catalog, schema, table] = names.each_ref().map(parts);
        call!(self.SQLPrimaryKeysW(catalog.0, catalog.1, schema.0, schema.1, table.0, table.1)).map(drop)
    }

    fn encode(&self, names: [Option<&str>; 3]) -> Result<[Name; 3]> {
        let [catalog, schema, table] = names.map(|name| name.map(|name| self.handle.library.encode(name)).transpose());
        Ok([catalog?, schema?, table?])
    }

    pub fn result_columns(&mut self) -> Result<Vec<ResultColumn>> {
        let mut count = 0;
        call!(self.SQLNumResultCols(&mut count))?;
        (1..=count.max(0) as u16).map(|number| self.result_column(number)).collect()
    }

    fn result_column(&mut self, number: u16) -> Result<ResultColumn> {
        let (mut text, room) = ([0u16; TEXT_UNITS], TEXT_UNITS as i16);
        let (mut sql_type, mut size, mut scale, mut unsigned) = (0, 0, 0, 0);
        call!(self.SQLDescribeColW(
            number,
            text.as_mut_ptr(),
            room,
            &mut 0,
            &mut sql_type,
            &mut size,
            &mut scale,
            &mut 0
        ))?;
        let name = self.handle.library.decode(&text);
        text.fill(0);
        call!(self.SQLColAttributeW(number, field::TYPE_NAME, text.as_mut_ptr().cast(), room, &mut 0, &mut 0))?;
        call!(self.SQLColAttributeW(number, field::UNSIGNED, null_mut(), 0, &mut 0, &mut unsigned))?;
        let type_name = self.handle.library.decode(&text).to_lowercase();
        Ok(ResultColumn { name, sql_type, size, scale, unsigned: unsigned != 0, type_name })
    }

    /// Has each fetch bring up to `rows` rows, with so many bytes for a value of each of the first columns.
    pub fn bind(&mut self, rows: usize, columns: &[(Form, usize)]) -> Result<()> {
        call!(self.SQLFreeStmt(UNBIND))?;
        // No fetch can follow a failure here with more rows than there is room for.
        self.columns.clear();
        self.statuses.resize(rows.max(self.statuses.len()), 0);
        call!(self.SQLSetStmtAttrW(attribute::ROW_STATUS, self.statuses.as_mut_ptr().cast(), 0))?;
        call!(self.SQLSetStmtAttrW(attribute::ROWS_FETCHED, self.fetched.as_mut_ptr().cast(), 0))?;
        call!(self.SQLSetStmtAttrW(attribute::ROW_ARRAY_SIZE, without_provenance_mut(rows), 0))?;
        for (number, &(form, room)) in (1..).zip(columns) {
            let width = form.size().unwrap_or((room + form.terminator()).next_multiple_of(8));
            let bytes = MutableBuffer::from_len_zeroed(rows * width);
            let Bound { bytes, lengths, .. } =
                self.columns.push_mut(Bound { form, width, bytes, lengths: vec![0; rows] });
            call!(self.SQLBindCol(
                number,
                form as i16,
                bytes.as_mut_ptr().cast(),
                width as isize,
                lengths.as_mut_ptr()
            ))?;
        }
        Ok(())
    }

    /// The count of rows in the next block, or none at the end.
    pub fn fetch(&mut self) -> Result<Option<usize>> {
        let outcome = unsafe { (self.handle.library.SQLFetch)(self.handle.raw) };
        // A failure in one row of a block is only a warning.
        if outcome == SUCCESS_WITH_INFO && self.statuses.iter().take(self.fetched[0]).any(|it| *it == ROW_ERROR) {
            return Err(self.handle.failure());
        }
        Ok(self.handle.check(outcome)?.then(|| self.fetched[0]))
    }

    /// A value of the block, where NULL is `Some(None)`. `None` if its column is not bound or has no room for it.
    #[inline]
    pub fn fetched(&self, row: usize, column: usize) -> Option<Option<&[u8]>> {
        let Bound { form, width, bytes, lengths } = self.columns.get(column)?;
        if lengths[row] == length::NULL {
            return Some(None);
        }
        let length = form.size().or(usize::try_from(lengths[row]).ok())?;
        (length + form.terminator() <= *width).then(|| Some(&bytes[row * width..][..length]))
    }

    /// Chooses the row of the block from which [`Statement::read`] reads.
    pub fn position(&mut self, row: usize) -> Result<()> {
        call!(self.SQLSetPos(row + 1, 0, 0)).map(drop)
    }

    /// Reads a value of any length, piece by piece. `None` is NULL.
    pub fn read<'a>(&mut self, column: usize, form: Form, buffer: &'a mut MutableBuffer) -> Result<Option<&'a [u8]>> {
        let (mut filled, mut room) = (0, FIRST_PIECE);
        while filled + room <= MAX_VALUE {
            let (size, mut left) = (room + form.terminator(), 0);
            buffer.resize(buffer.len().max(filled + size), 0);
            let at = buffer[filled..].as_mut_ptr().cast();
            if !call!(self.SQLGetData(column as u16 + 1, form as i16, at, size as isize, &mut left))? {
                return Ok(Some(&buffer[..filled]));
            }
            let next = match (left, form.size()) {
                (length::NULL, _) => return Ok(None),
                (_, Some(size)) => return Ok(Some(&buffer[..size])),
                (length::UNKNOWN, _) => filled + room,
                (..0, _) => return Err(SqlState::SOURCE_FAILED.error(format!("the driver gave the length {left}"))),
                _ if left as usize <= room => return Ok(Some(&buffer[..filled + left as usize])),
                _ => (left as usize - room).next_multiple_of(8),
            };
            (filled, room) = (filled + room, next);
        }
        Err(SqlState::LIMIT_EXCEEDED.error("a value is longer than 1 GB"))
    }

    /// Runs what is left of a script, and gives the count of rows that it changed.
    pub fn finish(&mut self) -> Result<u64> {
        let mut total = 0;
        loop {
            let (mut columns, mut changed) = (0, 0);
            call!(self.SQLNumResultCols(&mut columns))?;
            if columns == 0 && call!(self.SQLRowCount(&mut changed))? {
                total += changed.max(0) as u64;
            }
            if !call!(self.SQLMoreResults())? {
                break;
            }
        }
        call!(self.SQLFreeStmt(CLOSE))?;
        call!(self.SQLFreeStmt(UNBIND))?;
        call!(self.SQLFreeStmt(RESET_PARAMETERS))?;
        (self.columns, self.parameters) = Default::default();
        Ok(total)
    }
}

/// An encoded name and its length, unless it is absent.
type Name = Option<(Vec<u16>, i16)>;

/// As a catalog call takes it.
fn parts(name: &Name) -> (*const u16, i16) {
    name.as_ref().map_or((null(), 0), |(units, length)| (units.as_ptr(), *length))
}
