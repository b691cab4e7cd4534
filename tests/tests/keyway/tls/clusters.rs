//! How a driver verifies the members that it learns of.

use std::collections::BTreeSet;

use keyway_tests::{Cluster, eventually};

use super::*;

/// The nodes that answer a round of keyed queries.
pub(super) fn answering(client: &Client) -> BTreeSet<String> {
    let node = |id: i64| client.query("SELECT id FROM t WHERE id = ?", &[id.into()]).unwrap().node().to_owned();
    (0..24).map(node).collect()
}

#[test]
fn one_fingerprint_is_enough_for_a_whole_cluster() {
    let mut cluster = Cluster::start(2);
    deploy_shop(&cluster[0]);
    let client =
        Client::connect(&as_admin(&cluster[0].address, &format!("tablespace=shop&{}", pin(&cluster[0])))).unwrap();
    eventually("both answer", || answering(&client).len() == 2);

    // It comes back with another certificate, and serves only TLS.
    std::fs::remove_file(own_certificate(&cluster[1])).unwrap();
    cluster.node(1).restart_with(Cluster::command(), &["--name", "n1", "--plaintext", "never"]);
    eventually("it answers again", || answering(&client).contains("n1"));
    cluster.kill(0);
    assert_eq!(answering(&client), ["n1".into()].into());
}

#[test]
fn a_member_that_the_authority_has_not_signed_is_never_used() {
    let (files, mut cluster) = (Certificates::make(), Cluster::start(0));
    let signed = files.fill("--tls-cert $node.pem --tls-key $node.key");
    for options in [&*signed, &signed, ""] {
        cluster.add(&Vec::from_iter(options.split_whitespace()));
    }
    cluster.settle();
    deploy_shop(&cluster[0]);
    let client =
        Client::connect(&as_admin(&cluster[0].address, &files.fill("tablespace=shop&tls_ca=$ca.pem"))).unwrap();
    let mut seen = BTreeSet::new();
    eventually("the signed ones answer", || {
        seen.extend(answering(&client));
        seen.contains("n0") && seen.contains("n1")
    });
    assert!(!seen.contains("n2"));
    // It would take this client in the clear.
    [0, 1].into_iter().for_each(|node| cluster.kill(node));
    let lost = client.query("SELECT 1", &[]).err().unwrap();
    assert!(lost.message().contains("no trusted authority"), "{lost}");
}
