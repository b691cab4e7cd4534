//! `CREATE TABLE`. The table is made and filled under its id, and takes its name once the catalog has it.

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::future::poll_fn;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::DataType;
use keyway_catalog::definition::{Created, Index, MAX_COLUMNS, declared_column, find_column, sortable_column};
use keyway_connectors::change::{Action, Change, Given};
use keyway_connectors::define::{Declared, Step};
use keyway_connectors::manifest::{Behaviour, Operation};
use keyway_connectors::select::Table;
use keyway_connectors::{Connector, conform};
use keyway_dialect::NoNames;
use keyway_protocol::{Column, Error, Result, SqlState, Type, Value, fold, same_name};
use keyway_routing::definition::{Existing, Filling, Generated, Kind, Name, NewColumn, NewIndex, NewTable};
use keyway_routing::parse_query;

use super::{Job, Place, check_name, detached, file};
use crate::bindings::Restriction;
use crate::effect::{Commitment, Outcome};
use crate::journal::{self, Doubt, Matter, index_name};
use crate::own::STORE;
use crate::plan::{Plan, Running};
use crate::planning;

/// A table that its database has, and the catalog does not yet.
struct Draft {
    columns: Vec<Column>,
    created: Created,
    connector: Arc<dyn Connector>,
    doubt: Doubt,
}

impl Job {
    pub(super) async fn create_table(
        self,
        name: Name,
        existing: Existing,
        mut table: NewTable,
        commitment: Commitment,
    ) -> Result<Outcome> {
        let place = self.place(&name)?;
        if !place.admits(Kind::Table, &name.name, existing)? {
            return Ok(Outcome::default());
        }
        let (mut declared, mut created, mut plan) = (Vec::new(), Created::default(), None);
        if let Some(filling) = table.filling.take() {
            (declared, plan) = self.plan_filling(filling)?;
        }
        for new in &table.columns {
            declared.push(self.declare(new, &mut created, false).await?);
        }
        constrain(&place, &name.name, &table, &mut declared, &mut created)?;

        let (job, named) = (self.clone(), name.clone());
        let draft = detached(async move { job.draft(&named, existing, table.connection, declared, created).await });
        let Some(draft) = draft.await? else { return Ok(Outcome::default()) };
        let count = match &plan {
            Some(plan) => draft.fill(plan).await?,
            None => 0,
        };
        let job = self.clone();
        let publish = async move {
            let place = job.place(&name)?;
            if !place.admits(Kind::Table, &name.name, existing)? {
                return Ok(Outcome::default());
            }
            Ok(Outcome { warnings: job.publish(&place, &name.name, draft).await?, ..Outcome::count(count) })
        };
        self.in_turn(&commitment, publish).await
    }

    /// A width is left off, since it may only have been measured.
    fn plan_filling(&self, filling: Filling) -> Result<(Vec<Declared>, Option<Plan>)> {
        let Filling { labels, query, with_data } = filling;
        let plan = planning::plan(&self.scope, *query, &self.values, Restriction::None)?;
        let given = &plan.heading.columns;
        if labels.len() > given.len() {
            return Err(SqlState::SYNTAX.error(format!("the query has only {} column(s) to name", given.len())));
        }
        let column =
            |(place, own): (usize, &Column)| (Column::new(labels.get(place).unwrap_or(&own.name), own.ty), None);
        Ok((given.iter().enumerate().map(column).collect(), with_data.then_some(plan)))
    }

    /// Notes a column's default or its numbering in `created`.
    pub(super) async fn declare(&self, new: &NewColumn, created: &mut Created, is_added: bool) -> Result<Declared> {
        let refusal = |why: String| SqlState::NOT_SUPPORTED.error(format!("column {:?}: {why}", new.name));
        let mut column = declared_column(&new.name, &new.ty).map_err(refusal)?;
        column.nullable = !new.not_null && new.generated.is_none();
        if let DataType::Time(Some(0..6), _) | DataType::Timestamp(Some(0..6), _) | DataType::Datetime(Some(0..6)) =
            new.ty
        {
            return Err(refusal("a time keeps six places of a second; leave its precision out".into()));
        } else if let DataType::Interval { fields: Some(_), .. } | DataType::Interval { precision: Some(0..6), .. } =
            new.ty
        {
            return Err(refusal("an interval keeps all of its fields; write just INTERVAL".into()));
        } else if let Some(generated) = new.generated {
            if !column.ty.is_integer() || created.generated.replace(column.name.clone()).is_some() {
                return Err(refusal("a table has at most one generated column, which is an integer".into()));
            }
            created.always = generated == Generated::Always;
        }
        let constant = match &new.default {
            Some(sql) => self.default(&column, sql, created, is_added).await?,
            None => None,
        };
        Ok((column, constant))
    }

