//! The rows that an edit gains and loses, against the rules that a recording was made with.

use eddyline_messages::{Changes, GetChanges};
use leptos::prelude::*;

use crate::format::{count, counted};
use crate::parts::table;
use crate::state::State;

#[component]
pub fn ChangesCard() -> impl IntoView {
    let changes = State::get().session.watch(|| GetChanges {});
    let summary = move || {
        let Changes { is_edited, gained, lost, same, rows } = changes.get()?;
        let shown = rows.rows.len() as f64;
        let cut = if shown < rows.total { format!(" These are the first {}.", count(shown)) } else { String::new() };
        Some(match is_edited {
            true => format!("{} gained, {} lost, {} the same.{cut}", counted(gained, "row"), count(lost), count(same)),
            false => "Edit the rules, and see here which rows that would have gained and lost.".into(),
        })
    };
    let rows = Memo::new(move |_| changes.get().unwrap_or_default().rows);
    let has_rows = Memo::new(move |_| rows.read().total > 0.0);
    view! {
        <section class="card stack changes" hidden=move || changes.read().is_none()>
            <div class="row"><h3>"Against the recorded rules"</h3> <span class="muted" role="status">{summary}</span></div>
            {move || has_rows.get().then(|| table("Rows gained and lost", move || rows.get()))}
        </section>
    }
}
