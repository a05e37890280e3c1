//! The module file: a shader's source, and its Naga IR as a cache.

use std::convert::Infallible;

use postcard::de_flavors::{Flavor, Slice, UnexpectedEnd};
use serde::{Deserialize, Serialize};

use super::source::parse_shader;
use crate::container::FileKind;
use crate::{Error, ErrorKind, Result};

pub(super) const MODULE_FILE: FileKind =
    FileKind { name: "module file", signature: *b"\x89PJMODL\n", latest_version: 1 };
/// Identifies the layout of the IR that this release reads and writes.
const IR_FORMAT: &str = "naga 31";
/// The stack that decoding may use, which is more than any valid module needs.
const MAX_DECODER_STACK_BYTES: usize = 2 << 20;

/// The contents of a version 1 file, in postcard's encoding. Users' files hold these fields in this order, so they
/// never change.
#[derive(Serialize, Deserialize)]
struct ContentsV1<'a> {
    /// WGSL or SPIR-V.
    source: &'a [u8],
    ir_format: &'a str,
    ir: &'a [u8],
}

pub(super) fn write_file(source: &[u8], ir: &naga::Module) -> Vec<u8> {
    let ir = postcard::to_vec(ir).expect("Naga IR has no fallible serialization");
    let contents = postcard::to_vec(&ContentsV1 { source, ir_format: IR_FORMAT, ir: &ir });
    MODULE_FILE.encode(&contents.expect("bytes have no fallible serialization"))
}

/// Returns a file's IR. IR from another version of Naga is migrated by compiling the source again.
pub(super) fn read_file(file: &[u8]) -> Result<naga::Module> {
    let (_, contents) = MODULE_FILE.decode(file)?;
    let contents: ContentsV1 = postcard::from_bytes(contents).map_err(|error| MODULE_FILE.corruption_error(error))?;
    let ir = if contents.ir_format == IR_FORMAT { decode_ir(contents.ir) } else { parse_shader(contents.source) };
    ir.map_err(|error| MODULE_FILE.corruption_error(error.message()))
}

fn decode_ir(ir: &[u8]) -> Result<naga::Module> {
    let min_remaining_stack = stacker::remaining_stack().map(|bytes| bytes.saturating_sub(MAX_DECODER_STACK_BYTES));
    let input = DepthLimited { input: Slice::new(ir), min_remaining_stack };
    let decoded = naga::Module::deserialize(&mut postcard::Deserializer::from_flavor(input));
    decoded.map_err(|error| Error::new(ErrorKind::File, error.to_string()))
}

/// Reports the end of the input once the decoder has recursed too deeply.
struct DepthLimited<'a> {
    input: Slice<'a>,
    min_remaining_stack: Option<usize>,
}

impl<'a> Flavor<'a> for DepthLimited<'a> {
    type Remainder = &'a [u8];
    type PopError = UnexpectedEnd;
    type FinalizeError = Infallible;

    fn pop(&mut self) -> Result<u8, UnexpectedEnd> {
        if stacker::remaining_stack() < self.min_remaining_stack { Slice::new(&[]).pop() } else { self.input.pop() }
    }

    fn try_take_n(&mut self, count: usize) -> Result<&'a [u8], UnexpectedEnd> {
        self.input.try_take_n(count)
    }

    fn finalize(self) -> Result<&'a [u8], Infallible> {
        self.input.finalize()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;

    fn encode_file(contents: &ContentsV1) -> Vec<u8> {
        MODULE_FILE.encode(&postcard::to_vec(contents).unwrap())
    }

    #[test]
    fn the_ir_format_names_the_naga_in_use() {
        let version = IR_FORMAT.trim_start_matches("naga ");
        assert!(include_str!("../../Cargo.lock").contains(&format!("name = \"naga\"\nversion = \"{version}.")));
    }

    #[test]
    fn ir_from_another_naga_is_compiled_again_from_the_source() {
        let contents = ContentsV1 { source: b"fn one() -> f32 { return 1; }", ir_format: "naga 1", ir: b"unreadable" };
        let module = Module::load(&encode_file(&contents)).unwrap();
        assert_eq!(module.exports()[0].callee.name, "one");
    }

    #[test]
    fn unbounded_nesting_in_stored_ir_is_an_error() {
        let mut ir = parse_shader(b"fn f() { {} }").unwrap();
        let flat = postcard::to_vec(&ir).unwrap();
        let body = &mut ir.functions.iter_mut().next().unwrap().1.body;
        *body = naga::Block::from_vec(vec![naga::Statement::Block(body.clone())]);
        let nested = postcard::to_vec(&ir).unwrap();
        let offset = flat.iter().zip(&nested).position(|(a, b)| a != b).unwrap() - 2;
        let level = &nested[offset..][..nested.len() - flat.len()];
        let ir = [&flat[..offset], &level.repeat(1_000_000), &flat[offset..]].concat();
        let file = encode_file(&ContentsV1 { source: b"", ir_format: IR_FORMAT, ir: &ir });
        assert_eq!(Module::load(&file).unwrap_err().kind(), ErrorKind::File);
    }
}
