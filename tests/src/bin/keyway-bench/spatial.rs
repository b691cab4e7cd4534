//! The benchmark of spatial functions, beside PostGIS. Keyway has no spatial index, so one case gives PostGIS its own.

use keyway::{Result, Value};
use keyway_tests::dice::Dice;

use crate::beside::{Case, Sides};

const ROWS_PER_KEY: usize = 100;

const TABLE: &str = "columns = 'k INT, id INT, lon DOUBLE, lat DOUBLE'\nkey = 'k'";
const CREATE: &str = "CREATE TABLE t (k int, id int, lon float8, lat float8,
    flat geometry GENERATED ALWAYS AS (ST_Point(lon, lat)) STORED,
    round geography GENERATED ALWAYS AS (ST_Point(lon, lat, 4326)::geography) STORED)";

const NEAREST: Case = Case {
    name: "The 3 nearest within one key, on the spheroid",
    own: "SELECT id FROM t WHERE k = $2 ORDER BY ST_DistanceSpheroid(ST_Point(lon, lat), $1) LIMIT 3",
    peer: "SELECT id FROM t WHERE k = $2 ORDER BY ST_Distance(round, $1::geography) LIMIT 3",
    goal: 1.0,
    has_one_answer: true,
};
const NEAR: Case = Case {
    name: "Count within 100 km, without an index",
    own: "SELECT count(*) FROM t WHERE ST_DWithin(ST_Point(lon, lat), $1, 100000, true)",
    peer: "SELECT count(*) FROM t WHERE ST_DWithin(round, $1::geography, 100000)",
    ..NEAREST
};
const INSIDE: Case = Case {
    name: "Count in a polygon of 1,000 points, without an index",
    own: "SELECT count(*) FROM t WHERE ST_Within(ST_Point(lon, lat), $1)",
    peer: "SELECT count(*) FROM t WHERE ST_Within(flat, $1::geometry)",
    ..NEAREST
};

pub fn run(is_small: bool) -> Result<()> {
    let (sides, mut dice) = (Sides::start(), Dice::new());
    let (sizes, runs) = if is_small { ([200, 2000], 3) } else { ([10_000, 1_000_000], 7) };
    let mut place = || (dice.fraction() * 40.0 - 10.0, dice.fraction() * 25.0 + 35.0);
    sides.postgres.run("CREATE EXTENSION postgis");
    Sides::heading("Spatial", "PostGIS");
    for rows in sizes {
        let row = |(id, (lon, lat))| format!("{},{id},{lon},{lat}\n", id / ROWS_PER_KEY);
        let csv = format!("k,id,lon,lat\n{}", String::from_iter((0..rows).map(|id| row((id, place())))));
        let (client, _) = sides.load(&csv, TABLE, CREATE, "CREATE INDEX ON t (k)");
        let point = |(lon, lat)| Value::from(format!("POINT({lon} {lat})"));
        let keyed =
            (0..100 * runs).map(|n| vec![point(place()), Value::Int((n * 7919 % (rows / ROWS_PER_KEY)) as i32)]);
        sides.time(&client, rows, &NEAREST, &Vec::from_iter(keyed))?;
        let points = Vec::from_iter((0..runs).map(|_| vec![point(place())]));
        sides.time(&client, rows, &NEAR, &points)?;
        sides.time(&client, rows, &INSIDE, &Vec::from_iter((0..runs).map(|_| vec![flower(place()).into()])))?;
        sides.postgres.run("CREATE INDEX ON t USING gist (round); ANALYZE t");
        sides.time(&client, rows, &Case { name: "Count within 100 km, PostGIS with GiST", ..NEAR }, &points)?;
    }
    println!();
    Ok(())
}

fn flower((x, y): (f64, f64)) -> String {
    let corner = |n: u32| {
        let angle = f64::from(n % 1000) * std::f64::consts::TAU / 1000.0;
        let reach = 6.0 + (9.0 * angle).sin();
        format!("{:.6} {:.6}", x + reach * angle.cos(), y + reach * angle.sin())
    };
    format!("POLYGON(({}))", Vec::from_iter((0..=1000).map(corner)).join(","))
}
