//! Files as the sources of a live table.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::{Files, Format, Origin};
use keyway_protocol::{Column, Result, SqlState, Type};

use super::file::InputFile;
use super::scan::{Opened, Scan};
use super::{Declared, Reader, Store, merged, open_reader, positions};
use crate::cells::Guess;
use crate::manifest::Manifest;
use crate::select::Select;
use crate::workers::{blocking, cores, spread};
use crate::{Connector, Description, Leaf, OTHERS, Prepared, Settings, SourceColumn};

struct FileConnector(Arc<Store>);

/// The connector of sources that name no connection.
pub fn files() -> Arc<dyn Connector> {
    Arc::new(FileConnector(Arc::new(Store::Anywhere)))
}

pub fn open(settings: Settings) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(FileConnector(Arc::new(Store::new(settings)?))))
}

fn files_of(origin: &Origin) -> Result<&Files> {
    match origin {
        Origin::Files(files) => Ok(files),
        _ => Err(SqlState::NOT_SUPPORTED.error("the connection holds files; give a `path`")),
    }
}

#[async_trait]
impl Connector for FileConnector {
    fn manifest(&self) -> &'static Manifest {
        self.0.manifest()
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        let (origin, store) = (Arc::new(origin.clone()), self.0.clone());
        blocking(move || {
            let source = files_of(&origin)?;
            let leaf = |file: InputFile| {
                let name = file.path.to_str().ok_or_else(|| file.error("the name is not UTF-8"))?.into();
                Ok(Leaf { origin: origin.clone(), name, stamp: Some(file.leaf_stamp()), constants: file.constants })
            };
            store.list(source)?.into_iter().map(leaf).collect()
        })
        .await
    }

    async fn describe(&self, leaf: &Leaf, expected: &[Column], by_position: bool) -> Result<Description> {
        let all_types = expected.is_empty() || expected.iter().any(|column| column.name == OTHERS);
        let (leaf, expected) = (leaf.clone(), Vec::from_iter(expected.iter().filter(|it| it.name != OTHERS).cloned()));
        let store = self.0.clone();
        blocking(move || {
            let file = Arc::new(store.file(files_of(&leaf.origin)?, &leaf)?);
            let description = describe(&file, &expected, by_position, all_types);
            file.check_unchanged().and(description)
        })
        .await
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        Some(Arc::new(Scan::new(select.plain()?)?))
    }
}

fn describe(file: &Arc<InputFile>, expected: &[Column], by_position: bool, all_types: bool) -> Result<Description> {
    let has_header = file.options.header.as_deref().is_none_or(|header| *header);
    // GaianDB's mappings name the columns of a file without a header by their numbers.
    let names_declared = !(expected.is_empty() || if has_header { by_position } else { file.options.gaian });
    let mut reader = open_reader(file, Declared { columns: names_declared.then_some(expected), partly: all_types })?;
    let mut names = reader.names();
    let places = |names: &[String]| match by_position {
        true => Vec::from_iter((0..expected.len()).map(|place| (place < names.len()).then_some(place))),
        false => positions(names, expected),
    };
    let has_others = places(&names).iter().flatten().count() < names.len();
    let mut guesses = Vec::new();
    match file.format {
        Format::Parquet => guesses = reader.survey(0)?,
        Format::JsonLines if all_types || by_position => {
            guesses = survey(&mut *reader)?;
            names = guesses.iter().map(|(name, _)| name.clone()).collect();
        }
        _ if all_types && has_others && !file.is_untyped() => guesses = survey(&mut *reader)?,
        _ => {}
    }
    // A file that has no rows, and no header either, lacks no column.
    if names.is_empty() && (file.format != Format::JsonLines || file.bytes == 0) {
        names = expected.iter().map(|column| column.name.clone()).collect();
    }
    if names.is_empty() && expected.is_empty() {
        return Err(file.error("the file is empty"));
    }
    let mut columns = Vec::from_iter(names.iter().map(|name| SourceColumn::new(Column::new(name, Type::Text))));
    let (places, surveyed) = (places(&names), Vec::from_iter(guesses.iter().map(|(name, _)| name.clone())));
    let own = Vec::from_iter(columns.iter().map(|it| it.column.clone()));
    let (found, last) = (positions(&surveyed, &own), positions(&names, &own));
    let repeated =
        HashSet::<_>::from_iter(last.iter().enumerate().filter(|(at, last)| **last != Some(*at)).map(|it| it.1));
    for (place, name) in names.iter().enumerate() {
        if let Some(at) = places.iter().position(|found| *found == Some(place)) {
            columns[place] = SourceColumn::new(Column { name: name.clone(), ..expected[at].clone() });
        } else if name.is_empty() || repeated.contains(&last[place]) {
            columns[place] = SourceColumn::unreadable(name, "a column without a name of its own");
        } else if let Some(at) = found[place] {
            columns[place] = match std::mem::take(&mut guesses[at].1).finish() {
                Ok(ty) => SourceColumn::new(Column::new(name, ty)),
                Err(error) if expected.is_empty() => return Err(error),
                // It may be one that no expression reads.
                Err(error) => SourceColumn::unreadable(name, &format!("text in doubt ({})", error.message())),
            };
        }
    }
    let rows = reader.rows().unwrap_or(file.bytes / (8 * names.len().max(1) as u64));
    let state = Arc::new(Opened { file: file.clone(), reader: reader.into() });
    Ok(Description { columns, rows: Some(rows), state: Some(state), ..Description::default() })
}

fn survey(reader: &mut dyn Reader) -> Result<Vec<(String, Guess)>> {
    reader.divide()?;
    let surveys = match reader.pieces() {
        1 => vec![reader.survey(0)?],
        pieces => spread(cores(), 0..pieces, |_, piece| reader.survey(piece))?,
    };
    Ok(merged(surveys.into_iter().flatten()))
}
