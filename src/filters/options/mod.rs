//! Filter options: each is declared once, as a [`Row`] of an [`options!`] struct.
//!
//! [`Arguments`] matches the user's `key=value` pairs to a filter's rows, and [`Reader`] parses them into the
//! struct's fields. The same rows produce the error messages and `docs/filter-options.md`.

mod arguments;
mod macros;
mod names;
pub(super) mod shared;
#[cfg(test)]
mod tests;
pub(super) mod types;
mod values;

use std::fmt;
use std::ops::{Range, RangeInclusive};

pub(crate) use arguments::{Argument, Arguments, Deferred, Reader};
pub(super) use macros::{filters, options, shared_options};
pub(crate) use values::{Rgba, approximate_ratio};

use crate::{Error, Result};

/// The declaration of one option.
#[derive(Clone, Copy)]
#[cfg_attr(not(test), expect(dead_code, reason = "only the reference page reads `kind` and `description`"))]
pub(crate) struct Row {
    /// The name and then any aliases, separated by `|`.
    pub names: &'static str,
    pub kind: fn() -> Kind,
    /// The text that is parsed if the option is omitted.
    pub default: Option<&'static str>,
    pub description: &'static str,
}

impl Row {
    pub fn name(&self) -> &'static str {
        self.names.split_once('|').map_or(self.names, |(name, _)| name)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.names.split('|')
    }
}

/// The values that an option accepts. It displays as the end of the sentence "the option must be …".
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Formula,
    Integer(RangeInclusive<i32>),
    Number(RangeInclusive<f64>),
    Boolean,
    /// One entry of `names`, whose aliases are separated by `|`. If there is a `first_number`, the entries are
    /// numbered from it and the number is accepted too.
    Choice {
        names: Vec<&'static str>,
        first_number: Option<i32>,
    },
    /// Names joined by `+`.
    Flags(Vec<&'static str>),
    /// Names separated by `|`.
    List(Vec<&'static str>),
    Colour,
    Size,
    Rate,
    Duration,
    Ratio,
    /// Another syntax, described in words.
    Text(&'static str),
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let join = |names: &[&str]| {
            let names = names.iter().filter(|name| !name.is_empty());
            names.map(|name| format!("`{}`", name.replace('|', "`/`"))).collect::<Vec<_>>().join(", ")
        };
        match self {
            Self::Formula => f.write_str("a formula"),
            Self::Integer(range) => write!(f, "an integer from {} to {}", range.start(), range.end()),
            Self::Number(range) => write!(f, "a number from {} to {}", range.start(), range.end()),
            Self::Boolean => f.write_str("0 or 1"),
            Self::Choice { names, .. } => write!(f, "one of {}", join(names)),
            Self::Flags(names) => write!(f, "any of {}, joined by `+`", join(names)),
            Self::List(names) => write!(f, "any of {}, separated by `|`", join(names)),
            Self::Colour => f.write_str("a colour such as red, 0x203040 or black@0.5"),
            Self::Size => f.write_str("a size such as 1280x720 or hd720"),
            Self::Rate => f.write_str("a rate such as 25 or 30000/1001"),
            Self::Duration => f.write_str("a time such as 0.4, 400ms or 00:01:30"),
            Self::Ratio => f.write_str("a ratio such as 16/9"),
            Self::Text(description) => f.write_str(description),
        }
    }
}

/// A struct with a typed field for each option. [`options!`] implements it.
pub(crate) trait OptionSet: Sized {
    /// In positional order.
    const ROWS: &'static [Row];

    /// Reads one value for each of [`Self::ROWS`], in order.
    fn read(reader: &mut Reader) -> Result<Self>;
}

impl OptionSet for () {
    const ROWS: &'static [Row] = &[];

    fn read(_: &mut Reader) -> Result<Self> {
        Ok(())
    }
}

/// Concatenates the rows of a struct's fields. `N` is their total count, which must not be 0.
pub(super) const fn concat_rows<const N: usize>(fields: &[&[Row]]) -> [Row; N] {
    let mut rows = [fields[0][0]; N];
    let mut field = 0;
    let mut start = 0;
    while field < fields.len() {
        rows.split_at_mut(start).1.split_at_mut(fields[field].len()).0.copy_from_slice(fields[field]);
        start += fields[field].len();
        field += 1;
    }
    rows
}

/// An option's value with its source span, for errors that involve several options.
pub(crate) struct Spanned<T> {
    pub value: T,
    pub name: &'static str,
    /// The span of the value, or of the filter's name if the option was omitted.
    span: Range<usize>,
}

impl<T> Spanned<T> {
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::text(self.span(), message)
    }
}

/// The field types that can hold an option of type `T`: `T`, `Option<T>`, and either in a [`Spanned`].
pub(crate) trait Field<T>: Sized {
    /// Returns `None` if the field requires a value and there is none.
    fn new(value: Option<T>, source: impl FnOnce() -> Spanned<()>) -> Option<Self>;
}

impl<T> Field<T> for T {
    fn new(value: Option<T>, _: impl FnOnce() -> Spanned<()>) -> Option<Self> {
        value
    }
}

impl<T> Field<T> for Option<T> {
    fn new(value: Option<T>, _: impl FnOnce() -> Spanned<()>) -> Option<Self> {
        Some(value)
    }
}

impl<T> Field<T> for Spanned<T> {
    fn new(value: Option<T>, source: impl FnOnce() -> Spanned<()>) -> Option<Self> {
        let Spanned { name, span, .. } = source();
        Some(Self { value: value?, name, span })
    }
}

impl<T> Field<T> for Spanned<Option<T>> {
    fn new(value: Option<T>, source: impl FnOnce() -> Spanned<()>) -> Option<Self> {
        let Spanned { name, span, .. } = source();
        Some(Self { value, name, span })
    }
}
