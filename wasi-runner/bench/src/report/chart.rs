//! A chart with two logarithmic axes, as an SVG element that also stands alone as a file.
//!
//! Plotting libraries fix their colours as they draw. These come from a style sheet, which follows the reader's theme.

use eddyline_engine::Strategy;
use maud::{Markup, PreEscaped, Render, html};

const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 380.0;
/// The plot's edges, leaving room for the title and legend above and the labels around.
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 20.0;
const TOP: f64 = 76.0;
const BOTTOM: f64 = HEIGHT - 48.0;

pub struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Axis {
    pub title: String,
    pub show: fn(f64) -> String,
}

/// Each symbol has its own colour as well as its shape, so either is enough to tell series apart.
#[derive(Clone, Copy)]
pub enum Symbol {
    Circle,
    Diamond,
    Square,
}

impl Symbol {
    pub const ALL: [Symbol; 3] = [Symbol::Circle, Symbol::Diamond, Symbol::Square];

    fn class(self) -> &'static str {
        match self {
            Symbol::Circle => "circle",
            Symbol::Diamond => "diamond",
            Symbol::Square => "square",
        }
    }
}

impl From<Strategy> for Symbol {
    fn from(strategy: Strategy) -> Symbol {
        if strategy == Strategy::Reactive { Symbol::Circle } else { Symbol::Diamond }
    }
}

pub struct Series {
    pub name: String,
    pub symbol: Symbol,
    pub dashed: bool,
    pub line: Vec<(f64, f64)>,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    pub x: f64,
    pub y: f64,
    pub interval: Option<[f64; 2]>,
    pub hollow: bool,
}

/// Maps values to coordinates.
struct Scale {
    logs: (f64, f64),
    ends: (f64, f64),
}

fn plottable(x: f64) -> bool {
    x.is_finite() && x > 0.0
}

impl Scale {
    fn new(values: impl Iterator<Item = f64>, ends: (f64, f64)) -> Option<Scale> {
        let logs = values.filter(|&x| plottable(x)).map(f64::log10);
        let (low, high) = logs.map(|x| (x, x)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        // At least a decade, so that there are ticks and a small difference looks small.
        let margin = ((1.0 - (high - low)) / 2.0).max(0.05 * (high - low));
        Some(Scale { logs: (low - margin, high + margin), ends })
    }

    fn place(&self, x: f64) -> f64 {
        let share = (x.log10() - self.logs.0) / (self.logs.1 - self.logs.0);
        self.ends.0 + share.clamp(0.0, 1.0) * (self.ends.1 - self.ends.0)
    }

    fn ticks(&self) -> Vec<f64> {
        let (low, high) = self.logs;
        let digits: &[f64] = if high - low < 2.5 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = (low.floor() as i32..=high.ceil() as i32).step_by(((high - low) / 8.0).ceil() as usize);
        let ticks = powers.flat_map(|power| digits.iter().map(move |digit| digit * 10_f64.powi(power)));
        ticks.filter(|tick| (low..=high).contains(&tick.log10())).collect()
    }
}

/// A coordinate, to a tenth of a pixel.
fn px(coordinate: f64) -> String {
    format!("{coordinate:.1}")
}

impl Render for Chart {
    /// The SVG element, or nothing if no point is above zero on both axes.
    fn render(&self) -> Markup {
        let marks = || self.series.iter().flat_map(|series| &series.marks);
        let lines = self.series.iter().flat_map(|series| series.line.iter().copied());
        let points = marks().map(|mark| (mark.x, mark.y)).chain(lines).filter(|&(x, y)| plottable(x) && plottable(y));
        let (xs, mut ys): (Vec<f64>, Vec<f64>) = points.unzip();
        ys.extend(marks().flat_map(|mark| mark.interval).flatten());
        let (Some(x), Some(y)) = (Scale::new(xs.into_iter(), (LEFT, RIGHT)), Scale::new(ys.into_iter(), (BOTTOM, TOP)))
        else {
            return Markup::default();
        };
        html! {
            svg.chart xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (px(WIDTH)) " " (px(HEIGHT)) }
                role="img" aria-label=(self.title)
            {
                style { (PreEscaped(include_str!("chart.css"))) }
                (self.frame(&x, &y))
                @for (index, series) in self.series.iter().enumerate() {
                    g.(series.symbol.class()).dashed[series.dashed] {
                        (series.legend(index))
                        (self.plot(series, &x, &y))
                    }
                }
            }
        }
    }
}

