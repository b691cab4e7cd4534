//! Distances, lengths and areas: in a geometry's own units, or in metres on the globe.

use geo::{Area, Distance, Euclidean, Geodesic, GeodesicArea, Geometry, Length, LineString, Polygon};

use super::globe::{self, RADIUS, Vector};
use super::plane;
use super::shape::{Frame, Part, Shape, rings};
use crate::error::{Result, fail};

/// The spheroid's distances are the sphere's within this part.
const FLATTENING_ERROR: f64 = 0.006;
/// The least length of a degree of latitude, in metres.
const SHORTEST_DEGREE: f64 = 110_574.0;

type Pair<'a> = (&'a Shape, &'a Shape);

/// `None` for the plane, or else whether the globe is the spheroid. As in PostGIS, one geography makes both so.
fn surface((a, b): Pair, asked: Option<bool>) -> Result<Option<bool>> {
    let surface = asked.or((a.frame == Frame::Globe || b.frame == Frame::Globe).then_some(true));
    for shape in [a, b].into_iter().filter(|shape| surface.is_some() && shape.frame != Frame::Globe) {
        globe::check(&shape.geometry, shape.frame)?;
    }
    Ok(surface)
}

/// `None` if one is empty.
pub fn distance(pair: Pair, on_spheroid: Option<bool>) -> Result<Option<f64>> {
    match surface(pair, on_spheroid)? {
        None => plane::distance(pair.0, pair.1),
        Some(_) if pair.0.points == 0 || pair.1.points == 0 => Ok(None),
        Some(on_spheroid) => metres(pair, on_spheroid).map(Some),
    }
}

/// As in PostGIS, the nearest points are found on the sphere, and the result is rounded to ten nanometres.
fn metres((a, b): Pair, on_spheroid: bool) -> Result<f64> {
    let metres = match (&a.geometry, &b.geometry, on_spheroid) {
        (Geometry::Point(a), Geometry::Point(b), true) => Geodesic.distance(*a, *b),
        (Geometry::Point(a), Geometry::Point(b), false) => RADIUS * Vector::of(a.0).angle(Vector::of(b.0)),
        (.., true) => globe::nearest(a, b).map(|[a, b]| Geodesic.distance(a.place(), b.place()))?,
        (.., false) => globe::nearest(a, b).map(|[a, b]| RADIUS * a.angle(b))?,
    };
    Ok((metres * 1e8).round() / 1e8)
}

pub fn is_within(pair: Pair, reach: f64, on_spheroid: Option<bool>) -> Result<bool> {
    match (surface(pair, on_spheroid)?, &pair.0.geometry, &pair.1.geometry) {
        (None, ..) if reach < 0.0 => fail!(INVALID_PARAMETER, "the distance of ST_DWithin is negative"),
        (None, ..) => Ok(plane::distance(pair.0, pair.1)?.is_some_and(|distance| distance <= reach)),
        _ if pair.0.points == 0 || pair.1.points == 0 => Ok(false),
        // Most rows are far off, which their latitudes or the sphere tell at a small part of the spheroid's cost.
        (_, Geometry::Point(a), Geometry::Point(b)) if (a.y() - b.y()).abs() * SHORTEST_DEGREE > reach + 1.0 => {
            Ok(false)
        }
        (Some(on_spheroid), ..) => {
            let rough = metres(pair, false)?;
            let is_close_call = on_spheroid && (rough - reach).abs() <= FLATTENING_ERROR * rough + 1e-6;
            Ok(if is_close_call { metres(pair, true)? } else { rough } <= reach)
        }
    }
}

pub fn area(shape: &Shape) -> f64 {
    let enclosed = |ring: &LineString| Polygon::new(ring.clone(), Vec::new()).geodesic_area_signed().abs();
    let area = |part: Part| match (part, shape.frame) {
        (Part::Polygon(polygon), Frame::Plane(_)) => polygon.unsigned_area(),
        (Part::Polygon(polygon), Frame::Globe) => {
            polygon.interiors().iter().fold(enclosed(polygon.exterior()), |area, hole| area - enclosed(hole))
        }
        _ => 0.0,
    };
    shape.parts().into_iter().fold(0.0, |sum, part| sum + area(part))
}

/// Of its lines, or of its polygons' rings.
pub fn length(shape: &Shape, of_rings: bool) -> Result<f64> {
    let length = match (&shape.geometry, shape.frame) {
        (_, Frame::Plane(_)) => |line: &LineString| Euclidean.length(line),
        // PostGIS adds lines and rings together there.
        (Geometry::GeometryCollection(_), _) if shape.points > 0 => {
            fail!(NOT_SUPPORTED, "the length of a GeometryCollection on the globe is not supported")
        }
        _ => |line: &LineString| Geodesic.length(line),
    };
    Ok(shape.parts().into_iter().fold(0.0, |sum, part| match (part, of_rings) {
        (Part::Line(line), false) => sum + length(line),
        (Part::Polygon(polygon), true) => sum + rings(polygon).map(length).sum::<f64>(),
        _ => sum,
    }))
}
