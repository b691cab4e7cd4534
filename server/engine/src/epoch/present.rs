//! Begins a new epoch whenever the deployed versions, the node's own files, the users or the other nodes change.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use keyway_catalog::{Catalog, Users};
use parking_lot::RwLock;
use tokio::runtime::Handle;

use super::{Epoch, Terms};
use crate::federation::Directory;
use crate::live::Site;
use crate::own::Own;

pub(crate) struct Epochs {
    catalog: Arc<Catalog>,
    pub own: Arc<Own>,
    pub users: Arc<Users>,
    site: Arc<Site>,
    /// Subscriptions run there.
    workers: Handle,
    /// How many plans an epoch keeps.
    plans: usize,
    present: RwLock<Arc<Epoch>>,
    directory: RwLock<Arc<Directory>>,
    /// Counts the changes of the directory, while that is locked.
    directories: AtomicU64,
}

impl Epochs {
    pub fn new(
        catalog: Arc<Catalog>,
        own: Arc<Own>,
        users: Arc<Users>,
        site: Arc<Site>,
        workers: Handle,
        plans: usize,
    ) -> Arc<Epochs> {
        let (deployed, own_files) = (catalog.snapshot(), own.snapshot());
        let terms = Terms::new(&deployed, &own_files, users.number());
        let present = RwLock::new(Epoch::new(&deployed, &own_files, terms, Default::default(), None, plans, &site));
        let (directory, directories) = Default::default();
        let epochs = Epochs { catalog, own, users, site, workers, plans, present, directory, directories };
        epochs.subscribe(&epochs.present.read());
        epochs.into()
    }

    pub fn present(&self) -> Arc<Epoch> {
        let known = self.present.read().clone();
        if self.is_current(&known) {
            return known;
        }
        let mut epoch = self.present.write();
        let (snapshot, own, users) = (self.catalog.snapshot(), self.own.snapshot(), self.users.number());
        let directory = self.directory.read();
        let directory = (self.directories.load(Ordering::Acquire), directory.clone());
        if epoch.number != snapshot.epoch + own.number + directory.0 + users {
            let terms = Terms::new(&snapshot, &own, users);
            *epoch = Epoch::new(&snapshot, &own, terms, directory, Some(&epoch), self.plans, &self.site);
            self.subscribe(&epoch);
        }
        epoch.clone()
    }

    /// The versions that an epoch holds, on the present [`Terms`]. `None` if those have not changed.
    pub fn on_present_terms(&self, held: &Epoch) -> Option<Arc<Epoch>> {
        let (deployed, terms) = &held.basis;
        let now = (!self.is_current(held)).then(|| self.present()).filter(|now| now.basis.1 != *terms)?;
        if now.basis.0.epoch == deployed.epoch {
            return Some(now);
        }
        let (directory, plans) = ((self.directories.load(Ordering::Acquire), now.directory.clone()), self.plans);
        Some(Epoch::new(deployed, &self.own.snapshot(), now.basis.1.clone(), directory, Some(&now), plans, &self.site))
    }

    #[inline]
    pub fn is_current(&self, epoch: &Epoch) -> bool {
        epoch.number == self.number()
    }

    #[inline]
    pub fn number(&self) -> u64 {
        self.catalog.epoch() + self.own.number() + self.users.number() + self.directories.load(Ordering::Acquire)
    }

    /// Every later query goes by it.
    pub fn set_directory(&self, directory: Directory) {
        let mut known = self.directory.write();
        if **known != directory {
            *known = directory.into();
            self.directories.fetch_add(1, Ordering::Release);
        }
    }

    /// Lets go of every version and source.
    pub fn close(&self) {
        let (deployed, own) = Default::default();
        *self.present.write() = Epoch::new(&deployed, &own, Terms::default(), Default::default(), None, 0, &self.site);
    }

    fn subscribe(&self, epoch: &Epoch) {
        let tables = epoch.local.values().flat_map(|it| it.streams().map(|table| (it.manifest(), table)));
        self.site.subscriptions.follow(tables, &self.workers);
    }
}
