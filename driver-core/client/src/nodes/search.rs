//! Looks for any host that takes a session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keyway_protocol::{Error, Result, SqlState};

use super::host::{Host, Need, Opening, pause};
use crate::config::Config;
use crate::fault::is_fault;
use crate::link::Link;
use crate::transport::Transport;

/// The number of hosts that are knocked on at once doubles this often.
const WIDEN_EVERY: Duration = Duration::from_millis(50);
const BRIEF: Duration = Duration::from_millis(250);
/// How long hosts that all fail are tried again, as a load balancer's may.
const GRACE: Duration = Duration::from_secs(2);
const MOST_NAMED: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Search {
    /// For a session's first link.
    First,
    /// For a request that can stay where it is.
    Brief,
    /// For a request that fails otherwise.
    Thorough,
}

pub(super) struct Searcher<'a, T> {
    search: Search,
    hosts: Vec<Arc<Host<T>>>,
    config: &'a Config,
    began: Instant,
    limit: Duration,
}

impl<'a, T: Transport> Searcher<'a, T> {
    /// Hosts are preferred in their order, except that those which have failed lately come last.
    pub fn new(search: Search, mut hosts: Vec<Arc<Host<T>>>, config: &'a Config, limit: Option<Duration>) -> Self {
        hosts.retain(|host| host.address.is_some());
        hosts.sort_by_cached_key(|host| host.reach.has_failed_lately());
        let limits = [config.connect_timeout, limit, (search == Search::Brief).then_some(BRIEF)];
        let limit = limits.into_iter().flatten().min().unwrap_or(Duration::MAX);
        Searcher { search, hosts, config, began: Instant::now(), limit }
    }

    /// Looks at each host once. It gives `None` if the search goes on.
    pub async fn round(&self) -> Result<Option<Arc<Link<T>>>> {
        let widened = (self.began.elapsed().div_duration_f32(WIDEN_EVERY) as u32).min(6);
        let mut pending = Vec::new();
        for host in &self.hosts {
            match host.open(Need::Urgent, self.config).await {
                Opening::Open(link) => {
                    pending.into_iter().for_each(|passed: &Arc<Host<T>>| passed.reach.failed(Duration::ZERO));
                    return Ok(Some(link));
                }
                Opening::Pending | Opening::Slow => pending.push(host),
                // What one node says of a password or an option, all would.
                Opening::Refused(refusal) if self.search == Search::First && !is_fault(&refusal) => {
                    return Err(refusal);
                }
                Opening::Refused(_) | Opening::Failed => {}
            }
            if pending.len() == 1 << widened {
                break;
            }
        }
        let grace = if self.search == Search::First { Duration::ZERO } else { GRACE };
        if self.began.elapsed() >= if pending.is_empty() { grace.min(self.limit) } else { self.limit } {
            return Err(cannot_connect(self.hosts.iter().take(MOST_NAMED).map(|host| host.failure())));
        }
        pause::<T>(self.began).await;
        Ok(None)
    }
}

pub(super) fn cannot_connect(failures: impl Iterator<Item = Error>) -> Error {
    let failures = failures.map(|failure| failure.to_string()).collect::<Vec<_>>();
    let failures = if failures.is_empty() { "no server is named".into() } else { failures.join("; ") };
    SqlState::CANNOT_CONNECT.error(format!("cannot connect to {failures}"))
}
