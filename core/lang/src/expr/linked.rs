//! A function whose code is supplied when the rules are compiled: by the program, or by the [library](crate::library).

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use eddyline_types::value::{Text, Value};

use super::Env;

/// Functions are equal if their names are, so that a query keeps its state when its rules are compiled again.
#[derive(Clone)]
pub struct Linked(Arc<AssertUnwindSafe<(Text, Box<Apply>)>>);

type Apply = dyn Fn(&[Value], &Env<'_>) -> Value + Send + Sync;

impl Linked {
    /// `apply` must be pure. That is also why rules that hold it stay safe to use after a panic.
    pub fn new(name: &str, apply: impl Fn(&[Value], &Env<'_>) -> Value + Send + Sync + 'static) -> Linked {
        Linked(Arc::new(AssertUnwindSafe((name.into(), Box::new(apply)))))
    }

    pub fn name(&self) -> &str {
        &self.0.0.0
    }

    pub fn apply(&self, args: &[Value], env: &Env<'_>) -> Value {
        (self.0.0.1)(args, env)
    }
}

impl PartialEq for Linked {
    fn eq(&self, other: &Linked) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Linked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
