//! Converts a kernel's read-only storage buffers to uniform texel buffers, which Naga cannot write.

use std::collections::HashSet;

use spirv::{Capability, Decoration, Dim, ImageFormat, Op, StorageClass};

use super::patch::ID_BOUND;
use super::words::{HEADER_WORDS, encode, instructions};

/// Naga reads a word with three instructions: a pointer to the array, a pointer to the word, and a load. They become an
/// image load, a fetch and an extraction, with the same result ids.
pub(crate) fn convert_to_texel_buffers(words: &[u32]) -> Vec<u32> {
    let is_read_only = |decoration| decoration == Decoration::NonWritable as u32;
    let mut variables = Vec::new();
    let mut word_type = None;
    let mut texel_type = None;
    for (_, op, operands) in instructions(words) {
        match (op, operands) {
            (Some(Op::Decorate), &[id, decoration]) if is_read_only(decoration) => variables.push(id),
            (Some(Op::TypeInt), &[id, 32, 1]) => word_type = Some(id),
            (Some(Op::TypeVector), &[id, component, 4]) if Some(component) == word_type => texel_type = Some(id),
            _ => {}
        }
    }
    let Some(word_type) = word_type.filter(|_| !variables.is_empty()) else { return words.to_vec() };
    let [image_type, pointer_type, last_id] = [0, 1, 2].map(|index| words[ID_BOUND] + index);
    let texel_type = texel_type.unwrap_or(last_id);
    let class = StorageClass::UniformConstant as u32;

    let mut output = words[..HEADER_WORDS].to_vec();
    output[ID_BOUND] = last_id + 1;
    output.extend(encode(Op::Capability, &[Capability::SampledBuffer as u32]));
    let mut images = Vec::new();
    let mut texels = HashSet::<_, ahash::RandomState>::default();
    for (offset, op, operands) in instructions(words) {
        match (op, operands) {
            (Some(Op::Decorate), &[_, decoration]) if is_read_only(decoration) => {}
            (Some(Op::TypeInt), &[id, ..]) if id == word_type => {
                let image = [image_type, word_type, Dim::DimBuffer as u32, 0, 0, 0, 1, ImageFormat::Unknown as u32];
                output.extend(encode(Op::TypeInt, operands));
                output.extend(encode(Op::TypeVector, &[texel_type, word_type, 4]));
                output.extend(encode(Op::TypeImage, &image));
                output.extend(encode(Op::TypePointer, &[pointer_type, class, image_type]));
            }
            (Some(Op::TypeVector), &[id, ..]) if id == texel_type => {}
            (Some(Op::Variable), &[_, id, _]) if variables.contains(&id) => {
                output.extend(encode(Op::Variable, &[pointer_type, id, class]));
            }
            (Some(Op::AccessChain), &[_, id, base, _]) if variables.contains(&base) => {
                images.push(id);
                output.extend(encode(Op::Load, &[image_type, id, base]));
            }
            (Some(Op::AccessChain), &[_, id, base, index]) if images.contains(&base) => {
                texels.insert(id);
                output.extend(encode(Op::ImageFetch, &[texel_type, id, base, index]));
            }
            (Some(Op::Load), &[ty, id, pointer]) if texels.contains(&pointer) => {
                output.extend(encode(Op::CompositeExtract, &[ty, id, pointer, 0]));
            }
            _ => output.extend(&words[offset..=offset + operands.len()]),
        }
    }
    output
}
