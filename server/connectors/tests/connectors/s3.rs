//! Files in a real S3-compatible store. Every connection here has an endpoint on loopback, and keys or `anonymous`.

use futures::{StreamExt, TryStreamExt};
use keyway_connectors::select::Term;
use keyway_protocol::key::Comparison;
use keyway_protocol::{SqlState, Type, Value};
use keyway_tests::proxy::Proxy;
use keyway_tests::s3::{ACCESS_KEY_ID, Bucket, SECRET_ACCESS_KEY};

use crate::live::{Live, numbers};
use crate::{CONNECTION, Folder, assert_refused, sheets, statistics};

fn connected(keys: String) -> Folder {
    Folder::new().with(CONNECTION, keys)
}

fn from(path: &str) -> String {
    format!("{{ connection = 'c', path = '{path}' }}")
}

#[test]
fn paths_find_what_they_find_in_a_folder() {
    let s3 = Bucket::private();
    let names = [
        "d/y=1/a.csv",
        "d/y=1/b c+é%20.csv",
        "d/y=2/a.csv",
        "d/y=2/~$a.csv",
        "d/y=2/.hidden.csv",
        "d/y=2/a.tmp",
        "d/_SUCCESS",
        "d/_temporary/y=3/a.csv",
        "dd/y=4/a.csv",
        "top.csv",
    ];
    let mut local = Folder::new();
    for (n, name) in names.iter().enumerate() {
        s3.put(&format!("p/{name}"), format!("n\n{n}\n"));
        local = local.with(name, format!("n\n{n}\n"));
    }
    s3.put("pp/other.csv", "n\n-1\n");
    let remote = connected(s3.connection("p"));
    for path in [
        "d",
        "d/",
        "./d/y=1",
        "top.csv",
        "*.csv",
        "d*",
        "d/*/a.csv",
        "d/**/*.csv",
        "d/y=[2]/*",
        "d/*/*.tmp",
        "d/y=1/b?c*",
    ] {
        assert_eq!(remote.read(&from(path), "").unwrap(), local.read(&format!("'{path}'"), "").unwrap(), "{path}");
    }
    assert_eq!(remote.read(&from("."), "n INT").unwrap().rows, ["0", "1", "2", "8", "9"]);
    let pattern = r"{ connection = 'c', path = 'd', pattern = 'y=\d/(?<name>\w)\.csv' }";
    assert_eq!(remote.read(pattern, "").unwrap().rows, ["0|1|a", "2|2|a"]);
    assert_eq!(Live::new(&remote, &from("d/y=1/b*"), "").unwrap().read().unwrap().rows, ["1"]);
    for path in ["top", "d/*.csv", "nowhere/"] {
        assert_refused(remote.read(&from(path), ""), &[&format!("no file matches s3://{}/p/", s3.name)]);
    }
    assert_refused(remote.read(&from("../pp/other.csv"), ""), &[".."]);
}

#[tokio::test]
async fn a_listing_has_all_its_pages() {
    let s3 = Bucket::private();
    (0..1100).for_each(|n| s3.put(&format!("d/{n:04}.csv"), "a\n1\n"));
    let leaves = Live::new(&connected(s3.connection("")), &from("d/*.csv"), "").unwrap().leaves().await.unwrap();
    assert!(
        leaves.iter().map(|leaf| leaf.name.clone()).eq((0..1100).map(|n| format!("s3://{}/d/{n:04}.csv", s3.name)))
    );
}

#[test]
fn every_format_reads_as_it_does_from_a_folder() {
    let s3 = Bucket::private();
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzipped, b"n\n1\n").unwrap();
    let files = [
        ("t.csv", numbers(12_000).into_bytes(), ""),
        ("t.csv.gz", gzipped.finish().unwrap(), ""),
        ("t.jsonl", b"{\"a\": [1]}\n".to_vec(), ""),
        ("t.txt", b"a b\n1 2\n".to_vec(), "widths = [2, 1]"),
        ("t.parquet", statistics::ordered(3, 100), ""),
        ("t.xlsx", sheets::workbook("orders.xlsx"), "merged = 'all'"),
    ];
    let remote = connected(s3.connection(""));
    for (name, content, options) in files {
        s3.put(name, &content);
        let from = format!("{{ connection = 'c', path = '{name}', {options} }}");
        let expected = crate::read(name, content, options, "").unwrap();
        assert!(remote.read(&from, "").unwrap() == expected, "{name}");
        assert!(Live::new(&remote, &from, "").unwrap().read().unwrap() == expected, "{name}");
    }
    s3.put("bad.csv", "a\n1\nx\n");
    assert_refused(remote.read(&from("bad.csv"), "a INT"), &["s3://private-", "/bad.csv, line 3", "\"x\""]);
    s3.put("empty.parquet", "");
    assert_refused(remote.read(&from("empty.parquet"), ""), &["empty.parquet", "not Parquet"]);
}

