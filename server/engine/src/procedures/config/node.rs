//! The properties of a whole node, as its settings.

use std::net::Ipv6Addr;

use keyway_protocol::{Result, SqlState, fold};
use toml_edit::{Array, DocumentMut, InlineTable, Value};

use super::{columns, invalid, items, successor};
use crate::own::document;

const PORT: u16 = 4412;

#[derive(Clone)]
pub enum Setting {
    /// In capitals. Without a value, it goes back to its default.
    Property(String, Option<String>),
    AddGateway(String),
    RemoveGateway(String),
    /// A name, and its address unless it is to be removed.
    Peer(String, Option<String>),
}

pub fn with_port(host: &str) -> String {
    match host.trim() {
        host if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{PORT}"),
        host if host.contains(':') && !host.ends_with(']') => host.into(),
        host => format!("{host}:{PORT}"),
    }
}

impl Setting {
    pub fn apply(&self, file: &mut DocumentMut) -> Result<()> {
        let file = file.as_table_mut();
        match self {
            Setting::Property(name, value) => {
                let (key, value) = translated(name, value.as_deref().map(str::trim))?;
                document::set(file, key, value);
            }
            Setting::AddGateway(host) | Setting::RemoveGateway(host) => {
                let (address, mut gateways) = (with_port(host), document::texts(file, "gateways"));
                let was_there = gateways.extract_if(.., |known| *known == address).count() > 0;
                match self {
                    Setting::AddGateway(_) => gateways.push(address),
                    _ if was_there => {}
                    _ => return Err(SqlState::UNKNOWN_OBJECT.error(format!("this node has no gateway {address}"))),
                }
                document::set_texts(file, "gateways", gateways);
            }
            Setting::Peer(name, address) => {
                let peers = document::find_or_add(file, "peers")?;
                let key = document::key_of(peers, name).unwrap_or_else(|| name.to_uppercase());
                document::set(peers, &key, address.as_ref());
            }
        }
        Ok(())
    }

    /// Whether it has the node look for others.
    pub fn seeks_nodes(&self) -> bool {
        match self {
            Setting::Property(name, Some(value)) => {
                ["DISCOVERY_IP", "DISCOVERY_GATEWAYS"].contains(&&**name) && !value.trim().is_empty()
            }
            Setting::AddGateway(_) | Setting::Peer(_, Some(_)) => true,
            _ => false,
        }
    }
}

/// A key of the settings, and its value.
fn translated(name: &str, given: Option<&str>) -> Result<(&'static str, Option<Value>)> {
    let text = given.filter(|text| !text.is_empty());
    let list = |text: Option<&str>| text.map(|text| Array::from_iter(items(text)).into());
    let number = || {
        let wrong = |_| invalid(format!("{name} takes a whole number"));
        text.map(|text| text.parse::<i64>().map_err(wrong)).transpose()
    };
    Ok(match name {
        "LOGLEVEL" => ("log_level", text.map(|level| fold(level).into())),
        "MAX_PROPAGATION" => ("max_propagation", number()?.filter(|depth| *depth >= 0).map(Value::from)),
        "MAX_POOLSIZES" => ("pool_size", number()?.map(Value::from)),
        "ALLOW_PROPAGATED_WRITES" => {
            let wrong = |_| invalid(format!("{name} is TRUE or FALSE"));
            ("accept_changes", text.map(|text| fold(text).parse::<bool>().map_err(wrong)).transpose()?.map(Value::from))
        }
        "NODE_CONSTANTS" => {
            let entry = |(column, value): (columns::Declared, String)| {
                (column.name, InlineTable::from_iter([("type", column.ty), ("value", value)]))
            };
            let constants = text.map(columns::constants).transpose()?;
            ("constants", constants.map(|all| InlineTable::from_iter(all.into_iter().map(entry)).into()))
        }
        "DISCOVERY_GATEWAYS" => ("gateways", text.map(|text| Array::from_iter(items(text).map(with_port)).into())),
        "DISCOVERY_IP" => ("discover", given.map(|address| (!address.is_empty()).into())),
        "ACCESS_HOSTS_PERMITTED" | "DISCOVERY_HOSTS" => ("allow", list(given)),
        "ACCESS_HOSTS_DENIED" => ("deny", list(text)),
        "ACCESS_CLUSTERS" => ("access_clusters", list(text)),
        _ => return Err(SqlState::NOT_SUPPORTED.error(replacement(name))),
    })
}

fn replacement(name: &str) -> &'static str {
    match name {
        "MIN_DISCOVERED_CONNECTIONS" | "MAX_DISCOVERED_CONNECTIONS" => "every member of a cluster talks to every other",
        "DISCOVERY_PORT" | "MULTICAST_INTERFACES" => "discovery is by mDNS, on its own port and on every interface",
        "GAIAN_CONNECTIONS_CHECKER_HEARTBEAT_MS" => "start the node with --heartbeat",
        "DEFINED_GAIAN_CONNECTIONS" => "call gconnect for a node of the same cluster, and gconnectx for any other",
        "LOGFILE_MAX_SIZE_MB" => "the log goes to standard error, for the service manager to keep",
        "GAIAN_NODE_USR" | "GAIAN_NODE_PWD" => "the user is admin, with the password in KEYWAY_ADMIN_PASSWORD",
        "SQL_QUERY_FILTER" | "SQL_RESULT_FILTER" => {
            "it is a Java class, and Keyway has no JVM; give a table `rows` and `masks`, as docs/access.md shows"
        }
        _ => successor(name).unwrap_or("Keyway has no such property, and nothing in its place"),
    }
}
