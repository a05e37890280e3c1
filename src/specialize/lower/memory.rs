//! The layout of buffers as 32-bit words, and the loads and stores that access them.

use smallvec::SmallVec;

use super::{DeviceProfile, Lowering};
use crate::Picture;
use crate::expr::{Bounds, Immediate, Instruction, Op, Type, Value};
use crate::plan::{Buffer, BufferId, Field, Layout, Role, View};
use crate::specialize::{Binding, BufferRole, WordBuffer};

/// The base-2 logarithm of the number of words in a descriptor's window.
const WINDOW_SHIFT: i32 = Binding::WINDOW_BYTES.ilog2() as i32 - 2;
/// The tag of the first buffer's stride, after those of sizes and extents.
const FIRST_STRIDE_TAG: u32 = 4;

/// Whether each row of a buffer's tables holds the first column of every group of four, then the second, and so on.
/// Adjacent invocations of a GPU then load adjacent words.
fn is_deinterleaved(layout: &Layout, profile: DeviceProfile) -> bool {
    matches!(layout, Layout::Tables { is_indexed_by_column: true, .. }) && !profile.is_software
}

/// Each row of a set of tables takes one row of the buffer for each word of each table.
pub(super) fn lay_out_buffer(buffer: &Buffer, profile: DeviceProfile) -> WordBuffer {
    let role = match buffer.role {
        Role::Input { input, plane } => BufferRole::Input { input, plane },
        Role::Transient => BufferRole::Transient,
        Role::Persistent => BufferRole::Persistent,
    };
    match buffer.layout {
        Layout::Plane { format, size, plane } => {
            let picture = Picture::new(format, size.0, size.1);
            let (row_bytes, row_count) = picture.plane_size(plane);
            let components = format.components().iter().enumerate().filter(|(_, component)| component.plane == plane);
            let padded =
                components.map(|(index, layout)| picture.component_size(index).0.next_multiple_of(4) * layout.step);
            let padded_row_bytes = padded.max().unwrap_or(0) as usize;
            let stride = picture.pooled_stride(plane);
            WordBuffer { role, row_bytes, padded_row_bytes, stride, row_count, is_streamed: false }
        }
        Layout::Tables { size: (width, height), ref types, .. } => {
            let alignment = if is_deinterleaved(&buffer.layout, profile) { 128 } else { 16 };
            let stride = 4 * width.next_multiple_of(alignment) as usize;
            let row_count = count_words(types) * height as usize;
            WordBuffer {
                role,
                row_bytes: 4 * width as usize,
                padded_row_bytes: stride,
                stride,
                row_count,
                is_streamed: false,
            }
        }
    }
}

fn count_words(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.word_count()).sum()
}

/// The index in its row of the word that holds a column's sample, and the sample's lowest bit in that word.
pub(super) fn locate_sample(field: Field, x: Value) -> (Value, Value) {
    let byte = x * field.step + field.offset;
    (byte >> 2, ((byte & 3) << 3) + field.shift)
}

/// An access to one descriptor window of a buffer.
struct WindowAccess<'d> {
    immediate: Immediate,
    /// Whether the word is in this window.
    is_inside: Value<'d>,
    /// Its index there, or 0.
    index: Value<'d>,
}

impl<'d> Lowering<'d> {
    /// Loads the value of type `ty` at a position in a view.
    pub(super) fn load(&self, view: View, ty: Type, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        match view {
            View::Component { buffer, field, .. } => {
                let (word, bit) = locate_sample(field, x);
                let word = self.load_word(buffer, self.word_index(buffer, word, y));
                if ty == Type::F32 { word.bits_as_f32() } else { (word >> bit) & field.mask() }
            }
            View::Table { buffer, index } => Value::from_words(
                ty,
                (0..).map(|word| self.load_word(buffer, self.table_index(buffer, index, word, x, y))),
            ),
        }
    }

