//! Groups GaianDB's properties into changes.

use std::collections::{BTreeMap, HashSet};

use super::{Change, Login, Setting, SourceChange, Storer, messages};

/// Each change after its subject, in an order in which they can be made. A property without a value is removed.
/// `tables` are those that exist already.
pub fn changes(properties: Vec<(String, Option<String>)>, tables: &[String]) -> Vec<(String, Change)> {
    let properties = Vec::from_iter(properties.into_iter().map(|(key, value)| (key.trim().to_uppercase(), value)));
    let defined = properties.iter().filter_map(|(key, _)| key.strip_suffix("_DEF").map(String::from));
    let tables = HashSet::<String>::from_iter(tables.iter().map(|name| name.to_uppercase()).chain(defined));
    let mut logins = BTreeMap::<String, Login>::new();
    let mut definitions = BTreeMap::<String, [Option<String>; 2]>::new();
    let mut sources = BTreeMap::<String, SourceChange>::new();
    let (mut removals, mut lists, mut settings) = (BTreeMap::new(), Vec::new(), Vec::new());
    let mut storer = None::<Storer>;
    for (key, value) in properties {
        if Storer::default().part(&key).is_some() {
            storer.get_or_insert_default().part(&key).map(|part| part.insert(value.unwrap_or_default()));
            continue;
        }
        let (subject, suffix) = key.rsplit_once('_').unwrap_or_default();
        let (name, text) = (subject.to_owned(), Some(value.clone().unwrap_or_default()));
        let column = suffix.strip_prefix('C').and_then(|number| number.parse::<usize>().ok());
        // Of the tables that the name may begin with, the longest that exists.
        let owners = Vec::from_iter(subject.rmatch_indices("_DS").map(|(end, _)| &subject[..end]));
        let owner = owners.iter().find(|owner| tables.contains(**owner)).or(owners.last());
        match (suffix, owner) {
            _ if key == "NODE_CONSTANTS" || key.starts_with("GAIAN_NODE_") => settings.push((key, value)),
            ("VTI" | "CONNECTION", _) if value.is_none() => {
                _ = removals.insert((0, name.clone()), Change::RemoveSource(name))
            }
            ("DEF", _) if value.is_none() => _ = removals.insert((1, name.clone()), Change::RemoveTable(name)),
            ("URL", _) if value.is_none() => _ = removals.insert((2, name.clone()), Change::RemoveConnection(name)),
            ("DEF", _) => definitions.entry(name).or_default()[0] = text,
            ("CONSTANTS", _) => definitions.entry(name).or_default()[1] = text,
            ("DRIVER", _) => logins.entry(name).or_default().driver = text,
            ("URL", _) => logins.entry(name).or_default().url = text,
            ("USR", _) => logins.entry(name).or_default().user = text,
            ("PWD", _) => logins.entry(name).or_default().password = text,
            ("SOURCELIST", _) => lists.push((key.clone(), Change::SourceList(name, value.unwrap_or_default()))),
            (_, Some(table)) if column.is_some() || ["VTI", "ARGS", "CONNECTION", "OPTIONS"].contains(&suffix) => {
                let new = || SourceChange { table: table.to_string(), id: subject.into(), ..SourceChange::default() };
                let source = sources.entry(name).or_insert_with(new);
                match suffix {
                    "VTI" => source.class = text,
                    "ARGS" => source.arguments = text,
                    "CONNECTION" => source.connection = text,
                    "OPTIONS" => source.options = text,
                    _ => source.mappings.extend(column.zip(text.map(|text| text.trim().into()))),
                }
            }
            _ => settings.push((key, value)),
        }
    }
    // Older files count columns from 0.
    for source in sources.values_mut().filter(|source| source.mappings.iter().any(|(place, _)| *place == 0)) {
        source.mappings.iter_mut().for_each(|(place, _)| *place = place.saturating_add(1));
    }
    let is_removed = |rank, name: &String| removals.contains_key(&(rank, name.clone()));
    let logins = logins.into_iter().filter(|(name, _)| !is_removed(2, name));
    let definitions = definitions.into_iter().filter(|(name, _)| !is_removed(1, name));
    let sources = sources.into_iter().filter(|(id, source)| !is_removed(0, id) && !is_removed(1, &source.table));
    (logins.map(|(name, login)| (name.clone(), Change::Connection(name, login))))
        .chain(lists)
        .chain(storer.map(|storer| (messages::CONNECTION.into(), Change::Storer(storer))))
        .chain(
            definitions.map(|(name, [columns, constants])| (name.clone(), Change::Table { name, columns, constants })),
        )
        .chain(sources.map(|(id, source)| (id, Change::Source(source))))
        .chain(removals.clone().into_iter().map(|((_, name), change)| (name, change)))
        .chain(settings.into_iter().map(|(key, value)| (key.clone(), Change::Node(Setting::Property(key, value)))))
        .collect()
}
