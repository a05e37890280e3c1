//! The types of options. All are in scope inside [`options!`](super::options).

use std::ops::RangeInclusive;

use super::names::COLOURS;
use super::{Argument, Deferred, Kind, Rgba, values};
use crate::expr::Formula;
use crate::text::find_nearest_name;
use crate::{Rational, Result};

/// A parser for an option's text, with a description of what it accepts.
pub(crate) trait OptionType: Sized {
    type Value;

    fn kind(&self) -> Kind;

    fn parse(&self, argument: Argument) -> Result<Self::Value>;

    /// Validates or converts the parsed value.
    fn and_then<T>(self, convert: impl Fn(Self::Value, Argument) -> Result<T>) -> impl OptionType<Value = T> {
        AndThen(self, convert)
    }
}

struct AndThen<O, F>(O, F);

impl<T, O: OptionType, F: Fn(O::Value, Argument) -> Result<T>> OptionType for AndThen<O, F> {
    type Value = T;

    fn kind(&self) -> Kind {
        self.0.kind()
    }

    fn parse(&self, argument: Argument) -> Result<T> {
        (self.1)(self.0.parse(argument)?, argument)
    }
}

/// An option type from its two functions.
pub(crate) fn custom<T>(kind: impl Fn() -> Kind, parse: impl Fn(Argument) -> Result<T>) -> impl OptionType<Value = T> {
    struct Custom<K, P>(K, P);

    impl<T, K: Fn() -> Kind, P: Fn(Argument) -> Result<T>> OptionType for Custom<K, P> {
        type Value = T;

        fn kind(&self) -> Kind {
            (self.0)()
        }

        fn parse(&self, argument: Argument) -> Result<T> {
            (self.1)(argument)
        }
    }
    Custom(kind, parse)
}

/// An option type whose only error is that the text is not of this `kind`.
pub(crate) fn text<T>(kind: Kind, parse: fn(&str) -> Option<T>) -> impl OptionType<Value = T> {
    let expected = kind.clone();
    custom(move || kind.clone(), move |argument| parse(argument.text).ok_or_else(|| argument.type_error(&expected)))
}

pub(crate) fn ignored() -> impl OptionType<Value = ()> {
    text(Kind::Text("any text"), |_| Some(()))
}

pub(crate) fn formula() -> impl OptionType<Value = Formula> {
    custom(|| Kind::Formula, |argument| argument.parse_formula())
}

/// A formula that the filter parses itself, because its meaning depends on other options.
pub(crate) fn deferred_formula() -> impl OptionType<Value = Deferred> {
    custom(|| Kind::Formula, |argument| Ok(argument.defer()))
}

/// A number or a constant formula.
pub(crate) fn number(range: RangeInclusive<f64>) -> impl OptionType<Value = f64> {
    let (min, max) = range.into_inner();
    let kind = move || Kind::Number(min..=max);
    custom(kind, move |argument| parse_in_range(argument, min..=max, kind))
}

/// A number or a constant formula, rounded to the nearest integer.
pub(crate) fn integer(range: RangeInclusive<i32>) -> impl OptionType<Value = i32> {
    let (min, max) = range.into_inner();
    let kind = move || Kind::Integer(min..=max);
    custom(kind, move |argument| Ok(parse_in_range(argument, min.into()..=max.into(), kind)?.round_ties_even() as i32))
}

fn parse_in_range(argument: Argument, range: RangeInclusive<f64>, kind: impl Fn() -> Kind) -> Result<f64> {
    let value = match argument.text.parse() {
        Ok(value) => value,
        Err(_) => Formula::parse(argument.snippet().expect("a numeric default is a literal"))?.evaluate(&[])?,
    };
    if !range.contains(&value) {
        return Err(argument.error(format!("`{}` must be {}, not {value}", argument.name, kind())));
    }
    Ok(value)
}

pub(crate) fn boolean() -> impl OptionType<Value = bool> {
    text(Kind::Boolean, values::parse_boolean)
}

/// Width and height.
pub(crate) fn size() -> impl OptionType<Value = (u32, u32)> {
    text(Kind::Size, values::parse_size)
}

