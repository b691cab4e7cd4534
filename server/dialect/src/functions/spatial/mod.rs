//! PostGIS's functions, in two dimensions. A geometry is text, in the hexadecimal form that PostGIS prints.

mod build;
mod call;
mod globe;
mod measure;
mod plane;
mod read;
mod shape;
mod write;

use geo::{Centroid, Geometry, Point, Rect};
use keyway_protocol::Type::{Binary, Boolean, Double, Int, Text};
use keyway_protocol::Value;

use self::call::{Call, each_row};
use self::plane::Relation::{self, *};
use self::shape::Frame;
use super::functions;
use crate::error::{Result, fail};

/// As a parameter: a geometry in any notation, as text, JSON or bytes.
const GEOMETRY: keyway_protocol::Type = Text;

functions! {
    by each_row:
    "geometry"(GEOMETRY) -> GEOMETRY = as_geometry,
    "st_geomfromtext"(GEOMETRY, Int; 1) -> GEOMETRY = as_geometry,
    "st_geomfromewkt"(GEOMETRY) -> GEOMETRY = as_geometry,
    "st_geomfromwkb"(GEOMETRY, Int; 1) -> GEOMETRY = as_geometry,
    "st_geomfromewkb"(GEOMETRY) -> GEOMETRY = as_geometry,
    "st_geomfromgeojson"(GEOMETRY) -> GEOMETRY = as_geometry,
    "geography"(GEOMETRY) -> GEOMETRY = as_geography,
    "st_geogfromtext"(GEOMETRY) -> GEOMETRY = as_geography,
    "st_geogfromwkb"(GEOMETRY) -> GEOMETRY = as_geography,
    "st_point"(Double, Double, Int; 1) -> GEOMETRY = point,
    "st_makepoint"(Double, Double) -> GEOMETRY = point,
    "st_makeenvelope"(Double, Double, Double, Double, Int; 1) -> GEOMETRY = |c| {
        let polygon = shape::rectangle(build::coord(c.float(0), c.float(1))?, build::coord(c.float(2), c.float(3))?);
        Ok(write::hex(&polygon.into(), Frame::plane(c.int(4).unwrap_or(0))?).into())
    },
    "st_setsrid"(GEOMETRY, Int) -> GEOMETRY = |c| match (c.shape(0), Frame::plane(c.int(1).unwrap_or(0))?) {
        (shape, frame) if shape.frame == Frame::Globe => on_globe(&shape.geometry, frame),
        (shape, frame) => Ok(write::hex(&shape.geometry, frame).into()),
    },

    "st_astext"(GEOMETRY) -> Text = |c| Ok(write::text(&c.shape(0).geometry).into()),
    "st_asewkt"(GEOMETRY) -> Text = |c| Ok(write::extended_text(c.shape(0)).into()),
    "st_asbinary"(GEOMETRY) -> Binary = |c| Ok(write::binary(&c.shape(0).geometry, Frame::Plane(0)).into()),
    "st_asewkb"(GEOMETRY) -> Binary = |c| Ok(write::binary(&c.planar(0)?.geometry, c.shape(0).frame).into()),
    "st_asgeojson"(GEOMETRY, Int; 1) -> Text = |c| Ok(write::json(c.shape(0), c.int(1).unwrap_or(9)).into()),

    "st_srid"(GEOMETRY) -> Int = |c| Ok(c.shape(0).frame.srid().into()),
    "st_geometrytype"(GEOMETRY) -> Text = |c| Ok(format!("ST_{}", shape::kind(&c.planar(0)?.geometry).1).into()),
    "st_isempty"(GEOMETRY) -> Boolean = |c| Ok(c.planar(0)?.bounds.is_none().into()),
    "st_npoints"(GEOMETRY) -> Int = |c| Ok((c.planar(0)?.points as i64).into()),
    "st_x"(GEOMETRY) -> Double = |c| of_point(c, |bounds| bounds.min().x),
    "st_y"(GEOMETRY) -> Double = |c| of_point(c, |bounds| bounds.min().y),
    "st_xmin"(GEOMETRY) -> Double = |c| Ok(c.planar(0)?.bounds.map(|bounds| bounds.min().x).into()),
    "st_xmax"(GEOMETRY) -> Double = |c| Ok(c.planar(0)?.bounds.map(|bounds| bounds.max().x).into()),
    "st_ymin"(GEOMETRY) -> Double = |c| Ok(c.planar(0)?.bounds.map(|bounds| bounds.min().y).into()),
    "st_ymax"(GEOMETRY) -> Double = |c| Ok(c.planar(0)?.bounds.map(|bounds| bounds.max().y).into()),
    "st_envelope"(GEOMETRY) -> GEOMETRY = |c| Ok(write::hex(&c.planar(0)?.envelope(), c.shape(0).frame).into()),
    "st_centroid"(GEOMETRY) -> GEOMETRY = |c| {
        let shape = c.planar(0)?;
        let centre = shape.bounds.and_then(|_| shape.geometry.centroid()).unwrap_or(shape::EMPTY_POINT);
        Ok(write::hex(&centre.into(), shape.frame).into())
    },

    "st_area"(GEOMETRY) -> Double = |c| Ok(measure::area(c.shape(0)).into()),
    "st_length"(GEOMETRY) -> Double = |c| Ok(measure::length(c.shape(0), false)?.into()),
    "st_perimeter"(GEOMETRY) -> Double = |c| Ok(measure::length(c.shape(0), true)?.into()),
    "st_distance"(GEOMETRY, GEOMETRY, Boolean; 1) -> Double = |c| Ok(measure::distance(c.pair(), c.flag(2))?.into()),
    "st_distancesphere"(GEOMETRY, GEOMETRY) -> Double = |c| Ok(measure::distance(c.pair(), Some(false))?.into()),
    "st_distancespheroid"(GEOMETRY, GEOMETRY) -> Double = |c| Ok(measure::distance(c.pair(), Some(true))?.into()),
    "st_dwithin"(GEOMETRY, GEOMETRY, Double, Boolean; 1) -> Boolean = |c| {
        Ok(measure::is_within(c.pair(), c.float(2), c.flag(3))?.into())
    },

    "st_intersects"(GEOMETRY, GEOMETRY) -> Boolean = |c| match c.pair() {
        (a, b) if a.frame == Frame::Globe || b.frame == Frame::Globe => {
            Ok(measure::is_within((a, b), globe::TOUCHING, Some(false))?.into())
        }
        _ => relates(c, 0, Intersects),
    },
    "st_disjoint"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Disjoint),
    "st_within"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Within),
    "st_contains"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 1, Within),
    "st_coveredby"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, CoveredBy),
    "st_covers"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 1, CoveredBy),
    "st_touches"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Touches),
    "st_crosses"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Crosses),
    "st_overlaps"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Overlaps),
    "st_equals"(GEOMETRY, GEOMETRY) -> Boolean = |c| relates(c, 0, Equals),
}

