//! The file of a node's own settings, which may change while it runs.

use std::net::IpAddr;
use std::path::Path;

use ipnet::IpNet;
use keyway_protocol::{Column, Result, Value};

use super::document::{Document, Item, Literal, Located};
use super::{FORMAT, columns};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSettings {
    pub log_level: LogLevel,
    /// In hops: how far a query reaches that does not say so itself.
    pub max_propagation: Option<u32>,
    /// For the node's own connections that do not set one.
    pub pool_size: Option<u32>,
    /// Whether a sub-query may change data and configuration here.
    pub accept_changes: bool,
    pub constants: Vec<NodeConstant>,
    /// Addresses of nodes to join.
    pub gateways: Vec<String>,
    /// More of them, each after its name.
    pub peers: Vec<(String, String)>,
    /// The only hosts that may be nodes. An empty list is none.
    pub allow: Option<Vec<IpNet>>,
    pub deny: Vec<IpNet>,
    pub discover: Option<bool>,
    /// Two nodes join if they have one of these in common, or neither has any.
    pub access_clusters: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LogLevel {
    None,
    #[default]
    Less,
    More,
    All,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeConstant {
    pub column: Column,
    pub value: Located<Literal>,
}

impl LogLevel {
    pub const NAMES: [(&str, LogLevel); 4] =
        [("none", LogLevel::None), ("less", LogLevel::Less), ("more", LogLevel::More), ("all", LogLevel::All)];
}

impl NodeSettings {
    /// In the data folder.
    pub const FILE: &str = "settings.toml";
    /// Its latest content that had no mistake.
    pub const LAST_GOOD: &str = "catalog/.served/settings.toml";

    /// Those that a node starts with: of its file or, if that is broken, the last good ones.
    pub fn load(data_dir: &Path) -> Result<NodeSettings> {
        let read = |path: &Path| super::read_text(path).and_then(|text| NodeSettings::parse(path, &text));
        let path = data_dir.join(Self::FILE);
        if !path.exists() {
            return Ok(NodeSettings::default());
        }
        read(&path).or_else(|mistake| read(&data_dir.join(Self::LAST_GOOD)).map_err(|_| mistake))
    }

    pub fn parse(path: &Path, text: &str) -> Result<NodeSettings> {
        let document = Document::parse(path, text)?;
        let file = document.root();
        file.optional("format", |format| format.integer(1..=FORMAT))?;
        file.allow(
            "format log_level max_propagation pool_size accept_changes constants gateways peers allow deny discover \
             access_clusters",
        )?;
        let address = |item: &Item| parse_address(&item.text()?).map_err(|why| item.error(why));
        let hosts = |list: &Item| list.each(|item| parse_hosts(&item.text()?).map_err(|why| item.error(why)));
        let entries = |key| Ok::<_, keyway_protocol::Error>(file.optional(key, Item::entries)?.unwrap_or_default());
        Ok(NodeSettings {
            log_level: file.optional("log_level", |item| item.choice(&LogLevel::NAMES))?.unwrap_or_default(),
            max_propagation: file.optional("max_propagation", |item| item.integer(0..=i32::MAX as u32))?,
            pool_size: file.optional("pool_size", |item| item.integer(1..=1024))?,
            accept_changes: file.optional("accept_changes", Item::boolean)?.unwrap_or(false),
            constants: entries("constants")?.iter().map(NodeConstant::read).collect::<Result<_>>()?,
            gateways: file.optional("gateways", |list| list.each(address))?.unwrap_or_default(),
            peers: entries("peers")?.into_iter().map(|(name, it)| Ok((name, address(&it)?))).collect::<Result<_>>()?,
            allow: file.optional("allow", hosts)?,
            deny: file.optional("deny", hosts)?.unwrap_or_default(),
            discover: file.optional("discover", Item::boolean)?,
            access_clusters: file.optional("access_clusters", |list| list.each(Item::text))?.unwrap_or_default(),
        })
    }
}

impl NodeConstant {
    fn read((name, item): &(String, Item)) -> Result<NodeConstant> {
        item.allow("type value")?;
        let (ty, value) = (item.required("type")?, item.required("value")?.located(Item::literal)?);
        let declared = columns::parse(&format!("c {}", ty.text()?)).map_err(|why| ty.error(why))?;
        let [column] = <[_; 1]>::try_from(declared).map_err(|_| ty.error("expected one type"))?;
        Value::parse(&value.text, column.ty).map_err(|error| value.error(error))?;
        if column.width.is_some_and(|width| value.text.chars().count() > width as usize) {
            return Err(value.error("the value is longer than its type allows"));
        }
        Ok(NodeConstant { column: Column { name: name.clone(), ..column }, value })
    }
}

/// Reads an address, or a range of them.
pub fn parse_hosts(text: &str) -> Result<IpNet, &'static str> {
    let one = |_| text.parse().map(|host: IpAddr| host.to_canonical().into());
    text.parse().or_else(one).map_err(|_| "expected an IP address or a range, such as 10.0.0.0/8")
}

pub fn parse_address(text: &str) -> Result<String, &'static str> {
    let port =
        text.rsplit_once(':').filter(|(host, _)| !host.is_empty()).and_then(|(_, port)| port.parse::<u16>().ok());
    port.filter(|port| *port > 0).map(|_| text.into()).ok_or("expected a host and a port, such as 10.0.0.1:4412")
}
