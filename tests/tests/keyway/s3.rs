//! Deploys from an S3-compatible store with the credentials of the environment. Every address in it is on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use keyway_tests::s3::{ACCESS_KEY_ID, Bucket, SECRET_ACCESS_KEY};
use keyway_tests::{Node, PASSWORD, lines};

/// Stands for the services that give an instance or a container its role's credentials. Gives its URL.
fn role_service(secret: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = Vec::from_iter(
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let body = match head.first().is_some_and(|request| request.contains("/role ")) {
                true => format!(
                    r#"{{"AccessKeyId": "{ACCESS_KEY_ID}", "SecretAccessKey": "{secret}", "Token": "", "Expiration": "2999-01-01T00:00:00Z"}}"#
                ),
                false => "role".into(),
            };
            let _ =
                write!(client, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    url
}

#[test]
fn credentials_come_from_the_first_link_of_the_chain_that_has_some() {
    let (node, bucket) = (Node::start(), Bucket::private());
    bucket.put("orders/y=1/a.csv", "n\n7\n");
    let file = node.file("t.toml", format!("name = 't'\n[tables.t]\nfrom = 's3://{}/orders/*/*.csv'", bucket.name));
    let profile =
        |name, secret| format!("[{name}]\naws_access_key_id = {ACCESS_KEY_ID}\naws_secret_access_key={secret}\n");
    let profiles = node.file("profiles", profile("default", "hush") + &profile("work", SECRET_ACCESS_KEY));
    let (profiles, token) = (profiles.to_str().unwrap(), node.file("token", "token"));
    let (right, wrong) = (role_service(SECRET_ACCESS_KEY), role_service("hush"));
    let deploy = |instance: &str, variables: &[(&str, &str)]| {
        let mut command = node.command();
        command.env_clear().env("HOME", node.data_dir()).env("KEYWAY_USER", "admin").env("KEYWAY_PASSWORD", PASSWORD);
        command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", bucket.port));
        command.env("AWS_EC2_METADATA_SERVICE_ENDPOINT", instance).env("AWS_METADATA_ENDPOINT", instance);
        let output = command
            .envs(variables.iter().copied())
            .arg("deploy")
            .arg(&file)
            .args(["--url", &node.url("")])
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(!said.contains("hush") && !said.contains(SECRET_ACCESS_KEY), "{said}");
        if output.status.success() { Ok(()) } else { Err(said) }
    };
    let shared = ("AWS_SHARED_CREDENTIALS_FILE", profiles);
    deploy(&wrong, &[shared, ("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID), ("AWS_SECRET_ACCESS_KEY", SECRET_ACCESS_KEY)])
        .unwrap();
    assert_eq!(lines(&node.connect("t"), "SELECT n + y FROM t"), ["8"]);
    deploy(&wrong, &[shared, ("AWS_PROFILE", "work")]).unwrap();
    let container = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*format!("{right}/role")),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.to_str().unwrap()),
    ];
    deploy(&wrong, &container).unwrap();
    deploy(&right, &[]).unwrap();
    for (variables, cause) in [
        (&[shared][..], "refuses access"),
        (&[shared, ("AWS_PROFILE", "other")], "profile holds no keys"),
        (&[("AWS_ACCESS_KEY_ID", ACCESS_KEY_ID)], "needs both"),
        (&[("AWS_EC2_METADATA_DISABLED", "true")], "no credentials"),
    ] {
        let said = deploy(&right, variables).unwrap_err();
        assert!(said.contains(cause), "{said}");
    }
}
