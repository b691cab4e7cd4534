//! `CALL`: GaianDB's management procedures, as a thin layer over the node's own catalog.
//!
//! - `table` has every procedure, and dispatch, `listspfs` and the drivers' metadata follow from it;
//! - `listings` are queries of the system tables in `system`, on every node;
//! - `changes` make the edits of `config`, and `network` those to links;
//! - `probe` tries the sources.

mod changes;
mod config;
mod listings;
mod network;
mod probe;
mod system;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use keyway_catalog::definition::nearest;
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value, fold};
use keyway_routing::{Argument, Call, Slot, Statement, parse_query};

use self::config::{Change, invalid};
pub use self::config::{Imported, import};
pub(crate) use self::system::TABLES as SYSTEM_TABLES;
use self::table::PROCEDURES;
use crate::answer::Answer;
use crate::bindings::Restriction;
use crate::effect::{Commitment, Effect, Outcome};
use crate::epoch::Tablespace;
use crate::heading::{Description, Heading};
use crate::listing::{self, Rows};
use crate::partial::Partial;
use crate::planning::{self, Afresh};
use crate::scope::{DEFAULT_TABLESPACE, Scope};

struct Procedure {
    name: &'static str,
    /// Names between spaces. Each is text, unless it ends in `#`, and may be NULL if it ends in `?`.
    parameters: &'static str,
    meaning: &'static str,
    /// Whether only an administrator may call it.
    restricted: bool,
    columns: &'static [(&'static str, Type)],
    body: Body,
}

enum Body {
    /// Gives the text of a query. Without `columns`, they are that query's.
    Query(fn(&Invocation) -> Result<String>),
    /// Like a query, but it may change another database.
    Passing(fn(&Invocation) -> Result<String>),
    Rows(fn(&Invocation) -> Result<Rows>),
    /// Each member of the cluster gives its own rows, for the same arguments.
    OnMembers(fn(&Invocation) -> BoxFuture<'_, Result<Rows>>),
    Changes(fn(&Invocation) -> Result<Vec<Change>>),
    /// It changes things, and must wait for more than that.
    Work(fn(Invocation) -> BoxFuture<'static, Result<Vec<Error>>>),
    /// With the reason, and what to do instead.
    Refused(&'static str),
}

/// One call, whose values fit its procedure.
struct Invocation {
    procedure: &'static Procedure,
    values: Vec<Value<'static>>,
    scope: Scope,
    commitment: Commitment,
}

struct Parameter {
    name: &'static str,
    ty: Type,
    nullable: bool,
}

impl Procedure {
    fn find(call: &Call) -> Result<&'static Procedure> {
        let Some(procedure) = PROCEDURES.iter().find(|procedure| procedure.name == fold(&call.name)) else {
            let hint = nearest(&call.name, PROCEDURES.iter().map(|procedure| procedure.name));
            let hint = hint.map_or("CALL listspfs() lists them".into(), |near| format!("did you mean {near}?"));
            return Err(SqlState::UNKNOWN_FUNCTION.error(format!("there is no procedure {:?}; {hint}", call.name)));
        };
        if let Body::Refused(why) = procedure.body {
            return Err(SqlState::NOT_SUPPORTED.error(format!("{} is not supported: {why}", procedure.name)));
        } else if call.arguments.len() != procedure.parameters().count() {
            let message = format!("{} argument(s) were given to {}", call.arguments.len(), procedure.signature());
            return Err(SqlState::UNKNOWN_FUNCTION.error(message));
        }
        Ok(procedure)
    }

    fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.parameters.split_whitespace().map(|word| Parameter {
            name: word.trim_end_matches(['#', '?']),
            ty: if word.ends_with('#') { Type::Int } else { Type::Text },
            nullable: word.ends_with('?'),
        })
    }

    fn signature(&self) -> String {
        let declared =
            |it: Parameter| format!("{} {}", it.name, if it.ty == Type::Int { "INTEGER" } else { "VARCHAR" });
        format!("{}({})", self.name, Vec::from_iter(self.parameters().map(declared)).join(", "))
    }

    fn heading(&self) -> Option<Arc<Heading>> {
        let columns = Vec::from_iter(self.columns.iter().map(|(name, ty)| Column::new(*name, *ty)));
        (!columns.is_empty()).then(|| Heading::new(columns))
    }

    fn outcome(&self, rows: &Rows) -> Result<Outcome> {
        let columns = self.heading().map(|heading| heading.columns.clone()).unwrap_or_default();
        listing::outcome(&columns, rows)
    }

    fn changes(&self) -> bool {
        matches!(self.body, Body::Passing(_) | Body::Changes(_) | Body::Work(_))
    }
}

/// Whether a call may change data or configuration.
pub(crate) fn may_change(call: &Call) -> Result<bool> {
    Procedure::find(call).map(Procedure::changes)
}

/// Whether the audit log has a call.
pub(crate) fn is_audited(call: &Call) -> bool {
    Procedure::find(call).is_ok_and(|procedure| procedure.changes() || procedure.name == "cancelquery")
}

pub(crate) fn describe(call: &Call, statement: &Statement) -> Result<Description> {
    let (procedure, mut parameters) = (Procedure::find(call)?, vec![None; statement.parameters()]);
    for (argument, parameter) in call.arguments.iter().zip(procedure.parameters()) {
        if let Argument::Slot(slot) = argument
            && let Slot::Parameter(index) = statement.slots()[*slot]
        {
            parameters[index] = Some(parameter.ty);
        }
    }
    Ok(Description { parameters, heading: procedure.heading() })
}

/// `slots` has the value of each of the statement's slots.
pub(crate) fn call(call: &Call, slots: &[&Value], mut scope: Scope) -> Result<Answer> {
    let procedure = Procedure::find(call)?;
    if procedure.restricted {
        scope.user.require_administrator(format_args!("call {}", procedure.name))?;
    }
    let values = call.arguments.iter().zip(procedure.parameters()).map(|(it, parameter)| parameter.fit(*it, slots));
    let values = values.collect::<Result<_>>().map_err(|error| error.context(procedure.name))?;
    if procedure.name == "listqueries" || matches!(procedure.body, Body::OnMembers(_)) {
        // These are needed most when a node is down.
        let (user, gaps) = (scope.user.clone(), scope.epoch.site.gaps.clone());
        scope.partial.get_or_insert(Partial { deadline: None, user, gaps });
    }
    let (workers, is_nested) = (scope.planner.workers.clone(), scope.nesting.level > 0);
    let call = Invocation { procedure, values, scope, commitment: Commitment::default() };
    match procedure.body {
        Body::Query(text) | Body::Passing(text) => query(&text(&call)?, call.scope),
        Body::OnMembers(_) if !is_nested => query(&listings::on_members(&call), call.scope),
        _ => Ok(Answer::effect(Effect::new(procedure.heading(), &workers, |commitment| {
            Invocation { commitment, ..call }.run()
        }))),
    }
}

fn query(sql: &str, scope: Scope) -> Result<Answer> {
    // A position would be in text that the caller has never seen.
    let plan = parse_query(sql)
        .and_then(|tree| planning::plan(&scope, *tree, &[], Restriction::None))
        .map_err(|it| it.at(0, 0))?;
    Answer::run(plan.into(), || Ok(Afresh::new(scope, Statement::scan(sql)?.into(), Vec::new(), Restriction::None)))
}

impl Parameter {
    /// No error quotes the value, which may be a password in the wrong place.
    fn fit(&self, argument: Argument, slots: &[&Value]) -> Result<Value<'static>> {
        let text = match argument {
            Argument::Slot(slot) if *slots[slot] != Value::Null => slots[slot].to_string(),
            Argument::Negated(slot) => format!("-{}", slots[slot]),
            _ if self.nullable => return Ok(Value::Null),
            _ => return Err(invalid(format!("{} cannot be NULL", self.name))),
        };
        match self.ty {
            Type::Int => text
                .trim()
                .parse()
                .map(Value::Int)
                .map_err(|_| invalid(format!("{} must be a whole number", self.name))),
            _ if text.trim().is_empty() && !self.nullable => Err(invalid(format!("{} is empty", self.name))),
            _ => Ok(text.into()),
        }
    }
}

