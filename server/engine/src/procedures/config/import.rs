//! A whole `gaiandb_config.properties` as a tablespace file and a node's settings.

use std::path::Path;

use keyway_catalog::definition::{self, Connection, NodeSettings, Tablespace};
use keyway_catalog::read_properties;
use keyway_protocol::{Error, Result, same_name};
use toml_edit::DocumentMut;

use super::{Change, LOCAL, changes, connections, invalid, tables};
use crate::own::document;

pub struct Imported {
    pub tablespace: String,
    /// `None` if no property is of the node itself.
    pub settings: Option<String>,
    /// What could not be carried over, each with the reason.
    pub left_out: Vec<(String, String)>,
}

/// Relative paths start at the file's folder. No source is opened.
pub fn import(path: &Path, name: &str) -> Result<Imported> {
    definition::check_name(name).map_err(invalid)?;
    let absolute = std::path::absolute(path).map_err(|cause| Error::io(path.display(), cause))?;
    let properties = Vec::from_iter(read_properties(path)?.into_iter().map(|(key, value)| (key, Some(value))));
    let workspace = absolute.parent().unwrap_or(&absolute);
    let mut import = Import { workspace, name, file: blank(name), connections: Vec::new() };
    let (mut settings, mut left_out, mut carried) = (blank(""), Vec::new(), 0);
    for (subject, mut change) in changes(properties, &[]) {
        if let Change::Connection(name, login) = &mut change {
            if same_name(name, LOCAL) {
                left_out.push((subject, "it is now the node's own store, which begins without Derby's tables".into()));
                continue;
            } else if login.password.take_if(|password| password.starts_with('\'')).is_some() {
                let variable = login.password_env.insert(format!("{name}_PASSWORD"));
                left_out.push((
                    format!("{name}_PWD"),
                    format!("it is scrambled; give the node the password in {variable}"),
                ));
            }
        }
        let outcome = match change.setting() {
            Some(setting) => {
                let mut changed = settings.clone();
                let checked =
                    setting.apply(&mut changed).and_then(|()| NodeSettings::parse(Path::new(""), &changed.to_string()));
                checked.map(|_| settings = changed)
            }
            None => import.attempt(&change),
        };
        match outcome {
            Ok(()) => carried += 1,
            Err(error) => left_out.push((subject, without_place(error.message()).into())),
        }
    }
    if carried == 0 {
        let first = left_out.first().map(|(subject, why)| format!("; {subject:.60}: {why}")).unwrap_or_default();
        return Err(invalid(format!("{}: there is nothing of GaianDB's to carry over{first}", path.display())));
    }
    let notes = left_out.iter().map(|(subject, why)| format!("Not carried over: {subject}: {why}"));
    let notes = String::from_iter(notes.map(|note| format!("# {}\n", note.replace(char::is_control, " "))));
    let (tablespace, settings) =
        (format!("{notes}{}", import.file), (settings.len() > 1).then(|| settings.to_string()));
    Tablespace::parse(path, &tablespace, &[])?;
    Ok(Imported { tablespace, settings, left_out })
}

fn blank(name: &str) -> DocumentMut {
    let mut file = DocumentMut::new();
    document::set(file.as_table_mut(), "format", Some(i64::from(definition::FORMAT)));
    document::set(file.as_table_mut(), "name", Some(name).filter(|name| !name.is_empty()));
    file
}

/// A line of a file that was never written would only mislead.
fn without_place(message: &str) -> &str {
    message.strip_prefix(", line ").and_then(|rest| rest.split_once(": ")).map_or(message, |(_, rest)| rest)
}

struct Import<'a> {
    workspace: &'a Path,
    name: &'a str,
    file: DocumentMut,
    connections: Vec<Connection>,
}

impl Import<'_> {
    /// Makes a change only if a node would accept its result. It is tried on its subject alone, so that the time
    /// grows no faster than the file.
    fn attempt(&mut self, change: &Change) -> Result<()> {
        let mut alone = blank(self.name);
        let mut copy = |section: &str, name: &str| {
            let all = document::find_or_add(self.file.as_table_mut(), section)?;
            if let Some((key, item)) =
                document::key_of(all, name).and_then(|key| Some((key.clone(), all.get(&key)?.clone())))
            {
                document::find_or_add(alone.as_table_mut(), section)?.insert(&key, item);
            }
            Ok::<_, Error>(())
        };
        match change {
            Change::Source(source) => {
                copy("tables", &source.table)?;
                copy(
                    "connections",
                    source.connection.iter().flat_map(|it| it.split_whitespace()).next().unwrap_or_default(),
                )?;
            }
            Change::SourceList(list, names) => return connections::set_list(&mut self.file, list, names),
            _ => {}
        }
        change.apply(&mut alone, self.workspace)?;
        let live = Tablespace::parse(Path::new(""), &alone.to_string(), &self.connections)?.live;
        if let Change::Connection(..) = change {
            live.connections.iter().try_for_each(|connection| keyway_connectors::connect(connection).map(drop))?;
            self.connections.extend(live.connections.iter().cloned());
        }
        for table in &live.tables {
            tables::check(table)?;
        }
        change.apply(&mut self.file, self.workspace)
    }
}
