//! JDBC connections as native or ODBC ones. Any part of a URL may be a password, so no error quotes one.

use std::path::Path;

use keyway_protocol::{Result, SqlState, fold, same_name};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use toml_edit::{DocumentMut, TableLike};

use super::{LOCAL, invalid, items, tables, unknown};
use crate::own::{STORE, document};

/// Options that tune a JDBC driver, and change neither where it connects nor how safely.
const TUNING: &str = "allowpublickeyretrieval applicationname autoreconnect cacheprepstmts characterencoding \
                      connecttimeout defaultrowfetchsize logintimeout preparethreshold rewritebatchedinserts \
                      rewritebatchedstatements servertimezone sockettimeout tcpkeepalive usecursorfetch \
                      useserverprepstmts useunicode";

/// A part that is `None` stays as it is.
#[derive(Clone, Default)]
pub struct Login {
    /// A Java class, which says nothing that the URL does not, or the name of an ODBC driver.
    pub driver: Option<String>,
    pub url: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// The variable that holds the password.
    pub password_env: Option<String>,
}

fn all(file: &mut DocumentMut) -> Result<&mut dyn TableLike> {
    document::find_or_add(file.as_table_mut(), "connections")
}

pub fn set(file: &mut DocumentMut, name: &str, login: &Login, workspace: &Path) -> Result<()> {
    if same_name(name, LOCAL) {
        return Err(invalid(format!("{LOCAL} is the node's own store, and needs no connection")));
    }
    let Login { url, user, password, password_env, .. } = translated(login, workspace)?;
    let connection = match url {
        Some(_) => document::find_or_add(all(file)?, &name.to_uppercase())?,
        None => document::find(all(file)?, name).ok_or_else(|| unknown("connection", name))?,
    };
    url.into_iter().for_each(|url| document::set(connection, "url", Some(url)));
    let has_login = document::text(connection, "url").is_some_and(|url| !url.starts_with("sqlite:"));
    if password.is_some() || password_env.is_some() {
        ["password", "password_env", "password_file"].iter().for_each(|key| drop(connection.remove(key)));
    }
    for (key, value) in [("user", user), ("password", password), ("password_env", password_env)] {
        value
            .into_iter()
            .for_each(|it| document::set(connection, key, Some(it).filter(|it| has_login && !it.is_empty())));
    }
    Ok(())
}

pub fn remove(file: &mut DocumentMut, name: &str) -> Result<()> {
    let uses =
        |source: &&mut dyn TableLike| document::text(*source, "connection").is_some_and(|it| same_name(&it, name));
    for (table, item) in tables::all(file)?.iter_mut() {
        if item.as_table_like_mut().is_some_and(|it| document::tables(it, "sources").iter().any(uses)) {
            return Err(SqlState::WRONG_STATE.error(format!("the table {:?} has a source on {name:?}", table.get())));
        }
    }
    document::remove(all(file)?, name).then_some(()).ok_or_else(|| unknown("connection", name))
}

/// Makes a list hold these connections, and no others.
pub fn set_list(file: &mut DocumentMut, list: &str, names: &str) -> Result<()> {
    let connections = all(file)?;
    if let Some(stranger) = items(names).find(|name| document::key_of(connections, name).is_none()) {
        return Err(unknown("connection", stranger));
    }
    for (name, connection) in connections.iter_mut() {
        let Some(connection) = connection.as_table_like_mut() else { continue };
        let mut lists = document::texts(connection, "source_lists");
        lists.retain(|other| !same_name(other, list));
        lists.extend(items(names).any(|listed| same_name(listed, &name)).then(|| list.to_uppercase()));
        document::set_texts(connection, "source_lists", lists);
    }
    Ok(())
}

type Spelling = fn(&str) -> String;

