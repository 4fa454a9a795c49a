//! Connects lowered queries to what feeds them, now that every stream has all its fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use eddyline_types::data::Layout;
use eddyline_types::sets::distinct;
use eddyline_types::value::{Text, Type};

use super::catalog::{Catalog, Entry};
use super::{Compiler, Lowered, Purpose};
use crate::Diagnostic;
use crate::interface::{FieldInfo, Interface, QueryInfo, StreamInfo};
use crate::plan::{Feed, Origin, Plan, Producer, Query, QueryInput, Role, Take, Watch, hidden};
use crate::syntax::ast;

struct Linker<'l, 'a> {
    catalog: &'l Catalog<'a>,
    streams: BTreeMap<Text, usize>,
    /// For each stream, the queries that write it.
    writers: Vec<Vec<usize>>,
    fills: Vec<Vec<(usize, usize)>>,
}

impl Compiler<'_> {
    pub(super) fn link(mut self, lowered: Vec<Lowered>, mut memories: Vec<(usize, Watch)>) -> (Plan, Interface) {
        let (mut queries, fills): (Vec<_>, _) =
            lowered.into_iter().map(|lowered| (lowered.query, lowered.fills)).unzip();
        let entries = &self.catalog.entries;
        let mut writers = vec![Vec::new(); entries.len()];
        queries.iter().enumerate().for_each(|(position, query)| writers[query.target].push(position));
        let streams =
            entries.iter().enumerate().map(|(position, entry)| (entry.stream.name.clone(), position)).collect();
        let linker = Linker { catalog: &self.catalog, streams, writers, fills };

        let is_declared_output = |entry: &Entry<'_>| matches!(entry.declared, Some(ast::Role::Output));
        let any_declared = entries.iter().any(is_declared_output);
        let is_output = |entry: &Entry<'_>| match self.purpose {
            Purpose::Watch => entry.stream.role == Role::Derived,
            _ if any_declared => is_declared_output(entry),
            _ => entry.stream.role == Role::Derived && !entry.is_read,
        };
        let mut lockstep = false;
        for (position, query) in queries.iter_mut().enumerate() {
            linker.link(&mut query.intake, Some(query.target));
            for subquery in &mut query.subqueries {
                linker.link(&mut subquery.intake, Some(query.target));
                lockstep |= !subquery.intake.links.0.live.is_empty() || !subquery.intake.links.0.late.is_empty();
            }
            lockstep |= !query.intake.links.0.late.is_empty();
            query.layout = is_output(&entries[query.target]).then(|| Arc::new(linker.layout(position, query.target)));
            let rank = linker.writers[query.target].partition_point(|&writer| writer < position);
            if rank > 0 {
                query.name = Text::of(format_args!("{}#{}", query.name, rank + 1));
            }
        }
        memories.iter_mut().for_each(|(_, memory)| linker.link(&mut memory.intake, None));

        let listed = |keep: &dyn Fn(&Entry<'_>) -> bool| {
            entries.iter().filter(|entry| keep(entry)).map(describe).collect::<Vec<_>>()
        };
        let is_wanted = |entry: &Entry<'_>| entry.is_read || matches!(entry.declared, Some(ast::Role::Input));
        let (inputs, outputs) =
            (listed(&|entry| entry.stream.role == Role::Input && is_wanted(entry)), listed(&is_output));
        let tables = listed(&|entry| entry.stream.role == Role::Table);
        self.warnings.extend(self.catalog.likely_slips());
        if outputs.is_empty() {
            let warning = Diagnostic::warning(queries[0].span, "some query reads every stream, so nothing comes out");
            self.warnings.push(warning.with_help("add a `SELECT` from the stream that you want to see"));
        }
        let summary = |query: &Query| {
            let intakes = [&query.intake].into_iter().chain(query.subqueries.iter().map(|watch| &watch.intake));
            QueryInfo {
                name: query.name.to_string(),
                sources: distinct(intakes.flat_map(|intake| &intake.sources).map(Text::to_string)),
                target: entries[query.target].stream.name.to_string(),
                span: query.span.start..query.span.end,
            }
        };
        let (parameters, warnings) = (self.parameters, self.warnings);
        let interface =
            Interface { inputs, tables, outputs, parameters, queries: queries.iter().map(summary).collect(), warnings };
        let streams = entries.iter().map(|entry| entry.stream.clone()).collect();
        (Plan { streams, queries, memories, lockstep, zone: self.zone }, interface)
    }
}

