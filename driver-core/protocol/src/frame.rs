//! The frames of a session, which begins as an HTTP request and upgrades to them.
//!
//! A frame is a header (body length `u32`, protocol version `u8`, kind `u8`, two zero bytes, request id `u32`)
//! and a body. The client numbers its requests upwards from 1, and each is answered by frames with its id, the
//! last of which is `End` or `Error`.

use crate::key::TablespaceMap;
use crate::wire::{Reader, Writer, malformed};
use crate::{Column, Error, Result, SqlState, Type, Value};

pub const PROTOCOL_VERSION: u8 = 1;
/// The `Upgrade` header of a session's request.
pub const UPGRADE: &str = "keyway";
pub const SESSION_PATH: &str = "/v1/session";
pub const CANCEL_PATH: &str = "/v1/cancel";
/// Answers anybody with [`NODE_HEADER`], so that a driver knows whom it has reached before it gives a password.
pub const NODE_PATH: &str = "/v1/node";
pub const NODE_HEADER: &str = "keyway-node";
pub const DEFAULT_PORT: u16 = 4412;

/// The count of a batch's statement, where a source's triggers have hidden which of them it changed rows for.
pub const UNKNOWN_COUNT: u64 = u64::MAX - 1;

pub const HEADER_LENGTH: usize = 12;
/// The longest body of a request: a statement with its parameters.
pub const MAX_REQUEST: usize = 64 << 20;
/// The longest body of a reply, and so the longest row.
pub const MAX_REPLY: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub length: usize,
    pub kind: u8,
    pub request: u32,
}

impl Header {
    /// The header at the start of `bytes`, once all of it has arrived.
    pub fn read(bytes: &[u8], max_length: usize) -> Result<Option<Header>> {
        let Some(header) = bytes.get(..HEADER_LENGTH) else { return Ok(None) };
        let mut reader = Reader(header);
        let (length, [version, kind, ..], request) = (reader.u32()? as usize, reader.array::<4>()?, reader.u32()?);
        if version != PROTOCOL_VERSION {
            let message = format!("the other side speaks protocol {version}, and this one {PROTOCOL_VERSION}");
            return Err(SqlState::PROTOCOL_VIOLATION.error(message));
        }
        check_length(length, max_length)?;
        Ok(Some(Header { length, kind, request }))
    }
}

fn check_length(length: usize, max: usize) -> Result<()> {
    match length <= max {
        true => Ok(()),
        false => Err(SqlState::LIMIT_EXCEEDED.error(format!("a message of {length} bytes is over the limit of {max}"))),
    }
}

/// Appends one frame, or nothing if its body is too long.
fn framed(out: &mut Vec<u8>, kind: u8, request: u32, max: usize, body: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    let start = out.len();
    out.raw(&[0, 0, 0, 0, PROTOCOL_VERSION, kind, 0, 0]);
    out.u32(request);
    body(out);
    let length = out.len() - start - HEADER_LENGTH;
    out[start..start + 4].copy_from_slice(&(length as u32).to_le_bytes());
    check_length(length, max).inspect_err(|_| out.truncate(start))
}

/// A statement and how to run it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query<'a> {
    pub sql: &'a str,
    pub parameters: std::borrow::Cow<'a, [Value<'a>]>,
    /// Unless empty, acts as a `key=…;` prefix does.
    pub key: std::borrow::Cow<'a, [Value<'a>]>,
    /// The most rows to return; 0 for all.
    pub max_rows: u64,
    /// How long the server may work on it; 0 for no limit.
    pub timeout_millis: u32,
    /// Opens a transaction unless one is open, as when auto-commit is off.
    pub transactional: bool,
    /// Refuses a statement that would change data.
    pub read_only: bool,
    /// Its transaction asks for more than `READ COMMITTED`, which only one without writes can be given.
    pub isolated: bool,
    /// Unless 0, a write is made so many times, whole or not at all, each with the next set of `parameters`.
    pub batch: u32,
    /// Has a write without `RETURNING` give these columns, by name or by number from 1; if none, its generated keys.
    pub generated: Option<Vec<Value<'a>>>,
}

