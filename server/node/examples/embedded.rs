//! Runs a node within this program: `cargo run --example embedded`.

use keyway::{Client, Result};
use keyway_node::{Server, ServerOptions};

#[tokio::main]
pub async fn main() -> Result<()> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let server = Server::start_async(ServerOptions {
        listen: "127.0.0.1:0".into(),
        admin_password: Some("secret".into()),
        ..ServerOptions::new(folder.path())
    })
    .await?;

    let client = Client::connect(&format!("keyway://{}/?user=admin&password=secret", server.address())).await?;
    client.query("CREATE SCHEMA shop", &[]).await?;
    let created = client.query("CREATE TABLE shop.item AS SELECT * FROM generate_series(1, 3) AS n", &[]).await?;
    assert_eq!(created.update_count(), Some(3));

    server.stop_async().await
}
