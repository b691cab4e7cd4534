//! The suite notices each way in which a connector may answer wrongly.

use std::sync::Arc;

use async_trait::async_trait;
use keyway_catalog::definition::{Created, Origin};
use keyway_connectors::change::{Action, Change, Given};
use keyway_connectors::manifest::Manifest;
use keyway_connectors::select::{Aggregate, Select, Table, Term};
use keyway_connectors::{Connector, Description, Leaf, Prepared, conformance};
use keyway_protocol::{Column, Result, Value};

use crate::{CONNECTION, Folder};

/// Changes each select on its way to a sound connector.
struct Wrong(Arc<dyn Connector>, fn(&mut Select));

#[async_trait]
impl Connector for Wrong {
    fn manifest(&self) -> &'static Manifest {
        self.0.manifest()
    }

    async fn tables(&self, schema: Option<&str>) -> Result<Vec<String>> {
        self.0.tables(schema).await
    }

    async fn leaves(&self, origin: &Origin) -> Result<Vec<Leaf>> {
        self.0.leaves(origin).await
    }

    async fn describe(&self, leaf: &Leaf, expected: &[Column], by_position: bool) -> Result<Description> {
        self.0.describe(leaf, expected, by_position).await
    }

    fn prepare(self: Arc<Self>, select: &Select) -> Option<Arc<dyn Prepared>> {
        let mut select = select.clone();
        self.1(&mut select);
        self.0.clone().prepare(&select)
    }
}

/// A connector, and its table `t`.
pub fn sqlite() -> (Folder, Arc<dyn Connector>, Origin) {
    let folder = Folder::new().with(CONNECTION, "url = 'sqlite:t.db'");
    let script =
        "CREATE TABLE t (a INTEGER, b INTEGER) STRICT; INSERT INTO t VALUES (1, 5), (2, 5), (3, NULL), (NULL, 7)";
    rusqlite::Connection::open(folder.0.path().join("t.db")).unwrap().execute_batch(script).unwrap();
    let tablespace = folder.tablespace("{ connection = 'c', table = 't' }", "").unwrap();
    let connector = keyway_connectors::connect(&tablespace.live.connections[0]).unwrap();
    (folder, connector, tablespace.tables[0].from[0].origin.clone())
}

pub async fn failures(connector: Arc<dyn Connector>, origin: &Origin) -> Vec<(&'static str, String)> {
    let outcomes = conformance::run(&connector, &Leaf::whole(origin), &[], false).await;
    outcomes.into_iter().filter_map(|outcome| Some((outcome.check, outcome.verdict.err()?))).collect()
}

#[tokio::test]
async fn each_fault_fails_its_own_check() {
    let (_folder, connector, origin) = sqlite();
    assert_eq!(failures(connector.clone(), &origin).await, []);
    let faults: [(_, fn(&mut Select)); 6] = [
        ("columns", |select| {
            if select.plain().is_some() && select.outputs.first().is_some_and(|first| first.0 == Term::Column(1)) {
                select.outputs.reverse();
            }
        }),
        ("limit", |select| select.limit = select.limit.filter(|limit| *limit > 0)),
        ("filters", |select| select.filters.truncate(1)),
        ("hints", |select| select.limit = select.limit.or(select.hints.first().map(|_| 1))),
        ("order", |select| select.order.iter_mut().for_each(|order| order.nulls_first = true)),
        ("groups", |select| {
            if let Some((Term::Aggregate(Aggregate::Count, counted), _)) = select.outputs.last_mut() {
                *counted = None;
            }
        }),
    ];
    for (check, fault) in faults {
        let failures = failures(Arc::new(Wrong(connector.clone(), fault)), &origin).await;
        assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.0)), [check], "{failures:?}");
    }
}

/// Its tables exist only within one process, so `keyway conform` would find none.
#[tokio::test]
async fn the_memory_connector_conforms() {
    let folder = Folder::new().with(CONNECTION, "url = 'memory:'\ntable_row_limit = 9");
    let tablespace = folder.tablespace("{ connection = 'c', table = 't' }", "a INT, b TEXT").unwrap();
    let (origin, columns) = (&tablespace.tables[0].from[0].origin, tablespace.tables[0].columns.as_ref().unwrap());
    let connector = keyway_connectors::connect(&tablespace.live.connections[0]).unwrap();
    connector.restore(columns, &Created { table: "t".into(), primary_key: vec!["a".into()], ..Created::default() });
    let leaf = Leaf::whole(origin);
    let table = Arc::new(Table { description: connector.describe(&leaf, &[], false).await.unwrap(), leaf });
    let (storage, action) =
        (connector.storage(&table).await.unwrap().into(), Action::Insert { columns: vec![0, 1], conflict: None });
    let rows = [vec![1.into(), "a".into()], vec![2.into(), Value::Null], vec![(-3).into(), "A".into()]];
    let change = Change { table, storage, action, returning: Vec::new() };
    connector.clone().apply(&change, Given { rows: &rows, slots: &[] }).await.unwrap();
    assert_eq!(failures(connector, origin).await, []);
}
