//! The flags that send a simulation's events to sinks.

use eddyline_service::Pace;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "As a load generator")]
pub struct LoadFlags {
    /// Send the input events to a broker, or to any other place that `run --to` takes: URL, or STREAM=URL for one
    /// stream's; may be repeated
    #[arg(long, value_name = "URL")]
    pub to: Vec<String>,

    /// Send N events a second [default: as fast as they are taken]
    #[arg(long, value_name = "N", requires = "to", value_parser = parse_positive)]
    rate: Option<f64>,

    /// Send them at X times the pace of their own times; 1 is real time
    #[arg(long, value_name = "X", requires = "to", conflicts_with = "rate", value_parser = parse_positive)]
    speed: Option<f64>,
}

fn parse_positive(text: &str) -> Result<f64, String> {
    let number = text.parse().ok().filter(|x: &f64| x.is_finite() && *x >= 1e-6);
    number.ok_or_else(|| "write a number above zero, such as 0.5 or 1e4".into())
}

impl LoadFlags {
    pub fn pace(&self) -> Pace {
        self.rate.map(Pace::EventsPerSecond).or(self.speed.map(Pace::Speed)).unwrap_or(Pace::Unlimited)
    }
}
