//! `CREATE` of all but a table.

use datafusion::sql::sqlparser::ast;
use keyway_catalog::definition::check_name;
use keyway_connectors::manifest::Behaviour;
use keyway_dialect::Parameter;
use keyway_protocol::{Error, Result, SqlState, Value};
use keyway_routing::definition::{Existing, Kind, Name, NewIndex, Object};

use super::dependents::{Supposed, Thing};
use super::table::check_columns;
use super::{Job, file, taken};

impl Job {
    pub(super) async fn create(&self, name: &Name, existing: Existing, object: Object) -> Result<Vec<Error>> {
        match object {
            Object::Index(index) => return self.create_index(name, existing, &index).await,
            Object::Schema => self.create_schema(&name.name, existing).await,
            Object::View(sql) => self.create_stored(Kind::View, name, existing, &sql).await,
            Object::Function(sql) => self.create_stored(Kind::Function, name, existing, &sql).await,
            Object::Connection(properties) => self.create_connection(name, existing, properties).await,
            Object::Table(_) => unreachable!("a table is filled before its turn"),
        }
        .map(|()| Vec::new())
    }

    async fn create_index(&self, table: &Name, existing: Existing, index: &NewIndex) -> Result<Vec<Error>> {
        let place = self.place(table)?;
        place.may_change(Kind::Table, &table.name, false)?;
        if !index.name.as_ref().map_or(Ok(true), |name| place.admits(Kind::Index, name, existing))? {
            return Ok(Vec::new());
        }
        let mut table = self.altered(&place, &table.name).await?;
        let outcome = table.add_index(index).await;
        table.conclude(outcome).await
    }

    async fn create_schema(&self, name: &str, existing: Existing) -> Result<()> {
        check_name(name).map_err(|why| SqlState::INVALID_NAME.error(why))?;
        let is_unknown = self.tablespace(name).is_err_and(|error| error.state() == SqlState::UNKNOWN_TABLESPACE);
        match is_unknown && !self.engine.own().path(name).exists() {
            true => self.engine.own().edit(name, |_| Ok(())).await,
            false if existing == Existing::Keep => Ok(()),
            false => Err(taken(Kind::Schema, name)),
        }
    }

    /// A view or a function, which is kept as it was written.
    async fn create_stored(&self, kind: Kind, name: &Name, existing: Existing, sql: &str) -> Result<()> {
        let place = self.place(name)?;
        if !place.admits(kind, &name.name, existing)? {
            return Ok(());
        }
        let supposed = Supposed::with_text(Thing::new(&place, kind, &name.name), sql);
        // A position would be one in the stored text, and not in the statement.
        check_columns(supposed.check(&place, kind, &name.name, sql).map_err(|error| error.at(0, 0))?.iter())?;
        if place.holder(kind, &name.name).is_some() {
            supposed.spare(&place, &format!("replace the {kind}"), "drop them first")?;
        }
        let put = |document: &mut _| file::put_text(document, kind, &name.name, sql, existing == Existing::Replace);
        self.engine.own().edit(&place.name, put).await
    }

    /// Nothing is opened, so the database may be down.
    async fn create_connection(&self, name: &Name, existing: Existing, given: Vec<(String, ast::Value)>) -> Result<()> {
        let (place, name) = (self.place(name)?, &name.name);
        if !place.admits(Kind::Connection, name, existing)? {
            return Ok(());
        }
        let is_ephemeral =
            place.connector(name).is_ok_and(|it| it.manifest().behaviours.contains(&Behaviour::Ephemeral));
        if is_ephemeral && !place.tables_of(name).is_empty() {
            return Err(SqlState::HAS_DEPENDENTS.error("to replace a connection in memory would empty its tables"));
        }
        let mut properties = Vec::<(String, _)>::new();
        for (key, value) in given {
            if properties.iter().any(|(known, _)| *known == key) {
                return Err(SqlState::SYNTAX.error(format!("{key} is given twice")));
            }
            properties.push((key, self.setting(value)?));
        }
        let put = |document: &mut _| file::put_connection(document, name, &properties, existing == Existing::Replace);
        self.engine.own().edit(&place.name, put).await
    }

    fn setting(&self, value: ast::Value) -> Result<toml_edit::Value> {
        Ok(match value {
            ast::Value::Boolean(truth) => truth.into(),
            ast::Value::Number(digits, _) => match digits.parse::<i64>() {
                Ok(number) if number.to_string() == digits => number.into(),
                _ => digits.into(),
            },
            ast::Value::Placeholder(slot) => {
                match slot[1..].parse::<usize>().ok().and_then(|it| self.values.get(it - 1)) {
                    Some(Parameter::Known(value)) if *value != Value::Null => value.to_string().into(),
                    _ => return Err(SqlState::NULL_NOT_ALLOWED.error("a connection's property cannot be NULL")),
                }
            }
            text => text.into_string().unwrap_or_default().into(),
        })
    }
}
