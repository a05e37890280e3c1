//! The crate's error type.
//!
//! Input: an [`ErrorKind`] and a one-line message, then optionally a span and help text. Output: an [`Error`].
//!
//! Invariants: the first span attached to an error is kept, so the innermost caller determines it. A span may refer to
//! an imported file while a formula is lowered, but every error that leaves the crate refers to the caller's text.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A result whose error is a pixjit [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A graph, option or formula is invalid.
    Text,
    /// The input exceeds a documented limit, or a memory or time budget.
    Limit,
    /// A formula failed at run time, for example by exceeding the loop iteration limit.
    Formula,
    /// A call had an invalid argument or was made out of order.
    Usage,
    /// The device or target does not support the operation.
    Unsupported,
    /// There is no Vulkan device, or it failed.
    Device,
    /// Host or device memory is exhausted.
    Memory,
    /// A file is unreadable, corrupt or of an unknown version.
    File,
    /// A bug in pixjit itself.
    Internal,
    /// The application cancelled the frame.
    Cancelled,
}

/// The index of a definition file among the imports of one formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct FileId(pub usize);

/// A byte range in the user's text or in an imported file. Only the range is serialised.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Span {
    /// `None` for the user's text.
    #[serde(skip)]
    pub file: Option<FileId>,
    pub range: Range<usize>,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { file: None, range }
    }
}

/// An error: its cause, its span in the user's text, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    span: Option<Span>,
    help: Option<String>,
}

impl Error {
    /// An error with no span and no help text.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), span: None, help: None }))
    }

    /// An [`ErrorKind::Text`] error at the byte range `span` of the user's text.
    pub fn text(span: Range<usize>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Text, message).at(span)
    }

    /// Attaches the byte range `span` of the user's text, unless the error already has a span.
    #[must_use]
    pub fn at(self, span: Range<usize>) -> Self {
        self.or_span(span.into())
    }

    /// Like [`at`](Self::at), for a span that may be in an imported file.
    pub(crate) fn or_span(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Sets the help text, which says how to fix the error.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Removes the span.
    pub(crate) fn without_span(mut self) -> Self {
        self.0.span = None;
        self
    }

    /// Replaces the message with a function of the current one.
    pub(crate) fn map_message(mut self, map: impl FnOnce(&str) -> String) -> Self {
        self.0.message = map(&self.0.message);
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The byte range of the graph or formula text that caused the error.
    pub fn span(&self) -> Option<Range<usize>> {
        self.source_span().map(|span| span.range.clone())
    }

    /// The span together with its file.
    pub(crate) fn source_span(&self) -> Option<&Span> {
        self.0.span.as_ref()
    }

    /// How to fix the error.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.help().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Error {}

/// The error for an invalid argument, or a call out of order.
pub(crate) fn usage_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_is_serialised_as_a_plain_range() {
        let error = Error::text(2..5, "invalid");
        let json = r#"{"kind":"Text","message":"invalid","span":{"start":2,"end":5},"help":null}"#;
        assert_eq!(serde_json::to_string(&error).unwrap(), json);
        assert_eq!(serde_json::from_str::<Error>(json).unwrap(), error);
    }
}
