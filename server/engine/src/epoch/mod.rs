//! The deployed data between two switches, and the plans made for it.

mod present;
mod tablespace;

use std::collections::BTreeMap;
use std::sync::Arc;

use keyway_catalog::definition::{TablePolicy, nearest};
use keyway_catalog::manifest::Manifest;
use keyway_catalog::{Level, Right, Snapshot, Version};
use keyway_protocol::frame::Switch;
use keyway_protocol::{Error, Result, SqlState, fold};

pub(crate) use self::present::Epochs;
pub(crate) use self::tablespace::Tablespace;
use self::tablespace::with_foreign;
use crate::cache::Cache;
use crate::federation::Directory;
use crate::live::Site;
use crate::own::OwnSnapshot;
use crate::plan::Pool;
use crate::user::User;

/// A query holds one epoch from start to end, and a transaction the deployed versions of one.
pub(crate) struct Epoch {
    pub number: u64,
    /// What is deployed, and the rest.
    pub basis: (Arc<Snapshot>, Terms),
    pub plans: Cache<Pool>,
    pub site: Arc<Site>,
    /// By tablespace, why the present content of the node's own file is not served.
    pub problems: BTreeMap<String, Error>,
    pub directory: Arc<Directory>,
    /// Those of `local`, with the tables and the tablespaces that only other nodes have.
    tablespaces: BTreeMap<String, Arc<Tablespace>>,
    local: BTreeMap<String, Arc<Tablespace>>,
    damaged: BTreeMap<String, Error>,
    switches: Vec<Switch>,
}

/// What comes into force at once, also in a transaction that holds earlier versions.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Terms {
    /// The numbers of the node's own catalog, and of its users.
    own: u64,
    users: u64,
    /// Of the latest deployed versions, by folded tablespace.
    pub policies: Arc<BTreeMap<String, Vec<TablePolicy>>>,
}

impl Terms {
    pub fn new(latest: &Snapshot, own: &OwnSnapshot, users: u64) -> Terms {
        let policies = latest.tablespaces.iter().map(|(name, it)| (name.clone(), it.manifest.policies.clone()));
        let policies = Arc::new(policies.filter(|(_, policies)| !policies.is_empty()).collect());
        Terms { own: own.number, users, policies }
    }
}

impl Epoch {
    /// A tablespace that has not changed since `previous` keeps its mapped and checked files.
    pub fn new(
        snapshot: &Arc<Snapshot>,
        own: &OwnSnapshot,
        terms: Terms,
        (directories, directory): (u64, Arc<Directory>),
        previous: Option<&Epoch>,
        plans: usize,
        site: &Arc<Site>,
    ) -> Arc<Epoch> {
        let open = |name: &String| {
            let earlier = previous.and_then(|previous| previous.local.get(name));
            (name.clone(), Tablespace::new(snapshot.tablespaces.get(name), own.manifests.get(name), earlier, site))
        };
        // An own file does not stand in for a deployed version that cannot be read.
        let only_own = own
            .manifests
            .keys()
            .filter(|name| !snapshot.tablespaces.contains_key(*name) && !snapshot.damaged.contains_key(*name));
        let local = snapshot.tablespaces.keys().chain(only_own).map(open).collect();
        let unread = own.problems.iter().filter(|(name, _)| !own.manifests.contains_key(*name));
        let damaged: BTreeMap<_, _> =
            unread.chain(&snapshot.damaged).map(|(name, damage)| (name.clone(), damage.clone())).collect();
        let tablespaces = with_foreign(&local, &directory, &damaged, site);
        let (number, problems) = (snapshot.epoch + own.number + directories + terms.users, own.problems.clone());
        let records = snapshot.histories.iter().map(|(name, history)| (name.clone(), history.record.clone()));
        let switches =
            records.map(|(tablespace, it)| Switch { tablespace, counter: it.counter, node: it.node }).collect();
        let (plans, site) = (Cache::new(plans), site.clone());
        let basis = (snapshot.clone(), terms);
        Arc::new(Epoch { number, basis, plans, site, problems, directory, tablespaces, local, damaged, switches })
    }

