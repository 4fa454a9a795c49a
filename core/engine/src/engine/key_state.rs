//! Taking the state of some keys out of a running engine, and putting it back.
//!
//! Here a *key* is a value of the field that the rules split by, as the rules see it after any cast. Each call costs in
//! proportion to the state of its keys, beside a little for each query. The exception is the first call on an engine,
//! which indexes all its state. The engine maintains those indexes from then on.
//!
//! To correct one key's past, [`Split::rewind`] a second engine to an earlier [`Split::copy`] of that key, push the
//! key's events into it, advance it to the first engine's clock, and move the key across with [`Split::take`] and
//! [`Split::put`].

use std::sync::Arc;

use eddyline_lang::Rules;
use eddyline_types::value::Value;

use super::graph_state::{self, KeyParts, QueryStates};
use super::split::same_rules;
use super::{Engine, Progress, Split, part};
use crate::state::Keys;
use crate::{Error, Strategy};

/// All that an engine knew of some keys at one time. Tables and counts of work belong to no key, and are not in it.
#[derive(Clone)]
pub struct KeyState {
    rules: Rules,
    strategy: Strategy,
    key_parts: Arc<KeyParts>,
    progress: Progress,
    /// Ascending. A key is listed even if nothing is known of it.
    keys: Vec<Value>,
    states: QueryStates,
}

impl KeyState {
    /// The keys, ascending.
    pub fn keys(&self) -> &[Value] {
        &self.keys
    }

    /// The engine's [clock](Engine::clock) at the time.
    pub fn clock(&self) -> Option<i64> {
        self.progress.position.map(|position| position.time)
    }

    /// The state of the keys that `is_first` picks, and that of the others.
    pub fn partition(mut self, mut is_first: impl FnMut(&Value) -> bool) -> [KeyState; 2] {
        let (first, second): (Vec<_>, Vec<_>) = std::mem::take(&mut self.keys).into_iter().partition(|it| is_first(it));
        let owner = |key: &Value| usize::from(first.binary_search(key).is_err());
        let mut shares = graph_state::divide(std::mem::take(&mut self.states), &self.key_parts, 2, owner).into_iter();
        [first, second].map(|keys| KeyState { keys, states: shares.next().unwrap_or_default(), ..self.clone() })
    }

    /// The state of both sets of keys, which must be disjoint, and from the same rules at the same time.
    pub fn merge(mut self, other: KeyState) -> Result<KeyState, Error> {
        let is_alike = same_rules(&self.rules, &other.rules) && self.strategy == other.strategy;
        if !is_alike || self.clock() != other.clock() {
            return Err(mismatch());
        }
        self.keys.extend(other.keys);
        self.keys.sort();
        if let Some([key, _]) = self.keys.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::Input(format!("both states have the key {key}")));
        }
        graph_state::merge(&mut self.states, other.states).ok_or_else(mismatch).map(|()| self)
    }
}

impl std::fmt::Debug for KeyState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeyState").field("keys", &self.keys).field("clock", &self.clock()).finish_non_exhaustive()
    }
}

fn mismatch() -> Error {
    Error::Input("the keys' state is from other rules, another strategy or another time".into())
}

impl Split {
    /// What an engine knows of these keys. It goes on knowing it.
    pub fn copy(&self, engine: &mut Engine, keys: &[Value]) -> Result<KeyState, Error> {
        self.prepare(engine)?;
        let mut keys = keys.to_vec();
        keys.sort();
        keys.dedup();
        Ok(KeyState {
            rules: self.rules.clone(),
            strategy: engine.strategy(),
            key_parts: self.key_parts.clone(),
            progress: engine.progress.clone(),
            states: engine.graph.save(Keys::Only(&keys)),
            keys,
        })
    }

    /// [`Split::copy`], after which the engine is as if these keys had had no events.
    pub fn take(&self, engine: &mut Engine, keys: &[Value]) -> Result<KeyState, Error> {
        self.copy(engine, keys).inspect(|state| engine.graph.remove(Keys::Only(&state.keys)))
    }

    /// Puts the state of some keys in place of what an engine knows of them. Its clock must be at the state's time.
    pub fn put(&self, engine: &mut Engine, state: &KeyState) -> Result<(), Error> {
        self.check_fit(engine, state)?;
        if engine.clock() != state.clock() {
            return Err(mismatch());
        }
        engine.graph.remove(Keys::Only(&state.keys));
        engine.add_keys(state)
    }

    /// Makes an engine forget every key and go back, or forward, to the time of some keys' state. It then knows only
    /// those, and numbers events on from there. Its tables stay.
    ///
    /// The engine must have been through the same changes of rules as the one that the state is from. A copy that
    /// [`Split::join`] has made of that one will do.
    pub fn rewind(&self, engine: &mut Engine, state: &KeyState) -> Result<(), Error> {
        self.check_fit(engine, state)?;
        engine.graph.remove(Keys::All);
        engine.progress = state.progress.clone();
        engine.add_keys(state)
    }

    fn prepare(&self, engine: &mut Engine) -> Result<(), Error> {
        self.check_rules(engine)?;
        engine.check_running().map(|()| engine.graph.index(&self.key_parts))
    }

    fn check_fit(&self, engine: &mut Engine, state: &KeyState) -> Result<(), Error> {
        self.prepare(engine)?;
        let is_alike = same_rules(&self.rules, &state.rules) && engine.strategy() == state.strategy;
        if !is_alike || !engine.graph.can_take(&state.states) {
            return Err(mismatch());
        }
        let Some(part) = &engine.graph.router.part else { return Ok(()) };
        match state.keys.iter().find(|key| part::owner(key, part.count) != part.index) {
            Some(key) => Err(Error::Input(format!("the key {key} belongs to another part of the run"))),
            None => Ok(()),
        }
    }

    /// Which of `count` [`Split::engines`] has a key.
    pub fn owner(key: &Value, count: u32) -> u32 {
        part::owner(key, count)
    }

    /// [`Split::owner`] of a text.
    #[inline]
    pub fn owner_of_text(key: &str, count: u32) -> u32 {
        part::owner_of_hash(xxhash_rust::xxh3::xxh3_64(key.as_bytes()), count)
    }
}

impl Engine {
    fn add_keys(&mut self, state: &KeyState) -> Result<(), Error> {
        self.guarded(|engine| engine.graph.restore(&state.states, &Some, engine.now().time).ok_or_else(Error::damaged))
    }
}