    /// Checks a default, and notes it in `created`. Gives its value if that is always the same, or is `needed` now.
    pub(super) async fn default(
        &self,
        column: &Column,
        sql: &str,
        created: &mut Created,
        needed: bool,
    ) -> Result<Option<Value<'static>>> {
        let about = |error: Error| error.at(0, 0).context(format_args!("the default of column {:?}", column.name));
        let query = parse_query(&format!("SELECT CAST(({sql}\n) AS {})", column.ty)).map_err(about)?;
        let planned = self.scope.planner.resolve((*query).clone(), &NoNames, &[]).map_err(about)?;
        let is_random = |step: &LogicalPlan| Ok(step.expressions().iter().any(|expr| expr.is_volatile()));
        if needed && planned.plan.exists(is_random).unwrap_or(true) {
            let advice = "a random one cannot fill the rows that are there; add the column, and then SET DEFAULT";
            return Err(about(SqlState::NOT_SUPPORTED.error(advice)));
        }
        let plan = planning::plan(&self.scope, *query, &[], Restriction::None).map_err(about)?;
        let mut running = Running::start(&plan, false)?;
        let row = poll_fn(|cx| running.poll_next(cx)).await.map_err(about)?;
        let row = row.ok_or_else(|| SqlState::INTERNAL.error("a default gave no row"))?;
        let fitted = conform(row.column(0), column.ty, &Column { nullable: true, ..column.clone() }, false);
        let value = cell(&fitted.map_err(|refusal| about(refusal.error))?, 0).into_owned();
        // An instant that is written without an offset is in the zone of the session that defined it.
        let is_instant = planned.repeatable && column.ty == Type::TimestampTz && value != Value::Null;
        created.defaults.insert(column.name.clone(), if is_instant { format!("'{value}'") } else { sql.into() });
        Ok(Some(value).filter(|value| *value != Value::Null && (planned.repeatable || needed)))
    }

    async fn draft(
        &self,
        name: &Name,
        existing: Existing,
        connection: Option<String>,
        declared: Vec<Declared>,
        mut created: Created,
    ) -> Result<Option<Draft>> {
        let _turn = self.engine.journal.turn.lock().await;
        let place = self.place(name)?;
        if !place.admits(Kind::Table, &name.name, existing)? {
            return Ok(None);
        }
        let chosen = connection.or_else(|| place.get().manifest().default_connection.clone());
        created.connection = chosen.unwrap_or_else(|| STORE.into());
        self.admit_connection(&place, &created.connection)?;
        if created.connection == STORE && place.holder(Kind::Connection, STORE).is_none() {
            self.open_store(&place).await?;
        }
        let connector = self.place(name)?.connector(&created.connection)?;
        let needs =
            [Operation::CreateTable].into_iter().chain(created.indexes.values().map(|_| Operation::CreateIndex));
        if let Some(lacking) = { needs }.find(|operation| !connector.manifest().can(*operation)) {
            return Err(connector.manifest().lacks(lacking));
        }
        created.id = format!("{}_{:.16}", journal::stem(&name.name), keyway_catalog::secret());
        created.table = stored_name(&*connector, &created, &name.name).await?;
        let doubt = self.engine.journal.doubt(&place.name, &created, Matter::Table)?;
        connector.define(&created.id, Step::Create(&declared, &created)).await?;
        for (index, Index { columns, unique }) in &created.indexes {
            let step = Step::CreateIndex { name: &index_name(&created, index), columns, unique: *unique };
            connector.define(&created.id, step).await?;
        }
        Ok(Some(Draft { columns: declared.into_iter().map(|(column, _)| column).collect(), created, connector, doubt }))
    }

    async fn open_store(&self, place: &Place) -> Result<()> {
        let folder = self.engine.options.own_folder.join("../store");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(|cause| Error::io(folder.display(), cause))?;
        let url = format!("sqlite:../store/{}.db", fold(&place.name));
        let properties = [("url".into(), url.into()), ("create".into(), true.into()), ("wal".into(), true.into())];
        self.engine.own().edit(&place.name, |document| file::put_connection(document, STORE, &properties, false)).await
    }

    async fn publish(&self, place: &Place, name: &str, draft: Draft) -> Result<Vec<Error>> {
        let (Draft { columns, created, mut doubt, .. }, own) = (draft, self.engine.own());
        created.indexes.keys().try_for_each(|index| place.admits(Kind::Index, index, Existing::Refuse).map(drop))?;
        own.edit(&place.name, |document| file::add_table(document, name, &columns, &created)).await?;
        match doubt.settle(&self.engine.epochs).await {
            // The database has refused the name.
            Err(error) if error.state() != SqlState::SOURCE_UNAVAILABLE => {
                own.edit(&place.name, |document| file::remove(document, Kind::Table, name)).await.and(Err(error))
            }
            settled => Ok(settled.err().map(journal::unfinished).into_iter().collect()),
        }
    }
}

