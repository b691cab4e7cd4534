//! `CALL` itself: arguments, rights, secrets, and the files that it edits.

use keyway::blocking::Client;
use keyway_tests::databases::{Database, PASSWORD, USER};
use keyway_tests::{eventually, lines, query};

use super::{Site, fails, jdbc, labels, write};

#[test]
fn arguments_are_literals_or_parameters_and_mistakes_name_the_cause() {
    let site = Site::new();
    site.file("it's.dat", "1\n2\n3\n");
    query(&site.client, "{call setltforfile(?, ?)}", &["t".into(), "it's.dat".into()]).unwrap();
    query(&site.client, "CALL gaiandb.SetMaxPropagation(?)", &[2.into()]).unwrap();
    assert!(site.call("listconfig").contains(&"MAX_PROPAGATION|2".into()));
    assert!(site.call("getfilestats('it''s.dat')")[0].ends_with("|6"));
    let nested = "nestexec('select * from t where column1 in (?) or column1 = ? order by 1', 'select max(column1) from t; -- last')";
    assert_eq!(site.call(nested), ["3"]);

    site.fails("call listd()", "42883", "did you mean listds?");
    site.fails("call removelt()", "42883", "removelt(ltname VARCHAR)");
    site.fails("call removelt(t)", "42601", "single quotes");
    site.fails("call removelt(NULL)", "22023", "ltname cannot be NULL");
    site.fails("call removelt('u')", "42704", "no table \"u\"");
    site.fails("call listqueries('all')", "22023", "whole number");
    site.fails("call nestexec('select 1', 'select 2')", "22023", "no ?");
    site.fails("call setloglevel('LOUD')", "F0000", "\"more\"");
    site.fails("call setconfigproperty('SQL_QUERY_FILTER', 'a.B')", "0AK00", "no JVM");
    site.fails("call listthreads()", "0AK00", "listqueries");
    site.fails("call addgateway('127.0.0.1:1')", "55000", "KEYWAY_CLUSTER_SECRET");

    let before = site.read("catalog/gaiandb.toml");
    site.fails("call setltforfile('t', 'missing.dat')", "F0000", "no file matches");
    site.fails("call setdsfile('t', '1', 'it''s.dat', '', 'COLUMN2')", "58K03", "COLUMN2");
    site.fails("call setdsfile('t', '1', 'it''s.dat', 'IN MEMORY', '')", "22023", "not an option");
    site.fails("call setdsfile('t', '1', 'it''s.dat', '', 'C2=1')", "22023", "declares 1 columns");
    site.fails("call setlt('t', 'a VARCHR(3)', '')", "F0000", "VARCHR");
    site.fails(
        "call setconfigproperties('values (''T_DEF'', ''a INT''), (''LOGLEVEL'', ''LOUD'')')",
        "F0000",
        "log_level",
    );
    assert_eq!(site.read("catalog/gaiandb.toml"), before);
}

#[test]
fn every_listed_procedure_is_described_as_it_answers_and_closed_unless_it_only_reads() {
    let site = Site::new();
    site.node.file("t.csv", "n\n1\n");
    site.node.deploy(&site.node.file("s.toml", "name = 's'\npublic = true\n[tables.t]\nfrom = 't.csv'"));
    let guest = Client::connect(&site.node.url("s")).unwrap();
    let listed = "SELECT procedure_name, parameter_count, for_administrators FROM information_schema.procedures \
                  WHERE meaning NOT LIKE 'Not supported%'";
    let mut open = Vec::new();
    for row in lines(&guest, listed) {
        let [name, count, restricted] = Vec::from_iter(row.split('|'))[..] else { panic!("{row}") };
        let call = format!("call {name}({})", vec!["0"; count.parse().unwrap()].join(", "));
        if restricted == "true" {
            fails(&guest, &call, "42501", "administrator");
        } else {
            open.push(name.to_owned());
        }
        if name.starts_with("list") && name != "listexplain" {
            let described = site.client.describe(&call).unwrap().columns;
            let answered = site.client.query(&call, &[]).unwrap();
            let shape = |column: &keyway::Column| (column.name.clone(), column.ty);
            assert!(described.iter().map(shape).eq(answered.columns().iter().map(shape)), "{name}");
        }
    }
    assert_eq!(open, ["listspfs", "listapi", "listlts", "listexplain", "listflood", "nestexec"]);
    assert_eq!(site.call("listspfs()").len(), site.call("listapi()").len());
    site.call("setrdbc('c', '', 'jdbc:sqlite:c.db', '', '')");
    for table in ["data_sources", "connections", "properties", "nodes", "queries", "warnings"] {
        assert_eq!(lines(&guest, &format!("SELECT count(*) FROM information_schema.{table}")), ["0"]);
    }
}

