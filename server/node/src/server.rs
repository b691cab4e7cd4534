//! A running node: its listener, its upkeep and its shutdown.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use keyway_catalog::definition::NodeSettings;
use keyway_catalog::{Catalog, Users};
use keyway_cluster::{Cluster, ClusterOptions, Federation, Stages};
use keyway_engine::{Engine, EngineOptions, Policy, Session, sources_runtime};
use keyway_protocol::{Error, Result, SqlState};
use keyway_tls::Fingerprint;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::allocator::give_memory_back;
use crate::door::converse;
use crate::limits::{Limits, Logs};
use crate::node::{Node, SHUTDOWN_GRACE};
use crate::tls::{Tls, TlsOptions};
use crate::{http, init};

/// Besides the one that each connection has while it is at work.
const SPARE_THREADS: usize = 512;
const IDLE_THREAD: Duration = Duration::from_secs(2);
/// The kernel probes a client that has been silent for so long, and then at this pace, to find if its machine has gone.
const PROBE_AFTER: Duration = Duration::from_secs(60);
const PROBE_EVERY: Duration = Duration::from_secs(10);

pub(crate) const LISTEN: &str = "127.0.0.1:4412";
pub(crate) const NAME: &str = "keyway";
pub(crate) const PLAN_CACHE: usize = 2048;
pub(crate) const DBLINK_CIDS: &str = "/usr/local/etc/dblink.cids";

pub struct ServerOptions {
    pub listen: String,
    /// Bytes for all running queries.
    pub memory: usize,
    /// How many plans to keep.
    pub plan_cache: usize,
    /// Each a name and its value, for live tables' `node_constants`.
    pub constants: Vec<(String, String)>,
    pub dblink_cids: PathBuf,
    /// Without one, the stored password stays, or the first start generates one.
    pub admin_password: Option<String>,
    /// A script to run before the first client is taken, unless one has run to its end in this data folder.
    pub init: Option<PathBuf>,
    pub tls: TlsOptions,
    /// Limits what users see of tables, beside the policies of tablespace files.
    pub policy: Option<Arc<dyn Policy>>,
    pub limits: Limits,
    /// A node within another program writes the slow-query and audit logs, and leaves its own log to `tracing`.
    pub logs: Logs,
    /// If its `advertise` is empty, that is the address that the node listens on.
    pub cluster: ClusterOptions,
}

impl ServerOptions {
    /// Those of `keyway serve --data-dir`, but nothing is taken from the environment.
    pub fn new(data_dir: impl Into<PathBuf>) -> ServerOptions {
        let (advertise, secret, join, discover, hosts, constants, admin_password, init) = Default::default();
        let (data_dir, name) = (data_dir.into(), NAME.into());
        let (heartbeat, repair_after) = (Duration::from_millis(500), Duration::from_secs(300));
        let cluster =
            ClusterOptions { data_dir, name, advertise, secret, join, discover, hosts, heartbeat, repair_after };
        let (listen, dblink_cids) = (LISTEN.into(), DBLINK_CIDS.into());
        ServerOptions {
            listen,
            memory: 2 << 30,
            plan_cache: PLAN_CACHE,
            constants,
            dblink_cids,
            admin_password,
            init,
            tls: TlsOptions::default(),
            policy: None,
            limits: Limits::default(),
            logs: Logs::default(),
            cluster,
        }
    }
}

/// It has a runtime of its own, so it is started and stopped outside asynchronous code.
pub(crate) struct Running {
    runtime: Runtime,
    node: Arc<Node>,
    address: SocketAddr,
    _closing: Closing,
}

