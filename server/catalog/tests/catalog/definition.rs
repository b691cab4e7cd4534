//! Tablespace files, and the mistakes in them.

use keyway_catalog::definition::{Origin, SchemeKind, Tablespace, nearest};
use keyway_protocol::{Column, Result, SqlState, Type};

fn read(text: &str) -> Result<Tablespace> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("shop.toml"), text).unwrap();
    Tablespace::read(folder.path().join("shop.toml"))
}

#[test]
fn a_file_is_read_in_its_own_order() {
    let shop = read(
        "\u{feff}name = 'shop'\r\nscheme = 'range'\r\npartitions = 16
        [tables.orders]
        columns = 'id INT NOT NULL, \"Unit Price\" DECIMAL(10,2), Label VARCHAR(20),'
        key = 'id'
        from = ['a.csv', { path = 'b/*.csv', null = ['NA', '-'] }]
        order_by = ['label DESC']
        indexes = ['label', ['id', 'label']]
        [tables.areas]
        from = 'areas.csv'
        [views]
        big = 'SELECT 1'",
    )
    .unwrap();
    assert_eq!(
        (shop.partitions, shop.scheme, shop.replicas, shop.keep, shop.public),
        (16, SchemeKind::Range, 1, 3, false)
    );
    let [orders, areas] = &shop.tables[..] else { panic!("there are two tables") };
    assert_eq!(
        (orders.name.as_str(), areas.name.as_str(), shop.views[0].sql.as_str()),
        ("orders", "areas", "SELECT 1")
    );
    let columns = vec![
        Column { nullable: false, ..Column::new("id", Type::Int) },
        Column::new("Unit Price", Type::Decimal { precision: 10, scale: 2 }),
        Column { width: Some(20), ..Column::new("Label", Type::Text) },
    ];
    assert_eq!(orders.columns, Some(columns));
    assert_eq!(format!("{:?}", (&orders.key, &orders.indexes)), r#"(["id"], [["label"], ["id", "label"]])"#);
    let Origin::Files(files) = &orders.from[1].origin else { panic!("not files") };
    assert_eq!(**files.options.null.as_ref().unwrap(), ["NA", "-"]);
    assert!(orders.order_by[0].error("no").message().ends_with("shop.toml, line 8, tables.orders.order_by: no"));
}

#[test]
fn a_mistake_names_the_file_line_and_key() {
    let top = |line: &str| format!("name = 'shop'\n{line}\n[tables.t]\nfrom = 'a.csv'");
    let table = |line: &str| format!("name = 'shop'\n[tables.t]\nfrom = 'a.csv'\n{line}");
    let source = |options: &str| format!("name = 'shop'\n[tables.t]\nfrom = [\n{{ path = 'a.csv', {options} }}]");
    let cases = [
        (top("partitons = 4"), "line 2, partitons: unknown key; did you mean \"partitions\"?"),
        (top("partitions = 0"), "line 2, partitions: expected a whole number from 1 to 4096, found 0"),
        (top("public = 'yes'"), "line 2, public: expected true or false, found the text \"yes\""),
        (top("scheme = 'list'"), "line 2, scheme: expected \"hash\" or \"range\""),
        (top("name = 'again'"), "line 2: duplicate key"),
        (top("keep = three"), "in `keep = three`"),
        ("name = '../x'".into(), "line 1, name: \"../x\" is not a name"),
        ("name = 'shop'".into(), "there is no table"),
        ("[tables.t]\nfrom = 'a.csv'".into(), "the key \"name\" is missing"),
        ("name = 'shop'\n[tables.t]\nkey = 'a'".into(), "line 2, tables.t: the key \"from\" is missing"),
        (table("replicas = 2"), "line 4, tables.t.replicas: unknown key; the keys here are columns, key"),
        (table("key = [\n'a',\n7]"), "line 6, tables.t.key: expected text in quotes, found 7"),
        (table("indexes = [[]]"), "line 4, tables.t.indexes: the list is empty"),
        (table("[views]\nT = 'SELECT 1'"), "line 5, views.T: another table or view has this name"),
        (table("columns = 'a VARCHR'"), "tables.t.columns: column \"a\": VARCHR is not a type; did you mean VARCHAR?"),
        (table("columns = 'a INT b INT'"), "line 4, tables.t.columns: Expected: ,"),
        (table("columns = 'a INT, A INT'"), "column \"A\" needs a name of its own"),
        (table("columns = 'a DECIMAL'"), "precision and scale"),
        (table("columns = 'a DECIMAL(39,2)'"), "precision is 1 to 38"),
        (table("columns = 'a INT PRIMARY KEY'"), "only NULL or NOT NULL"),
        (table(&format!("columns = 'a INT{}'", "[]".repeat(100_000))), "nested"),
        (table(&format!("columns = 'a INT DEFAULT 1{}'", "+1".repeat(100_000))), "tables.t.columns"),
        (table(&format!("columns = 'a {}INT'", "Nullable(".repeat(100_000))), "tables.t.columns"),
        (source("delimeter = ';'"), "line 4, tables.t.from.delimeter: unknown key; did you mean \"delimiter\"?"),
        (source("delimiter = '||'"), "tables.t.from.delimiter: expected one ASCII character"),
        (source("decimal = ',', thousands = ','"), "tables.t.from.thousands: this is also the decimal mark"),
    ];
    for (text, expected) in cases {
        let error = read(&text).unwrap_err();
        assert!(error.message().contains("shop.toml") && error.message().contains(expected), "{expected}: {error}");
        assert_eq!(error.state(), SqlState::BAD_CONFIGURATION);
    }
}

#[test]
fn only_a_close_name_is_suggested() {
    let names = ["Population", "name", "id"];
    assert_eq!(nearest("popluation", names), Some("Population"));
    assert_eq!(nearest("nmae", names), Some("name"));
    assert_eq!(nearest("code", names), None);
}
