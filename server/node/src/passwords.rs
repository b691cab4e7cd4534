//! Checks passwords, so that guessing is slow, costs the node little, and locks nobody out.
//!
//! Nothing here depends on whether a user exists, so neither does the time that a refusal takes.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use keyway_catalog::{Checksum, Users};
use keyway_protocol::fold;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until};

/// Between two guesses in a lane. A guesser need not wait for a refusal, so it is the verdict itself that waits.
const PACE: Duration = Duration::from_millis(10);
/// A refusal is held back this long for each of its lane's recent failures, but no longer than a driver would wait.
const PENALTY: Duration = Duration::from_millis(100);
const MOST_PENALTY: Duration = Duration::from_secs(3);
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);
const LANES: NonZero<usize> = NonZero::new(4096).unwrap();
/// A slow check takes a core and 19 MB.
const CORES_FOR_EACH_CHECK: usize = 4;

/// A network and a user, or the network as a whole.
type LaneKey = (IpAddr, Option<Checksum>);

pub(crate) struct Passwords {
    users: Arc<Users>,
    lanes: Mutex<LruCache<LaneKey, Arc<Lane>>>,
    checks: Arc<Semaphore>,
    hasher: RandomState,
}

/// Attempts that wait for each other, and for no others. Its locks are taken in the order of arrival.
#[derive(Default)]
struct Lane {
    next_guess: tokio::sync::Mutex<Option<Instant>>,
    /// With the last password that failed it, as a pool that is set up wrongly sends the same one over and over.
    slow_check: Arc<tokio::sync::Mutex<Option<u64>>>,
    /// How many, and the last.
    failures: Mutex<Option<(u32, Instant)>>,
}

impl Passwords {
    pub fn new(users: Arc<Users>) -> Passwords {
        let checks = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(CORES_FOR_EACH_CHECK));
        let (lanes, checks) = (LruCache::new(LANES).into(), Semaphore::new(checks).into());
        Passwords { users, lanes, checks, hasher: RandomState::new() }
    }

    /// A caller that leaves gives up its place, and saves its lane no time.
    pub async fn check(&self, from: IpAddr, name: &str, password: &str) -> bool {
        let lane = self.lane(from, Some(name));
        {
            let mut next_guess = lane.next_guess.lock().await;
            if let Some(due) = next_guess.filter(|due| *due > Instant::now()) {
                sleep_until(due).await;
            }
            if self.users.remembers(name, password) {
                return true;
            }
            *next_guess = Some(Instant::now() + PACE);
        }
        let is_right = self.check_slowly(&lane, from, name, password).await;
        if !is_right {
            sleep(lane.fail()).await;
        }
        is_right
    }

    /// Networks take turns, and within each its users, so a flood holds up others' first sign-in by one check.
    async fn check_slowly(&self, lane: &Lane, from: IpAddr, name: &str, password: &str) -> bool {
        let mut last_wrong = lane.slow_check.clone().lock_owned().await;
        let attempt = Some(self.hasher.hash_one((self.users.number(), password)));
        if *last_wrong == attempt {
            return false;
        }
        let network_turn = self.lane(from, None).slow_check.clone().lock_owned().await;
        let turns = (network_turn, self.checks.clone().acquire_owned().await);
        let (users, name, password) = (self.users.clone(), name.to_owned(), password.to_owned());
        let check = tokio::task::spawn_blocking(move || {
            let (_turns, began) = (turns, Instant::now());
            let is_right = users.remembers(&name, &password) || users.verify(&name, &password);
            if !is_right {
                *last_wrong = attempt;
                // So wrong passwords take half of the time that is set aside for checks.
                std::thread::sleep(began.elapsed());
            }
            is_right
        });
        check.await.unwrap_or(false)
    }

    fn lane(&self, from: IpAddr, name: Option<&str>) -> Arc<Lane> {
        // One host may have all the addresses of a /64.
        let network = match from {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            IpAddr::V4(_) => from,
        };
        let user = name.map(|name| Checksum::of(fold(name).as_bytes()));
        self.lanes.lock().get_or_insert((network, user), Arc::default).clone()
    }
}

impl Lane {
    /// Gives the penalty.
    fn fail(&self) -> Duration {
        let mut failures = self.failures.lock();
        let earlier = failures.filter(|(_, last)| last.elapsed() < FORGIVEN_AFTER).map_or(0, |(count, _)| count);
        let (count, _) = *failures.insert((earlier.saturating_add(1), Instant::now()));
        (PENALTY * count).min(MOST_PENALTY)
    }
}
