//! The clauses that have options of their own: a window, and an alert's condition.

use std::time::Duration;

use crate::Expr;

/// A `KEEP` clause: which rows are held, and when a result is given.
#[derive(Clone, Debug)]
pub struct Window {
    policy: Expr,
    per: Vec<Expr>,
}

impl Window {
    fn of(policy: Expr) -> Window {
        Window { policy, per: Vec::new() }
    }

    /// The newest rows: `KEEP n ROWS`.
    pub fn rows(rows: u64) -> Window {
        Window::of(Expr::text(format!("{rows} ROWS")))
    }

    /// The rows of the last stretch of time: `KEEP d`.
    pub fn time(length: Duration) -> Window {
        Window::of(length.into())
    }

    /// Batches of so many rows: `KEEP EVERY n ROWS`.
    pub fn every_rows(rows: u64) -> Window {
        Window::of(Expr::text(format!("EVERY {rows} ROWS")))
    }

    /// Batches of time: `KEEP EVERY d`.
    pub fn every(period: Duration) -> Window {
        Window::of(Expr::text("EVERY ").followed_by(period.into()))
    }

    /// Batches that overlap: `KEEP d EVERY p`.
    pub fn hopping(length: Duration, period: Duration) -> Window {
        Window::of(Expr::from(length).then(" EVERY ").followed_by(period.into()))
    }

    /// A batch that closes after a silence: `KEEP SESSION d`.
    pub fn session(gap: Duration) -> Window {
        Window::of(Expr::text("SESSION ").followed_by(gap.into()))
    }

    /// Every row: `KEEP ALL`.
    pub fn all() -> Window {
        Window::of(Expr::text("ALL"))
    }

    /// Applies the policy to each value of a key: `PER key`.
    pub fn per(mut self, key: Expr) -> Window {
        self.per.push(key);
        self
    }

    pub(crate) fn clause(&self, label: &str) -> Expr {
        let keep = Expr::text(" KEEP ").followed_by(self.policy.clone());
        self.per.iter().fold(keep, |keep, key| keep.then(" PER (").followed_by(key.clone().of_source(label)).then(")"))
    }
}

/// What raises or clears an alert: a condition, which may have to last. An [`Expr`] converts to one.
#[derive(Clone, Debug)]
pub struct Trigger(pub(crate) Expr);

impl Trigger {
    /// `WHEN condition FOR duration`.
    pub fn lasting(condition: Expr, duration: Duration) -> Trigger {
        Trigger(Trigger::from(condition).0.then(" FOR ").followed_by(duration.into()))
    }
}

impl From<Expr> for Trigger {
    fn from(condition: Expr) -> Trigger {
        Trigger(Expr::text("WHEN ").followed_by(condition))
    }
}
