//! Which rows and values of a table a reader sees, as files and code say it.

mod guard;

use keyway_catalog::definition::{EVERYONE, TablePolicy, find_column};
use keyway_catalog::manifest::Outline;
use keyway_protocol::{Column, Result, fold};

pub(crate) use self::guard::Guard;

/// Decides in code what a tablespace file cannot say. It holds everyone but administrators, beside the file's policies.
pub trait Policy: Send + Sync {
    /// Whether [`Self::sight`] is to be asked about a table. The answer for one name must not change.
    fn governs(&self, tablespace: &str, table: &str) -> bool;

    /// Asked anew for each statement, on the thread that plans it. An error refuses the statement.
    fn sight(&self, reading: &Reading) -> Result<Sight>;
}

/// Who is about to read or change a table. The names of the tablespace and the table are in lower case.
pub struct Reading<'a> {
    /// Empty for a reader without a password, and `link NAME` for one beyond a link.
    pub user: &'a str,
    pub roles: &'a [String],
    pub tablespace: &'a str,
    pub table: &'a str,
    pub columns: &'a [Column],
}

/// In SQL over a row of the table. The default hides nothing.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// What a row must meet to be seen.
    pub rows: Option<String>,
    /// Each a column, and what is shown in its place.
    pub masks: Vec<(String, String)>,
}

impl Sight {
    pub(crate) fn of(policy: &TablePolicy, reading: &Reading) -> Sight {
        let names = reading.roles.iter().map(String::as_str).chain([reading.user, EVERYONE]);
        let names = Vec::from_iter(names.filter(|name| !name.is_empty()).map(fold));
        let is_reader = |name: &String| names.contains(&fold(name));
        let rows = policy.rows.as_ref().map(|rows| {
            let own = rows.iter().filter(|(reader, _)| is_reader(reader)).map(|(_, sql)| format!("({sql}\n)"));
            own.reduce(|one, other| format!("{one} OR {other}")).unwrap_or("false".into())
        });
        let masks = policy.masks.iter().filter(|mask| !mask.except.iter().any(is_reader));
        Sight { rows, masks: masks.map(|mask| (mask.column.clone(), mask.value.to_string())).collect() }
    }
}

/// Binds each of a policy's expressions, so that a mistake is found where its file is read.
pub fn check_policy(policy: &TablePolicy, columns: &[Column]) -> Result<()> {
    let table = Outline { name: &policy.table, columns, key: &[] };
    for (_, sql) in policy.rows.iter().flatten() {
        let limits = Sight { rows: Some(sql.to_string()), masks: Vec::new() };
        Guard::bind(table, "", &[limits]).map_err(|error| sql.error(error))?;
    }
    for mask in &policy.masks {
        find_column(&mask.column, columns).map_err(|why| mask.value.error(why))?;
        let limits = Sight { rows: None, masks: vec![(mask.column.clone(), mask.value.to_string())] };
        Guard::bind(table, "", &[limits]).map_err(|error| mask.value.error(error))?;
    }
    Ok(())
}
