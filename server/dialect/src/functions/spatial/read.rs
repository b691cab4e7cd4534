//! Reads a geometry in the notations that PostGIS casts: WKB as bytes or in hexadecimal, WKT and GeoJSON.

use geo::{Geometry, Point};
use geozero::error::GeozeroError;
use geozero::wkb::process_ewkb_geom;
use geozero::wkt::Wkt;
use geozero::{GeomProcessor, GeozeroGeometry};
use keyway_protocol::Value;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::build::{Builder, MAX_DEPTH, coord, too_deep, unsupported};
use super::globe;
use super::shape::{Frame, Shape, WGS84};
use super::write::{HAS_SRID, IS_GEOGRAPHY};
use crate::error::{Result, fail, failure};

const MAX_BYTES: usize = 64 << 20;
/// Of a point in WKB with an SRID.
const POINT_BYTES: usize = 25;

pub fn shape(value: &Value) -> Result<Shape> {
    let (geometry, frame) = match value {
        Value::Binary(bytes) => binary(bytes)?,
        Value::Text(text) if text.len() <= MAX_BYTES => any_text(text.trim_ascii())?,
        _ => fail!(LIMIT_EXCEEDED, "a geometry's text is longer than {} MB", MAX_BYTES >> 20),
    };
    if frame == Frame::Globe {
        globe::check(&geometry, frame)?;
    }
    Ok(Shape::new(geometry, frame))
}

fn any_text(text: &str) -> Result<(Geometry, Frame)> {
    match text.as_bytes() {
        [b'0', ..] => hexadecimal(text.as_bytes()),
        [b'{', ..] => json(text),
        _ => match text.split_at_checked(5).filter(|(word, _)| word.eq_ignore_ascii_case("SRID=")) {
            Some((_, rest)) => match rest.split_once(';').and_then(|(srid, rest)| Some((srid.parse().ok()?, rest))) {
                Some((srid, rest)) => Ok((well_known(rest.trim_ascii())?, Frame::plane(srid)?)),
                None => fail!(INVALID_TEXT, "a geometry's SRID= needs a whole number and a semicolon"),
            },
            None => Ok((well_known(text)?, Frame::Plane(0))),
        },
    }
}

fn hexadecimal(digits: &[u8]) -> Result<(Geometry, Frame)> {
    static VALUES: [u8; 256] = {
        let (mut values, mut digit) = ([0xFF; 256], 0);
        while digit < 256 {
            if let Some(value) = (digit as u8 as char).to_digit(16) {
                values[digit] = value as u8;
            }
            digit += 1;
        }
        values
    };
    let ((pairs, odd), mut small, mut large) = (digits.as_chunks::<2>(), [0; POINT_BYTES], Vec::new());
    let bytes = small.get_mut(..pairs.len()).unwrap_or_else(|| {
        large.resize(pairs.len(), 0);
        &mut large
    });
    let mut all = 0;
    for (byte, pair) in bytes.iter_mut().zip(pairs) {
        let [high, low] = pair.map(|digit| VALUES[usize::from(digit)]);
        (*byte, all) = (high << 4 | low, all | high | low);
    }
    if all > 0xF || !odd.is_empty() {
        fail!(INVALID_TEXT, "a geometry is not valid WKB in hexadecimal");
    }
    binary(bytes)
}

fn binary(mut bytes: &[u8]) -> Result<(Geometry, Frame)> {
    let word = |at: usize| match (bytes.first(), bytes.get(at..).and_then(<[u8]>::first_chunk)) {
        (Some(0), Some(word)) => Ok(u32::from_be_bytes(*word)),
        (Some(1), Some(word)) => Ok(u32::from_le_bytes(*word)),
        _ => Err(failure!(INVALID_TEXT, "a geometry is not valid WKB")),
    };
    let code = word(1)?;
    let (srid, body) = if code & HAS_SRID == 0 { (0, &bytes[5..]) } else { (word(5)? as i32, &bytes[9..]) };
    let frame = match code & IS_GEOGRAPHY {
        0 => Frame::plane(srid)?,
        _ => globe::check_srid(Frame::Plane(srid)).map(|()| Frame::Globe)?,
    };
    match (code & !(HAS_SRID | IS_GEOGRAPHY), bytes[0], body.as_chunks()) {
        // Most geometries are points, which are read in a few nanoseconds here.
        (1, 1, ([x, y], [])) if !f64::from_le_bytes(*x).is_nan() => {
            return Ok((Point(coord(f64::from_le_bytes(*x), f64::from_le_bytes(*y))?).into(), frame));
        }
        (1..=7, ..) => {}
        _ => return Err(unsupported()),
    }
    let geometry = Builder::run("WKB", |builder| process_ewkb_geom(&mut bytes, builder))?;
    if !bytes.is_empty() {
        fail!(INVALID_TEXT, "a geometry is not valid WKB: more follows its end");
    }
    Ok((geometry, frame))
}

