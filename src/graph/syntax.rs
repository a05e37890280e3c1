//! FFmpeg's graph syntax: chains, labels, options and two levels of escaping.

use std::ops::Range;

use crate::text::Snippet;
use crate::{Error, ErrorKind, Result, limits};

const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// A graph as written.
pub(super) struct Syntax {
    /// The value of a leading `sws_flags=`.
    pub scaler_flags: Option<Snippet>,
    pub calls: Vec<Call>,
}

/// One filter as written: `[in]name@id=arguments[out]`.
pub(super) struct Call {
    pub inputs: Vec<Snippet>,
    /// The name with its `@id`.
    pub instance_name: Snippet,
    /// With one level of escaping removed.
    pub arguments: Snippet,
    /// The bytes from the end of the instance name to the end of the arguments.
    pub arguments_span: Range<usize>,
    pub outputs: Vec<Snippet>,
    /// The offset after its labels.
    pub end: usize,
    /// The text needed to terminate a quote or escape that is still open at the end of the graph.
    pub missing_terminator: &'static str,
    /// The `,` or `;` before the filter, and its offset.
    pub separator: Option<(char, usize)>,
}

impl Call {
    pub fn name(&self) -> &str {
        self.instance_name.as_str().split('@').next().unwrap_or_default()
    }

    /// The options in order, each with its key unless it is given by position.
    pub fn split_arguments(&self) -> Vec<(Option<Snippet>, Snippet)> {
        let mut reader = Reader { text: self.arguments.as_str(), parent: Some(&self.arguments), ..Reader::default() };
        let mut pairs = Vec::new();
        while !reader.rest().is_empty() {
            pairs.push((reader.read_key(), reader.read_token(&[':'])));
            reader.consume(':');
        }
        pairs
    }
}