#[tokio::test]
async fn only_the_needed_bytes_are_fetched() {
    let (s3, parquet) = (Bucket::private(), statistics::ordered(10, 5_000));
    s3.put("t.parquet", &parquet);
    s3.put("t.csv", numbers(50_000));
    let proxy = Proxy::to(s3.port);
    let folder = connected(s3.connection_through(proxy.port, ""));
    let live = Live::new(&folder, &from("t.parquet"), "n BIGINT").unwrap();
    let mut select = live.select().await.unwrap();
    select.hints = vec![Term::Compare(Term::Column(0).into(), Comparison::Equal, Term::Slot(0, Type::BigInt).into())];
    assert_eq!(live.rows(&select, vec![Value::BigInt(7_000)]).await.unwrap().len(), 5_000);
    assert!(proxy.traffic().received < 150_000 && parquet.len() > 2_000_000, "{:?}", proxy.traffic());

    let live = Live::new(&folder, &from("t.csv"), "n INT").unwrap();
    let mut select = live.select().await.unwrap();
    select.limit = Some(2);
    assert_eq!(live.rows(&select, Vec::new()).await.unwrap(), ["0", "1"]);
    assert!(proxy.traffic().received < 3_000_000, "{:?}", proxy.traffic());
}

#[tokio::test]
async fn an_object_that_is_replaced_is_never_mixed_with_the_old_one() {
    let s3 = Bucket::private();
    let folder = connected(s3.connection(""));
    let (csv, parquet) = (numbers(10).into_bytes(), statistics::ordered(2, 10));
    for (name, mut content) in [("t.csv", csv), ("t.parquet", parquet)] {
        s3.put(name, &content);
        let live = Live::new(&folder, &from(name), "n BIGINT").unwrap();
        let (select, before) = (live.select().await.unwrap(), live.leaves().await.unwrap());
        content[7] ^= 1;
        s3.put(name, content);
        assert_refused(live.rows(&select, Vec::new()).await, &[name, "changed"]);
        assert_ne!(before[0].stamp, live.leaves().await.unwrap()[0].stamp);
    }
}

#[tokio::test]
async fn a_store_that_is_down_is_unavailable_until_it_returns() {
    let s3 = Bucket::private();
    s3.put("t.csv", numbers(5_000));
    s3.put("t.parquet", statistics::ordered(5, 1_000));
    let proxy = Proxy::to(s3.port);
    let folder = connected(s3.connection_through(proxy.port, ""));
    for name in ["t.csv", "t.parquet"] {
        let live = Live::new(&folder, &from(name), "n BIGINT").unwrap();
        let select = live.select().await.unwrap();
        proxy.refuse();
        let outcomes =
            [live.leaves().await.map(drop), live.run(&select, Vec::new()).map_ok(drop).next().await.unwrap()];
        for outcome in outcomes {
            assert_eq!(assert_refused(outcome, &[name, "cannot be reached"]).state(), SqlState::SOURCE_UNAVAILABLE);
        }
        proxy.heal();
        proxy.cut_after(5_000);
        assert!(live.rows(&select, Vec::new()).await.unwrap().into_iter().eq((0..5_000).map(|n| n.to_string())));
    }
    proxy.hang();
    let silent = Live::new(&folder, &from("t.csv"), "").unwrap().leaves().await;
    assert_eq!(assert_refused(silent, &["no answer"]).state(), SqlState::SOURCE_UNAVAILABLE);
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_no_secret() {
    let s3 = Bucket::private();
    s3.put("t.csv", "a\n1\n");
    let keys = s3.connection("");
    let cases = [
        (keys.replace(SECRET_ACCESS_KEY, "hush"), "refuses access (403 SignatureDoesNotMatch)"),
        (keys.replace(ACCESS_KEY_ID, "hush") + "session_token = 'hush'", "refuses access"),
        (keys.replace("s3://private", "s3://other"), "NoSuchBucket"),
        (keys.replace("secret_access_key", "session_token"), "needs both"),
        (keys.replace(&format!("'{ACCESS_KEY_ID}'"), r#""hush\n""#), "control character"),
        (keys.replace("http://", "http://me:hush@"), "without a user"),
        (keys.replace("http://", ""), "expected an endpoint"),
        (keys.replace("http://", "https://"), "cannot be reached"),
        (keys.replace("s3://", "s3://me:hush@"), "expected a URL"),
        (keys.clone() + "anonymous = true", "also has keys"),
    ];
    for (keys, cause) in cases {
        let leaves = async { Live::new(&connected(keys), &from("t.csv"), "")?.leaves().await };
        let error = assert_refused(leaves.await, &[cause]).to_string();
        assert!(!error.contains("hush") && !error.contains(SECRET_ACCESS_KEY), "{error}");
    }
    let error = assert_refused(Folder::new().tablespace("'s3://me:hush@bucket/t.csv'", ""), &["connection"]);
    assert!(!error.message().contains("hush"));
    assert_refused(Folder::new().read("'ftp://host/t.csv'", ""), &["s3://bucket/folder"]);

    let folder =
        connected(keys.replace(&format!("key = '{SECRET_ACCESS_KEY}'"), "key_file = 'key'")).with("key", "old");
    let live = Live::new(&folder, &from("t.csv"), "").unwrap();
    assert_refused(live.leaves().await, &["refuses access"]);
    let _folder = folder.with("key", SECRET_ACCESS_KEY);
    assert_eq!(live.leaves().await.unwrap().len(), 1);
}

#[test]
fn a_public_bucket_needs_no_keys() {
    let s3 = Bucket::public();
    s3.put("t.csv", "a\n1\n");
    let keys = format!("url = 's3://{}'\nendpoint = 'http://127.0.0.1:{}'\nanonymous = true", s3.name, s3.port);
    assert_eq!(connected(keys).read(&from("t.csv"), "").unwrap().rows, ["1"]);
}
