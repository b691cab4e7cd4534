//! The system tables of users, grants and policies. An administrator sees all, and a user what concerns it.

use keyway_catalog::{Account, AccountKind, Level, Right, Rights};
use keyway_protocol::Type::{Boolean, Text, TimestampTz};
use keyway_protocol::Value;

use crate::listing::{Rows, Table};
use crate::scope::Scope;

pub(super) const TABLES: &[Table] = &[
    Table {
        name: "users",
        catalog: "catalog_name",
        columns: &[("user_name", Text), ("has_password", Boolean), ("is_administrator", Boolean)],
        rows: users,
    },
    Table { name: "roles", catalog: "catalog_name", columns: &[("role_name", Text)], rows: roles },
    Table {
        name: "grants",
        catalog: "catalog_name",
        columns: &[
            ("grantee", Text),
            ("privilege_type", Text),
            ("object_type", Text),
            ("object_schema", Text),
            ("object_name", Text),
            ("grantor", Text),
        ],
        rows: grants,
    },
    Table {
        name: "tokens",
        catalog: "catalog_name",
        columns: &[("user_name", Text), ("token_name", Text), ("created", TimestampTz), ("expires", TimestampTz)],
        rows: tokens,
    },
    Table {
        name: "policies",
        catalog: "table_catalog",
        columns: &[
            ("table_schema", Text),
            ("table_name", Text),
            ("column_name", Text),
            ("readers", Text),
            ("definition", Text),
        ],
        rows: policies,
    },
];

/// Whether it is the user's own account, or one of its roles.
fn concerns(scope: &Scope, account: &Account) -> bool {
    let is_role = |rights: &Rights| account.kind == AccountKind::Role && rights.roles.contains(&account.name);
    scope.user.rights().is_some_and(|it| it.is_administrator() || it.name == account.name || is_role(it))
}

fn of_kind(scope: &Scope, kind: AccountKind, rows: impl Fn(&Account) -> Rows) -> Rows {
    let is_shown = |account: &&Account| account.kind == kind && concerns(scope, account);
    scope.engine.users.read(|accounts| accounts.iter().filter(is_shown).flat_map(rows).collect())
}

fn users(scope: &Scope) -> Rows {
    of_kind(scope, AccountKind::User, |user| {
        let is_administrator = scope.engine.user(&user.name).is_ok_and(|user| user.is_administrator());
        vec![vec![user.name.clone().into(), user.has_password().into(), is_administrator.into()]]
    })
}

fn roles(scope: &Scope) -> Rows {
    of_kind(scope, AccountKind::Role, |role| vec![vec![role.name.clone().into()]])
}

fn tokens(scope: &Scope) -> Rows {
    let time = |millis: Option<u64>| millis.map_or(Value::Null, |millis| Value::TimestampTz(millis as i64 * 1000));
    of_kind(scope, AccountKind::User, |user| {
        let tokens = user.tokens().map(|(name, token)| {
            vec![user.name.clone().into(), name.clone().into(), time(Some(token.created)), time(token.expires)]
        });
        tokens.collect()
    })
}

/// Also those on what the user administers.
fn grants(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    scope.engine.users.read(|accounts| {
        for account in accounts.iter() {
            for (right, granted) in account.rights().filter(|(right, _)| accounts.counts(right)) {
                let (privilege, kind, name, is_administered) = match right {
                    Right::Data { tablespace, table, level } => {
                        let is_administered = scope.user.has(&Right::data(Level::Admin, tablespace, table.as_deref()));
                        let kind = if table.is_some() { "TABLE" } else { "TABLESPACE" };
                        (level.to_string(), kind, table.clone(), is_administered)
                    }
                    Right::Connection { name, .. } => ("USAGE".into(), "CONNECTION", Some(name.clone()), false),
                    Right::Role { name, .. } => ("MEMBER".into(), "ROLE", Some(name.clone()), false),
                };
                if is_administered || concerns(scope, account) {
                    let (grantee, tablespace) = (account.name.clone(), right.tablespace().map(String::from));
                    let grantor = granted.by.clone().into();
                    rows.push(vec![
                        grantee.into(),
                        privilege.into(),
                        kind.into(),
                        tablespace.into(),
                        name.into(),
                        grantor,
                    ]);
                }
            }
        }
    });
    rows
}

/// Of the tables that the user administers. A mask's readers are those that it spares.
fn policies(scope: &Scope) -> Rows {
    let mut rows = Vec::new();
    for manifest in scope.epoch.tablespaces(&scope.user).map(|tablespace| tablespace.manifest()) {
        for policy in manifest.policies.iter().filter(|it| scope.user.may(Level::Admin, manifest, Some(&it.table))) {
            let filters = policy.rows.iter().flatten().map(|(reader, sql)| (None, reader.clone(), sql));
            let masks =
                policy.masks.iter().map(|mask| (Some(mask.column.clone()), mask.except.join(", "), &mask.value));
            rows.extend(filters.chain(masks).map(|(column, readers, sql)| {
                let (tablespace, table) = (manifest.tablespace.clone(), policy.table.clone());
                vec![tablespace.into(), table.into(), column.into(), readers.into(), sql.to_string().into()]
            }));
        }
    }
    rows
}
