//! Web services over TLS. The rest is tested through the program.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use keyway_tests::web::ok;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::live::Live;
use crate::{CONNECTION, Folder, assert_refused};

#[test]
fn a_service_must_prove_its_name() {
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    #[expect(deprecated, reason = "it is the provider that the node uses")]
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let key = own.signing_key.serialize_der().try_into().unwrap();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            if BufReader::new(&mut stream).lines().map_while(Result::ok).any(|line| line.is_empty()) {
                stream.write_all(&ok(r#"[{"n": 7}]"#)).unwrap();
            }
        }
    });
    let read = |host: &str, trust: &str| {
        let connection = format!("url = 'https://{host}:{port}'\nretries = 0\n{trust}");
        let folder = Folder::new().with("root.pem", own.cert.pem()).with(CONNECTION, connection);
        Live::new(&folder, "{ connection = 'c', endpoint = 'rows' }", "n INT")?.read()
    };
    assert_eq!(read("127.0.0.1", "sslrootcert = 'root.pem'").unwrap().rows, ["7"]);
    assert_refused(read("127.0.0.1", ""), &["cannot be reached", "certificate"]);
    assert_refused(read("localhost", "sslrootcert = 'root.pem'"), &["certificate", "localhost"]);
}
