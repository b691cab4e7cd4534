//! Connectors of the node, served over Flight and read back.

use std::sync::Arc;

use keyway_catalog::definition::Origin;
use keyway_connectors::Connector;
use keyway_connectors::flight::Adapter;
use keyway_protocol::{Result, SqlState};
use tokio::net::TcpListener;

use crate::conformance::{failures, sqlite};
use crate::live::Live;
use crate::{CONNECTION, Folder, assert_refused};

const TABLE: &str = "{ connection = 'c', table = 't' }";

async fn serve(adapter: Adapter) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(adapter.serve(listener));
    port
}

fn connect(folder: Folder, keys: &str) -> Result<(Folder, Arc<dyn Connector>, Origin)> {
    let folder = folder.with(CONNECTION, keys);
    let tablespace = folder.tablespace(TABLE, "")?;
    let connector = keyway_connectors::connect(&tablespace.live.connections[0])?;
    Ok((folder, connector, tablespace.tables[0].from[0].origin.clone()))
}

#[tokio::test]
async fn a_database_conforms_from_outside() {
    let (_folder, inner, _) = sqlite();
    let port = serve(Adapter::new(inner)).await;
    let (_, connector, origin) = connect(Folder::new(), &format!("url = 'grpc://127.0.0.1:{port}'")).unwrap();
    assert_eq!(failures(connector, &origin).await, []);
}

#[tokio::test]
async fn several_files_are_served_as_one_table_and_filtered_by_the_adapter() {
    let files = Folder::new().with("a.csv", "n,word\n1,a\n2,\n").with("b.csv", "word,n\nB,3\n");
    let origin = files.tablespace("'*.csv'", "").unwrap().tables[0].from[0].origin.clone();
    let port = serve(Adapter::new(keyway_connectors::files()).table("t", origin)).await;
    let (folder, connector, origin) = connect(Folder::new(), &format!("url = 'grpc://localhost:{port}'")).unwrap();
    assert_eq!(failures(connector, &origin).await, []);
    let live = Live::new(&folder, TABLE, "").unwrap();
    assert_eq!(live.rows(&live.select().await.unwrap(), Vec::new()).await.unwrap(), ["1|a", "2|∅", "3|B"]);
}

#[tokio::test]
async fn tls_checks_the_authority_and_the_name_and_the_adapter_checks_the_token() {
    let ((_folder, inner, _), own) = (sqlite(), rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    let (certificate, key) = (own.cert.pem(), own.signing_key.serialize_pem());
    let port = serve(Adapter::new(inner).token("s3cret").tls(certificate.as_bytes(), key.as_bytes())).await;
    let tables = async |url: &str, keys: &str| {
        let folder = Folder::new().with("ca.pem", &certificate).with("token", "s3cret\n");
        let (_folder, connector, _) = connect(folder, &format!("url = '{url}:{port}'\n{keys}"))?;
        connector.tables(None).await
    };
    let trusting = "sslrootcert = 'ca.pem'\ntoken_file = 'token'";
    assert_eq!(tables("grpc+tls://localhost", trusting).await.unwrap(), ["t"]);
    assert_refused(tables("grpc+tls://127.0.0.1", trusting).await, &["TLS failed", "not valid for name"]);
    assert_refused(tables("grpc+tls://localhost", "token = 's3cret'").await, &["TLS failed", "UnknownIssuer"]);
    assert_eq!(tables("grpc://localhost", "").await.unwrap_err().state(), SqlState::SOURCE_UNAVAILABLE);
    for token in ["", "token = 's3cre'"] {
        assert_refused(tables("grpc+tls://localhost", &format!("sslrootcert = 'ca.pem'\n{token}")).await, &["`token`"]);
    }
}

#[test]
fn another_machine_is_not_reached_in_the_clear_unless_that_is_allowed() {
    let defined = |keys: &str| connect(Folder::new(), keys).map(drop);
    assert_refused(defined("url = 'grpc://connector.example:8815'"), &["grpc+tls://", "allow_plaintext"]);
    defined("url = 'grpc://connector.example:8815'\nallow_plaintext = true").unwrap();
    assert_refused(defined("url = 'grpc://localhost:8815'\nsslrootcert = 'ca.pem'"), &["grpc+tls://"]);
    for url in ["grpc://localhost", "grpc://a:b@localhost:1", "grpc://localhost:1/path"] {
        assert_refused(defined(&format!("url = '{url}'")), &["host:port"]);
    }
}
