//! The results of a sweep as an HTML page.

use eddyline_lab::results::model::Model;
use eddyline_lab::results::statistics::Estimate;
use eddyline_lab::results::words::{self, amount, duration};
use eddyline_lab::results::{Cell, Named, Report, study};
use maud::{Markup, Render, html};

use super::page::{how_measured, page, table};
use super::plots;

/// A grid of many axes has a chart for each combination; the tables still have every figure.
const MAX_CHARTS_OF_A_KIND: usize = 12;

/// The page for an [analysed](Report::analyse) report. Its cells link to the playground at `base_url`.
pub fn html(report: &Report, base_url: &str) -> String {
    let names: Vec<&str> = report.experiments.iter().map(|named| named.name.as_str()).collect();
    let startup = report.startup.iter().map(|(name, seconds)| [name.clone(), duration(seconds * 1e9)]);
    let body = html! {
        (summary(report))
        (beside_the_study(report))
        @for named in &report.experiments { (section(report, named, base_url)) }
        (how_measured(&report.about))
        (table("Start-up, which no figure above includes", ["Step", ">Time"], startup))
    };
    page(&names.join(", "), body)
}

fn summary(report: &Report) -> Markup {
    let count = |test: fn(&&Cell) -> bool| report.results.iter().filter(test).count();
    let (all, failed, noisy) =
        (report.results.len(), count(|cell| cell.error.is_some()), count(|cell| cell.is_noisy()));
    let disagreements = report.disagreements();
    html! {
        p {
            "Reactive evaluation keeps state and updates it for each event; iterative keeps the events and recomputes. "
            "Both replay the same recorded inputs, and only the engine is timed. "
            @if disagreements.is_empty() && failed < all { "Every digest agrees, so they gave the same rows." }
        }
        p.note { "Figures are medians over the trials. Ranges and bars are 95% intervals." }
        @for disagreement in &disagreements { p.bad { "Digests differ. " (disagreement) "." } }
        @if let Some(cells) = report.about.get("unfinished") {
            p.bad { "The run stopped with " (cells) " unfinished." }
        }
        @if failed > 0 { p.bad { (failed) " of " (all) " cells failed; their rows say why." } }
        @if noisy > 0 {
            p.bad { "The machine was noisy in " (noisy) " of " (all) " cells; fuel and work are unaffected." }
        }
    }
}

fn beside_the_study(report: &Report) -> Markup {
    let both = |[a, b]: [Option<f64>; 2], show: fn(f64) -> String| html! { (shown(a, show)) " / " (shown(b, show)) };
    let seconds = |s: f64| duration(s * 1e9);
    let rows: Vec<[Markup; 8]> = study::beside(report)
        .into_iter()
        .map(|(figures, pair)| {
            let cells = [pair.reactive, pair.iterative];
            [
                pair.reactive.label().render(),
                pair.reactive.runtime.render(),
                both(cells.map(|cell| cell.throughput), amount),
                both(figures.throughput.map(Some), amount),
                both(cells.map(|cell| cell.turnaround_s), seconds),
                both(figures.turnaround_s.map(Some), seconds),
                estimate(pair.compare().ratio, times),
                html! { (figures.ratio) "×" },
            ]
        })
        .collect();
    if rows.is_empty() {
        return Markup::default();
    }
    let titles = [
        "Setting",
        "Runtime",
        ">Throughput here",
        ">In the study",
        ">Turnaround here",
        ">In the study",
        ">Ratio here",
        ">In the study",
    ];
    html! {
        h2 { "Beside the CEPSwift study" }
        p.note { (study::CITATION) "." }
        (table("Reactive / iterative", titles, rows))
        p { (study::CAVEAT) }
    }
}

fn section(report: &Report, Named { name, experiment }: &Named, base_url: &str) -> Markup {
    let cells: Vec<&Cell> = report.results.iter().filter(|cell| cell.experiment == *name).collect();
    let models: Vec<&Model> = report.models.iter().filter(|model| model.experiment == *name).collect();
    let model_charts = models.iter().map(|model| plots::model(model, &cells)).take(MAX_CHARTS_OF_A_KIND);
    let rate_charts = plots::rates(&cells).into_iter().take(MAX_CHARTS_OF_A_KIND);
    let charts = rate_charts.chain(plots::work(&cells)).chain(model_charts);
    html! {
        h2 { (if experiment.title.is_empty() { name } else { &experiment.title }) }
        p { (experiment.look_for) }
        div.charts { @for chart in charts { (chart) } }
        (comparisons(report, name))
        (measurements(report, &cells, base_url))
        (responses(&cells))
        @for model in &models { (predictions(model)) }
        details { summary { "The rules" } pre { (experiment.rules) } }
    }
}

