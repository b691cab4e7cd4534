//! The node's settings: their file, and what they add to its own tablespaces.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keyway_catalog::definition::{self, Constant, Live, Located, NodeSettings, Secret};
use keyway_catalog::write_atomically;
use keyway_protocol::{Result, same_name};
use toml_edit::DocumentMut;

use super::{File, Own, read_document, stamp};

impl Own {
    pub fn settings(&self) -> Arc<NodeSettings> {
        self.snapshot.borrow().settings.clone()
    }

    pub(super) fn data_dir(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    fn settings_path(&self) -> PathBuf {
        self.data_dir().join(NodeSettings::FILE)
    }

    /// The settings' text after a change, which is checked but not made.
    pub(crate) fn try_settings(&self, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<String> {
        let path = self.settings_path();
        let mut document = read_document(&path, "")?;
        change(&mut document)?;
        let text = document.to_string();
        NodeSettings::parse(&path, &text).map(|_| text)
    }

    /// Like [`Self::edit`], for the settings.
    pub(crate) async fn edit_settings(&self, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
        let files = self.files.lock().await;
        write_atomically(&self.settings_path(), self.try_settings(change)?.as_bytes())?;
        self.settings_file.lock().read = None;
        drop(files);
        self.look(true).await;
        self.settle().await;
        Ok(())
    }

    /// Reads the settings if their file has changed, and then has those of `files` read again that depend on them.
    pub(super) fn look_at_settings(&self, files: &mut HashMap<String, File>, at_once: bool) {
        let (path, mut file) = (self.settings_path(), self.settings_file.lock());
        let now = stamp(&path);
        if !(std::mem::replace(&mut file.seen, now) == now || at_once) || std::mem::replace(&mut file.read, now) == now
        {
            return;
        }
        let read = now.map_or(Ok(String::new()), |_| definition::read_text(&path)).and_then(|text| {
            let settings = NodeSettings::parse(&path, &text)?;
            let kept = write_atomically(&self.data_dir().join(NodeSettings::LAST_GOOD), text.as_bytes());
            kept.unwrap_or_else(|error| tracing::warn!("cannot keep the last good settings: {error}"));
            Ok(settings)
        });
        let before = self.settings();
        match &read {
            Ok(now) if (&now.constants, now.pool_size) == (&before.constants, before.pool_size) => {}
            Ok(_) => files.values_mut().for_each(|file| file.read = None),
            Err(problem) => tracing::error!("the last good settings stay: {problem}"),
        }
        self.change_snapshot(|snapshot| match read {
            Ok(settings) => {
                snapshot.settings = settings.into();
                snapshot.problems.remove(NodeSettings::FILE);
            }
            Err(problem) => _ = snapshot.problems.insert(NodeSettings::FILE.into(), problem),
        });
    }

    /// Gives tables the node's constants, and connections its size of pool.
    pub(crate) fn complete(&self, live: &mut Live) {
        let settings = self.settings();
        for connection in &mut live.connections {
            let has_pool = |it: Arc<dyn keyway_connectors::Connector>| {
                it.manifest().properties.iter().any(|property| property.name == "pool_size")
            };
            if let Some(size) =
                settings.pool_size.filter(|_| keyway_connectors::connect(connection).is_ok_and(has_pool))
            {
                let size = Located::new(Secret(size.to_string()), NodeSettings::FILE);
                connection.properties.entry("pool_size".into()).or_insert(size);
            }
        }
        for table in &mut live.tables {
            for constant in &settings.constants {
                let is_it = |name: &str| same_name(name, &constant.column.name);
                for source in &mut table.sources {
                    let is_named = source.node_constants.extract_if(.., |name| is_it(name)).count() > 0;
                    let mut given =
                        source.map.iter().map(|it| &it.column).chain(source.constants.iter().map(|it| &it.column));
                    if (is_named || table.all_node_constants) && !given.any(|name| is_it(name)) {
                        let (column, value) = (constant.column.name.clone(), constant.value.clone());
                        source.constants.push(Constant { column, value });
                    }
                }
                if let Some(columns) = table.columns.as_mut().filter(|_| table.all_node_constants)
                    && !columns.iter().any(|column| is_it(&column.name))
                {
                    columns.push(constant.column.clone());
                }
            }
        }
    }
}
