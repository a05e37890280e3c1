//! Source text: substrings that track their source offsets, and helpers for diagnostics.
//!
//! Input: the user's graph string or an imported file. Output: [`Snippet`]s, whose byte ranges map back to spans in
//! that source, `name:line:column` locations, and spelling suggestions.
//!
//! Invariant: a snippet has exactly one source offset per byte.

use std::ops::Range;

use crate::error::Span;
use crate::{Error, ErrorKind};

/// Text extracted from a source. Unescaping removes characters, so each byte records its own source offset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Snippet {
    text: String,
    /// The source offset of each byte of `text`.
    source_offsets: Vec<u32>,
    /// The source offset of the snippet if it is empty.
    start: usize,
}

impl Snippet {
    /// A snippet that covers all of `text`.
    pub fn from_text(text: &str) -> Self {
        Self { text: text.into(), source_offsets: (0..text.len() as u32).collect(), start: 0 }
    }

    /// An empty snippet at the source offset `start`.
    pub fn empty_at(start: usize) -> Self {
        Self { start, ..Self::default() }
    }

    /// Appends `character`, which is at `source_offset` in the source.
    pub fn push(&mut self, character: char, source_offset: usize) {
        self.text.push(character);
        self.source_offsets.extend((source_offset..source_offset + character.len_utf8()).map(|offset| offset as u32));
    }

    /// Appends `text[bytes]`. `text` is the text of `parent`, or the source itself if there is no parent.
    pub fn append(&mut self, text: &str, bytes: Range<usize>, parent: Option<&Self>) {
        self.text.push_str(&text[bytes.clone()]);
        match parent {
            Some(snippet) => self.source_offsets.extend(&snippet.source_offsets[bytes]),
            None => self.source_offsets.extend(bytes.map(|offset| offset as u32)),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Copies the range `bytes` into a new snippet.
    pub fn slice(&self, bytes: Range<usize>) -> Self {
        let mut slice = Self::empty_at(self.source_span(bytes.start..bytes.start).start);
        slice.append(&self.text, bytes, Some(self));
        slice
    }

    /// Maps the range `bytes` of the snippet to a span in the source.
    pub fn source_span(&self, bytes: Range<usize>) -> Range<usize> {
        let offsets = &self.source_offsets;
        let prefix_end = |length: usize| offsets[..length].last().map_or(self.start, |&offset| offset as usize + 1);
        let start = offsets.get(bytes.start).map_or(prefix_end(offsets.len()), |&offset| offset as usize);
        start..prefix_end(bytes.end.min(offsets.len())).max(start)
    }

    /// The inverse of [`Self::source_span`], if `span` starts within the snippet or at its end.
    pub fn find_source_span(&self, span: Range<usize>) -> Option<Range<usize>> {
        let to_index = |source_offset| self.source_offsets.partition_point(|&offset| (offset as usize) < source_offset);
        (self.span().start..=self.span().end).contains(&span.start).then(|| to_index(span.start)..to_index(span.end))
    }

    /// The span of the entire snippet in the source.
    pub fn span(&self) -> Range<usize> {
        self.source_span(0..self.text.len())
    }
}

/// Formats the byte `offset` in `source` as `file_name:line:column`.
pub(crate) fn format_location(file_name: &str, source: &str, offset: usize) -> String {
    let prefix = source.get(..offset).unwrap_or(source);
    let line_prefix = prefix.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}');
    format!("{file_name}:{}:{}", 1 + prefix.matches('\n').count(), 1 + line_prefix.chars().count())
}

/// Converts an error whose span is in `source` to one with no span, whose message starts with the location.
pub(crate) fn prefix_with_location(file_name: &str, source: &str, error: &Error) -> Error {
    let location = error.span().map_or(file_name.into(), |span| format_location(file_name, source, span.start));
    error.clone().without_span().map_message(|message| format!("{location}: {message}"))
}

/// The candidate with the smallest edit distance to `name`, if that distance is plausible for a typo.
pub(crate) fn find_nearest_name<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let (distance, nearest) = candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .min_by_key(|&(distance, _)| distance)?;
    (distance <= name.len().div_ceil(3) && distance < name.len()).then_some(nearest)
}

/// The error "unknown `category` `name`", which suggests the nearest of `candidates`.
pub(crate) fn unknown_name_error<'a>(
    category: &str,
    name: &str,
    span: impl Into<Span>,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Error {
    let error = Error::new(ErrorKind::Text, format!("unknown {category} `{name}`")).or_span(span.into());
    match find_nearest_name(name, candidates) {
        Some(suggestion) => error.with_help(format!("did you mean `{suggestion}`?")),
        None => error,
    }
}
