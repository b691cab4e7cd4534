//! Several `keyway serve` processes that form a cluster on loopback.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::proxy::Proxy;
use crate::{Node, PASSWORD, program};

pub const SECRET: &str = "the secret of a test's cluster";
const PATIENCE: Duration = Duration::from_secs(120);

/// Its nodes are named `n0`, `n1` and so on, and `cluster[i]` is a [`Node`]. Dropping it kills them.
pub struct Cluster {
    nodes: Vec<Node>,
    /// One for each node, if it is proxied. All that other nodes send to a node passes through its proxy.
    pub proxies: Vec<Proxy>,
    is_proxied: bool,
    options: Vec<String>,
}

impl Cluster {
    /// It returns once each node sees all of them up.
    pub fn start(count: usize) -> Cluster {
        Cluster::start_with(count, &[])
    }

    /// With more options of `keyway serve`, for every node.
    pub fn start_with(count: usize, options: &[&str]) -> Cluster {
        Cluster::form(count, options, false)
    }

    /// Each node advertises a proxy. [`Node::address`] leads past it.
    pub fn behind_proxies(count: usize, options: &[&str]) -> Cluster {
        Cluster::form(count, options, true)
    }

    fn form(count: usize, options: &[&str], is_proxied: bool) -> Cluster {
        let options = options.iter().map(ToString::to_string).collect();
        let mut cluster = Cluster { nodes: Vec::new(), proxies: Vec::new(), is_proxied, options };
        (0..count).for_each(|_| cluster.add(&[]));
        cluster.settle();
        cluster
    }

    /// Starts one more node, which joins the first, and does not wait for that.
    pub fn add(&mut self, more: &[&str]) {
        let mut options = vec!["--name".into(), format!("n{}", self.nodes.len())];
        if !self.nodes.is_empty() {
            options.extend(["--join".into(), self.advertised(0)]);
        }
        let address = reserve();
        if self.is_proxied {
            let proxy = Proxy::to(address.rsplit_once(':').and_then(|(_, port)| port.parse().ok()).expect("a port"));
            options.extend(["--advertise".into(), proxy.address()]);
            self.proxies.push(proxy);
        }
        let options = options.iter().chain(&self.options).map(String::as_str).chain(more.iter().copied());
        self.nodes.push(Node::start_as(Cluster::command(), &address, &Vec::from_iter(options)));
    }

    /// The program, with the secret in its environment.
    pub fn command() -> Command {
        let mut command = Command::new(program());
        command.env("KEYWAY_CLUSTER_SECRET", SECRET);
        command
    }

    /// The address at which the others know a node.
    pub fn advertised(&self, node: usize) -> String {
        self.proxies.get(node).map_or_else(|| self.nodes[node].address.clone(), Proxy::address)
    }

    /// With every node's address, and the administrator's credentials.
    pub fn admin_url(&self, tablespace: &str) -> String {
        let hosts = Vec::from_iter((0..self.len()).map(|node| self.advertised(node))).join(",");
        format!("keyway://{hosts}/{tablespace}?user=admin&password={PASSWORD}")
    }

    pub fn node(&mut self, node: usize) -> &mut Node {
        &mut self.nodes[node]
    }

    /// With `SIGKILL`.
    pub fn kill(&mut self, node: usize) {
        self.nodes[node].kill();
    }

    /// Kills a node if it still runs, starts it on the same port and data, and waits until it serves.
    pub fn restart(&mut self, node: usize) {
        self.nodes[node].restart_as(Cluster::command());
        self.nodes[node].await_health();
    }

    /// With `SIGSTOP`: its connections stay open, and nothing answers.
    pub fn pause(&self, node: usize) {
        self.nodes[node].signal("STOP");
        // Each thread stops only when it is next scheduled.
        let is_stopped = |thread: std::fs::DirEntry| {
            std::fs::read_to_string(thread.path().join("status")).ok().is_none_or(|status| status.contains("State:\tT"))
        };
        let threads = || std::fs::read_dir(format!("/proc/{}/task", self.nodes[node].pid())).expect("the node runs");
        eventually("the node has stopped", || threads().flatten().all(is_stopped));
    }

    pub fn resume(&self, node: usize) {
        self.nodes[node].signal("CONT");
    }

    /// Waits until each node sees all of them up.
    pub fn settle(&self) {
        for viewer in 0..self.len() {
            self.nodes[viewer].await_health();
            eventually("all nodes are up", || self.nodes[viewer].states() == vec!["up"; self.len()]);
        }
    }

    /// Waits until one node sees another as `up`, `down`, `catching up` or `draining`.
    pub fn await_state(&self, viewer: usize, node: usize, state: &str) {
        let is_so = |member: &Value| member["name"] == format!("n{node}") && member["state"] == state;
        eventually(&format!("n{viewer} sees n{node} {state}"), || self.nodes[viewer].members().iter().any(is_so));
    }
}

impl Deref for Cluster {
    type Target = [Node];

    fn deref(&self) -> &[Node] {
        &self.nodes
    }
}

impl Node {
    /// The status code and body of `GET /health`.
    pub fn health(&self) -> (u16, String) {
        self.get("/health", "")
    }

    pub fn await_health(&self) {
        eventually("the node is ready", || self.health().0 == 200);
    }

    /// What `keyway status` shows, as JSON.
    pub fn status(&self) -> Value {
        let (code, body) = self.get("/v1/admin/status", &format!("admin:{PASSWORD}@"));
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).expect("the status is JSON")
    }

    /// By name, each with `name`, `address`, `state` and `partitions`.
    pub fn members(&self) -> Vec<Value> {
        self.status()["members"].as_array().expect("a status has members").clone()
    }

    /// Of its members, by name.
    pub fn states(&self) -> Vec<String> {
        self.members().iter().filter_map(|member| Some(member["state"].as_str()?.into())).collect()
    }

    /// Runs `keyway serve`, which must end by itself in failure, and gives its last line.
    pub fn refusal(mut command: Command, data_dir: &std::path::Path, options: &[&str]) -> String {
        command.args(["serve", "--data-dir"]).arg(data_dir).args(options).env("KEYWAY_ADMIN_PASSWORD", PASSWORD);
        if !options.contains(&"--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("the program runs");
        let deadline = Instant::now() + PATIENCE;
        while process.try_wait().expect("it was started").is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        _ = process.kill();
        assert!(process.wait().expect("it was started").code().is_some_and(|code| code > 0), "it was not refused");
        let log = BufReader::new(process.stderr.take().expect("it is piped")).lines().map_while(Result::ok);
        log.filter(|line| line.starts_with("error")).last().unwrap_or_default()
    }

    fn get(&self, path: &str, credentials: &str) -> (u16, String) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let mut reply = agent.get(format!("http://{credentials}{}{path}", self.address)).call().expect("it listens");
        (reply.status().as_u16(), reply.body_mut().with_config().read_to_string().expect("the reply is text"))
    }
}

/// Waits until something is so.
#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came to be that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// A free address below the ports that the system hands out, so that nothing takes it while its node is down.
pub(crate) fn reserve() -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + (std::process::id().wrapping_mul(397).wrapping_add(TAKEN.fetch_add(1, Ordering::Relaxed))) % 22_000;
    let mut addresses = std::iter::repeat_with(|| format!("127.0.0.1:{}", next())).take(22_000);
    addresses.find(|address| std::net::TcpListener::bind(address).is_ok()).expect("a free port")
}
