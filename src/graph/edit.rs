//! Edits of a graph's text.

use std::ops::Range;

use super::syntax::{self, Call, escape};
use super::{Script, find_definition};
use crate::filters::Arguments;
use crate::text::{Snippet, find_nearest_name};
use crate::{Error, ErrorKind, Result};

impl Script {
    /// The graph with one option of one filter set to `value`, which needs no escaping. The filter is
    /// given by its name, as `name@id` or `@id`, or by its number in the text, from 0.
    pub fn with_option(&self, filter: &str, option: &str, value: &str) -> Result<Self> {
        Self::parse_with(&replace_option(&self.text, filter, option, value)?.text, &self.library)
    }

    /// The graph with a chain of filters after one of its outputs. The outputs keep their order.
    pub fn with_output_filters(&self, output: usize, chain: &str) -> Result<Self> {
        if output >= self.outputs() {
            return Err(Error::new(ErrorKind::Usage, format!("the graph has no output {output}")));
        }
        let calls = syntax::parse(&self.text)?.calls;
        let last = &calls[calls.len() - 1];
        let mut text = self.text[..last.end].to_string();
        text.push_str(last.missing_terminator);
        if self.topology.outputs == [(calls.len() - 1, 0)] && last.outputs.is_empty() {
            return Self::parse_with(&format!("{text},{chain}"), &self.library);
        }
        // Outputs are ordered by position in the text, so append a filter to each to preserve their order.
        let mut suffixes = Vec::new();
        for (index, &(filter, pad)) in self.topology.outputs.iter().enumerate().rev() {
            let call = &calls[filter];
            let label = match call.outputs.get(pad) {
                Some(label) => syntax::quote(label.as_str()),
                None => {
                    let label = format!("output {index} of {}", self.text.len());
                    text.insert_str(call.end + call.missing_terminator.len(), &format!("[{label}]"));
                    label
                }
            };
            suffixes.push(format!(";[{label}]{}", if index == output { chain } else { "null" }));
        }
        text.extend(suffixes.into_iter().rev());
        Self::parse_with(&text, &self.library)
    }
}

/// A graph's text after one option has been set.
pub(crate) struct Edit {
    pub text: String,
    filter_index: usize,
}

impl Edit {
    /// Converts the span of an error in the text to one in the new value. A span elsewhere is removed.
    pub fn map_error(&self, error: Error) -> Error {
        let span = error.span().and_then(|span| self.find_span_in_value(span));
        span.into_iter().fold(error.without_span(), Error::at)
    }

    fn find_span_in_value(&self, span: Range<usize>) -> Option<Range<usize>> {
        // The option that was set comes last.
        let (_, value) = syntax::parse(&self.text).ok()?.calls[self.filter_index].split_arguments().pop()?;
        value.find_source_span(span)
    }
}

/// Sets one option in `text`.
pub(crate) fn replace_option(text: &str, filter: &str, option: &str, value: &str) -> Result<Edit> {
    let calls = syntax::parse(text)?.calls;
    let index = find_filter(&calls, filter)?;
    let call = &calls[index];
    let mut arguments = Arguments::new(
        find_definition(&calls, index)?,
        call.instance_name.span(),
        call.split_arguments(),
        <_>::default(),
    )?;
    arguments.set(&Snippet::from_text(option), Snippet::from_text(value)).map_err(Error::without_span)?;
    let mut edited = text[..call.arguments_span.start].to_string();
    for (position, argument) in arguments.iter().enumerate() {
        edited.extend([if position == 0 { "=" } else { ":" }, argument.name, "=", &escape(argument.text)]);
    }
    edited.push_str(&text[call.arguments_span.end..]);
    Ok(Edit { text: edited, filter_index: index })
}

fn find_filter(calls: &[Call], filter: &str) -> Result<usize> {
    let instance_names = || calls.iter().map(|call| call.instance_name.as_str());
    let matching = |predicate: &dyn Fn(usize, &str) -> bool| -> Vec<usize> {
        instance_names()
            .enumerate()
            .filter(|&(index, instance_name)| predicate(index, instance_name))
            .map(|(index, _)| index)
            .collect()
    };
    let mut found = matching(&|index, instance_name| instance_name == filter || filter.parse() == Ok(index));
    if found.is_empty() {
        let id = filter.trim_start_matches('@');
        found = matching(&|_, instance_name| {
            instance_name.split_once('@').is_some_and(|parts| parts.0 == filter || parts.1 == id)
        });
    }
    let error = |message| Error::new(ErrorKind::Usage, message);
    match found[..] {
        [index] => Ok(index),
        [] => {
            let help = find_nearest_name(filter, instance_names()).map(|nearest| format!("did you mean `{nearest}`?"));
            Err(help.into_iter().fold(error(format!("the graph has no filter `{filter}`")), Error::with_help))
        }
        _ => Err(error(format!("the graph has {} filters named `{filter}`", found.len()))
            .with_help(format!("name one in the text, as in `{filter}@name`, or use its index from 0"))),
    }
}
