//! Sensors that publish to a broker in real time, and the file that their readings would make.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use super::running::mosquitto;
use crate::brokers::Mosquitto;

pub const SECOND_MS: i64 = 1000;
pub const MINUTE_MS: i64 = 60 * SECOND_MS;
pub const HOUR_MS: i64 = 60 * MINUTE_MS;

/// The time between two readings of a sensor that [`Fleet::reporting`] drives.
pub const PERIOD_MS: i64 = 250;

pub fn now_ms() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub fn sleep_ms(duration_ms: i64) {
    thread::sleep(Duration::from_millis(duration_ms.max(0) as u64));
}

pub fn reading(sensor: &str, time_ms: i64, temp: i64) -> String {
    format!(r#"{{"time":{time_ms},"sensor":"{sensor}","temp":{temp}}}"#)
}

/// Each sensor has a connection of its own, and publishes to `sensors/NAME`.
pub struct Fleet<'a> {
    broker: &'a Mosquitto,
    clients: Mutex<BTreeMap<String, Child>>,
    readings: Mutex<Vec<(i64, String)>>,
}

impl Fleet<'_> {
    pub fn new(broker: &Mosquitto) -> Fleet<'_> {
        Fleet { broker, clients: Mutex::default(), readings: Mutex::default() }
    }

    /// Publishes a payload that is no part of [`Fleet::file`].
    pub fn publish(&self, sensor: &str, payload: &str) {
        let connect = || {
            let mut client = mosquitto("mosquitto_pub", self.broker, &format!("sensors/{sensor}"));
            client.arg("-l").stdin(Stdio::piped()).spawn().unwrap()
        };
        let mut clients = self.clients.lock().unwrap();
        let client = clients.entry(sensor.into()).or_insert_with(connect);
        client.stdin.as_mut().unwrap().write_all(format!("{payload}\n").as_bytes()).unwrap();
    }

    pub fn send(&self, sensor: &str, time_ms: i64, temp: i64) {
        self.publish(sensor, &self.note(sensor, time_ms, temp));
    }

    /// Publishes times and temperatures as one array.
    pub fn upload(&self, sensor: &str, readings: impl Iterator<Item = (i64, i64)>) {
        let readings: Vec<_> = readings.map(|(time_ms, temp)| self.note(sensor, time_ms, temp)).collect();
        self.publish(sensor, &format!("[{}]", readings.join(",")));
    }

    /// Adds a reading to [`Fleet::file`] without publishing it.
    pub fn note(&self, sensor: &str, time_ms: i64, temp: i64) -> String {
        let line = reading(sensor, time_ms, temp);
        self.readings.lock().unwrap().push((time_ms, line.clone()));
        line
    }

    /// The readings in order of time, as JSON Lines.
    pub fn file(&self) -> String {
        let mut readings = self.readings.lock().unwrap().clone();
        readings.sort_by_key(|(time_ms, _)| *time_ms);
        readings.into_iter().map(|(_, line)| line + "\n").collect()
    }

    /// Calls `report` with the time at each multiple of [`PERIOD_MS`], for as long as `meanwhile` runs. Gives the last
    /// of those times.
    pub fn reporting(&self, mut report: impl FnMut(i64) + Send, meanwhile: impl FnOnce()) -> i64 {
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let reporter = scope.spawn(move || {
                let mut last_ms = now_ms() / PERIOD_MS * PERIOD_MS;
                let pause = |last_ms: i64| Duration::from_millis((last_ms + PERIOD_MS - now_ms()).max(0) as u64);
                while ended.recv_timeout(pause(last_ms)) == Err(RecvTimeoutError::Timeout) {
                    last_ms += PERIOD_MS;
                    report(last_ms);
                }
                last_ms
            });
            meanwhile();
            drop(running);
            reporter.join().unwrap()
        })
    }
}

impl Drop for Fleet<'_> {
    fn drop(&mut self) {
        for client in self.clients.get_mut().into_iter().flat_map(BTreeMap::values_mut) {
            let _ = (client.kill(), client.wait());
        }
    }
}
