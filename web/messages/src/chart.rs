//! Charts and tables. `glue/chart.ts` has the same chart types.

use crate::Mark;

crate::messages! {
    pub struct Chart {
        pub title: String,
        pub x_label: String,
        pub scale: Scale,
        /// Fixed, so that a run fills its chart from the left. `None` fits the lines.
        pub x_range: Option<(f64, f64)>,
        pub y_range: Option<(f64, f64)>,
        pub lines: Vec<Line>,
        /// Shaded stretches of x.
        pub bands: Vec<(f64, f64)>,
        /// What the legend calls them.
        pub band_label: String,
        /// The stretches of x that the user has marked as incidents.
        pub incidents: Vec<(f64, f64)>,
        /// An x to mark with an upright line.
        pub moment: Option<f64>,
    }

    #[derive(Copy)]
    pub enum Scale {
        #[default]
        Linear,
        /// x is seconds of a simulated run.
        Seconds,
        /// x is seconds since 1970.
        Dates,
        LogLog,
    }

    pub struct Line {
        pub label: String,
        pub ink: Ink,
        pub stroke: Stroke,
        /// Ascending.
        pub x: Vec<f64>,
        pub y: Vec<f64>,
        /// Whether it only marks times, so that its y means nothing.
        pub is_marker: bool,
    }

    /// What a colour means. The style sheet picks the colour.
    #[derive(Copy)]
    pub enum Ink {
        #[default]
        Data,
        Faint,
        Reactive,
        Iterative,
        Alert,
        Good,
    }

    #[derive(Copy)]
    pub enum Stroke {
        #[default]
        Solid,
        Dashed,
        Dotted,
        Dots,
        Rings,
        Triangles,
        Squares,
        Crosses,
    }

    pub struct Table {
        pub columns: Vec<String>,
        pub rows: Vec<Vec<String>>,
        /// How many rows there are, of which `rows` is one page.
        pub total: f64,
        /// For a run's rows, each one's stream and its mark on the timeline, unless it has been corrected away.
        pub marks: Vec<Option<(String, Mark)>>,
        /// One for each row, if the run has corrections.
        pub notes: Vec<RowNote>,
    }

    /// What a row has to do with corrections.
    pub struct RowNote {
        /// `late`, `changed`, `withdrawn` or empty.
        pub kind: String,
        pub detail: String,
        /// Whether a later row has replaced or withdrawn it.
        pub is_void: bool,
    }
}

impl Line {
    pub fn new(label: &str, ink: Ink, stroke: Stroke, points: impl IntoIterator<Item = (f64, f64)>) -> Line {
        let (x, y) = points.into_iter().unzip();
        Line { label: label.into(), ink, stroke, x, y, is_marker: false }
    }

    pub fn marker(self) -> Line {
        Line { is_marker: true, ..self }
    }
}

impl Table {
    pub fn new(columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Table {
        let (columns, rows): (_, Vec<_>) = (columns.iter().map(|name| name.to_string()).collect(), rows.collect());
        Table { columns, total: rows.len() as f64, rows, ..Table::default() }
    }
}
