//! Assembles a geometry from what a reader finds, and refuses what is malformed or beyond two dimensions. It believes
//! no count that the input states, and lets no reader go deep.

use std::mem::take;

use geo::{Coord, Geometry, GeometryCollection, LineString, MultiLineString, MultiPoint, MultiPolygon, Point, Polygon};
use geozero::error::GeozeroError;
use geozero::{CoordDimensions, GeomProcessor};

use super::shape::{EMPTY_POINT, is_empty};
use crate::error::{Failure, Result, fail, failure};

/// Of collections within collections.
pub const MAX_DEPTH: usize = 16;
const MAX_POINTS: usize = 1_000_000;
/// So that no product of three overflows.
const MAX_COORDINATE: f64 = 1e100;

pub fn coord(x: f64, y: f64) -> Result<Coord> {
    if !(x.abs() <= MAX_COORDINATE && y.abs() <= MAX_COORDINATE) {
        fail!(INVALID_PARAMETER, "a coordinate must be a number from -{MAX_COORDINATE:e} to {MAX_COORDINATE:e}");
    }
    Ok(Coord { x, y })
}

pub fn too_deep() -> Failure {
    failure!(LIMIT_EXCEEDED, "a geometry has collections more than {MAX_DEPTH} deep")
}

pub fn unsupported() -> Failure {
    failure!(NOT_SUPPORTED, "a geometry with Z or M coordinates, curves or surfaces is not supported")
}

#[derive(Default)]
pub struct Builder {
    coords: Vec<Coord>,
    lines: Vec<LineString>,
    polygons: Vec<Polygon>,
    /// The members of each open collection.
    collections: Vec<Vec<Geometry>>,
    whole: Option<Geometry>,
    points: usize,
    failure: Option<Failure>,
}

type Step = geozero::error::Result<()>;

impl Builder {
    /// The geometry that `read` reports, in a notation so named.
    pub fn run(notation: &str, read: impl FnOnce(&mut Builder) -> Step) -> Result<Geometry> {
        let mut builder = Builder::default();
        let outcome = read(&mut builder).and_then(|()| builder.whole.ok_or(GeozeroError::GeometryFormat));
        outcome.map_err(|cause| {
            builder.failure.unwrap_or_else(|| match cause {
                GeozeroError::Geometry(cause) => failure!(INVALID_TEXT, "a geometry is not valid {notation}: {cause}"),
                _ => failure!(INVALID_TEXT, "a geometry is not valid {notation}"),
            })
        })
    }

    fn refuse(&mut self, failure: Failure) -> Step {
        self.failure = Some(failure);
        Err(GeozeroError::GeometryFormat)
    }

    fn end(&mut self, geometry: Geometry) -> Step {
        match self.collections.last_mut() {
            Some(_) if is_empty(&geometry) => return self.refuse_empty_part(),
            Some(members) => members.push(geometry),
            None => self.whole = Some(geometry),
        }
        Ok(())
    }

    fn refuse_empty_part(&mut self) -> Step {
        self.refuse(failure!(NOT_SUPPORTED, "a geometry with an empty part is not supported"))
    }
}

fn malformed(cause: &str) -> Step {
    Err(GeozeroError::Geometry(cause.into()))
}

macro_rules! refused {
    ($($method:ident($($ty:ty),*)),*) => {
        $(fn $method(&mut self, $(_: $ty),*) -> Step {
            self.refuse(unsupported())
        })*
    };
}

impl GeomProcessor for Builder {
    fn dimensions(&self) -> CoordDimensions {
        CoordDimensions::xyzm()
    }

    fn xy(&mut self, x: f64, y: f64, _: usize) -> Step {
        self.points += 1;
        match coord(x, y) {
            Ok(_) if self.points > MAX_POINTS => {
                self.refuse(failure!(LIMIT_EXCEEDED, "a geometry has more than {MAX_POINTS} points"))
            }
            Ok(coord) => {
                self.coords.push(coord);
                Ok(())
            }
            Err(failure) => self.refuse(failure),
        }
    }

    fn coordinate(
        &mut self,
        x: f64,
        y: f64,
        z: Option<f64>,
        m: Option<f64>,
        _: Option<f64>,
        _: Option<u64>,
        index: usize,
    ) -> Step {
        if z.or(m).is_some() { self.refuse(unsupported()) } else { self.xy(x, y, index) }
    }

    fn empty_point(&mut self, _: usize) -> Step {
        self.end(EMPTY_POINT.into())
    }

    fn point_end(&mut self, _: usize) -> Step {
        let point = self.coords.pop().map_or(EMPTY_POINT, Point);
        self.end(point.into())
    }

    fn multipoint_end(&mut self, _: usize) -> Step {
        let points = MultiPoint(self.coords.drain(..).map(Point).collect());
        self.end(points.into())
    }

    fn linestring_end(&mut self, is_whole: bool, _: usize) -> Step {
        let line = LineString(take(&mut self.coords));
        match line.0.len() {
            1 => return malformed("a line has one point"),
            _ if is_whole => return self.end(line.into()),
            0 => return self.refuse_empty_part(),
            _ => self.lines.push(line),
        }
        Ok(())
    }

    fn multilinestring_end(&mut self, _: usize) -> Step {
        let lines = MultiLineString(take(&mut self.lines));
        self.end(lines.into())
    }

    fn polygon_end(&mut self, is_whole: bool, _: usize) -> Step {
        if !self.lines.iter().all(|ring| ring.0.len() >= 4 && ring.is_closed()) {
            return malformed("a ring must have four points or more, and end where it begins");
        }
        let mut rings = take(&mut self.lines).into_iter();
        let polygon = Polygon::new(rings.next().unwrap_or(LineString(Vec::new())), rings.collect());
        match is_whole {
            true => return self.end(polygon.into()),
            false if polygon.exterior().0.is_empty() => return self.refuse_empty_part(),
            false => self.polygons.push(polygon),
        }
        Ok(())
    }

    fn multipolygon_end(&mut self, _: usize) -> Step {
        let polygons = MultiPolygon(take(&mut self.polygons));
        self.end(polygons.into())
    }

    fn geometrycollection_begin(&mut self, _: usize, _: usize) -> Step {
        self.collections.push(Vec::new());
        if self.collections.len() > MAX_DEPTH { self.refuse(too_deep()) } else { Ok(()) }
    }

    fn geometrycollection_end(&mut self, _: usize) -> Step {
        let members = GeometryCollection(self.collections.pop().unwrap_or_default());
        self.end(Geometry::GeometryCollection(members))
    }

    refused! {
        circularstring_begin(usize, usize),
        compoundcurve_begin(usize, usize),
        curvepolygon_begin(usize, usize),
        multicurve_begin(usize, usize),
        multisurface_begin(usize, usize),
        triangle_begin(bool, usize, usize),
        polyhedralsurface_begin(usize, usize),
        tin_begin(usize, usize)
    }
}