impl<'a> Query<'a> {
    /// As an `Execute` frame holds it.
    pub fn read(reader: &mut Reader<'a>) -> Result<Query<'a>> {
        Ok(Query {
            max_rows: reader.u64()?,
            timeout_millis: reader.u32()?,
            transactional: reader.u8()? != 0,
            sql: reader.text()?,
            parameters: reader.list(Reader::value)?.into(),
            key: reader.list(Reader::value)?.into(),
            read_only: reader.u8()? != 0,
            isolated: reader.u8()? != 0,
            batch: reader.u32()?,
            generated: (reader.u8()? != 0).then(|| reader.list(Reader::value)).transpose()?,
        })
    }
}

/// From client to server.
#[derive(Clone, Debug, PartialEq)]
pub enum Request<'a> {
    /// `credit` is how many bytes of batches the server may send before it waits for more credit.
    Execute {
        query: Query<'a>,
        credit: u32,
    },
    /// Asks for `Parameters` and `Columns` without running the statement.
    Describe {
        sql: &'a str,
    },
    /// Lets the result with this frame's id send more bytes. Not answered.
    Credit {
        bytes: u32,
    },
    /// Drops the result with this frame's id. Not answered.
    Close,
    Ping,
    /// Asks for the `Map` of the session's tablespace.
    Map,
    /// Has later requests refused with [`SqlState::CATCHING_UP`] until the node has made these switches. Not answered.
    Require(Vec<Switch>),
}

impl<'a> Request<'a> {
    pub fn write(&self, request: u32, out: &mut Vec<u8>) -> Result<()> {
        let mut frame = |kind, body: &dyn Fn(&mut Vec<u8>)| framed(out, kind, request, MAX_REQUEST, body);
        match self {
            Request::Execute { query, credit } => frame(1, &|out| {
                out.u32(*credit);
                out.u64(query.max_rows);
                out.u32(query.timeout_millis);
                out.u8(query.transactional.into());
                out.text(query.sql);
                out.list(&query.parameters, |out, value| out.value(value));
                out.list(&query.key, |out, value| out.value(value));
                out.u8(query.read_only.into());
                out.u8(query.isolated.into());
                out.u32(query.batch);
                out.u8(query.generated.is_some().into());
                query.generated.iter().for_each(|columns| out.list(columns, |out, value| out.value(value)));
            }),
            Request::Describe { sql } => frame(2, &|out| out.text(sql)),
            Request::Credit { bytes } => frame(3, &|out| out.u32(*bytes)),
            Request::Close => frame(4, &|_| ()),
            Request::Ping => frame(5, &|_| ()),
            Request::Map => frame(6, &|_| ()),
            Request::Require(switches) => frame(7, &|out| out.list(switches, Switch::write)),
        }
    }

    pub fn read(kind: u8, body: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader(body);
        Ok(match kind {
            1 => Request::Execute { credit: reader.u32()?, query: Query::read(reader)? },
            2 => Request::Describe { sql: reader.text()? },
            3 => Request::Credit { bytes: reader.u32()? },
            4 => Request::Close,
            5 => Request::Ping,
            6 => Request::Map,
            7 => Request::Require(reader.list(Switch::read)?),
            _ => return Err(malformed("unknown request")),
        })
    }
}

/// The server's first frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Welcome {
    /// Names the session in a cancel request, and proves the right to make one.
    pub token: String,
    pub node: String,
    pub server_version: String,
    /// Empty for a session without a password.
    pub user: String,
    /// As deployed, whatever case the client wrote it in; empty if the session has none.
    pub tablespace: String,
    /// Tells the node from any other, in any cluster, whatever its name.
    pub identity: String,
    /// As in [`Standing`].
    pub topology: u64,
}

/// A tablespace's change of version, by a deploy or a rollback. Of two, the greater is the later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Switch {
    pub tablespace: String,
    pub counter: u64,
    pub node: String,
}

impl Switch {
    fn write(out: &mut Vec<u8>, switch: &Switch) {
        out.text(&switch.tablespace);
        out.u64(switch.counter);
        out.text(&switch.node);
    }

    fn read(reader: &mut Reader) -> Result<Switch> {
        Ok(Switch { tablespace: reader.text()?.into(), counter: reader.u64()?, node: reader.text()?.into() })
    }
}

/// What a session has that no other node could take over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hold {
    #[default]
    Nothing,
    Transaction,
    /// What `ALTER SESSION` has set, and perhaps a transaction too.
    Settings,
}

/// What a driver needs in order to choose a node. It is sent when it changes, ahead of the replies that it concerns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    pub hold: Hold,
    /// Changes when the members or their partitions do; 0 for a node that is alone. Each node has its own count.
    pub topology: u64,
    /// Of the session's tablespace; 0 if it has none.
    pub version: u64,
    /// The latest of each tablespace that the user may read, unless the session has been told of it.
    pub switches: Vec<Switch>,
}

