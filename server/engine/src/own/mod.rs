//! The node's own catalog: tablespace files in its data folder, which it alone serves and which may change at any time.

pub(crate) mod document;
mod merge;
mod settings;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant, SystemTime};

use keyway_catalog::definition::{self, LiveTable, NodeSettings, Tablespace};
use keyway_catalog::manifest::{self, Manifest};
use keyway_catalog::{Catalog, write_atomically};
use keyway_protocol::{Error, Result, SqlState, fold, same_name};
use tokio::sync::{Mutex, watch};
use toml_edit::DocumentMut;

pub(crate) use self::merge::merge;
use crate::federation::Federation;
use crate::live::Site;
use crate::policy::check_policy;

/// The connection to the node's own SQLite file for a tablespace.
pub(crate) const STORE: &str = "keyway_store";

/// A file is read once it has stayed the same between two looks, so that one that is being saved is not.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A file that failed may only have needed a source that was down.
const RETRY_EVERY: Duration = Duration::from_secs(5);

/// What the files define at one moment.
#[derive(Clone, Debug, Default)]
pub struct OwnSnapshot {
    /// Changes with the rest.
    pub number: u64,
    /// By folded name. Each is of the last good content of its file.
    pub manifests: BTreeMap<String, Arc<Manifest>>,
    /// Why a file's present content is not served.
    pub problems: BTreeMap<String, Error>,
    pub settings: Arc<NodeSettings>,
}

pub struct Own {
    folder: PathBuf,
    site: Arc<Site>,
    catalog: Arc<Catalog>,
    number: AtomicU64,
    snapshot: watch::Sender<Arc<OwnSnapshot>>,
    /// An edit is done once the other nodes know of it.
    federation: OnceLock<Arc<dyn Federation>>,
    /// Held through every change.
    files: Mutex<HashMap<String, File>>,
    settings_file: parking_lot::Mutex<File>,
}

type Stamp = (u64, Option<SystemTime>);

#[derive(Default)]
struct File {
    /// At the last look, and when it was last read.
    seen: Option<Stamp>,
    read: Option<Stamp>,
    failed: Option<Instant>,
    /// So that an edit asks no source of another table for its columns.
    tables: Vec<(LiveTable, manifest::LiveTable)>,
}

impl Own {
    /// Serves the last good content of each file until [`Own::look`] has read it.
    pub(crate) fn open(folder: PathBuf, site: Arc<Site>, catalog: Arc<Catalog>) -> Result<Arc<Own>> {
        let (number, snapshot, federation, files, settings_file) = Default::default();
        let own = Own { folder, site, catalog, number, snapshot, federation, files, settings_file };
        let settings = NodeSettings::load(own.data_dir())?.into();
        own.change_snapshot(|snapshot| snapshot.settings = settings);
        let last_good = own.last_good("");
        let last_good = last_good.parent().unwrap_or(&own.folder);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(last_good)
            .map_err(|cause| Error::io(last_good.display(), cause))?;
        for name in own.stamps()?.into_keys() {
            let manifest =
                fs::read(own.last_good(&name)).ok().and_then(|bytes| serde_json::from_slice::<Manifest>(&bytes).ok());
            if let Some(manifest) = manifest.filter(|manifest| manifest.check().is_ok()) {
                own.publish(&name, Ok(Some(manifest)));
            }
        }
        Ok(own.into())
    }

    /// Changes whenever what is served does.
    pub(crate) fn number(&self) -> u64 {
        self.number.load(Ordering::Acquire)
    }