type Answer = Result<Value<'static>>;

fn as_geometry(call: Call) -> Answer {
    let shape = call.shape(0);
    Ok(write::hex(&shape.geometry, Frame::plane(call.int(1).unwrap_or(shape.frame.srid()))?).into())
}

fn as_geography(call: Call) -> Answer {
    on_globe(&call.shape(0).geometry, call.shape(0).frame)
}

fn on_globe(geometry: &Geometry, frame: Frame) -> Answer {
    globe::check(geometry, frame).map(|()| write::hex(geometry, Frame::Globe).into())
}

fn point(call: Call) -> Answer {
    let point = Point(build::coord(call.float(0), call.float(1))?);
    Ok(write::hex(&point.into(), Frame::plane(call.int(2).unwrap_or(0))?).into())
}

fn of_point(call: Call, read: fn(Rect) -> f64) -> Answer {
    let shape = call.planar(0)?;
    match &shape.geometry {
        Geometry::Point(_) => Ok(shape.bounds.map(read).into()),
        other => fail!(INVALID_PARAMETER, "ST_X and ST_Y need a Point, not a {}", shape::kind(other).1),
    }
}

/// Whether the argument in place `subject` has the relation to the other.
fn relates(call: Call, subject: usize, relation: Relation) -> Answer {
    Ok(plane::holds(relation, call.planar(subject)?, call.planar(1 - subject)?)?.into())
}
