//! Parses users' source files.

use naga::front::{spv, wgsl};

use crate::{Error, ErrorKind, Result, limits};

pub(super) fn is_spirv(source: &[u8]) -> bool {
    source.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes())
}

pub(super) fn decode_text(contents: &[u8]) -> Result<&str> {
    if contents.len() > limits::TEXT_BYTES {
        return Err(Error::new(ErrorKind::Limit, format!("the text is longer than {} bytes", limits::TEXT_BYTES)));
    }
    str::from_utf8(contents).map_err(|_| Error::new(ErrorKind::File, "this is not UTF-8 text, SPIR-V or a module file"))
}

/// Parses SPIR-V or WGSL.
pub(super) fn parse_shader(source: &[u8]) -> Result<naga::Module> {
    if is_spirv(source) {
        let to_error = |error| Error::new(ErrorKind::File, format!("cannot read the SPIR-V: {error}"));
        return spv::parse_u8_slice(source, &spv::Options::default()).map_err(to_error);
    }
    // Replacing a byte order mark with three spaces preserves the offsets.
    wgsl::parse_str(&decode_text(source)?.replacen('\u{feff}', "   ", 1)).map_err(|cause| {
        let span = cause.labels().find_map(|(span, _)| span.to_range());
        let error = span.into_iter().fold(Error::new(ErrorKind::Text, cause.message()), Error::at);
        cause.notes().take(1).fold(error, Error::with_help)
    })
}