/// Microseconds.
pub(crate) fn duration() -> impl OptionType<Value = i64> {
    text(Kind::Duration, values::parse_duration)
}

/// A non-negative ratio, such as `16/9`, `16:9` or `1.5`.
pub(crate) fn ratio() -> impl OptionType<Value = Rational> {
    text(Kind::Ratio, values::parse_ratio)
}

/// Frames per second.
pub(crate) fn rate() -> impl OptionType<Value = Rational> {
    text(Kind::Rate, values::parse_rate)
}

pub(crate) fn colour() -> impl OptionType<Value = Rgba> {
    let create_error = |argument: Argument| {
        let error = argument.type_error(Kind::Colour);
        let name = argument.text.split('@').next().unwrap_or_default();
        match find_nearest_name(name, COLOURS.names()).filter(|nearest| !nearest.eq_ignore_ascii_case(name)) {
            Some(nearest) => error.with_help(format!("did you mean `{nearest}`?")),
            None => error,
        }
    };
    custom(|| Kind::Colour, move |argument| values::parse_colour(argument.text).ok_or_else(|| create_error(argument)))
}

/// Values by name. In a [`choice`], a name may be followed by aliases, separated by `|`.
type Entries<T> = &'static [(&'static str, T)];

pub(crate) fn list_names<T>(entries: Entries<T>) -> Vec<&'static str> {
    entries.iter().map(|entry| entry.0).collect()
}

/// One of `entries`, by name only.
pub(crate) fn keyword<T: Copy>(entries: Entries<T>) -> impl OptionType<Value = T> {
    let kind = move || Kind::Choice { names: list_names(entries), first_number: None };
    custom(kind, move |argument| argument.look_up(argument.text, entries))
}

/// One of `entries`, by name or by index, as in FFmpeg.
pub(crate) fn choice<T: Copy>(entries: Entries<T>) -> impl OptionType<Value = T> {
    choice_index(0, entries.iter().map(|entry| entry.0)).and_then(move |index, _| Ok(entries[index].1))
}

/// Like [`choice`], with an extra entry `none_name` whose number is -1 and whose value is `None`.
pub(crate) fn optional_choice<T: Copy>(
    none_name: &'static str,
    entries: Entries<T>,
) -> impl OptionType<Value = Option<T>> {
    let names = std::iter::once(none_name).chain(entries.iter().map(|entry| entry.0));
    choice_index(-1, names).and_then(move |index, _| Ok(index.checked_sub(1).map(|index| entries[index].1)))
}

/// An index into `names`, given as a name or as a number that counts from `first_number`.
pub(crate) fn choice_index(
    first_number: i32,
    names: impl Iterator<Item = &'static str> + Clone,
) -> impl OptionType<Value = usize> {
    let listed = names.clone();
    let kind = move || Kind::Choice { names: listed.clone().collect(), first_number: Some(first_number) };
    custom(kind, move |argument| {
        if let Some(index) = names.clone().position(|entry| entry.split('|').any(|name| name == argument.text)) {
            return Ok(index);
        }
        if argument.text.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return Err(argument.unknown_value_error(argument.text, names.clone().flat_map(|entry| entry.split('|'))));
        }
        let last_number = first_number + names.clone().count() as i32 - 1;
        Ok((integer(first_number..=last_number).parse(argument)? - first_number) as usize)
    })
}

/// A bit mask of names or numbers, which `+` sets and `-` clears. A leading sign modifies `default`.
pub(crate) fn flags(entries: Entries<u32>, default: u32) -> impl OptionType<Value = u32> {
    let parse = move |argument: Argument| {
        let mut mask = if argument.text.is_empty() || argument.text.starts_with(['+', '-']) { default } else { 0 };
        let mut is_set = true;
        for term in argument.text.split_inclusive(['+', '-']) {
            let bits = match term.trim_end_matches(['+', '-']) {
                "" => 0,
                word => word.parse().or_else(|_| argument.look_up(word, entries))?,
            };
            mask = if is_set { mask | bits } else { mask & !bits };
            is_set = !term.ends_with('-');
        }
        Ok(mask)
    };
    custom(move || Kind::Flags(list_names(entries)), parse)
}
