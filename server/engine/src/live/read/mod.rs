//! Runs a lifted plan: prunes its units, opens the fragments of those that are left, and merges their rows.

mod guarded;
mod lists;
mod prefix;
mod work;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::{StreamExt, TryStreamExt, stream};
use keyway_connectors::{Leaf, Rows, ahead};
use keyway_dialect::{Watch, error};
use keyway_protocol::{Error, Result, SqlState};
use parking_lot::Mutex;

use self::guarded::Unguarded;
use self::lists::Lists;
use self::work::Work;
use super::fragment::{Fragment, leaf_constants};
use super::plan::{Lifted, scans};
use super::prune::LiveScan;
use super::push::Opened;
use super::{Claim, Part};
use crate::bindings::Bindings;
use crate::planner::Planner;
use crate::prune::Selection;

/// How many sources, and how many files of each, one operator reads at a time.
const SOURCES_AT_ONCE: usize = 32;
const LEAVES_AT_ONCE: usize = 4;
const BATCHES_AHEAD: usize = 2;
/// How many leaves of a unit `EXPLAIN` shows.
const EXPLAINED_LEAVES: usize = 10;

/// What reading needs of the plan that it is part of.
#[derive(Clone)]
pub(crate) struct Execution {
    pub bindings: Arc<Bindings>,
    pub planner: Arc<Planner>,
    /// Such a plan has small batches, and must spill, which a join for one source cannot.
    pub is_frugal: bool,
    /// The plan's, for what a policy computes. Without one, that has a share of memory of its own.
    pub watch: Option<Arc<Watch>>,
}

impl Execution {
    pub fn new(bindings: &Arc<Bindings>, planner: &Arc<Planner>) -> Execution {
        Execution { bindings: bindings.clone(), planner: planner.clone(), is_frugal: false, watch: None }
    }
}

pub(super) struct Read {
    /// Its scans have the filters of the key prefix and of passed keys.
    lifted: Lifted,
    scans: Vec<LiveScan>,
    unguarded: Option<Unguarded>,
    lists: Option<Lists>,
    execution: Execution,
    /// By the unit and the name of its first leaf.
    works: Mutex<HashMap<(usize, String), Arc<Work>>>,
}

/// A fragment that would be read.
pub(crate) struct Step {
    pub tablespace: String,
    pub table: String,
    /// The source's place among the table's.
    pub source: usize,
    pub fragment: String,
    pub node: String,
    pub reason: String,
}

impl Read {
    /// `keys` are more filters, each with the place of its scan.
    pub fn new(lifted: &Lifted, keys: Vec<(usize, Expr)>, execution: &Execution) -> Result<Read> {
        let mut more = Vec::from_iter(lifted.tables.iter().map(|(table, _)| execution.prefix_filters(table)));
        keys.into_iter().for_each(|(scan, filter)| more[scan].push(filter));
        let mut more = more.into_iter();
        let plan = lifted.plan.clone().transform_down(|step| {
            let LogicalPlan::TableScan(mut scan) = step else { return Ok(Transformed::no(step)) };
            scan.filters.splice(..0, more.next().unwrap_or_default());
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        });
        let mut lifted = Lifted { plan: plan.map_err(error)?.data, ..lifted.clone() };
        let unguarded = guarded::apply(&mut lifted, execution)?;
        let tables = lifted.tables.iter().zip(scans(&lifted.plan));
        let scans = tables.map(|((table, _), scan)| LiveScan::new(table.clone(), &scan.filters)).collect();
        Ok(Read {
            lists: Lists::of(&lifted),
            lifted,
            scans,
            unguarded,
            execution: execution.clone(),
            works: Mutex::default(),
        })
    }

    /// Whether it holds the values of the present execution.
    pub fn is_particular(&self) -> bool {
        self.lists.is_some()
    }

    /// The units that may have rows in this execution, and what each scan selects.
    fn chosen(&self) -> Result<(Vec<usize>, Vec<Selection>)> {
        let selections = self.scans.iter().map(|scan| scan.select(&self.execution)).collect::<Result<Vec<_>>>()?;
        let may_have_rows = |unit: &usize| {
            let mut sources = self.lifted.units[*unit].iter().enumerate();
            sources
                .all(|(scan, source)| !self.lifted.tables[scan].1 || self.scans[scan].reads(*source, &selections[scan]))
        };
        Ok(((0..self.lifted.units.len()).filter(may_have_rows).collect(), selections))
    }

