//! What a call gives back: any number of parts, each with its kind, two numbers, its length and its bytes.
//! `Native.java` reads them.

#[derive(Clone, Copy)]
pub enum Part {
    /// A message for the user.
    Failure = 0,
    /// What was asked for.
    Answer = 1,
    /// The numbers are the stage and the task that it is for.
    Packet = 2,
    Rows = 3,
    /// Events, written as rows are.
    Late = 4,
    /// The worker has more steps to take.
    More = 5,
}

#[derive(Default)]
pub struct Reply(pub Vec<u8>);

impl Reply {
    pub fn add(&mut self, part: Part, [first, second]: [u32; 2], bytes: &[u8]) {
        self.0.reserve(16 + bytes.len());
        self.0.extend([part as u32, first, second, bytes.len() as u32].into_iter().flat_map(u32::to_le_bytes));
        self.0.extend_from_slice(bytes);
    }

    pub fn answer(&mut self, bytes: &[u8]) {
        self.add(Part::Answer, [0, 0], bytes);
    }

    pub fn post(&mut self) -> impl FnMut(usize, u32, &[u8]) {
        |stage, task, packet| self.add(Part::Packet, [stage as u32, task], packet)
    }
}

pub fn failure(message: &str) -> Vec<u8> {
    let mut reply = Reply::default();
    reply.add(Part::Failure, [0, 0], message.as_bytes());
    reply.0
}
