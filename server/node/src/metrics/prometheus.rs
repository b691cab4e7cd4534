//! The figures in OpenMetrics text. They are read when they are asked for, so none is kept twice.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use keyway_cluster::{Cluster, State};
use keyway_engine::{Engine, Totals};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::Process;
use crate::gate::Gate;
use crate::limits::Limits;

pub(crate) fn exposition(engine: &Engine, cluster: &Cluster, gate: &Gate, limits: &Limits) -> String {
    let (monitor, process, members) = (engine.monitor(), Process::now(), cluster.members());
    let (totals, mut registry) = (monitor.totals(), Registry::default());
    for (name, help, count) in [
        ("keyway_queries", "Statements that have ended", totals.statements()),
        ("keyway_slow_queries", "Statements in the slow-query log", totals.slow),
        ("keyway_refused_connections", "Connections past the limit", gate.refusals.load(Relaxed)),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    let down = members.all.iter().filter(|member| member.state == State::Down).count();
    let own = [
        ("keyway_running_queries", "Statements that run, besides keyed lookups", monitor.running()),
        ("keyway_max_queries", "How many may", limits.max_queries),
        ("keyway_connections", "Sessions and HTTP queries", gate.connections()),
        ("keyway_max_connections", "How many there may be", gate.max_connections),
        ("keyway_sockets", "Accepted connections of any kind", gate.sockets()),
        ("keyway_query_memory_bytes", "Reserved by queries and by sources in memory", engine.memory_in_use()),
        ("keyway_max_query_memory_bytes", "What they may reserve together", engine.options().memory),
        ("keyway_ready", "Whether the node serves queries", cluster.is_ready().into()),
        ("keyway_members", "Nodes of the cluster", members.all.len()),
        ("keyway_members_down", "Those that are down", down),
    ];
    let descriptors = std::fs::read_dir("/proc/self/fd").ok().map(|open| open.count() as u64);
    let system = [
        ("keyway_spill_bytes", "Rows that statements have in files", Some(engine.spilled())),
        ("keyway_max_spill_bytes", "What they may have there together", Some(engine.options().max_spill)),
        ("keyway_disk_free_bytes", "On the disk of the data folder", cluster.catalog().free_space().ok()),
        ("process_resident_memory_bytes", "With the pages of mapped partitions", process.bytes("VmRSS:")),
        ("process_anonymous_memory_bytes", "Without them", process.bytes("RssAnon:")),
        ("process_threads", "Threads", process.figure("Threads:")),
        ("process_open_fds", "Open descriptors", descriptors),
    ];
    for (name, help, value) in own.map(|(name, help, value)| (name, help, Some(value as u64))).into_iter().chain(system)
    {
        value.into_iter().for_each(|value| registry.register(name, help, ConstGauge::new(value as i64)));
    }
    registry.register("keyway_build", "The release", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
    registry.register_collector(Box::new(Statements(totals)));
    let mut out = String::new();
    text::encode(&mut out, &registry).expect("a string takes any text");
    out
}

#[derive(Debug)]
struct Statements(Totals);

impl Collector for Statements {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (totals, help) = (&self.0, "Statements that failed, by the class of their SQLSTATE.");
        let mut errors = encoder.encode_descriptor("keyway_query_errors", help, None, MetricType::Counter)?;
        for (class, count) in &totals.errors {
            ConstCounter::new(*count).encode(errors.encode_family(&[("class", class.as_str())])?)?;
        }
        let help = "From the start of a statement to its end.";
        let mut times =
            encoder.encode_descriptor("keyway_query_duration_seconds", help, None, MetricType::Histogram)?;
        times.encode_histogram::<NoLabelSet>(totals.seconds, totals.statements(), &totals.histogram(), None)
    }
}
