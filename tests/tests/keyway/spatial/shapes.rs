//! Random geometries in WKT, all of them valid.

use keyway_tests::dice::Dice;

pub struct Shapes<'a> {
    pub dice: &'a mut Dice,
    /// Where the corner (0, 0) of a grid of 9 by 9 lies, and the grid's step.
    pub origin: (f64, f64),
    pub step: f64,
    /// On the grid itself, geometries often touch and coincide.
    pub jitter: f64,
}

impl Shapes<'_> {
    pub fn any(&mut self, with_collections: bool) -> String {
        match self.dice.below(if with_collections { 10 } else { 9 }) {
            0 | 1 => format!("POINT{}", self.path(1)),
            2 => format!("MULTIPOINT({},{})", self.path(1), self.path(1)),
            3 => format!("LINESTRING{}", self.path(2)),
            4 => format!("LINESTRING{}", self.path(3)),
            5 => format!("MULTILINESTRING({},{})", self.path(2), self.path(2)),
            6 | 7 => format!("POLYGON{}", self.polygon(0, 9)),
            8 => format!("MULTIPOLYGON({},{})", self.polygon(0, 4), self.polygon(5, 9)),
            _ => format!("GEOMETRYCOLLECTION(POINT{},POLYGON{})", self.path(1), self.polygon(0, 9)),
        }
    }

    /// From west to east, so that it does not cross itself.
    fn path(&mut self, points: usize) -> String {
        let width = 9 / points;
        let path = Vec::from_iter((0..points).map(|n| (n * width + self.dice.below(width), self.dice.below(9))));
        format!("({})", self.corners(&path).join(","))
    }

    /// A triangle, or a rectangle with perhaps a hole, between two columns.
    fn polygon(&mut self, from: usize, to: usize) -> String {
        let (west, south) = (from + self.dice.below((to - from) / 2), self.dice.below(4));
        let (east, north) = (west + 1 + self.dice.below(to - west - 1), south + 1 + self.dice.below(8 - south));
        let corners =
            |by| [(west + by, south + by), (east - by, south + by), (east - by, north - by), (west + by, north - by)];
        match self.dice.below(3) {
            0 => format!("({})", self.ring(&corners(0)[..3])),
            _ if east - west > 2 && north - south > 2 => {
                format!("({},{})", self.ring(&corners(0)), self.ring(&corners(1)))
            }
            _ => format!("({})", self.ring(&corners(0))),
        }
    }

    fn ring(&mut self, corners: &[(usize, usize)]) -> String {
        let mut corners = self.corners(corners);
        if self.dice.below(2) == 0 {
            corners.reverse();
        }
        format!("({},{})", corners.join(","), corners[0])
    }

    fn corners(&mut self, corners: &[(usize, usize)]) -> Vec<String> {
        let origin = self.origin;
        let mut place = |origin: f64, n: usize| origin + self.step * (n as f64 + self.jitter * self.dice.fraction());
        let corner = |&(x, y): &(usize, usize)| {
            let (x, y) = (place(origin.0, x), place(origin.1, y));
            format!("{} {y}", if x > 180.0 { x - 360.0 } else { x })
        };
        corners.iter().map(corner).collect()
    }
}