    /// The other nodes' parts that may have rows, each with a claim that says so.
    fn parts(&self, selections: &[Selection]) -> Result<Vec<(&Arc<Part>, &Claim)>> {
        let unguarded = self.unguarded.as_ref().map(|unguarded| &unguarded.scan);
        let selection = unguarded.map(|scan| scan.select(&self.execution)).transpose()?;
        let (scan, selection) = (unguarded.unwrap_or(&self.scans[0]), selection.as_ref().unwrap_or(&selections[0]));
        Ok(scan.table.elsewhere.iter().filter_map(|part| Some((part, scan.reaches(part, selection)?))).collect())
    }

    pub fn rows(self: Arc<Self>) -> Result<Rows> {
        let ((units, selections), table) = (self.chosen()?, &self.scans[0].table);
        for unit in units.iter().filter(|_| !table.key.is_empty()) {
            self.execution.bindings.note_read(self.lifted.units[*unit][0] as u32);
        }
        let far = self.parts(&selections)?.into_iter().map(|(part, _)| self.part_rows(part));
        let far = far.collect::<Result<Vec<_>>>()?;
        let near = match units[..] {
            [unit] => self.unit_rows(unit),
            _ => stream::iter(units)
                .flat_map_unordered(SOURCES_AT_ONCE, move |unit| ahead(self.clone().unit_rows(unit), BATCHES_AHEAD))
                .boxed(),
        };
        Ok(if far.is_empty() { near } else { stream::select_all(far.into_iter().chain([near])).boxed() })
    }

    fn unit_rows(self: Arc<Self>, unit: usize) -> Rows {
        let read = self.clone();
        let rows = async move {
            let mut leaves = read.execution.bindings.in_time(read.leaves(unit)).await?;
            let leaf_rows = move |leaves: Vec<Leaf>| {
                let label = read.execution.bindings.is_partial().then(|| leaves[0].name.clone());
                read.clone().lenient(
                    unit,
                    label.unwrap_or_default(),
                    stream::once(read.clone().start(unit, leaves)).try_flatten().boxed(),
                    true,
                )
            };
            Ok::<_, Error>(match leaves.len() {
                1 => leaf_rows(leaves.remove(0)),
                _ => stream::iter(leaves).flat_map_unordered(LEAVES_AT_ONCE, leaf_rows).boxed(),
            })
        };
        self.lenient(unit, String::new(), stream::once(rows).try_flatten().boxed(), false)
    }

    /// The leaves of a unit that may have rows: one for each scan, any number of times. Only a single scan has several.
    async fn leaves(&self, unit: usize) -> Result<Vec<Vec<Leaf>>> {
        let mut all = Vec::new();
        for source in self.lifted.sources(&self.lifted.units[unit]) {
            all.push(match source.whole() {
                Some(fragment) => vec![fragment.leaf().clone()],
                None => source.leaves().await?,
            });
        }
        let [scan] = &self.scans[..] else { return Ok(vec![all.concat()]) };
        let (source, mut kept) = (&scan.table.sources[self.lifted.units[unit][0]], Vec::new());
        for leaf in all.concat() {
            let constants = || leaf_constants(source, &leaf, &scan.table.shape).map_err(|error| source.blame(error));
            // A source that is its own leaf has passed its gate.
            if leaf.name.is_empty() || scan.admits(&constants()?) {
                kept.push(vec![leaf]);
            }
        }
        Ok(kept)
    }

    /// The work for some leaves in this execution, and whether any of them had been opened before.
    async fn work(&self, unit: usize, leaves: &[Leaf]) -> Result<(Arc<Work>, bool)> {
        let (mut opened, mut was_known) = (Vec::new(), false);
        for ((scan, source), leaf) in self.scans.iter().zip(self.lifted.sources(&self.lifted.units[unit])).zip(leaves) {
            let known = source.known(leaf);
            was_known |= known.is_some();
            let is_changed =
                || self.execution.bindings.transaction().is_some_and(|changes| changes.has_changed(&source.commits));
            let fragment = match known {
                // A copy in memory has only what is committed.
                _ if source.definition.memory.is_some() && is_changed() => {
                    Arc::new(Box::pin(Fragment::open(source, leaf, &scan.table.shape)).await?)
                }
                Some(fragment) => fragment,
                None => Box::pin(source.open(leaf, &scan.table)).await?,
            };
            opened.push(Opened { table: scan.table.clone(), source: source.clone(), fragment });
        }
        let key = (unit, leaves[0].name.clone());
        if let Some(work) = self.works.lock().get(&key).filter(|work| work.is_for(&opened)) {
            return Ok((work.clone(), was_known));
        }
        let own = self.lists.as_ref().map(|lists| lists.plan(&opened)).transpose().map_err(error)?;
        let work = Arc::new(Work::new(own.as_ref().unwrap_or(&self.lifted.plan), opened, &self.execution)?);
        if work.may_be_kept() && own.is_none() {
            self.works.lock().insert(key, work.clone());
        }
        Ok((work, was_known))
    }

