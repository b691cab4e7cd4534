//! The worked examples of GaianDB's manual, with PostgreSQL and with data of our own.

use keyway_tests::databases::USER;
use keyway_tests::workbooks::xlsx;

use super::{Site, labels};

const READINGS: &str = "7,harbour,12,0.5\n3,\"ridge, north\",007,1.25\n";

#[test]
fn a_databases_table_and_its_queries_are_federated() {
    let site = Site::new();
    assert!(site.call("listrdbc()").iter().all(|row| !row.contains("DB2CONN")));
    let database = site.staff();
    site.call("setnodeconstants('NODEINDEX INT 1')");
    site.call("setltforrdbtable('db2employee', 'db2conn', 'EMPLOYEE')");
    assert_eq!(labels(&site.client, "select * from db2employee"), "id firstnme deptid ismanager salary NODEINDEX");
    assert_eq!(site.rows("select * from db2employee where id = 1"), ["1|ROSALIND|10|Y|900.50|1"]);

    let url = format!("postgresql://127.0.0.1:{}/{}", database.port, database.name);
    assert_eq!(labels(&site.client, "call listrdbc()"), "GDB_NODE CID CDRIVER CURL CUSR");
    let listed = site.call("listrdbc()");
    assert!(listed.contains(&format!("keyway|DB2CONN|postgres|{url}|{USER}")), "{listed:?}");
    assert_eq!(labels(&site.client, "call listds()"), "GDB_NODE DSID DSTYPE DSWRAPPER DSHANDLE DSOPTIONS");
    assert_eq!(site.call("listds()"), [format!("keyway|DB2EMPLOYEE_DS0|R|postgres|{url}::employee|NULL")]);

    site.call("setltforrdbtable('db2employee', 'db2conn', 'employee where firstnme > ''T''')");
    assert_eq!(site.rows("select firstnme from db2employee"), ["TOBIAS", "WILHELMINA"]);
    site.call("setconfigproperty('DB2EMPLOYEE_DS0_OPTIONS', 'INMEMORY INDEX ON FIRSTNME')");
    assert!(site.call("listds()")[0].ends_with("::employee where firstnme > 'T'|INMEMORY 60 INDEX ON FIRSTNME"));
    assert_eq!(site.rows("select id from db2employee where firstnme = 'TOBIAS'"), ["2"]);

    site.call("setltforrdbtable('db2employee', 'db2conn', 'employee where isManager=''Y''')");
    assert_eq!(site.rows("select firstnme from db2employee"), ["ROSALIND"]);
    let join = "(select e.id, d.title from employee as e, department as d where e.deptid=d.deptid) q";
    site.call(&format!("setltforrdbtable('db2employee', 'db2conn', '{join}')"));
    assert_eq!(site.rows("select * from db2employee"), ["1|Maps|1", "2|Maps|1", "3|Tides|1"]);

    site.fails("call removerdbc('db2conn')", "55000", "DB2EMPLOYEE");
    site.call("removelt('db2employee')");
    site.call("removerdbc('db2conn')");
    assert!(site.call("listlts()").is_empty() && site.call("listrdbc()").iter().all(|row| !row.contains("DB2CONN")));
}

#[test]
fn a_fresh_node_federates_a_file_and_keeps_it_through_a_kill() {
    let mut site = Site::new();
    site.file("csvtestfiles/datafile3.dat", READINGS);
    site.call("setltforfile('zzz', './csvtestfiles/datafile3.dat')");
    assert_eq!(site.call("listds()"), ["keyway|ZZZ_DS0|V|file|./csvtestfiles/datafile3.dat|NULL"]);
    assert_eq!(
        site.call("listlts()"),
        ["keyway|ZZZ|column1 VARCHAR, column2 VARCHAR, column3 VARCHAR, column4 VARCHAR"]
    );
    assert_eq!(site.rows("select * from zzz"), ["3|ridge, north|007|1.25", "7|harbour|12|0.5"]);

    // The new process has another working folder.
    site.node.restart();
    site.client = site.node.connect("gaiandb");
    assert_eq!(site.rows("select column2 from new com.ibm.db2j.GaianTable('ZZZ') T where COLUMN1 = '7'"), ["harbour"]);
    assert_eq!(site.rows("select gdb_node from ZZZ_P"), ["keyway", "keyway"]);
    assert_eq!(site.call("listexplain('zzz')"), ["<SQL QUERY>|keyway|F|0|2"]);
}

