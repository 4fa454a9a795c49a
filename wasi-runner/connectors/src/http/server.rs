//! Serves connections within fixed bounds of time and memory. A client that is slow holds up only itself.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::channel::{Channel, Sender};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::guard::Guard;
use crate::brokers::MAX_PAYLOAD_BYTES;

/// Further ones wait to be accepted, so that the run keeps file descriptors for its state.
const MOST_CONNECTIONS: usize = 200;
const MOST_HEAD_BYTES: usize = 32 << 10;

/// It also ends a connection that is idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// After a failure to accept, such as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A request that the guard has let through, with all its body.
pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<BoxBody<Bytes, Infallible>>;
pub type BodySender = Sender<Bytes>;

pub fn reply(status: u16, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    response(status, content_type, Full::new(body.into()).boxed())
}

/// JSON with the reason in `error`.
pub fn refusal(status: u16, reason: &str) -> Response {
    let mut response = reply(status, "application/json", format!("{}\n", serde_json::json!({ "error": reason })));
    if status == 503 {
        response.headers_mut().insert("retry-after", HeaderValue::from_static("1"));
    }
    response
}

/// A response whose body goes on until the sender is dropped. Sending waits while the client does not read.
pub fn stream(content_type: &'static str) -> (BodySender, Response) {
    let (sender, body) = Channel::new(1);
    (sender, response(200, content_type, body.boxed()))
}

fn response(status: u16, content_type: &'static str, body: BoxBody<Bytes, Infallible>) -> Response {
    let response = hyper::Response::builder()
        .status(status)
        .header("content-type", content_type)
        .header("cache-control", "no-store")
        .header("x-content-type-options", "nosniff")
        .header("cross-origin-resource-policy", "same-origin")
        .header("content-security-policy", "default-src 'none'; frame-ancestors 'none'");
    response.body(body).expect("the status and the headers are constants")
}

/// Runs until it is dropped.
pub async fn serve<H, F>(listener: TcpListener, guard: Guard, handle: H)
where
    H: Fn(Request) -> F + Send + Sync + 'static,
    F: Future<Output = Response> + Send,
{
    let (shared, slots) = (Arc::new((guard, handle)), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let (_, shared) = (socket.set_nodelay(true), Arc::clone(&shared));
        let service = service_fn(move |request| {
            let shared = Arc::clone(&shared);
            async move {
                let (guard, handle) = &*shared;
                Ok::<_, Infallible>(match admit(request, guard).await {
                    Ok(request) => handle(request).await,
                    Err(refusal) => refusal,
                })
            }
        });
        tokio::spawn(async move {
            let mut builder = http1::Builder::new();
            builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MOST_HEAD_BYTES);
            // A connection that fails is its client's affair.
            let _ = builder.serve_connection(TokioIo::new(socket), service).await;
            drop(slot);
        });
    }
}

async fn admit(request: hyper::Request<Incoming>, guard: &Guard) -> Result<Request, Response> {
    let ((head, body), too_large) = (request.into_parts(), || refusal(413, "a body has at most 1 MiB"));
    let is_public = (guard.is_public)(&head.method, head.uri.path(), &head.headers);
    if let Some(refusal) = guard.refuse(&head.headers).filter(|_| !is_public) {
        return Err(refusal);
    }
    if body.size_hint().lower() > MAX_PAYLOAD_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_PAYLOAD_BYTES).collect()).await {
        Ok(Ok(body)) => Ok(Request::from_parts(head, body.to_bytes())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(refusal(400, "the body is cut short")),
        Err(_) => Err(refusal(408, "the body did not come in time")),
    }
}
