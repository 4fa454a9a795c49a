//! Flags that several commands share, and the parsers of their values.

use eddyline_core::{Limits, Options, Value};

/// What, beside their text, decides what rules do.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Settings {
    /// Give a parameter a value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_setting)]
    pub set: Vec<(String, Value)>,

    /// Change a limit: rule-bytes, nesting, keys, rows or partial-matches; may be repeated
    #[arg(long, value_name = "NAME=N", value_parser = parse_limit)]
    limit: Vec<(String, u64)>,
}

impl Settings {
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        for (name, value) in &self.limit {
            limits.set(name, *value).expect("the flag's parser has checked the name");
        }
        limits
    }

    pub fn options(&self) -> Options {
        let mut options = Options::default();
        (options.parameters, options.limits) = (self.set.clone(), self.limits());
        options
    }
}

/// Splits `NAME=VALUE`. The name may be written as rules write it, with a `$`.
fn assignment<'a>(text: &'a str, example: &str) -> Result<(&'a str, &'a str), String> {
    let parts = text.split_once('=').map(|(name, value)| (name.trim().trim_start_matches('$'), value));
    parts
        .filter(|(name, _)| !name.is_empty())
        .ok_or_else(|| format!("write a name, `=` and a value, as in `{example}`"))
}

fn parse_setting(text: &str) -> Result<(String, Value), String> {
    let (name, value) = assignment(text, "limit_c=8")?;
    let quoted = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
    Ok((name.to_owned(), quoted.map_or_else(|| Value::infer(value), Value::from)))
}

fn parse_limit(text: &str) -> Result<(String, u64), String> {
    let (name, value) = assignment(text, "keys=1000000")?;
    let (name, value) = (name.replace('_', "-"), parse_count(value)?);
    Limits::default().set(&name, value).map_err(|diagnostic| diagnostic.to_string())?;
    Ok((name, value))
}

/// A whole number such as `5000`, `5_000` or `5e3`.
pub fn parse_count(text: &str) -> Result<u64, String> {
    let digits = text.trim().replace('_', "");
    let whole = |x: &f64| x.fract() == 0.0 && (0.0..u64::MAX as f64).contains(x);
    let count = digits.parse().ok().or_else(|| digits.parse().ok().filter(whole).map(|x| x as u64));
    count.ok_or_else(|| format!("`{text}` is not a whole number such as 5000 or 5e3"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_is_typed_as_a_cell_is_unless_it_is_quoted() {
        assert_eq!(parse_setting("$n=8"), Ok(("n".into(), Value::Float(8.0))));
        assert_eq!(parse_setting("id='8'"), Ok(("id".into(), "8".into())));
        assert_eq!(parse_setting("test=a=b"), Ok(("test".into(), "a=b".into())));
        assert!(parse_setting("=8").is_err() && parse_setting("n").is_err());
    }

    #[test]
    fn a_limit_has_a_known_name_and_a_whole_value() {
        assert_eq!(parse_limit("partial_matches=1e6"), Ok(("partial-matches".into(), 1_000_000)));
        assert!(parse_limit("key=5").unwrap_err().contains("did you mean `keys`?"));
        assert!(parse_limit("keys=-1").is_err() && parse_limit("keys=1.5").is_err());
    }
}