/// A connection's name in Keyway, and how its database spells a name that is not in quotes.
pub fn named(file: &mut DocumentMut, name: &str) -> Result<(String, Spelling)> {
    if same_name(name, LOCAL) {
        let empty = || SqlState::UNKNOWN_TABLE.error("the node's own store has no table yet; CREATE TABLE makes one");
        return Ok((document::key_of(all(file)?, STORE).ok_or_else(empty)?, str::to_owned));
    }
    let url = document::find(all(file)?, name).and_then(|it| document::text(it, "url")).unwrap_or_default();
    let product = fold(url.split(['/', ';']).next().unwrap_or_default());
    let spell: Spelling = match ["postgres", "db2", "oracle"].map(|name| product.contains(name)) {
        [true, ..] => str::to_lowercase,
        [_, true, _] | [.., true] => str::to_uppercase,
        _ => str::to_owned,
    };
    Ok((name.to_uppercase(), spell))
}

/// One URL that holds the user and the password too.
pub fn address(login: &Login, workspace: &Path) -> Result<String> {
    let login = translated(login, workspace)?;
    let mut url = login.url.unwrap_or_default();
    for (names, value) in [(["user", "UID"], login.user), (["password", "PWD"], login.password)] {
        match value.filter(|value| !value.is_empty() && !url.starts_with("sqlite:")) {
            Some(value) if url.starts_with("odbc:") => url += &format!(";{}={}", names[1], braced(&value)),
            Some(value) => add_parameter(&mut url, names[0], &value),
            None => {}
        }
    }
    Ok(url)
}

fn add_parameter(url: &mut String, name: &str, value: &str) {
    *url += &format!(
        "{}{name}={}",
        if url.contains('?') { '&' } else { '?' },
        utf8_percent_encode(value, NON_ALPHANUMERIC)
    );
}

fn braced(value: &str) -> String {
    format!("{{{}}}", value.replace('}', "}}"))
}

/// With one of Keyway's URLs, and with the user and password that a JDBC URL held.
fn translated(given: &Login, workspace: &Path) -> Result<Login> {
    let mut login = given.clone();
    let Some(jdbc) = given.url.as_deref().and_then(|url| url.trim().strip_prefix("jdbc:")) else { return Ok(login) };
    let (product, rest) = jdbc.split_once(':').unwrap_or_default();
    let product = fold(product);
    login.url = Some(match &*product {
        "postgresql" | "mysql" | "mariadb" => native(&product, rest, &mut login)?,
        "db2" | "sqlserver" | "oracle" => odbc(&product, rest, &mut login)?,
        "sqlite" => format!("sqlite:{}", workspace.join(rest).display()),
        "odbc" => format!("odbc:{}{rest}", if rest.contains('=') { "" } else { "DSN=" }),
        _ => {
            return Err(SqlState::NOT_SUPPORTED.error(
                "this JDBC driver needs a JVM, and Keyway has none; the URL may begin with jdbc: and postgresql, mysql, \
                 mariadb, sqlite, db2, sqlserver or oracle, or be odbc:DSN=NAME. For Derby, use the node's own store",
            ));
        }
    });
    Ok(login)
}

