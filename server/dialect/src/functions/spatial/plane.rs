//! How two geometries lie to each other in the plane.

use std::panic::{AssertUnwindSafe, catch_unwind};

use geo::coordinate_position::CoordPos;
use geo::kernels::{Kernel, Orientation, RobustKernel};
use geo::{Coord, Distance, Euclidean, Geometry, Intersects, Line, LineString, Point, Polygon, Relate};
use rstar::AABB;

use super::shape::{Shape, rings};
use crate::error::{Result, fail, failure};

/// An area with so many points is indexed once it has been searched for so many.
const INDEXED_FROM: (usize, usize) = (64, 32);
/// For a distance or an intersection, the most that two geometries' numbers of points may multiply to.
const MAX_PAIRS: usize = 1_000_000_000;
/// For the other relations, the most pairs of segments whose boxes meet, beyond 8 for each segment.
const MAX_CROSSINGS: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Intersects,
    Disjoint,
    Within,
    CoveredBy,
    Touches,
    Crosses,
    Overlaps,
    Equals,
}

pub fn holds(relation: Relation, a: &Shape, b: &Shape) -> Result<bool> {
    use Relation::*;
    check_srids(a, b)?;
    if !a.bounds.zip(b.bounds).is_some_and(|(a, b)| a.intersects(&b)) {
        return Ok(relation == Disjoint || (relation == Equals && a.points + b.points == 0));
    } else if let Some(position) = position(a, b).or_else(|| position(b, a).filter(|_| relation == Intersects)) {
        return Ok(match relation {
            Intersects | CoveredBy => position != CoordPos::Outside,
            Disjoint => position == CoordPos::Outside,
            Within => position == CoordPos::Inside,
            Touches => position == CoordPos::OnBoundary,
            Crosses | Overlaps | Equals => false,
        });
    } else if let Intersects | Disjoint = relation {
        return check_pairs(a, b, MAX_PAIRS).map(|()| a.geometry.intersects(&b.geometry) == (relation == Intersects));
    } else if [a, b].iter().any(|shape| matches!(shape.geometry, Geometry::GeometryCollection(_))) {
        fail!(NOT_SUPPORTED, "of the relations, only ST_Intersects and ST_Disjoint take a GeometryCollection");
    }
    check_crossings(a, b)?;
    // The library may panic at the contradictions that an invalid polygon leads it to.
    let matrix = catch_unwind(AssertUnwindSafe(|| a.geometry.relate(&b.geometry)))
        .map_err(|_| failure!(INVALID_PARAMETER, "two geometries cannot be related, as one is not valid"))?;
    Ok(match relation {
        Intersects => matrix.is_intersects(),
        Disjoint => matrix.is_disjoint(),
        Within => matrix.is_within(),
        CoveredBy => matrix.is_coveredby(),
        Touches => matrix.is_touches(),
        Crosses => matrix.is_crosses(),
        Overlaps => matrix.is_overlaps(),
        Equals => matrix.is_equal_topo(),
    })
}

/// `None` if one is empty.
pub fn distance(a: &Shape, b: &Shape) -> Result<Option<f64>> {
    check_srids(a, b)?;
    check_pairs(a, b, MAX_PAIRS)?;
    Ok((a.points > 0 && b.points > 0).then(|| Euclidean.distance(&a.geometry, &b.geometry)))
}

pub fn check_pairs(a: &Shape, b: &Shape, most: usize) -> Result<()> {
    if a.points * b.points > most {
        fail!(LIMIT_EXCEEDED, "geometries of {} and {} points are too large to compare", a.points, b.points);
    }
    Ok(())
}

fn check_srids(a: &Shape, b: &Shape) -> Result<()> {
    let (a, b) = (a.frame.srid(), b.frame.srid());
    if a != b {
        fail!(INVALID_PARAMETER, "two geometries have different SRIDs, {a} and {b}; ST_SetSRID gives one another");
    }
    Ok(())
}

/// Relating takes memory for each crossing, and a scribble has as many as the square of its length.
fn check_crossings(a: &Shape, b: &Shape) -> Result<()> {
    let points = a.points + b.points;
    if points * points > MAX_CROSSINGS {
        let pairs = [(a, a), (a, b), (b, b)].into_iter();
        let mut pairs = pairs.flat_map(|(a, b)| a.edges().intersection_candidates_with_other_tree(b.edges()));
        if pairs.nth(MAX_CROSSINGS + 8 * points).is_some() {
            fail!(LIMIT_EXCEEDED, "two geometries are too tangled to be related");
        }
    }
    Ok(())
}

/// Where a point lies in an area. `None` for other kinds.
fn position(point: &Shape, area: &Shape) -> Option<CoordPos> {
    let (point, polygons): (_, &[Polygon]) = match (&point.geometry, &area.geometry) {
        (Geometry::Point(point), Geometry::Polygon(polygon)) => (point.0, std::slice::from_ref(polygon)),
        (Geometry::Point(point), Geometry::MultiPolygon(polygons)) => (point.0, &polygons.0),
        _ => return None,
    };
    area.searches.set(area.searches.get() + 1);
    if area.points < INDEXED_FROM.0 || area.searches.get() < INDEXED_FROM.1 {
        return Some(cast_ray(point, polygons.iter().flat_map(rings).flat_map(LineString::lines)));
    }
    let ray = AABB::from_corners(Point(point), Point::new(f64::MAX, point.y));
    Some(cast_ray(point, area.edges().locate_in_envelope_intersecting(ray).copied()))
}

/// Counts the edges to the east of a point. Any superset of those gives the same answer, so an index changes none.
pub fn cast_ray(point: Coord, edges: impl Iterator<Item = Line>) -> CoordPos {
    let mut is_inside = false;
    for Line { start, end } in edges {
        let (low, high) = if start.y <= end.y { (start, end) } else { (end, start) };
        if point.y < low.y || point.y > high.y || point.x > low.x.max(high.x) {
            continue;
        }
        match RobustKernel::orient2d(low, high, point) {
            Orientation::Collinear if point.x >= low.x.min(high.x) => return CoordPos::OnBoundary,
            Orientation::CounterClockwise if point.y < high.y => is_inside = !is_inside,
            _ => {}
        }
    }
    if is_inside { CoordPos::Inside } else { CoordPos::Outside }
}
