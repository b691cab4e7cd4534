//! A connection's properties, checked against its connector's manifest, with their secrets fetched.

use std::path::PathBuf;
use std::str::FromStr;

use keyway_catalog::definition::{Connection, nearest};
use keyway_protocol::{Error, Result};

use crate::manifest::Manifest;

#[derive(Clone, Debug)]
pub struct Settings(Connection);

impl Settings {
    pub fn new(connection: &Connection, manifest: &Manifest) -> Result<Settings> {
        let forms =
            |suffixes: &'static [&str], name: &'static str| suffixes.iter().map(move |end| format!("{name}{end}"));
        let known = manifest
            .properties
            .iter()
            .flat_map(|property| forms(if property.secret { &["", "_env", "_file"] } else { &[""] }, property.name));
        let known = Vec::from_iter(known);
        if let Some((name, value)) = connection.properties.iter().find(|(name, _)| !known.contains(name)) {
            return Err(value.error(match nearest(name, known.iter().map(String::as_str)) {
                Some(near) => format!("unknown key; did you mean {near:?}?"),
                None => format!("unknown key; a {} connection has url, {}", manifest.name, known.join(", ")),
            }));
        }
        for property in manifest.properties {
            let mut given =
                forms(&["", "_env", "_file"], property.name).filter_map(|name| connection.properties.get(&name));
            match (given.next(), given.next()) {
                (None, _) if property.required => {
                    return Err(connection.url.error(format!("the key {:?} is missing", property.name)));
                }
                (_, Some(again)) => return Err(again.error(format!("{} is given twice", property.name))),
                _ => {}
            }
        }
        Ok(Settings(connection.clone()))
    }

    /// It may hold a password.
    pub fn url(&self) -> &str {
        &self.0.url.0
    }

    pub fn is_read_only(&self) -> bool {
        self.0.read_only
    }

    /// A mistake in the URL. The message must not quote it.
    pub fn bad_url(&self, message: impl std::fmt::Display) -> Error {
        self.0.url.error(message)
    }

    /// A path, from the folder of the file that gives it.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.folder.join(path)
    }

    /// A property that is no secret.
    pub fn get<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        self.0.properties.get(name).map(|value| value.0.parse().map_err(|why| value.error(why))).transpose()
    }

    /// A property that is a path.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        self.0.properties.get(name).map(|path| self.path(&path.0))
    }

    /// Fetched at each call, so that a file's new password is used without a restart.
    pub fn secret(&self, name: &str) -> Result<Option<String>> {
        let form = |end: &str| self.0.properties.get(&format!("{name}{end}"));
        if let Some(variable) = form("_env") {
            // What stands here may be the password itself, by mistake.
            return std::env::var(&variable.0)
                .map(Some)
                .map_err(|_| variable.error("this variable is not set where the source is read"));
        }
        if let Some(file) = form("_file") {
            let text = std::fs::read_to_string(self.path(&file.0)).map_err(|cause| file.error(cause))?;
            return Ok(Some(text.trim_end_matches(['\r', '\n']).into()));
        }
        Ok(form("").map(|secret| secret.0.clone()))
    }
}
