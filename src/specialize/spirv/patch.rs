//! Patches Naga's SPIR-V: adds specialization constants, forbids contraction of floating-point arithmetic, and removes
//! layout decorations from types outside buffers, where Vulkan forbids them.

use spirv::{Decoration, Op, StorageClass};

use super::words::{HEADER_WORDS, encode, instructions};
use crate::specialize::ir::Constants;

/// The index of the header word that bounds every id.
pub(super) const ID_BOUND: usize = 3;

/// An array type whose length is a specialization constant.
struct SpecializedArray {
    offset: usize,
    length_type: u32,
    constant_id: u32,
}

pub(super) fn patch_module(mut words: Vec<u32>) -> Vec<u32> {
    let mut new_decorations = Vec::with_capacity(128);
    let mut replaced_words = Vec::new();
    let mut specialized_ids = Vec::new();
    let mut placeholder_lengths = Vec::new();
    let mut arrays = Vec::new();
    let mut layout_decorations = Vec::with_capacity(32);
    let mut type_declarations = Vec::with_capacity(32);
    let mut i32_type = None;
    let mut types_offset = None;
    for (offset, op, operands) in instructions(&words) {
        if let Some(op @ (Op::TypePointer | Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray)) = op {
            type_declarations.push((op, operands));
        }
        match (op, operands) {
            (Some(Op::Decorate), &[ty, decoration, ..]) | (Some(Op::MemberDecorate), &[ty, _, decoration, ..])
                if is_layout(decoration) =>
            {
                layout_decorations.push((ty, offset..offset + 1 + operands.len()));
            }
            (Some(Op::TypeVoid), _) => types_offset = types_offset.or(Some(offset)),
            (Some(Op::TypeInt), &[id, 32, 1]) => i32_type = Some(id),
            (Some(Op::Constant), &[ty, id, value]) if Some(ty) == i32_type => {
                if let Some(constant_id) = Constants::id_of_value(value as i32) {
                    new_decorations.extend(encode(Op::Decorate, &[id, Decoration::SpecId as u32, constant_id]));
                    specialized_ids.push(id);
                    replaced_words.extend((offset..).zip(encode(Op::SpecConstant, &[ty, id, 1])));
                }
            }
            (Some(Op::Constant), &[ty, id, value]) => {
                placeholder_lengths.extend(Constants::id_of_length(value).map(|constant_id| (id, ty, constant_id)));
            }
            (Some(Op::TypeArray), &[_, _, length]) => {
                if let Some(&(_, length_type, constant_id)) = placeholder_lengths.iter().find(|entry| entry.0 == length)
                {
                    arrays.push(SpecializedArray { offset, length_type, constant_id });
                }
            }
            (Some(Op::ConstantComposite), [_, id, parts @ ..])
                if parts.iter().any(|part| specialized_ids.contains(part)) =>
            {
                specialized_ids.push(*id);
                replaced_words.extend((offset..).zip(encode(Op::SpecConstantComposite, operands)));
            }
            (Some(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FNegate | Op::VectorTimesScalar), &[_, id, ..]) => {
                new_decorations.extend(encode(Op::Decorate, &[id, Decoration::NoContraction as u32]));
            }
            _ => {}
        }
    }
    let buffer_types = find_buffer_types(&type_declarations);
    replaced_words.into_iter().for_each(|(offset, word)| words[offset] = word);
    // A length gets a new id, since other code may use the same number.
    for SpecializedArray { offset, length_type, constant_id } in arrays.into_iter().rev() {
        let id = words[ID_BOUND];
        words[ID_BOUND] += 1;
        words[offset + 3] = id;
        words.splice(offset..offset, encode(Op::SpecConstant, &[length_type, id, 1]));
        new_decorations.extend(encode(Op::Decorate, &[id, Decoration::SpecId as u32, constant_id]));
    }

    let (head, tail) = words.split_at(types_offset.expect("Naga declares `void` before all other types"));
    let mut patched = Vec::with_capacity(words.len() + new_decorations.len());
    let mut copied_count = 0;
    for (_, removed) in layout_decorations.into_iter().filter(|(ty, _)| !buffer_types.contains(ty)) {
        patched.extend(&head[copied_count..removed.start]);
        copied_count = removed.end;
    }
    [&head[copied_count..], &new_decorations, tail].into_iter().for_each(|part| patched.extend(part));
    patched
}

/// Removes the zero initializers that Naga gives private variables.
pub(super) fn remove_private_initializers(words: &[u32]) -> Vec<u32> {
    let mut output = words[..HEADER_WORDS].to_vec();
    for (offset, op, operands) in instructions(words) {
        match (op, operands) {
            (Some(Op::Variable), &[ty, id, class, _]) if class == StorageClass::Private as u32 => {
                output.extend(encode(Op::Variable, &[ty, id, class]));
            }
            _ => output.extend(&words[offset..=offset + operands.len()]),
        }
    }
    output
}

fn is_layout(decoration: u32) -> bool {
    use Decoration::{ArrayStride, ColMajor, MatrixStride, Offset};
    [ArrayStride, Offset, MatrixStride, ColMajor].map(|layout| layout as u32).contains(&decoration)
}

/// The types that uniform blocks and storage buffers contain, given the pointer, structure and array declarations.
fn find_buffer_types(declarations: &[(Op, &[u32])]) -> Vec<u32> {
    let is_buffer = |class| [StorageClass::Uniform as u32, StorageClass::StorageBuffer as u32].contains(&class);
    let mut types = Vec::with_capacity(32);
    for &declaration in declarations.iter().rev() {
        match declaration {
            (Op::TypePointer, &[_, class, ty]) => types.extend(is_buffer(class).then_some(ty)),
            (_, [id, parts @ ..]) if types.contains(id) => types.extend(parts),
            _ => {}
        }
    }
    types
}
