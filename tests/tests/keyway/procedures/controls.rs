//! GaianDB's control files.

use super::Site;

#[test]
fn the_first_control_file_in_gaiandbs_order_applies_and_is_never_data() {
    let site = Site::new();
    site.file("a/b/data.dat", "0a1b2c3d4e5f6g7h8,9\n");
    site.call("setlt('t', 'first VARCHAR', '')");
    site.call("setdsfile('t', '0', 'a/b/*', 'MAP_COLUMNS_BY_POSITION, INMEMORY', '')");
    assert_eq!(site.rows("select * from t"), ["0a1b2c3d4e5f6g7h8"]);
    let whole = site.folder.path().canonicalize().unwrap().join("a/b");
    let folders = [
        "a/b".into(),
        format!("FileImportControls{}", whole.display()),
        "FileImportControls/b".into(),
        "FileImportControls".into(),
    ];
    let names =
        folders.iter().flat_map(|it| ["data.dat", "FileImportDefaults"].map(|name| format!("{it}/{name}.properties")));
    for (name, separator) in Vec::from_iter(names.zip('a'..='h')).into_iter().rev() {
        site.file(&name, format!("FieldSeparator={separator}"));
        assert_eq!(site.rows("select * from t"), ["0a1b2c3d4e5f6g7h8".split(separator).next().unwrap()], "{name}");
    }
}

#[test]
fn control_files_give_separators_headers_widths_and_encodings() {
    let site = Site::new();
    let read = |control: &str, data: &[u8], columns: &str| {
        site.file("t.dat.properties", control);
        site.file("t.dat", data);
        site.call("setltforfile('t', 't.dat')");
        site.rows(&format!("select {columns} from t"))
    };
    let commented = "\u{feff}RecordSeparator=CR-LF \r\n#FieldSeparator=Comma\r\nFieldSeparator = Tab\r\nVersion=\r\nColumnDefinition=true\r\n";
    assert_eq!(read(commented, b"id\tlabel\r\n1\ta,b\r\n", "label, id"), ["a,b|1"]);
    assert_eq!(
        read("FieldSeparator=Semicolon\nFieldStartDelimiter=%\nFieldEndDelimiter=%", b"%a;b%;c\n", "*"),
        ["a;b|c"]
    );
    assert_eq!(read("Format=ASCII_FIXED\nColumnWidths=2, 3\nDataCodeset=ISO8859_1", b"12\xe9t\xe9\n", "*"), ["12|été"]);

    for (control, cause) in [
        ("FieldSeperator=Tab", "did you mean FieldSeparator?"),
        ("FieldSeparator=::", "one ASCII character"),
        ("RecordSeparator=Empty Line", "LF, CR"),
        ("FieldStartDelimiter=<\nFieldEndDelimiter=>", "the same character"),
        ("Format=ASCII_FIXED", "ColumnWidths"),
    ] {
        site.file("t.dat.properties", control);
        assert!(site.fails("select * from t", "F0000", cause).message().contains("t.dat.properties"));
    }
}

#[test]
fn a_deploy_follows_a_control_file_unless_its_source_says_otherwise() {
    let site = Site::new();
    site.node.file("rows/a.dat", "1;2|3\n");
    site.node.file("rows/FileImportDefaults.properties", "FieldSeparator=Semicolon");
    let tables = "[tables.a]\nfrom = 'rows'\n[tables.b]\nfrom = { path = 'rows', delimiter = '|' }";
    site.node.deploy(&site.node.file("s.toml", format!("name = 's'\n{tables}")));
    assert_eq!(site.rows("select a.column1, b.column1 from s.a, s.b"), ["1|1;2"]);
}
