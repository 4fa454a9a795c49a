//! Compiled rules.

use std::sync::Arc;

use eddyline_types::time::Zone;

use crate::compile::Purpose;
use crate::interface::{Interface, Parameter, QueryInfo, StreamInfo};
use crate::library::{self, Loader};
use crate::plan::Plan;
use crate::{Diagnostic, Options, compile};

/// Rules that have been checked and planned, ready for any number of `Engine`s. Cloning is cheap.
///
/// ```
/// # use eddyline_lang as eddyline_core;
/// let error = eddyline_core::Rules::compile("SELECT avgg(temp) FROM reading;").unwrap_err();
/// assert_eq!(error.help(), Some("did you mean `avg`?"));
/// ```
#[derive(Clone, Debug)]
pub struct Rules(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    text: String,
    options: Options,
    library: Option<Loader>,
    plan: Plan,
    interface: Interface,
}

impl Rules {
    /// Compiles rules with the default options.
    pub fn compile(text: &str) -> Result<Rules, Diagnostic> {
        Rules::compile_with(text, &Options::default())
    }

    /// Compiles rules, and stops at the first error.
    pub fn compile_with(text: &str, options: &Options) -> Result<Rules, Diagnostic> {
        Rules::build(text, options, Purpose::Run)
    }

    /// Compiles rules before their data's headers are known, to learn which inputs and fields to read. A field that an
    /// input's schema lacks is not an error yet, because the header may list it.
    #[doc(hidden)]
    pub fn outline(text: &str, options: &Options) -> Result<Rules, Diagnostic> {
        Rules::build(text, options, Purpose::Outline)
    }

    #[doc(hidden)]
    pub fn build(text: &str, options: &Options, purpose: Purpose) -> Result<Rules, Diagnostic> {
        Rules::build_with(compile::zone(options)?, Some(library::load), text, options, purpose)
    }

    /// Compiles the same text in the same zone again, with other options or for another purpose.
    #[doc(hidden)]
    pub fn rebuilt(&self, options: &Options, purpose: Purpose) -> Result<Rules, Diagnostic> {
        Rules::build_with(self.plan().zone.clone(), self.0.library, self.text(), options, purpose)
    }

    /// `zone` must be the one that the options name. It is passed in so that a program which never looks a zone up by
    /// name does not link the time zone database. For the same reason, these rules cannot call the functions of `library`.
    #[doc(hidden)]
    pub fn build_in(zone: Zone, text: &str, options: &Options, purpose: Purpose) -> Result<Rules, Diagnostic> {
        Rules::build_with(zone, None, text, options, purpose)
    }

    fn build_with(
        zone: Zone,
        library: Option<Loader>,
        text: &str,
        options: &Options,
        purpose: Purpose,
    ) -> Result<Rules, Diagnostic> {
        let loaded = library.map(|load| load());
        let (plan, interface) =
            compile::compile(text, options, purpose, zone, loaded.as_deref()).map_err(|error| match &loaded {
                Some(library) => library.advise(text, error),
                None => error,
            })?;
        Ok(Rules(Arc::new(Inner { text: text.into(), options: options.clone(), library, plan, interface })))
    }

    #[doc(hidden)]
    pub fn plan(&self) -> &Plan {
        &self.0.plan
    }

    /// The text that was compiled.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The options that it was compiled with.
    pub fn options(&self) -> &Options {
        &self.0.options
    }

    /// The streams that no query writes, with the fields that the rules read or declare.
    pub fn inputs(&self) -> &[StreamInfo] {
        &self.0.interface.inputs
    }

    /// The tables to load before the first event.
    pub fn tables(&self) -> &[StreamInfo] {
        &self.0.interface.tables
    }

    /// The streams whose rows come out, with their fields as they print after `_stream` and `_time`.
    pub fn outputs(&self) -> &[StreamInfo] {
        &self.0.interface.outputs
    }

    /// The parameters, as declared.
    pub fn parameters(&self) -> &[Parameter] {
        &self.0.interface.parameters
    }

    /// The queries, in the order that they run.
    pub fn queries(&self) -> &[QueryInfo] {
        &self.0.interface.queries
    }

    /// Warnings about what is allowed but probably a mistake, such as state that grows without bound.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.interface.warnings
    }
}
