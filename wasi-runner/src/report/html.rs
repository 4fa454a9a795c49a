//! The report as one page, with no script and nothing to fetch.

use eddyline_lab::results::model::Model;
use eddyline_lab::results::statistics::Estimate;
use eddyline_lab::results::words::{self, amount, duration};
use eddyline_lab::results::{Cell, Named, Report, study};

use super::markup::{Markup, markup, table};
use super::plots;

/// A grid of many axes has a chart for each combination; the tables still have every figure.
const MOST_CHARTS_OF_A_KIND: usize = 12;

/// The page for an [analysed](Report::analyse) report. Its cells link to the playground at `base_url`.
pub fn html(report: &Report, base_url: &str) -> String {
    let names: Vec<&str> = report.experiments.iter().map(|named| named.name.as_str()).collect();
    let sections: Markup = report.experiments.iter().map(|named| section(report, named, base_url)).collect();
    let body = [summary(report), beside_the_study(report), sections, about(report)];
    page(&names.join(", "), body.into_iter().collect())
}

pub(super) fn page(subject: &str, body: Markup) -> String {
    markup!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Eddyline benchmark: {}</title>\n<style>{}</style>\n</head>\n<body>\n<main>\n\
         <h1>Eddyline benchmark</h1>\n{}</main>\n</body>\n</html>\n",
        subject,
        Markup::trusted(include_str!("page.css").into()),
        body,
    )
    .to_string()
}

fn summary(report: &Report) -> Markup {
    let count = |test: fn(&&Cell) -> bool| report.results.iter().filter(test).count();
    let (all, failed, noisy) =
        (report.results.len(), count(|cell| cell.error.is_some()), count(|cell| cell.is_noisy()));
    let mut faults: Vec<String> = report.disagreements().iter().map(|it| format!("Digests differ. {it}.")).collect();
    let agreed = faults.is_empty() && failed < all;
    faults.extend(report.about.get("unfinished").map(|cells| format!("The run stopped with {cells} unfinished.")));
    faults.extend((failed > 0).then(|| format!("{failed} of {all} cells failed; their rows say why.")));
    faults.extend(
        (noisy > 0).then(|| format!("The machine was noisy in {noisy} of {all} cells; fuel and work are unaffected.")),
    );
    markup!(
        "<p>Reactive evaluation keeps state and updates it for each event; iterative keeps the events and recomputes. \
         Both replay the same recorded inputs, and only the engine is timed. {}</p>\n\
         <p class=\"note\">Figures are medians over the trials. Ranges and bars are 95% intervals.</p>\n{}",
        if agreed { "Every digest agrees, so they gave the same rows." } else { "" },
        faults.iter().map(|fault| markup!("<p class=\"bad\">{}</p>\n", fault)).collect::<Markup>(),
    )
}