    pub fn snapshot(&self) -> Arc<OwnSnapshot> {
        self.snapshot.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Arc<OwnSnapshot>> {
        self.snapshot.subscribe()
    }

    pub fn path(&self, tablespace: &str) -> PathBuf {
        self.folder.join(format!("{}.toml", fold(tablespace)))
    }

    fn last_good(&self, name: &str) -> PathBuf {
        self.folder.join(".served").join(format!("{name}.json"))
    }

    /// A tablespace's file as it stands, or as it would begin.
    pub(crate) fn document(&self, tablespace: &str) -> Result<DocumentMut> {
        read_document(&self.path(tablespace), &format!("name = \"{tablespace}\"\n"))
    }

    /// What a tablespace's file says now, which is ahead of what is served after a crash or an edit by hand.
    pub(crate) fn read(&self, tablespace: &str) -> Result<Option<Tablespace>> {
        let (path, deployed) = (self.path(tablespace), self.catalog.snapshot());
        let inherited = deployed.tablespaces.get(&fold(tablespace)).map_or(&[][..], |it| &it.manifest.connections);
        path.exists().then(|| Tablespace::parse(&path, &definition::read_text(&path)?, inherited)).transpose()
    }

    /// Changes a tablespace's file, which is made if there is none, and serves the result. If the change or its
    /// result fails, the file stays as it was.
    pub async fn edit<T>(&self, tablespace: &str, change: impl FnOnce(&mut DocumentMut) -> Result<T>) -> Result<T> {
        definition::check_name(tablespace).map_err(|why| SqlState::INVALID_PARAMETER.error(why))?;
        let (mut files, name, path) = (self.files.lock().await, fold(tablespace), self.path(tablespace));
        let mut document = self.document(tablespace)?;
        let outcome = change(&mut document)?;
        let (text, file) = (document.to_string(), files.entry(name.clone()).or_default());
        let manifest = self.resolve(&name, &text, file).await?;
        self.snapshot().manifests.get(&name).map_or(Ok(()), |served| check_tables_stay(served, &manifest))?;
        write_atomically(&path, text.as_bytes())?;
        (file.read, file.failed) = (stamp(&path), None);
        self.keep(&name, Ok(Some(manifest)));
        drop(files);
        self.settle().await;
        Ok(outcome)
    }

    /// Removes a tablespace's file.
    pub async fn remove(&self, tablespace: &str) -> Result<()> {
        definition::check_name(tablespace).map_err(|why| SqlState::INVALID_PARAMETER.error(why))?;
        let (mut files, path) = (self.files.lock().await, self.path(tablespace));
        fs::remove_file(&path).map_err(|cause| Error::io(path.display(), cause))?;
        files.remove(&fold(tablespace));
        self.keep(&fold(tablespace), Ok(None));
        drop(files);
        self.settle().await;
        Ok(())
    }

    pub(crate) fn tell(&self, federation: Arc<dyn Federation>) {
        _ = self.federation.set(federation);
    }

    async fn settle(&self) {
        if let Some(federation) = self.federation.get() {
            federation.settle().await;
        }
    }

    /// Follows edits by hand for as long as the catalog is in use.
    pub(crate) async fn follow(own: Weak<Own>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let Some(own) = own.upgrade() else { return };
            own.look(false).await;
        }
    }

    /// Reads the files that have changed, `at_once` or when they have settled.
    pub(crate) async fn look(&self, at_once: bool) {
        let mut files = self.files.lock().await;
        self.look_at_settings(&mut files, at_once);
        let Ok(stamps) = self.stamps() else { return };
        let names =
            Vec::from_iter(stamps.keys().chain(files.keys().filter(|name| !stamps.contains_key(*name))).cloned());
        for name in names {
            let (now, file) = (stamps.get(&name).copied(), files.entry(name.clone()).or_default());
            let has_settled = std::mem::replace(&mut file.seen, now) == now || at_once;
            if !has_settled || file.read == now && file.failed.is_none_or(|failed| failed.elapsed() < RETRY_EVERY) {
                continue;
            }
            let manifest = match now.map(|_| definition::read_text(&self.path(&name))) {
                Some(Ok(text)) => self.resolve(&name, &text, file).await.map(Some),
                unread => unread.transpose().map(|_| None),
            };
            if let (Err(problem), true) = (&manifest, file.read != now) {
                tracing::error!("the catalog keeps serving its last good content: {problem}");
            }
            (file.read, file.failed) = (now, manifest.is_err().then(Instant::now));
            self.keep(&name, manifest);
        }
    }

    /// Of each file, by the name of its tablespace.
    fn stamps(&self) -> Result<BTreeMap<String, Stamp>> {
        let entries = fs::read_dir(&self.folder).map_err(|cause| Error::io(self.folder.display(), cause))?;
        let file = |path: PathBuf| {
            let name = path
                .file_name()?
                .to_str()?
                .strip_suffix(".toml")
                .filter(|name| definition::check_name(name).is_ok())?;
            Some((name.to_owned(), stamp(&path)?))
        };
        Ok(entries.flatten().filter_map(|entry| file(entry.path())).collect())
    }

