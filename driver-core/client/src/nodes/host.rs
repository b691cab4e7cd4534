//! An address that a link can be opened to: one that was given, or a member's.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use keyway_protocol::key::NodeMap;
use keyway_protocol::{Error, SqlState};

use super::knock::{Answer, Knock};
use crate::config::{Config, with_port};
use crate::connection::LAPSE;
use crate::handshake;
use crate::link::Link;
use crate::lock::lock;
use crate::reach::{Reach, backoff};
use crate::security::{Security, Tls};
use crate::stream::Stream;
use crate::transport::{Transport, silent};

/// How long a query that has another way waits for a host that answered lately, and for one that is untried.
const KNOWN_WAIT: Duration = Duration::from_millis(250);
const UNTRIED_WAIT: Duration = Duration::from_millis(20);
/// Between two knocks on a host by a connection that has no other way.
const URGENT_REST: Duration = Duration::from_millis(100);

pub(crate) struct Host<T> {
    /// `None` for a member that is not to be connected to. A given host may still lead to it.
    pub address: Option<String>,
    /// Who must answer there. A given host may be any node.
    pub identity: Option<String>,
    pub reach: &'static Reach,
    pub tls: Option<Tls>,
    link: Mutex<Option<Arc<Link<T>>>>,
    /// Away while a task works on it.
    approach: Mutex<Option<Approach>>,
}

/// How far this connection has got with the host.
#[derive(Default)]
struct Approach {
    knock: Option<Knock>,
    failure: Option<(Instant, Error)>,
    /// Sessions that it has refused in a row, which may be this user's trouble alone.
    refusals: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// The query has another way, and takes it unless the host answers at once.
    Casual {
        waits_for_untried: bool,
    },
    Urgent,
}

pub(super) enum Opening<T> {
    Open(Arc<Link<T>>),
    Pending,
    /// Still pending, after a wait.
    Slow,
    Refused(Error),
    Failed,
}

/// Puts an approach back, also when its future is dropped.
struct Turn<'a>(&'a Mutex<Option<Approach>>, Approach);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *lock(self.0) = Some(std::mem::take(&mut self.1));
    }
}

/// Pauses between looks at a knock, which grow with the time that it has taken.
pub(super) async fn pause<T: Transport>(since: Instant) {
    T::pause((since.elapsed() / 4).clamp(Duration::from_micros(50), Duration::from_millis(20))).await;
}

fn unreachable(address: &str, cause: io::Error) -> Error {
    SqlState::CANNOT_CONNECT.error(format!("{address}: {cause}"))
}

impl<T: Transport> Host<T> {
    pub fn given(address: &str, security: &Security) -> Arc<Self> {
        Host::new(Some(address.into()), None, Reach::of(address), security.given(address))
    }

    pub fn member(node: &NodeMap, config: &Config, security: &Security) -> Arc<Self> {
        let address = with_port(&node.address).ok().filter(|address| config.direct || config.hosts.contains(address));
        let tls = address.as_ref().and_then(|address| security.member(address, node.fingerprint.parse().ok()));
        Host::new(address, Some(node.identity.clone()), Reach::of(&node.identity), tls)
    }

    fn new(address: Option<String>, identity: Option<String>, reach: &'static Reach, tls: Option<Tls>) -> Arc<Self> {
        Arc::new(Host { address, identity, reach, tls, link: None.into(), approach: Some(Approach::default()).into() })
    }

    pub fn is_among(&self, identities: &[String]) -> bool {
        self.identity.as_ref().is_some_and(|identity| identities.contains(identity))
    }

    pub fn link(&self) -> Option<Arc<Link<T>>> {
        let mut link = lock(&self.link);
        link.take_if(|link| !link.is_usable());
        link.clone()
    }

    /// Keeps a link that leads to this member, if it has none.
    pub fn offer(&self, link: &Arc<Link<T>>) {
        if self.identity.as_ref() == Some(&link.welcome.identity) && self.link().is_none() {
            *lock(&self.link) = Some(link.clone());
        }
    }

    /// Why there is no link yet.
    pub fn failure(&self) -> Error {
        let failure = lock(&self.approach).as_ref().and_then(|approach| approach.failure.clone());
        failure.map_or_else(|| unreachable(self.address.as_deref().unwrap_or_default(), silent()), |(_, error)| error)
    }

