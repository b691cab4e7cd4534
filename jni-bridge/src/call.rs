//! Reads a request, which starts with the number of its operation, and answers it.
//!
//! Requests and replies are made of the protocol's pieces. `Operation.java` lists the same operations.

use std::time::Duration;

use keyway::blocking::Client;
use keyway::catalog::{Api, KEYWORDS, Listing, Name, Scope};
use keyway::protocol::wire::{Reader, Writer};
use keyway::routing::{ESCAPE_FUNCTIONS, FunctionGroup, MAX_STATEMENT, Statement, native_sql};
use keyway::{Column, Config, Error, Query, Result, SqlState, Value};

use crate::handles;
use crate::reply::Reply;
use crate::session::Session;

type Operation = fn(u64, &mut Reader, &mut Reply) -> Result<()>;

const OPERATIONS: [Operation; 16] = [
    execute,
    fetch,
    discard,
    cancel,
    list,
    describe,
    ping,
    set_network_timeout,
    close,
    connect,
    options,
    count_parameters,
    translate,
    print,
    parse,
    dialect,
];

pub fn answer(session: u64, request: &[u8], reply: &mut Reply) -> Result<()> {
    let mut request = Reader(request);
    OPERATIONS.get(usize::from(request.u8()?)).ok_or_else(mismatch)?(session, &mut request, reply)
}

fn mismatch() -> Error {
    SqlState::INTERNAL.error("the driver's jar and its native library are of different versions")
}

/// Milliseconds, with 0 for no limit.
fn timeout(request: &mut Reader) -> Result<Option<Duration>> {
    Ok(Some(Duration::from_millis(request.u32()?.into())).filter(|time| !time.is_zero()))
}

fn execute(session: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let (id, known_columns) = (request.u64()?, request.u64()?);
    handles::get(session)?.execute(id, known_columns, Query::read(request)?, reply)
}

fn fetch(session: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    handles::get(session)?.fetch(request.u64()?, reply)
}

fn discard(session: u64, request: &mut Reader, _: &mut Reply) -> Result<()> {
    handles::get(session)?.discard(request.u64()?);
    Ok(())
}

fn cancel(session: u64, request: &mut Reader, _: &mut Reply) -> Result<()> {
    handles::get(session)?.cancel(request.u64()?)
}

/// Executes a catalog query. `Listing.java` numbers the listings.
fn list(session: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let (session, id, known_columns) = (handles::get(session)?, request.u64()?, request.u64()?);
    let kind = request.u8()?;
    let mut name = || {
        Ok::<_, Error>((request.u8()?, request.text()?)).map(|name| match name {
            (0, _) => Name::Any,
            (1, name) => Name::Is(name),
            (_, pattern) => Name::Like(pattern),
        })
    };
    let scope = Scope { catalog: name()?, schema: name()?, object: name()?, column: name()? };
    let (any_type, types) = (request.u8()? != 0, request.list(Reader::text)?);
    let user = &session.client.server().user;
    let listings = [
        Listing::Schemas,
        Listing::TableTypes,
        Listing::Tables((!any_type).then_some(&types)),
        Listing::Columns,
        Listing::PrimaryKeys,
        Listing::Indexes { unique_only: false },
        Listing::Indexes { unique_only: true },
        Listing::TablePrivileges(user),
        Listing::ColumnPrivileges(user),
        Listing::Functions,
        Listing::Types(None),
        Listing::Procedures,
        Listing::ProcedureColumns,
    ];
    let query = listings.get(usize::from(kind)).ok_or_else(mismatch)?.query(&scope, Api::Jdbc);
    session.execute(id, known_columns, query.query(), reply)
}

/// Gives the result's columns, then for each parameter whether its type is known and, if so, a column of it.
fn describe(session: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let description = handles::get(session)?.client.describe(request.text()?)?;
    reply.list(&description.columns, Reply::described);
    reply.list(&description.parameters, |reply, ty| {
        reply.u8(ty.is_some().into());
        ty.iter().for_each(|ty| reply.described(&Column::new("", *ty)));
    });
    Ok(())
}

fn ping(session: u64, _: &mut Reader, _: &mut Reply) -> Result<()> {
    handles::get(session)?.client.ping()
}

fn set_network_timeout(session: u64, request: &mut Reader, _: &mut Reply) -> Result<()> {
    handles::get(session)?.client.set_network_timeout(timeout(request)?)
}

fn close(session: u64, _: &mut Reader, _: &mut Reply) -> Result<()> {
    handles::remove(session).into_iter().for_each(|session| session.client.close());
    Ok(())
}

/// A URL, and properties that override it. Gives the names of those that are not options, too.
fn configure<'a>(request: &mut Reader<'a>) -> Result<(Config, Vec<&'a str>)> {
    let (mut config, mut unknown) = (Config::parse(request.text()?)?, Vec::new());
    for (name, value) in request.list(|request| Ok((request.text()?, request.text()?)))? {
        match Config::OPTIONS.iter().any(|option| option.name.eq_ignore_ascii_case(name)) {
            true if value.is_empty() => {}
            true => config.set(name, value)?,
            false => unknown.push(name),
        }
    }
    Ok((config, unknown))
}

fn connect(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let ((mut config, unknown), login_timeout) = (configure(request)?, timeout(request)?);
    if config.connect_timeout == Config::default().connect_timeout {
        config.connect_timeout = login_timeout.or(config.connect_timeout);
    }
    let client = Client::connect_with(&config)?;
    let server = client.server();
    [&server.node, &server.server_version, &server.user, &server.tablespace].iter().for_each(|text| reply.text(text));
    reply.text(&format!("jdbc:{config}"));
    reply.u32(config.network_timeout.map_or(0, |time| time.as_millis().clamp(1, i32::MAX as u128) as u32));
    reply.list(&unknown, |reply, name| reply.text(name));
    reply.u64(handles::insert(Session::new(client)));
    Ok(())
}

/// Each option's name, description and value.
fn options(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let (config, _) = configure(request)?;
    reply.list(Config::OPTIONS, |reply, option| {
        let value = config.get(option.name).filter(|_| !option.is_secret).unwrap_or_default();
        [option.name, option.description, &value].iter().for_each(|text| reply.text(text));
    });
    Ok(())
}

/// Also tells whether the statement is a write.
fn count_parameters(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let statement = Statement::scan(request.text()?)?;
    reply.u32(statement.parameters() as u32);
    reply.u8(statement.is_write().into());
    Ok(())
}

fn translate(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    native_sql(request.text()?).map(|sql| reply.text(&sql))
}

fn print(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    request.value().map(|value| reply.text(&value.to_string()))
}

fn parse(_: u64, request: &mut Reader, reply: &mut Reply) -> Result<()> {
    let (ty, text) = (request.ty()?.ok_or_else(mismatch)?, request.text()?);
    reply.u8(Value::names_offset(text).into());
    Value::parse(text, ty).map(|value| reply.value(&value))
}

/// The lists of functions and keywords, and the longest statement.
fn dialect(_: u64, _: &mut Reader, reply: &mut Reply) -> Result<()> {
    for group in [FunctionGroup::Numeric, FunctionGroup::Text, FunctionGroup::TimeDate, FunctionGroup::System] {
        let functions = ESCAPE_FUNCTIONS.iter().filter(|function| function.group == group);
        reply.text(&functions.map(|function| function.name).collect::<Vec<_>>().join(","));
    }
    reply.text(KEYWORDS);
    reply.u32(MAX_STATEMENT as u32);
    Ok(())
}
