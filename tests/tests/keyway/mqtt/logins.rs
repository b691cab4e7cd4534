//! TLS and passwords.

use std::process::Command;

use keyway_tests::Node;
use keyway_tests::mosquitto::{Mosquitto, free_port};

use super::{NUMBERS, await_rows};

#[test]
fn a_broker_is_reached_through_tls_with_a_password_and_must_prove_who_it_is() {
    let (node, port) = (Node::start(), free_port());
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let (certificate, key) =
        (node.file("b.crt", made.cert.pem()), node.file("b.key", made.signing_key.serialize_pem()));
    let passwords = node.file("passwords", "");
    assert!(
        Command::new("mosquitto_passwd").arg("-b").arg(&passwords).args(["ann", "s3cret"]).status().unwrap().success()
    );
    let [certificate, key, passwords] = [certificate, key, passwords].map(|path| path.display().to_string());
    let broker = Mosquitto::start_with(&format!(
        "listener {port} 127.0.0.1\ncertfile {certificate}\nkeyfile {key}\npassword_file {passwords}"
    ));
    let deploy = |connection: String| {
        let file = node.file("s.toml", format!("name = 's'\n[connections.b]\nuser = 'ann'\n{connection}\n{NUMBERS}"));
        let output = node.administer(&["deploy", &file.to_string_lossy()]);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!said.contains("s3cret"), "{said}");
        said
    };
    let url = format!("url = 'mqtts://127.0.0.1:{port}'");
    for (connection, cause) in [
        (format!("{url}\npassword = 's3cret'"), "certificate"),
        (format!("{url}\npassword = 'wrong'\nsslrootcert = 'b.crt'"), "refuses the login"),
        (format!("url = 'mqtts://ann:s3cret@127.0.0.1:{port}'"), "a login goes in the keys"),
        (format!("url = '{}'\nsslrootcert = 'b.crt'", broker.url()), "mqtts://"),
    ] {
        let said = deploy(connection);
        assert!(said.contains(cause), "{said}");
    }
    deploy(format!("{url}\npassword = 's3cret'\nsslrootcert = 'b.crt'"));
    broker.publish("m/a", "1");
    await_rows(&node.connect("s"), "SELECT n FROM m", &["1"]);
}