    /// For another node's query, which reads this version.
    pub fn with_version(self: Arc<Self>, version: &Arc<Version>, own: &OwnSnapshot) -> Arc<Epoch> {
        let name = fold(&version.manifest.tablespace);
        let earlier = self.local.get(&name);
        if earlier.and_then(|earlier| earlier.version.as_ref()).is_some_and(|served| served.id == version.id) {
            return self;
        }
        let mut local = self.local.clone();
        local.insert(name.clone(), Tablespace::new(Some(version), own.manifests.get(&name), earlier, &self.site));
        let (site, directory, damaged) = (self.site.clone(), self.directory.clone(), self.damaged.clone());
        let (tablespaces, plans) = (with_foreign(&local, &directory, &damaged, &site), Cache::new(0));
        let (number, problems, switches) = (self.number, self.problems.clone(), self.switches.clone());
        Arc::new(Epoch {
            number,
            basis: self.basis.clone(),
            plans,
            site,
            problems,
            directory,
            tablespaces,
            local,
            damaged,
            switches,
        })
    }

    /// What this node has of a tablespace, whoever may read it.
    pub fn local(&self, name: &str) -> Option<&Tablespace> {
        self.local.get(&fold(name)).map(Arc::as_ref)
    }

    /// Whether there is such a tablespace, be it closed or damaged.
    pub fn knows(&self, name: &str) -> bool {
        self.tablespaces.contains_key(&fold(name)) || self.damaged.contains_key(&fold(name))
    }

    pub fn tablespaces<'a>(&'a self, user: &User) -> impl Iterator<Item = &'a Tablespace> {
        self.tablespaces.values().map(Arc::as_ref).filter(|tablespace| user.may_read(tablespace.manifest()))
    }

    /// A closed tablespace and a missing one look the same.
    pub fn tablespace(&self, user: &User, name: &str) -> Result<&Tablespace> {
        if let Some(found) = self.readable(user, &fold(name)) {
            return Ok(found);
        }
        let near = nearest(name, self.tablespaces(user).map(Tablespace::name));
        let hint = near.map(|near| format!("; did you mean {near:?}?")).unwrap_or_default();
        Err(match user {
            _ if user.is_anonymous() => SqlState::NOT_AUTHENTICATED.error(format!(
                "there is no public tablespace {name:?}, and any other needs a user and password{hint}"
            )),
            _ if let Some(damage) = self.damaged.get(&fold(name)).filter(|_| user.may_reach(name)) => damage.clone(),
            User::Named(_) if !user.may_reach(name) => {
                let refusal = user.lacks(&Right::data(Level::Read, name, None));
                refusal.state().error(format!("{refusal}, or there is no such tablespace{hint}"))
            }
            _ => SqlState::UNKNOWN_TABLESPACE.error(format!("there is no tablespace {name:?}{hint}")),
        })
    }

    /// Those of the version that is read, and if that is an earlier one, those that are deployed now too.
    pub fn policies<'a>(&'a self, manifest: &'a Manifest, table: &str) -> impl Iterator<Item = &'a TablePolicy> {
        let (latest, table) = (self.basis.1.policies.get(&fold(&manifest.tablespace)), fold(table));
        let later = latest.into_iter().flatten().filter(|policy| !manifest.policies.contains(policy));
        later.chain(&manifest.policies).filter(move |policy| fold(&policy.table) == table)
    }

    /// In order of their tablespaces.
    pub fn switches(&self, user: &User) -> Vec<Switch> {
        self.switches.iter().filter(|switch| self.readable(user, &switch.tablespace).is_some()).cloned().collect()
    }

    fn readable(&self, user: &User, folded: &str) -> Option<&Arc<Tablespace>> {
        self.tablespaces.get(folded).filter(|found| user.may_read(found.manifest()))
    }

    /// For another node, which has checked its user's access.
    pub fn serving(&self, version: &Arc<Version>) -> Option<&Arc<Tablespace>> {
        self.tablespaces
            .get(&fold(&version.manifest.tablespace))
            .filter(|found| found.version.as_ref().is_some_and(|own| Arc::ptr_eq(own, version)))
    }

    /// The version of a tablespace; 0 if there is none.
    pub fn version(&self, tablespace: &str) -> u64 {
        self.tablespaces.get(&fold(tablespace)).map_or(0, |tablespace| tablespace.number())
    }
}
