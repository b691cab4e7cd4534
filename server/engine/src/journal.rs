//! Makes a change to the catalog and a change to a database one change.
//!
//! The edit of the catalog's file decides. Before a database is touched, what is about to be in doubt there is noted
//! on disk. To *settle* it is to bring it in line with the file: after the edit, after a failure, or at the next start.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use keyway_catalog::definition::{Created, Origin, Relation};
use keyway_catalog::{Checksum, Users, write_atomically};
use keyway_connectors::define::Step;
use keyway_connectors::select::Table;
use keyway_connectors::{Connector, Leaf};
use keyway_protocol::{Error, Result, SqlState, fold, same_name};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::epoch::Epochs;
use crate::user::User;

const FORMAT: u32 = 1;
const RETRY_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct Journal {
    folder: PathBuf,
    /// Held through every definition, but not while a new table is filled.
    pub turn: Arc<tokio::sync::Mutex<()>>,
    /// The notes that no statement is working on, oldest first.
    left: Mutex<Vec<(PathBuf, Note)>>,
    abandoned: Notify,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Note {
    format: u32,
    tablespace: String,
    connection: String,
    /// The table's.
    id: String,
    matter: Matter,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Matter {
    /// The table may have its id for a name. It then takes the name that the file gives it, or is dropped. So no
    /// table is ever dropped by a name that someone else's could have.
    Table,
    /// Each is dropped unless the file has it.
    Column(String),
    Index(String),
    /// The column takes whichever of the two names the file has.
    Renamed(String, String),
}

/// A note that a statement is working on. If it is dropped, it is settled in the background.
pub(crate) struct Doubt {
    journal: Arc<Journal>,
    note: Option<(PathBuf, Note)>,
}

impl Journal {
    pub fn open(folder: PathBuf) -> Result<Arc<Journal>> {
        let failed = |cause| Error::io(folder.display(), cause);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(failed)?;
        let mut left = Vec::new();
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            if path.extension().is_some_and(|extension| extension == "json") {
                let bytes = fs::read(&path).map_err(|cause| Error::io(path.display(), cause))?;
                let note = serde_json::from_slice::<Note>(&bytes).ok().filter(|note| note.format == FORMAT);
                let damaged =
                    || SqlState::DAMAGED.error(format!("{} is not a note of format {FORMAT}", path.display()));
                left.push((path.clone(), note.ok_or_else(damaged)?));
            }
        }
        // A column cannot go before its indexes.
        left.sort_by_key(|(_, note)| !matches!(note.matter, Matter::Table | Matter::Index(_)));
        Ok(Arc::new(Journal { folder, turn: Arc::default(), left: left.into(), abandoned: Notify::new() }))
    }

    pub fn doubt(self: &Arc<Self>, tablespace: &str, created: &Created, matter: Matter) -> Result<Doubt> {
        let (connection, id) = (created.connection.clone(), created.id.clone());
        let note = Note { format: FORMAT, tablespace: tablespace.into(), connection, id, matter };
        let path = self.folder.join(format!("{}.json", keyway_catalog::secret()));
        write_atomically(&path, &serde_json::to_vec(&note).expect("a note is plain data"))?;
        Ok(Doubt { journal: self.clone(), note: Some((path, note)) })
    }

    /// Settles what earlier statements have left: of one table, or of all. The caller has the turn.
    pub async fn settle_left(&self, epochs: &Epochs, id: Option<&str>) -> Result<()> {
        let chosen = |(_, note): &mut (PathBuf, Note)| id.is_none_or(|id| id == note.id);
        let (notes, mut outcome) = (Vec::from_iter(self.left.lock().extract_if(.., chosen)), Ok(()));
        for (path, note) in notes {
            if let Err(error) = note.settle(epochs, &path).await {
                outcome = Err(error.context(format_args!("an earlier change to {:?} is unfinished", note.id)));
                self.left.lock().push((path, note));
            }
        }
        outcome
    }

    pub async fn recover(self: Arc<Self>, epochs: Arc<Epochs>) {
        if !self.left.lock().is_empty() {
            let _turn = self.turn.lock().await;
            self.settle_left(&epochs, None).await.unwrap_or_else(|error| tracing::warn!("{error}"));
        }
    }

    /// Goes on settling for as long as the engine is in use.
    pub async fn follow(self: Arc<Self>, epochs: Weak<Epochs>) {
        loop {
            _ = tokio::time::timeout(RETRY_EVERY, self.abandoned.notified()).await;
            let Some(epochs) = epochs.upgrade() else { return };
            self.clone().recover(epochs).await;
        }
    }
}

impl Doubt {
    pub async fn settle(&mut self, epochs: &Epochs) -> Result<()> {
        if let Some((path, note)) = &self.note {
            note.settle(epochs, path).await?;
        }
        self.note = None;
        Ok(())
    }
}

impl Drop for Doubt {
    fn drop(&mut self) {
        if let Some(note) = self.note.take() {
            self.journal.left.lock().push(note);
            self.journal.abandoned.notify_one();
        }
    }
}

/// Settles the doubts of a change that has ended. What cannot be settled now is a warning, and is tried again later.
pub(crate) async fn conclude(epochs: &Epochs, doubts: Vec<Doubt>, outcome: Result<()>) -> Result<Vec<Error>> {
    let mut warnings = Vec::new();
    for mut doubt in doubts {
        warnings.extend(doubt.settle(epochs).await.err().map(unfinished));
    }
    outcome.map(|()| warnings)
}

pub(crate) fn unfinished(cause: Error) -> Error {
    SqlState::WARNING.error(format!("the catalog has changed, and the database will follow when it can: {cause}"))
}

impl Note {
    async fn settle(&self, epochs: &Epochs, path: &std::path::Path) -> Result<()> {
        let file = epochs.own.read(&self.tablespace)?;
        let named = |file: &&keyway_catalog::definition::Tablespace| {
            file.live.connections.iter().any(|connection| same_name(&connection.name, &self.connection))
        };
        let (epoch, administrator) = (epochs.present(), User::named(&epochs.users, Users::ADMIN)?);
        let connector =
            epoch.tablespace(&administrator, &self.tablespace).and_then(|it| it.connector(&self.connection));
        match connector {
            Ok(Some(connector)) => {
                let mut tables = file.iter().flat_map(|file| &file.live.tables);
                let table =
                    tables.find_map(|table| Some((table, table.created.as_ref().filter(|it| it.id == self.id)?)));
                let names = table.iter().flat_map(|(table, _)| table.columns.iter().flatten());
                let columns = Vec::from_iter(names.map(|column| column.name.as_str()));
                self.align(&*connector, table.map(|(_, created)| created), &columns).await?;
            }
            _ if file.iter().any(|file| named(&file)) => {
                return Err(SqlState::SOURCE_UNAVAILABLE.error("its connection is not served yet"));
            }
            _ => tracing::warn!("connection {:?} is gone, and may still have a table {:?}", self.connection, self.id),
        }
        fs::remove_file(path).map_err(|cause| Error::io(path.display(), cause))
    }

    /// `created` and `columns` are what the file says.
    async fn align(&self, connector: &dyn Connector, created: Option<&Created>, columns: &[&str]) -> Result<()> {
        let (table, step) = match (&self.matter, created) {
            (Matter::Table, Some(created)) if created.table == self.id => return Ok(()),
            (Matter::Table, _) if !exists(connector, &self.id).await? => return Ok(()),
            (Matter::Table, _) => (&self.id, created.map_or(Step::Drop, |created| Step::Rename(&created.table))),
            (_, None) => return Ok(()),
            (Matter::Index(name), Some(created)) if created.indexes.contains_key(name) => return Ok(()),
            (Matter::Index(name), Some(created)) => {
                return connector.define(&created.table, Step::DropIndex(&index_name(created, name))).await;
            }
            (Matter::Column(name), Some(created)) => {
                if columns.contains(&&**name) || !has_column(connector, &created.table, name).await? {
                    return Ok(());
                }
                (&created.table, Step::DropColumn(name))
            }
            (Matter::Renamed(old, new), Some(created)) => {
                let (from, to) = if columns.contains(&&**old) { (new, old) } else { (old, new) };
                if !has_column(connector, &created.table, from).await? {
                    return Ok(());
                }
                (&created.table, Step::RenameColumn { from, to })
            }
        };
        connector.define(table, step).await
    }
}

pub(crate) async fn exists(connector: &dyn Connector, table: &str) -> Result<bool> {
    let table = fold(table);
    Ok(connector.tables(None).await?.iter().any(|name| fold(name) == table))
}

pub(crate) async fn open(connector: &dyn Connector, table: &str) -> Result<Table> {
    let relation = Relation::Table { schema: None, name: table.into() };
    let leaf = Leaf::whole(&Origin::Database { relation, fetch: Default::default() });
    Ok(Table { description: connector.describe(&leaf, &[], false).await?, leaf })
}

pub(crate) async fn has_column(connector: &dyn Connector, table: &str, name: &str) -> Result<bool> {
    Ok(open(connector, table).await?.description.columns.iter().any(|own| own.column.name == name))
}

/// The start of a name, in letters that every database takes as they are.
pub(crate) fn stem(name: &str) -> String {
    name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(30).collect::<String>().to_lowercase()
}

/// An index's name in its database, which other tablespaces and programs may share.
pub(crate) fn index_name(created: &Created, name: &str) -> String {
    format!("{}_{:.12}", stem(name), Checksum::of(format!("{} {name}", created.id).as_bytes()).to_string())
}