#[test]
fn a_spreadsheet_and_its_ranges_are_federated() {
    let site = Site::new();
    let rows = "LAST|FIRST|CITY|ZIP\nAbara|Ngozi|Jos|930\nBirk|Tove|Oslo|150\nCruz|Ines|Faro|8000\nDuong|Lan|Hue|530\nEk|Sven|Lund|221";
    site.file("exceltestfiles/address.xlsx", xlsx(&[("Sheet1", rows), ("Other", "A\n1")]));
    site.call("setltforexcel('lsheet1', 'exceltestfiles/address.xlsx,Sheet1')");
    site.call("setltforexcel('lsheet2', 'exceltestfiles/address.xlsx,Sheet1,A1,C3')");
    site.call("setltforexcel('lsheet3', 'exceltestfiles/address.xlsx,Sheet1,A5,C6,false')");
    assert_eq!(site.rows(r#"select * from lsheet1 where "LAST" > 'D'"#), ["Duong|Lan|Hue|530", "Ek|Sven|Lund|221"]);
    assert_eq!(site.rows("select * from LSheet2"), ["Abara|Ngozi|Jos", "Birk|Tove|Oslo"]);
    assert_eq!(site.rows("select column1, column3 from LSheet3"), ["Duong|Hue", "Ek|Lund"]);

    site.call(
        "setdsexcel('lsheet3', '1', 'exceltestfiles/address.xlsx,Sheet1,A2,C3,false','MAP_COLUMNS_BY_POSITION', '')",
    );
    let added = "keyway|LSHEET3_DS1|V|file|exceltestfiles/address.xlsx,Sheet1,A2,C3,false|MAP_COLUMNS_BY_POSITION";
    assert_eq!(site.call("listds()")[3], added);
    assert_eq!(site.rows("select column1 from lsheet3 order by column1"), ["Abara", "Birk", "Duong", "Ek"]);
    site.call("removeds('LSHEET3_DS0')");
    assert_eq!(site.rows("select column1 from lsheet3"), ["Abara", "Birk"]);
}

#[test]
fn mappings_override_positions_and_leave_the_other_columns_in_their_places() {
    let site = Site::new();
    let _database = site.staff();
    site.file("datafile.dat", READINGS);
    site.call("setlt('LTDAT2', 'COLUMN1 VARCHAR(255), BLAH VARCHAR(255), COLUMN3 VARCHAR(255), COLUMN4 LONG VARCHAR, REFERENCE INT', '')");
    assert!(site.rows("select * from ltdat2").is_empty());
    site.call(
        "setdsrdbtable('LTDAT2', '0', --Any name will do.
            'LOCALDERBY', 'new com.ibm.db2j.FileImport(''datafile.dat'') F', 'MAP_COLUMNS_BY_POSITION',
            '''Lucky7'', C5=12, C4 = substr(COLUMN2,3,5)')",
    );
    site.call("setdsrdbtable('LTDAT2', 'DB2DS1', 'DB2CONN', 'EMPLOYEE', 'MAP_COLUMNS_BY_POSITION', '''Lucky9'', C4 = substr(FIRSTNME,3,5), C5=id')");
    let expected = [
        "Lucky7|harbour|12|rbour|12",
        "Lucky7|ridge, north|007|dge, |12",
        "Lucky9|ROSALIND|10|SALIN|1",
        "Lucky9|TOBIAS|10|BIAS|2",
        "Lucky9|WILHELMINA|20|LHELM|3",
    ];
    assert_eq!(site.rows("select * from ltdat2"), expected);

    site.call("setconfigproperty('LTDAT2_DS0_C1', NULL)");
    site.call("removeds('LTDAT2_DSDB2DS1')");
    site.call("setlt('LTDAT2', 'COLUMN1 INT, COLUMN4 VARCHAR(9), THIRD INT', '')");
    assert_eq!(site.rows("select * from ltdat2"), ["3|dge, |7", "7|rbour|12"]);
}

#[test]
fn constant_columns_belong_to_a_node_or_to_a_table() {
    let site = Site::new();
    site.file("datafile.dat", READINGS);
    site.call("setlt('LT0', 'LOCATION VARCHAR(20), NUMBER INT', 'OFFICE VARCHAR(50) OFFICE1')");
    site.call("setdsfile('LT0', 'FILE1', 'datafile.dat', '', 'COLUMN2, COLUMN1')");
    assert_eq!(
        site.rows("select * from LT0 where OFFICE = 'OFFICE1'"),
        ["harbour|7|OFFICE1", "ridge, north|3|OFFICE1"]
    );
    site.call("setltconstants('LT0', 'RATE DECIMAL(4, 1) 2.5, WING LONG VARCHAR ''east, upper''')");
    site.call("setnodeconstants('OFFICE VARCHAR(50) Old Mill')");
    assert_eq!(site.rows("select * from LT0 where number = 7"), ["harbour|7|2.5|east, upper|Old Mill"]);
    site.fails("call setnodeconstants('FLOOR INT ground')", "F0000", "ground");
    site.call("setnodeconstants('')");
    site.call("setltconstants('LT0', '')");
    assert_eq!(labels(&site.client, "select * from LT0"), "LOCATION NUMBER");

    for (options, listed) in
        [("INMEMORY", "INMEMORY"), ("INMEMORY INDEX ON NUMBER", "INMEMORY INDEX ON NUMBER"), ("", "NULL")]
    {
        site.call(&format!("setconfigproperty('LT0_DSFILE1_OPTIONS', '{options}')"));
        assert_eq!(site.call("listds()"), [format!("keyway|LT0_DSFILE1|V|file|datafile.dat|{listed}")]);
        assert_eq!(site.rows("select location from LT0 where number = 7"), ["harbour"]);
    }
}

#[test]
fn pluralized_sources_take_wildcards_and_regular_expressions() {
    let site = Site::new();
    for (name, row) in [("user1/datafile.dat", "1"), ("user22/datafile2.dat", "2"), ("userx/datafile.dat", "3")] {
        site.file(&format!("home/{name}"), row);
    }
    site.call("setlt('LT0', 'N INT', '')");
    site.call("setdsvti('LT0', '0', 'com.ibm.db2j.FileImport', '<GAIAN_WORKSPACE>/home/*/datafile.dat', 'INMEMORY,PLURALIZED', 'COLUMN1')");
    assert_eq!(site.rows("select * from lt0"), ["1", "3"]);
    site.call("setdsfile('LT0', '0', 'home/user[0-9]+/datafile[2]?.dat', 'MAP_COLUMNS_BY_POSITION, PLURALIZED USING REGEX', '')");
    assert_eq!(site.rows("select * from lt0"), ["1", "2"]);
    assert!(site.call("listds()")[0].contains("|home/user[0-9]+/datafile[2]?.dat|"));
    site.fails("call setdsvti('LT0', '1', 'myproject.SamplePluralizedVTI', '', '', '')", "0AK00", "no JVM");
}

#[test]
fn a_source_list_and_runsql_pass_statements_to_databases() {
    let site = Site::new();
    let database = site.staff();
    site.call("setsourcelist('TOYS', 'db2conn')");
    let sql = "select firstnme, gdb_leaf from new com.ibm.db2j.GaianQuery('select firstnme, salary from employee', \
               'with_provenance, maxSourceRows=2, ORDER BY salary', 'SOURCELIST=TOYS') Q";
    assert_eq!(site.rows(sql), ["TOBIAS|DB2CONN", "WILHELMINA|DB2CONN"]);
    site.call("setsourcelist('TOYS', '')");
    site.fails(sql, "42704", "TOYS");

    assert_eq!(site.call("runsql('update employee set salary = 0 where deptid = 10', 'db2conn')"), ["2"]);
    let direct = format!("org.postgresql.Driver,{},{USER},{}", super::jdbc(&database), super::PASSWORD);
    assert_eq!(site.call(&format!("runsql('select max(id) from employee where salary = 0', '{direct}')")), ["2"]);
}

#[test]
fn a_table_of_the_nodes_own_store_is_a_data_source() {
    let site = Site::new();
    site.call("setlt('LT1', 'A VARCHAR(20), C INT', '')");
    site.fails("call setdslocalderby('LT1', '0', 'Mytable', '', '')", "42P01", "CREATE TABLE");
    site.rows("create table Mytable (a varchar(20), bb varchar(10), c int)");
    site.call("runsql('insert into Mytable values (''kelp'', ''reef'', 23)', 'LOCALDERBY')");
    site.call("setdslocalderby('LT1', '0', 'MYTABLE', '', '')");
    assert_eq!(site.rows("select * from lt1"), ["kelp|23"]);
    let listed = site.call("listderbytables()").concat().to_uppercase();
    assert_eq!(listed, "KEYWAY|MYTABLE|A VARCHAR(20), BB VARCHAR(10), C INTEGER");
    site.fails("call removelt('mytable')", "42809", "DROP TABLE");
    site.fails("call setlt('mytable', 'a INT', '')", "42809", "ALTER TABLE");
}
