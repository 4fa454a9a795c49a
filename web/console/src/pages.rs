//! Filtering a long list, and going through it a page at a time.

use eddyline_web::format::count;
use leptos::prelude::*;

/// Whether each word of the filter is in one of the texts, in any case.
pub fn passes<'a>(filter: &str, texts: impl Iterator<Item = &'a str>) -> bool {
    filter.trim().is_empty() || {
        let all = texts.collect::<Vec<_>>().join(" ").to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| all.contains(word))
    }
}

#[derive(Clone, Copy)]
pub struct Pages {
    size: usize,
    total: Signal<usize>,
    /// From 0. It may be past the end of a list that has shrunk.
    pub chosen: RwSignal<usize>,
}

impl Pages {
    pub fn new(size: usize, total: Signal<usize>, chosen: RwSignal<usize>) -> Pages {
        Pages { size, total, chosen }
    }

    fn last(self) -> usize {
        self.total.get().saturating_sub(1) / self.size
    }

    fn shown(self) -> usize {
        self.chosen.get().min(self.last())
    }

    pub fn of<T>(self, items: impl Iterator<Item = T>) -> Vec<T> {
        items.skip(self.shown() * self.size).take(self.size).collect()
    }

    pub fn buttons(self, [back, on]: [&'static str; 2]) -> AnyView {
        let place = move || {
            let (first, total) = (self.shown() * self.size, self.total.get());
            let [first, last, total] = [first + 1, total.min(first + self.size), total].map(|n| count(n as f64));
            format!("{first} to {last} of {total}")
        };
        view! {
            <div class="row" hidden=move || self.last() == 0>
                <button disabled=move || self.shown() == 0 on:click=move |_| self.chosen.set(self.shown() - 1)>{back}</button>
                <button disabled=move || self.shown() == self.last() on:click=move |_| self.chosen.set(self.shown() + 1)>{on}</button>
                <span class="muted">{place}</span>
            </div>
        }
        .into_any()
    }
}
