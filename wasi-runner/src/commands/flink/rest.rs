//! Submits a job through Flink's REST API, and waits for it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use eddyline_types::wording::printable;
use serde_json::{Value, json};
use ureq::Agent;
use ureq::http::{Method, Request, Uri};

use super::interrupted;
use crate::failure::Failure;

const TIMEOUT: Duration = Duration::from_secs(300);
const POLL: Duration = Duration::from_millis(250);

/// For how long a cluster that has our job may fail to answer, as it does while a standby job manager takes over.
const PATIENCE: Duration = Duration::from_secs(60);

const BOUNDARY: &str = "eddyline-6c1f0b9a4e7d42d3a85f";

/// The host and the port.
#[derive(Clone)]
pub struct Cluster(String);

impl Cluster {
    pub fn parse(text: &str) -> Result<Cluster, String> {
        let address = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        let has_port = format!("http://{address}").parse::<Uri>().is_ok_and(|uri| uri.port().is_some());
        match has_port && !address.contains(['/', '@', '?', '#']) {
            true => Ok(Cluster(address.into())),
            false => Err("write a host and a port, as in localhost:8081; for TLS or a login, use `--package`".into()),
        }
    }

    pub fn free_slots(&self) -> Result<u64, Failure> {
        self.get("overview")?["slots-available"].as_u64().ok_or_else(|| self.is_no_cluster())
    }

    /// Runs the job in a folder to its end. It is cancelled if `stop` is set.
    pub fn run(&self, jar: &Path, folder: &Path, parallelism: u64, stop: &AtomicBool) -> Result<(), Failure> {
        let jar = format!("jars/{}", self.upload(jar)?);
        let arguments = json!({ "programArgsList": [folder.to_string_lossy(), "frames"], "parallelism": parallelism });
        let started =
            self.call(Method::POST, &format!("{jar}/run"), "application/json", arguments.to_string().as_bytes());
        // The job has its own copy.
        if let Err(failure) = self.call(Method::DELETE, &jar, "application/json", &[]) {
            note!("warning: {failure}");
        }
        let started = started.map_err(|failure| match failure.to_string().contains("FileNotFoundException") {
            true => Failure::data(format!(
                "the cluster cannot read {}; name a folder that it can in `--shared`",
                folder.display()
            )),
            false => failure,
        })?;
        let job = format!("jobs/{}", self.name_in(&started["jobid"])?);
        note!("submitted as http://{}/#/job/running/{}", self.0, &job["jobs/".len()..]);
        self.wait(&job, stop)
    }

    fn upload(&self, jar: &Path) -> Result<String, Failure> {
        let bytes = fs::read(jar).map_err(|error| Failure::io(format!("cannot read {}", jar.display()), error))?;
        let head = format!(
            "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"jarfile\"; filename=\"eddyline.jar\"\r\n\r\n"
        );
        let body = [head.as_bytes(), &bytes, format!("\r\n--{BOUNDARY}--\r\n").as_bytes()].concat();
        let uploaded =
            self.call(Method::POST, "jars/upload", &format!("multipart/form-data; boundary={BOUNDARY}"), &body);
        self.name_in(
            &uploaded.map_err(|failure| failure.context("cannot upload the jar; try `--package`"))?["filename"],
        )
    }

    fn wait(&self, job: &str, stop: &AtomicBool) -> Result<(), Failure> {
        let (mut answered, mut told, mut is_cancelled) = (Instant::now(), None, false);
        loop {
            if stop.load(Ordering::Relaxed) && !is_cancelled {
                self.call(Method::PATCH, &format!("{job}?mode=cancel"), "application/json", &[])?;
                is_cancelled = true;
            }
            let status = match self.get(&format!("{job}/status")) {
                Ok(answer) => answer["status"].as_str().ok_or_else(|| self.is_no_cluster())?.to_owned(),
                Err(failure) if answered.elapsed() > PATIENCE => return Err(failure),
                Err(_) => {
                    thread::sleep(POLL);
                    continue;
                }
            };
            answered = Instant::now();
            match status.as_str() {
                "FINISHED" | "FAILED" | "CANCELED" if is_cancelled => return Err(interrupted()),
                "FINISHED" => return Ok(()),
                "CANCELED" => return Err(Failure::data("the job was cancelled on the cluster")),
                "FAILED" => return Err(Failure::data(self.last_failure(job).unwrap_or("the job has failed".into()))),
                "RESTARTING" if let Some(reason) = self.last_failure(job).filter(|it| told.as_ref() != Some(it)) => {
                    note!("warning: Flink is restarting the job: {}", printable(told.insert(reason)));
                }
                _ => {}
            }
            thread::sleep(POLL);
        }
    }

    fn last_failure(&self, job: &str) -> Option<String> {
        let failures = self.get(&format!("{job}/exceptions?maxExceptions=1")).ok()?;
        failures["exceptionHistory"]["entries"][0]["stacktrace"].as_str().map(root_cause)
    }

    fn get(&self, path: &str) -> Result<Value, Failure> {
        self.call(Method::GET, path, "application/json", &[])
    }

    fn call(&self, method: Method, path: &str, kind: &str, body: &[u8]) -> Result<Value, Failure> {
        let failed =
            |error: &dyn std::fmt::Display| Failure::data(format!("no Flink cluster answers at {}: {error}", self.0));
        let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent: Agent = config.timeout_global(Some(TIMEOUT)).build().into();
        let request =
            Request::builder().method(method).uri(format!("http://{}/{path}", self.0)).header("content-type", kind);
        let mut response =
            agent.run(request.body(body).map_err(|error| failed(&error))?).map_err(|error| failed(&error))?;
        let text = response.body_mut().read_to_string().map_err(|error| failed(&error))?;
        let answer: Value = serde_json::from_str(&text).map_err(|_| self.is_no_cluster())?;
        if response.status().is_success() {
            return Ok(answer);
        }
        let errors = answer["errors"].as_array().and_then(|errors| errors.last()?.as_str());
        Err(errors.map_or_else(|| self.is_no_cluster(), |it| Failure::data(format!("Flink says: {}", root_cause(it)))))
    }

    /// The last part of a path that the cluster has given, which is fit to go into a URL.
    fn name_in(&self, path: &Value) -> Result<String, Failure> {
        let is_plain = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let name = path.as_str().and_then(|path| path.rsplit('/').next()).filter(is_plain);
        name.map(String::from).ok_or_else(|| self.is_no_cluster())
    }

    fn is_no_cluster(&self) -> Failure {
        Failure::data(format!("{} is not Flink's REST API", self.0))
    }
}

/// The first line of the innermost exception in a stack trace. One of ours needs no name.
fn root_cause(trace: &str) -> String {
    let causes = trace.lines().filter_map(|line| line.strip_prefix("Caused by: "));
    let cause = causes.last().or(trace.lines().next()).unwrap_or_default();
    cause.strip_prefix("eddyline.flink.EddylineException: ").unwrap_or(cause).into()
}
