//! The promises of this module, against real brokers. Passwords and TLS are tested through the binary.

#[path = "../../../tests/it/brokers.rs"]
mod servers;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use servers::{Mosquitto, Rabbit, free_port};

use super::*;
use crate::sink::Outcome;

const TIMEOUT: Duration = Duration::from_secs(120);

/// A subscription that pushes back until a delivery is asked for.
struct Subscriber {
    subscription: Subscription,
    deliveries: Receiver<Delivery>,
}

impl Subscriber {
    fn new(url: &str, session: Option<&str>) -> Subscriber {
        let (sender, deliveries) = mpsc::channel();
        let is_news = |it: &Delivery| {
            !matches!(it, Delivery::Loss(_) | Delivery::Message(Message { skip: Some(SkipReason::Internal), .. }))
        };
        let handler: Handler = Box::new(move |all, control| {
            all.into_iter().filter(is_news).inspect(|_| control.hold_back(true)).all(|it| sender.send(it).is_ok())
        });
        let address = Address::parse(url).unwrap();
        Subscriber {
            subscription: subscribe(&address, &Session::new(&address, session), &[], handler).unwrap(),
            deliveries,
        }
    }

    /// One that has subscribed, to a place with nothing waiting.
    fn ready(url: &str, session: Option<&str>) -> Subscriber {
        let subscriber = Subscriber::new(url, session);
        subscriber.until_up();
        subscriber
    }

    fn next(&self) -> Delivery {
        self.next_within(TIMEOUT).unwrap()
    }

    fn next_within(&self, timeout: Duration) -> Option<Delivery> {
        self.deliveries.try_recv().ok().or_else(|| {
            self.subscription.control().hold_back(false);
            self.deliveries.recv_timeout(timeout).ok()
        })
    }

    #[track_caller]
    fn until_up(&self) {
        let news = std::iter::repeat_with(|| self.next()).find(|it| !matches!(it, Delivery::Down(_)));
        assert!(matches!(news, Some(Delivery::Up)), "{news:?}");
    }

    #[track_caller]
    fn down(&self) -> String {
        match self.next() {
            Delivery::Down(reason) => reason,
            other => panic!("{other:?}"),
        }
    }

    /// The next messages, which must be those of `numbers`, on an unbroken connection.
    #[track_caller]
    fn expect(&self, numbers: Range<u32>) -> Vec<Message> {
        let mut messages = Vec::new();
        while messages.len() < numbers.len() {
            match self.next() {
                Delivery::Message(message) => messages.push(message),
                Delivery::Up => {}
                other => panic!("after {} messages: {other:?}", messages.len()),
            }
        }
        let number = |message: &Message| str::from_utf8(&message.payload).unwrap().trim().parse::<u32>().unwrap();
        assert_eq!(messages.iter().map(number).collect::<Vec<_>>(), numbers.collect::<Vec<_>>());
        messages
    }

    fn acknowledge(&self, messages: &[Message]) {
        self.subscription.control().acknowledge(messages.iter().map(|message| message.receipt).collect());
    }
}

fn sink(url: &str) -> Box<dyn Publisher> {
    publisher(&Address::parse(url).unwrap()).unwrap()
}

/// Sends each number, as its own id and as a payload padded to `bytes`.
fn send(sink: &mut dyn Publisher, numbers: Range<u32>, bytes: usize) -> Result<(), String> {
    let padded = |id: String| (format!("{id}{}", " ".repeat(bytes.saturating_sub(id.len()))), id);
    let texts: Vec<_> = numbers.map(|number| padded(number.to_string())).collect();
    let messages: Vec<_> =
        texts.iter().map(|(payload, id)| Outgoing { id, payload: payload.as_bytes(), ..Outgoing::default() }).collect();
    let mut outcomes = vec![Outcome::Pending; messages.len()];
    sink.publish(&messages, &mut outcomes).map_err(|error| error.reason)?;
    outcomes
        .into_iter()
        .find(|outcome| *outcome != Outcome::Accepted)
        .map_or(Ok(()), |outcome| Err(format!("{outcome:?}")))
}