pub(super) fn parse(text: &str) -> Result<Syntax> {
    if text.len() > limits::TEXT_BYTES {
        let message = format!("graph text of {} bytes exceeds the limit of {} bytes", text.len(), limits::TEXT_BYTES);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let mut reader = Reader { text, ..Reader::default() };
    reader.consume('\u{feff}');
    let scaler_flags = reader.rest().trim_start_matches(SPACE).starts_with("sws_flags=").then(|| {
        reader.read_key();
        let flags = reader.read_token(&[';']);
        reader.consume(';');
        flags
    });
    let mut calls = vec![reader.read_call(None)?];
    while let Some(next) = reader.peek() {
        let offset = reader.offset;
        if !reader.consume(',') && !reader.consume(';') {
            let help = if next == ']' { "a label starts with `[`" } else { "put `,` or `;` between filters" };
            return Err(Error::text(offset..offset + next.len_utf8(), format!("unexpected `{next}`")).with_help(help));
        }
        if reader.peek().is_none() {
            break;
        }
        if calls.len() == limits::FILTERS {
            let message = format!("the graph has more than {} filters", limits::FILTERS);
            return Err(Error::new(ErrorKind::Limit, message).at(offset..offset + 1));
        }
        calls.push(reader.read_call(Some((next, offset)))?);
    }
    Ok(Syntax { scaler_flags, calls })
}

/// Quotes `text` so that one level of unescaping restores it.
pub(super) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Escapes an option value so that both levels of unescaping restore it.
pub(super) fn escape(value: &str) -> String {
    let survives_unquoted = !value.contains([':', '\\', '\'']) && value.trim_matches(SPACE) == value;
    if survives_unquoted && !value.starts_with('=') { quote(value) } else { quote(&quote(value)) }
}

#[derive(Default)]
struct Reader<'a> {
    text: &'a str,
    offset: usize,
    /// The snippet that contains `text`, or `None` if `text` is the user's original text.
    parent: Option<&'a Snippet>,
    missing_terminator: &'static str,
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn source_offset(&self, offset: usize) -> usize {
        self.parent.map_or(offset, |snippet| snippet.source_span(offset..offset).start)
    }

    /// The next character after any white space.
    fn peek(&mut self) -> Option<char> {
        self.offset = self.text.len() - self.rest().trim_start_matches(SPACE).len();
        self.rest().chars().next()
    }

    fn consume(&mut self, character: char) -> bool {
        let found = self.peek() == Some(character);
        self.offset += if found { character.len_utf8() } else { 0 };
        found
    }

    fn copy(&self, bytes: Range<usize>, to: &mut Snippet) {
        to.append(self.text, bytes, self.parent);
    }

    /// Reads up to one of `delimiters`, removing one level of `\x` and `'…'` and any surrounding white space.
    fn read_token(&mut self, delimiters: &[char]) -> Snippet {
        self.peek();
        let mut token = Snippet::empty_at(self.source_offset(self.offset));
        loop {
            let start = self.offset;
            let rest = self.rest();
            let plain_length = rest.find(|c| c == '\\' || c == '\'' || delimiters.contains(&c)).unwrap_or(rest.len());
            let mut special = rest[plain_length..].chars();
            let after = start + plain_length + 1;
            let (literal, closing) = match (special.next(), special.clone().next()) {
                (Some('\\'), Some(escaped)) => (after..after + escaped.len_utf8(), 0),
                (Some('\\'), None) => (after - 1..after, 0),
                (Some('\''), _) => {
                    special.as_str().find('\'').map_or((after..self.text.len(), 0), |n| (after..after + n, 1))
                }
                _ => {
                    self.copy(start..start + rest[..plain_length].trim_end_matches(SPACE).len(), &mut token);
                    self.offset += plain_length;
                    return token;
                }
            };
            self.offset = literal.end + closing;
            self.missing_terminator = match &rest[plain_length..=plain_length] {
                "'" if closing == 0 => "'",
                "\\" if literal.start < after => "\\",
                _ => "",
            };
            self.copy(start..start + plain_length, &mut token);
            self.copy(literal, &mut token);
        }
    }

    /// Reads `key=`, if that is what comes next. `==` belongs to a formula.
    fn read_key(&mut self) -> Option<Snippet> {
        self.peek();
        let after = self.rest().trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-./".contains(c));
        let value = after.trim_start_matches(SPACE).strip_prefix('=').filter(|value| !value.starts_with('='))?;
        let mut key = Snippet::empty_at(self.source_offset(self.offset));
        self.copy(self.offset..self.text.len() - after.len(), &mut key);
        self.offset = self.text.len() - value.len();
        Some(key)
    }

    fn read_labels(&mut self) -> Result<Vec<Snippet>> {
        let mut labels = Vec::new();
        while self.consume('[') {
            let start = self.offset - 1;
            let label = self.read_token(&[']']);
            if !self.consume(']') {
                return Err(Error::text(start..start + 1, "this label has no closing `]`"));
            }
            if label.as_str().is_empty() {
                return Err(Error::text(start..self.offset, "a label cannot be empty"));
            }
            labels.push(label);
        }
        Ok(labels)
    }

    fn read_call(&mut self, separator: Option<(char, usize)>) -> Result<Call> {
        let inputs = self.read_labels()?;
        let instance_name = self.read_token(&['=', ',', ';', '[']);
        if instance_name.as_str().is_empty() {
            let help = "a filter is written `name=options`; `null` does nothing";
            return Err(Error::text(instance_name.span(), "expected a filter's name").with_help(help));
        }
        let start = self.offset;
        let arguments =
            if self.consume('=') { self.read_token(&['[', ']', ',', ';']) } else { Snippet::empty_at(start) };
        let arguments_span = start..self.offset;
        let outputs = self.read_labels()?;
        Ok(Call {
            inputs,
            instance_name,
            arguments,
            arguments_span,
            outputs,
            end: self.offset,
            missing_terminator: self.missing_terminator,
            separator,
        })
    }
}
