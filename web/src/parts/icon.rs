//! Icons for buttons. The button, and not its icon, has the text label.

use leptos::prelude::*;

#[derive(Clone, Copy)]
pub enum Icon {
    Play,
    Pause,
    Back,
    Forward,
    Theme,
    Eddy,
}

impl Icon {
    pub fn draw(self) -> AnyView {
        let (path, class) = match self {
            Icon::Play => ("M9 5v22l18-11z", "icon"),
            Icon::Pause => ("M7 6h6v20H7zM19 6h6v20h-6z", "icon"),
            Icon::Back => ("M6 7h4v18H6zM26 7v18l-14-9z", "icon"),
            Icon::Forward => ("M22 7h4v18h-4zM6 7v18l14-9z", "icon"),
            Icon::Theme => ("M16 2a14 14 0 1 0 0 28 14 14 0 0 0 0-28zm0 3a11 11 0 0 1 0 22z", "icon"),
            Icon::Eddy => ("M4 23h13a7.5 7.5 0 1 0-7.5-7.5c0 2.5 2 4 4.5 4 2 0 3.5-1.5 3.5-3.5", "logo"),
        };
        view! { <svg class=class viewBox="0 0 32 32" aria-hidden="true"><path d=path /></svg> }.into_any()
    }
}
