//! The time limits that the protocols share.

use std::time::Duration;

use super::fault::Fault;

/// A host that drops packets costs this much an attempt, which leaves time to be back within 5 s of its return.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// For TLS and logging in, once the host has answered.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// For the last acknowledgements, when a connection is closed.
pub const GOODBYE_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a broker keeps messages for a source without a session, which is to bridge a broken connection.
pub const BRIEF_SESSION: Duration = Duration::from_secs(300);

/// Fails, for `reason`, if `work` takes longer than `limit`.
pub async fn within<T>(
    limit: Duration,
    reason: &str,
    work: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    let late = |_| Err(Fault::Down(format!("{reason} in {} s", limit.as_secs())));
    tokio::time::timeout(limit, work).await.unwrap_or_else(late)
}
