//! Databases of a real MongoDB on loopback. The tests of a program share one server.

use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mongodb::bson::{Document, doc};
use mongodb::{Client, Database};
use tokio::runtime::Runtime;

use crate::databases::{PASSWORD, USER};
use crate::repository;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads start"));
static SERVER: LazyLock<Server> = LazyLock::new(|| (0..3).find_map(|_| Server::start()).expect("MongoDB starts"));

struct Server {
    port: u16,
    client: Client,
    /// It stops the server when this program ends.
    _keeper: Child,
}

/// Runs a call of the client.
pub fn wait<F: IntoFuture>(call: F) -> F::Output {
    RUNTIME.block_on(async { call.await })
}

impl Server {
    /// `None` if another program took its port first.
    fn start() -> Option<Server> {
        let script = repository("tests/mongodb.sh");
        assert!(Command::new(&script).status().expect("sh runs").success(), "the tests need MongoDB");
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let port =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr()).expect("a free port").port();
        let mut keeper = Command::new(script);
        // In a group of its own, it outlives the signal that ends the tests.
        keeper.arg(folder).arg(port.to_string()).process_group(0).stdin(Stdio::piped());
        #[expect(clippy::zombie_processes, reason = "it ends after the tests")]
        let keeper = keeper.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh runs");
        let connect = |login: &str| {
            let url =
                format!("mongodb://{login}127.0.0.1:{port}/?serverSelectionTimeoutMS=120000&heartbeatFrequencyMS=500");
            wait(Client::with_uri_str(url)).expect("the URL is valid")
        };
        let user = doc! { "createUser": USER, "pwd": PASSWORD, "roles": ["root"] };
        wait(connect("").database("admin").run_command(user)).ok()?;
        Some(Server { port, client: connect(&format!("{USER}:{PASSWORD}@")), _keeper: keeper })
    }
}

/// An empty database.
pub struct Mongo {
    pub database: Database,
    pub port: u16,
}

impl Mongo {
    pub fn empty() -> Mongo {
        static MADE: AtomicU32 = AtomicU32::new(0);
        Mongo { database: SERVER.client.database(&format!("db{}", MADE.fetch_add(1, Relaxed))), port: SERVER.port }
    }

    pub fn url(&self) -> String {
        format!("mongodb://{USER}:{PASSWORD}@127.0.0.1:{}/{}?authSource=admin", self.port, self.database.name())
    }

    pub fn insert(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        wait(self.database.collection::<Document>(collection).insert_many(documents)).expect("the documents are valid");
    }

    #[track_caller]
    pub fn run(&self, command: Document) -> Document {
        wait(self.database.run_command(command)).expect("the command is valid")
    }

    /// How many statements and open cursors it has.
    pub fn activity(&self) -> usize {
        let own = doc! { "$match": { "ns": { "$regex": format!("^{}\\.", self.database.name()) } } };
        let pipeline = [doc! { "$currentOp": { "allUsers": true, "idleCursors": true } }, own];
        wait(async {
            futures::StreamExt::count(SERVER.client.database("admin").aggregate(pipeline).await.expect("it runs")).await
        })
    }
}
