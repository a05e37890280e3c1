//! The lexer. White space is removed first, as in FFmpeg; it matters only after the keyword `let`.

use std::f64::consts::LOG2_10;
use std::ops::Range;

use crate::text::Snippet;
use crate::{Error, ErrorKind, Result, limits};

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 20] =
    ["(", ")", ",", "*", "+", "-", "/", ";", "^", "%", "<=", ">=", "==", "!=", "&&", "||", "<", ">", "!", "="];

/// SI prefixes, with their power of ten as an exponent and as a number.
const PREFIXES: [(u8, i32, f64); 20] = [
    (b'y', -24, 1e-24),
    (b'z', -21, 1e-21),
    (b'a', -18, 1e-18),
    (b'f', -15, 1e-15),
    (b'p', -12, 1e-12),
    (b'n', -9, 1e-9),
    (b'u', -6, 1e-6),
    (b'm', -3, 1e-3),
    (b'c', -2, 1e-2),
    (b'd', -1, 1e-1),
    (b'h', 2, 1e2),
    (b'k', 3, 1e3),
    (b'K', 3, 1e3),
    (b'M', 6, 1e6),
    (b'G', 9, 1e9),
    (b'T', 12, 1e12),
    (b'P', 15, 1e15),
    (b'E', 18, 1e18),
    (b'Z', 21, 1e21),
    (b'Y', 24, 1e24),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Name,
    /// `$name`
    Parameter,
    /// `.xyz`
    Swizzle,
    Let,
    Symbol(&'static str),
}

/// A formula's text without white space, and its tokens with their byte ranges in that text.
pub(super) struct Tokens {
    pub text: Snippet,
    pub tokens: Vec<Token>,
    pub ranges: Vec<Range<usize>>,
}

/// A token at the start of the remaining text.
struct Scanned {
    token: Token,
    length: usize,
    /// Whether its value includes the preceding minus sign, as in `-20dB`.
    includes_minus: bool,
}

/// An invalid token at the start of the remaining text.
struct ScanError {
    length: usize,
    message: String,
    help: String,
}

/// The symbol that is spelled `text`.
pub(super) fn find_symbol(text: &str) -> Option<&'static str> {
    SYMBOLS.into_iter().find(|&symbol| symbol == text)
}

pub(super) fn lex(source: &Snippet) -> Result<Tokens> {
    if source.as_str().len() > limits::TEXT_BYTES {
        let message = format!("the formula is longer than {} bytes", limits::TEXT_BYTES);
        return Err(Error::new(ErrorKind::Limit, message));
    }
    let (text, gaps) = strip_white_space(source);
    let mut tokens = Vec::with_capacity(32);
    let mut ranges = Vec::with_capacity(32);
    let mut offset = 0;
    while offset < text.as_str().len() {
        let rest = &text.as_str()[offset..];
        let starts_statement = matches!(tokens.last(), None | Some(Token::Symbol(";" | "(" | ",")));
        let scanned = if starts_statement && rest.starts_with("let") && gaps.binary_search(&(offset + 3)).is_ok() {
            Scanned { token: Token::Let, length: 3, includes_minus: false }
        } else {
            let follows_minus = tokens.last() == Some(&Token::Symbol("-"));
            scan_token(rest, follows_minus).map_err(|ScanError { length, message, help }| {
                Error::text(text.source_span(offset..offset + length), message).with_help(help)
            })?
        };
        if scanned.includes_minus
            && let Some(minus) = tokens.last_mut()
        {
            *minus = Token::Symbol("+");
        }
        tokens.push(scanned.token);
        ranges.push(offset..offset + scanned.length);
        offset += scanned.length;
    }
    Ok(Tokens { text, tokens, ranges })
}

/// Returns the text without white space, and the offsets in that text where white space was removed.
fn strip_white_space(source: &Snippet) -> (Snippet, Vec<usize>) {
    if !source.as_str().contains(char::is_whitespace) {
        return (source.clone(), Vec::new());
    }
    let mut text = Snippet::empty_at(source.span().start);
    let mut gaps = Vec::new();
    for (offset, character) in source.as_str().char_indices() {
        if character.is_whitespace() {
            gaps.push(text.as_str().len());
        } else {
            text.push(character, source.source_span(offset..offset + 1).start);
        }
    }
    (text, gaps)
}

fn count_leading_bytes(text: &str, predicate: impl Fn(&u8) -> bool) -> usize {
    text.bytes().take_while(predicate).count()
}

