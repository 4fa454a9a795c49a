//! The headers that a user adds to a request or an e-mail.

use super::draft::{Limit, Place};
use super::fields::Fields;
use super::template::{Source, Template};
use crate::Error;
use crate::query::Query;
use crate::secret::Secret;
use crate::sink::{Opening, SendError};

/// Servers take 8 KiB for a header, or for all together, and encoding adds a third.
const VALUE: Limit = Limit::Bytes(1000);

#[derive(Clone, Default)]
pub struct HeaderOptions {
    templates: Vec<(String, Source)>,
    secrets: Vec<(String, Secret)>,
}

impl HeaderOptions {
    /// Takes `header=NAME:TEMPLATE`, `header-env=NAME:VARIABLE` and `header-file=NAME:FILE`. The sink itself writes the
    /// headers in `reserved`.
    pub fn take(query: &mut Query, reserved: &[&str]) -> Result<HeaderOptions, Error> {
        let mut take = |option: &'static str| {
            let split = |text: String| {
                let is_name = |name: &str| {
                    (1..=64).contains(&name.len())
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
                };
                let Some((name, value)) = text.split_once(':').filter(|(name, _)| is_name(name)) else {
                    return Err(Error::invalid(format!("`{option}` starts with a header's name and a colon")));
                };
                match reserved.iter().find(|reserved| reserved.eq_ignore_ascii_case(name)) {
                    Some(reserved) => Err(Error::invalid(format!("`{option}` cannot set {reserved}"))),
                    None => Ok((name.to_owned(), value.trim().to_owned())),
                }
            };
            query.all(option).into_iter().map(split).collect::<Result<Vec<_>, Error>>()
        };
        let source = |(name, text)| (String::clone(&name), Source::inline(format!("the header {name}"), text));
        let templates = take("header")?.into_iter().map(source).collect();
        let variables = take("header-env")?.into_iter().map(|(name, it)| (name, Secret::Variable(it)));
        let files = take("header-file")?.into_iter().map(|(name, it)| (name, Secret::File(it.into())));
        let secrets: Vec<_> = variables.chain(files).collect();
        secrets.iter().try_for_each(|(_, secret)| secret.read().map(drop))?;
        Ok(HeaderOptions { templates, secrets })
    }

    pub fn has_secret(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub fn compile(&self, opening: &Opening<'_>) -> Result<Headers, Error> {
        let compile = |(name, source): &(String, Source)| Ok((name.clone(), Template::compile(source, opening)?));
        let templates = self.templates.iter().map(compile).collect::<Result<_, Error>>()?;
        Ok(Headers { templates, secrets: self.secrets.clone() })
    }
}

pub struct Headers {
    templates: Vec<(String, Template)>,
    secrets: Vec<(String, Secret)>,
}

impl Headers {
    pub fn has_template(&self) -> bool {
        !self.templates.is_empty()
    }

    /// Each value is one line. A header whose value is empty is left out, and so is one whose template fails.
    pub fn render(&self, rows: &[Fields<'_>]) -> Vec<(String, String)> {
        let render = |(name, template): &(String, Template)| {
            let draft = template.render(rows).inspect_err(|reason| log::warn!("{name} is left out, since {reason}"));
            let value = draft.ok()?.within(Place::Header, VALUE);
            (!value.trim().is_empty()).then(|| (name.clone(), value.trim().to_owned()))
        };
        self.templates.iter().filter_map(render).collect()
    }

    pub fn read_secrets(&self) -> Result<Vec<(String, String)>, SendError> {
        let read = |(name, secret): &(String, Secret)| match secret.read().map_err(SendError::down)? {
            value if value.contains(char::is_control) => Err(SendError::down(format!("{secret} has several lines"))),
            value => Ok((name.clone(), value)),
        };
        self.secrets.iter().map(read).collect()
    }
}
