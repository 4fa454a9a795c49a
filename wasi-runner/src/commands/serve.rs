//! `eddyline serve`: serves the playground to this machine, and opens it.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::PathBuf;
use std::thread;

use eddyline_connectors::http::site::{Site, content_type};
use tiny_http::{HTTPVersion, Header, Method, Request, Response, ResponseBox, Server};

use crate::failure::Failure;
use crate::site;

/// Where `eddyline link` points unless it is told otherwise.
const USUAL_PORT: u16 = 8080;

const EXAMPLES: &str = "\
Examples:
  eddyline serve                        the playground that came with this command
  eddyline serve dist --port 9000       one that you have built
  eddyline link mine.toml               meanwhile, a link that opens an experiment in it";

/// Serve the playground on this machine, and open it in the browser
///
/// The address goes to stdout. The browser is opened only when stdout is a terminal.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder of the built playground [default: the one installed with this command]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    /// Listen on this port or fail; 0 is any free one [default: 8080, or the next that is free]
    #[arg(long)]
    port: Option<u16>,

    /// Do not open the browser
    #[arg(long)]
    no_open: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let site = args.folder.as_deref().map_or_else(site::installed, site::open)?;
    let listener = listen(args.port)?;
    let port = listener.local_addr().map_err(|error| Failure::io("cannot listen", error))?.port();
    let server = Server::from_listener(listener, None).map_err(|error| Failure::data(error).context("cannot serve"))?;

    let url = format!("http://localhost:{port}/");
    writeln!(io::stdout(), "{url}").map_err(|error| Failure::io("cannot write to stdout", error))?;
    if port != USUAL_PORT {
        let why = if args.port.is_none() { format!("Port {USUAL_PORT} is in use. ") } else { String::new() };
        note!("{why}For links that lead here, give `eddyline link` the flag --base-url {url}");
    }
    if io::stdout().is_terminal() && !args.no_open {
        crate::browser::open(url);
    }
    note!("Serving the playground to this machine only. Ctrl-C stops it.");

    thread::scope(|scope| {
        loop {
            let request = server.recv().map_err(|error| Failure::io("cannot take connections", error))?;
            // A request that gets no thread is dropped, which answers it with status 500.
            let _ = thread::Builder::new().spawn_scoped(scope, || answer(request, &site));
        }
    })
}

fn listen(chosen: Option<u16>) -> Result<TcpListener, Failure> {
    let ports = chosen.map_or(USUAL_PORT..=u16::MAX, |port| port..=port);
    for port in ports.clone() {
        match bind(port) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            bound => return bound.map_err(|error| Failure::io(format!("cannot listen on port {port}"), error)),
        }
    }
    Err(Failure::data(format!("port {} is in use; choose another, or `--port 0` for any", ports.start())))
}

/// Browsers try `localhost` over IPv6 first, so a port that another program has there is in use too.
fn bind(port: u16) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(drop) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => Err(error),
        _ => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
    }
}

/// Answers in HTTP/1.0, so that the browser hangs up. tiny_http can leave some of a burst of connections waiting
/// until another closes, and it does not send `Connection: close`.
fn answer(request: Request, site: &Site) -> io::Result<()> {
    // Scripts of an older release must not be mixed with the page of a newer one.
    let response = response(&request, site).with_header(header("Cache-Control", "no-cache"));
    let is_head = *request.method() == Method::Head;
    let mut writer = request.into_writer();
    response.raw_print(&mut writer, HTTPVersion(1, 0), &[], is_head, None)?;
    writer.flush()
}

fn response(request: &Request, site: &Site) -> ResponseBox {
    let refusal = |status: u16, text: &str| Response::from_string(format!("{text}\n")).with_status_code(status).boxed();
    if !matches!(request.method(), Method::Get | Method::Head) {
        return refusal(405, "the playground's files can only be read").with_header(header("Allow", "GET, HEAD"));
    }
    let Some(path) = site.file(request.url()) else {
        return refusal(404, "there is no such file; the playground is at /");
    };
    match File::open(&path) {
        Ok(file) => Response::from_file(file).with_header(header("Content-Type", content_type(&path))).boxed(),
        Err(error) => refusal(500, &format!("cannot read it: {error}")),
    }
}

fn header(name: &'static str, value: &'static str) -> Header {
    Header::from_bytes(name, value).expect("the header is ASCII")
}
