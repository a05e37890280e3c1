//! Reading and editing SPIR-V words, which needs no compiler.

use std::sync::LazyLock;

use spirv::Op;

pub(crate) const HEADER_WORDS: usize = 5;

/// The offset, opcode and operands of each instruction of a module, up to the first truncated one.
pub(crate) fn instructions(words: &[u32]) -> impl Iterator<Item = (usize, Option<Op>, &[u32])> {
    // `Op::from_u32` tries one range after another, which is slow for the hundreds of core opcodes.
    static CORE: LazyLock<[Option<Op>; 512]> = LazyLock::new(|| std::array::from_fn(|code| Op::from_u32(code as u32)));
    let core = &*CORE;
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let offset = next;
        let first = *words.get(offset)?;
        next += (first >> 16) as usize;
        let op = core.get(first as u16 as usize).copied().unwrap_or_else(|| Op::from_u32(first & 0xFFFF));
        Some((offset, op, words.get(offset + 1..next)?))
    })
}

/// Whether the words are a header followed by complete instructions.
pub(crate) fn is_well_formed(words: &[u32]) -> bool {
    let end = instructions(words).last().map(|(offset, _, operands)| offset + 1 + operands.len());
    words.first() == Some(&spirv::MAGIC_NUMBER) && end == Some(words.len())
}

/// The widths of a module's float types.
pub(crate) fn float_widths(words: &[u32]) -> impl Iterator<Item = u32> {
    let declarations = instructions(words).take_while(|&(_, op, _)| op != Some(Op::Function));
    declarations.filter(|&(_, op, _)| op == Some(Op::TypeFloat)).filter_map(|(.., operands)| operands.get(1).copied())
}

pub(crate) fn encode(op: Op, operands: &[u32]) -> impl Iterator<Item = u32> {
    [(1 + operands.len() as u32) << 16 | op as u32].into_iter().chain(operands.iter().copied())
}

/// The float controls that a device supports.
#[cfg(feature = "runtime")]
#[derive(Clone, Copy)]
pub(crate) struct FloatControls {
    /// `shaderSignedZeroInfNanPreserveFloat32`.
    pub preserve_f32: bool,
    /// `shaderSignedZeroInfNanPreserveFloat64`.
    pub preserve_f64: bool,
    /// `shaderDenormPreserveFloat64`.
    pub subnormal_f64: bool,
}

#[cfg(feature = "runtime")]
impl FloatControls {
    /// Makes a kernel request the supported controls for the float widths that it uses.
    pub fn apply(self, mut words: Vec<u32>) -> Vec<u32> {
        use spirv::{Capability, ExecutionMode};

        let mode = instructions(&words).find(|&(_, op, _)| op == Some(Op::ExecutionMode));
        let Some((modes_start, _, &[entry, ..])) = mode else { return words };
        let specials = (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve);
        let subnormals = (Capability::DenormPreserve, ExecutionMode::DenormPreserve);
        let controls = [
            (self.preserve_f32, 32, specials),
            (self.preserve_f64, 64, specials),
            (self.subnormal_f64, 64, subnormals),
        ];
        let widths = Vec::from_iter(float_widths(&words));
        let mut capabilities = Vec::new();
        let mut modes = Vec::new();
        for (supported, width, (capability, mode)) in controls {
            if supported && widths.contains(&width) {
                capabilities.extend(encode(Op::Capability, &[capability as u32]));
                modes.extend(encode(Op::ExecutionMode, &[entry, mode as u32, width]));
            }
        }
        words.splice(modes_start..modes_start, modes);
        words.splice(HEADER_WORDS..HEADER_WORDS, capabilities);
        words
    }
}