impl Linker<'_, '_> {
    /// `target` is the stream that the intake's query writes.
    fn link(&self, intake: &mut QueryInput, target: Option<usize>) {
        let sources: Vec<usize> = intake.sources.iter().map(|name| self.streams[name]).collect();
        let links = &mut intake.links.0;
        for stream in distinct(sources.iter().copied()) {
            let entry = &self.catalog.entries[stream];
            let feed = |producer: Producer| {
                let take = |(source, origin): &(usize, Origin)| match origin {
                    _ if sources[*source] != stream => Take::Null,
                    Origin::Time => Take::Time,
                    Origin::Stamp => Take::Stamp(if let Producer::Query(query) = producer { query } else { 0 }),
                    Origin::Present => Take::True,
                    Origin::Field(name) => self.column(producer, entry.find(name)).map_or(Take::Null, Take::Column),
                };
                Feed { producer, takes: intake.columns.iter().map(take).collect() }
            };
            if entry.stream.role == Role::Table || entry.keeps().is_some() {
                links.stored.push(feed(Producer::Stream(stream)));
            }
            let writers = self.writers[stream].iter().map(|&writer| Producer::Query(writer));
            let producers = writers.chain((entry.stream.role == Role::Input).then_some(Producer::Stream(stream)));
            if target == Some(stream) { &mut links.late } else { &mut links.live }.extend(producers.map(feed));
        }
        links.live.sort_by_key(|feed| feed.producer);
    }

    /// The column of a producer's rows that holds a field of its stream.
    fn column(&self, producer: Producer, field: Option<usize>) -> Option<usize> {
        match producer {
            Producer::Stream(_) => field,
            Producer::Query(query) => {
                self.fills[query].iter().find(|(filled, _)| Some(*filled) == field).map(|(_, column)| *column)
            }
        }
    }

    fn layout(&self, query: usize, target: usize) -> Layout {
        let stream = &self.catalog.entries[target].stream;
        let mut layout = Layout { stream: stream.name.clone(), ..Layout::default() };
        for (position, field) in stream.fields.iter().enumerate() {
            let column = self.column(Producer::Query(query), Some(position));
            match field.name.text.as_str() {
                hidden::REST => layout.rest = column,
                hidden::START => layout.start = column,
                hidden::ALERT => layout.alert = column,
                hidden::MEMBERS => layout.members = column,
                _ => layout.fields.push((field.name.text.clone(), column)),
            }
        }
        // Another query's column must not hide this one's field of the same name from `*`.
        layout.fields.retain(|(_, column)| column.is_some() || layout.rest.is_none());
        layout
    }
}

fn describe(entry: &Entry<'_>) -> StreamInfo {
    let is_derived = entry.stream.role == Role::Derived;
    let is_shown = |name: &str| name != hidden::REST && (is_derived || name != hidden::MEMBERS);
    let fields = entry.stream.fields.iter().filter(|field| is_shown(&field.name.text));
    let mut fields: Vec<FieldInfo> = fields
        .map(|field| FieldInfo {
            name: field.name.text.clone(),
            quoted: field.name.quoted,
            kind: if is_derived || entry.has_schema { field.kind } else { Type::Any },
        })
        .collect();
    fields.sort_by_key(|field| match field.name.as_str() {
        hidden::START if is_derived => 0,
        hidden::ALERT if is_derived => 1,
        hidden::MEMBERS => 3,
        _ => 2,
    });
    StreamInfo {
        name: entry.stream.name.to_string(),
        fields,
        open: entry.stream.fields.iter().any(|field| field.name.text == hidden::REST),
        checked: !entry.open,
        mentioned: entry.mentioned.clone(),
    }
}