impl Invocation {
    async fn run(self) -> Result<Outcome> {
        let procedure = self.procedure;
        tracing::debug!("{} calls {}", self.scope.user.name(), procedure.name);
        let warnings = match procedure.body {
            Body::Rows(rows) => return procedure.outcome(&rows(&self)?),
            Body::OnMembers(rows) => return procedure.outcome(&rows(&self).await?),
            Body::Changes(changes) => self.make(changes(&self)?).await?,
            Body::Work(work) => work(self).await?,
            Body::Query(_) | Body::Passing(_) | Body::Refused(_) => unreachable!("`call` has dealt with it"),
        };
        Ok(Outcome { warnings, ..Outcome::count(0) })
    }

    /// `None` for NULL.
    fn optional(&self, place: usize) -> Option<String> {
        Some(&self.values[place]).filter(|value| **value != Value::Null).map(Value::to_string)
    }

    /// Empty for NULL.
    fn text(&self, place: usize) -> String {
        self.optional(place).unwrap_or_default()
    }

    fn name(&self, place: usize) -> String {
        self.text(place).trim().into()
    }

    fn tablespace(&self) -> &str {
        self.scope.tablespace.as_deref().unwrap_or(DEFAULT_TABLESPACE)
    }
}

/// Where relative paths start, as they do in GaianDB.
fn workspace() -> Result<PathBuf> {
    std::env::current_dir().map_err(|cause| Error::io("the node's working folder", cause))
}

/// What this node itself defines, of the tablespaces that the user may read.
fn local(scope: &Scope) -> impl Iterator<Item = &Tablespace> {
    scope.epoch.tablespaces(&scope.user).filter_map(|tablespace| scope.epoch.local(tablespace.name()))
}

fn connector(tablespace: &Tablespace, connection: Option<&str>) -> Value<'static> {
    let found =
        connection.map_or_else(|| Some(keyway_connectors::files()), |it| tablespace.connector(it).ok().flatten());
    found.map(|connector| connector.manifest().name).into()
}
