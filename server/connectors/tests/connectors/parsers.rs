//! The properties that the fuzz targets hold the parsers to, over seeded changes of their inputs.

#[path = "../../../../fuzz/properties.rs"]
mod properties;

use keyway_catalog::definition::Tablespace;
use keyway_tests::repository;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

const MARKS: &[u8] = b"\0\t\n \"#$%&'(),-./09:;=?@[\\]{}\xC3\xFF";

/// Each seed as it is, and then with a few runs of its bytes replaced by marks, or by a piece of another seed.
fn holds_near(seeds: Vec<Vec<u8>>, cases: u32, property: fn(&[u8])) {
    seeds.iter().for_each(|seed| property(seed));
    let piece = (select(seeds.clone()), any::<Index>(), 0..12usize)
        .prop_map(|(seed, from, length)| Vec::from_iter(seed[from.index(seed.len())..].iter().copied().take(length)));
    let bytes = prop_oneof![select(MARKS).prop_map(|mark| vec![mark]), any::<u8>().prop_map(|byte| vec![byte]), piece];
    let changes = prop::collection::vec((any::<Index>(), 0..3usize, bytes), 1..4);
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let outcome = TestRunner::new(config).run(&(select(seeds), changes), |(mut input, changes)| {
        for (at, length, bytes) in changes {
            let at = at.index(input.len() + 1);
            input.splice(at..input.len().min(at + length), bytes);
        }
        property(&input);
        Ok(())
    });
    outcome.unwrap();
}

fn seeds(target: &str) -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(repository("fuzz/seeds").join(target)).unwrap();
    let mut seeds = Vec::from_iter(files.map(|file| std::fs::read(file.unwrap().path()).unwrap()));
    seeds.sort();
    seeds
}

#[test]
fn a_frame_is_refused_or_is_written_again_the_same() {
    holds_near(seeds("frames"), 3000, properties::frames);
}

#[test]
fn a_clients_url_prints_as_one_that_means_the_same() {
    holds_near(seeds("client_url"), 3000, properties::client_url);
}

#[test]
fn a_value_in_a_connection_string_stays_one_value() {
    holds_near(seeds("connection_string"), 3000, properties::connection_string);
}

#[test]
fn a_databases_url_is_read_or_is_refused_without_its_password() {
    holds_near(seeds("source_url"), 3000, properties::source_url);
}

#[test]
fn any_text_is_scanned_or_refused_as_sql() {
    holds_near(seeds("sql"), 2000, properties::sql);
}

#[test]
fn a_manifest_that_is_accepted_is_consistent() {
    holds_near(seeds("manifest"), 1500, properties::manifest);
}

/// A connector opens nothing until it is used, and these never are.
#[test]
fn no_connector_panics_at_a_url_or_quotes_its_password() {
    let urls = ["grpc+tls://a:zzz@[::1]:1/?b=%20", "grpc://127.0.0.1:1?b=zzz", "odbc:DSN=a;PWD={zzz}", "sqlite://a.db"];
    let urls = urls.into_iter().chain(["s3://bucket/a", "file:a/b", "memory:", "mysql://a:zzz@localhost:1/b"]);
    holds_near(urls.map(Into::into).collect(), 2000, |input| {
        let file = Tablespace::parse("t.toml".as_ref(), "name = 't'\n[connections.c]\nurl = 'a'", &[]).unwrap();
        let mut connection = file.live.connections[0].clone();
        let url = keyway_catalog::definition::Secret(String::from_utf8_lossy(input).into());
        connection.url = keyway_catalog::definition::Located::new(url, "url");
        let refusal = keyway_connectors::connect(&connection).err();
        assert!(refusal.iter().all(|error| !error.message().contains("zzz")), "{refusal:?}");
    });
}
