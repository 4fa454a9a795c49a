//! A publisher's connection between two calls. A task keeps it alive, and notices if it ends.

use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::fault::Fault;

pub trait Tended: Send + 'static {
    /// Moves some bytes, and deals with what has come. It is safe to cancel.
    fn tend(&mut self) -> impl Future<Output = Result<(), Fault>> + Send;
}

/// Dropping the sender makes the task hand the connection back.
pub struct Idle<C>(Option<(oneshot::Sender<()>, JoinHandle<Option<C>>)>);

impl<C: Tended> Idle<C> {
    pub fn none() -> Idle<C> {
        Idle(None)
    }

    /// It must be called on the runtime.
    pub fn of(mut connection: C) -> Idle<C> {
        let (wake, mut woken) = oneshot::channel();
        let task = tokio::spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    tended = connection.tend() => tended.ok()?,
                    _ = &mut woken => return Some(connection),
                }
            }
        });
        Idle(Some((wake, task)))
    }

    /// The connection, if it is still sound.
    pub async fn wake(&mut self) -> Option<C> {
        let (wake, task) = self.0.take()?;
        drop(wake);
        task.await.ok().flatten()
    }
}
