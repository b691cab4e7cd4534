//! Files as the sources of a live table.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use keyway_catalog::definition::Tablespace;
use keyway_connectors::select::{Input, Select, Table as Source, Term};
use keyway_connectors::{Connector, Leaf, Rows};
use keyway_protocol::{Column, Result, Type, Value};

use crate::{Folder, Table, assert_refused, printed, typed};

pub fn wait<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// The one source of a tablespace, with its connector.
pub struct Live {
    connector: Arc<dyn Connector>,
    pub tablespace: Tablespace,
}

impl Live {
    pub fn new(folder: &Folder, from: &str, columns: &str) -> Result<Live> {
        let tablespace = folder.tablespace(from, columns)?;
        let connection = tablespace.live.connections.first().map(keyway_connectors::connect);
        Ok(Live { connector: connection.transpose()?.unwrap_or_else(keyway_connectors::files), tablespace })
    }

    pub async fn leaves(&self) -> Result<Vec<Leaf>> {
        self.connector.leaves(&self.tablespace.tables[0].from[0].origin).await
    }

    pub async fn describe(&self, expected: &[Column], by_position: bool) -> Result<Arc<Source>> {
        let leaf = self.leaves().await?.remove(0);
        Ok(Arc::new(Source { description: self.connector.describe(&leaf, expected, by_position).await?, leaf }))
    }

    /// Of the first file: the declared columns, or else all.
    pub async fn select(&self) -> Result<Select> {
        let declared = self.tablespace.tables[0].columns.clone().unwrap_or_default();
        let source = self.describe(&declared, false).await?;
        let own = Vec::from_iter(source.description.columns.iter().map(|own| own.column.clone()));
        let output = |column: &Column| {
            let place = own.iter().position(|own| own.name.eq_ignore_ascii_case(&column.name));
            (Term::Column(place.expect("the file has the column")), column.clone())
        };
        let outputs = if declared.is_empty() { &own } else { &declared }.iter().map(output).collect();
        Ok(Select::of(Input::Table(source), outputs))
    }

    pub fn run(&self, select: &Select, values: Vec<Value<'static>>) -> Rows {
        self.connector.clone().prepare(select).unwrap().run(values)
    }

    pub async fn rows(&self, select: &Select, values: Vec<Value<'static>>) -> Result<Vec<String>> {
        let batches: Vec<_> = self.run(select, values).try_collect().await?;
        Ok(batches.iter().flat_map(printed).collect())
    }

    pub fn read(&self) -> Result<Table> {
        wait(async {
            let select = self.select().await?;
            Ok(Table { columns: typed(&select.columns()), rows: self.rows(&select, Vec::new()).await? })
        })
    }
}

pub fn numbers(count: usize) -> String {
    format!("n,note\n{}", String::from_iter((0..count).map(|n| format!("{n},\"{:>200}\n\"\n", ""))))
}

