//! Snapshots that are written while rounds go on, and what a kill at each step leaves.

use eddyline_driver::{Checkpoint, Command, Driver, Round, Start};
use eddyline_engine::Strategy;
use eddyline_lang::Rules;
use tempfile::TempDir;

use super::*;
use crate::identity::{Identity, SourceKind};
use crate::runtime::Runtime;
use crate::sinks::{SinkRecords, Sinks};
use crate::sources::Position;
use crate::store::Store;

/// A snapshot after some `rounds`, of about `bytes`.
fn snapshot(rounds: u64, bytes: usize) -> Snapshot {
    let rules = Rules::compile("SELECT x FROM r;").unwrap();
    let driver =
        Driver::new(Runtime::Native { jobs: 1 }.launch(Start::Fresh(&rules, Strategy::Reactive)).unwrap(), &rules)
            .save()
            .unwrap();
    Snapshot {
        identity: Identity { session: 1, run: 1, kind: SourceKind::Pipe, rules_name: "r.ccl".into() },
        rules: rules.text().into(),
        options: rules.options().clone(),
        driver: Checkpoint { engine: vec![7; bytes], ..driver },
        position: Position { consumed: rounds, ..Position::default() },
        recorded: None,
        sinks: SinkRecords::new(1, Vec::new()),
    }
}

/// Commits a round of about `bytes`, whose position is its number from 1.
fn commit(state: &mut State, bytes: usize) {
    let round = Round::of(vec![Command::Reload("x".repeat(bytes).into(), std::borrow::Cow::Owned(Default::default()))]);
    let position = Position { consumed: state.rounds + 1, ..Position::default() };
    state.commit(&Commit { round, position, recorded: None }, true).unwrap();
}

/// How many rounds a folder has in its snapshot, and in all.
fn rounds_in(folder: &Path) -> (u64, u64) {
    let (rounds, Earlier { snapshot, commits }) = read(folder).unwrap().unwrap();
    assert!(commits.iter().map(|commit| commit.position.consumed).eq(snapshot.position.consumed + 1..=rounds));
    (snapshot.position.consumed, rounds)
}

fn started(folder: &Path, bytes: usize) -> State {
    let (mut state, _) = State::open(folder).unwrap();
    state.save(snapshot(state.rounds, bytes), None).unwrap();
    state
}

/// A folder with each file under the first name, from the folder and the name after it.
fn assembled(files: &[(&str, &Path, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, from, old)| _ = fs::copy(from.join(old), folder.path().join(name)).unwrap());
    folder
}

#[test]
fn the_journal_keeps_only_the_rounds_since_the_snapshot_began() {
    let folder = TempDir::new().unwrap();
    let mut state = started(folder.path(), 0);
    for pass in 0..3 {
        commit(&mut state, 100_000);
        state.save(snapshot(state.rounds, 3 << 20), None).unwrap();
        (0..5).for_each(|_| commit(&mut state, 0));
        state.wait().unwrap();
        commit(&mut state, 0);
        assert_eq!(rounds_in(folder.path()), (7 * pass + 1, 7 * pass + 7));
        assert!(fs::metadata(folder.path().join(JOURNAL)).unwrap().len() < 10_000);
        assert!(!folder.path().join(NEXT_JOURNAL).exists());
    }
}

#[test]
fn a_kill_at_any_step_of_a_snapshot_loses_no_round() {
    let folder = TempDir::new().unwrap();
    let (after, mut state) = (folder.path(), started(folder.path(), 0));
    (0..2).for_each(|_| commit(&mut state, 0));
    let before = assembled(&[(SNAPSHOT, after, SNAPSHOT), (JOURNAL, after, JOURNAL)]);
    state.save(snapshot(2, 1000), None).unwrap();
    (0..3).for_each(|_| commit(&mut state, 0));
    drop(state);

    let before = before.path();
    let journals = [(JOURNAL, before, JOURNAL), (NEXT_JOURNAL, after, JOURNAL), (SYNCED, after, SYNCED)];
    for (files, saved) in [
        ([&journals[..], &[(SNAPSHOT, before, SNAPSHOT)]].concat(), 0),
        ([&journals[..], &[(SNAPSHOT, before, SNAPSHOT), (DRAFT, after, SNAPSHOT)]].concat(), 0),
        ([&journals[..], &[(SNAPSHOT, after, SNAPSHOT)]].concat(), 2),
    ] {
        let killed = assembled(&files);
        let killed = killed.path();
        assert_eq!(rounds_in(killed), (saved, 5));

        // The next start, and a kill during its first snapshot, which has not yet cleared the journals.
        let mut state = started(killed, 0);
        assert!(!killed.join(NEXT_JOURNAL).exists());
        assert_eq!(rounds_in(assembled(&[&journals[..], &[(SNAPSHOT, killed, SNAPSHOT)]].concat()).path()), (5, 5));
        commit(&mut state, 0);
        assert_eq!(rounds_in(killed), (5, 6));
    }

    // Either journal is missed if it is lost.
    let [first, next, synced] = journals;
    for kept in [first, next] {
        assert!(read(assembled(&[kept, synced, (SNAPSHOT, before, SNAPSHOT)]).path()).is_err());
    }
}

#[test]
fn a_snapshot_that_fails_ends_the_run_and_loses_no_round() {
    let folder = TempDir::new().unwrap();
    let mut state = started(folder.path(), 0);
    commit(&mut state, 0);
    fs::create_dir(folder.path().join(DRAFT)).unwrap();
    state.save(snapshot(1, 0), None).unwrap();
    commit(&mut state, 0);
    let failure = loop {
        match state.wants_snapshot() {
            Ok(_) => thread::yield_now(),
            Err(failure) => break failure.to_string(),
        }
    };
    assert!(failure.contains("cannot write the state"), "{failure}");
    assert_eq!(rounds_in(folder.path()), (0, 2));

    // The second journal has rounds that no snapshot has, so another try must not start it afresh.
    assert!(state.save(snapshot(2, 0), None).is_err());
    assert_eq!(rounds_in(folder.path()), (0, 2));
}

#[test]
fn the_journal_grows_to_twice_the_snapshot() {
    let folder = TempDir::new().unwrap();
    let mut state = started(folder.path(), 3 << 20);
    commit(&mut state, 5 << 20);
    assert!(!state.wants_snapshot().unwrap());
    commit(&mut state, 2 << 20);
    assert!(state.wants_snapshot().unwrap());
}

#[test]
fn the_rows_of_a_version_1_state_keep_their_ids() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/v1/state-files");
    let (_, Earlier { snapshot, .. }) = read(&folder).unwrap().unwrap();
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let store = Store::new(Some(copy.path()));
    let mut sinks = Sinks::open(&store, &snapshot.identity, Some(snapshot.sinks)).unwrap();
    sinks.set_run(7, 3);
    assert_eq!([3, 4].map(|number| sinks.ids().id(number).run), [snapshot.identity.run, 7]);
}
