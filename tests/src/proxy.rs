//! A proxy on loopback that stands between a client and a server, and fails when it is told to.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it cuts its connections and frees its port.
pub struct Proxy {
    pub port: u16,
    shared: Arc<Shared>,
}

/// What has passed since the proxy started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Refused ones too.
    pub connections: u64,
    /// Bytes from clients.
    pub sent: u64,
    /// Bytes from the server.
    pub received: u64,
    /// Bytes that met a hang.
    pub held: u64,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: u16,
    refusing: bool,
    hanging: bool,
    dropped: bool,
    delay: Duration,
    /// How many more bytes the server may send before the cut.
    allowance: Option<u64>,
    traffic: Traffic,
    links: Vec<Weak<Link>>,
}

struct Link {
    client: TcpStream,
    server: TcpStream,
}

impl Proxy {
    /// Forwards a free port to a port of 127.0.0.1.
    pub fn to(target: u16) -> Proxy {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port");
        let port = listener.local_addr().expect("it is bound").port();
        let proxy = Proxy { port, shared: Arc::default() };
        proxy.retarget(target);
        let shared = proxy.shared.clone();
        thread::spawn(move || listener.incoming().flatten().all(|client| shared.admit(client)));
        proxy
    }

    /// `host:port`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Forwards new connections to another port.
    pub fn retarget(&self, target: u16) {
        self.shared.change(|state| state.target = target);
    }

    /// Closes the open connections. New ones work.
    pub fn cut(&self) {
        self.shared.change(State::cut);
    }

    /// Cuts once, when the server has sent this many more bytes over all connections. Those bytes arrive.
    pub fn cut_after(&self, bytes: u64) {
        self.shared.change(|state| state.allowance = Some(bytes));
    }

    /// Cuts, and closes each new connection at once.
    pub fn refuse(&self) {
        self.shared.change(|state| {
            state.refusing = true;
            state.cut();
        });
    }

    /// Keeps and accepts connections, but holds all bytes back.
    pub fn hang(&self) {
        self.shared.change(|state| state.hanging = true);
    }

    /// Adds latency in each direction.
    pub fn delay(&self, delay: Duration) {
        self.shared.change(|state| state.delay = delay);
    }

    /// Ends every fault. Bytes that were held back arrive.
    pub fn heal(&self) {
        self.shared.change(|state| {
            (state.refusing, state.hanging, state.delay, state.allowance) = (false, false, Duration::ZERO, None);
        });
    }

    pub fn traffic(&self) -> Traffic {
        self.shared.lock().traffic
    }

    pub fn wait_until(&self, reached: impl Fn(Traffic) -> bool) {
        let waited =
            self.shared.changed.wait_timeout_while(self.shared.lock(), PATIENCE, |state| !reached(state.traffic));
        let timed_out = waited.expect("no holder panics").1.timed_out();
        assert!(!timed_out, "the traffic stayed at {:?}", self.traffic());
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.change(|state| {
            (state.dropped, state.hanging) = (true, false);
            state.cut();
        });
        // Wakes the listener.
        _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl State {
    fn cut(&mut self) {
        self.links.drain(..).filter_map(|link| link.upgrade()).for_each(|link| link.cut());
    }
}

impl Link {
    fn cut(&self) {
        _ = self.client.shutdown(Shutdown::Both);
        _ = self.server.shutdown(Shutdown::Both);
    }

    /// From, and to.
    fn ends(&self, outward: bool) -> (&TcpStream, &TcpStream) {
        if outward { (&self.client, &self.server) } else { (&self.server, &self.client) }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let outcome = change(&mut self.lock());
        self.changed.notify_all();
        outcome
    }

    /// False once the proxy is gone.
    fn admit(self: &Arc<Self>, client: TcpStream) -> bool {
        self.change(|state| {
            state.traffic.connections += 1;
            if !(state.refusing || state.dropped)
                && let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, state.target))
            {
                _ = (client.set_nodelay(true), server.set_nodelay(true));
                let link = Arc::new(Link { client, server });
                state.links.retain(|link| link.strong_count() > 0);
                state.links.push(Arc::downgrade(&link));
                self.clone().carry(link.clone(), true);
                self.clone().carry(link, false);
            }
            !state.dropped
        })
    }

    /// Reads in one thread and writes in another, so that a delay slows no stream. No bytes mean the end.
    fn carry(self: Arc<Self>, link: Arc<Link>, outward: bool) {
        let (queue, arrivals) = mpsc::sync_channel(16);
        let source = link.clone();
        thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            loop {
                let length = source.ends(outward).0.read(&mut buffer).unwrap_or(0);
                if queue.send((Instant::now(), buffer[..length].to_vec())).is_err() || length == 0 {
                    break;
                }
            }
        });
        thread::spawn(move || {
            for (arrival, bytes) in arrivals {
                let delay = self.lock().delay;
                thread::sleep(delay.saturating_sub(arrival.elapsed()));
                let (length, last) = self.pass(bytes.len() as u64, outward);
                let written = link.ends(outward).1.write_all(&bytes[..length as usize]);
                if last {
                    self.change(State::cut);
                } else if written.is_err() {
                    link.cut();
                }
            }
            _ = link.ends(outward).1.shutdown(Shutdown::Write);
        });
    }

    /// Waits out a hang. Gives how many of some bytes may pass, and whether the cut follows them.
    fn pass(&self, length: u64, outward: bool) -> (u64, bool) {
        self.change(|state| state.traffic.held += if state.hanging { length } else { 0 });
        let mut state = self.changed.wait_while(self.lock(), |state| state.hanging).expect("no holder panics");
        let allowance = if outward { None } else { state.allowance.take() };
        let (length, last) = (length.min(allowance.unwrap_or(length)), allowance.is_some_and(|left| left <= length));
        if let (Some(left), false) = (allowance, last) {
            state.allowance = Some(left - length);
        }
        *(if outward { &mut state.traffic.sent } else { &mut state.traffic.received }) += length;
        self.changed.notify_all();
        (length, last)
    }
}
