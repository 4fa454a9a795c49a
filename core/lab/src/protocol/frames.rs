//! Requests and replies on a byte stream: a little-endian 32-bit length, then that many bytes of postcard.
//!
//! Both ends come from one build and no frame is ever stored, so frames have no version.

use std::io::{self, ErrorKind, Read, Write};
use std::mem;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Request, Server};

const LENGTH_BYTES: usize = size_of::<u32>();

/// One end of a pair of pipes, which the caller provides.
pub struct Frames<R, W> {
    reader: R,
    writer: W,
    buffer: Vec<u8>,
}

impl<R: Read, W: Write> Frames<R, W> {
    pub fn new(reader: R, writer: W) -> Frames<R, W> {
        Frames { reader, writer, buffer: Vec::new() }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.resize(LENGTH_BYTES, 0);
        self.buffer = postcard::to_extend(message, mem::take(&mut self.buffer)).map_err(io::Error::other)?;
        let length = u32::try_from(self.buffer.len() - LENGTH_BYTES);
        let length = length.map_err(|_| io::Error::other("a message is larger than 4 GiB"))?;
        self.buffer[..LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
        self.writer.write_all(&self.buffer)?;
        self.writer.flush()
    }

    /// Waits for the next message. If the other end has gone, the error is [`ErrorKind::UnexpectedEof`].
    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut length = [0; LENGTH_BYTES];
        self.reader.read_exact(&mut length)?;
        self.buffer.resize(u32::from_le_bytes(length) as usize, 0);
        self.reader.read_exact(&mut self.buffer)?;
        postcard::from_bytes(&self.buffer).map_err(io::Error::other)
    }

    /// Answers requests until the other end goes.
    pub fn serve(mut self, mut server: Server) -> io::Result<()> {
        loop {
            match self.receive::<Request<'_>>() {
                Ok(request) => self.send(&server.serve(request))?,
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(()),
                Err(error) => return Err(error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::Error;
    use crate::protocol::{Client, Reply, Transport};
    use eddyline_driver::Command;
    use eddyline_engine::Strategy;
    use eddyline_lang::Rules;
    use eddyline_types::Batch;

    /// A server whose requests and replies all pass through frames.
    struct Framed(Server);

    fn carried<T: DeserializeOwned>(message: &impl Serialize) -> T {
        let mut bytes = Vec::new();
        Frames::new(io::empty(), &mut bytes).send(message).unwrap();
        Frames::new(&bytes[..], io::sink()).receive().unwrap()
    }

    impl Transport for Framed {
        type Error = Error;

        fn call(&mut self, request: Request<'_>) -> Result<Reply<'_>, Error> {
            carried(&self.0.serve(carried(&request)))
        }
    }

    #[test]
    fn a_run_that_moves_to_another_server_gives_its_rows_and_errors_there() {
        let connect = || Client::new(Framed(Server::new(Box::new(|| 0))));
        let (mut first, mut second, mut events) = (connect(), connect(), Batch::new());
        events.event(1).set("x", 2.0).event(2).set("x", 0.5);
        let push = || Command::events(events.clone());
        assert_eq!(first.execute(push()).unwrap_err().to_string(), "no rules are open");

        let rules = Rules::compile("SELECT sum(x) AS total FROM reading KEEP EVERY 1 SECOND").unwrap();
        first.open(&rules, Strategy::Reactive).unwrap();
        assert!(first.execute(push()).unwrap().unwrap().is_empty());
        second.restore(&first.save().unwrap()).unwrap();
        assert_eq!(second.stats().unwrap().events, 2);
        assert!(matches!(second.execute(push()), Err(Error::Run(eddyline_engine::Error::Late { .. }))));
        let rows: Vec<String> =
            second.execute(Command::Clock(1_000_000)).unwrap().unwrap().rows().map(|row| row.to_string()).collect();
        assert_eq!(rows, [r#"{"_stream":"result","_time":"1970-01-01T00:00:01Z","total":2.5}"#]);
    }
}
