//! Connectors that run as programs of their own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::repository;

pub const TOKEN: &str = "connector-s3cret";

/// Dropping it kills the process.
pub struct Outside {
    process: Child,
    output: Receiver<String>,
    pub port: u16,
}

/// A script of the repository, run by the Python that has pyarrow. It may import the example connector.
pub fn python(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", r#". tests/python.sh && exec python "$@""#, "python", script]).current_dir(repository(""));
    command.env("PYTHONPATH", "examples/connectors").env("CONNECTOR_TOKEN", TOKEN);
    command
}

impl Outside {
    /// The command prints `listening on HOST:PORT` first.
    pub fn start(command: &mut Command) -> Outside {
        let started = command.env("CONNECTOR_TOKEN", TOKEN).stdout(Stdio::piped()).spawn();
        let mut process = started.unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
        let (lines, (sender, output)) =
            (BufReader::new(process.stdout.take().expect("it is piped")).lines(), channel());
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut outside = Outside { process, output, port: 0 };
        outside.port = outside.line().rsplit(':').next().and_then(|port| port.parse().ok()).expect("it has a port");
        outside
    }

    /// The next line that it prints.
    pub fn line(&self) -> String {
        self.output.recv_timeout(Duration::from_secs(120)).expect("the connector prints a line")
    }

    /// As a tablespace file defines it, under the name `c`.
    pub fn connection(&self) -> String {
        format!("[connections.c]\nurl = 'grpc://127.0.0.1:{}'\ntoken = '{TOKEN}'\n", self.port)
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
