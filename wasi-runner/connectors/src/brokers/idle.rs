//! A publisher's connection between two calls. A task keeps it alive, and notices if it ends.

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::fault::Fault;

pub trait Poll: Send + 'static {
    /// Reads or writes some bytes, and handles the packets that have come. It is safe to cancel.
    fn poll(&mut self) -> impl Future<Output = Result<(), Fault>> + Send;
}

/// Dropping the sender makes the task hand the connection back.
pub struct Idle<C>(Option<(oneshot::Sender<()>, JoinHandle<Option<C>>)>);

impl<C: Poll> Idle<C> {
    pub fn none() -> Idle<C> {
        Idle(None)
    }

    /// Hands the connection to a task. It must be called on the runtime.
    pub fn park(mut connection: C) -> Idle<C> {
        let (wake, mut woken) = oneshot::channel();
        let task = tokio::spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    polled = connection.poll() => polled.ok()?,
                    _ = &mut woken => return Some(connection),
                }
            }
        });
        Idle(Some((wake, task)))
    }

    /// Takes the connection back, unless it has ended.
    pub async fn wake(&mut self) -> Option<C> {
        let (wake, task) = self.0.take()?;
        drop(wake);
        task.await.ok().flatten()
    }
}
