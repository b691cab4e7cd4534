//! TPC-H: its tables as CSV files with a tablespace file, and its 22 queries.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tpchgen::csv::*;
use tpchgen::distribution::Distributions;
use tpchgen::generators::*;
use tpchgen::text::TextPool;

pub struct Table {
    pub name: &'static str,
    /// `None` for the two that every node holds.
    pub key: Option<&'static str>,
    /// As both Keyway and PostgreSQL declare them.
    pub columns: &'static str,
}

pub const TABLES: [Table; 8] = [
    Table { name: "region", key: None, columns: "r_regionkey INT, r_name VARCHAR(25), r_comment VARCHAR(152)" },
    Table {
        name: "nation",
        key: None,
        columns: "n_nationkey INT, n_name VARCHAR(25), n_regionkey INT, n_comment VARCHAR(152)",
    },
    Table {
        name: "part",
        key: Some("p_partkey"),
        columns: "p_partkey BIGINT, p_name VARCHAR(55), p_mfgr VARCHAR(25), p_brand VARCHAR(10), p_type VARCHAR(25), \
                  p_size INT, p_container VARCHAR(10), p_retailprice DECIMAL(15,2), p_comment VARCHAR(23)",
    },
    Table {
        name: "supplier",
        key: Some("s_suppkey"),
        columns: "s_suppkey BIGINT, s_name VARCHAR(25), s_address VARCHAR(40), s_nationkey INT, s_phone VARCHAR(15), \
                  s_acctbal DECIMAL(15,2), s_comment VARCHAR(101)",
    },
    Table {
        name: "partsupp",
        key: Some("ps_partkey"),
        columns: "ps_partkey BIGINT, ps_suppkey BIGINT, ps_availqty INT, ps_supplycost DECIMAL(15,2), \
                  ps_comment VARCHAR(199)",
    },
    Table {
        name: "customer",
        key: Some("c_custkey"),
        columns: "c_custkey BIGINT, c_name VARCHAR(25), c_address VARCHAR(40), c_nationkey INT, c_phone VARCHAR(15), \
                  c_acctbal DECIMAL(15,2), c_mktsegment VARCHAR(10), c_comment VARCHAR(117)",
    },
    Table {
        name: "orders",
        key: Some("o_custkey"),
        columns: "o_orderkey BIGINT, o_custkey BIGINT, o_orderstatus VARCHAR(1), o_totalprice DECIMAL(15,2), \
                  o_orderdate DATE, o_orderpriority VARCHAR(15), o_clerk VARCHAR(15), o_shippriority INT, \
                  o_comment VARCHAR(79)",
    },
    Table {
        name: "lineitem",
        key: Some("l_orderkey"),
        columns: "l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT, l_quantity DECIMAL(15,2), \
                  l_extendedprice DECIMAL(15,2), l_discount DECIMAL(15,2), l_tax DECIMAL(15,2), \
                  l_returnflag VARCHAR(1), l_linestatus VARCHAR(1), l_shipdate DATE, l_commitdate DATE, \
                  l_receiptdate DATE, l_shipinstruct VARCHAR(25), l_shipmode VARCHAR(10), l_comment VARCHAR(44)",
    },
];

/// Writes `NAME.csv` into a folder for each of some tables.
pub fn write_data(folder: &Path, scale: f64, tables: &[&Table]) -> io::Result<()> {
    // The standard's 300 MB of text for comments takes long to make, so smaller scales draw on less.
    let distributions = Distributions::static_default();
    let text = TextPool::new((scale.clamp(0.005, 1.0) * f64::from(300 << 20)) as i32, distributions);
    for table in tables {
        let file = folder.join(format!("{}.csv", table.name));
        macro_rules! csv {
            ($format:ident, $generator:expr) => {
                write_csv(&file, $format::header(), $generator.iter().map($format::new))?
            };
            ($format:ident, scaled $generator:ident) => {
                csv!($format, $generator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &text))
            };
        }
        match table.name {
            "region" => csv!(RegionCsv, RegionGenerator::new_with_distributions_and_text_pool(distributions, &text)),
            "nation" => csv!(NationCsv, NationGenerator::new_with_distributions_and_text_pool(distributions, &text)),
            "part" => csv!(PartCsv, scaled PartGenerator),
            "supplier" => csv!(SupplierCsv, scaled SupplierGenerator),
            "partsupp" => csv!(PartSuppCsv, PartSuppGenerator::new_with_text_pool(scale, 1, 1, &text)),
            "customer" => csv!(CustomerCsv, scaled CustomerGenerator),
            "orders" => csv!(OrderCsv, scaled OrderGenerator),
            _ => csv!(LineItemCsv, scaled LineItemGenerator),
        }
    }
    Ok(())
}

fn write_csv(path: &Path, header: &str, mut rows: impl Iterator<Item = impl Display>) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{header}")?;
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    file.flush()
}

/// Writes `NAME.toml` beside the data, and gives its path. `settings` are further lines, such as `partitions = 4`.
pub fn write_tablespace(folder: &Path, name: &str, settings: &str, tables: &[&Table]) -> io::Result<PathBuf> {
    let mut text = format!("name = \"{name}\"\n{settings}\n");
    for Table { name, key, columns } in tables {
        let key = key.map_or(String::new(), |key| format!("key = [\"{key}\"]\n"));
        text += &format!("\n[tables.{name}]\n{key}columns = \"{columns}\"\nfrom = \"{name}.csv\"\n");
    }
    let path = folder.join(format!("{name}.toml"));
    std::fs::write(&path, text).map(|()| path)
}

/// A psql script that loads the data into PostgreSQL, with an index on each key.
pub fn postgres_script(folder: &Path, tables: &[&Table]) -> String {
    let load = |Table { name, key, columns }: &&Table| {
        let index = key.map_or(String::new(), |key| format!("CREATE INDEX {name}_key ON {name} ({key});"));
        let file = folder.join(format!("{name}.csv"));
        format!(
            "CREATE TABLE {name} ({columns});\n\\copy {name} FROM '{}' CSV HEADER\n{index} ANALYZE {name};\n",
            file.display()
        )
    };
    tables.iter().map(load).collect()
}

/// For each query, values of its parameters that find rows even at a small scale.
const PARAMETERS: [&str; 22] = [
    "90",
    "15,BRASS,EUROPE",
    "BUILDING,1995-03-15",
    "1993-07-01",
    "ASIA,1994-01-01",
    "1994-01-01,0.06,24",
    "FRANCE,GERMANY",
    "BRAZIL,AMERICA,ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY,0.0001",
    "MAIL,SHIP,1994-01-01",
    "special,requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9",
    "Brand#13,JUMBO PKG",
    "280",
    "Brand#12,Brand#23,Brand#34,1,10,20",
    "forest,1994-01-01,CANADA",
    "SAUDI ARABIA",
    "13,31,23,29,30,18,17",
];

/// The text of a query, from 1 to 22.
pub fn query(number: usize) -> String {
    let mut sql = tpchgen::q_and_a::queries::query(number as i32).expect("there are 22 queries").to_owned();
    let values: Vec<_> = PARAMETERS[number - 1].split(',').collect();
    for (index, value) in values.iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    // PostgreSQL does not take the first query's precision, and the fifteenth's view becomes a CTE.
    let sql = sql.replace("day (3)", "day").replace("revenue:s", "revenue");
    match sql.split(';').collect::<Vec<_>>()[..] {
        [view, select, _, _] => {
            format!("{}) {select}", view.replacen("create view", "with", 1).replacen(") as", ") as (", 1))
        }
        _ => sql.replace(';', ""),
    }
}
