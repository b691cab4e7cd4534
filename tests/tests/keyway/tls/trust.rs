//! What a driver believes of a node, and a node of a client's certificate.

use keyway::Config;
use keyway_tests::eventually;

use super::*;

const UNSIGNED: &str = "no trusted authority has signed its certificate";

#[test]
fn a_node_is_believed_by_its_authority_and_name_or_by_its_fingerprint() {
    let files = Certificates::make();
    let [node, elsewhere, expired] = ["node", "elsewhere", "expired"].map(|name| files.node(name, ""));
    let url = |node: &Node, options: &str| as_admin(&node.address, &files.fill(options));
    let [right, wrong] = ["$node.pem", "$ca.pem"].map(|file| fingerprint(files.fill(file)));
    for options in ["tls_ca=$ca.pem", &format!("tls_fingerprint={right}"), &format!("tls_fingerprint={wrong},{right}")]
    {
        assert_eq!(attempt(&url(&node, options)), "admin");
        assert_eq!(attempt(&url(&node, options).replace("127.0.0.1", "localhost")), "admin");
    }
    assert_eq!(attempt(&url(&elsewhere, "tls_ca=$ca.pem&tls_name=keyway.test")), "admin");
    for (node, options, words) in [
        (&node, "tls=true", UNSIGNED),
        (&node, "tls_ca=$stranger.pem", UNSIGNED),
        (&node, &format!("tls_fingerprint={wrong}"), "another fingerprint"),
        (&node, "tls_ca=$ca.pem&tls_name=keyway.test", "not valid for name \"keyway.test\""),
        (&elsewhere, "tls_ca=$ca.pem", "not valid for name \"127.0.0.1\""),
        (&elsewhere, "tls_ca=$elsewhere.pem", "not valid for name \"127.0.0.1\""),
        (&expired, "tls_ca=$ca.pem", "expired"),
        (&expired, "tls_ca=$expired.pem", "expired"),
        (&node, "tls_ca=$missing.pem", "missing.pem: No such file"),
        (&node, "tls_ca=$ca.key", "ca.key holds no PEM certificates"),
        (&node, "tls_fingerprint=abc", "64 hexadecimal digits"),
        (&node, &format!("tls_ca=$ca.pem&tls_fingerprint={right}"), "not both"),
        (&node, "tls=false&tls_ca=$ca.pem", "no other tls option"),
        (&node, "tls=maybe", "true or false"),
        (&node, "tls_key=$admin.key", "needs tls_cert"),
        (&node, "tls_cert=$admin.pem&tls_key=$node.key", "is not the key of"),
    ] {
        assert_refused(&url(node, options), "08001", words);
    }
    // Of several hosts, the one that proves itself is taken.
    let both = |one: &Node, other: &Node| {
        as_admin(&format!("{},{}", one.address, other.address), &files.fill("tls_ca=$ca.pem"))
    };
    assert_eq!(attempt(&both(&elsewhere, &node)), "admin");
    assert_refused(&both(&elsewhere, &expired), "08001", "expired");

    let mut with_system_roots = Command::new(program());
    with_system_roots.env("SSL_CERT_FILE", files.fill("$ca.pem")).args(["sql", &url(&node, "tls=true")]);
    assert_eq!(succeeds(with_system_roots.args(["--format", "csv", "-c", "SELECT 7 AS n"])), "n\n7\n");
}

