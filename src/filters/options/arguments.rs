//! Matches the values in a graph's text to a filter's rows.

use std::fmt::Display;
use std::ops::Range;

use super::types::OptionType;
use super::{Field, OptionSet, Row, Spanned, options};
use crate::expr::Formula;
use crate::filters::Definition;
use crate::text::{Snippet, unknown_name_error};
use crate::{Error, Library, Result};

options! {
    /// The options of every filter. They follow the filter's own rows, and cannot be given by position.
    pub(super) struct Common {
        /// Bypasses the filter while this is 0. Only filters with timeline support accept it.
        enable: Option<Formula> = formula();
        /// Accepted for compatibility with FFmpeg, and ignored.
        _threading as ["threads", "thread_type", "extra_hw_frames"]: [Option<()>; 3] = ignored();
    }
}

enum Key {
    /// An index into the filter's rows, followed by those of [`Common`].
    Row(usize),
    /// A name with no row, for a filter with [`Definition::extra_options`].
    Extra(Snippet),
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Row(a), Self::Row(b)) => a == b,
            (Self::Extra(a), Self::Extra(b)) => a.as_str() == b.as_str(),
            _ => false,
        }
    }
}

/// The unparsed option values of one filter instance.
pub(crate) struct Arguments {
    definition: &'static Definition,
    /// The span of the filter's name.
    span: Range<usize>,
    values: Vec<(Key, Snippet)>,
    library: Library,
}

impl Arguments {
    /// Matches each value to a row, by its key or else by its position.
    pub fn new(
        definition: &'static Definition,
        span: Range<usize>,
        pairs: Vec<(Option<Snippet>, Snippet)>,
        library: Library,
    ) -> Result<Self> {
        let mut arguments = Self { definition, span, values: Vec::new(), library };
        let positional_count = pairs.iter().take_while(|(key, _)| key.is_none()).count();
        let filter = definition.name;
        let row_count = definition.options.len();
        for (index, (key, value)) in pairs.into_iter().enumerate() {
            if let Some(key) = key {
                arguments.set(&key, value)?;
            } else if index < positional_count.min(row_count) {
                arguments.values.push((Key::Row(index), value));
            } else {
                let message = if index < positional_count {
                    let plural = if row_count == 1 { "" } else { "s" };
                    format!("`{filter}` accepts {row_count} positional option{plural}, got {positional_count}")
                } else {
                    format!("positional option `{}` follows a named option of `{filter}`", value.as_str())
                };
                let help = r"write `name=value`; a colon inside a value is written `\\:`";
                return Err(Error::text(value.span(), message).with_help(help));
            }
        }
        Ok(arguments)
    }

    /// Sets the option named `key`, replacing any previous value.
    pub fn set(&mut self, key: &Snippet, value: Snippet) -> Result<()> {
        if key.as_str() == "enable" && !self.definition.timeline {
            return Err(Error::text(key.span(), format!("`{}` does not support `enable`", self.definition.name)));
        }
        let key = match self.rows().position(|row| row.names().any(|name| name == key.as_str())) {
            Some(index) => Key::Row(index),
            None if self.definition.extra_options => Key::Extra(key.clone()),
            None => return Err(self.unknown_option_error(key)),
        };
        self.values.retain(|(existing, _)| *existing != key);
        self.values.push((key, value));
        Ok(())
    }

    fn unknown_option_error(&self, key: &Snippet) -> Error {
        let Definition { name, options, .. } = self.definition;
        let candidates = self.rows().flat_map(Row::names);
        let error = unknown_name_error(&format!("`{name}` option"), key.as_str(), key.span(), candidates);
        if error.help().is_some() {
            error
        } else if options.is_empty() {
            error.with_help("it has no options")
        } else {
            error.with_help(format!("its options are {}", options.iter().map(Row::name).collect::<Vec<_>>().join(", ")))
        }
    }

