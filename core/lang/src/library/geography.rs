//! Distances and geofences. Coordinates are in degrees.

use eddyline_types::value::Value;

use super::BadArgument;
use crate::expr::{Expr, Linked};

/// The Earth's mean radius.
const RADIUS_METRES: f64 = 6_371_008.8;

#[derive(Clone, Copy)]
struct Point {
    lat: f64,
    lon: f64,
}

impl Point {
    fn new(lat: f64, lon: f64) -> Option<Point> {
        (lat.abs() <= 90.0 && lon.abs() <= 360.0).then_some(Point { lat, lon })
    }

    fn of(pair: &[Value]) -> Option<Point> {
        let [lat, lon] = pair else { return None };
        Point::new(lat.as_f64()?, lon.as_f64()?)
    }
}

/// The great-circle distance, by the haversine formula.
pub(super) fn distance(args: &[Value]) -> Option<f64> {
    let (a, b) = (Point::of(&args[..2])?, Point::of(&args[2..])?);
    let haversine = |degrees: f64| {
        let sine = libm::sin(degrees.to_radians() / 2.0);
        sine * sine
    };
    let cosines = libm::cos(a.lat.to_radians()) * libm::cos(b.lat.to_radians());
    let share = haversine(b.lat - a.lat) + cosines * haversine(b.lon - a.lon);
    Some(2.0 * RADIUS_METRES * libm::asin(share.clamp(0.0, 1.0).sqrt()))
}

pub(super) fn link_in_polygon(args: &[Expr]) -> Result<Linked, BadArgument> {
    let wrong =
        || (2, "a polygon is a list of three or more [lat, lon], or text such as 'POLYGON((lon lat, …))'".into());
    let constant = args[2].constant().map(|polygon| Polygon::of(polygon).ok_or_else(wrong)).transpose()?;
    Ok(Linked::new("in_polygon", move |args, _| {
        let contains = |point| match &constant {
            Some(polygon) => Some(polygon.contains(point)),
            None => Some(Polygon::of(&args[2])?.contains(point)),
        };
        Point::of(&args[..2]).and_then(contains).into()
    }))
}

/// Closed rings of corners: outlines and holes alike.
struct Polygon(Vec<Vec<Point>>);

impl Polygon {
    fn of(value: &Value) -> Option<Polygon> {
        let rings = match value {
            Value::List(corners) => {
                let corner = |pair: &Value| if let Value::List(pair) = pair { Point::of(pair) } else { None };
                vec![corners.iter().map(corner).collect::<Option<_>>()?]
            }
            other => rings_of_wkt(other.as_str()?)?,
        };
        (!rings.is_empty() && rings.iter().all(|ring| ring.len() >= 3)).then_some(Polygon(rings))
    }

    /// By the even-odd rule: a ray to the east crosses the edges an odd number of times. A point on an edge is inside.
    fn contains(&self, point: Point) -> bool {
        let mut is_inside = false;
        for ring in &self.0 {
            // Each corner is placed within half a turn of the first, so that a ring can cross the 180th meridian.
            let near = |lon: f64| lon - 360.0 * libm::round((lon - ring[0].lon) / 360.0);
            let relative = |corner: &Point| (near(corner.lon) - near(point.lon), corner.lat - point.lat);
            for ((x1, y1), (x2, y2)) in ring.iter().map(relative).zip(ring.iter().cycle().skip(1).map(relative)) {
                let cross = x1 * y2 - x2 * y1;
                if cross == 0.0 && x1 * x2 <= 0.0 && y1 * y2 <= 0.0 {
                    return true;
                }
                is_inside ^= (y1 > 0.0) != (y2 > 0.0) && (cross > 0.0) == (y2 > y1);
            }
        }
        is_inside
    }
}

/// Reads a `POLYGON` or a `MULTIPOLYGON` in well-known text, where the longitude comes first.
fn rings_of_wkt(text: &str) -> Option<Vec<Vec<Point>>> {
    let (kind, body) = text.split_once('(')?;
    ["POLYGON", "MULTIPOLYGON"].iter().find(|known| kind.trim().eq_ignore_ascii_case(known))?;
    let corner = |pair: &str| {
        let (lon, lat) = pair.trim().split_once(char::is_whitespace)?;
        Point::new(lat.trim().parse().ok()?, lon.parse().ok()?)
    };
    let rings = body.split('(').filter(|part| !part.trim().is_empty());
    rings.map(|ring| ring.split_once(')')?.0.split(',').map(corner).collect()).collect()
}
