//! Refuses a write whose targets would change a row twice, or wait for each other.

use std::collections::HashMap;
use std::sync::Arc;

use keyway_connectors::change::Place;
use keyway_protocol::{Error, Result, SqlState, fold};

use super::Target;
use crate::live::fragment::Mapping;

impl Target {
    /// Tells its connection from the others.
    fn connection(&self) -> *const () {
        Arc::as_ptr(&self.source().connector).cast()
    }

    /// Whether a column of the table is made of one of the source's.
    fn reads(&self, name: &str) -> bool {
        self.opened.fragment.mapping.iter().any(|mapping| match mapping {
            Mapping::Column(place) => self.own().description.columns[*place].column.name == name,
            Mapping::Expression(expr) => expr.column_refs().iter().any(|own| own.name == fold(name)),
            Mapping::Constant(_) => false,
        })
    }

    fn clash(&self, other: &Target, why: &str) -> Error {
        let (first, second) = (other.source().name(), self.source().name());
        SqlState::NOT_SUPPORTED.error(format!("the sources {first:?} and {second:?} {why}"))
    }

    /// Each connection has a transaction of its own, which would wait for the other's locks. `locks_rows` is false for
    /// an insert.
    pub fn check_connections<'a>(targets: impl IntoIterator<Item = &'a Target>, locks_rows: bool) -> Result<()> {
        let mut first = HashMap::new();
        for target in targets.into_iter().filter(|target| locks_rows || target.has_one_writer()) {
            let Place { database: Some(database), tables, .. } = &target.storage.place else { continue };
            for table in tables {
                let table = (!target.has_one_writer()).then_some(table);
                let other = *first.entry((database, table)).or_insert(target);
                if other.connection() != target.connection() {
                    let shared = if table.is_some() { "table" } else { "SQLite file" };
                    let why =
                        format!("reach one {shared} by two connections, which would wait for each other; use one");
                    return Err(target.clash(other, &why));
                }
            }
        }
        Ok(())
    }

    /// For an update of these columns of the table. Sources may share a table if each has columns of its own there.
    pub fn check_updated_once(targets: &[Target], columns: &[usize]) -> Result<()> {
        let meets = |writer: &Target, reader: &Target| {
            let mut set = columns.iter().filter_map(|column| writer.place(*column).ok()?);
            set.any(|place| reader.reads(&writer.own().description.columns[place].column.name))
        };
        let (mut first, mut by_table) = (HashMap::new(), HashMap::<_, Vec<&Target>>::new());
        for target in targets {
            let place = &target.storage.place;
            let refusal = |other, why| {
                let end = "whose rows would be updated twice; give a condition that rules one of them out";
                Err(target.clash(other, &format!("{why}, {end}")))
            };
            let other = *first.entry(target.connection()).or_insert(target);
            if other.number != target.number && (place.is_opaque || other.storage.place.is_opaque) {
                return refusal(other, "include a view whose definition Keyway cannot read, and so may be one table");
            }
            for table in &place.tables {
                let others = by_table.entry((target.connection(), table)).or_default();
                for other in others.iter() {
                    // A view may rename columns, and an update may move a row from one view into another.
                    if other.storage.place.name != place.name {
                        return refusal(other, "show one table");
                    } else if meets(target, other) || meets(other, target) {
                        return refusal(other, "are one table");
                    }
                }
                others.push(target);
            }
        }
        Ok(())
    }
}