    fn rows(&self) -> impl Iterator<Item = &'static Row> + use<> {
        self.definition.options.iter().chain(Common::ROWS)
    }

    fn row(&self, index: usize) -> &'static Row {
        self.rows().nth(index).expect("a key indexes the filter's rows or the common ones")
    }

    /// Parses the filter's own options.
    pub fn read<T: OptionSet>(&self) -> Result<T> {
        T::read(&mut Reader { arguments: self, next_row: 0 })
    }

    /// Parses the `enable` option.
    pub fn read_enable(&self) -> Result<Option<Formula>> {
        Ok(Common::read(&mut Reader { arguments: self, next_row: self.definition.options.len() })?.enable)
    }

    pub fn has_enable(&self) -> bool {
        self.values.iter().any(|(key, _)| *key == Key::Row(self.definition.options.len()))
    }

    /// The value of an option whose parsing was deferred.
    pub fn get(&self, deferred: Deferred) -> Argument<'_> {
        let (key, snippet) = &self.values[deferred.0];
        let name = match key {
            Key::Row(index) => self.row(*index).name(),
            Key::Extra(name) => name.as_str(),
        };
        Argument { arguments: self, name, text: snippet.as_str(), index: Some(deferred.0) }
    }

    /// The values that the user gave, in the order that they were set.
    pub fn iter(&self) -> impl Iterator<Item = Argument<'_>> {
        (0..self.values.len()).map(|index| self.get(Deferred(index)))
    }

    /// The names that match no row.
    pub fn extra_names(&self) -> impl Iterator<Item = &Snippet> {
        self.values.iter().filter_map(|(key, _)| if let Key::Extra(name) = key { Some(name) } else { None })
    }

    /// An error at the filter's name.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::text(self.span.clone(), message)
    }
}

/// Parses [`Arguments`] row by row.
pub(crate) struct Reader<'a> {
    arguments: &'a Arguments,
    next_row: usize,
}

impl Reader<'_> {
    /// Parses the next row's value, or else its default.
    pub fn read<T: OptionType, F: Field<T::Value>>(&mut self, option_type: &T) -> Result<F> {
        let arguments = self.arguments;
        let row = arguments.row(self.next_row);
        let index = arguments.values.iter().position(|(key, _)| *key == Key::Row(self.next_row));
        self.next_row += 1;

        let text = index.map(|index| arguments.values[index].1.as_str()).or(row.default);
        let argument = text.map(|text| Argument { arguments, name: row.name(), text, index });
        let value = argument.map(|argument| option_type.parse(argument)).transpose()?;
        let source =
            || Spanned { value: (), name: row.name(), span: argument.map_or(arguments.span.clone(), Argument::span) };
        F::new(value, source)
            .ok_or_else(|| arguments.error(format!("`{}` requires `{}`", arguments.definition.name, row.name())))
    }
}

/// A handle to a value that the filter parses itself, with [`Arguments::get`].
#[derive(Clone, Copy)]
pub(crate) struct Deferred(usize);

/// The text of one option: the user's value or the row's default.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    arguments: &'a Arguments,
    pub name: &'a str,
    pub text: &'a str,
    /// An index into `arguments.values`, or `None` for a default.
    index: Option<usize>,
}

impl<'a> Argument<'a> {
    /// The user's text, or `None` for a default.
    pub fn snippet(self) -> Option<&'a Snippet> {
        self.index.map(|index| &self.arguments.values[index].1)
    }

    /// The span of the value, or of the filter's name for a default.
    pub fn span(self) -> Range<usize> {
        self.snippet().map_or(self.arguments.span.clone(), Snippet::span)
    }

    pub fn library(self) -> &'a Library {
        &self.arguments.library
    }

    pub(super) fn defer(self) -> Deferred {
        Deferred(self.index.expect("a deferred option has no default"))
    }

    pub fn parse_formula(self) -> Result<Formula> {
        match self.snippet() {
            Some(snippet) => Formula::parse_with_imports(snippet, self.library()),
            None => Ok(Formula::parse_built_in(self.text)),
        }
    }

    pub fn error(self, message: impl Into<String>) -> Error {
        Error::text(self.span(), message)
    }

    /// The error for a value that is not what the option `expected`.
    pub fn type_error(self, expected: impl Display) -> Error {
        self.error(format!("`{}` must be {expected}, not `{}`", self.name, self.text))
    }

    /// Returns the value that `entries` pairs with `word`, which is all or part of the text.
    pub fn look_up<T: Copy>(self, word: &str, entries: &[(&str, T)]) -> Result<T> {
        let entry = entries.iter().find(|(name, _)| *name == word);
        entry.map(|entry| entry.1).ok_or_else(|| self.unknown_value_error(word, entries.iter().map(|entry| entry.0)))
    }

    /// The error for a `word` of the text that is none of `candidates`.
    pub fn unknown_value_error<'c>(self, word: &str, candidates: impl Iterator<Item = &'c str> + Clone) -> Error {
        let error = unknown_name_error(&format!("`{}` value", self.name), word, self.span(), candidates.clone());
        if error.help().is_some() {
            return error;
        }
        let names: Vec<_> = candidates.filter(|candidate| !candidate.is_empty()).collect();
        error.with_help(format!("expected one of {}", names.join(", ")))
    }
}
