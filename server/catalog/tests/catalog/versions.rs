//! Publishing, rolling back and cleaning up. A table here is one file, which holds a word.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use keyway_catalog::manifest::{FORMAT, Index, KeyPart, Manifest, Partition, StoredFile, Table, View};
use keyway_catalog::{Catalog, Checksum, Staging};
use keyway_protocol::key::{HASH_FUNCTION, Scheme};
use keyway_protocol::{Column, Result, SqlState, Type};
use tempfile::TempDir;

fn file(word: &str) -> StoredFile {
    StoredFile { checksum: Checksum::of(word.as_bytes()), bytes: word.len() as u64, seal: 0 }
}

fn manifest(tablespace: &str, word: &str, keep: u32) -> Manifest {
    let table = Table {
        name: "t".into(),
        fingerprint: word.into(),
        columns: vec![Column::new("c", Type::Int)],
        key: Vec::new(),
        scheme: Scheme::Hash { partitions: 1 },
        indexes: Vec::new(),
        text_indexes: Vec::new(),
        partitions: vec![Partition {
            rows: 1,
            data: file(word),
            key_index: None,
            indexes: Vec::new(),
            text_indexes: Vec::new(),
        }],
    };
    let (tablespace, hash_function, tables, views) = (tablespace.into(), HASH_FUNCTION.into(), vec![table], Vec::new());
    Manifest {
        format: FORMAT,
        tablespace,
        hash_function,
        public: false,
        keep,
        replicas: 1,
        tables,
        live: vec![],
        connections: vec![],
        views,
        functions: vec![],
        default_connection: None,
        policies: Vec::new(),
    }
}

fn open() -> (TempDir, Catalog) {
    let folder = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(folder.path(), "node").unwrap();
    (folder, catalog)
}

fn stage(catalog: &Catalog, word: &str) -> Staging {
    let mut staging = catalog.stage().unwrap();
    staging.receive(&file(word), &mut word.as_bytes()).unwrap();
    staging
}

fn deploy(catalog: &Catalog, word: &str, keep: u32) -> u64 {
    publish(catalog, stage(catalog, word), &[manifest("Shop", word, keep)]).unwrap()[0]
}

fn publish(catalog: &Catalog, staging: Staging, manifests: &[Manifest]) -> Result<Vec<u64>> {
    let versions = manifests.iter().map(|manifest| catalog.prepare(manifest.text().as_bytes()));
    let versions = versions.collect::<Result<Vec<_>>>()?;
    catalog.shelve(&staging, &|_| true)?;
    let histories = catalog.publish(&versions, 0)?;
    drop(versions);
    catalog.clean(&|_| false)?;
    Ok(histories.iter().map(|history| history.record.version).collect())
}

fn roll_back(catalog: &Catalog, to: Option<u64>) -> Result<u64> {
    Ok(catalog.roll_back(&[("shop".into(), catalog.way_back("shop", to)?.0)], 0)?[0].record.version)
}

fn served(catalog: &Catalog) -> String {
    let version = &catalog.snapshot().tablespaces["shop"];
    fs::read_to_string(version.path(version.manifest.files().next().unwrap())).unwrap()
}

fn kept(catalog: &Catalog) -> Vec<u64> {
    catalog.versions("SHOP").unwrap().0.versions.iter().map(|version| version.number).collect()
}

