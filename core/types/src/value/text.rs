//! The text of a value or a name. It is a type of our own so that no other crate's version is part of the public API.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use ecow::{EcoString, eco_format};
use serde::{Deserialize, Serialize};

/// A string that is cheap to clone: short ones are inline and long ones are shared. It derefs to `str`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(EcoString);

impl Text {
    /// The most bytes that need no allocation.
    #[doc(hidden)]
    pub const INLINE_LIMIT: usize = EcoString::INLINE_LIMIT;

    /// Empty text.
    #[inline]
    pub const fn new() -> Text {
        Text(EcoString::new())
    }

    /// The text as a string slice.
    #[inline(always)]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Something as it displays.
    #[doc(hidden)]
    pub fn of(shown: impl fmt::Display) -> Text {
        Text(eco_format!("{shown}"))
    }

    #[inline]
    #[doc(hidden)]
    pub fn push_str(&mut self, more: &str) {
        self.0.push_str(more);
    }

    #[doc(hidden)]
    pub fn replace(&self, from: &str, to: &str) -> Text {
        Text(self.0.replace(from, to))
    }
}

impl Deref for Text {
    type Target = str;

    #[inline(always)]
    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Text {
    #[inline]
    fn as_ref(&self) -> &str {
        self
    }
}

impl Borrow<str> for Text {
    #[inline]
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Text {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), f)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

macro_rules! from {
    ($($source:ty),*) => {$(
        impl From<$source> for Text {
            #[inline(always)]
            fn from(text: $source) -> Text {
                Text(text.into())
            }
        }
    )*};
}

from!(&str, String, &String, Cow<'_, str>);

impl From<Text> for String {
    fn from(text: Text) -> String {
        text.as_str().into()
    }
}

impl From<&Text> for String {
    fn from(text: &Text) -> String {
        text.as_str().into()
    }
}

impl FromIterator<char> for Text {
    fn from_iter<I: IntoIterator<Item = char>>(characters: I) -> Text {
        Text(characters.into_iter().collect())
    }
}

macro_rules! equal {
    ($($other:ty),*) => {$(
        impl PartialEq<$other> for Text {
            #[inline]
            fn eq(&self, other: &$other) -> bool {
                self.0 == *other
            }
        }

        impl PartialEq<Text> for $other {
            #[inline]
            fn eq(&self, other: &Text) -> bool {
                other.0 == *self
            }
        }
    )*};
}

equal!(str, &str, String);