    async fn resolve(&self, name: &str, text: &str, file: &mut File) -> Result<Manifest> {
        let (path, snapshot) = (self.path(name), self.catalog.snapshot());
        let mistake = |what: &str| SqlState::BAD_CONFIGURATION.error(format!("{}: {what}", path.display()));
        let deployed = snapshot.tablespaces.get(name).map(|version| &version.manifest);
        let Tablespace { name: own, public, tables, mut live, views, functions, default_connection, policies, .. } =
            Tablespace::parse(&path, text, deployed.map_or(&[], |deployed| &deployed.connections))?;
        if fold(&own) != name {
            return Err(mistake("the file's name must be the tablespace's, in lower case"));
        } else if !tables.is_empty() {
            return Err(mistake("a node's own table has `sources`; one with `from` is built by `keyway deploy`"));
        }
        let mut pins = live.tables.iter().flat_map(|table| &table.sources).filter_map(|source| source.node.as_ref());
        if let Some(other) = pins.find(|node| **node != self.site.node) {
            return Err(mistake(&format!("a source is pinned to node {other}; put it in that node's own catalog")));
        }
        for function in &functions {
            keyway_routing::parse_function(&function.sql).map_err(|error| function.sql.error(error))?;
        }
        self.complete(&mut live);
        let connections = live.connections.clone();
        let inherited = deployed.iter().flat_map(|deployed| &deployed.connections);
        live.connections.extend(inherited.cloned());
        for table in live.tables.iter_mut().filter(|table| table.columns.is_none()) {
            let shared =
                deployed.and_then(|deployed| deployed.live.iter().find(|shared| same_name(&shared.name, &table.name)));
            table.columns = shared.map(|shared| shared.columns.clone());
        }
        let tables = self.site.redefine(&live, &file.tables).await?;
        let manifest = Manifest {
            live: tables.iter().map(|(_, table)| table.clone()).collect(),
            connections,
            views: views.iter().map(Into::into).collect(),
            functions: functions.iter().map(Into::into).collect(),
            default_connection,
            policies,
            ..Manifest::undeployed(own, public)
        };
        manifest.check()?;
        for policy in &manifest.policies {
            let mut tables = manifest.live.iter().filter(|table| table.name == policy.table);
            tables.try_for_each(|table| check_policy(policy, &table.columns))?;
        }
        if let Some(conflict) = deployed.and_then(|deployed| merge(deployed, &manifest).1.into_values().next()) {
            return Err(conflict.context(path.display()));
        }
        file.tables = tables;
        Ok(manifest)
    }

    /// Serves the outcome of reading a file, also after a restart.
    fn keep(&self, name: &str, outcome: Result<Option<Manifest>>) {
        let path = self.last_good(name);
        let kept = match &outcome {
            Ok(Some(manifest)) => {
                write_atomically(&path, &serde_json::to_vec(manifest).expect("a manifest is plain data"))
            }
            Ok(None) => fs::remove_file(&path).or_else(|cause| {
                if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(Error::io(path.display(), cause)) }
            }),
            Err(_) => Ok(()),
        };
        kept.unwrap_or_else(|error| tracing::warn!("cannot keep the catalog's last good content: {error}"));
        self.publish(name, outcome);
    }

    fn publish(&self, name: &str, outcome: Result<Option<Manifest>>) {
        if outcome.as_ref().is_err_and(|problem| self.snapshot().problems.get(name) == Some(problem)) {
            return;
        }
        self.change_snapshot(|OwnSnapshot { manifests, problems, .. }| {
            problems.remove(name);
            match outcome {
                Err(problem) => drop(problems.insert(name.into(), problem)),
                Ok(Some(manifest)) => drop(manifests.insert(name.into(), manifest.into())),
                Ok(None) => drop(manifests.remove(name)),
            }
        });
    }

    fn change_snapshot(&self, change: impl FnOnce(&mut OwnSnapshot)) {
        self.snapshot.send_modify(|snapshot| {
            let snapshot = Arc::make_mut(snapshot);
            change(snapshot);
            snapshot.number += 1;
            self.number.store(snapshot.number, Ordering::Release);
        });
    }
}

/// A file that does not exist has its format, and then `first`.
fn read_document(path: &Path, first: &str) -> Result<DocumentMut> {
    let text = match path.exists() {
        true => definition::read_text(path)?,
        false => format!("format = {}\n{first}", definition::FORMAT),
    };
    let broken = |_| SqlState::BAD_CONFIGURATION.error(format!("{} is not valid TOML; mend it first", path.display()));
    text.parse().map_err(broken)
}

/// Refuses to point a created table at another database, where `DROP TABLE` would take someone else's table of its name.
fn check_tables_stay(before: &Manifest, after: &Manifest) -> Result<()> {
    for table in &after.live {
        let Some(created) = &table.created else { continue };
        let place = |manifest: &Manifest| {
            let connection = manifest.connections.iter().find(|it| same_name(&it.name, &created.connection))?;
            let (scheme, rest) = connection.url.0.split_once(':')?;
            // Without the login, which may change.
            let rest = rest.strip_prefix("//").map_or(Some(rest), |rest| rest.rsplit('@').next())?;
            Some(format!("{scheme}:{rest}"))
        };
        if place(before).zip(place(after)).is_some_and(|(before, after)| before != after) {
            let why = format!(
                "table {:?} was created in connection {:?}, whose URL must stay",
                table.name, created.connection
            );
            return Err(
                SqlState::HAS_DEPENDENTS.error(why + "; if the database has moved, edit the node's catalog file")
            );
        }
    }
    Ok(())
}

fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()))
}
