//! Writes a geometry as PostGIS does, to the character.

use std::fmt::Write;

use geo::{Coord, Geometry, LineString, Polygon};

use super::shape::{Frame, Shape, WGS84, is_empty, kind, rings};

// Flags in the type of extended WKB.
pub const HAS_SRID: u32 = 0x2000_0000;
/// PostGIS and GEOS ignore this bit. It is how a value says, in any table, view or node, that it is a geography.
pub const IS_GEOGRAPHY: u32 = 0x1000_0000;

const TEXT_PLACES: usize = 15;

pub fn hex(geometry: &Geometry, frame: Frame) -> String {
    let bytes = binary(geometry, frame);
    let mut digits = vec![0; 2 * bytes.len()];
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 0xF].map(|digit| b"0123456789ABCDEF"[usize::from(digit)]);
    }
    String::from_utf8(digits).expect("digits are text")
}

pub fn binary(geometry: &Geometry, frame: Frame) -> Vec<u8> {
    let mut out = Binary(Vec::with_capacity(32));
    out.geometry(geometry, frame);
    out.0
}

struct Binary(Vec<u8>);

impl Binary {
    fn geometry(&mut self, geometry: &Geometry, frame: Frame) {
        let flags = match frame {
            Frame::Plane(0) => 0,
            Frame::Plane(_) => HAS_SRID,
            Frame::Globe => HAS_SRID | IS_GEOGRAPHY,
        };
        self.header(kind(geometry).0 | flags);
        if flags != 0 {
            self.0.extend(frame.srid().to_le_bytes());
        }
        match geometry {
            Geometry::Point(point) => self.coord(&point.0),
            Geometry::LineString(line) => self.line(line),
            Geometry::Polygon(polygon) => self.polygon(polygon),
            Geometry::MultiPoint(points) => self.list(&points.0, |out, point| out.header(1).coord(&point.0)),
            Geometry::MultiLineString(lines) => self.list(&lines.0, |out, line| out.header(2).line(line)),
            Geometry::MultiPolygon(polygons) => self.list(&polygons.0, |out, polygon| out.header(3).polygon(polygon)),
            Geometry::GeometryCollection(all) => self.list(&all.0, |out, member| out.geometry(member, Frame::Plane(0))),
            Geometry::Line(_) | Geometry::Rect(_) | Geometry::Triangle(_) => unreachable!("no notation has these"),
        }
    }

    fn header(&mut self, code: u32) -> &mut Self {
        self.0.push(1);
        self.0.extend(code.to_le_bytes());
        self
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.0.extend((items.len() as u32).to_le_bytes());
        items.iter().for_each(|item| write(self, item));
    }

    fn coord(&mut self, coord: &Coord) {
        self.0.extend(coord.x.to_le_bytes());
        self.0.extend(coord.y.to_le_bytes());
    }

    fn line(&mut self, line: &LineString) {
        self.list(&line.0, Binary::coord);
    }

    fn polygon(&mut self, polygon: &Polygon) {
        self.list(&Vec::from_iter(rings(polygon)), |out, ring| out.line(ring));
    }
}

pub fn text(geometry: &Geometry) -> String {
    let mut out = Text { text: String::new(), notation: Notation::WellKnown, places: TEXT_PLACES };
    out.geometry(geometry, "");
    out.text
}

pub fn extended_text(shape: &Shape) -> String {
    let text = if shape.frame.srid() == 0 { String::new() } else { format!("SRID={};", shape.frame.srid()) };
    let mut out = Text { text, notation: Notation::Extended, places: TEXT_PLACES };
    out.geometry(&shape.geometry, "");
    out.text
}

pub fn json(shape: &Shape, places: i32) -> String {
    let crs = match shape.frame.srid() {
        0 | WGS84 => String::new(),
        srid => format!(r#""crs":{{"type":"name","properties":{{"name":"EPSG:{srid}"}}}},"#),
    };
    let mut out = Text { text: String::new(), notation: Notation::Json, places: places.max(0) as usize };
    out.geometry(&shape.geometry, &crs);
    out.text
}

#[derive(Clone, Copy, PartialEq)]
enum Notation {
    WellKnown,
    /// The members of a MultiPoint have no parentheses.
    Extended,
    Json,
}

struct Text {
    text: String,
    notation: Notation,
    places: usize,
}

impl Text {
    fn geometry(&mut self, geometry: &Geometry, crs: &str) {
        let (name, is_json) = (kind(geometry).1, self.notation == Notation::Json);
        let member = if let Geometry::GeometryCollection(_) = geometry { "geometries" } else { "coordinates" };
        self.text += &if is_json { format!(r#"{{"type":"{name}",{crs}"{member}":"#) } else { name.to_uppercase() };
        match geometry {
            _ if is_empty(geometry) => self.text += if is_json { "[]" } else { " EMPTY" },
            Geometry::Point(point) if is_json => self.coord(&point.0),
            Geometry::Point(point) => self.list([&point.0], Text::coord),
            Geometry::LineString(line) => self.line(line),
            Geometry::Polygon(polygon) => self.polygon(polygon),
            Geometry::MultiPoint(points) if self.notation == Notation::WellKnown => {
                self.list(points, |out, point| out.list([&point.0], Text::coord));
            }
            Geometry::MultiPoint(points) => self.list(points, |out, point| out.coord(&point.0)),
            Geometry::MultiLineString(lines) => self.list(lines, Text::line),
            Geometry::MultiPolygon(polygons) => self.list(polygons, Text::polygon),
            Geometry::GeometryCollection(members) => self.list(members, |out, member| out.geometry(member, "")),
            Geometry::Line(_) | Geometry::Rect(_) | Geometry::Triangle(_) => unreachable!("no notation has these"),
        }
        self.text.extend(is_json.then_some('}'));
    }

    fn list<T>(&mut self, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        let [open, close] = if self.notation == Notation::Json { ['[', ']'] } else { ['(', ')'] };
        for (place, item) in items.into_iter().enumerate() {
            self.text.push(if place == 0 { open } else { ',' });
            write(self, item);
        }
        self.text.push(close);
    }

    fn polygon(&mut self, polygon: &Polygon) {
        self.list(rings(polygon), Text::line);
    }

    fn line(&mut self, line: &LineString) {
        self.list(line, Text::coord);
    }

    fn coord(&mut self, coord: &Coord) {
        if self.notation == Notation::Json {
            return self.list([coord.x, coord.y], Text::number);
        }
        self.number(coord.x);
        self.text.push(' ');
        self.number(coord.y);
    }

    /// The shortest digits that give the number back, rounded half to even at the last place.
    fn number(&mut self, number: f64) {
        let size = number.abs();
        let has_exponent = size != 0.0 && (size <= 1e-8 || size >= 1e15);
        let shortest = if has_exponent { format!("{size:e}") } else { size.to_string() };
        let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, ""));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits = whole.bytes().chain(fraction.bytes()).fold(0, |all, digit| all * 10 + u128::from(digit - b'0'));
        let places = fraction.len().min(self.places);
        let (cut, unit) = (10u128.pow((fraction.len() - places) as u32), 10u128.pow(places as u32));
        let kept = digits / cut + u128::from(2 * (digits % cut) + digits / cut % 2 > cut);
        self.text.extend((number < 0.0 && kept > 0).then_some('-'));
        self.text += format!("{}.{:0places$}", kept / unit, kept % unit).trim_end_matches('0').trim_end_matches('.');
        if let Ok(exponent) = exponent.parse::<i32>() {
            _ = write!(self.text, "e{exponent:+}");
        }
    }
}