fn well_known(text: &str) -> Result<Geometry> {
    let point = || {
        let (x, y) = text.strip_prefix("POINT")?.trim_ascii_start().strip_prefix('(')?.split_once(' ')?;
        Some((x.parse().ok()?, y.strip_suffix(')')?.parse().ok()?))
    };
    if let Some((x, y)) = point() {
        return Ok(Point(coord(x, y)?).into());
    }
    // The library's parser descends without limit, and stops where the geometry does.
    let (mut depth, mut end) = (0, None);
    for (at, byte) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'(' | b')')) {
        depth += if byte == b'(' { 1 } else { -1 };
        if depth > MAX_DEPTH as i32 + 3 {
            return Err(too_deep());
        } else if depth <= 0 {
            end = Some(at + 1);
            break;
        }
    }
    let mut heading = text.split('(').next().unwrap_or_default().split_ascii_whitespace().skip(1);
    let is_whole = match (heading.next(), heading.next()) {
        (None, _) => end.is_none_or(|end| end == text.len()),
        (Some(word), None) if word.eq_ignore_ascii_case("EMPTY") => !text.contains('('),
        (Some("Z" | "M" | "ZM" | "z" | "m" | "zm"), _) => return Err(unsupported()),
        _ => false,
    };
    if !is_whole {
        fail!(INVALID_TEXT, "a geometry is not valid WKT: it has stray text");
    }
    Builder::run("WKT", |builder| Wkt(text).process_geom(builder))
}

/// Numbers stay text, as serde_json's own conversion may be a bit off.
#[derive(Deserialize)]
struct Object<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(borrow)]
    coordinates: Option<&'a RawValue>,
    #[serde(borrow)]
    geometries: Option<&'a RawValue>,
    crs: Option<Named>,
}

#[derive(Deserialize)]
struct Named {
    properties: Name,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

type Step<T = ()> = geozero::error::Result<T>;

fn json(text: &str) -> Result<(Geometry, Frame)> {
    let mut name = None;
    let geometry = Builder::run("GeoJSON", |builder| {
        let mut object: Object = parsed(text)?;
        name = object.crs.take().map(|crs| crs.properties.name);
        report(object, builder)
    })?;
    let code = |name: &str| name.strip_prefix("EPSG:").or(name.strip_prefix("urn:ogc:def:crs:EPSG::"))?.parse().ok();
    match name.as_deref() {
        None | Some("urn:ogc:def:crs:OGC:1.3:CRS84") => Ok((geometry, Frame::Plane(WGS84))),
        Some(name) => match code(name) {
            Some(srid) => Ok((geometry, Frame::plane(srid)?)),
            None => fail!(NOT_SUPPORTED, "a GeoJSON crs must be named by its EPSG code"),
        },
    }
}

fn parsed<'a, T: Deserialize<'a>>(text: &'a str) -> Step<T> {
    serde_json::from_str(text).map_err(|cause| GeozeroError::Geometry(format!("{:.200}", cause.to_string())))
}

fn each(list: &RawValue, visit: impl FnMut(&RawValue) -> Step) -> Step {
    parsed::<Vec<&RawValue>>(list.get())?.into_iter().try_for_each(visit)
}

fn report(object: Object, out: &mut Builder) -> Step {
    let (list, kind) = (object.coordinates.or(object.geometries), object.kind.as_str());
    match (kind, list) {
        ("Point", Some(list)) if parsed::<[u8; 0]>(list.get()).is_ok() => out.empty_point(0),
        ("Point", Some(list)) => position(list, out).and_then(|()| out.point_end(0)),
        ("MultiPoint", Some(list)) => each(list, |it| position(it, out)).and_then(|()| out.multipoint_end(0)),
        ("LineString", Some(list)) => line(list, true, out),
        ("MultiLineString", Some(list)) => {
            each(list, |it| line(it, false, out)).and_then(|()| out.multilinestring_end(0))
        }
        ("Polygon", Some(list)) => polygon(list, true, out),
        ("MultiPolygon", Some(list)) => each(list, |it| polygon(it, false, out)).and_then(|()| out.multipolygon_end(0)),
        ("GeometryCollection", Some(list)) => {
            out.geometrycollection_begin(0, 0)?;
            each(list, |member| report(parsed(member.get())?, out))?;
            out.geometrycollection_end(0)
        }
        ("Feature", _) => Err(GeozeroError::Geometry("it is a Feature; take its -> 'geometry'".into())),
        _ => Err(GeozeroError::Geometry(format!("its type \"{kind:.40}\" is unknown, or lacks coordinates"))),
    }
}

fn polygon(rings: &RawValue, is_whole: bool, out: &mut Builder) -> Step {
    each(rings, |ring| line(ring, false, out)).and_then(|()| out.polygon_end(is_whole, 0))
}

fn line(positions: &RawValue, is_whole: bool, out: &mut Builder) -> Step {
    each(positions, |it| position(it, out)).and_then(|()| out.linestring_end(is_whole, 0))
}

fn position(numbers: &RawValue, out: &mut Builder) -> Step {
    let inner = numbers.get().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    let mut numbers = inner.split(',').map(|number| number.trim_ascii().parse().ok());
    match (numbers.next(), numbers.next(), numbers.next()) {
        (Some(Some(x)), Some(Some(y)), z) if z != Some(None) => out.coordinate(x, y, z.flatten(), None, None, None, 0),
        _ => Err(GeozeroError::Geometry("a position must be a list of two numbers".into())),
    }
}
