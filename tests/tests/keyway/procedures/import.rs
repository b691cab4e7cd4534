//! `keyway import`.

use std::process::Output;

use keyway_tests::databases::{Database, PASSWORD, USER};
use keyway_tests::{eventually, query};

use super::{STAFF, Site, jdbc};

fn import(site: &Site) -> Output {
    let file = site.folder.path().join("gaiandb_config.properties");
    site.node.command().arg("import").arg(file).arg("--data-dir").arg(site.node.data_dir()).output().unwrap()
}

#[test]
fn a_configuration_is_served_and_what_is_left_out_is_listed() {
    let (site, database) = (Site::new(), Database::postgres());
    database.run(STAFF);
    site.file("files/wc_stat.dat", "40,lighthouse\n");
    let configuration = format!(
        "\u{feff}#--------- A logical table\r
LT0_DEF=ENTITY VARCHAR(30), \\\r
    ID INTEGER\r
LT0_CONSTANTS=OFFICE VARCHAR(50) Gen\\u00e8ve\r
LT0_DS0_VTI=com.ibm.db2j.FileImport \r
LT0_DS0_ARGS=./files/wc_stat.dat\r
LT0_DS0_C0=COLUMN2\r
LT0_DS0_C1=COLUMN1\r
LT0_DS1_CONNECTION=DB2 EMPLOYEE\r
LT0_DS1_OPTIONS=\r
LT0_DS1_C1 = FIRSTNME\r
LT0_DS2_VTI=com.ibm.db2j.ICAREST\r
LT0_DS2_ARGS=search\r
LT0_DS3_CONNECTION=OLD T\r
LT1_DEF=A ARRAY\r
DB2_DRIVER=org.postgresql.Driver\r
DB2_URL={}\r
DB2_USR={USER}\r
DB2_PWD={PASSWORD}\r
OLD_URL=jdbc:derby://localhost/old;password=s3cret\r
ERP_URL=jdbc:db2://127.0.0.1:1/erp\r
ERP_PWD='s3cret\r
TOYS_SOURCELIST=DB2\r
NODE_CONSTANTS=NODEINDEX INT 1\r
LOGLEVEL=LESS\r
MSGBROKER_PORT=1883\r
ICAREST.search.url=http://127.0.0.1:1/search?key=s3cret&query=$0\r
SpatialQuery.SOURCE=DB2\r
SQL_RESULT_FILTER=a.B\r
",
        jdbc(&database)
    );
    site.file("gaiandb_config.properties", configuration);
    let output = import(&site);
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let left_out = Vec::from_iter(said.lines().filter_map(|line| line.strip_prefix("  ")?.split(':').next()));
    assert_eq!(left_out[..6], ["ERP_PWD", "OLD", "MSGBROKER", "LT1", "LT0_DS2", "LT0_DS3"], "{said}");
    let pages = Vec::from_iter(said.split_whitespace().filter(|word| word.starts_with("docs/")));
    assert_eq!(pages, ["docs/web.md", "docs/web.md", "docs/spatial.md", "docs/access.md"], "{said}");
    assert!(left_out.len() == 9 && pages.iter().all(|page| keyway_tests::repository(page).exists()));
    assert!(!said.contains("s3cret") && site.read("catalog/gaiandb.toml").contains("# Not carried over: LT0_DS2"));

    eventually("the files are served", || query(&site.client, "select nodeindex from lt0", &[]).is_ok());
    assert_eq!(site.rows("select * from lt0 where id in (2, 40)"), ["TOBIAS|2|Genève|1", "lighthouse|40|Genève|1"]);
    assert!(site.call("listconfig()").contains(&"TOYS_SOURCELIST|DB2".into()));

    let again = import(&site);
    assert!(!again.status.success() && String::from_utf8_lossy(&again.stderr).contains("exists"));
}

#[test]
fn a_file_of_another_kind_is_refused() {
    let site = Site::new();
    site.file("gaiandb_config.properties", "id,label\n1,a\n");
    assert!(String::from_utf8_lossy(&import(&site).stderr).contains("nothing of GaianDB's"));
    assert!(!site.node.data_dir().join("catalog/gaiandb.toml").exists());
}