/// What a table is to be called in its database: its own name, where anyone else may look for it.
pub(super) async fn stored_name(connector: &dyn Connector, created: &Created, name: &str) -> Result<String> {
    if connector.manifest().behaviours.contains(&Behaviour::Ephemeral) {
        return Ok(created.id.clone());
    }
    match !same_name(name, &created.table) && journal::exists(connector, name).await? {
        false => Ok(name.into()),
        true if created.connection == STORE => Ok(created.id.clone()),
        true => Err(SqlState::DUPLICATE_TABLE.error(format!(
            "connection {:?} already has a table {name:?}, which is left as it is",
            created.connection
        ))),
    }
}

impl Draft {
    /// Nobody sees the table yet, so each batch is committed by itself, and holds up no other writer.
    async fn fill(&self, plan: &Plan) -> Result<u64> {
        let table = Arc::new(journal::open(&*self.connector, &self.created.id).await?);
        let action = Action::Insert { columns: (0..self.columns.len()).collect(), conflict: None };
        let change = Change { table, storage: Arc::default(), action, returning: Vec::new() };
        let (mut running, mut count) = (Running::start(plan, false)?, 0);
        while let Some(batch) = poll_fn(|cx| running.poll_next(cx)).await? {
            let rows = rows(&change.table, &batch)?;
            if !rows.is_empty() {
                count += self.connector.clone().apply(&change, Given { rows: &rows, slots: &[] }).await?.count;
            }
        }
        Ok(count)
    }
}

fn rows<'a>(table: &Table, batch: &'a RecordBatch) -> Result<Vec<Vec<Value<'a>>>> {
    let row = |row| {
        batch.columns().iter().enumerate().map(|(place, array)| table.storable(place, cell(array, row))).collect()
    };
    (0..batch.num_rows()).map(row).collect()
}

fn cell(array: &dyn datafusion::arrow::array::Array, row: usize) -> Value<'_> {
    Value::from_arrow(array, row).expect("a plan gives Keyway's types")
}

pub(super) fn check_columns<'a>(columns: impl ExactSizeIterator<Item = &'a Column>) -> Result<()> {
    if columns.len() > MAX_COLUMNS {
        return Err(SqlState::TOO_MANY_COLUMNS.error(format!("a table has at most {MAX_COLUMNS} columns")));
    }
    let mut seen = HashSet::new();
    for Column { name, .. } in columns {
        check_name(name)?;
        if !seen.insert(fold(name)) {
            return Err(SqlState::DUPLICATE_COLUMN.error(format!("the table would have two columns named {name:?}")));
        }
    }
    Ok(())
}

fn constrain(
    place: &Place,
    name: &str,
    table: &NewTable,
    declared: &mut [Declared],
    created: &mut Created,
) -> Result<()> {
    let columns = Vec::from_iter(declared.iter().map(|(column, _)| column.clone()));
    check_columns(columns.iter())?;
    created.primary_key = indexed(&table.primary_key, &columns)?;
    declared.iter_mut().for_each(|(column, _)| column.nullable &= !created.primary_key.contains(&column.name));
    table.unique.iter().try_for_each(|index| add_index(place, name, index, &columns, created).map(drop))
}

pub(super) fn column_of(name: &str, columns: &[Column]) -> Result<usize> {
    find_column(name, columns).map_err(|why| SqlState::UNKNOWN_COLUMN.error(why))
}

/// The columns of a key or an index, as the table spells them.
fn indexed(names: &[String], columns: &[Column]) -> Result<Vec<String>> {
    let mut spelled = Vec::new();
    for name in names {
        let own = &columns[column_of(name, columns)?].name;
        sortable_column(own, columns).map_err(|why| SqlState::NOT_SUPPORTED.error(why))?;
        if spelled.contains(own) {
            return Err(SqlState::DUPLICATE_COLUMN.error(format!("{name:?} is in the key twice")));
        }
        spelled.push(own.clone());
    }
    Ok(spelled)
}

/// Notes an index in `created`, and gives its name.
pub(super) fn add_index(
    place: &Place,
    table: &str,
    new: &NewIndex,
    columns: &[Column],
    created: &mut Created,
) -> Result<String> {
    let index = Index { columns: indexed(&new.columns, columns)?, unique: new.unique };
    let is_free = |name: &String| {
        place.holder(Kind::Index, name).is_none() && created.indexes.keys().all(|own| !same_name(own, name))
    };
    let stem = format!("{table}_{}", index.columns.join("_"));
    let (stem, end) = (&stem[..stem.floor_char_boundary(54)], if new.unique { "key" } else { "idx" });
    let mut made = [format!("{stem}_{end}")].into_iter().chain((1..).map(|number| format!("{stem}_{end}{number}")));
    let name = new.name.clone().or_else(|| made.find(is_free)).unwrap_or_default();
    check_name(&name)?;
    if !is_free(&name) {
        return Err(super::taken(Kind::Index, &name));
    }
    created.indexes.insert(name.clone(), index);
    Ok(name)
}