/// The engine and the cluster refer to each other, so neither is dropped with the node.
struct Closing(Arc<Engine>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Running {
    pub fn start(options: ServerOptions) -> Result<Running> {
        let ServerOptions {
            listen,
            memory,
            plan_cache,
            constants,
            dblink_cids,
            admin_password,
            init,
            tls,
            policy,
            limits,
            logs,
            mut cluster,
        } = options;
        let catalog = Arc::new(Catalog::open(&cluster.data_dir, &cluster.name)?);
        let users = Arc::new(Users::open(&cluster.data_dir, admin_password.as_deref())?);
        // The catalog holds the folder's lock, so whatever is spilled there is a dead node's.
        let spill_folder = cluster.data_dir.join("spill");
        _ = std::fs::remove_dir_all(&spill_folder);
        let max_spill = match limits.max_spill {
            Some(bytes) => bytes as u64,
            None => catalog.free_space()? / 2,
        };
        let (own_folder, data_dir) = (cluster.data_dir.join("catalog"), cluster.data_dir.clone());

        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_name("keyway")
            .thread_stack_size(Session::STACK)
            .max_blocking_threads(limits.max_connections + SPARE_THREADS)
            .thread_keep_alive(IDLE_THREAD)
            .build()
            .map_err(|cause| Error::io("cannot start threads", cause))?;
        let (listener, address) =
            runtime.block_on(bind(&listen)).map_err(|cause| Error::io(format!("cannot listen on {listen}"), cause))?;
        if cluster.advertise.is_empty() {
            if cluster.secret.is_some() && address.ip().is_unspecified() {
                let message = format!("other nodes cannot dial {address}: name this node's address with --advertise");
                return Err(SqlState::BAD_CONFIGURATION.error(message));
            }
            cluster.advertise = address.to_string();
        }
        let tls = Arc::new(Tls::open(tls, &data_dir, address, [&listen, &cluster.advertise])?);
        let cluster = runtime.block_on(Cluster::start(cluster, catalog.clone(), users.clone()))?;
        tls.announce(&cluster);
        runtime.spawn(tls.clone().follow_renewals(cluster.clone()));
        let engine = Engine::new(
            catalog,
            users.clone(),
            EngineOptions {
                node: cluster.name().into(),
                memory,
                query_memory: limits.query_memory.unwrap_or(memory / 4 * 3),
                max_spill,
                max_queries: limits.max_queries,
                slow_query: logs.slow_query,
                logs: logs.files(&data_dir),
                spill_folder,
                own_folder,
                constants,
                plan_cache,
                dblink_cids,
            },
        )?;
        let closing = Closing(engine.clone());
        policy.into_iter().for_each(|policy| engine.govern(policy));
        Stages::join(&cluster, &engine);
        let federation = Federation::join(&cluster, &engine, runtime.handle())?;
        if let Some(script) = init {
            let engine = engine.clone();
            let ran = runtime.block_on(runtime.spawn_blocking(move || init::run(&script, &data_dir, &engine)));
            ran.map_err(|cause| SqlState::INTERNAL.error(cause.to_string()))??;
        }
        let node = Arc::new(Node::new(engine, cluster, federation, users, tls, limits)?);
        node.tasks.spawn_on(accept(listener, http::routes(&node), node.clone()), runtime.handle());
        runtime.spawn(let_go(node.clone()));
        let sampled = node.clone();
        runtime.spawn(async move { sampled.history.keep(&sampled.engine, &sampled.gate).await });
        let runtimes = [runtime.handle().clone(), node.engine.workers()];
        give_memory_back(move || runtimes.iter().cloned().chain(sources_runtime()).collect(), node.shutdown.clone());
        let (cluster, running) = (node.cluster.clone(), Running { runtime, node, address, _closing: closing });
        running.follow_settings(move |settings| {
            cluster.configure(settings).unwrap_or_else(|error| tracing::warn!("{error}"))
        });
        Ok(running)
    }

    /// Calls a function with the node's settings, at once and whenever they change.
    pub fn follow_settings(&self, follow: impl Fn(Arc<NodeSettings>) + Send + 'static) {
        let (mut own, mut known) = (self.node.engine.own().watch(), None);
        own.mark_changed();
        self.runtime.spawn(async move {
            while own.changed().await.is_ok() {
                let settings = own.borrow_and_update().settings.clone();
                if known.replace(settings.clone()).is_none_or(|known| known != settings) {
                    follow(settings);
                }
            }
        });
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.node.tls.fingerprint()
    }

    /// Serves until `SIGINT` or `SIGTERM`. `ready` is called once those are caught.
    pub fn serve_until_signal(self, ready: impl FnOnce()) -> Result<()> {
        self.serve_until(async {
            let catch = |kind| signal(kind).map_err(|cause| Error::io("cannot catch signals", cause));
            let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
            ready();
            tokio::select! {
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
            }
        })
    }

    /// Serves until `end`, or until the cluster refuses the node, and then stops.
    pub fn serve_until(self, end: impl Future<Output = Result<()>>) -> Result<()> {
        let outcome = self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = end => outcome,
                reason = self.node.cluster.expelled() => Err(reason),
            }
        });
        self.stop();
        outcome
    }

    /// Takes no new work, gives running queries a few seconds to end, and fails those that remain.
    fn stop(self) {
        tracing::info!("stopping");
        self.node.begin_shutdown();
        let last_words = Duration::from_secs(1);
        _ = self
            .runtime
            .block_on(async { tokio::time::timeout(SHUTDOWN_GRACE + last_words, self.node.tasks.wait()).await });
        self.runtime.shutdown_timeout(last_words);
    }
}

async fn bind(listen: &str) -> std::io::Result<(TcpListener, SocketAddr)> {
    let address = tokio::net::lookup_host(listen).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted sockets inherit these. Keep-alive ends the sessions of clients whose machine has gone.
    socket.set_nodelay(true)?;
    SockRef::from(&socket).set_tcp_keepalive(&TcpKeepalive::new().with_time(PROBE_AFTER).with_interval(PROBE_EVERY))?;
    socket.bind(address)?;
    let address = socket.local_addr()?;
    Ok((socket.listen(4096)?, address))
}

async fn accept(listener: TcpListener, routes: Router, node: Arc<Node>) {
    while let Some(accepted) = node.shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, from)) => {
                let visit = node.gate.enter(from);
                let (evicted, conversation) =
                    (visit.evicted.clone(), converse(stream, visit, routes.clone(), node.clone()));
                node.tasks.spawn(evicted.run_until_cancelled_owned(conversation));
            }
            Err(cause) => {
                // Most likely descriptors have run out, and trying again at once would spin.
                tracing::warn!("cannot accept a connection: {cause}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Without queries the engine would hold on to retired versions, and so to their files on every node.
async fn let_go(node: Arc<Node>) {
    loop {
        tokio::time::sleep(node.cluster.heartbeat()).await;
        node.engine.refresh();
    }
}
