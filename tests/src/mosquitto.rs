//! A real Mosquitto on a free loopback port, and its own clients.

use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::eventually;

/// `mosquitto_pub` ends early once the numbers of its messages wrap around.
const LINES_AT_ONCE: usize = 20_000;

/// Dropping it kills the process.
pub struct Mosquitto {
    process: Child,
    pub port: u16,
    folder: TempDir,
}

pub fn free_port() -> u16 {
    crate::cluster::reserve().parse::<SocketAddr>().expect("it is an address").port()
}

impl Mosquitto {
    /// It takes anyone, and queues any number of messages.
    pub fn start() -> Mosquitto {
        Mosquitto::start_with("")
    }

    /// With more lines of configuration, such as those of another listener.
    pub fn start_with(more: &str) -> Mosquitto {
        let (folder, port) = (tempfile::tempdir().expect("a temporary folder"), free_port());
        // Only root changes its user, and would then be locked out of the folder.
        let configuration = format!(
            "user root\nper_listener_settings true\nlog_dest none\nmax_queued_messages 0\nset_tcp_nodelay true\n\
             persistence true\npersistence_location {}/\nlistener {port} 127.0.0.1\nallow_anonymous true\n{more}\n",
            folder.path().display()
        );
        std::fs::write(folder.path().join("mosquitto.conf"), configuration).expect("the folder is ours");
        Mosquitto { process: serve(&folder, port), port, folder }
    }

    /// It saves its sessions and their messages.
    pub fn stop(&mut self) {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM).expect("it runs");
        self.process.wait().expect("it was started");
    }

    pub fn resume(&mut self) {
        self.process = serve(&self.folder, self.port);
    }

    /// Where it saves them.
    pub fn database(&self) -> PathBuf {
        self.folder.path().join("mosquitto.db")
    }

    pub fn url(&self) -> String {
        format!("mqtt://127.0.0.1:{}", self.port)
    }

    /// `mosquitto_pub` or `mosquitto_sub`, for a topic and with QoS 1.
    pub fn client(&self, program: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-V", "5", "-q", "1", "--nodelay", "-t", topic]);
        command
    }

    /// Returns once the broker has acknowledged it.
    pub fn publish(&self, topic: &str, payload: impl AsRef<[u8]>) {
        self.send(topic, "-s", payload.as_ref());
    }

    /// Each is a message of one line.
    pub fn publish_all(&self, topic: &str, payloads: impl IntoIterator<Item = impl ToString>) {
        let lines = Vec::from_iter(payloads.into_iter().map(|payload| payload.to_string() + "\n"));
        lines.chunks(LINES_AT_ONCE).for_each(|lines| self.send(topic, "-l", lines.concat().as_bytes()));
    }

    fn send(&self, topic: &str, way: &str, input: &[u8]) {
        let publisher = self.client("mosquitto_pub", topic).arg(way).stdin(Stdio::piped()).spawn();
        let mut publisher = publisher.expect("mosquitto-clients is installed");
        publisher.stdin.take().expect("it is piped").write_all(input).expect("it reads");
        assert!(publisher.wait().expect("it was started").success());
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn serve(folder: &TempDir, port: u16) -> Child {
    let process = Command::new("/usr/sbin/mosquitto").arg("-c").arg(folder.path().join("mosquitto.conf")).spawn();
    let process = process.expect("mosquitto is installed");
    eventually("Mosquitto listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    process
}
