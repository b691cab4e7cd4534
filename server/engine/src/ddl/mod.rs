//! `CREATE`, `ALTER` and `DROP`, which edit the node's own catalog and the tables that it has made.
//!
//! - `admit` says who may;
//! - `table`, `alter`, `object` and `removal` carry out the statements, one at a time;
//! - `dependents` finds the views and functions that a change would break;
//! - `file` writes the catalog's TOML.

mod admit;
mod alter;
mod dependents;
mod file;
mod object;
mod removal;
mod table;

use std::sync::Arc;

use keyway_catalog::definition::check_printable;
use keyway_catalog::manifest::{LiveTable, Manifest};
use keyway_connectors::Connector;
use keyway_dialect::Parameter;
use keyway_protocol::{Error, Result, SqlState, fold, same_name};
use keyway_routing::definition::{Definition, Existing, Kind, Name, Object};

use crate::effect::{Commitment, Effect, Outcome};
use crate::engine::Engine;
use crate::epoch::Tablespace;
use crate::scope::Scope;

/// A statement's surroundings.
#[derive(Clone)]
pub(crate) struct Job {
    pub engine: Arc<Engine>,
    pub scope: Scope,
    /// Of its slots.
    pub values: Vec<Parameter>,
}

/// A tablespace, as it is now.
struct Place {
    /// With this as its default tablespace.
    scope: Scope,
    name: String,
}

impl Job {
    pub fn effect(mut self, definition: Definition) -> Result<Effect> {
        self.admit(&definition)?;
        // A partial result never feeds a table.
        self.scope.partial = None;
        Ok(Effect::new(None, &self.engine.workers(), |commitment| self.run(definition, commitment)))
    }

    async fn run(self, definition: Definition, commitment: Commitment) -> Result<Outcome> {
        if let Definition::Create { name, existing, object: Object::Table(table) } = definition {
            return self.create_table(name, existing, table, commitment).await;
        }
        let job = self.clone();
        let work = async move {
            match definition {
                Definition::Create { name, existing, object } => job.create(&name, existing, object).await,
                Definition::Alter { table, if_exists, alteration } => job.alter(&table, if_exists, alteration).await,
                Definition::Drop { kind, names, if_exists, cascade } => {
                    job.remove(kind, &names, if_exists, cascade).await
                }
            }
        };
        Ok(Outcome { warnings: self.in_turn(&commitment, work).await?, ..Outcome::default() })
    }

    /// Waits for other definitions, and then runs to the end even if the statement is cancelled.
    async fn in_turn<T: Send + 'static>(
        &self,
        commitment: &Commitment,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let turn = self.engine.journal.turn.clone().lock_owned().await;
        commitment.begin();
        detached(async move {
            let _turn = turn;
            work.await
        })
        .await
    }

    fn place(&self, name: &Name) -> Result<Place> {
        let unchosen =
            format!("no tablespace is chosen; write tablespace.{}, after CREATE SCHEMA if need be", name.name);
        let tablespace = name.tablespace.as_ref().or(self.scope.tablespace.as_ref());
        self.tablespace(tablespace.ok_or_else(|| SqlState::UNKNOWN_TABLESPACE.error(unchosen))?)
    }

    /// `None` if a statement with `IF EXISTS` names a tablespace that there is not.
    fn place_if(&self, name: &Name, if_exists: bool) -> Result<Option<Place>> {
        match self.place(name) {
            Err(error) if if_exists && name.tablespace.is_some() && error.state() == SqlState::UNKNOWN_TABLESPACE => {
                Ok(None)
            }
            place => place.map(Some),
        }
    }

    fn tablespace(&self, name: &str) -> Result<Place> {
        let epoch = self.engine.epochs.present();
        let name = epoch.tablespace(&self.scope.user, name)?.name().to_owned();
        Ok(Place { scope: Scope { epoch, tablespace: Some(name.clone()), ..self.scope.clone() }, name })
    }
}

async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))?
}

impl Place {
    fn get(&self) -> &Tablespace {
        self.scope.epoch.tablespace(&self.scope.user, &self.name).expect("it was found in this epoch")
    }

    fn own(&self) -> Option<&Manifest> {
        self.get().own.as_deref()
    }

