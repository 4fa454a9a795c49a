//! The functions that a Rust program adds to the language.

use std::collections::BTreeMap;

use eddyline_types::value::Value;

use crate::expr::Linked;

/// Functions written in Rust, for rules to call. See [`Options::functions`](crate::Options::functions).
///
/// ```
/// # use eddyline_lang as eddyline_core;
/// use eddyline_core::{Options, Rules};
///
/// let mut options = Options::default();
/// options.functions.register("celsius", 1, |args| args[0].as_f64().map(|f| (f - 32.0) / 1.8).into());
/// Rules::compile_with("SELECT celsius(temp) AS c FROM reading;", &options)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Functions(BTreeMap<String, (usize, Linked)>);

impl Functions {
    /// Adds a function of `arity` arguments, any of which may be null. It hides any earlier or built-in function of
    /// that name, in any case.
    ///
    /// It must give equal results for equal arguments, and have no other effect. The engine calls it as often as it
    /// likes, even while the rules are compiled.
    pub fn register(
        &mut self,
        name: &str,
        arity: usize,
        function: impl Fn(&[Value]) -> Value + Send + Sync + 'static,
    ) -> &mut Functions {
        let name = name.to_lowercase();
        let linked = Linked::new(&name, move |args, _| function(args).normalised());
        self.0.insert(name, (arity, linked));
        self
    }

    /// The arity and the code of the function with this lower-case name.
    pub(crate) fn named(&self, name: &str) -> Option<&(usize, Linked)> {
        self.0.get(name)
    }
}
