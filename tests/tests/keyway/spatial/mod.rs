//! Spatial functions, held to a real PostGIS.

mod shapes;

use keyway::Value;
use keyway::blocking::Client;
use keyway_tests::databases::Database;
use keyway_tests::dice::{Dice, cases};
use keyway_tests::manual::run_examples;
use keyway_tests::{Node, lines, query};
use shapes::Shapes;

/// A PostGIS whose tables are a node's live tables.
struct Both {
    postgis: Database,
    client: Client,
    _node: Node,
}

impl Both {
    /// Each expression of the rows of a table. Numbers may differ by `slack`, and a part in a billion.
    fn compare(&self, table: &str, slack: f64, expressions: &str) -> Vec<String> {
        let mut differences = Vec::new();
        let expressions = Vec::from_iter(expressions.split(';').map(str::trim));
        let cells = Vec::from_iter(expressions.iter().map(|it| format!("coalesce(({it})::text, 'NULL')"))).join(", ");
        let sql = format!("SELECT ST_AsEWKT(a), ST_AsEWKT(b), {cells} FROM {table} ORDER BY id");
        let (own, right) = (lines(&self.client, &sql), self.postgis.run(&sql));
        assert!(own.len() == right.lines().count() && !own.is_empty());
        for (own, right) in own.iter().zip(right.lines()) {
            let cells = own.split('|').zip(right.split('\t')).zip(["a", "b"].iter().chain(&expressions));
            for ((own_cell, right_cell), expression) in cells {
                let numbers = own_cell.parse::<f64>().ok().zip(right_cell.parse::<f64>().ok());
                let is_near = |(a, b): (f64, f64)| b.abs() < 1e30 && (a - b).abs() <= slack + 1e-9 * b.abs();
                if own_cell != right_cell && !numbers.is_some_and(is_near) {
                    let pair = Vec::from_iter(own.split('|').take(2)).join(" and ");
                    differences.push(format!("{expression} is {own_cell}, not {right_cell}, for {pair}"));
                }
            }
        }
        differences
    }
}

const NOTATIONS: &str = "a; ST_AsText(a); ST_AsGeoJSON(a); ST_AsGeoJSON(a, 2); encode(ST_AsBinary(a), 'hex');
    encode(ST_AsEWKB(a), 'hex'); ST_GeomFromText(wkt); ST_GeomFromText(wkt, 3857); ST_GeomFromWKB(wkb);
    ST_GeomFromEWKT(ST_AsEWKT(a)); ST_GeomFromEWKB(ST_AsEWKB(a)); ST_GeomFromGeoJSON(json);
    ST_SetSRID(json::text::geometry, 0);
    ST_AsGeoJSON(ST_SetSRID(a, 3857)); ST_SRID(a); ST_GeometryType(a); ST_NPoints(a); ST_IsEmpty(a); ST_Envelope(a)";
const MEASURES: &str =
    "ST_Area(a); ST_Length(wkt::geometry); ST_Perimeter(wkb::geometry); ST_XMin(a); ST_XMax(a); ST_YMin(a);
    ST_YMax(a); ST_X(ST_Centroid(a)); ST_Y(ST_Centroid(a)); ST_Distance(a, b); ST_DWithin(a, b, 1.7);
    ST_Intersects(a, b); ST_Disjoint(a, b)";
const RELATIONS: &str = "ST_Within(a, b); ST_Contains(a, b); ST_Covers(a, b); ST_CoveredBy(a, b); ST_Touches(a, b);
    ST_Crosses(a, b); ST_Overlaps(a, b); ST_Equals(a, b)";
const DISTANCES: &str = "ST_Distance(a, b); ST_Distance(a, b, false); ST_Distance(a::geometry, b);
    ST_DistanceSphere(a::geometry, b::geometry); ST_Distance(wkt::geography, b); ST_Distance(ST_GeogFromWKB(wkb), b);
    ST_Intersects(a, b); ST_DWithin(a, b, 20000); ST_DWithin(a, b, ST_Distance(a, b) + 0.1);
    ST_DWithin(a, b, ST_Distance(a, b) * 0.999); ST_Length(a); ST_Perimeter(ST_GeogFromText(wkt)); ST_SRID(a)";

/// The origin, step and jitter of [`Shapes`].
type Grid = ((f64, f64), f64, f64);

