//! JSON Lines, straight from the output's columns. The bytes are those that a [`Row`](crate::Row) displays.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::Output;
use crate::data::{Column, Layout};
use crate::time::TimeWriter;
use crate::value::{Json, Value, write_float, write_json_string};

#[derive(Default)]
pub(super) struct Lines {
    /// One for each of the output's tables, once it has had a row.
    templates: Vec<Option<Template>>,
    times: TimeWriter,
}

/// The text that all of a query's rows share.
struct Template {
    layout: Arc<Layout>,
    /// Up to the time.
    head: String,
    /// The comma and key before each field.
    keys: Vec<String>,
}

impl Template {
    fn new(layout: &Arc<Layout>) -> Template {
        let json = |name: &crate::Text| Json(&Value::Text(name.clone())).to_string();
        Template {
            layout: layout.clone(),
            head: format!("{{\"_stream\":{},\"_time\":\"", json(&layout.stream)),
            keys: layout.fields.iter().map(|(name, _)| format!(",{}:", json(name))).collect(),
        }
    }
}

impl Lines {
    pub fn write(&mut self, output: &Output, out: &mut String) -> fmt::Result {
        let tables = output.tables();
        self.templates.resize_with(tables.len(), || None);
        for (template, (layout, rows)) in self.templates.iter_mut().zip(tables) {
            if rows.len() > 0 && template.as_ref().is_none_or(|template| template.layout != *layout) {
                *template = Some(Template::new(layout));
            }
        }
        for ((table, row), whole) in output.positions().zip(output.rows()) {
            let (layout, rows) = &tables[table];
            let plain = [layout.rest, layout.start, layout.alert, layout.members] == [None; 4];
            let Some(template) = self.templates[table].as_ref().filter(|_| plain) else {
                writeln!(out, "{whole}")?;
                continue;
            };
            out.push_str(&template.head);
            self.times.write(out, whole.time())?;
            out.push('"');
            for (key, (_, column)) in template.keys.iter().zip(&layout.fields) {
                out.push_str(key);
                match column.map(|column| &rows.columns[column]) {
                    Some(Column::Float(cells)) if !cells[row].is_nan() => write_float(out, cells[row])?,
                    Some(Column::Text(cells)) => write_json_string(out, &cells[row])?,
                    Some(column) => write_value(out, &column.get(row), &mut self.times)?,
                    None => out.push_str("null"),
                }
            }
            out.push_str("}\n");
        }
        Ok(())
    }
}

fn write_value(out: &mut String, value: &Value, times: &mut TimeWriter) -> fmt::Result {
    match value {
        Value::Float(x) => write_float(out, *x),
        Value::Text(text) => write_json_string(out, text),
        Value::Time(us) => {
            out.push('"');
            times.write(out, *us)?;
            out.write_char('"')
        }
        other => write!(out, "{other}"),
    }
}