/// For a sink whose peer is still on its way.
fn send_in_time(sink: &mut dyn Publisher, numbers: Range<u32>, bytes: usize) {
    let start = Instant::now();
    while let Err(reason) = send(sink, numbers.clone(), bytes) {
        assert!(start.elapsed() < TIMEOUT, "{reason}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// What was not acknowledged comes again, and nothing else does. What is too large can be acknowledged like the rest.
fn only_the_unacknowledged_come_again(from: &str, to: &str) {
    let (first, mut sink) = (Subscriber::ready(from, Some("kept")), sink(to));
    send(&mut *sink, 0..10, 0).unwrap();
    let messages = first.expect(0..10);
    assert!(messages.iter().all(|message| !message.redelivered));
    first.acknowledge(&messages[..6]);
    drop(first);

    send(&mut *sink, 10..12, MAX_PAYLOAD_BYTES).unwrap();
    let second = Subscriber::new(from, Some("kept"));
    let (again, new) = (second.expect(6..10), second.expect(10..12));
    assert!(again.iter().all(|message| message.redelivered) && new.iter().all(|message| !message.redelivered));
    [again, new].iter().for_each(|messages| second.acknowledge(messages));
    for size in [MAX_PAYLOAD_BYTES + 1, 9 * MAX_PAYLOAD_BYTES] {
        send(&mut *sink, 0..1, size).unwrap();
        match std::iter::repeat_with(|| second.next()).find(|it| !matches!(it, Delivery::Up)) {
            Some(Delivery::Message(Message { skip, receipt, .. }))
                if skip == Some(SkipReason::TooLarge(size as u64)) =>
            {
                second.subscription.control().acknowledge(vec![receipt])
            }
            other => panic!("{:.200}", format!("{other:?}")),
        }
    }
    drop(second);

    send(&mut *sink, 12..13, 0).unwrap();
    let third = Subscriber::new(from, Some("kept"));
    third.acknowledge(&third.expect(12..13));
}

/// More is sent than the sockets hold, and none is taken for as long as would end a connection without keep-alives.
fn pushing_back_breaks_nothing(from: &str, to: &str, wait: Duration) {
    let (subscriber, mut sink) = (Subscriber::ready(from, None), sink(to));
    send(&mut *sink, 0..200, 100_000).unwrap();
    thread::sleep(wait);
    assert!(subscriber.expect(0..200).iter().all(|message| !message.redelivered));
    send(&mut *sink, 200..201, 0).unwrap();
    subscriber.expect(200..201);
}

#[test]
fn mqtt_keeps_what_is_not_acknowledged_in_both_versions() {
    let broker = Mosquitto::start();
    for version in ["5", "3.1.1"] {
        let url = |topic| format!("mqtt://127.0.0.1:{}/{version}/{topic}?version={version}", broker.port());
        only_the_unacknowledged_come_again(&url("+"), &url("a"));
    }
}

#[test]
fn mqtt_holds_more_unacknowledged_than_a_stock_broker_would_queue() {
    let broker = Mosquitto::with("allow_anonymous true");
    let url = format!("mqtt://127.0.0.1:{}/a", broker.port());
    let subscriber = Subscriber::ready(&url, Some("kept"));
    send(&mut *sink(&url), 0..3000, 0).unwrap();
    let messages = subscriber.expect(0..3000);
    assert_eq!((&*messages[7].topic, messages[7].id.as_deref()), ("a", Some(&b"7"[..])));
}

#[test]
fn mqtt_stays_connected_while_it_pushes_back() {
    let broker = Mosquitto::start();
    let url = format!("mqtt://127.0.0.1:{}/a?keepalive=6", broker.port());
    pushing_back_breaks_nothing(&url, &url, Duration::from_secs(16));
    assert_eq!(broker.log().matches("New client connected").count(), 2, "{}", broker.log());
}

#[test]
fn mqtt_notices_a_silent_broker_and_a_stale_receipt_acknowledges_nothing() {
    let broker = Mosquitto::start();
    let url = format!("mqtt://127.0.0.1:{}/a", broker.port());
    let subscriber = Subscriber::ready(&format!("{url}?keepalive=4"), Some("kept"));
    send(&mut *sink(&url), 0..2, 0).unwrap();
    let stale = subscriber.expect(0..2);
    broker.freeze(true);
    assert_eq!(subscriber.down(), "the broker has been silent for 4 s");
    broker.freeze(false);
    let again = std::iter::repeat_with(|| subscriber.next()).filter(|it| matches!(it, Delivery::Message(_)));
    assert_eq!(again.take(2).count(), 2);
    subscriber.acknowledge(&stale);
    drop(subscriber);
    Subscriber::new(&url, Some("kept")).expect(0..2);
}

#[test]
fn mqtt_without_a_session_bridges_a_restart_and_leaves_nothing_behind() {
    let mut broker = Mosquitto::start();
    let url = format!("mqtt://127.0.0.1:{}/a", broker.port());
    let (subscriber, mut sink) = (Subscriber::ready(&url, None), sink(&url));
    send(&mut *sink, 0..1, 0).unwrap();
    subscriber.expect(0..1);
    broker.stop();
    subscriber.down();
    assert!(send(&mut *sink, 1..2, 0).is_err());
    broker.restart();
    send(&mut *sink, 1..2, 0).unwrap();
    let messages = std::iter::repeat_with(|| subscriber.next()).filter_map(|delivery| match delivery {
        Delivery::Message(message) => Some(message.payload),
        _ => None,
    });
    assert_eq!(messages.take(2).collect::<Vec<_>>(), [b"0", b"1"]);

    let passing = Subscriber::ready(&format!("{url}?client-id=one"), None);
    send(&mut *sink, 1..2, 0).unwrap();
    passing.expect(1..2);
    drop(passing);
    let heir = Subscriber::ready(&format!("{url}?client-id=one"), Some("kept"));
    send(&mut *sink, 2..3, 0).unwrap();
    heir.expect(2..3);
}

#[test]
fn mqtt_falls_back_when_a_broker_refuses_or_hangs_up_on_version_five() {
    for answer in [&[0x20, 2, 0, 1][..], &[]] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let subscriber = Subscriber::new(&format!("mqtt://{}/a", listener.local_addr().unwrap()), None);
        let greeted = |level: u8| -> TcpStream {
            let (mut client, mut hello) = (listener.accept().unwrap().0, [0; 9]);
            client.read_exact(&mut hello).unwrap();
            assert_eq!(&hello[4..], [b'M', b'Q', b'T', b'T', level]);
            client
        };
        let mut first = greeted(5);
        first.write_all(answer).and_then(|()| first.shutdown(Shutdown::Write)).unwrap();
        // CONNACK, SUBACK, and a PUBLISH of `7` on `a`.
        let mut second = greeted(4);
        second.write_all(&[0x20, 2, 0, 0, 0x90, 3, 0, 1, 1, 0x30, 4, 0, 1, b'a', b'7']).unwrap();
        subscriber.expect(7..8);
    }
}

#[test]
fn mqtt_says_when_the_broker_will_not_take_a_message() {
    let broker = Mosquitto::with("allow_anonymous true\nmax_packet_size 1000");
    let mut sink = sink(&format!("mqtt://127.0.0.1:{}/a", broker.port()));
    assert_eq!(
        send(&mut *sink, 0..1, 2000).unwrap_err(),
        r#"Refused("it is larger than the 1000 bytes that the broker takes")"#
    );
    send(&mut *sink, 0..1, 900).unwrap();
}

#[test]
fn amqp_keeps_its_promises() {
    let mut broker = Rabbit::start();
    let port = broker.port();
    let url = |rest: &str| format!("amqp://127.0.0.1:{port}/{rest}");
    only_the_unacknowledged_come_again(&url("plain"), &url("plain"));
    only_the_unacknowledged_come_again(&url("a.*?exchange=made"), &url("a.b?exchange=made"));
    pushing_back_breaks_nothing(&url("slow?keepalive=6"), &url("slow?keepalive=6"), Duration::from_secs(16));

    // A gap in the receipts stays unacknowledged, and no more than `prefetch` are out at once.
    let (subscriber, mut sink) = (Subscriber::ready(&url("gap?prefetch=3"), None), sink(&url("gap")));
    send(&mut *sink, 0..5, 0).unwrap();
    let messages = subscriber.expect(0..3);
    assert_eq!((&*messages[2].topic, messages[2].id.as_deref()), ("gap", Some(&b"2"[..])));
    assert!(subscriber.next_within(Duration::from_millis(300)).is_none());
    subscriber.acknowledge(&messages[1..]);
    subscriber.acknowledge(&subscriber.expect(3..5));
    drop(subscriber);
    let subscriber = Subscriber::new(&url("gap"), None);
    let stale = subscriber.expect(0..1);

    broker.stop();
    subscriber.down();
    assert!(send(&mut *sink, 1..2, 0).is_err());
    broker.restart();
    subscriber.until_up();
    subscriber.acknowledge(&stale);
    send_in_time(&mut *sink, 1..2, 0);
    subscriber.expect(0..2);
    drop(subscriber);
    Subscriber::new(&url("gap"), None).expect(0..2);

    let refusal = Subscriber::new(&url("gap?vhost=missing"), None).next();
    assert!(matches!(&refusal, Delivery::Refused(reason) if reason.contains("missing")), "{refusal:?}");
}

#[test]
fn zmq_sinks_share_a_port_and_wait_for_a_subscriber() {
    let port = free_port();
    let url = |topic: &str| format!("zmq://localhost:{port}/{topic}");
    let (mut hot, mut cold) = (sink(&url("alerts/hot")), sink(&url("cold")));
    assert_eq!(send(&mut *hot, 0..1, 0).unwrap_err(), "no one subscribes");
    let subscriber = Subscriber::ready(&url("alerts"), None);
    send_in_time(&mut *hot, 0..5000, 0);
    assert_eq!(send(&mut *cold, 0..1, 0).unwrap_err(), "no one subscribes");
    assert_eq!(subscriber.expect(0..5000)[0].topic, "alerts/hot");

    drop((hot, cold));
    subscriber.down();
    let mut hot = sink(&url("alerts/hot"));
    subscriber.until_up();
    send_in_time(&mut *hot, 0..1, 0);
    subscriber.expect(0..1);
}

#[test]
fn zmq_goes_on_after_a_message_of_any_size() {
    for (from, to) in [("pull&mode=bind", "push&mode=connect"), ("pull", "push"), ("sub&mode=bind", "pub&mode=connect")]
    {
        let url = format!("zmq://127.0.0.1:{}/a?socket=", free_port());
        let mut sink = sink(&format!("{url}{to}"));
        let subscriber = Subscriber::ready(&format!("{url}{from}"), None);
        send_in_time(&mut *sink, 0..1, MAX_PAYLOAD_BYTES);
        send_in_time(&mut *sink, 0..1, MAX_PAYLOAD_BYTES + 1);
        subscriber.expect(0..1);
        let too_large = Some(SkipReason::TooLarge(MAX_PAYLOAD_BYTES as u64 + 1));
        assert!(matches!(subscriber.next(), Delivery::Message(message) if message.skip == too_large));

        // This one breaks the connection, and takes with it whatever is sent meanwhile.
        send_in_time(&mut *sink, 0..1, 65 << 20);
        let start = Instant::now();
        while !matches!(subscriber.next_within(Duration::from_millis(200)), Some(Delivery::Message(_))) {
            assert!(start.elapsed() < TIMEOUT, "{from}");
            let _ = send(&mut *sink, 1..2, 0);
        }
    }
}

#[test]
fn a_subscription_that_is_held_back_reads_nothing_and_can_be_closed() {
    let broker = Mosquitto::start();
    let url = format!("mqtt://127.0.0.1:{}/a", broker.port());
    let (Subscriber { subscription, deliveries }, mut sink) = (Subscriber::ready(&url, None), sink(&url));
    send(&mut *sink, 0..100, 100_000).unwrap();
    subscription.close();
    assert_eq!(deliveries.iter().count(), 0);
}
