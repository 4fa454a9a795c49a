//! The six views of an experiment.

mod algorithms;
mod broker;
mod changes;
mod data;
mod deliveries;
mod gallery;
mod incidents;
mod lab;
mod lane;
mod network;
mod race;
mod study;
mod sweeping;
mod timeline;
mod why;

pub use broker::Subscribed;
pub use changes::ChangesCard;
pub use lab::LabState;
use leptos::prelude::*;
pub use timeline::TimelineView;

use crate::state::View;

pub fn draw(view: View) -> AnyView {
    match view {
        View::Race => race::RaceView().into_any(),
        View::Network => network::NetworkView().into_any(),
        View::Timeline => timeline::TimelineView().into_any(),
        View::Data => data::DataView().into_any(),
        View::Lab => lab::LabView().into_any(),
        View::Gallery => gallery::GalleryView().into_any(),
    }
}