fn word_length(text: &str) -> usize {
    count_leading_bytes(text, |&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Scans the first token of `text`.
fn scan_token(text: &str, follows_minus: bool) -> Result<Scanned, ScanError> {
    let first = text.chars().next().unwrap_or_default();
    let after = &text[first.len_utf8()..];
    let (token, length) = match first {
        '.' if after.starts_with(|next: char| next.is_ascii_alphabetic()) => (Token::Swizzle, 1 + word_length(after)),
        '0'..='9' | '.' => return scan_number(text, follows_minus),
        '$' if word_length(after) > 0 => (Token::Parameter, 1 + word_length(after)),
        'a'..='z' | 'A'..='Z' | '_' => match &text[..word_length(text)] {
            name if ["inf", "infinity", "nan"].iter().any(|number| name.eq_ignore_ascii_case(number)) => {
                (Token::Number(if name.eq_ignore_ascii_case("nan") { f64::NAN } else { f64::INFINITY }), name.len())
            }
            name => (Token::Name, name.len()),
        },
        _ => {
            let help = match first {
                '&' | '|' => "use `&&` and `||` for conditions, `bitand` and `bitor` for bits",
                '?' | ':' => "a conditional is written `if(condition, a, b)`",
                '"' | '‘' | '’' | '“' | '”' => "quote a formula with ASCII single quotes: '...'",
                '\\' => "inside quotes a comma needs no backslash",
                '−' | '–' | '×' | '÷' => "the operators are the ASCII `-`, `*` and `/`",
                _ => "a formula consists of numbers, names, operators and parentheses",
            };
            let unexpected = || ScanError {
                length: first.len_utf8(),
                message: format!("unexpected `{}`", first.escape_debug()),
                help: help.into(),
            };
            let symbol = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)).ok_or_else(unexpected)?;
            (Token::Symbol(symbol), symbol.len())
        }
    };
    Ok(Scanned { token, length, includes_minus: false })
}

/// Scans a literal and its suffixes: `dB` or an SI prefix with an optional `i`, then an optional `B`.
fn scan_number(text: &str, follows_minus: bool) -> Result<Scanned, ScanError> {
    let (parsed, digits) = scan_literal(text);
    let mut value = parsed.unwrap_or_default();
    let mut rest = &text[digits..];
    let decibels = rest.starts_with("dB");
    if decibels {
        value = (LOG2_10 * (if follows_minus { -value } else { value } / 20.0)).exp2();
        rest = &rest[2..];
    } else if let Some(&(_, exponent, power)) = PREFIXES.iter().find(|prefix| rest.bytes().next() == Some(prefix.0)) {
        let binary = rest[1..].starts_with('i');
        value *= match exponent % 3 {
            _ if !binary => power,
            0 => 1024f64.powi(exponent / 3),
            _ => 1024f64.powi(exponent).cbrt(),
        };
        rest = &rest[1 + usize::from(binary)..];
    }
    if let Some(after) = rest.strip_prefix('B') {
        value *= 8.0;
        rest = after;
    }
    if parsed.is_none() || word_length(rest) > 0 {
        let (number, name) = text[..digits + word_length(&text[digits..])].split_at(digits);
        let help = if name.is_empty() {
            "a number needs a digit".into()
        } else {
            format!("to multiply, write `{number}*{name}`")
        };
        return Err(ScanError {
            length: digits + name.len(),
            message: format!("`{number}{name}` is not a number"),
            help,
        });
    }
    Ok(Scanned {
        token: Token::Number(value),
        length: text.len() - rest.len(),
        includes_minus: decibels && follows_minus,
    })
}

/// A decimal or hexadecimal literal, and its length.
fn scan_literal(text: &str) -> (Option<f64>, usize) {
    let hexadecimal = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or_default();
    if let digits @ 1.. = count_leading_bytes(hexadecimal, u8::is_ascii_hexdigit) {
        return (Some(u64::from_str_radix(&hexadecimal[..digits], 16).unwrap_or(u64::MAX) as f64), 2 + digits);
    }
    let skip_digits = |start: usize| start + count_leading_bytes(&text[start..], u8::is_ascii_digit);
    let mut end = skip_digits(0);
    if text[end..].starts_with('.') {
        end = skip_digits(end + 1);
    }
    if text[end..].starts_with(['e', 'E']) {
        let exponent = end + 1 + usize::from(text[end + 1..].starts_with(['+', '-']));
        end = Some(skip_digits(exponent)).filter(|&after| after > exponent).unwrap_or(end);
    }
    (text[..end].parse().ok(), end)
}
