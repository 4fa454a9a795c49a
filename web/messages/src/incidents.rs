//! The incidents that the user has marked, how the rules fare against them, and searches for better rules.

crate::messages! {
    /// A stretch of time. Each end is seconds since 1970, or a date and time as the user typed it.
    pub struct Stretch {
        pub from: String,
        pub to: String,
        /// Empty for any key.
        pub key: String,
    }

    pub struct GetIncidents {}

    pub struct Incidents {
        /// Whether the events come from data, as against a simulation, whose events depend on the rules.
        pub can_mark: bool,
        /// The field that tells the sources of events apart, and its first values. Both are empty if there is none.
        pub key_field: String,
        pub keys: Vec<String>,
        /// Whether the experiment has any labels, even ones that do not fit its data.
        pub has_labels: bool,
        /// The first incidents.
        pub listed: Vec<Incident>,
        /// How many were caught and missed, and the false alarms. `None` until the rules have run to the end.
        pub counts: Option<[f64; 3]>,
        pub notes: Vec<String>,
    }

    pub struct Incident {
        pub stretch: Stretch,
        pub from_us: f64,
        pub to_us: f64,
        /// Such as `caught after 2 min`. Empty until the rules have run to the end.
        pub outcome: String,
        pub is_missed: bool,
    }

    /// A search for rules that fit the incidents. Each request does a slice of it.
    #[derive(Copy)]
    pub enum Seek {
        /// Starts a search for a new rule.
        Rule,
        /// Starts a search for values of the present rules' parameters.
        Parameters,
        #[default]
        More,
        Cancel,
    }

    pub struct Sought {
        /// From 0 to 1.
        pub progress: f64,
        /// Set when the search has ended.
        pub suggestion: Option<Suggestion>,
    }

    pub struct Suggestion {
        /// Empty if it has none to offer.
        pub rules: String,
        /// Whether the rules are good enough to replace the user's unasked.
        pub is_sound: bool,
        pub lines: Vec<String>,
    }
}
