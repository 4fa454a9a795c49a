//! A benchmark's results as one HTML page that needs nothing else.

mod chart;
mod html;
mod markup;
mod plots;
pub mod transports;

pub use html::html;

#[cfg(test)]
mod tests {
    use eddyline_core::Strategy;
    use eddyline_lab::experiment::Experiment;
    use eddyline_lab::results::{Cell, Named, Report};
    use eddyline_lab::sim::{DEFAULT_BUDGET, Trace};

    /// A sweep of two sizes, with `text` wherever a user's text can go, and one more cell that failed.
    fn report(text: &str) -> Report {
        let mut experiment = Experiment::preset("base").unwrap();
        (experiment.title, experiment.look_for) = (text.into(), text.into());
        experiment.rules += &format!("CREATE PARAMETER events = 'x'; -- {text}");
        experiment.sweep.add("iterations=5,50").unwrap();
        experiment.sweep.add(&format!("events={text}")).unwrap();
        let (mut report, mut now_ns) = (Report::new([(text.into(), text.into())].into()), 0);
        let mut clock = || {
            now_ns += 1000;
            now_ns
        };
        for point in experiment.points().unwrap() {
            let fixed = experiment.at(&point).unwrap();
            let trace = Trace::record(&fixed).unwrap();
            for strategy in Strategy::ALL {
                let mut cell = Cell::new(text, &fixed, point.clone(), strategy, "native");
                let profile = trace.profile(strategy, DEFAULT_BUDGET).unwrap();
                let trials = vec![trace.time(&profile, 0, &mut clock).unwrap(); 2];
                cell.response = trace.respond(&profile, 100.0, &mut clock).ok();
                cell.record(profile, trials);
                report.results.push(cell);
            }
        }
        let failed = Cell::new(text, &experiment, Default::default(), Strategy::Reactive, "wasi");
        report.results.push(Cell { error: Some(text.into()), ..failed });
        report.experiments.push(Named { name: text.into(), experiment });
        report.analyse();
        report
    }

    #[test]
    fn users_text_stays_text_in_the_page() {
        let page = super::html(&report("\"><script src=x>"), "https://example.org/\"><script>");
        assert!(!page.contains("<script") && page.contains("&#60;script"));
    }

    #[test]
    fn the_page_has_its_charts_and_a_link_to_each_cell() {
        let report = report("it");
        let page = super::html(&report, "https://example.org/");
        assert!(page.contains("Cost against history") && page.contains("class=\"interval\"") && !page.contains("NaN"));
        let links = page.split("href=\"").skip(1).map(|rest| Experiment::parse(rest.split('"').next().unwrap()).ok());
        assert!(links.eq(report.results.iter().map(|cell| report.experiment_of(cell))));
    }

    #[test]
    fn an_interrupted_run_says_so_before_its_figures() {
        let mut report = report("it");
        report.about.insert("unfinished".into(), "3 of 8 cells".into());
        assert!(super::html(&report, "").split("<h2>").next().unwrap().contains("3 of 8 cells unfinished"));
    }

    #[test]
    fn the_csv_has_a_row_for_each_cell_and_no_formula() {
        let text = eddyline_lab::results::csv(&report("=1+1").results);
        let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(',').collect()).collect();
        assert!(rows.len() == 6 && rows.iter().all(|row| row.len() == rows[0].len()), "{text}");
        assert!(rows.iter().flatten().all(|cell| !cell.trim_start_matches('"').starts_with('=')), "{text}");
        assert!(["params.events", "events", "iterations", "response_TRE_p99_ns"].iter().all(|it| rows[0].contains(it)));
    }
}
