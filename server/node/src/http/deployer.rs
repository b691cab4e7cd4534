//! What the administrator of a tablespace may deploy: rows that it sends, and nothing that has the node open anything.

use std::collections::HashSet;

use keyway_catalog::manifest::{Manifest, StoredFile};
use keyway_catalog::{Catalog, Level, Right};
use keyway_engine::User;
use keyway_protocol::{Result, SqlState};

pub(super) fn admit(user: &User) -> Result<()> {
    let is_whole = |right: &Right| matches!(right, Right::Data { table: None, level: Level::Admin, .. });
    match user {
        User::Named(rights) if rights.held().any(is_whole) => Ok(()),
        _ => user.require_administrator("use this path, or the administrator of a tablespace"),
    }
}

pub(super) fn admit_to(user: &User, tablespace: &str) -> Result<()> {
    user.require(&Right::data(Level::Admin, tablespace, None))
}

/// The files that a user may know of and share: those of the versions that it administers. `None` is all.
pub(super) fn own_files(user: &User, catalog: &Catalog) -> Result<Option<HashSet<StoredFile>>> {
    if user.is_administrator() {
        return Ok(None);
    }
    let mut files = HashSet::new();
    for name in catalog.snapshot().histories.keys().filter(|name| admit_to(user, name).is_ok()) {
        for version in catalog.versions(name)?.1.into_iter().flatten() {
            files.extend(version.manifest.files().cloned());
        }
    }
    Ok(Some(files))
}

/// `sent` are the files whose content the deploy brings.
pub(super) fn check_deploy(user: &User, catalog: &Catalog, manifests: &[Manifest], sent: &[StoredFile]) -> Result<()> {
    let Some(mut files) = own_files(user, catalog)? else { return Ok(()) };
    files.extend(sent.iter().cloned());
    for manifest in manifests {
        check_version(user, catalog, manifest)?;
        if !manifest.files().all(|file| files.contains(file)) {
            return Err(SqlState::WRONG_STATE.error("the deploy names a file that it does not bring"));
        }
    }
    Ok(())
}

/// Gives the version that a rollback is to serve, so that no other is.
pub(super) fn check_rollback(user: &User, catalog: &Catalog, name: &str, to: Option<u64>) -> Result<Option<u64>> {
    if user.is_administrator() {
        return Ok(to);
    }
    admit_to(user, name)?;
    let (number, version) = catalog.way_back(name, to)?;
    check_version(user, catalog, &version.manifest).map(|()| Some(number))
}

/// Live sources and connections name the node's files, hosts and environment, so they may only stay as they are.
fn check_version(user: &User, catalog: &Catalog, manifest: &Manifest) -> Result<()> {
    admit_to(user, &manifest.tablespace)?;
    let none = Manifest::undeployed(String::new(), false);
    let snapshot = catalog.snapshot();
    let served = snapshot.tablespaces.get(&keyway_protocol::fold(&manifest.tablespace)).map(|it| &it.manifest);
    let is_alike = |other: &Manifest| {
        (&other.live, &other.connections, &other.default_connection)
            == (&manifest.live, &manifest.connections, &manifest.default_connection)
    };
    match served.into_iter().chain([&none]).any(is_alike) {
        true => Ok(()),
        false => user.require_administrator("deploy or bring back live tables and connections"),
    }
}

/// Connections hold passwords, and sources may.
pub(super) fn conceal(user: &User, manifest: &mut Manifest) {
    if !user.is_administrator() {
        manifest.connections.clear();
        manifest.live.iter_mut().for_each(|table| table.sources.clear());
    }
}
