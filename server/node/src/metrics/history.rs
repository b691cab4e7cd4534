//! A sample a second, for the last quarter of an hour.

use std::collections::VecDeque;
use std::time::{Duration, Instant, SystemTime};

use keyway_engine::Engine;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::time::MissedTickBehavior;

use super::Process;
use crate::gate::Gate;

const EVERY: Duration = Duration::from_secs(1);
const KEPT: usize = 15 * 60;

#[derive(Clone, Serialize)]
pub(crate) struct Sample {
    /// Milliseconds since 1970.
    time: u64,
    /// Both a second.
    queries: f64,
    errors: f64,
    /// Both in seconds.
    p50: Option<f64>,
    p99: Option<f64>,
    memory: u64,
    query_memory: usize,
    connections: usize,
    running: usize,
}

#[derive(Default)]
pub(crate) struct History(Mutex<VecDeque<Sample>>);

impl History {
    /// Oldest first.
    pub fn after(&self, time: u64) -> Vec<Sample> {
        self.0.lock().iter().filter(|sample| sample.time > time).cloned().collect()
    }

    pub async fn keep(&self, engine: &Engine, gate: &Gate) {
        let monitor = engine.monitor();
        let (mut ticks, mut last) = (tokio::time::interval(EVERY), (Instant::now(), monitor.totals()));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.reset();
        loop {
            ticks.tick().await;
            let (then, before) = std::mem::replace(&mut last, (Instant::now(), monitor.totals()));
            let (seconds, totals) = ((last.0 - then).as_secs_f64(), &last.1);
            let sample = Sample {
                time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
                queries: (totals.statements() - before.statements()) as f64 / seconds,
                errors: (totals.failures() - before.failures()) as f64 / seconds,
                p50: totals.quantile(&before, 0.5),
                p99: totals.quantile(&before, 0.99),
                memory: Process::now().bytes("VmRSS:").unwrap_or_default(),
                query_memory: engine.memory_in_use(),
                connections: gate.connections(),
                running: monitor.running(),
            };
            let mut samples = self.0.lock();
            if samples.len() == KEPT {
                samples.pop_front();
            }
            samples.push_back(sample);
        }
    }
}
