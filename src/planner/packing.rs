//! Loads and stores the samples of any pixel format as plain little-endian elements.
//!
//! Byte order, bit fields and binary16 are expressions around those loads and stores, so no back end handles them.

use smallvec::SmallVec;

use super::{Image, Planner, Size, binary16};
use crate::expr::{Bounds, Instruction, Op, Type, Value};
use crate::plan::{BufferId, Field, Store, View};
use crate::{Picture, PixelFormat};

impl<'d> Planner<'d> {
    /// Loads `component` at the position being computed, from the `buffer` that holds its plane.
    pub(super) fn load_component(&self, picture: &Picture, component: usize, buffer: BufferId) -> Value<'d> {
        let format = picture.format;
        let size = picture.component_size(component);
        if !is_encoded(format) {
            return self.load_element(buffer, Field::new(format, component), size);
        }
        let word = list_word_fields(format, component)
            .map(|(shift, field)| self.load_element(buffer, field, size) << shift)
            .reduce(|low, high| low | high)
            .expect("a word has an element");
        let shifted = convert_byte_order(word, format) >> format.stored_components()[component].shift as i32;
        match format {
            _ if format.is_binary16() => binary16::decode(shifted),
            _ if format.has_bit_fields() => shifted & format.component_peak(component) as i32,
            _ => shifted,
        }
    }

    fn load_element(&self, buffer: BufferId, field: Field, size: Size) -> Value<'d> {
        let bounds = match field.ty() {
            Type::F32 => Bounds::of_type(Type::F32),
            _ => Bounds::integers(0.0, field.mask().into()),
        };
        let immediate = self.view_immediate(View::Component { buffer, field, size }, false);
        self.dag.intern(Instruction::new(Op::Sample, field.ty(), &[self.x().id, self.y().id], immediate), bounds)
    }
}

/// Builds the stores that write `plane` of `image` to `buffer`, one for each element.
pub(super) fn build_stores(image: &Image, plane: usize, buffer: BufferId) -> SmallVec<Store, 4> {
    let format = image.picture.format;
    let layouts = format.stored_components();
    let components: SmallVec<_, 4> = components_in_plane(format, plane).collect();
    let mut stores = SmallVec::new();
    // Components with the same offset are the bit fields of one word.
    for word_components in components.chunk_by(|&a, &b| layouts[a].offset == layouts[b].offset) {
        let first = word_components[0];
        let size = image.picture.component_size(first);
        let mut store =
            |field, value: Value| stores.push(Store { view: View::Component { buffer, field, size }, value: value.id });
        if !is_encoded(format) {
            store(Field::new(format, first), image.components[first]);
            continue;
        }
        let word = word_components
            .iter()
            .map(|&index| {
                let sample = image.components[index];
                let bits = if format.is_binary16() { binary16::encode(sample) } else { sample.cast(Type::I32) };
                bits << layouts[index].shift as i32
            })
            .reduce(|word, bits| word | bits)
            .expect("a word has a component");
        let word = convert_byte_order(word, format);
        list_word_fields(format, first).for_each(|(shift, field)| store(field, (word >> shift) & field.mask()));
    }
    stores
}

/// The indices of the components that `plane` holds, including padding.
pub(super) fn components_in_plane(format: PixelFormat, plane: usize) -> impl Iterator<Item = usize> {
    let components = format.stored_components();
    (0..components.len()).filter(move |&index| components[index].plane == plane)
}

/// Whether a sample of `format` differs from the element that a back end loads.
fn is_encoded(format: PixelFormat) -> bool {
    format.is_big_endian() || format.has_bit_fields() || format.is_binary16()
}

/// Lists the 16-bit elements of the word that holds `component`, each with its shift in that word. A 32-bit word is
/// two elements because a 32-bit element is a float, whose bits a device need not preserve.
fn list_word_fields(format: PixelFormat, component: usize) -> impl Iterator<Item = (i32, Field)> {
    let Field { step, offset, .. } = Field::new(format, component);
    let byte_offsets = (0..format.sample_bytes() as i32).step_by(2);
    byte_offsets.map(move |byte| (8 * byte, Field { step, offset: offset + byte, shift: 0, bit_count: 16 }))
}

/// Swaps the bytes of a 16-bit `word` if `format` is big-endian.
fn convert_byte_order(word: Value, format: PixelFormat) -> Value {
    if format.is_big_endian() { ((word >> 8) & 0xFF) | ((word & 0xFF) << 8) } else { word }
}
