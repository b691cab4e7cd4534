//! URLs, passwords and TLS.

use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use keyway_protocol::{Result, SqlState};
use keyway_tests::databases::{Database, Kind, PASSWORD, Server, USER};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::sessions::assert_cancels;
use super::{KINDS, Remote, query};
use crate::{Folder, assert_refused};

async fn ask(url: &str, properties: &str, sql: &str) -> Result<String> {
    Ok(Remote::open(url, properties)?.read(query(sql)).await?.concat())
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for (url, word) in [
        ("postgres://u:12/s3cret@localhost/d", "%2F"),
        ("postgres://u:s3cret/x@localhost/d", "%2F"),
        ("mysql://u:12#s3cret@localhost/d", "%23"),
        ("mysql://u:12?s3cret@localhost/d", "%3F"),
        ("mysql://u@localhost/d?password=a&s3cret", "unknown parameter"),
        ("mysql://u:s3cret%ff@localhost/d", "not text"),
        ("mysql://:s3cret@localhost/d", "name a user"),
        ("postgres:s3cret", "must be like"),
        ("postgres://u:s3cret@localhost/d?sslmode=maybe", "verify-full"),
        ("postgres://u:s3cret@localhost/d?sslmode=verify-ca", "sslrootcert"),
        ("postgres://u:s3cret@localhost/d?port=99999", "port"),
    ] {
        let error = assert_refused(Remote::open(url, "").map(drop), &[word]);
        assert!(!format!("{error:?}").contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn a_password_comes_from_the_url_or_a_file_that_may_change() {
    for database in KINDS.map(Database::new) {
        let (Database { port, name, .. }, is_postgres) = (&database, database.kind == Kind::Postgres);
        database.run(&match is_postgres {
            true => format!("SET password_encryption = 'scram-sha-256'; CREATE USER {name} PASSWORD 'p@/ +é'"),
            false => format!("GRANT SELECT ON {name}.* TO {name} IDENTIFIED BY 'p@/ +é'"),
        });
        let scheme = if is_postgres { "postgresql" } else { "mariadb" };
        let url = format!("{scheme}://{name}:p%40%2F%20+%C3%A9@127.0.0.1:{port}/{name}");
        assert_eq!(ask(&url, "", "SELECT 1").await.unwrap(), "1");

        let folder = Folder::new().with("secret", "wrong-one");
        let properties = format!("user = '{name}'\npassword_file = '{}'", folder.0.path().join("secret").display());
        let remote = Remote::open(&format!("{scheme}://127.0.0.1:{port}/{name}"), &properties).unwrap();
        let error = assert_refused(remote.pass("SELECT 1").await, &["cannot connect", name, "password"]);
        assert!(error.state() == SqlState::SOURCE_UNAVAILABLE && !error.message().contains("wrong-one"));
        let _folder = folder.with("secret", "p@/ +é\n");
        assert_eq!(remote.read(query("SELECT 1")).await.unwrap(), ["1"]);
    }
}

#[tokio::test]
async fn a_unix_socket_may_stand_for_the_host() {
    for Database { kind, port, name } in KINDS.map(Database::new) {
        let folder = Server::shared(kind).folder().display();
        let url = match kind {
            Kind::Postgres => format!("postgres://{USER}:{PASSWORD}@/{name}?host={folder}&port={port}"),
            Kind::MariaDb => format!("mysql://{USER}:{PASSWORD}@localhost/{name}?socket={folder}/socket"),
        };
        assert_eq!(ask(&url, "", "SELECT 1").await.unwrap(), "1");
    }
}

#[tokio::test]
async fn only_a_host_that_is_plainly_local_goes_without_tls() {
    for database in KINDS.map(Database::new) {
        let url = database.url();
        assert_eq!(ask(&url, "sslmode = 'prefer'", "SELECT 1").await.unwrap(), "1");
        assert_refused(ask(&url, "sslmode = 'require'", "SELECT 1").await, &["offers no TLS"]);
        // Only the resolver knows that this name is the loopback address.
        let named = url.replace("127.0.0.1", "127.1");
        assert_refused(ask(&named, "", "SELECT 1").await, &["offers no TLS", "sslmode"]);
        assert_eq!(ask(&named, "sslmode = 'disable'", "SELECT 1").await.unwrap(), "1");
    }
}

/// An authority, a stranger, and the certificates that the first gave to `localhost` and to the user.
fn certificates() -> Folder {
    let named = |name: &str| {
        let mut parameters = CertificateParams::new([name.into()]).unwrap();
        parameters.distinguished_name.push(DnType::CommonName, name);
        parameters
    };
    let [authority, stranger] = ["authority", "stranger"].map(|name| {
        let mut parameters = named(name);
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
    });
    let mut folder = Folder::new().with("authority", authority.pem()).with("stranger", stranger.pem());
    for name in ["localhost", USER] {
        let key = KeyPair::generate().unwrap();
        let certificate = named(name).signed_by(&key, &authority).unwrap();
        folder = folder.with(name, certificate.pem()).with(&format!("{name}.key"), key.serialize_pem());
    }
    // PostgreSQL runs as the owner of its data, and wants a key that no one else can read.
    let owner = Server::shared(Kind::Postgres).folder().metadata().unwrap().uid();
    for path in [folder.0.path().into(), folder.0.path().join("localhost.key")] {
        chown(&path, Some(owner), None).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o700)).unwrap();
    }
    folder
}

#[tokio::test]
async fn tls_verifies_as_much_as_its_mode_says() {
    let folder = certificates();
    let path = |name: &str| folder.0.path().join(name).display().to_string();
    let root = |name| format!("sslrootcert = '{}'", path(name));
    for kind in KINDS {
        let (names, cipher) = match kind {
            Kind::Postgres => (
                ["ssl_ca_file", "ssl_cert_file", "ssl_key_file"],
                "SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND ssl",
            ),
            Kind::MariaDb => (
                ["ssl-ca", "ssl-cert", "ssl-key"],
                "SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'SSL_VERSION'",
            ),
        };
        let files = names.iter().zip(["authority", "localhost", "localhost.key"]);
        let options = Vec::from_iter(files.map(|(name, file)| format!("--{name}={}", path(file))));
        let mut server = Server::start(kind, &["--ssl=on", &options[0], &options[1], &options[2]]);
        let database = server.database();
        let (by_number, by_name) = (database.url(), database.url().replace("127.0.0.1", "localhost"));
        for (url, mode, properties, outcome) in [
            (&by_number, "", String::new(), Ok("")),
            (&by_number, "?sslmode=prefer", String::new(), Ok("TLSv1.3")),
            (&by_number, "?ssl-mode=REQUIRED", String::new(), Ok("TLSv1.3")),
            (&by_number, "?sslmode=require", root("stranger"), Err("UnknownIssuer")),
            (&by_number, "?sslmode=verify-ca", root("authority"), Ok("TLSv1.3")),
            (&by_number, "?sslMode=VERIFY_IDENTITY", root("authority"), Err("not valid for name")),
            (&by_name, "?sslmode=verify-full", String::new(), Err("UnknownIssuer")),
            (&by_name, "", root("stranger"), Err("UnknownIssuer")),
            (&by_name, "", root("absent"), Err("absent")),
            (&by_name, "", root("authority"), Ok("TLSv1.3")),
            (&by_name, "", root("localhost"), Ok("TLSv1.3")),
        ] {
            match (ask(&format!("{url}{mode}"), &properties, cipher).await, outcome) {
                (found, Ok(version)) => assert_eq!(found.unwrap(), version, "{mode} {properties}"),
                (found, Err(word)) => _ = assert_refused(found, &[word]),
            }
        }

        if kind == Kind::Postgres {
            let rules = "host all postgres all trust\nhostssl all all all cert\n";
            std::fs::write(server.folder().join("data/pg_hba.conf"), rules).unwrap();
            server.stop();
            server.resume();
        } else {
            database.run(&format!("ALTER USER {USER} REQUIRE X509"));
        }
        assert_refused(ask(&by_name, &root("authority"), cipher).await, &["cannot connect"]);
        let identity = format!("{}\nsslcert = '{1}'\nsslkey = '{1}.key'", root("authority"), path(USER));
        assert_cancels(&database, &Remote::open(&by_name, &identity).unwrap()).await;
    }
}
