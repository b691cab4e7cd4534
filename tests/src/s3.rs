//! Buckets of a real S3-compatible server on loopback, which checks signatures. The tests of a program share one.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::repository;

pub const ACCESS_KEY_ID: &str = "test-key-id";
pub const SECRET_ACCESS_KEY: &str = "test-secret-key";

static SERVER: LazyLock<Server> = LazyLock::new(|| (0..3).find_map(|_| Server::start()).expect("SeaweedFS starts"));

struct Server {
    port: u16,
    upload_port: u16,
    /// It stops the server when this program ends.
    _keeper: Child,
}

impl Server {
    /// `None` if another program took one of its ports first.
    fn start() -> Option<Server> {
        let script = repository("tests/s3.sh");
        assert!(Command::new(&script).status().expect("sh runs").success(), "the tests need SeaweedFS");
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let credentials = [json!({ "accessKey": ACCESS_KEY_ID, "secretKey": SECRET_ACCESS_KEY })];
        let keys = json!({ "identities": [
            { "name": "tests", "credentials": credentials, "actions": ["Read", "List"] },
            { "name": "anonymous", "actions": ["Read:public*", "List:public*"] },
        ] });
        std::fs::write(folder.join("keys.json"), keys.to_string()).expect("the folder is writable");
        let listeners = [(); 8].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port"));
        let ports = listeners.map(|listener| listener.local_addr().expect("it is bound").port());
        let mut keeper = Command::new(script);
        keeper.arg(folder).args(ports.map(|port| port.to_string()));
        // In a group of its own, it outlives the signal that ends the tests.
        keeper.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let server = Server { port: ports[0], upload_port: ports[1], _keeper: keeper.spawn().expect("sh runs") };
        let (started, probe) = (Instant::now(), format!("http://127.0.0.1:{}/public/ready", server.port));
        while !(server.put("public", "ready", b"yes") && ureq::get(&probe).call().is_ok()) {
            if started.elapsed() > Duration::from_secs(90) {
                return None;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Some(server)
    }

    fn put(&self, bucket: &str, key: &str, content: &[u8]) -> bool {
        let escaped = |byte| if byte == b'/' { "/".into() } else { format!("%{byte:02X}") };
        let url = format!(
            "http://127.0.0.1:{}/buckets/{bucket}/{}",
            self.upload_port,
            String::from_iter(key.bytes().map(escaped))
        );
        ureq::put(url).send(content).is_ok()
    }
}

pub struct Bucket {
    pub name: String,
    pub port: u16,
}

impl Bucket {
    pub fn private() -> Bucket {
        Bucket::new("private")
    }

    /// One that anyone may read.
    pub fn public() -> Bucket {
        Bucket::new("public")
    }

    fn new(kind: &str) -> Bucket {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Bucket { name: format!("{kind}-{}", MADE.fetch_add(1, Relaxed)), port: SERVER.port }
    }

    /// Stores an object, or replaces it.
    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) {
        assert!(SERVER.put(&self.name, key, content.as_ref()), "{key} was not stored");
    }

    /// The keys of a connection to a prefix, as lines of TOML.
    pub fn connection(&self, prefix: &str) -> String {
        self.connection_through(self.port, prefix)
    }

    /// The same, for a proxy's port.
    pub fn connection_through(&self, port: u16, prefix: &str) -> String {
        format!(
            "url = 's3://{}/{prefix}'\nendpoint = 'http://127.0.0.1:{port}'\nregion = 'us-east-1'\n\
             access_key_id = '{ACCESS_KEY_ID}'\nsecret_access_key = '{SECRET_ACCESS_KEY}'\n",
            self.name
        )
    }
}
