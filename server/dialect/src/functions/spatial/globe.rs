//! Finds the nearest points of two geometries on a sphere, where edges are arcs of great circles.

use geo::coordinate_position::CoordPos;
use geo::{Coord, CoordsIter, Geometry, LineString, Point, Polygon};

use super::plane::{cast_ray, check_pairs};
use super::shape::{Frame, Part, Shape, WGS84, rings};
use crate::error::{Result, fail};

/// The mean of WGS 84's three half-axes, in metres.
pub const RADIUS: f64 = 6_371_008.771_415_059;
/// Geographies this near, in metres, intersect.
pub const TOUCHING: f64 = 1e-5;
/// The most that two geometries' numbers of points may multiply to.
const MAX_PAIRS: usize = 50_000_000;

pub fn check_srid(frame: Frame) -> Result<()> {
    match frame.srid() {
        0 | WGS84 => Ok(()),
        srid => fail!(NOT_SUPPORTED, "on the globe the SRID must be {WGS84}, not {srid}"),
    }
}

/// Refuses what is not in longitudes and latitudes.
pub fn check(geometry: &Geometry, frame: Frame) -> Result<()> {
    let is_beyond = |it: &Coord| it.x.abs() > 180.0 || it.y.abs() > 90.0;
    let beyond = match geometry {
        Geometry::Point(point) => Some(point.0).filter(is_beyond),
        _ => geometry.coords_iter().find(is_beyond),
    };
    if let Some(Coord { x, y }) = beyond {
        fail!(INVALID_PARAMETER, "({x} {y}) is not a longitude from -180 to 180 and then a latitude from -90 to 90");
    }
    check_srid(frame)
}

/// From the sphere's centre.
#[derive(Clone, Copy)]
pub struct Vector([f64; 3]);

impl Vector {
    pub fn of(place: Coord) -> Vector {
        let ((east, ahead), (up, out)) = (place.x.to_radians().sin_cos(), place.y.to_radians().sin_cos());
        Vector([out * ahead, out * east, up])
    }

    pub fn place(self) -> Point {
        let [x, y, z] = self.0;
        Point::new(y.atan2(x).to_degrees(), z.atan2(x.hypot(y)).to_degrees())
    }

    pub fn angle(self, other: Vector) -> f64 {
        self.cross(other).squared().sqrt().atan2(self.dot(other))
    }

    fn dot(self, Vector(b): Vector) -> f64 {
        self.0[0] * b[0] + self.0[1] * b[1] + self.0[2] * b[2]
    }

