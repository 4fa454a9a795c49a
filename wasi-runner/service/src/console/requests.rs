//! What the console asks of the run's loop, and how often it may.

use std::time::{Duration, Instant};

use eddyline_driver::{Action, AlertList, AlertQuestion, Excerpt, HistoryQuestion};
use eddyline_lang::Rules;
use tokio::sync::{Mutex, mpsc, oneshot};
use tokio::time::{sleep_until, timeout};

use super::api::Refusal;
use crate::error::Error;
use crate::sources::Wake;
use crate::status::Status;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// After a request the loop is left alone for this many times as long as it took. However many clients ask, they then
/// have at most a quarter of its time.
const REST: u32 = 3;

pub enum Request {
    Health(Reply<(Status, Rules)>),
    Alerts(AlertQuestion, Reply<AlertList>),
    History(HistoryQuestion, Reply<(Rules, Vec<Excerpt>)>),
    /// The action's time is the earliest that it may have. The reply has it as it was committed, unless the input is
    /// held back.
    Act(Action, Reply<Option<Action>>),
}

/// Takes an answer, and how long the loop worked on it.
pub struct Reply<T>(oneshot::Sender<(T, Duration)>);

impl<T> Reply<T> {
    /// False once the client has gone, or has been told that the run is busy.
    pub fn is_awaited(&self) -> bool {
        !self.0.is_closed()
    }

    pub fn send(self, answer: T) {
        let _ = self.0.send((answer, Duration::ZERO));
    }

    pub fn compute(self, work: impl FnOnce() -> Result<T, Error>) -> Result<(), Error> {
        if self.is_awaited() {
            let start = Instant::now();
            let _ = self.0.send((work()?, start.elapsed()));
        }
        Ok(())
    }
}

/// The console's end.
pub struct RunHandle {
    requests: mpsc::Sender<Request>,
    wake: Wake,
    /// Whoever holds it may ask, from this time on.
    turn: Mutex<Instant>,
}

impl RunHandle {
    pub fn new(requests: mpsc::Sender<Request>, wake: Wake) -> RunHandle {
        RunHandle { requests, wake, turn: Mutex::new(Instant::now()) }
    }

    pub async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T, Refusal> {
        let asked = async {
            let ((reply, answer), mut turn) = (oneshot::channel(), self.turn.lock().await);
            sleep_until((*turn).into()).await;
            self.requests.send(request(Reply(reply))).await.ok()?;
            (self.wake)();
            let (answer, took) = answer.await.ok()?;
            *turn = Instant::now() + took * REST;
            Some(answer)
        };
        timeout(ANSWER_TIMEOUT, asked)
            .await
            .ok()
            .flatten()
            .ok_or_else(|| Refusal::new(503, "the run is busy or is stopping"))
    }

    pub async fn alerts(&self, question: AlertQuestion) -> Result<AlertList, Refusal> {
        self.ask(|reply| Request::Alerts(question, reply)).await
    }
}
