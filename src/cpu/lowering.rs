//! The context in which a program's passes become row functions.

use std::cell::{Cell, RefCell};

use super::kernel::Element;
use super::memory::ALIGNMENT;
use super::row::RowFunction;
use crate::Picture;
use crate::backend::PlaneSize;
use crate::expr::{Bounds, Dag, Dependencies, Immediate, Instruction, Interner, Op, Type, Value, ValueId};
use crate::plan::{BufferId, Edge, Layout, Load, Pass, Program, Role, Size, View};

/// The index of the first argument that a row function has, above those of any plan.
const FIRST_ARGUMENT: usize = 1 << 24;

/// How a buffer is stored.
pub(super) struct BufferLayout {
    pub role: Role,
    pub size: PlaneSize,
    /// The stride of pooled memory.
    pub stride: usize,
    /// For each table, its offset in a row and the size of its elements.
    tables: Vec<(usize, usize)>,
}

/// Elements at a constant distance in each row of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Array {
    pub buffer: BufferId,
    /// In bytes, like `step` and `element_size`.
    pub offset: usize,
    pub step: usize,
    pub element_size: usize,
    /// The number of elements in a row.
    pub width: usize,
    pub height: usize,
}

pub(super) struct Lowering<'d> {
    pub dag: &'d Dag,
    pub program: &'d Program,
    pub layouts: Vec<BufferLayout>,
    /// The values that the host evaluates once for each frame.
    pub uniforms: RefCell<Interner<ValueId>>,
    pub functions: RefCell<Vec<RowFunction>>,
    /// What each lowered load reads. Row functions share the DAG, so they must agree on these indices.
    pub arrays: RefCell<Interner<Array>>,
    argument_count: Cell<usize>,
}

/// Returns a program's DAG and passes. Machine code is cheap to generate, so the user's numbers become constants.
pub(super) fn import_passes(program: &Program) -> (Dag, Vec<Pass>) {
    let mut expressions = program.expressions.clone();
    for node in expressions.nodes.iter_mut().filter(|node| node.instruction.op == Op::Size) {
        node.instruction.op = Op::Literal;
    }
    let dag = Dag::import(&expressions, 256);
    let mut passes = program.passes.clone();
    let mut roots: Vec<_> = passes.iter_mut().flat_map(Pass::roots_mut).collect();
    let values: Vec<_> = roots.iter().map(|root| dag.value(**root)).collect();
    let folded = dag.rewrite(&values, Dependencies::LITERAL, |old, _| Some(dag.constant(old.ty(), old.as_number()?)));
    roots.iter_mut().zip(folded).for_each(|(root, value)| **root = value.id);
    (dag, passes)
}

fn lay_out_buffer(program: &Program, id: BufferId, table_bounds: &[Vec<Option<Bounds>>]) -> BufferLayout {
    let role = program.buffers[id].role;
    match program.buffers[id].layout {
        Layout::Plane { format, size, plane } => {
            let picture = Picture::new(format, size.0, size.1);
            BufferLayout {
                role,
                size: picture.plane_size(plane),
                stride: picture.pooled_stride(plane),
                tables: Vec::new(),
            }
        }
        Layout::Tables { size: (width, height), ref types, .. } => {
            let mut stride = 0;
            let add_table = |(&ty, bounds): (&Type, &Option<Bounds>)| {
                let table = (stride, Element::new(ty, bounds.unwrap_or(Bounds::of_type(ty))).size);
                stride += (table.1 * width as usize).next_multiple_of(ALIGNMENT);
                table
            };
            let tables = types.iter().zip(&table_bounds[id]).map(add_table).collect();
            BufferLayout { role, size: (stride, height as usize), stride, tables }
        }
    }
}

impl<'d> Lowering<'d> {
    pub fn new(dag: &'d Dag, program: &'d Program) -> Self {
        let count_tables = |layout: &Layout| if let Layout::Tables { types, .. } = layout { types.len() } else { 0 };
        let mut table_bounds: Vec<_> =
            program.buffers.iter().map(|buffer| vec![None; count_tables(&buffer.layout)]).collect();
        for store in program.passes.iter().flat_map(|pass| &pass.stores) {
            if let View::Table { buffer, index } = store.view {
                table_bounds[buffer][index] = Some(program.expressions.nodes[store.value as usize].bounds);
            }
        }
        let layouts = (0..program.buffers.len()).map(|id| lay_out_buffer(program, id, &table_bounds)).collect();
        let (uniforms, functions, arrays, argument_count) = Default::default();
        Self { dag, program, layouts, uniforms, functions, arrays, argument_count }
    }