    fn cross(self, Vector(b): Vector) -> Vector {
        let a = self.0;
        Vector([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
    }

    fn plus(self, times: f64, other: Vector) -> Vector {
        Vector(std::array::from_fn(|axis| self.0[axis] + times * other.0[axis]))
    }

    fn squared(self) -> f64 {
        self.dot(self)
    }

    fn unit(self) -> Vector {
        let length = self.squared().sqrt();
        Vector(self.0.map(|part| part / length))
    }
}

/// A geometry on the sphere.
#[derive(Default)]
pub struct Outline {
    corners: Vec<Vector>,
    /// One corner of each part.
    firsts: Vec<Vector>,
    arcs: Vec<Arc>,
    areas: Vec<Area>,
}

struct Arc {
    start: Vector,
    end: Vector,
    /// The pole of its great circle.
    normal: Vector,
}

/// A polygon as seen from the centre on a plane that touches the sphere, where its edges are straight.
struct Area {
    /// Where the plane touches, and its two directions.
    axes: [Vector; 3],
    rings: Vec<LineString>,
}

impl Outline {
    fn of(shape: &Shape) -> Result<&Outline> {
        if let Some(outline) = shape.outline.get() {
            return Ok(outline);
        }
        let mut outline = Outline::default();
        for part in shape.parts() {
            let first = outline.corners.len();
            match part {
                Part::Point(point) => outline.add(&[point])?,
                Part::Line(line) => outline.add(&line.0)?,
                Part::Polygon(polygon) => {
                    rings(polygon).try_for_each(|ring| outline.add(&ring.0))?;
                    outline.areas.push(Area::of(polygon, &outline.corners[first..])?);
                }
            }
            outline.firsts.push(outline.corners[first]);
        }
        Ok(shape.outline.get_or_init(|| outline.into()))
    }

    fn add(&mut self, path: &[Coord]) -> Result<()> {
        let first = self.corners.len();
        self.corners.extend(path.iter().copied().map(Vector::of));
        for pair in self.corners[first..].windows(2) {
            let (start, end) = (pair[0], pair[1]);
            // Unlike start × end, this keeps its precision on a short arc.
            let (sum, step) = (start.plus(1.0, end), end.plus(-1.0, start));
            if sum.squared() < 1e-20 {
                fail!(INVALID_PARAMETER, "an edge joins opposite points of the globe, and so has no one course");
            } else if step.squared() > 1e-30 {
                self.arcs.push(Arc { start, end, normal: sum.cross(step).unit() });
            }
        }
        Ok(())
    }

    fn encloses_part_of(&self, other: &Outline) -> bool {
        self.areas.iter().any(|area| other.firsts.iter().any(|corner| area.covers(*corner)))
    }
}

impl Arc {
    /// The point between its ends that is nearest to another, unless an end is.
    fn foot(&self, of: Vector) -> Option<Vector> {
        let is_between = self.normal.cross(self.start).dot(of) > 0.0 && self.end.cross(self.normal).dot(of) > 0.0;
        is_between.then(|| of.plus(-of.dot(self.normal), self.normal).unit())
    }

    fn crosses(&self, other: &Arc) -> bool {
        // Arcs that come within rounding of each other's circle are left to their ends' distances.
        const CLEAR: f64 = 1e-15;
        let side = self.normal.dot(other.start);
        let sides = || [side, -self.normal.dot(other.end), -other.normal.dot(self.start), other.normal.dot(self.end)];
        sides().iter().all(|each| each * side.signum() > CLEAR)
    }
}

impl Area {
    fn of(polygon: &Polygon, corners: &[Vector]) -> Result<Area> {
        // Each edge counts by its length, so that it does not matter where the corners crowd.
        let outer = corners[..polygon.exterior().0.len()].windows(2);
        let weigh = |sum: Vector, pair: &[Vector]| sum.plus(pair[0].angle(pair[1]), pair[0].plus(1.0, pair[1]));
        let centre = outer.fold(Vector([0.0; 3]).plus(1e-20, corners[0]), weigh).unit();
        if !corners.iter().all(|corner| corner.dot(centre) > 1e-6) {
            fail!(NOT_SUPPORTED, "a polygon on the globe must lie within 90 degrees of its centre");
        }
        let across = centre.cross(Vector(if centre.0[2].abs() < 0.5 { [0.0, 0.0, 1.0] } else { [1.0, 0.0, 0.0] }));
        let mut area = Area { axes: [centre, across, centre.cross(across)], rings: Vec::new() };
        let ring = |ring: &LineString| ring.coords().map(|corner| area.project(Vector::of(*corner))).collect();
        area.rings = rings(polygon).map(ring).collect();
        Ok(area)
    }

    fn project(&self, point: Vector) -> Coord {
        let [depth, x, y] = self.axes.map(|axis| axis.dot(point));
        Coord { x: x / depth, y: y / depth }
    }

    fn covers(&self, point: Vector) -> bool {
        point.dot(self.axes[0]) > 1e-7
            && cast_ray(self.project(point), self.rings.iter().flat_map(LineString::lines)) != CoordPos::Outside
    }
}

/// A point of each, for geometries that are not empty. They are the same where the two meet.
pub fn nearest(a: &Shape, b: &Shape) -> Result<[Vector; 2]> {
    check_pairs(a, b, MAX_PAIRS)?;
    let (a, b) = (Outline::of(a)?, Outline::of(b)?);
    let cross = || a.arcs.iter().any(|arc| b.arcs.iter().any(|other| arc.crosses(other)));
    if a.encloses_part_of(b) || b.encloses_part_of(a) || cross() {
        return Ok([a.corners[0]; 2]);
    }
    let (mut least, mut pair) = (f64::MAX, [a.corners[0], b.corners[0]]);
    let mut consider = |one: Vector, other: Vector| {
        let chord = one.plus(-1.0, other).squared();
        if chord < least {
            (least, pair) = (chord, [one, other]);
        }
    };
    a.corners.iter().for_each(|one| b.corners.iter().for_each(|other| consider(*one, *other)));
    for (corners, arcs) in [(&a.corners, &b.arcs), (&b.corners, &a.arcs)] {
        for corner in corners {
            arcs.iter().filter_map(|arc| arc.foot(*corner)).for_each(|foot| consider(*corner, foot));
        }
    }
    Ok(pair)
}
