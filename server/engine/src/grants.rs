//! `CREATE`, `ALTER` and `DROP` of users, roles and tokens, `GRANT` and `REVOKE`.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Expr;
use keyway_catalog::{AccountKind, Accounts, Level, Right, Users};
use keyway_dialect::{NoNames, Parameter, RowBinder};
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value, fold, same_name};
use keyway_routing::definition::{Access, Action, Name, Privilege, Validity};

use crate::effect::{Effect, Outcome};
use crate::heading::Heading;
use crate::listing::{self, Rows};
use crate::scope::Scope;

const USUAL_VALIDITY: &str = "now() + INTERVAL '2160 hours'";

/// A statement's surroundings, and what it has to tell.
struct Job {
    scope: Scope,
    /// Of its slots.
    values: Vec<Parameter>,
    rows: Rows,
    warnings: Vec<Error>,
}

pub(crate) fn heading(access: &Access) -> Option<Arc<Heading>> {
    let columns = || vec![Column::new("token", Type::Text), Column::new("expires", Type::TimestampTz)];
    matches!(access, Access::CreateToken { .. }).then(|| Heading::new(columns()))
}

/// It ends once every member that answers has the change.
pub(crate) fn effect(access: Access, scope: Scope, values: Vec<Parameter>) -> Result<Effect> {
    if scope.nesting.level > 0 {
        let why = "a change of users or grants reaches every member by itself, and is not for a sub-query";
        return Err(SqlState::NOT_SUPPORTED.error(why));
    }
    let (heading, engine) = (heading(&access), scope.engine.clone());
    let mut job = Job { scope, values, rows: Vec::new(), warnings: Vec::new() };
    Ok(Effect::new(heading.clone(), &engine.workers(), |commitment| async move {
        let users = engine.users.clone();
        // It is passed on even if the statement is cancelled.
        let work = async move {
            let change = move || users.change(|accounts| job.make(access, accounts)).map(|()| job);
            let mut job = tokio::task::spawn_blocking(change).await.map_err(broken)??;
            if let Some(network) = engine.federation.get() {
                job.warnings.extend(network.spread_users().await.into_iter().map(|node| {
                    SqlState::WARNING.error(format!("node {node} did not answer, and has the change once it does"))
                }));
            }
            Ok::<_, Error>(job)
        };
        commitment.begin();
        let Job { rows, warnings, .. } = tokio::spawn(work).await.map_err(broken)??;
        let Some(heading) = heading else { return Ok(Outcome { warnings, ..Outcome::default() }) };
        Ok(Outcome { warnings, ..listing::outcome(&heading.columns, &rows)? })
    }))
}

fn broken(cause: tokio::task::JoinError) -> Error {
    SqlState::INTERNAL.error(cause.to_string())
}

fn kind(is_role: bool) -> AccountKind {
    if is_role { AccountKind::Role } else { AccountKind::User }
}

fn level(action: Action) -> Level {
    match action {
        Action::Read => Level::Read,
        Action::Write => Level::Write,
        Action::Admin => Level::Admin,
    }
}

impl Job {
    fn make(&mut self, access: Access, accounts: &mut Accounts) -> Result<()> {
        // It may have waited for a change that took its own rights away.
        self.scope.user = self.scope.user.renewed(&self.scope.engine.users)?;
        let user = &self.scope.user;
        match access {
            Access::Create { name, is_role, if_not_exists, password } => {
                user.require_administrator("create users and roles")?;
                if if_not_exists && accounts.find(&name).is_some_and(|account| account.kind == kind(is_role)) {
                    return Ok(());
                }
                accounts.create(&name, kind(is_role))?;
                self.warn_of_policies(&name);
                password.map_or(Ok(()), |password| self.set_password(&name, &password, accounts))
            }
            Access::Drop { names, is_role, if_exists } => {
                user.require_administrator("drop users and roles")?;
                names.iter().try_for_each(|name| match accounts.find(name) {
                    None if if_exists => Ok(()),
                    _ => accounts.remove(name, kind(is_role)),
                })
            }
            Access::SetPassword { user, password } => {
                self.set_password(&self.credited(user, "set a password")?, &password, accounts)
            }
            Access::CreateToken { name, user, validity } => {
                let (user, expires) = (self.credited(user, "create a token")?, self.expiry(validity)?);
                let text = accounts.create_token(&user, &name, expires.map(|millis| millis.max(0) as u64))?;
                let expires = expires.map_or(Value::Null, |millis| Value::TimestampTz(millis * 1000));
                self.rows.push(vec![text.into(), expires]);
                Ok(())
            }
            Access::DropToken { name, user, if_exists } => {
                let user = self.concerned(user, "drop a token")?;
                let missing = || SqlState::UNKNOWN_OBJECT.error(format!("{user:?} has no token {name:?}"));
                (accounts.remove_token(&user, &name)? || if_exists).then_some(()).ok_or_else(missing)
            }
            Access::Grant { privileges, grantees, revokes } => self.grant(&privileges, &grantees, revokes, accounts),
        }
    }

    /// A policy goes by names, and may have meant an account that was dropped.
    fn warn_of_policies(&mut self, account: &str) {
        let mut tables = Vec::new();
        for manifest in self.scope.epoch.tablespaces(&self.scope.user).map(|tablespace| tablespace.manifest()) {
            let policies = manifest.policies.iter().filter(|policy| policy.names(account));
            tables.extend(policies.map(|policy| format!("{}.{}", manifest.tablespace, policy.table)));
        }
        if !tables.is_empty() {
            let message = format!("{account:?} sees what the policy of {} shows to that name", tables.join(", "));
            self.warnings.push(SqlState::WARNING.error(message));
        }
    }

