//! The time limits that the protocols share.

use std::time::Duration;

use super::fault::Fault;

/// An attempt on a host that drops packets takes this long. It is short enough to reconnect within 5 s of the host's
/// return.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// For TLS and logging in, once the host has answered.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// For the last acknowledgements, when a connection is closed.
pub const DISCONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a broker keeps the messages of a source that has no state, so that a broken connection loses none.
pub const TEMPORARY_SESSION: Duration = Duration::from_secs(300);

/// Fails, for `reason`, if `work` takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    reason: &str,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Err(Fault::Down(format!("{reason} in {} s", limit.as_secs())));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
