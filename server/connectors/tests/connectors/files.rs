//! Tables of several files: globs, folders and fingerprints.

use crate::{Folder, assert_refused};

#[test]
fn files_may_differ_in_format_order_and_type() {
    let folder = Folder::new()
        .with("d/1.csv", "id,v\n1,5\n")
        .with("d/2.csv", "V;id\n2,5;2\n")
        .with("d/3.jsonl", "{\"id\": 3}\n")
        .with("d/4.jsonl", "")
        .with("d/_SUCCESS", "")
        .with("d/.1.csv.crc", "x");
    for from in ["'d'", "'d/*'", "'./d/'", "['d/*.csv', { path = 'd/?.jsonl' }]"] {
        let table = folder.read(from, "").unwrap();
        assert_eq!(table.columns, "id bigint, v numeric(2,1)");
        assert_eq!(table.rows, ["1|5.0", "2|2.5", "3|∅"]);
    }
}

#[test]
fn backups_and_unfinished_files_are_read_only_by_name() {
    let leftovers = ["a.csv~", "a.csv.bak", "a.csv.tmp", "a.BAK", "#a.csv#", "~$a.csv", "b.csv.crdownload"];
    let folder = Folder::new().with("d/k=x.old/a.csv", "a\n1\n");
    let folder = leftovers.iter().fold(folder, |folder, name| folder.with(&format!("d/k=x.old/{name}"), "a\n2\n"));
    for from in ["'d'", "'d/*'", "'d/k=x.old'", "'d/*.old'", "'d/*/*'", "'d/**/a.csv*'"] {
        assert_eq!(folder.read(from, "a INT").unwrap().rows, ["1"], "{from}");
    }
    for from in ["'d/k=x.old/a.csv~'", "'d/*/*.tmp'"] {
        assert_eq!(folder.read(from, "a INT").unwrap().rows, ["2"], "{from}");
    }
}

#[test]
fn a_file_that_may_be_a_copy_of_another_must_be_listed() {
    for copy in ["d/a.csv.1", "d/a.csv_2024", "d/a.csv.part"] {
        let folder = Folder::new().with("d/a.csv", "a\n1\n").with(copy, "a\n2\n");
        assert_refused(folder.read("'d'", ""), &[copy, "may be a copy", "list both"]);
        assert_eq!(folder.read(&format!("['d/a.csv', '{copy}']"), "").unwrap().rows, ["1", "2"]);
    }
    let hive = Folder::new().with("d/000_0", "a\n1\n").with("d/000_0_copy_1", "a\n2\n");
    assert_eq!(hive.read("'d'", "").unwrap().rows, ["1", "2"]);
}

#[test]
fn a_column_that_one_file_lacks_is_null_only_on_request() {
    let folder = Folder::new().with("1.csv", "id\n1\n").with("2.csv", "id,v\n2,x\n");
    assert_refused(folder.read("'*.csv'", ""), &["1.csv", "no column \"v\"", "allow_missing = true"]);
    assert_eq!(folder.read("{ path = '*.csv', allow_missing = true }", "").unwrap().rows, ["1|∅", "2|x"]);
}

#[test]
fn folders_become_typed_columns() {
    let folder = Folder::new()
        .with("d/year=2023/land=NA/1.csv", "v\n1\n")
        .with("d/year=2024/land=a%2Fb/1.csv", "v\n2\n")
        .with("d/year=__HIVE_DEFAULT_PARTITION__/land=007/1.csv", "v\n3\n");
    for from in ["'d'", "'d/**/*.csv'"] {
        let table = folder.read(from, "").unwrap();
        assert_eq!(table.columns, "v bigint, year bigint, land text");
        assert_eq!(table.rows, ["1|2023|NA", "2|2024|a/b", "3|∅|007"]);
    }
    assert_eq!(folder.read("'d/year=2024'", "year SMALLINT, v INT").unwrap().rows, ["2024|2"]);
    assert_refused(folder.read("'d'", "v INT, land INT"), &["land=NA", "column \"land\""]);
}

#[test]
fn a_wrong_source_names_its_line_and_key() {
    let folder = Folder::new().with("orders.csv", "a\n1\n").with("b.zip", "");
    let cases = [
        ("'order.csv'", "did you mean \"orders.csv\""),
        ("'*.parquet'", "no file matches"),
        ("['orders.csv', '*.csv']", "read twice"),
        ("{ path = 'orders.csv', format = 'parquet', null = 'NA' }", "does not apply"),
        ("{ path = 'orders.csv', encoding = 'latin-9000' }", "not an encoding"),
    ];
    assert_refused(folder.read("'b.zip'", ""), &["b.zip cannot be read"]);
    for (from, cause) in cases {
        assert_refused(folder.read(from, ""), &[".t.toml, line 3, tables.t.from", cause]);
    }
}

#[test]
fn the_fingerprint_follows_content_options_columns_and_folders() {
    let fingerprint = |name: &str, content: &str, options: &str, columns: &str| {
        let folder = Folder::new().with(name, content);
        folder.open(&format!("{{ path = 'd'{options} }}"), columns).unwrap().fingerprint().unwrap()
    };
    let first = fingerprint("d/k=1/a.csv", "a\n1\n", "", "");
    assert_eq!(first, fingerprint("d/k=1/renamed.csv", "a\n1\n", "", ""));
    assert_ne!(first, fingerprint("d/k=1/a.csv", "a\n2\n", "", ""));
    assert_ne!(first, fingerprint("d/k=2/a.csv", "a\n1\n", "", ""));
    assert_ne!(first, fingerprint("d/k=1/a.csv", "a\n1\n", ", null = '1'", ""));
    assert_ne!(first, fingerprint("d/k=1/a.csv", "a\n1\n", "", "a INT"));
}

#[test]
fn a_file_that_changes_while_it_is_read_is_refused() {
    let folder = Folder::new().with("t.csv", "a\n1\n");
    let source = folder.open("'t.csv'", "").unwrap();
    source.fingerprint().unwrap();
    let _folder = folder.with("t.csv", "a\n2\n3\n");
    let chunks = source.parts().unwrap().into_iter().flatten().collect::<Result<Vec<_>, _>>();
    assert_refused(chunks, &["t.csv", "changed"]);
}