    /// The effects that store an entry of a table.
    pub(super) fn store_table_entry(&self, view: View, [x, y]: [Value<'d>; 2], value: Value<'d>) -> Vec<Value<'d>> {
        let View::Table { buffer, index } = view else { unreachable!("a pass stores only tables or only components") };
        let store = |(word, bits)| self.store_word(buffer, self.table_index(buffer, index, word, x, y), bits);
        value.to_words().into_iter().enumerate().flat_map(store).collect()
    }

    /// The index in its buffer of one word of a table's entry.
    fn table_index(&self, buffer: BufferId, table: usize, word: usize, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        let layout = &self.program.buffers[buffer].layout;
        let Layout::Tables { types, .. } = layout else { unreachable!("the view is of a table") };
        let column =
            if is_deinterleaved(layout, self.profile) { (x & 3) * self.quarter_stride(buffer) + (x >> 2) } else { x };
        self.word_index(buffer, column, y * count_words(types) as i32 + (count_words(&types[..table]) + word) as i32)
    }

    /// A quarter of the stride in words. Multiplying it by four shows drivers that they may widen loads.
    fn quarter_stride(&self, buffer: BufferId) -> Value<'d> {
        let bytes = match self.buffers[buffer] {
            WordBuffer { role: BufferRole::Persistent, stride, .. } => {
                self.dag.tagged_length(stride as u32, FIRST_STRIDE_TAG + buffer as u32)
            }
            _ => {
                let index = Immediate::Index((self.program.inputs.len() + buffer) as u32);
                let bounds = Bounds::integers(0.0, i32::MAX.into());
                self.dag.intern(Instruction::new(Op::Input, Type::F64, &[], index), bounds).cast(Type::I32)
            }
        };
        bytes >> 4
    }

    /// The index in its buffer of a word of a row.
    pub(super) fn word_index(&self, buffer: BufferId, word: Value<'d>, row: Value<'d>) -> Value<'d> {
        if row.as_constant() == Some(0.0) { word } else { ((row * self.quarter_stride(buffer)) << 2) + word }
    }

    /// The number of descriptors that bind a buffer.
    pub(super) fn window_count(&self, buffer: BufferId) -> u32 {
        let bytes = self.buffers.get(buffer).map_or(0, |buffer| buffer.stride * buffer.row_count);
        if bytes <= self.profile.max_binding_bytes as usize { 1 } else { bytes.div_ceil(Binding::WINDOW_BYTES) as u32 }
    }

    fn access_windows(&self, buffer: BufferId, index: Value<'d>) -> SmallVec<WindowAccess<'d>, 1> {
        let window_count = self.window_count(buffer);
        let access = |window: u32| {
            let immediate = Immediate::Window { buffer: buffer as u32, window };
            if window_count == 1 {
                return WindowAccess { immediate, is_inside: self.dag.boolean(true), index };
            }
            let is_inside = (index >> WINDOW_SHIFT).equals(window as i32);
            WindowAccess { immediate, is_inside, index: is_inside.select(index & ((1 << WINDOW_SHIFT) - 1), 0) }
        };
        (0..window_count).map(access).collect()
    }

    fn load_word(&self, buffer: BufferId, index: Value<'d>) -> Value<'d> {
        let load = |access: &WindowAccess| {
            let instruction = Instruction::new(Op::Load, Type::I32, &[access.index.id], access.immediate);
            self.dag.intern(instruction, Bounds::of_type(Type::I32))
        };
        let accesses = self.access_windows(buffer, index);
        accesses[1..].iter().fold(load(&accesses[0]), |other, access| access.is_inside.select(load(access), other))
    }

    /// The effects that store a word.
    pub(super) fn store_word(
        &self,
        buffer: BufferId,
        index: Value<'d>,
        word: Value<'d>,
    ) -> impl Iterator<Item = Value<'d>> + use<'d> {
        self.access_windows(buffer, index).into_iter().map(move |WindowAccess { immediate, is_inside, index }| {
            let instruction = Instruction::new(Op::Store, Type::Bool, &[index.id, word.id, is_inside.id], immediate);
            word.dag.intern(instruction, Bounds::of_type(Type::Bool))
        })
    }
}