fn paths(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn stored(folder: &TempDir) -> Vec<String> {
    let words = paths(&folder.path().join("files")).into_iter().map(|path| fs::read_to_string(path).unwrap());
    Vec::from_iter(std::collections::BTreeSet::from_iter(words))
}

fn state<T>(outcome: Result<T>) -> Option<SqlState> {
    outcome.err().map(|error| error.state())
}

#[test]
fn only_the_newest_versions_stay_and_they_outlast_a_restart() {
    let (folder, catalog) = open();
    assert_eq!(["a", "b", "c", "b"].map(|word| deploy(&catalog, word, 3)), [1, 2, 3, 4]);
    drop(catalog);
    let catalog = Catalog::open(folder.path(), "node").unwrap();
    assert_eq!((served(&catalog), kept(&catalog)), ("b".into(), vec![2, 3, 4]));
    assert_eq!(stored(&folder), ["b", "c"]);
}

#[test]
fn a_rollback_is_a_later_record_that_names_an_earlier_version() {
    let (_folder, catalog) = open();
    for word in ["a", "b", "c"] {
        deploy(&catalog, word, 3);
    }
    let (before, epoch) = (catalog.versions("shop").unwrap().0.record, catalog.epoch());
    assert_eq!((roll_back(&catalog, None), served(&catalog)), (Ok(2), "b".into()));
    let after = catalog.versions("shop").unwrap().0.record;
    assert!(after > before && after.version == 2);
    assert!(catalog.epoch() > epoch && catalog.snapshot().epoch == catalog.epoch());

    assert_eq!(roll_back(&catalog, None), Ok(1));
    assert_eq!(state(roll_back(&catalog, None)), Some(SqlState::UNKNOWN_OBJECT));
    assert_eq!(roll_back(&catalog, Some(9)).unwrap_err().message(), "shop: version 9 is not kept (kept: 1, 2, 3)");
    assert_eq!((roll_back(&catalog, Some(3)), served(&catalog)), (Ok(3), "c".into()));
}

#[test]
fn the_version_that_a_deploy_replaced_outlasts_those_rolled_back_from() {
    let (_folder, catalog) = open();
    for word in ["good", "bad", "worse"] {
        deploy(&catalog, word, 3);
    }
    roll_back(&catalog, Some(1)).unwrap();
    assert_eq!((deploy(&catalog, "mended", 3), kept(&catalog)), (4, vec![1, 3, 4]));
    assert_eq!((roll_back(&catalog, None), served(&catalog)), (Ok(1), "good".into()));
}

#[test]
fn clean_up_spares_versions_in_use_and_deploys_under_way() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 1);
    let (reader, under_way) = (catalog.snapshot(), stage(&catalog, "c"));
    deploy(&catalog, "b", 1);
    publish(&catalog, under_way, &[manifest("shop", "c", 1)]).unwrap();
    assert_eq!(stored(&folder), ["a", "c"]);
    drop(reader);
    catalog.clean(&|_| false).unwrap();
    assert_eq!(stored(&folder), ["c"]);
}

#[test]
fn a_staged_version_is_found_by_its_id_and_outlasts_a_restart_until_nobody_spares_it() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 3);
    let id = catalog.prepare(manifest("shop", "b", 3).text().as_bytes()).unwrap().id;
    assert!(!catalog.version(&id).unwrap().has(0, 0));
    catalog.shelve(&stage(&catalog, "b"), &|_| true).unwrap();
    drop(catalog);

    let catalog = Catalog::open(folder.path(), "node").unwrap();
    catalog.clean(&|spared| *spared == id).unwrap();
    assert!(catalog.version(&id).unwrap().has(0, 0));
    catalog.clean(&|_| false).unwrap();
    assert_eq!(state(catalog.version(&id)), Some(SqlState::NODE_UNAVAILABLE));
    assert_eq!((served(&catalog), stored(&folder)), ("a".into(), vec!["a".into()]));
    assert_eq!(paths(&folder.path().join("manifests")).len(), 1);
}

#[test]
fn a_released_copy_stays_for_those_that_read_it() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 3);
    let reader = catalog.snapshot().tablespaces["shop"].clone();
    catalog.release([file("a").checksum].into(), catalog.epoch());
    catalog.clean(&|_| false).unwrap();
    assert!(reader.has(0, 0) && !catalog.snapshot().tablespaces["shop"].has(0, 0));
    assert_eq!(stored(&folder), ["a"]);
    drop(reader);
    catalog.clean(&|_| false).unwrap();
    assert!(stored(&folder).is_empty());
}

#[test]
fn of_two_switches_of_the_same_tablespaces_one_wins_all_whatever_the_order() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [one, two] = [0, 1].map(|at| Catalog::open(folders[at].path(), ["one", "two"][at]).unwrap());
    publish(&one, stage(&one, "a"), &[manifest("x", "a", 3)]).unwrap();
    publish(&two, stage(&two, "b"), &[manifest("y", "b", 3)]).unwrap();
    publish(&one, stage(&one, "c"), &[manifest("x", "c", 3), manifest("y", "c", 3)]).unwrap();
    publish(&two, stage(&two, "d"), &[manifest("x", "d", 3), manifest("y", "d", 3)]).unwrap();
    let (of_one, of_two) = (one.snapshot().histories.clone(), two.snapshot().histories.clone());
    one.adopt(&of_two).unwrap();
    two.adopt(&of_one).unwrap();
    assert_eq!((&one.snapshot().histories, &two.snapshot().histories), (&of_two, &of_two));
}

#[test]
fn a_file_that_arrives_short_or_changed_is_refused() {
    let (_folder, catalog) = open();
    let mut staging = catalog.stage().unwrap();
    assert_eq!(state(staging.receive(&file("word"), &mut "wor".as_bytes())), Some(SqlState::IO));
    assert_eq!(state(staging.receive(&file("word"), &mut "ward".as_bytes())), Some(SqlState::DAMAGED));
    assert_eq!(staging.path(&file("word").checksum), None);
}

#[test]
fn files_that_would_not_fit_are_refused_beforehand() {
    let (_folder, catalog) = open();
    let huge = StoredFile { bytes: u64::MAX, ..file("a") };
    assert_eq!(state(catalog.check_space(&[huge.clone(), huge])), Some(SqlState::DISK_FULL));
    assert_eq!(catalog.check_space(&[file("a")]), Ok(()));
}

