//! A link to a broker on loopback, which a test can break while the broker goes on serving others.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Proxy {
    port: u16,
    /// The open connections, or `None` while the link is broken.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Proxy {
    pub fn to(port: u16) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Proxy { port: listener.local_addr().unwrap().port(), connections: Mutex::new(Some(Vec::new())).into() };
        let connections = Arc::downgrade(&proxy.connections);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(connections) = connections.upgrade() else { return };
                if let Some(open) = &mut *connections.lock().unwrap() {
                    let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
                    forward(&client, &server);
                    forward(&server, &client);
                    open.extend([client, server]);
                }
            }
        });
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes every connection, and each new one until [`Proxy::mend`].
    pub fn cut(&self) {
        for connection in self.connections.lock().unwrap().take().unwrap_or_default() {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    pub fn mend(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let _ = (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write));
    });
}