    fn deployed(&self) -> Option<&Manifest> {
        self.get().version.as_ref().map(|version| &version.manifest)
    }

    fn table(&self, name: &str) -> Option<&LiveTable> {
        self.own()?.live.iter().find(|table| same_name(&table.name, name))
    }

    fn connector(&self, name: &str) -> Result<Arc<dyn Connector>> {
        self.get().connector(name)?.ok_or_else(|| missing(Kind::Connection, name))
    }

    /// What has a name among the things of this kind, with which tables and views count as one.
    fn holder(&self, kind: Kind, name: &str) -> Option<Kind> {
        let kinds = if matches!(kind, Kind::Table | Kind::View) { &[Kind::Table, Kind::View][..] } else { &[kind] };
        kinds.iter().copied().find(|kind| self.deployed().into_iter().chain(self.own()).any(|it| has(it, *kind, name)))
    }

    /// Whether to go on and create a thing.
    fn admits(&self, kind: Kind, name: &str, existing: Existing) -> Result<bool> {
        check_name(name)?;
        match (self.holder(kind, name), existing) {
            (None, _) => Ok(true),
            (Some(_), Existing::Keep) => Ok(false),
            (Some(holder), Existing::Replace) if holder == kind => self.may_change(kind, name, false),
            (Some(holder), _) => Err(taken(holder, name)),
        }
    }

    /// False if the thing is not there and need not be.
    fn may_change(&self, kind: Kind, name: &str, if_exists: bool) -> Result<bool> {
        match self.holder(kind, name) {
            None if if_exists => Ok(false),
            None => Err(missing(kind, name)),
            Some(holder) if holder != kind => {
                Err(SqlState::WRONG_OBJECT_TYPE.error(format!("{name:?} is a {holder}, not a {kind}")))
            }
            Some(_) if self.deployed().is_some_and(|deployed| has(deployed, kind, name)) => Err(deployed(kind, name)),
            Some(_) => Ok(true),
        }
    }
}

fn names(manifest: &Manifest, kind: Kind) -> Vec<&str> {
    match kind {
        Kind::Table => manifest.outlines().map(|table| table.name).collect(),
        Kind::View => manifest.views.iter().map(|view| &*view.name).collect(),
        Kind::Function => manifest.functions.iter().map(|function| &*function.name).collect(),
        Kind::Connection => manifest.connections.iter().map(|connection| &*connection.name).collect(),
        Kind::Index => {
            let created = manifest.live.iter().filter_map(|table| table.created.as_ref());
            created.flat_map(|created| created.indexes.keys()).map(String::as_str).collect()
        }
        Kind::Schema => vec![&manifest.tablespace],
    }
}

fn has(manifest: &Manifest, kind: Kind, name: &str) -> bool {
    let name = fold(name);
    names(manifest, kind).into_iter().any(|own| fold(own) == name)
}

fn check_name(name: &str) -> Result<()> {
    check_printable(name)
        .map_err(|why| SqlState::INVALID_NAME.error(format!("{}: {why}", keyway_connectors::shown(name))))
}

fn missing(kind: Kind, name: &str) -> Error {
    let state = match kind {
        Kind::Table | Kind::View => SqlState::UNKNOWN_TABLE,
        Kind::Function => SqlState::UNKNOWN_FUNCTION,
        _ => SqlState::UNKNOWN_OBJECT,
    };
    state.error(format!("there is no {kind} {name:?}"))
}

fn taken(kind: Kind, name: &str) -> Error {
    let state = match kind {
        Kind::Table | Kind::View | Kind::Index => SqlState::DUPLICATE_TABLE,
        Kind::Function => SqlState::DUPLICATE_FUNCTION,
        Kind::Schema => SqlState::DUPLICATE_TABLESPACE,
        Kind::Connection => SqlState::DUPLICATE_OBJECT,
    };
    state.error(format!("the {kind} {name:?} already exists"))
}

fn deployed(kind: Kind, name: &str) -> Error {
    let advice = "change its tablespace file, and run `keyway deploy` again";
    SqlState::READ_ONLY.error(format!("the {kind} {name:?} is defined by a deploy, and is read-only; {advice}"))
}
