//! A summary of many points as a few axis-aligned boxes that cover them all, as in fuzzy ART.
//!
//! One box would call every mix of familiar coordinates familiar. Several leave the space between them uncovered, so a
//! machine that is either idle or busy is unusual when it is half busy.

use std::array::from_fn;

pub(super) const DIMENSIONS: usize = 7;

/// With more boxes a cover is tighter, and more of a series' ordinary noise falls outside it.
pub(super) const MOST_BOXES: usize = 6;

pub(super) type Point = [f64; DIMENSIONS];

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    pub fn at(point: Point) -> Bounds {
        Bounds { low: point, high: point }
    }

    pub fn union(&self, other: &Bounds) -> Bounds {
        Bounds {
            low: from_fn(|at| self.low[at].min(other.low[at])),
            high: from_fn(|at| self.high[at].max(other.high[at])),
        }
    }

    pub fn contains(&self, point: &Point) -> bool {
        (0..DIMENSIONS).all(|at| self.low[at] <= point[at] && point[at] <= self.high[at])
    }

    /// How far outside a point is along each axis, times that axis's scale.
    pub fn gaps(&self, point: &Point, scales: &Point) -> Point {
        from_fn(|at| (self.low[at] - point[at]).max(point[at] - self.high[at]).max(0.0) * scales[at])
    }

    /// The sum of its sides. A volume would be zero whenever one coordinate is constant.
    fn size(&self, scales: &Point) -> f64 {
        (0..DIMENSIONS).map(|at| (self.high[at] - self.low[at]) * scales[at]).sum()
    }
}

#[derive(Clone, Default)]
pub(super) struct Cover {
    pub boxes: Vec<Bounds>,
}

impl Cover {
    /// Gives a point that is not covered a box of its own. If that makes too many, the two with the smallest union merge.
    pub fn add(&mut self, point: Point, scales: &Point) {
        let boxes = &mut self.boxes;
        if boxes.iter().any(|bounds| bounds.contains(&point)) {
            return;
        }
        boxes.push(Bounds::at(point));
        if boxes.len() > MOST_BOXES {
            let pairs = (1..boxes.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
            let sized =
                pairs.map(|(earlier, later)| (boxes[earlier].union(&boxes[later]).size(scales), earlier, later));
            if let Some((_, earlier, later)) = sized.min_by(|a, b| a.0.total_cmp(&b.0)) {
                let merged = boxes.remove(later);
                boxes[earlier] = boxes[earlier].union(&merged);
            }
        }
    }
}
