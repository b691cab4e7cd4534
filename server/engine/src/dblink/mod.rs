//! `dblink`: passes a statement to another database, and gives its answer as a table.

mod arguments;
mod connection;
mod exec;
mod run;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use keyway_catalog::Right;
use keyway_connectors::database::may_change;
use keyway_dialect::{Call, Supplied};
use keyway_protocol::{Error, Result, SqlState};
use keyway_routing::MAX_STATEMENT;

use self::arguments::Arguments;
use self::exec::Provider;
pub(crate) use self::exec::prepare;
use self::run::Run;
use crate::scope::Scope;

/// Asks the database for the statement's columns. Nothing runs until the rows are read.
pub(crate) fn table(scope: &Scope, call: Call) -> Result<Supplied> {
    if !scope.user.rights().is_some_and(|rights| rights.held().any(|it| matches!(it, Right::Connection { .. }))) {
        scope.user.require_administrator("use dblink, or a user who has been granted a connection")?;
    }
    if call.in_view {
        return Err(call.refused_in_view());
    }
    let Arguments { connection, query, fetch } = Arguments::read(call.arguments)?;
    let text = match query.strip_prefix('@') {
        Some(path) => {
            scope.user.require_administrator("have dblink read a file").and_then(|()| read_text(Path::new(path)))?
        }
        None => query,
    };
    if text.trim().is_empty() {
        return Err(SqlState::INVALID_PARAMETER.error("the query of dblink is empty"));
    }
    let (label, connector) = connection::find(scope, connection)?;
    // SQLite runs in the node's process, and has no way to spell these words otherwise.
    let opens_file = |word: &str| ["attach", "vacuum", "pragma"].iter().any(|it| word.eq_ignore_ascii_case(it));
    if connector.manifest().schemes.contains(&"sqlite")
        && text.split(|it: char| !it.is_ascii_alphabetic()).any(opens_file)
    {
        scope.user.require_administrator("pass ATTACH, VACUUM or PRAGMA to SQLite")?;
    }
    let side_effects = may_change(Some(connector.manifest().name), &text).then(|| scope.side_effects.clone());
    let mut run = Run::new(label, scope.passing(connector)?, text, fetch, side_effects);
    let run = scope.planner.wait(async move { run.describe().await.map(|()| run) })?;
    Ok(Supplied { columns: run.columns(), provider: Arc::new(Provider::new(run)) })
}

/// A small file of the node's, in UTF-8 unless a byte order mark says otherwise.
fn read_text(path: &Path) -> Result<String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    // To open a pipe could block for ever.
    if !path.metadata().map_err(|cause| Error::io(&name, cause))?.is_file() {
        return Err(SqlState::BAD_FILE.error(format!("{name} is not a file")));
    }
    let read = File::open(path).and_then(|file| file.take(MAX_STATEMENT as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Error::io(&name, cause))? > MAX_STATEMENT {
        return Err(SqlState::LIMIT_EXCEEDED.error(format!("{name} is over the limit of {MAX_STATEMENT} bytes")));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(SqlState::BAD_FILE.error(format!("{name} is not valid {}", encoding.name()))),
    }
}