impl Chart {
    /// The background, the titles and the grid with its labels.
    fn frame(&self, x: &Scale, y: &Scale) -> Markup {
        let label = |axis: &Axis, value| {
            (axis.show)(value).replace(".00", "").replace(".0k", "k").replace(".0M", "M").replace(".0 ", " ")
        };
        html! {
            rect.paper width="100%" height="100%" rx="8" {}
            text.title x="16" y="24" { (self.title) }
            text x=(px(LEFT.midpoint(RIGHT))) y=(px(HEIGHT - 12.0)) text-anchor="middle" { (self.x.title) }
            text transform={ "translate(18 " (px(TOP.midpoint(BOTTOM))) ") rotate(-90)" } text-anchor="middle" {
                (self.y.title)
            }
            @for value in x.ticks() {
                @let at = x.place(value);
                path.grid d=(format!("M{at:.1} {TOP:.1}V{BOTTOM:.1}")) {}
                text x=(px(at)) y=(px(BOTTOM + 16.0)) text-anchor="middle" { (label(&self.x, value)) }
            }
            @for value in y.ticks() {
                @let at = y.place(value);
                path.grid d=(format!("M{LEFT:.1} {at:.1}H{RIGHT:.1}")) {}
                text x=(px(LEFT - 6.0)) y=(px(at + 4.0)) text-anchor="end" { (label(&self.y, value)) }
            }
        }
    }

    /// A series' line, and its marks with their error bars and tooltips.
    fn plot(&self, series: &Series, x: &Scale, y: &Scale) -> Markup {
        let line = series.line.iter().filter(|&&(x, y)| plottable(x) && plottable(y));
        let points: String = line.map(|point| format!("{:.1},{:.1} ", x.place(point.0), y.place(point.1))).collect();
        let (show_x, show_y) = (self.x.show, self.y.show);
        html! {
            polyline.line points=(points) {}
            @for mark in series.marks.iter().filter(|mark| plottable(mark.x) && plottable(mark.y)) {
                @let at = x.place(mark.x);
                @let interval = mark.interval.filter(|ends| ends.iter().all(|&end| plottable(end)));
                @if let Some([low, high]) = interval {
                    @let (left, bottom, top) = (at - 6.0, y.place(low), y.place(high));
                    path.interval d=(format!("M{left:.1} {bottom:.1}h12m-6 0V{top:.1}m-6 0h12")) {}
                }
                g {
                    title {
                        (show_x(mark.x)) ": " (show_y(mark.y))
                        @if let Some([low, high]) = interval { " (" (show_y(low)) " to " (show_y(high)) ")" }
                    }
                    (series.shape(at, y.place(mark.y), mark.hollow))
                }
            }
        }
    }
}

impl Series {
    fn shape(&self, x: f64, y: f64, hollow: bool) -> Markup {
        html! {
            @match self.symbol {
                Symbol::Square => path.mark.hollow[hollow] d=(format!("M{:.1} {:.1}h6v6h-6z", x - 3.0, y - 3.0)) {},
                Symbol::Circle => circle.mark.hollow[hollow] cx=(px(x)) cy=(px(y)) r="3.5" {},
                Symbol::Diamond => {
                    path.mark.hollow[hollow] d=(format!("M{x:.1} {:.1}l4.5 4.5-4.5 4.5-4.5-4.5z", y - 4.5)) {}
                },
            }
        }
    }

    /// This series' entry in the legend, which has two entries to a column.
    fn legend(&self, index: usize) -> Markup {
        let (x, y) = (LEFT + 150.0 * (index / 2) as f64, 42.0 + 18.0 * (index % 2) as f64);
        html! {
            text x=(px(x + 32.0)) y=(px(y + 4.0)) { (self.name) }
            @if !self.line.is_empty() { path.line d=(format!("M{x:.1} {y:.1}h26")) {} }
            @if let Some(mark) = self.marks.first() { (self.shape(x + 13.0, y, mark.hollow)) }
        }
    }
}