fn beside_the_study(report: &Report) -> Markup {
    let both = |[a, b]: [Option<f64>; 2], show: fn(f64) -> String| markup!("{} / {}", shown(a, show), shown(b, show));
    let seconds = |s: f64| duration(s * 1e9);
    let rows: Vec<[Markup; 8]> = study::beside(report)
        .into_iter()
        .map(|(figures, pair)| {
            let cells = [pair.reactive, pair.iterative];
            [
                pair.reactive.label().into(),
                (&pair.reactive.runtime).into(),
                both(cells.map(|cell| cell.throughput), amount),
                both(figures.throughput.map(Some), amount),
                both(cells.map(|cell| cell.turnaround_s), seconds),
                both(figures.turnaround_s.map(Some), seconds),
                estimate(pair.compare().ratio, times),
                format!("{}×", figures.ratio).into(),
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
    markup!(
        "<h2>Beside the CEPSwift study</h2>\n<p class=\"note\">{}.</p>\n{}<p>{}</p>\n",
        study::CITATION,
        table("Reactive / iterative", titles, rows),
        study::CAVEAT,
    )
}

fn section(report: &Report, Named { name, experiment }: &Named, base_url: &str) -> Markup {
    let cells: Vec<&Cell> = report.results.iter().filter(|cell| cell.experiment == *name).collect();
    let models: Vec<&Model> = report.models.iter().filter(|model| model.experiment == *name).collect();
    let model_charts = models.iter().map(|model| plots::model(model, &cells)).take(MOST_CHARTS_OF_A_KIND);
    let rate_charts = plots::rates(&cells).into_iter().take(MOST_CHARTS_OF_A_KIND);
    let charts = rate_charts.chain(plots::work(&cells)).chain(model_charts);
    markup!(
        "<h2>{}</h2>\n<p>{}</p>\n<div class=\"charts\">\n{}</div>\n{}{}{}{}\
         <details><summary>The rules</summary><pre>{}</pre></details>\n",
        if experiment.title.is_empty() { name } else { &experiment.title },
        &experiment.look_for,
        charts.map(|chart| chart.svg()).collect::<Markup>(),
        comparisons(report, name),
        measurements(report, &cells, base_url),
        responses(&cells),
        models.into_iter().map(predictions).collect::<Markup>(),
        &experiment.rules,
    )
}

fn comparisons(report: &Report, name: &str) -> Markup {
    let rows = report.comparisons.iter().filter(|it| it.experiment == name).map(|it| {
        let extent =
            it.stopped_at.map(|event| format!(" up to event {event}, where iterative stopped")).unwrap_or_default();
        [
            words::label("", &it.point).into(),
            (&it.runtime).into(),
            estimate(it.ratio, times),
            shown(it.fuel_ratio, times),
            it.to_string().into(),
            if it.digests_agree {
                markup!("identical{}", extent)
            } else {
                markup!("<span class=\"bad\">different</span>")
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
        let remarks = [
            cell.stopped_at().map(|event| format!("stopped at event {event}")),
            cell.is_noisy().then(|| "noisy".into()),
        ];
        let remarks: Markup =
            remarks.into_iter().flatten().map(|remark| markup!("<small>{}</small>", remark)).collect();
        [
            markup!("{}<small>{}</small>", words::label("", &cell.point), &cell.runtime),
            markup!("{}{}", cell.strategy.to_string(), remarks),
            shown(profile.map(|profile| profile.events), |events| events.to_string()),
            estimate(cell.rate(), amount),
            shown(cell.throughput, amount),
            shown(cell.turnaround_s, |s| duration(s * 1e9)),
            shown(cell.utilisation, words::share),
            shown(profile, |profile| amount(profile.rows_touched as f64 / profile.events.max(1) as f64)),
            shown(profile, |profile| words::bytes(profile.peak_bytes)),
            shown(cell.fuel_per_event(), amount),
            cell.digest.map(|digest| markup!("<code>{}</code>", digest.to_string())).unwrap_or_default(),
            cell.error.iter().map(|error| markup!("<span class=\"bad\">{}</span>", error)).collect(),
            link.map_or(markup!("<small>too large for a link</small>"), |link| {
                markup!("<a href=\"{}\">open</a>", link)
            }),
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
            let once = |text: String| if index == 0 { text.into() } else { Markup::default() };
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
                kind.into(),
                latency.count.to_string().into(),
                duration(latency.p50_ns).into(),
                duration(latency.p99_ns).into(),
                duration(latency.max_ns).into(),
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
            .map(Markup::from)
    });
    let titles =
        ["Held-out point", ">n", ">Over the fitted n", "Strategy", "Quantity", ">Predicted", ">Measured", ">Error"];
    let heading = format!("Model of {}: {}, {}", model.measure.name(), model.label(), model.runtime);
    markup!("{}<p class=\"note\">The {}; {}.</p>\n", table(&heading, titles, rows), model.to_string(), model.crossing())
}

fn about(report: &Report) -> Markup {
    let facts = report.about.iter().map(|(name, value)| [name.into(), value.into()]);
    let startup = report.startup.iter().map(|(name, seconds)| [name.into(), duration(seconds * 1e9).into()]);
    markup!(
        "<h2>How this was measured</h2>\n{}{}",
        table("Machine and settings", ["Item", "Value"], facts),
        table("Start-up, which no figure above includes", ["Step", ">Time"], startup),
    )
}

fn times(ratio: f64) -> String {
    format!("{}×", words::significant(ratio))
}

fn shown<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> Markup {
    figure.map(show).unwrap_or_default().into()
}

fn estimate(estimate: Option<Estimate>, show: fn(f64) -> String) -> Markup {
    let ends = estimate.and_then(|estimate| estimate.interval);
    let interval = ends.map(|[low, high]| markup!("<small>{} to {}</small>", show(low), show(high)));
    markup!("{}{}", shown(estimate, |estimate| show(estimate.value)), interval.unwrap_or_default())
}