/// The options that are left once the user and the password are taken, by their folded names.
fn options<'a>(pairs: impl Iterator<Item = &'a str>, decode: bool, login: &mut Login) -> Vec<(String, String)> {
    let mut others = Vec::new();
    for (name, value) in
        pairs.filter(|pair| !pair.trim().is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")))
    {
        let value = match decode {
            true => percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned(),
            false => value.to_owned(),
        };
        match &*fold(name.trim()) {
            "user" => login.user = login.user.take().filter(|it| !it.is_empty()).or(Some(value)),
            "password" => login.password = login.password.take().filter(|it| !it.is_empty()).or(Some(value)),
            name if TUNING.split_whitespace().any(|known| known == name) => {}
            name => others.push((name.to_owned(), value)),
        }
    }
    others
}

fn unknown_option(known: &str) -> keyway_protocol::Error {
    invalid(format!("the URL has an option that cannot be carried over; those that can are user, password{known}"))
}

fn native(product: &str, rest: &str, login: &mut Login) -> Result<String> {
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = format!("{product}:{}{place}", if place.starts_with("//") { "" } else { "//localhost/" });
    let options = options(query.split('&'), true, login);
    let has_mode = options.iter().any(|(name, _)| name == "sslmode");
    for (name, value) in &options {
        match (&**name, &*fold(value)) {
            ("ssl" | "usessl", _) if has_mode => {}
            ("ssl" | "usessl", "false") => add_parameter(&mut url, "sslmode", "disable"),
            ("ssl" | "usessl", _) => add_parameter(&mut url, "sslmode", "verify-full"),
            ("sslmode" | "sslrootcert" | "sslcert" | "sslkey" | "options", _) => add_parameter(&mut url, name, value),
            ("currentschema", _) => add_parameter(&mut url, "options", &format!("-c search_path={value}")),
            _ => {
                return Err(unknown_option(
                    ", ssl, useSSL, sslmode, sslrootcert, sslcert, sslkey, options and currentSchema",
                ));
            }
        }
    }
    Ok(url)
}

fn odbc(product: &str, rest: &str, login: &mut Login) -> Result<String> {
    let misshapen = || {
        invalid(
            "expected jdbc:db2://HOST:PORT/DATABASE, jdbc:sqlserver://HOST:PORT;DatabaseName=DATABASE or \
             jdbc:oracle:thin:@HOST:PORT/SERVICE; for any other form, define a DSN and give odbc:DSN=NAME",
        )
    };
    let (place, listed) = match product {
        "sqlserver" => rest.split_once(';').unwrap_or((rest, "")),
        "db2" => rest.rfind('/').and_then(|at| Some(rest.split_at(at + rest[at..].find(':')?))).unwrap_or((rest, "")),
        _ => (rest.strip_prefix("thin:@").ok_or_else(misshapen)?, ""),
    };
    let place = place.trim_start_matches("//");
    let (server, database) = place.split_once('/').unwrap_or((place, ""));
    let (host, port) = server.split_once(':').map_or((server, None), |(host, port)| (host, Some(port)));
    let is_plain = place.chars().all(|c| c.is_alphanumeric() || "._-:/\\$".contains(c));
    if !is_plain
        || host.is_empty()
        || port.is_some_and(|it| it.parse::<u16>().is_err())
        || database.is_empty() != (product == "sqlserver")
    {
        return Err(misshapen());
    }
    let (driver, mut keys) = match product {
        "db2" => {
            let port = port.unwrap_or("50000");
            ("IBM DB2 ODBC DRIVER", format!("Hostname={host};Port={port};Database={database};Protocol=TCPIP"))
        }
        "sqlserver" => ("ODBC Driver 18 for SQL Server", format!("Server={}", server.replace(':', ","))),
        _ => ("Oracle", format!("DBQ={place}")),
    };
    for (name, value) in options(listed.trim_start_matches(':').split(';'), false, login) {
        let answer = if fold(&value) == "false" { "no" } else { "yes" };
        keys += &match (product, &*name) {
            ("sqlserver", "databasename" | "database") => format!(";Database={}", braced(&value)),
            ("sqlserver", "encrypt") => format!(";Encrypt={answer}"),
            ("sqlserver", "trustservercertificate") if fold(&value) == "true" => ";TrustServerCertificate=yes".into(),
            ("sqlserver", "trustservercertificate") => String::new(),
            ("db2", "currentschema") => format!(";CurrentSchema={}", braced(&value)),
            ("db2", "sslconnection") => (if answer == "yes" { ";Security=SSL" } else { "" }).into(),
            _ => {
                return Err(unknown_option(
                    ", DatabaseName, encrypt, trustServerCertificate, currentSchema and sslConnection",
                ));
            }
        };
    }
    let is_class = |name: &&str| name.is_empty() || name.contains('.') && !name.contains([' ', '/']);
    Ok(format!("odbc:Driver={};{keys}", braced(login.driver.as_deref().filter(|it| !is_class(it)).unwrap_or(driver))))
}