    /// Takes the next step towards a link.
    pub(super) async fn open(&self, need: Need, config: &Config) -> Opening<T> {
        let Some(address) = &self.address else { return Opening::Failed };
        let Some(approach) = lock(&self.approach).take() else { return Opening::Pending };
        let Turn(_, approach) = &mut Turn(&self.approach, approach);
        let timeout = if need == Need::Urgent { config.connect_timeout } else { Some(LAPSE) };
        let failure = match self.knock(address, approach, need).await {
            Ok(Ok(answer)) => match link_over(adopt(answer), address, &self.tls, timeout, config).await {
                Ok(Ok(link)) => {
                    *approach = Approach::default();
                    return Opening::Open(link);
                }
                Ok(Err(refusal)) => {
                    approach.refusals += 1;
                    approach.failure = Some((Instant::now(), refusal.clone().context(address)));
                    return Opening::Refused(refusal);
                }
                Err(failure) => {
                    self.reach.failed(Duration::ZERO);
                    failure
                }
            },
            Ok(Err(not_yet)) => return not_yet,
            Err(cause) => unreachable(address, cause),
        };
        approach.failure = Some((Instant::now(), failure));
        Opening::Failed
    }

    /// Gives an answer from the right node, or else how things stand.
    async fn knock(
        &self,
        address: &str,
        approach: &mut Approach,
        need: Need,
    ) -> io::Result<Result<Answer, Opening<T>>> {
        let (began, mut wait, mut resolving) = (Instant::now(), Duration::ZERO, Duration::ZERO);
        let mut knock = match approach.knock.take() {
            Some(knock) => knock,
            None => {
                let rest = if need == Need::Urgent { URGENT_REST } else { backoff(approach.refusals) };
                let rested = approach.failure.as_ref().is_none_or(|(time, _)| time.elapsed() >= rest);
                if !rested || need != Need::Urgent && !self.reach.take_turn() {
                    return Ok(Err(Opening::Failed));
                }
                wait = match need {
                    Need::Casual { .. } if self.reach.answers() => KNOWN_WAIT,
                    Need::Casual { waits_for_untried: true } if !self.reach.has_failed() => UNTRIED_WAIT,
                    Need::Casual { .. } | Need::Urgent => Duration::ZERO,
                };
                let addresses = T::resolve(address).await;
                resolving = began.elapsed();
                Knock::start(address, self.tls.as_ref(), &addresses.inspect_err(|_| self.reach.failed(resolving))?)
            }
        };
        loop {
            let old = knock.is_old();
            match knock.advance().and_then(|answer| answer.map(|answer| self.check(answer)).transpose()) {
                Ok(Some(answer)) => {
                    self.reach.answered();
                    return Ok(if old { Err(Opening::Pending) } else { Ok(answer) });
                }
                Ok(None) if began.elapsed() < wait => pause::<T>(began).await,
                Ok(None) => break,
                Err(cause) => {
                    self.reach.failed(resolving);
                    return Err(cause);
                }
            }
        }
        approach.knock = Some(knock);
        if wait.is_zero() {
            return Ok(Err(Opening::Pending));
        }
        self.reach.failed(Duration::ZERO);
        Ok(Err(Opening::Slow))
    }

    /// An advertised address may mean another machine here, as 127.0.0.1 does to a remote client.
    fn check(&self, answer: Answer) -> io::Result<Answer> {
        match self.identity.as_ref().is_none_or(|identity| *identity == answer.identity) {
            true => Ok(answer),
            false => Err(io::Error::other("another node answers there")),
        }
    }
}

fn adopt<T: Transport>(Answer { stream, channel, .. }: Answer) -> io::Result<Stream<T>> {
    Ok(Stream { transport: T::adopt(stream)?, channel })
}

/// Opens a session on a new connection. The inner error is the server's refusal.
pub(super) async fn link_over<T: Transport>(
    transport: io::Result<Stream<T>>,
    address: &str,
    tls: &Option<Tls>,
    timeout: Option<Duration>,
    config: &Config,
) -> Result<Result<Arc<Link<T>>, Error>, Error> {
    let mut transport = transport.map_err(|cause| unreachable(address, cause))?;
    let welcome = handshake::open(&mut transport, address, config, timeout).await;
    let welcome = welcome.map_err(|cause| unreachable(address, cause))?;
    Ok(welcome.map(|welcome| Link::new(transport, welcome, address, tls.clone(), config)))
}
