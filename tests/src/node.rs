//! The real `keyway` program, run as a user would.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use keyway::blocking::Client;
use tempfile::TempDir;

pub const PASSWORD: &str = "test-password";

/// The program that `cargo build --bin keyway` left beside the tests.
pub fn program() -> PathBuf {
    let test = std::env::current_exe().expect("a test has a path");
    let found = test.ancestors().map(|folder| folder.join("keyway")).find(|path| path.is_file());
    found.expect("build the program first: cargo build --workspace --bin keyway")
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A `keyway serve` on a free loopback port, with a folder of its own. Dropping it kills the process.
pub struct Node {
    process: Child,
    /// `host:port`.
    pub address: String,
    listen: String,
    options: Vec<String>,
    folder: TempDir,
}

impl Node {
    pub fn start() -> Node {
        Node::start_with(&[])
    }

    /// With more options of `keyway serve`.
    pub fn start_with(options: &[&str]) -> Node {
        Node::start_as(Command::new(program()), "127.0.0.1:0", options)
    }

    /// Through a command that may set the environment, and on an address that a restart takes again.
    pub fn start_as(command: Command, listen: &str, options: &[&str]) -> Node {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let options: Vec<String> = options.iter().map(ToString::to_string).collect();
        let (process, address) = serve(command, listen, &folder.path().join("data"), &options);
        Node { process, address, listen: listen.into(), options, folder }
    }

    /// Kills the process with `SIGKILL`, if it still runs, and starts another on the same data and a new port.
    pub fn restart(&mut self) {
        self.restart_as(Command::new(program()));
    }

    /// Like [`Self::restart`], through a command that runs the program with the arguments that it is given.
    pub fn restart_as(&mut self, command: Command) {
        self.kill();
        (self.process, self.address) = serve(command, &self.listen, &self.data_dir(), &self.options);
    }

    /// Like [`Self::restart_as`], and with other options from now on.
    pub fn restart_with(&mut self, command: Command, options: &[&str]) {
        self.options = options.iter().map(ToString::to_string).collect();
        self.restart_as(command);
    }

    pub fn kill(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &self.pid().to_string()]).status();
        assert!(sent.expect("sh runs").success());
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait().expect("the node was started")
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// A figure of the kernel's about the process, such as `RssAnon` in kilobytes, or `Threads`.
    pub fn figure(&self, name: &str) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).expect("Linux tells of a process");
        let figure = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok());
        figure.expect("the kernel has such a figure")
    }

    /// One request over HTTP/1.1, as the administrator. It is a `POST` if it has a body.
    pub fn request(&self, path: &str, body: Option<&str>) -> (u16, String) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let url = format!("http://admin:{PASSWORD}@{}{path}", self.address);
        let reply = body.map_or_else(|| agent.get(&url).call(), |body| agent.post(&url).send(body));
        let mut reply = reply.expect("the node listens");
        (reply.status().as_u16(), reply.body_mut().read_to_string().expect("the reply is text"))
    }

    /// The value of a metric, which is named with its labels; 0 if there is none.
    pub fn metric(&self, name: &str) -> f64 {
        let (status, text) = self.request("/metrics", None);
        assert_eq!(status, 200, "{text}");
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or_default()
    }

    pub fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    /// Writes a file into a scratch folder that goes with the node.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join("input").join(name);
        std::fs::create_dir_all(path.parent().expect("it is in a folder")).expect("the folder is ours");
        std::fs::write(&path, content).expect("the folder is ours");
        path
    }

    /// Without credentials.
    pub fn url(&self, tablespace: &str) -> String {
        format!("keyway://{}/{tablespace}", self.address)
    }

    /// With the administrator's credentials. Its sessions go to no other node of a cluster.
    pub fn admin_url(&self, tablespace: &str) -> String {
        format!("{}?user=admin&password={PASSWORD}&direct=false", self.url(tablespace))
    }

    pub fn connect(&self, tablespace: &str) -> Client {
        Client::connect(&self.admin_url(tablespace)).expect("the node takes sessions")
    }

    /// The program, with the administrator's credentials in its environment.
    pub fn command(&self) -> Command {
        let mut command = Command::new(program());
        command.env("KEYWAY_USER", "admin").env("KEYWAY_PASSWORD", PASSWORD);
        command
    }

    /// Runs `keyway ARGUMENTS --url …`.
    pub fn administer(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).args(["--url", &self.url("")]).output().expect("the program runs")
    }

    /// Deploys a tablespace file, which must succeed.
    pub fn deploy(&self, file: &Path) {
        let output = self.administer(&["deploy", &file.to_string_lossy()]);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

fn serve(mut command: Command, listen: &str, data_dir: &Path, options: &[String]) -> (Child, String) {
    command.args(["serve", "--listen", listen, "--data-dir"]).arg(data_dir).args(options);
    if command.get_envs().all(|(name, _)| name != "KEYWAY_ADMIN_PASSWORD") {
        command.env("KEYWAY_ADMIN_PASSWORD", PASSWORD);
    }
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().expect("the program runs");
    // Through this thread, the log is shown only for a test that fails.
    let log = BufReader::new(process.stderr.take().expect("it is piped"));
    std::thread::spawn(|| log.lines().map_while(Result::ok).for_each(|line| eprintln!("node: {line}")));
    let mut line = String::new();
    BufReader::new(process.stdout.take().expect("it is piped")).read_line(&mut line).expect("its output is text");
    let (_, address) = line.trim_end().rsplit_once("listening on ").expect("the node starts");
    (process, address.into())
}