#[test]
fn jdbc_urls_become_native_or_odbc_connections_and_no_password_is_shown() {
    let (site, mariadb) = (Site::new(), Database::mariadb());
    mariadb.run("CREATE TABLE Cars (n int); INSERT INTO Cars VALUES (4)");
    let mysql = format!(
        "jdbc:mysql://127.0.0.1:{}/{}?useSSL=false&user={USER}&password={PASSWORD}",
        mariadb.port, mariadb.name
    );
    site.call(&format!("setrdbc('my', 'com.mysql.jdbc.Driver', '{mysql}', '', '')"));
    site.call("setltforrdbtable('cars', 'my', 'Cars')");
    assert_eq!(site.rows("select * from cars"), ["4"]);

    for (url, shown) in [
        (
            "jdbc:db2://127.0.0.1:1/sample:password=s3cret;",
            "odbc:Driver={IBM DB2 ODBC DRIVER};Hostname=127.0.0.1;Port=1;Database=sample",
        ),
        (
            "jdbc:sqlserver://127.0.0.1:1;DatabaseName=erp;password=s3cret",
            "odbc:Driver={ODBC Driver 18 for SQL Server};Server=127.0.0.1,1;Database={erp}",
        ),
        ("jdbc:oracle:thin:@127.0.0.1:1/xe", "odbc:Driver={Oracle};DBQ=127.0.0.1:1/xe"),
        ("odbc:DSN=erp;PWD={s3cret;Server=s3cret}", "odbc:DSN=erp"),
        ("postgres://u:s3cret@127.0.0.1:1/d?password=s3cret", "postgres://127.0.0.1:1/d"),
    ] {
        site.call(&format!("setrdbc('c', 'a.Driver', '{url}', 'u', 's3cret')"));
        assert!(site.call("listconfig()").contains(&format!("C_URL|{shown}")), "{:?}", site.call("listconfig()"));
    }
    let database = Database::postgres();
    for (call, state) in [
        ("setrdbc('c', '', 'jdbc:derby://h/d;password=s3cret', 'u', 's3cret')".into(), "0AK00"),
        ("setrdbc('c', '', 'jdbc:postgresql://h/d?password=a&s3cret', 'u', '')".into(), "22023"),
        ("setrdbc('c', '', 'jdbc:oracle:thin:u/s3cret@h:1/xe', '', '')".into(), "22023"),
        ("setrdbc('c', '', 'url', 'u' 's3cret')".into(), "42601"),
        ("setrdbc('c', '', 'url', 'u', s3cret)".into(), "42601"),
        ("gconnectx('c', 'h', 's3cret', 'u', 1)".into(), "22023"),
        (format!("runsql('select 1', ',{},{USER},s3cret')", jdbc(&database)), "58K01"),
    ] {
        let error = site.fails(&format!("call {call}"), state, "");
        assert!(!error.message().contains("s3cret"), "{error}");
    }
    let shown = ["listrdbc", "listds", "listconfig", "listwarnings"].map(|name| site.call(name).concat()).concat();
    assert!(!shown.contains("s3cret"), "{shown}");
}

#[test]
fn edits_keep_comments_and_edits_by_hand_take_effect() {
    let site = Site::new();
    let [first, second] = ["a.csv", "b.csv"].map(|name| site.node.file(name, format!("n\n{}\n", name.len())));
    let text = format!("# Ours\nname = 'gaiandb'\n[tables.t] # Kept\ncolumns = 'n INT' # Too\nsources = [{first:?}]\n");
    write(&site.node.data_dir(), "catalog/gaiandb.toml", text);
    eventually("the file is served", || site.call("listlts()").len() == 1);
    site.call(&format!("setdsfile('t', 'B', '{}', 'MAP_COLUMNS_BY_POSITION', '')", second.display()));
    site.call("setlt('T', 'n VARCHAR', '')");
    assert_eq!(site.rows("select * from t"), ["5", "5", "n"]);
    let edited = site.read("catalog/gaiandb.toml");
    assert!(["# Ours", "# Kept", "# Too"].iter().all(|comment| edited.contains(comment)), "{edited}");

    site.call("setlt('u', 'n INT', '')");
    write(&site.node.data_dir(), "settings.toml", "# Mine\nconstants.site = { type = 'INT', value = 4 }\n");
    eventually("the constant is a column", || labels(&site.client, "select * from u") == "n site");
    site.call("setmaxpoolsizes(3)");
    assert!(site.read("settings.toml").starts_with("# Mine"));

    write(&site.node.data_dir(), "settings.toml", "pool_sise = 4\n");
    let problems = "SELECT problem FROM information_schema.catalog_problems";
    eventually("the mistake is listed", || site.rows(problems).concat().contains("did you mean \"pool_size\""));
    assert!(site.call("listwarnings()").concat().contains("pool_sise") && site.call("listwarnings()").is_empty());
    let mut site = site;
    site.node.restart();
    site.client = site.node.connect("");
    assert!(site.call("listconfig()").contains(&"MAX_POOLSIZES|3".into()));
    assert_eq!(labels(&site.client, "select * from u"), "n site");
}

#[test]
fn listed_properties_define_the_same_tables_again() {
    let site = Site::new();
    site.file("a.dat", "1,x\n");
    site.call("setlt('t', 'label VARCHAR(9), \"odd name\" INT', 'k INT 3')");
    site.call("setdsfile('t', 'A', 'a.dat', 'INMEMORY 5', 'COLUMN2, COLUMN1')");
    let (listed, rows) = (site.call("listconfig()"), site.rows("select * from t"));
    assert_eq!(rows, ["x|1|3"]);
    site.call("setconfigproperty('T_DEF', NULL)");
    site.fails("select * from t", "42P01", "t");
    let values = Vec::from_iter(listed.iter().map(|row| format!("('{}')", row.replace('|', "', '")))).join(", ");
    query(&site.client, "call setconfigproperties(?)", &[format!("VALUES {values}").into()]).unwrap();
    assert_eq!((site.call("listconfig()"), site.rows("select * from t")), (listed, rows));
}

#[test]
fn fifty_changes_at_once_lose_none() {
    let mut site = Site::new();
    std::thread::scope(|scope| {
        for number in 0..50 {
            let client = site.node.connect("");
            scope.spawn(move || lines(&client, &format!("call setlt('t{number}', 'n INT', '')")));
        }
    });
    site.node.restart();
    assert_eq!(lines(&site.node.connect(""), "call listlts()").len(), 50);
}
