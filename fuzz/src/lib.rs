//! Helpers that the fuzz targets share.
//!
//! Input: arbitrary bytes from libFuzzer, which each target reads as a formula, a graph, a module or a bundle.
//!
//! Output: none. A panic is a finding.
//!
//! Invariants that the targets check:
//! - No input causes a panic or an `ErrorKind::Internal` error.
//! - An error's span lies within the text, on character boundaries.
//! - A formula that is accepted compiles to valid SPIR-V.

use pixjit::{ErrorKind, Picture, PixelFormat, Rational, Result, Stream};

/// Describes `count` small input streams of `format`.
pub fn make_streams(format: PixelFormat, count: usize) -> Vec<Stream> {
    vec![Stream::new(Picture::new(format, 22, 10), Rational::new(25, 1)); count]
}

/// Returns the value if `text` was accepted. Asserts that an error is not internal, and that its span is in `text`.
pub fn check_result<T>(text: &str, result: Result<T>) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error,
    };
    assert_ne!(error.kind(), ErrorKind::Internal, "{text}: {error}");
    assert!(error.span().is_none_or(|span| text.get(span).is_some()), "{text}: {error} is at {:?}", error.span());
    None
}

/// Returns `file` with a recomputed checksum, so that the reader goes on to parse its contents.
pub fn fix_checksum(file: &[u8]) -> Vec<u8> {
    let Some((header, contents)) = file.split_at_checked(16) else { return file.into() };
    [&header[..12], &crc32fast::hash(contents).to_le_bytes(), contents].concat()
}