    /// Reads up to the first row. A source that fails by then may have changed its columns, and is opened again.
    async fn start(self: Arc<Self>, unit: usize, leaves: Vec<Leaf>) -> Result<Rows> {
        loop {
            let (work, was_known) = self.work(unit, &leaves).await?;
            let mut rows = work.run(&self.lifted.plan, &self.execution)?;
            let is_gone = |failure: &Error| matches!(failure.state(), SqlState::SOURCE_UNAVAILABLE | SqlState::TIMEOUT);
            match rows.next().await {
                Some(Err(failure)) if was_known && work.is_spoiled() && !is_gone(&failure) => {}
                Some(Err(failure)) => return Err(failure),
                Some(first) => return Ok(stream::iter([first]).chain(rows).boxed()),
                None => return Ok(stream::empty().boxed()),
            }
        }
    }

    /// For a partial result, ends the rows at a failure that it may pass over.
    fn lenient(self: Arc<Self>, unit: usize, leaf: String, rows: Rows, is_timed: bool) -> Rows {
        let rows = self.discreet(rows);
        if !self.execution.bindings.is_partial() {
            return rows;
        }
        let next = move |mut rows: Rows| {
            let (read, leaf) = (self.clone(), leaf.clone());
            async move {
                let next = if is_timed {
                    read.execution.bindings.in_time(rows.try_next()).await
                } else {
                    rows.try_next().await
                };
                next.map(|batch| batch.map(|batch| (batch, rows))).or_else(|failure| {
                    let sources = read.scans.iter().zip(read.lifted.sources(&read.lifted.units[unit]));
                    let names = sources.map(|(scan, source)| {
                        let (table, place) = (&scan.table, if leaf.is_empty() { source.name() } else { &leaf });
                        // A source's name may tell what its rows hold.
                        match table.guard.as_ref().is_some_and(|guard| guard.hides()) {
                            true => table.shape.name.clone(),
                            false => format!("{} in {place:?}", table.shape.name),
                        }
                    });
                    read.execution.bindings.tolerate(&Vec::from_iter(names).join(" and "), failure).map(|()| None)
                })
            }
        };
        stream::try_unfold(rows, next).boxed()
    }

    /// No database is asked, but folders are listed.
    pub async fn route(&self) -> Result<Vec<Step>> {
        let ((units, selections), mut steps) = (self.chosen()?, Vec::new());
        for unit in units {
            for leaves in self.leaves(unit).await? {
                for (place, leaf) in leaves.iter().enumerate() {
                    let (scan, number) = (&self.scans[place], self.lifted.units[unit][place]);
                    let (table, source) = (&scan.table, &scan.table.sources[number]);
                    let reason = scan.reason(&leaf_constants(source, leaf, &table.shape)?, &selections[place]);
                    steps.push(Step {
                        tablespace: table.tablespace.clone(),
                        table: table.shape.name.clone(),
                        source: number,
                        fragment: source.label(leaf).into(),
                        node: source.definition.node.clone().unwrap_or_else(|| table.site.node.clone()),
                        reason,
                    });
                }
            }
        }
        let scan = &self.scans[0];
        steps.extend(self.parts(&selections)?.into_iter().map(|(part, claim)| Step {
            tablespace: scan.table.tablespace.clone(),
            table: scan.table.shape.name.clone(),
            source: claim.source.unwrap_or(usize::MAX),
            fragment: part.reader.label(),
            node: part.reader.node().into(),
            reason: scan.reason(&claim.constants, &selections[0]),
        }));
        Ok(steps)
    }

    /// A line for each select that a source would be sent.
    pub async fn explain(&self) -> Result<Vec<String>> {
        let ((units, selections), mut lines) = (self.chosen()?, Vec::new());
        for unit in units {
            let explained = async {
                let all = self.leaves(unit).await?;
                for leaves in all.iter().take(EXPLAINED_LEAVES) {
                    lines.extend(self.work(unit, leaves).await?.0.lines());
                }
                lines.extend(
                    (all.len() > EXPLAINED_LEAVES).then(|| format!("and {} more files", all.len() - EXPLAINED_LEAVES)),
                );
                Ok(())
            };
            if let Err(failure) = self.execution.bindings.in_time(explained).await {
                lines.push(failure.to_string());
            }
        }
        lines.extend(
            self.parts(&selections)?
                .into_iter()
                .map(|(part, _)| format!("{}: {}", part.reader.label(), self.lifted.plan.display())),
        );
        Ok(lines)
    }
}
