//! An `http://` source: a server at which each POST is a message, and whose answer is the acknowledgement.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::address::Address;
use super::fault::Fault;
use super::message::{Delivery, Message};
use super::subscription::{Instruction, Link, Source};
use crate::Error;
use crate::http::{self, Guard, Request, Response, refusal};
use crate::query::Query;
use crate::secret::Secret;

const TOKEN_VARIABLE: &str = "EDDYLINE_HTTP_TOKEN";

/// How long a sender waits for a run that is behind, before it is told to try again.
const COMMIT_TIMEOUT: Duration = Duration::from_secs(20);

/// How long the last answers have to leave, when the run ends.
const LAST_ANSWERS: Duration = Duration::from_millis(100);

/// The most messages that are handed on together.
const BATCH: usize = 64;

#[derive(Clone)]
pub struct HttpOptions {
    token: Option<Secret>,
}

impl HttpOptions {
    pub fn take(query: &mut Query) -> Result<HttpOptions, Error> {
        let token = Secret::take(query, "token-env", "token-file")?;
        Ok(HttpOptions { token: token.or_else(|| Secret::if_set(TOKEN_VARIABLE)) })
    }
}

pub struct Listener {
    place: SocketAddr,
    guard: Guard,
    /// The URL's path, without slashes round it. Messages are taken at it and below it.
    root: Arc<str>,
}

/// A message, and where to say that it is committed.
type Posted = (Message, oneshot::Sender<()>);

impl Listener {
    pub fn new(address: &Address, options: &HttpOptions) -> Result<Listener, Error> {
        let ip: Option<IpAddr> = match address.host.as_str() {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            "*" => Some(Ipv4Addr::UNSPECIFIED.into()),
            host => host.parse().ok(),
        };
        let ip = ip.filter(|_| address.user.is_none()).ok_or_else(|| {
            Error::invalid(
                "an http:// source listens for POSTs, so its host is localhost or an address of this machine",
            )
        })?;
        let place = SocketAddr::new(ip, address.port);
        let guard = Guard::with_token(place, options.token.clone(), TOKEN_VARIABLE)?;
        Ok(Listener { place, guard, root: address.topic.trim_matches('/').into() })
    }
}

impl Source for Listener {
    type Connection = TcpListener;

    const DROPS_WHEN_BEHIND: bool = false;

    async fn connect(&mut self) -> Result<TcpListener, Fault> {
        TcpListener::bind(self.place).await.map_err(|error| Fault::Refused(format!("cannot listen: {error}")))
    }

    async fn serve(&mut self, listener: TcpListener, link: &mut Link) -> Result<(), Fault> {
        let ((posts, mut posted), root) = (mpsc::channel::<Posted>(BATCH), Arc::clone(&self.root));
        let handle = move |request| answer(request, Arc::clone(&root), posts.clone());
        let server = tokio::spawn(http::serve(listener, self.guard.clone(), handle));
        let (mut uncommitted, mut last_tag, mut batch) = (BTreeMap::new(), 0, Vec::new());
        link.up();
        loop {
            let may_take = link.pass_on() && !link.is_paused();
            tokio::select! {
                1.. = posted.recv_many(&mut batch, BATCH), if may_take => {
                    // A sender that has given up will send its message again.
                    for (message, committed) in batch.drain(..).filter(|(_, committed)| !committed.is_closed()) {
                        last_tag += 1;
                        uncommitted.insert(last_tag, committed);
                        link.push(Delivery::Message(Message { receipt: link.receipt(last_tag), ..message }));
                    }
                }
                instruction = link.next() => match instruction {
                    Instruction::Acknowledge(tags) => {
                        tags.iter().filter_map(|tag| uncommitted.remove(tag)).for_each(|committed| _ = committed.send(()));
                    }
                    Instruction::Resume | Instruction::Ask => {}
                    Instruction::Close => break,
                },
            }
        }
        server.abort();
        drop((posted, uncommitted));
        sleep(LAST_ANSWERS).await;
        Ok(())
    }
}

async fn answer(request: Request, root: Arc<str>, posts: mpsc::Sender<Posted>) -> Response {
    let topic = percent_decode_str(request.uri().path().trim_matches('/')).decode_utf8_lossy().into_owned();
    if !topic.strip_prefix(&*root).is_some_and(|rest| root.is_empty() || rest.is_empty() || rest.starts_with('/')) {
        return refusal(404, &format!("events are taken at /{root} and below"));
    }
    if request.method() != "POST" {
        let mut response = refusal(405, "send events by POST");
        response.headers_mut().insert("allow", hyper::header::HeaderValue::from_static("POST"));
        return response;
    }
    // HTTP does not say whether a request is a second try, so any that has a key may be one.
    let id = request.headers().get("idempotency-key").map(|key| key.as_bytes().to_vec());
    let message =
        Message { topic, payload: request.into_body().into(), redelivered: id.is_some(), id, ..Message::default() };
    let (committed, commit) = oneshot::channel();
    let is_committed = async { posts.send((message, committed)).await.is_ok() && commit.await.is_ok() };
    match timeout(COMMIT_TIMEOUT, is_committed).await {
        Ok(true) => http::reply(204, "text/plain", ""),
        _ => refusal(503, "the run is behind or is stopping; send it again"),
    }
}