fn load() -> Both {
    let cases = cases(300);
    let mut dice = Dice::new();
    let mut pairs = |with_collections, place: fn(&mut Dice) -> Grid| {
        let mut pair = || {
            let (origin, step, jitter) = place(&mut dice);
            let mut shapes = Shapes { dice: &mut dice, origin, step, jitter };
            format!("('{}', '{}')", shapes.any(with_collections), shapes.any(with_collections))
        };
        Vec::from_iter((0..cases).map(|_| pair())).join(",")
    };
    let empty = ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON"];
    let empty =
        String::from_iter(empty.map(|it| format!(",('{it} EMPTY', 'POINT(1 1)'),('POINT EMPTY', '{it} EMPTY')")));
    let odd = ",('POINT(1e-9 -1.5e15)', 'POINT(-0.0 1e-8)'),('SRID=4326;POINT(0.125 0.375)', 'SRID=4326;POINT(1 2)')";
    let anywhere = |dice: &mut Dice| {
        let origin = (dice.fraction() * 360.0 - 180.0, dice.fraction() * 150.0 - 85.0);
        (origin, 2.0 * 1e-4f64.powf(dice.fraction()), 0.2)
    };
    let far =
        ",('POINT(0 0)', 'POINT(179.7 0.2)'),('POINT(10 90)', 'POINT(-170 -90)'),('POINT(180 5)', 'POINT(-180 5)'),
        ('POLYGON((0 80,120 80,-120 80,0 80))', 'POINT(33 89)'),('POLYGON((0 0,9 0,9 9,0 0))', 'POINT(-174 -2)')";
    let tables = [
        ("grid", "geometry", pairs(false, |_| ((-2.0, -2.0), 1.0, 0.0)) + &empty),
        ("plane", "geometry", pairs(true, |_| ((-3.0, 0.0), 0.9, 0.2)) + odd),
        ("globe", "geography", pairs(false, anywhere) + far + &empty),
    ];
    let postgis = Database::postgres();
    let create = tables.map(|(name, ty, pairs)| {
        format!(
            "CREATE TABLE {name} AS SELECT row_number() OVER () AS id, a::{ty}, b::{ty}, a AS wkt, ST_AsBinary(a::geometry)
                AS wkb, ST_AsGeoJSON(a::geometry, 17)::json AS json FROM (VALUES {pairs}) pairs (a, b);"
        )
    });
    postgis.run(&format!("CREATE EXTENSION postgis; {} ALTER TABLE globe ADD PRIMARY KEY (id)", create.concat()));
    let live = ["grid", "plane", "globe"]
        .map(|it| format!("[tables.{it}]\nsources = [{{ connection = 'gis', table = '{it}' }}]\n"));
    let copied = "[tables.copied]\nkey = 'id'\nfrom = { connection = 'gis', table = 'globe' }";
    let node = Node::start();
    let text = format!("name = 's'\n[connections.gis]\nurl = '{}'\n{}{copied}", postgis.url(), live.concat());
    node.deploy(&node.file("s.toml", text));
    postgis.run("CREATE VIEW copied AS TABLE globe");
    Both { postgis, client: node.connect("s"), _node: node }
}

#[test]
fn generated_geometries_have_the_answers_of_postgis() {
    let both = load();
    let star = (0..=200).map(|n| (f64::from(n % 200) * std::f64::consts::PI / 100.0, f64::from(2 + n % 2)));
    let star =
        Vec::from_iter(star.map(|(angle, by)| format!("{:.2} {:.2}", 2.0 + by * angle.cos(), 2.0 + by * angle.sin())));
    let constants = format!(
        "ST_Within(ST_Point(id % 19 / 2.0 - 2, id / 19 % 19 / 2.0 - 2), '{0}'::geometry);
        ST_Touches(ST_MakePoint(id % 9 - 2, id / 9 % 9 - 2), '{0}'::geometry); ST_Point(id, 2.5, 4326);
        ST_Intersects(a, '{0}'::geometry); ST_Covers(ST_MakeEnvelope(0, 0, 4, 5), a); ST_MakeEnvelope(0, 1, id, 5, 3857)",
        format_args!("POLYGON(({}))", star.join(","))
    );
    let differences = [
        both.compare("grid", 1e-12, &[NOTATIONS, MEASURES, RELATIONS, &constants].join(";")),
        both.compare("plane", 1e-12, &[NOTATIONS, MEASURES].join(";")),
        both.compare(
            "(SELECT * FROM plane WHERE ST_NPoints(b) < 5 AND wkt NOT LIKE 'G%' AND ST_AsText(b) NOT LIKE 'G%') p",
            0.0,
            RELATIONS,
        ),
        both.compare("globe", 1e-3, DISTANCES),
        both.compare("globe", 1e-3, "ST_Area(a)"),
        both.compare("copied", 1e-3, "ST_Distance(a, b)"),
        both.compare(
            "(SELECT * FROM globe WHERE wkt LIKE 'POINT(%') g",
            1e-3,
            "ST_DistanceSpheroid(a::geometry, ST_Point(3, 4, 4326))",
        ),
    ];
    let differences = differences.concat();
    assert!(
        differences.is_empty(),
        "{} differences:\n{}",
        differences.len(),
        differences[..differences.len().min(40)].join("\n")
    );

    // PostGIS takes a geography back as Keyway gives it.
    query(&both.client, "UPDATE globe SET a = b, b = ST_Point(1, 2)::geography WHERE id = 1", &[]).unwrap();
    query(&both.client, "INSERT INTO globe (id, a, b) SELECT 0, a, b FROM globe WHERE id = 1", &[]).unwrap();
    assert_eq!(both.postgis.run("SELECT ST_AsEWKT(b) FROM globe WHERE id < 2"), "SRID=4326;POINT(1 2)\n".repeat(2));
}

