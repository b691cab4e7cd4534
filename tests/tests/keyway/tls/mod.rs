//! TLS, signing in, other sites' pages, and stored secrets.

mod clusters;
mod origins;
mod passwords;
mod reach;
mod sessions;
mod trust;

use std::path::Path;
use std::process::{Command, Output};

use keyway::blocking::Client;
use keyway_tests::{Node, PASSWORD, lines, program, repository};
use tempfile::TempDir;

/// The files of `tests/certificates.sh`.
struct Certificates(TempDir);

impl Certificates {
    fn make() -> Certificates {
        let folder = tempfile::tempdir().unwrap();
        succeeds(Command::new(repository("tests/certificates.sh")).arg(folder.path()));
        Certificates(folder)
    }

    /// Puts the folder's path for each `$`.
    fn fill(&self, text: &str) -> String {
        text.replace('$', &format!("{}/", self.0.path().display()))
    }

    /// A node with one of the certificates.
    fn node(&self, name: &str, more: &str) -> Node {
        let options = self.fill(&format!("--tls-cert ${name}.pem --tls-key ${name}.key {more}"));
        Node::start_with(&Vec::from_iter(options.split_whitespace()))
    }
}

#[track_caller]
fn succeeds(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// As OpenSSL writes it.
fn fingerprint(file: impl AsRef<Path>) -> String {
    let line =
        succeeds(Command::new("openssl").args(["x509", "-noout", "-fingerprint", "-sha256", "-in"]).arg(file.as_ref()));
    line.trim().rsplit_once('=').unwrap().1.into()
}

fn own_certificate(node: &Node) -> String {
    node.data_dir().join("tls-certificate.pem").display().to_string()
}

/// The option that trusts a node's own certificate.
fn pin(node: &Node) -> String {
    format!("tls_fingerprint={}", fingerprint(own_certificate(node)))
}

fn as_admin(hosts: &str, options: &str) -> String {
    format!("keyway://{hosts}/?user=admin&password={PASSWORD}&{options}")
}

/// The session's user once a query has been answered, or else the SQLSTATE and the message.
fn attempt(url: &str) -> String {
    let user = |client: Client| {
        assert_eq!(lines(&client, "SELECT 1"), ["1"]);
        client.server().user.clone()
    };
    Client::connect(url).map_or_else(|error| format!("{} {error}", error.state()), user)
}

#[track_caller]
fn assert_refused(url: &str, state: &str, words: &str) {
    let outcome = attempt(url);
    assert!(outcome.starts_with(state) && outcome.contains(words) && !outcome.contains(PASSWORD), "{url}: {outcome}");
}

/// The reply's head and body.
fn curl(arguments: &[&str]) -> String {
    succeeds(
        Command::new("curl").args(["-q", "--silent", "--show-error", "--include", "--noproxy", "*"]).args(arguments),
    )
}

fn status(reply: &str) -> &str {
    reply.split(' ').nth(1).unwrap()
}

/// Deploys the public `shop`, with 100 keys in `t`.
fn deploy_shop(node: &Node) {
    node.deploy(&shop(node));
}

fn shop(node: &Node) -> std::path::PathBuf {
    node.file("t.csv", "id\n".to_owned() + &String::from_iter((0..100).map(|id| format!("{id}\n"))));
    let table = "[tables.t]\nkey = ['id']\nfrom = 't.csv'";
    node.file("shop.toml", format!("name = 'shop'\npublic = true\npartitions = 4\nreplicas = 2\n{table}"))
}