/// What a finished statement read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The version of the session's tablespace; 0 if it has none.
    pub version: u64,
    /// The partitions of keyed tables, in order.
    pub partitions: Vec<u32>,
}

/// From server to client.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply<'a> {
    Welcome(Welcome),
    /// A result's columns, as [`write_columns`] gives them.
    Columns(&'a [u8]),
    /// Rows, as [`crate::batch`] lays them out. Its length counts against the result's credit.
    Batch(&'a [u8]),
    /// The rows that a statement changed, before any that it returns. A batch has one for each set of parameters.
    Count(u64),
    /// Each parameter's type, where the statement implies one.
    Parameters(Vec<Option<Type>>),
    Map(TablespaceMap),
    Warning(Error),
    /// The server is still working.
    Progress,
    /// With request id 0.
    Standing(Standing),
    End(Summary),
    /// With request id 0, the session ends.
    Error(Error),
}

impl<'a> Reply<'a> {
    pub const BATCH: u8 = 66;

    pub fn write(&self, request: u32, out: &mut Vec<u8>) -> Result<()> {
        let mut frame = |kind, body: &dyn Fn(&mut Vec<u8>)| framed(out, kind, request, MAX_REPLY, body);
        match self {
            Reply::Welcome(w) => frame(64, &|out| {
                [&w.token, &w.node, &w.server_version, &w.user, &w.tablespace].iter().for_each(|text| out.text(text));
                out.text(&w.identity);
                out.u64(w.topology);
            }),
            Reply::Columns(columns) => frame(65, &|out| out.raw(columns)),
            Reply::Batch(batch) => frame(Self::BATCH, &|out| out.raw(batch)),
            Reply::Count(count) => frame(67, &|out| out.u64(*count)),
            Reply::Parameters(types) => frame(68, &|out| out.list(types, |out, ty| out.ty(*ty))),
            Reply::Map(map) => frame(69, &|out| map.write(out)),
            Reply::Warning(warning) => frame(70, &|out| out.error(warning)),
            Reply::Progress => frame(71, &|_| ()),
            Reply::End(summary) => frame(72, &|out| {
                out.u64(summary.version);
                out.list(&summary.partitions, |out, partition| out.u32(*partition));
            }),
            Reply::Error(error) => frame(73, &|out| out.error(error)),
            Reply::Standing(standing) => frame(74, &|out| {
                out.u8(standing.hold as u8);
                out.u64(standing.topology);
                out.u64(standing.version);
                out.list(&standing.switches, Switch::write);
            }),
        }
    }

    /// Writes a `Batch` in place, and gives its length.
    pub fn write_batch(request: u32, out: &mut Vec<u8>, batch: impl FnOnce(&mut Vec<u8>)) -> Result<usize> {
        let start = out.len() + HEADER_LENGTH;
        framed(out, Self::BATCH, request, MAX_REPLY, batch).map(|()| out.len() - start)
    }

    pub fn read(kind: u8, body: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader(body);
        Ok(match kind {
            64 => Reply::Welcome(Welcome {
                token: reader.text()?.into(),
                node: reader.text()?.into(),
                server_version: reader.text()?.into(),
                user: reader.text()?.into(),
                tablespace: reader.text()?.into(),
                identity: reader.text()?.into(),
                topology: reader.u64()?,
            }),
            65 => Reply::Columns(body),
            Self::BATCH => Reply::Batch(body),
            67 => Reply::Count(reader.u64()?),
            68 => Reply::Parameters(reader.list(Reader::ty)?),
            69 => Reply::Map(TablespaceMap::read(reader)?),
            70 => Reply::Warning(reader.error()?),
            71 => Reply::Progress,
            72 => Reply::End(Summary { version: reader.u64()?, partitions: reader.list(Reader::u32)? }),
            73 => Reply::Error(reader.error()?),
            74 => Reply::Standing(Standing {
                hold: match reader.u8()? {
                    0 => Hold::Nothing,
                    1 => Hold::Transaction,
                    _ => Hold::Settings,
                },
                topology: reader.u64()?,
                version: reader.u64()?,
                switches: reader.list(Switch::read)?,
            }),
            _ => return Err(malformed("unknown reply")),
        })
    }
}

/// The body of a `Columns` frame, which a server makes once per plan and a client reads once per session.
pub fn write_columns(columns: &[Column]) -> Vec<u8> {
    let mut out = Vec::new();
    out.list(columns, Writer::column);
    out
}

pub fn read_columns(body: &[u8]) -> Result<Vec<Column>> {
    Reader(body).list(Reader::column)
}
