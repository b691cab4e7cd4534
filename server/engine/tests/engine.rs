//! What cannot be seen through the program. The black-box tests cover the rest of the engine.

use datafusion::logical_expr::{col, lit};
use keyway_engine::ScanSpec;

#[test]
fn a_scan_is_read_back_whole_or_not_at_all() {
    let filters = vec![col("customer_id").eq(lit(7i64)), col("status").in_list(vec![lit("a'b"), lit("🍁")], true)];
    let scan = ScanSpec { tablespace: "shop".into(), version: 3, table: "orders".into(), columns: vec![4, 0], filters };
    let bytes = scan.to_bytes().unwrap();
    assert_eq!(ScanSpec::from_bytes(&bytes).unwrap(), scan);
    assert!((0..bytes.len()).all(|length| ScanSpec::from_bytes(&bytes[..length]).is_err()));
}
