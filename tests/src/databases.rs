//! Real PostgreSQL and MariaDB servers, which end with the test program however it ends.

use std::io::{BufRead, BufReader, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Once, OnceLock};

use crate::repository;

/// Who may do anything in every database, given the password.
pub const USER: &str = "keyway";
pub const PASSWORD: &str = "source-s3cret";

/// Runs the server's script once for each line that it reads. Its input ends with the program that started it.
const KEEPER: &str = r#"
folder=$1
shift
trap '' PIPE
while read -r action; do
    printf '%s\n' "$("$0" "$action" "$folder" "$@" 2>&1 </dev/null | tr '\n' ' ')"
done
"$0" stop "$folder"
rm -rf "$folder"
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MariaDb,
}

/// A private server. Dropping it stops the server and removes its files.
pub struct Server {
    pub kind: Kind,
    pub port: u16,
    folder: PathBuf,
    keeper: Child,
    user: Once,
}

/// One database of a server.
#[derive(Clone, Debug)]
pub struct Database {
    pub kind: Kind,
    pub port: u16,
    pub name: String,
}

impl Server {
    /// The one that all tests of this program share, started by the first.
    pub fn shared(kind: Kind) -> &'static Server {
        static SERVERS: [OnceLock<Server>; 2] = [const { OnceLock::new() }; 2];
        SERVERS[kind as usize].get_or_init(|| Server::start(kind, &[]))
    }

    /// For a test that stops its server, or needs options of the `postgres` or `mariadbd` program.
    pub fn start(kind: Kind, options: &[&str]) -> Server {
        let (script, thrift): (_, &[&str]) = match kind {
            Kind::Postgres => ("tests/postgres.sh", &["-c", "fsync=off", "-c", "max_connections=300"]),
            Kind::MariaDb => ("tests/mariadb.sh", &["--innodb-flush-log-at-trx-commit=0", "--max-connections=300"]),
        };
        let folder = tempfile::tempdir().expect("a temporary folder").keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", KEEPER]).arg(repository(script)).arg(&folder).args(thrift).args(options);
        // In a group of its own, it outlives the signal that ends the tests.
        keeper.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Server { kind, port: 0, folder, keeper: keeper.spawn().expect("sh runs"), user: Once::new() };
        server.resume();
        server
    }

    /// Ends the server at once, as a crash does. What was committed stays.
    pub fn stop(&mut self) {
        if self.kind == Kind::MariaDb {
            self.own_database().run("FLUSH ENGINE LOGS");
        }
        assert_eq!(self.ask("stop"), "");
    }

    /// Starts a stopped server again, on the same port and data.
    pub fn resume(&mut self) {
        let answer = self.ask("start");
        self.port = answer.parse().unwrap_or_else(|_| panic!("{answer}"));
    }

    /// It holds the server's Unix socket, which for MariaDB is named `socket`, and its `data`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A new, empty one. PostgreSQL's has the locale en-US, and MariaDB's has Debian's `utf8mb4_general_ci`.
    pub fn database(&self) -> Database {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let (own, name) = (self.own_database(), format!("test_{}", COUNT.fetch_add(1, Ordering::Relaxed)));
        self.user.call_once(|| {
            own.run(&match self.kind {
                // The stronger SCRAM is slow in a debug build.
                Kind::Postgres => {
                    format!("SET password_encryption = md5; CREATE USER {USER} SUPERUSER PASSWORD '{PASSWORD}'")
                }
                Kind::MariaDb => format!("GRANT ALL ON *.* TO {USER} IDENTIFIED BY '{PASSWORD}' WITH GRANT OPTION"),
            });
        });
        own.run(&match self.kind {
            Kind::Postgres => {
                format!("CREATE DATABASE {name} TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'")
            }
            Kind::MariaDb => format!("CREATE DATABASE {name} CHARACTER SET utf8mb4"),
        });
        Database { name, ..own }
    }

    /// The one that the server begins with. PostgreSQL's has the C collation.
    pub fn own_database(&self) -> Database {
        let name = if self.kind == Kind::Postgres { "postgres" } else { "mysql" };
        Database { kind: self.kind, port: self.port, name: name.into() }
    }

    fn ask(&mut self, action: &str) -> String {
        writeln!(self.keeper.stdin.as_mut().expect("it is piped"), "{action}").expect("the keeper runs");
        let mut answer = String::new();
        BufReader::new(self.keeper.stdout.as_mut().expect("it is piped")).read_line(&mut answer).expect("it is text");
        answer.trim().into()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // To wait closes its input first.
        _ = self.keeper.wait();
    }
}

impl Database {
    /// A new one on the shared server.
    pub fn new(kind: Kind) -> Database {
        Server::shared(kind).database()
    }

    pub fn postgres() -> Database {
        Database::new(Kind::Postgres)
    }

    pub fn mariadb() -> Database {
        Database::new(Kind::MariaDb)
    }

    /// For Keyway, with the user and the password.
    pub fn url(&self) -> String {
        self.url_through(self.port)
    }

    /// Through a proxy's port.
    pub fn url_through(&self, port: u16) -> String {
        let scheme = if self.kind == Kind::Postgres { "postgres" } else { "mysql" };
        format!("{scheme}://{USER}:{PASSWORD}@127.0.0.1:{port}/{}", self.name)
    }

    /// Runs a script of `psql` or `mariadb`, which must succeed. Gives a line for each row, with tabs between cells.
    pub fn run(&self, script: &str) -> String {
        self.try_run(script).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn try_run(&self, script: &str) -> Result<String, String> {
        let mut input = tempfile::tempfile().expect("a temporary file");
        input.write_all(script.as_bytes()).and_then(|()| input.rewind()).expect("the file is ours");
        let (program, options) = match self.kind {
            Kind::Postgres => ("psql", "-XqAt -F \t -v ON_ERROR_STOP=1 -U postgres"),
            Kind::MariaDb => ("mariadb", "--no-defaults -BNr --local-infile --default-character-set=utf8mb4 -u root"),
        };
        let mut client = Command::new(program);
        client.args(options.split(' ')).args(["--host=127.0.0.1", &format!("--port={}", self.port), &self.name]);
        let output = client.env("PGCLIENTENCODING", "UTF8").stdin(input).output().expect("the client is installed");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// Waits until a query gives this one value.
    pub fn wait_for(&self, query: &str, value: &str) {
        let deadline = std::time::Instant::now() + std::time::Duration::from_secs(120);
        while self.run(query).trim_end() != value {
            assert!(std::time::Instant::now() < deadline, "{query} never gave {value}");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
    }
}