    /// The user that a statement is about: the session's own, or for an administrator any.
    fn concerned(&self, named: Option<String>, action: &str) -> Result<String> {
        let user = &self.scope.user;
        match named.filter(|name| !same_name(name, user.name())) {
            Some(other) => user.require_administrator(format_args!("{action} for another user")).map(|()| other),
            None => Ok(user.name().into()),
        }
    }

    /// Like [`Self::concerned`], for a new way to sign in, by which a token would outlast its expiry.
    fn credited(&self, named: Option<String>, action: &str) -> Result<String> {
        if self.scope.user.rights().is_some_and(|rights| rights.is_by_token() && !rights.is_administrator()) {
            return Err(SqlState::NOT_ALLOWED.error(format!("a session that signed in with a token cannot {action}")));
        }
        self.concerned(named, action)
    }

    fn value(&self, expr: &Expr, name: &str, ty: Type) -> Result<Value<'static>> {
        let planner = &self.scope.planner;
        RowBinder::new(&NoNames, &self.values, &planner.settings)?.constant(
            expr,
            &Column::new(name, ty),
            &planner.watch(),
        )
    }

    fn set_password(&self, user: &str, password: &Expr, accounts: &mut Accounts) -> Result<()> {
        let password = Some(self.value(password, "password", Type::Text)?).filter(|value| *value != Value::Null);
        let password = password.map(|value| value.to_string());
        if password.as_ref().is_some_and(|text| text.starts_with(Users::TOKEN_PREFIX)) {
            return Err(SqlState::INVALID_PARAMETER.error("a password cannot begin as a token does"));
        }
        accounts.set_password(user, password.as_deref())
    }

    /// In milliseconds.
    fn expiry(&self, validity: Validity) -> Result<Option<i64>> {
        let until = match validity {
            Validity::Forever => return Ok(None),
            Validity::Usual => keyway_routing::parse_expression(USUAL_VALIDITY)?,
            Validity::Until(until) => *until,
        };
        match self.value(&until, "VALID UNTIL", Type::TimestampTz)? {
            Value::TimestampTz(micros) => Ok(Some(micros / 1000)),
            _ => Err(SqlState::NULL_NOT_ALLOWED.error("VALID UNTIL takes a time; or write VALID FOREVER")),
        }
    }

    fn grant(&mut self, given: &[Privilege], grantees: &[String], revokes: bool, all: &mut Accounts) -> Result<()> {
        const MAX_GRANTS: usize = 10_000;
        if given.len() * grantees.len() > MAX_GRANTS {
            return Err(SqlState::LIMIT_EXCEEDED.error(format!("a statement changes at most {MAX_GRANTS} grants")));
        }
        let rights = given.iter().map(|privilege| self.right(privilege, all)).collect::<Result<Vec<_>>>()?;
        for right in &rights {
            // What is revoked may be gone, and come again.
            let there = self.find(right);
            if revokes {
                self.warnings.extend(there.err().map(|it| SqlState::WARNING.error(it.message())))
            } else {
                there?
            }
            for grantee in grantees {
                if revokes {
                    all.revoke(right, grantee)?
                } else {
                    all.grant(right.clone(), grantee, self.scope.user.name())?
                }
            }
        }
        for grantee in grantees.iter().filter(|_| revokes) {
            let left = all.rights(grantee);
            let kept = rights.iter().filter(|right| left.as_ref().is_some_and(|left| left.has(right)));
            let warning = |right| format!("{grantee:?} still has {right}, through a role or a wider grant");
            self.warnings.extend(kept.map(|right| SqlState::WARNING.error(warning(right))));
        }
        Ok(())
    }

    /// Fails unless the user may grant and revoke it.
    fn right(&self, privilege: &Privilege, accounts: &Accounts) -> Result<Right> {
        let user = &self.scope.user;
        let (action, tablespace, table) = match privilege {
            Privilege::Role(name) => {
                return user.require_administrator("grant or revoke a role").and(accounts.role(name));
            }
            Privilege::Connection(name) => {
                user.require_administrator("grant or revoke a connection")?;
                return Ok(Right::connection(self.tablespace(name)?, &name.name));
            }
            Privilege::Tablespace(action, name) => (action, name.as_str(), None),
            Privilege::Table(action, name) => (action, self.tablespace(name)?, Some(name.name.as_str())),
        };
        user.require(&Right::data(Level::Admin, tablespace, table))?;
        Ok(Right::data(level(*action), tablespace, table))
    }

    fn tablespace<'a>(&'a self, name: &'a Name) -> Result<&'a str> {
        name.tablespace.as_deref().or(self.scope.tablespace.as_deref()).ok_or_else(|| {
            let advice = format!("write tablespace.{0}, or for a whole one ON TABLESPACE {0}", name.name);
            SqlState::UNKNOWN_TABLESPACE.error(format!("no tablespace is chosen; {advice}"))
        })
    }

    /// Fails if there is no such thing as a right is on.
    fn find(&self, right: &Right) -> Result<()> {
        let Some(tablespace) = right.tablespace() else { return Ok(()) };
        let manifest = self.scope.epoch.tablespace(&self.scope.user, tablespace)?.manifest();
        let mut tables = manifest.outlines().map(|it| it.name).chain(manifest.views.iter().map(|view| &*view.name));
        match right {
            Right::Data { table: Some(name), .. } if tables.all(|table| fold(table) != *name) => {
                Err(SqlState::UNKNOWN_TABLE.error(format!("there is no table {name:?} in {tablespace:?}")))
            }
            Right::Connection { name, .. } if manifest.connections.iter().all(|it| fold(&it.name) != *name) => {
                Err(SqlState::UNKNOWN_OBJECT.error(format!("this node has no connection {name:?} in {tablespace:?}")))
            }
            _ => Ok(()),
        }
    }
}