fn comparisons(report: &Report, name: &str) -> Markup {
    let rows = report.comparisons.iter().filter(|it| it.experiment == name).map(|it| {
        [
            words::label("", &it.point).render(),
            it.runtime.render(),
            estimate(it.ratio, times),
            shown(it.fuel_ratio, times),
            html! { (it) },
            html! {
                @if it.digests_agree {
                    "identical"
                    @if let Some(event) = it.stopped_at { " up to event " (event) ", where iterative stopped" }
                } @else {
                    span.bad { "different" }
                }
            },
        ]
    });
    table(
        "Reactive against iterative",
        ["Point", "Runtime", ">Ratio of speeds", ">Ratio of fuel", "Finding", "Rows"],
        rows,
    )
}

fn measurements(report: &Report, cells: &[&Cell], base_url: &str) -> Markup {
    let rows = cells.iter().map(|cell| {
        let profile = cell.profile.as_ref();
        let link = report.experiment_of(cell).and_then(|experiment| experiment.to_url(base_url).ok());
        [
            html! { (words::label("", &cell.point)) small { (cell.runtime) } },
            html! {
                (cell.strategy)
                @if let Some(event) = cell.stopped_at() { small { "stopped at event " (event) } }
                @if cell.is_noisy() { small { "noisy" } }
            },
            shown(profile.map(|profile| profile.events), |events| events.to_string()),
            estimate(cell.rate(), amount),
            shown(cell.throughput, amount),
            shown(cell.turnaround_s, |s| duration(s * 1e9)),
            shown(cell.utilisation, words::share),
            shown(profile, |profile| amount(profile.rows_touched as f64 / profile.events.max(1) as f64)),
            shown(profile, |profile| words::bytes(profile.peak_bytes)),
            shown(cell.fuel_per_event(), amount),
            html! { @if let Some(digest) = cell.digest { code { (digest) } } },
            html! { @if let Some(error) = &cell.error { span.bad { (error) } } },
            html! { @if let Some(link) = link { a href=(link) { "open" } } @else { small { "too large for a link" } } },
        ]
    });
    let titles = [
        "Cell",
        "Strategy",
        ">Events",
        ">Events per second",
        ">Throughput",
        ">Turnaround",
        ">Utilisation",
        ">Rows touched per event",
        ">Held",
        ">Fuel per event",
        "Digest",
        "Failure",
        "Link",
    ];
    table("Measurements", titles, rows)
}

fn responses(cells: &[&Cell]) -> Markup {
    let measured = cells.iter().filter_map(|cell| Some((cell, cell.response.as_ref()?)));
    let rows = measured.flat_map(|(cell, response)| {
        response.tickets.iter().enumerate().map(move |(index, (kind, latency))| {
            let once = |text: String| if index == 0 { text } else { String::new() };
            [
                once(words::label("", &cell.point)),
                once(format!(
                    "{}, {}{}",
                    cell.strategy,
                    cell.runtime,
                    if response.modelled { " (modelled)" } else { "" }
                )),
                once(format!("{}/s", amount(response.rate))),
                once(times(response.speed_up)),
                once(words::share(response.utilisation)),
                kind.clone(),
                latency.count.to_string(),
                duration(latency.p50_ns),
                duration(latency.p99_ns),
                duration(latency.max_ns),
            ]
        })
    });
    let titles =
        ["Point", "Cell", ">Arrivals", ">Speed-up", ">Utilisation", "Ticket", ">Count", ">p50", ">p99", ">Max"];
    table("Response time, queueing included", titles, rows)
}

fn predictions(model: &Model) -> Markup {
    let rows = model.predictions.iter().map(|it| {
        let (quantity, [predicted, measured]) = it.show(model.measure);
        let (point, strategy, error) = (words::label("", &it.point), it.strategy.to_string(), words::error(it.error));
        [point, amount(it.history), times(it.times_fitted), strategy, quantity.into(), predicted, measured, error]
    });
    let titles =
        ["Held-out point", ">n", ">Over the fitted n", "Strategy", "Quantity", ">Predicted", ">Measured", ">Error"];
    let heading = format!("Model of {}: {}, {}", model.measure.name(), model.label(), model.runtime);
    html! {
        (table(&heading, titles, rows))
        p.note { "The " (model) "; " (model.crossing()) "." }
    }
}

fn times(ratio: f64) -> String {
    format!("{}×", words::significant(ratio))
}

fn shown<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> Markup {
    figure.map(show).unwrap_or_default().render()
}

fn estimate(estimate: Option<Estimate>, show: fn(f64) -> String) -> Markup {
    html! {
        @if let Some(estimate) = estimate {
            (show(estimate.value))
            @if let Some([low, high]) = estimate.interval { small { (show(low)) " to " (show(high)) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use eddyline_engine::Strategy;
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
        assert!(!page.contains("<script") && page.contains("&quot;&gt;&lt;script"));
        assert!(page.split("<svg").skip(1).all(|rest| rest.split("</svg>").next().unwrap().contains("&lt;script")));
    }

    #[test]
    fn control_characters_do_not_reach_the_page() {
        let mut report = report("it");
        report.experiments[0].experiment.rules += "\r\n-- \u{1b}[2J";
        assert!(super::html(&report, "").contains("-- it\n-- \u{fffd}[2J</pre>"));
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