#[test]
fn a_manifest_that_contradicts_itself_is_refused() {
    let (_folder, catalog) = open();
    let flaws: [fn(&mut Manifest); 9] = [
        |it| it.format += 1,
        |it| it.hash_function = "crc32".into(),
        |it| it.keep = 0,
        |it| it.views.push(View { name: "T".into(), sql: "SELECT 1".into() }),
        |it| it.tables[0].key.push(KeyPart::Column(1)),
        |it| it.tables[0].key.push(KeyPart::Column(0)),
        |it| it.tables[0].indexes.push(Index { columns: vec![0] }),
        |it| it.tables[0].scheme = Scheme::Hash { partitions: 0 },
        |it| it.tables[0].columns[0].ty = Type::Decimal { precision: 99, scale: 0 },
    ];
    for flaw in flaws {
        let mut flawed = manifest("shop", "a", 1);
        flaw(&mut flawed);
        assert_eq!(state(publish(&catalog, stage(&catalog, "a"), &[flawed])), Some(SqlState::INVALID_PARAMETER));
    }
}

#[test]
fn no_name_in_a_manifest_becomes_a_path() {
    let outer = tempfile::tempdir().unwrap();
    let catalog = Catalog::open(&outer.path().join("data"), "node").unwrap();
    publish(&catalog, stage(&catalog, "a"), &[manifest("../../escaped", "a", 1)]).unwrap();
    assert_eq!(paths(outer.path()), [outer.path().join("data")]);
    assert!(serde_json::from_str::<StoredFile>(r#"{"checksum": "../lock", "bytes": 0, "seal": 0}"#).is_err());
}

#[test]
fn a_folder_is_private_and_serves_one_node() {
    let outer = tempfile::tempdir().unwrap();
    let folder = outer.path().join("data");
    let catalog = Catalog::open(&folder, "node").unwrap();
    deploy(&catalog, "a", 1);
    for path in [paths(outer.path()), paths(&folder), paths(&folder.join("files"))].concat() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    assert_eq!(state(Catalog::open(&folder, "second")), Some(SqlState::WRONG_STATE));
}

#[test]
fn opening_clears_what_a_killed_node_left_and_nothing_else() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 1);
    std::mem::forget(stage(&catalog, "staged"));
    fs::write(folder.path().join(format!("files/{}.arrow", file("shelved").checksum)), "shelved").unwrap();
    fs::write(folder.path().join("files/notes.arrow"), "the user's").unwrap();
    drop(catalog);
    Catalog::open(folder.path(), "node").unwrap();
    assert_eq!(stored(&folder), ["a", "the user's"]);
}

#[test]
fn a_damaged_manifest_costs_only_its_version() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 3);
    deploy(&catalog, "b", 3);
    let path =
        folder.path().join(format!("manifests/{}.json", catalog.versions("shop").unwrap().0.versions[1].manifest));
    drop(catalog);
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("\"public\":false", "\"public\":true")).unwrap();

    let catalog = Catalog::open(folder.path(), "node").unwrap();
    assert!(catalog.snapshot().tablespaces.is_empty());
    assert_eq!(catalog.snapshot().damaged["shop"].state(), SqlState::DAMAGED);
    assert_eq!((roll_back(&catalog, None), served(&catalog)), (Ok(1), "a".into()));
    assert_eq!(state(roll_back(&catalog, Some(2))), Some(SqlState::DAMAGED));
    assert_eq!(stored(&folder), ["a", "b"]);
}

#[test]
fn a_damaged_or_missing_catalog_stops_the_node_and_spares_the_data() {
    let (folder, catalog) = open();
    deploy(&catalog, "a", 3);
    drop(catalog);
    let path = folder.path().join("catalog.json");
    let text = fs::read_to_string(&path).unwrap();
    for damaged in [&text.replace("\"version\":1", "\"version\":2"), &text[..text.len() / 2], ""] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(state(Catalog::open(folder.path(), "node")), Some(SqlState::DAMAGED));
    }
    fs::remove_file(&path).unwrap();
    assert_eq!(state(Catalog::open(folder.path(), "node")), Some(SqlState::DAMAGED));
    assert_eq!(stored(&folder), ["a"]);
}

#[test]
fn deploys_side_by_side_each_get_a_whole_version() {
    let (_folder, catalog) = open();
    let deploy_some = |thread: u32| {
        for round in 0..10 {
            deploy(&catalog, &format!("{thread} {}", round % 2), 1);
            assert_eq!(served(&catalog).len(), 3);
            catalog.clean(&|_| false).unwrap();
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || deploy_some(thread)))));
    assert_eq!(kept(&catalog), [40]);
}
