//! Asks another node for rows, and lets a partial result do without them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use futures::{StreamExt, TryStreamExt, stream};
use keyway_catalog::Checksum;
use keyway_connectors::inbox::Span;
use keyway_protocol::wire::Writer;
use keyway_protocol::{Column, Error, Result, SqlState};
use serde::{Deserialize, Serialize};

use super::network::{Address, Federation};
use super::steps::{Scanned, write_steps};
use super::task::Task;
use crate::activity::{Queries, Tag};
use crate::bindings::Bindings;
use crate::expression::batch_of;
use crate::partial::Gap;
use crate::peers::Batches;
use crate::user::User;

/// Marks the schema of a batch that holds a [`Note`].
const NOTE: &str = "keyway.note";

/// Who asks, and in what session.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Caller {
    pub node: String,
    /// `None` gave no password.
    pub user: Option<String>,
    pub is_administrator: bool,
    /// For a sub-query that crosses a link, where the user's grants and policies are not known: the folded
    /// tablespaces of which it may read all.
    pub whole: Option<Vec<String>>,
    pub zone: String,
    pub quoted_strings: bool,
    pub tablespace: Option<String>,
    /// The deployed version of the tablespace, for a member that is to read it.
    pub version: Option<Checksum>,
    pub partial: bool,
    pub partial_deadline: Option<Duration>,
    /// Of the query that the work is listed under.
    pub tag: Option<Tag>,
    /// The messages that a table's part is to give.
    pub window: Option<Span>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    /// The steps follow it.
    Read {
        table: String,
        share: Share,
        by_leaf: bool,
    },
    Describe(Task),
    /// With the columns that are wanted, and the node that described them.
    Run(Task, Vec<Column>, String),
}

/// Which of a table's sources a node is to read.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Share {
    /// Those of its own catalog.
    Own,
    /// The deployed ones that are pinned to it.
    Pinned,
    /// All that its cluster has deployed.
    Deployed,
}

/// What a node says among its rows.
#[derive(Serialize, Deserialize)]
pub(crate) enum Note {
    Columns(Vec<Column>),
    Gap { what: String, state: String, message: String },
}

/// One node, and the session that asks it.
#[derive(Clone)]
pub(crate) struct Asker {
    pub to: Address,
    pub caller: Caller,
    pub federation: Option<Arc<dyn Federation>>,
    pub user: User,
    pub queries: Arc<Queries>,
}

/// Reads one node's part of a table.
pub(crate) struct FarReader {
    pub asker: Asker,
    pub table: String,
    pub share: Share,
    pub by_leaf: bool,
}

impl Asker {
    /// For one execution of a plan.
    pub fn tagged(&self, bindings: &Bindings) -> Asker {
        let (tag, mut asker) = (bindings.tag(|| self.queries.tag()), self.clone());
        asker.caller.tag = Some(Tag { depth: tag.depth.saturating_add(1), ..tag });
        asker
    }

    pub fn ask(&self, work: &Work, steps: &[u8], may_repeat: bool) -> Batches {
        let Some(federation) = self.federation.as_ref().filter(|_| !self.to.id.is_empty()) else {
            let message = format!("node {} is not a member of the cluster", self.to.name);
            return stream::iter([Err(SqlState::NODE_UNAVAILABLE.error(message))]).boxed();
        };
        let mut request = Vec::new();
        request.bytes(&serde_json::to_vec(&(&self.caller, work)).expect("a request is plain data"));
        request.raw(steps);
        federation.ask(&self.to, self.user.guest(), request, may_repeat)
    }

    pub fn ways(&self) -> Vec<Vec<String>> {
        self.federation.iter().flat_map(|federation| federation.ways(&self.to)).collect()
    }
}

impl FarReader {
    pub fn node(&self) -> &str {
        &self.asker.to.name
    }

    /// As routes show the part.
    pub fn label(&self) -> String {
        let kind = match self.share {
            Share::Own => "sources",
            Share::Pinned => "pinned sources",
            Share::Deployed => "deployed rows",
        };
        format!("{kind} of {}", self.node())
    }

    /// `plan` has one scan, which is of `table`.
    pub fn rows(&self, plan: &LogicalPlan, table: Scanned, bindings: &Arc<Bindings>) -> Result<Batches> {
        let mut written = Vec::new();
        write_steps(plan, table, &mut written)?;
        let work = Work::Read { table: self.table.clone(), share: self.share, by_leaf: self.by_leaf };
        let rows = self.asker.tagged(bindings).ask(&work, &written, true);
        Ok(received(rows, plan.schema().inner().clone(), &self.table, self.node(), bindings))
    }
}

/// A node's answer as rows of the schema. A partial result ends them at a failure that it may pass over.
pub(crate) fn received(rows: Batches, schema: SchemaRef, what: &str, node: &str, bindings: &Arc<Bindings>) -> Batches {
    let from = Arc::new(Sender { schema, what: what.into(), node: node.into(), bindings: bindings.clone() });
    let next = async |(mut rows, from): (Batches, Arc<Sender>)| match from.next(&mut rows).await {
        Ok(batch) => Ok(batch.map(|batch| (batch, (rows, from)))),
        Err(failure) => from.lack(&from.what, failure).map(|()| None),
    };
    stream::try_unfold((rows, from), next).boxed()
}

struct Sender {
    schema: SchemaRef,
    what: String,
    node: String,
    bindings: Arc<Bindings>,
}

impl Sender {
    async fn next(&self, rows: &mut Batches) -> Result<Option<RecordBatch>> {
        while let Some(batch) = self.bindings.in_time(rows.try_next()).await? {
            match Note::of(&batch) {
                Some(Note::Gap { what, state, message }) => {
                    self.lack(&what, SqlState::parse(&state).unwrap_or(SqlState::INTERNAL).error(message))?
                }
                _ => {
                    let unfit = |cause| format!("node {} sent other rows than it was asked for: {cause}", self.node);
                    let fitted = batch_of(&self.schema, batch.columns().into(), batch.num_rows());
                    return fitted.map(Some).map_err(|cause| SqlState::TYPE_MISMATCH.error(unfit(cause)));
                }
            }
        }
        Ok(None)
    }

    fn lack(&self, what: &str, failure: Error) -> Result<()> {
        self.bindings.tolerate(&format!("{what} on node {}", self.node), failure)
    }
}

impl Note {
    pub fn of(batch: &RecordBatch) -> Option<Note> {
        batch.schema_ref().metadata().get(NOTE)?;
        serde_json::from_str(batch.columns().first()?.as_string_opt::<i32>()?.iter().next()??).ok()
    }

    pub fn batch(&self) -> RecordBatch {
        let mark = HashMap::from([(NOTE.into(), String::new())]);
        let schema = Schema::new_with_metadata(vec![Field::new("", DataType::Utf8, false)], mark);
        let text = StringArray::from(vec![serde_json::to_string(self).expect("a note is plain data")]);
        RecordBatch::try_new(schema.into(), vec![Arc::new(text)]).expect("it fits its schema")
    }
}

/// Has what a partial result lacks follow its rows.
pub(crate) fn with_gaps(rows: Batches, gaps: impl FnOnce() -> Vec<Gap> + Send + 'static) -> Batches {
    let note = |Gap { what, cause, .. }| {
        Ok(Note::Gap { what, state: cause.state().to_string(), message: cause.message().into() }.batch())
    };
    rows.chain(stream::once(async { gaps() }).flat_map(move |gaps| stream::iter(gaps).map(note))).boxed()
}