#[test]
fn the_manuals_examples_and_gaiandbs_queries_run() {
    assert_eq!(run_examples("docs/spatial.md", "map"), 6);
}

#[test]
fn what_is_malformed_huge_or_beyond_two_dimensions_is_refused() {
    let node = Node::start();
    let client = node.connect("");
    let state =
        |sql: &str, values: &[Value]| query(&client, sql, values).map_err(|error| error.state().as_str().to_owned());
    let nested =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(20_000), close.repeat(20_000));
    let deep = [
        nested("GEOMETRYCOLLECTION(", "POINT(1 1)", ")"),
        nested("010700000001000000", "", ""),
        format!("{}{}", r#"{"type":"GeometryCollection","geometries":["#.repeat(200), "]}".repeat(200)),
    ];
    let brackets = format!(r#"{{"type":"Polygon","coordinates":{}}}"#, nested("[", "", "]"));
    let malformed = [
        "",
        "é",
        "POINT(1)",
        "POINT(1 2) x",
        "POINT(1 2))",
        "POINT EMPTY x",
        "LINESTRING(1 2)",
        "POLYGON((0 0,1 0,1 1,0 1))",
        "SRID=x;POINT(1 2)",
        "0",
        "01",
        "0101000000",
        "0G",
        "0102000000FFFFFFFF",
        "0106000000FFFFFFFF",
        "01020000000000000000",
        "{}",
        r#"{"type":"Point","coordinates":[1]}"#,
        r#"{"type":"Point","coordinates":["1",2]}"#,
        r#"{"type":"Feature","geometry":null}"#,
        &brackets,
    ];
    let unsupported = [
        "POINT Z (1 2 3)",
        r#"{"type":"Point","coordinates":[1,2,3]}"#,
        "01E9030000",
        "0101000080",
        "010800000000000000",
        "GEOMETRYCOLLECTION(POINT EMPTY)",
    ];
    let lists: [(&[&str], &str); 4] = [
        (&deep.each_ref().map(String::as_str), "54000"),
        (&malformed, "22P02"),
        (&unsupported, "0AK00"),
        (&["POINT(NaN 1)", "LINESTRING(0 0,1e300 1)"], "22023"),
    ];
    for (text, right) in lists.iter().flat_map(|(texts, state)| texts.iter().map(move |text| (text, state))) {
        assert_eq!(state("SELECT ST_AsText(?)", &[(*text).into()]), Err(right.to_string()), "{text:.80}");
    }
    for (call, right) in [
        ("ST_Distance('SRID=4326;POINT(1 2)', 'POINT(1 2)')", "22023"),
        ("ST_Point(48, 120)::geography", "22023"),
        ("ST_X('LINESTRING(0 0,1 1)')", "22023"),
        ("ST_DWithin('POINT(1 2)', 'POINT(1 2)', -1)", "22023"),
        ("ST_Distance('LINESTRING(0 0,180 0)'::geography, 'POINT(1 2)')", "22023"),
        ("ST_DistanceSphere('SRID=3857;POINT(1 2)', 'SRID=3857;POINT(1 2)')", "0AK00"),
        ("ST_Within(ST_Point(1, 2)::geography, 'POINT(1 2)')", "0AK00"),
        ("ST_Within('POINT(1 2)', 'GEOMETRYCOLLECTION(POINT(1 2))')", "0AK00"),
        ("ST_Area(7)", "42883"),
        ("ST_NPoints(decode('010200000041420F00', 'hex') || decode(repeat('A', 21333356), 'base64'))", "54000"),
    ] {
        assert_eq!(state(&format!("SELECT {call}"), &[]), Err(right.into()), "{call}");
    }
    let mut dice = Dice::new();
    let scribble = Vec::from_iter((0..2500).map(|_| format!("{} {}", dice.below(9999), dice.below(9999)))).join(",");
    let tangled = state("SELECT ST_Crosses(?, 'LINESTRING(0 0,99 99)')", &[format!("LINESTRING({scribble})").into()]);
    assert_eq!(tangled, Err("54000".into()));
}
