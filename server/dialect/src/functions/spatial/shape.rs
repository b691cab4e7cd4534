//! A geometry that has been read, with what is worked out about it once.

use std::cell::{Cell, OnceCell};

use geo::{BoundingRect, Coord, CoordsIter, Geometry, Line, LineString, Point, Polygon, Rect};
use rstar::RTree;

use super::globe::Outline;
use crate::error::{Result, fail};

/// Longitude and latitude.
pub const WGS84: i32 = 4326;
const MAX_SRID: i32 = 998_999;
/// As in WKB.
pub const EMPTY_POINT: Point = Point(Coord { x: f64::NAN, y: f64::NAN });

/// What coordinates mean.
#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    /// With its SRID, or 0.
    Plane(i32),
    /// Those of a geography.
    Globe,
}

impl Frame {
    pub fn plane(srid: i32) -> Result<Frame> {
        if srid > MAX_SRID {
            fail!(INVALID_PARAMETER, "an SRID is at most {MAX_SRID}");
        }
        Ok(Frame::Plane(srid.max(0)))
    }

    pub fn srid(self) -> i32 {
        if let Frame::Plane(srid) = self { srid } else { WGS84 }
    }
}

pub struct Shape {
    /// No part of it is empty, unless all is.
    pub geometry: Geometry,
    pub frame: Frame,
    /// `None` if it is empty.
    pub bounds: Option<Rect>,
    pub points: usize,
    /// How often it has been searched for a point.
    pub searches: Cell<usize>,
    edges: OnceCell<Box<RTree<Line>>>,
    pub outline: OnceCell<Box<Outline>>,
}

/// What a geometry is made of.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Point(Coord),
    Line(&'a LineString),
    Polygon(&'a Polygon),
}

impl Shape {
    pub fn new(geometry: Geometry, frame: Frame) -> Shape {
        let points = if is_empty(&geometry) { 0 } else { geometry.coords_count() };
        let bounds = if points == 0 { None } else { geometry.bounding_rect() };
        Shape { geometry, frame, bounds, points, searches: 0.into(), edges: OnceCell::new(), outline: OnceCell::new() }
    }

    pub fn parts(&self) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        if self.points > 0 {
            add_parts(&self.geometry, &mut parts);
        }
        parts
    }

    /// Its segments, and its points as segments of no length.
    pub fn edges(&self) -> &RTree<Line> {
        self.edges.get_or_init(|| {
            let mut edges = Vec::with_capacity(self.points);
            for part in self.parts() {
                match part {
                    Part::Point(point) => edges.push(Line::new(point, point)),
                    Part::Line(line) => edges.extend(line.lines()),
                    Part::Polygon(polygon) => edges.extend(rings(polygon).flat_map(LineString::lines)),
                }
            }
            RTree::bulk_load(edges).into()
        })
    }

    pub fn envelope(&self) -> Geometry {
        match self.bounds.map(|bounds| (bounds.min(), bounds.max())) {
            None => self.geometry.clone(),
            Some((low, high)) if low == high => Point(low).into(),
            Some((low, high)) if low.x == high.x || low.y == high.y => LineString(vec![low, high]).into(),
            Some((low, high)) => rectangle(low, high).into(),
        }
    }
}

fn add_parts<'a>(geometry: &'a Geometry, parts: &mut Vec<Part<'a>>) {
    match geometry {
        Geometry::Point(point) => parts.push(Part::Point(point.0)),
        Geometry::LineString(line) => parts.push(Part::Line(line)),
        Geometry::Polygon(polygon) => parts.push(Part::Polygon(polygon)),
        Geometry::MultiPoint(points) => parts.extend(points.iter().map(|point| Part::Point(point.0))),
        Geometry::MultiLineString(lines) => parts.extend(lines.iter().map(Part::Line)),
        Geometry::MultiPolygon(polygons) => parts.extend(polygons.iter().map(Part::Polygon)),
        Geometry::GeometryCollection(members) => members.iter().for_each(|member| add_parts(member, parts)),
        Geometry::Line(_) | Geometry::Rect(_) | Geometry::Triangle(_) => unreachable!("no notation has these"),
    }
}

pub fn is_empty(geometry: &Geometry) -> bool {
    if let Geometry::Point(point) = geometry { point.x().is_nan() } else { geometry.coords_count() == 0 }
}

/// The outer one first.
pub fn rings(polygon: &Polygon) -> impl Iterator<Item = &LineString> {
    [polygon.exterior()].into_iter().filter(|ring| !ring.0.is_empty()).chain(polygon.interiors())
}

/// With its corners in PostGIS's order.
pub fn rectangle(low: Coord, high: Coord) -> Polygon {
    Polygon::new(vec![low, (low.x, high.y).into(), high, (high.x, low.y).into(), low].into(), Vec::new())
}

/// Its number in WKB, and its name.
pub fn kind(geometry: &Geometry) -> (u32, &'static str) {
    match geometry {
        Geometry::Point(_) => (1, "Point"),
        Geometry::LineString(_) | Geometry::Line(_) => (2, "LineString"),
        Geometry::Polygon(_) | Geometry::Rect(_) | Geometry::Triangle(_) => (3, "Polygon"),
        Geometry::MultiPoint(_) => (4, "MultiPoint"),
        Geometry::MultiLineString(_) => (5, "MultiLineString"),
        Geometry::MultiPolygon(_) => (6, "MultiPolygon"),
        Geometry::GeometryCollection(_) => (7, "GeometryCollection"),
    }
}