    /// The elements that hold a view's values, and the number of bits below the value in each.
    ///
    /// If a pixel fits in a lane, the element is the whole pixel, so that its components share one load or store.
    pub fn locate_view(&self, view: View) -> (Array, i32) {
        let buffer = view.buffer();
        let layout = &self.layouts[buffer];
        let (offset, step, element_size, shift) = match view {
            View::Table { index, .. } => (layout.tables[index].0, layout.tables[index].1, layout.tables[index].1, 0),
            View::Component { field, .. } => {
                let [offset, step] = [field.offset, field.step].map(|bytes| bytes as usize);
                match step {
                    1 | 2 | 4 if !self.is_subsampled_plane(buffer) => (0, step, step, 8 * field.offset + field.shift),
                    _ => (offset, step, (field.shift + field.bit_count) as usize / 8, field.shift),
                }
            }
        };
        let width = match self.program.buffers[buffer].layout {
            Layout::Tables { size, .. } => size.0 as usize,
            Layout::Plane { .. } => (layout.size.0 - offset - element_size) / step + 1,
        };
        (Array { buffer, offset, step, element_size, width, height: layout.size.1 }, shift)
    }

    /// Whether a plane holds components of different widths, as that of `yuyv422` does.
    fn is_subsampled_plane(&self, buffer: BufferId) -> bool {
        let Layout::Plane { format, plane, .. } = self.program.buffers[buffer].layout else { return false };
        let mut steps = format.components().iter().filter(|layout| layout.plane == plane).map(|layout| layout.step);
        steps.next().is_some_and(|first| steps.any(|step| step != first))
    }

    /// The bytes from row to row of a buffer. Strides follow the program's own inputs.
    pub fn stride(&self, buffer: BufferId) -> Value<'d> {
        if matches!(self.program.buffers[buffer].layout, Layout::Tables { .. }) {
            return self.dag.int(self.layouts[buffer].stride as i32);
        }
        let index = Immediate::Index((self.program.inputs.len() + buffer) as u32);
        self.dag.intern(Instruction::new(Op::Input, Type::I32, &[], index), Bounds::of_type(Type::I32))
    }

    /// The column and row in a row function of this size.
    pub fn position(&self, (width, height): Size) -> [Value<'d>; 2] {
        [(0, width), (1, height)].map(|(index, limit)| {
            let instruction = Instruction::new(Op::Position, Type::I32, &[], Immediate::Limited { index, limit });
            self.dag.intern(instruction, Bounds::integers(0.0, f64::from(limit - 1)))
        })
    }

    /// A new argument for a row function: a line or a scalar that its caller supplies. It is not a `Bool`.
    pub fn create_argument(&self, ty: Type, bounds: Bounds) -> Value<'d> {
        let index =
            Immediate::Index((FIRST_ARGUMENT + self.argument_count.replace(self.argument_count.get() + 1)) as u32);
        self.dag
            .intern(Instruction::new(Op::Argument, if ty == Type::Bool { Type::I32 } else { ty }, &[], index), bounds)
    }

    /// A new argument for a line that holds the values of `result`.
    pub fn create_argument_like(&self, result: Value) -> Value<'d> {
        self.create_argument(result.ty(), result.bounds())
    }

    /// Functions of a position, at this one. `channels` are the results of their pass's operation.
    pub fn evaluate_all_at(
        &self,
        roots: &[ValueId],
        position: [Value<'d>; 2],
        channels: &[Value<'d>],
    ) -> Vec<Value<'d>> {
        let affected = Dependencies::COLUMN | Dependencies::ROW | Dependencies::CHANNEL | Dependencies::DEVICE;
        self.dag.rewrite(&self.dag.values(roots), affected, |old, _| match old.op() {
            Op::Position | Op::TableIndex => Some(position[old.instruction().index()]),
            Op::Channel => Some(channels[old.instruction().index()]),
            _ => None,
        })
    }

    pub fn evaluate_at(&self, root: ValueId, position: [Value<'d>; 2]) -> Value<'d> {
        self.evaluate_all_at(&[root], position, &[])[0]
    }

    /// Functions of an operation's arguments, with these values for them.
    pub fn evaluate_with(&self, roots: &[ValueId], arguments: &[(ValueId, Value<'d>)]) -> Vec<Value<'d>> {
        self.dag.rewrite(&self.dag.values(roots), Dependencies::DEVICE, |old, _| {
            arguments.iter().find(|entry| entry.0 == old.id).map(|entry| entry.1.cast(old.ty()))
        })
    }

    /// A channel with `radius` more samples at each end of each axis: its size, and its value at a position in that size.
    pub fn extend_load(&self, load: Load, edges: [Edge; 2], radius: [i32; 2]) -> (Size, Value<'d>) {
        let lengths = <[u32; 2]>::from(load.size);
        let size = [0, 1].map(|axis| lengths[axis] + 2 * radius[axis] as u32).into();
        let position = [0, 1].map(|axis| {
            let index = self.position(size)[axis] - radius[axis];
            edges[axis].map_distant_index(index, radius[axis], lengths[axis], self.dag.int(lengths[axis] as i32))
        });
        (size, self.evaluate_at(load.value, position))
    }
}