#[test]
fn a_certificate_signs_in_as_the_user_that_it_names() {
    let files = Certificates::make();
    let (node, unasking) = (files.node("node", "--tls-client-ca $ca.pem"), files.node("node", ""));
    let with = |node: &Node, name: &str| {
        files.fill(&format!("keyway://{}/?tls_ca=$ca.pem&tls_cert=${name}.pem&tls_key=${name}.key", node.address))
    };
    assert_eq!(attempt(&with(&node, "admin")), "admin");
    assert_eq!(attempt(&(with(&node, "admin") + "&user=Admin")), "admin");
    assert_eq!(attempt(&format!("{}&user=admin&password={PASSWORD}", with(&node, "nobody"))), "admin");
    assert_eq!(attempt(&as_admin(&node.address, &files.fill("tls_ca=$ca.pem"))), "admin");
    assert_refused(&with(&node, "nobody"), "28000", "\"nobody\", who is no user");
    assert_refused(&(with(&node, "nobody") + "&user=admin"), "28000", "no other user");
    assert_refused(&(with(&node, "admin") + "&user=admin&password=wrong"), "28P01", "wrong");
    assert_refused(&with(&node, "forged"), "08001", "refused the certificate of tls_cert");
    assert_refused(&with(&node, "lapsed"), "08001", "refused the certificate of tls_cert");
    assert_refused(&with(&unasking, "admin"), "28000", "give a user");

    succeeds(Command::new(program()).args(["status", "--url", &with(&node, "admin")]));
    let options = files.fill("--cacert $ca.pem --cert $admin.pem --key $admin.key");
    let url = format!("https://{}/v1/query?format=csv", node.address);
    let reply = curl(&Vec::from_iter(options.split(' ').chain([&url, "-d", "SELECT 7 AS n"])));
    assert!(reply.ends_with("n\n7\n"), "{reply}");
}

#[test]
fn a_node_keeps_the_certificate_that_it_made() {
    let mut node = Node::start_with(&["--host-name", "keyway.test"]);
    let pinned = pin(&node);
    node.restart();
    assert_eq!(attempt(&as_admin(&node.address, &pinned)), "admin");
    let as_authority = as_admin(&node.address, &format!("tls_ca={}", own_certificate(&node)));
    assert_eq!(attempt(&as_authority), "admin");
    assert_eq!(attempt(&format!("{as_authority}&tls_name=keyway.test")), "admin");
    assert_refused(&as_admin(&Node::start().address, &pinned), "08001", "another fingerprint");
}

#[test]
fn a_renewed_certificate_is_served_without_a_restart() {
    let files = Certificates::make();
    let node = files.node("elsewhere", "--heartbeat 20ms");
    let url = as_admin(&node.address, &files.fill("tls_ca=$ca.pem"));
    let named = format!("{url}&tls_name=keyway.test");
    let open = Client::connect(&named).unwrap();
    std::fs::copy(files.fill("$node.pem"), files.fill("$elsewhere.pem")).unwrap();
    assert_eq!(attempt(&named), "admin");
    std::fs::copy(files.fill("$node.key"), files.fill("$elsewhere.key")).unwrap();
    eventually("the new certificate is served", || attempt(&url) == "admin");
    assert_eq!(lines(&open, "SELECT 1"), ["1"]);
}

#[test]
fn a_node_does_not_start_with_files_that_it_cannot_use() {
    let files = Certificates::make();
    for (options, words) in [
        ("--tls-cert $node.pem", "node.pem holds no unencrypted PEM key"),
        ("--tls-cert $node.pem --tls-key $admin.key", "is not the key of"),
        ("--tls-key $node.key", "needs --tls-cert"),
        ("--tls-client-ca $missing.pem", "missing.pem"),
    ] {
        let options = files.fill(options);
        let refusal =
            Node::refusal(Command::new(program()), files.fill("$data").as_ref(), &Vec::from_iter(options.split(' ')));
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn a_printed_url_keeps_its_trust_and_loses_its_secrets() {
    let pins = ["ab", "0c"].map(|byte| byte.repeat(32)).join(",");
    let config =
        Config::parse(&format!("keyway://h/t?token=s3cret&tls=true&tls_fingerprint={pins}&tls_cert=/a%20b")).unwrap();
    assert!(!format!("{config} {config:?}").contains("s3cret"));
    assert_eq!(Config::parse(&config.to_string()).unwrap(), Config { token: None, ..config });
}
