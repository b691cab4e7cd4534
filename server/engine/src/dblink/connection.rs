//! Finds the database that a call names.

use std::path::Path;
use std::sync::Arc;

use keyway_catalog::Right;
use keyway_catalog::definition::{Connection, Located, Secret};
use keyway_connectors::{Connector, connect};
use keyway_protocol::{Result, SqlState, same_name};

use super::read_text;
use crate::scope::Scope;

/// The connector, with a label for it that holds no secret.
pub fn find(scope: &Scope, given: Option<String>) -> Result<(String, Arc<dyn Connector>)> {
    let (name, unnamed) = match (given, &scope.links.secret) {
        (Some(name), _) => (name, "(in the statement)"),
        (None, Some(secret)) => (secret.0.clone(), "(dblink_secret)"),
        (None, None) => {
            let message = "dblink needs a connection: give cid or connect_secret, or set the session's dblink_secret";
            return Err(SqlState::INVALID_PARAMETER.error(message));
        }
    };
    if let Some(tablespace) = &scope.tablespace
        && let Some(connector) = scope.epoch.tablespace(&scope.user, tablespace)?.connector(&name)?
    {
        return scope.user.require(&Right::connection(tablespace, &name)).map(|()| (name, connector));
    }
    scope.user.require_administrator("give dblink anything but a granted connection of the session's tablespace")?;
    if name.contains([':', '=']) {
        return Ok((unnamed.into(), open(&name, "the connection of dblink".into(), Path::new(""))?));
    }
    let path = &scope.links.cids;
    let cids = if path.exists() { read_text(path)? } else { String::new() };
    for (line, number) in cids.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        if let Some((cid, address)) = line.split_once(':')
            && same_name(cid.trim(), &name)
        {
            let place = format!("{}, line {number}", path.display());
            return Ok((name, open(address, place, path.parent().unwrap_or(path))?));
        }
    }
    // Anything but a plain name may be a mistyped address.
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter));
    let shown = if is_plain { format!("{name:?}") } else { "of this name".into() };
    let message = format!("there is no connection {shown} in the session's tablespace or in {}", path.display());
    Err(SqlState::UNKNOWN_OBJECT.error(message))
}

/// For one call, from a URL or an ODBC connection string.
fn open(address: &str, place: String, folder: &Path) -> Result<Arc<dyn Connector>> {
    let address = address.trim();
    let is_odbc = address.find([':', '=']).is_some_and(|first| address[first..].starts_with('='));
    let url = Located::new(Secret(format!("{}{address}", if is_odbc { "odbc:" } else { "" })), place);
    connect(&Connection {
        name: "dblink".into(),
        url,
        folder: folder.into(),
        source_lists: Vec::new(),
        read_only: false,
        properties: Default::default(),
    })
}
