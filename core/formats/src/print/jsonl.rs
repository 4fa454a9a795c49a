//! JSON Lines, straight from the output's columns. The bytes are those that a [`Row`] displays.

use std::fmt::{self, Write};
use std::sync::Arc;

use eddyline_types::data::Layout;
use eddyline_types::time::TimeWriter;
use eddyline_types::value::{Json, Value, write_json_string};
use eddyline_types::{Output, Row};

use super::cell::Spelling;

#[derive(Clone, Default)]
pub(super) struct Lines {
    /// One for each of the output's tables, once it has had a row.
    templates: Vec<Option<Template>>,
    /// For the rows' own times, and for those in their fields.
    times: [TimeWriter; 2],
}

/// The text that all of a query's rows share.
#[derive(Clone)]
struct Template {
    layout: Arc<Layout>,
    /// Up to the time.
    head: String,
    /// The comma and key before each field, and its column.
    keys: Vec<(String, Option<usize>)>,
}

impl Template {
    fn new(layout: &Arc<Layout>) -> Template {
        let json = |name: &eddyline_types::Text| Json(&Value::Text(name.clone())).to_string();
        Template {
            layout: layout.clone(),
            head: format!("{{\"_stream\":{},\"_time\":\"", json(&layout.stream)),
            keys: layout.fields.iter().map(|(name, column)| (format!(",{}:", json(name)), *column)).collect(),
        }
    }
}

impl Spelling for Lines {
    const NULL: &str = "null";
    const QUOTE: &str = "\"";

    #[inline(always)]
    fn text(out: &mut String, text: &str) -> fmt::Result {
        write_json_string(out, text)
    }

    fn nested(out: &mut String, value: &Value) -> fmt::Result {
        write!(out, "{value}")
    }
}

impl Lines {
    pub fn write(&mut self, output: &Output, out: &mut String) -> fmt::Result {
        let (tables, [own_times, times]) = (output.tables(), &mut self.times);
        self.templates.resize_with(tables.len(), || None);
        for (template, (layout, rows)) in self.templates.iter_mut().zip(tables) {
            if rows.len() > 0 && template.as_ref().is_none_or(|template| template.layout != *layout) {
                *template = Some(Template::new(layout));
            }
        }
        for ((table, row), whole) in output.positions().zip(output.rows()) {
            let (Some(template), (layout, rows)) = (&self.templates[table], &tables[table]) else { continue };
            out.push_str(&template.head);
            own_times.write(out, whole.time())?;
            out.push('"');
            if layout.start.is_some() || layout.alert.is_some() {
                write_start_and_alert(out, whole, times)?;
            }
            if layout.rest.is_some() {
                whole.fields().try_for_each(|(name, value)| write_member(out, &name, &value, times))?;
            } else {
                for (key, column) in &template.keys {
                    out.push_str(key);
                    match column {
                        Some(column) => Lines::cell(out, &rows.columns[*column], row, times)?,
                        None => out.push_str(Lines::NULL),
                    }
                }
            }
            if layout.members.is_some() {
                whole.members().iter().try_for_each(|members| write_member(out, "_members", members, times))?;
            }
            out.push_str("}\n");
        }
        Ok(())
    }
}

fn write_start_and_alert(out: &mut String, row: Row<'_>, times: &mut TimeWriter) -> fmt::Result {
    if let Some(us) = row.start() {
        out.push_str(",\"_start\":");
        Lines::value(out, &Value::Time(us), times)?;
    }
    if let Some(alert) = row.alert() {
        out.extend([",\"_alert\":\"", alert.as_str(), "\""]);
    }
    Ok(())
}

fn write_member(out: &mut String, name: &str, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    out.push(',');
    write_json_string(out, name)?;
    out.push(':');
    Lines::value(out, value, times)
}
