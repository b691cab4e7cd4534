//! GaianDB's explain: the hops of a query, with the rows that pass each.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, StringArray, new_null_array};
use futures::future::{BoxFuture, try_join_all};
use futures::{StreamExt, stream};
use keyway_dialect::{Supplied, error, schema};
use keyway_protocol::{Column, Result, Type, same_name};

use crate::expression::batch_of;
use crate::supply::{Supply, numbered};

const CLIENT: &str = "<SQL QUERY>";
const COLUMNS: [(&str, Type); 5] = [
    ("GDBX_FROM_NODE", Type::Text),
    ("GDBX_TO_NODE", Type::Text),
    ("GDBX_PRECEDENCE", Type::Text),
    ("GDBX_DEPTH", Type::Int),
    ("GDBX_COUNT", Type::BigInt),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Explained {
    Rows,
    Dot,
}

/// Some of a query's rows: the ways to them, best first, and their number. This node's have no way.
pub(super) type Counted = (Vec<Vec<String>>, BoxFuture<'static, Result<i64>>);

/// By depth, from and to: the precedence and the count.
type Hops = BTreeMap<(usize, String, String), (&'static str, i64)>;

impl Explained {
    /// `own` are the columns of what is explained, which are NULL here.
    pub fn table(
        self,
        node: String,
        own: &[Column],
        is_named: bool,
        count: impl Fn() -> Result<Vec<Counted>> + Send + Sync + 'static,
    ) -> Supplied {
        let own = own.iter().filter(|own| COLUMNS.iter().all(|(name, _)| !same_name(name, &own.name)));
        let own = own.map(|column| (column.name.as_str(), column.ty));
        let columns = match self {
            Explained::Rows => Vec::from_iter(own.chain(COLUMNS).map(|(name, ty)| Column::new(name, ty))),
            Explained::Dot => vec![Column::new("GDBX_DOT", Type::Text)],
        };
        let shape = if is_named { schema(&columns) } else { numbered(&columns) };
        let provider = Supply::new(shape.clone(), move |_| {
            let (counted, node, shape) = (count()?, node.clone(), shape.clone());
            let batch = async move {
                let hops = hops(&node, counted).await?;
                let known = if self == Explained::Rows { rows(&hops) } else { vec![dot(&hops)] };
                let (count, unknown) = (known[0].len(), &shape.fields()[..shape.fields().len() - known.len()]);
                let nulls = unknown.iter().map(|field| new_null_array(field.data_type(), count));
                batch_of(&shape, nulls.chain(known).collect(), count).map_err(error)
            };
            Ok(stream::once(batch).boxed())
        });
        Supplied { columns, provider: Arc::new(provider) }
    }
}

async fn hops(node: &str, counted: Vec<Counted>) -> Result<Hops> {
    let (ways, counts): (Vec<_>, Vec<_>) = counted.into_iter().unzip();
    let along = |way: &[String]| {
        let names = Vec::from_iter([CLIENT, node].into_iter().chain(way.iter().map(String::as_str)));
        Vec::from_iter(names.windows(2).enumerate().map(|(depth, hop)| (depth, hop[0].to_owned(), hop[1].to_owned())))
    };
    let mut hops = Hops::from_iter(along(&[]).into_iter().map(|hop| (hop, ("F", 0))));
    for (ways, count) in ways.iter().zip(try_join_all(counts).await?) {
        for hop in along(ways.first().map_or(&[], Vec::as_slice)) {
            let (_, sum) = hops.entry(hop).or_insert(("F", 0));
            *sum = sum.saturating_add(count);
        }
    }
    for ways in &ways {
        for other in ways.iter().skip(1) {
            let precedence = if other.len() < ways[0].len() { "S" } else { "L" };
            along(other).pop().into_iter().for_each(|last| _ = hops.entry(last).or_insert((precedence, 0)));
        }
    }
    Ok(hops)
}

fn rows(hops: &Hops) -> Vec<ArrayRef> {
    vec![
        Arc::new(StringArray::from_iter_values(hops.keys().map(|(_, from, _)| from))),
        Arc::new(StringArray::from_iter_values(hops.keys().map(|(.., to)| to))),
        Arc::new(StringArray::from_iter_values(hops.values().map(|(precedence, _)| precedence))),
        Arc::new(Int32Array::from_iter_values(hops.keys().map(|(depth, ..)| *depth as i32))),
        Arc::new(Int64Array::from_iter_values(hops.values().map(|(_, count)| *count))),
    ]
}

fn dot(hops: &Hops) -> ArrayRef {
    let quoted = |name: &str| name.replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::from("digraph route {\n");
    for ((_, from, to), (precedence, count)) in hops {
        let look = if *precedence == "F" { format!("label=\"{count}\"") } else { "style=dashed".into() };
        _ = writeln!(text, "  \"{}\" -> \"{}\" [{look}];", quoted(from), quoted(to));
    }
    Arc::new(StringArray::from(vec![text + "}\n"]))
}