#[tokio::test]
async fn leaves_carry_folders_and_pattern_groups_and_leave_out_lock_files() {
    let names = ["d/y=1/eu_07.csv", "d/y=2/us.csv", "d/y=2/~$us.csv", "d/y=2/.~lock.us.csv#", "d/y=2/us.csv.txt"];
    let folder = names.iter().fold(Folder::new(), |folder, name| folder.with(name, "v\n1\n"));
    let pattern = r"pattern = '[^/]+/(?<land>.*?)(_(?<month>\d+))?\.csv'";
    for path in ["d", "d/", "./d/*/*", "d/y*/*.csv"] {
        let from = format!("{{ path = '{path}', {pattern} }}");
        let leaves = Live::new(&folder, &from, "").unwrap().leaves().await.unwrap();
        let constants = Vec::from_iter(leaves.iter().map(|leaf| format!("{:?}", leaf.constants)));
        let expected =
            [r#"[("y", "1"), ("land", "eu"), ("month", "07")]"#, r#"[("y", "2"), ("land", "us"), ("month", "")]"#];
        assert_eq!(constants, expected, "{path}");
        assert_eq!(folder.read(&from, "").unwrap().rows, ["1|1|eu|07", "1|2|us|∅"]);
    }
    for (from, words) in [
        ("'d/*.parquet'", &["no file matches"][..]),
        ("{ path = 'd', pattern = 'us' }", &["pattern", "no file matches", "y="]),
        ("{ path = 'd', pattern = 'a)(b' }", &["pattern", "unopened group"]),
    ] {
        assert_refused(Live::new(&folder, from, "").unwrap().leaves().await, words);
    }
}

#[tokio::test]
async fn the_stamp_changes_with_every_write() {
    let mut folder = Folder::new().with("t.csv", "a\n0\n");
    let (live, mut stamps) = (Live::new(&folder, "'t.csv'", "").unwrap(), std::collections::HashSet::new());
    for value in 0..10 {
        folder = folder.with("t.csv", format!("a\n{value}\n"));
        let leaves = live.leaves().await.unwrap();
        assert_eq!(leaves, live.leaves().await.unwrap());
        assert!(stamps.insert(leaves[0].stamp.clone().unwrap()));
    }
}

#[tokio::test]
async fn other_columns_are_surveyed_only_on_request() {
    let folder = Folder::new().with("t.csv", "Id,price,day\n1,2.5,01/02/2024\n").with("n.csv", "1,x,2.5\n");
    let (id, star) = (Column::new("id", Type::Int), Column::new("*", Type::Text));
    let described = async |from: &str, expected: &[Column], by_position| {
        let source = Live::new(&folder, from, "")?.describe(expected, by_position).await?;
        let readable = source.description.columns.iter().filter(|own| own.readable);
        Result::Ok(typed(&Vec::from_iter(readable.map(|own| own.column.clone()))))
    };
    let both = [id, star];
    assert_eq!(described("'t.csv'", &both[..1], false).await.unwrap(), "Id integer, price text, day text");
    assert_eq!(described("'t.csv'", &both, false).await.unwrap(), "Id integer, price numeric(2,1)");
    assert_refused(described("'t.csv'", &[], false).await, &["line 2", "date_format"]);
    let renamed = [Column::new("key", Type::Int)];
    assert_eq!(described("'t.csv'", &renamed, true).await.unwrap(), "Id integer, price text, day text");
    let headless = described("{ path = 'n.csv', header = false }", &both, false).await.unwrap();
    assert_eq!(headless, "id integer, column2 text, column3 numeric(2,1)");
}

#[tokio::test]
async fn a_large_file_comes_in_order_and_only_as_far_as_it_is_wanted() {
    let folder = Folder::new().with("t.csv", numbers(50_000) + "x,y\n");
    let live = Live::new(&folder, "'t.csv'", "n INT").unwrap();
    let mut select = live.select().await.unwrap();
    let mut batches: Vec<_> = live.run(&select, Vec::new()).collect().await;
    assert_refused(batches.pop().unwrap(), &["t.csv, line 100002", "column \"n\"", "\"x\""]);
    let rows = Vec::from_iter(batches.iter().flat_map(|batch| printed(batch.as_ref().unwrap())));
    assert!(rows.len() > 40_000 && rows.iter().enumerate().all(|(n, row)| *row == n.to_string()));
    for limit in [0, 3, 45_000] {
        select.limit = Some(limit);
        assert_eq!(live.rows(&select, Vec::new()).await.unwrap().len() as u64, limit);
    }
    (select.limit, select.outputs) = (None, Vec::new());
    assert_eq!(live.rows(&select, Vec::new()).await.unwrap().len(), 50_001);
}

#[tokio::test]
async fn a_file_that_changes_under_a_query_is_an_error() {
    for (before, after) in [(3, 2), (100_000, 50_000)] {
        let folder = Folder::new().with("t.csv", numbers(before));
        let live = Live::new(&folder, "'t.csv'", "n INT").unwrap();
        let mut rows = live.run(&live.select().await.unwrap(), Vec::new());
        if before > 3 {
            rows.next().await.unwrap().unwrap();
        }
        let _folder = folder.with("t.csv", numbers(after));
        assert_refused(rows.try_collect::<Vec<_>>().await, &["t.csv", "changed"]);
    }
}

#[test]
fn a_connection_may_be_a_folder() {
    let folder = Folder::new().with("share/t.csv", "a\n1\n").with(crate::CONNECTION, "url = 'file:share'");
    assert_eq!(Live::new(&folder, "{ connection = 'c', path = '*.csv' }", "").unwrap().read().unwrap().rows, ["1"]);
}
