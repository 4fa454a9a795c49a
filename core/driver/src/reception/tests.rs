use eddyline_formats::Event;
use eddyline_types::time::DAY;

use super::*;

const START_US: i64 = 20_000 * DAY;

fn at(second: i64) -> Moment {
    Moment { wall_us: START_US + second * SECOND, steady_us: second * SECOND }
}

/// Two sources that replay, and are up.
fn replaying() -> Reception {
    let mut reception = Reception::new(Timing::Running, 0, Received::default(), at(0));
    for source in 0..2 {
        reception.add_source(source, false, true);
        reception.replay(source);
        reception.up(source, at(0));
    }
    reception
}

/// Gives a round a message that is so many days old. Returns whether real time passes in it, and the age of its watermark.
fn take(reception: &mut Reception, source: u32, days: i64, second: i64) -> (bool, Option<i64>) {
    let event = Event { stream: "r".into(), time_us: START_US - days * DAY, stamped: false, fields: "{}".into() };
    let mut messages = vec![Message::new(event, source, "topic")];
    reception.observe(&mut messages, at(second).wall_us, at(second));
    let round = reception.round(Intake { messages, ..Intake::default() }, Pending::default(), false, at(second));
    (round.arrivals.unwrap().tick.real.is_some(), round.watermark_us.map(|us| START_US.saturating_sub(us) / DAY))
}

#[test]
fn real_time_passes_only_once_every_replay_has_caught_up() {
    let reception = &mut replaying();
    take(reception, 0, 9, 0);
    // However long it stalls, a source that says it is behind is waited for.
    assert!((1..20).all(|second| take(reception, 1, 5, second) == (false, Some(9))));
    reception.set_behind(0, false, at(20));
    assert_eq!(take(reception, 1, 4, 21), (false, Some(4)));
    reception.set_behind(1, false, at(21));
    // It has caught up once its messages stop gaining on real time. The round that shows this is the replay's last.
    assert_eq!(
        [22, 23, 24].map(|second| take(reception, 1, 4, second)),
        [(false, Some(4)), (false, None), (true, None)]
    );
}

#[test]
fn only_a_source_whose_messages_pile_up_is_ahead() {
    let reception = &mut replaying();
    take(reception, 0, 9, 0);
    take(reception, 1, 5, 0);
    let ahead = |reception: &Reception, held: usize| {
        [0, 1].map(|source| reception.is_ahead(source, Pending { held, ..Pending::default() }, at(60)))
    };
    assert_eq!([ahead(reception, 10), ahead(reception, MOST_MERGED / 2)], [[false, false], [false, true]]);
    reception.down(0);
    assert_eq!(ahead(reception, MOST_MERGED / 2), [false, true]);
}
