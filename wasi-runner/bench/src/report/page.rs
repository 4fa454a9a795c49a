//! What both HTML reports are made of: the page around them, and their tables.
//!
//! maud escapes every value that is spliced into a template, so a user's text stays text. Only the style sheets are
//! `PreEscaped`.

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, Render, html};

/// A whole page, with no script and nothing to fetch.
pub fn page(subject: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { "Eddyline benchmark: " (subject) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main { h1 { "Eddyline benchmark" } (body) } }
        }
    };
    // HTML allows no control characters, and the page may be printed on a terminal.
    let is_forbidden = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    page.into_string().replace("\r\n", "\n").replace(is_forbidden, "\u{fffd}") + "\n"
}

/// A table under a heading, or nothing if there are no rows.
///
/// A title that starts with `>` heads a column of figures, which is aligned to the right. A column that is empty in
/// every row is left out.
pub fn table<const N: usize>(
    heading: &str,
    titles: [&str; N],
    rows: impl IntoIterator<Item = [impl Render; N]>,
) -> Markup {
    let rows: Vec<[Markup; N]> = rows.into_iter().map(|row| row.map(|cell| cell.render())).collect();
    let columns: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].0.is_empty())).collect();
    let title = |column: usize| titles[column].trim_start_matches('>');
    let class = |column: usize| titles[column].starts_with('>').then_some("n");
    html! {
        @if !columns.is_empty() {
            h3 { (heading) }
            div.scroll tabindex="0" {
                table {
                    thead {
                        tr { @for &column in &columns { th class=[class(column)] { (title(column)) } } }
                    }
                    tbody {
                        @for row in &rows {
                            tr { @for &column in &columns { td class=[class(column)] { (row[column]) } } }
                        }
                    }
                }
            }
        }
    }
}

/// The closing section, which describes the machine and the settings.
pub fn how_measured(about: &BTreeMap<String, String>) -> Markup {
    html! {
        h2 { "How this was measured" }
        (table("Machine and settings", ["Item", "Value"], about.iter().map(|(name, value)| [name, value])))
    }
}
