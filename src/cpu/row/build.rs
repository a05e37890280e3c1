//! Builds row functions from expressions, by sorting their values by the rate at which they vary.

use super::memory::{is_function_of_axis, lower_loads, lower_stores, to_storable};
use super::{FunctionId, Input, Output, RowFunction, Scalar};
use crate::cost::{self, CostModel};
use crate::cpu::kernel::{Element, Kernel, Signature, Table};
use crate::cpu::lowering::{Array, Lowering};
use crate::expr::{
    Bounds, Dependencies, Environment, Immediate, Instruction, Interner, Op, Type, Value, ValueId, schedule,
};
use crate::plan::{Layout, Size, Store};

/// What a row function's caller supplies, as values from [`Lowering::create_argument`].
#[derive(Clone, Copy, Default)]
pub(in crate::cpu) struct Arguments<'a, 'd> {
    /// Each has elements of the size that [`Element::of`] gives.
    pub lines: &'a [Value<'d>],
    pub scalars: &'a [Value<'d>],
}

/// A value, where it goes, and the size of its elements there.
type RowResult<'d> = (Value<'d>, Output, usize);

impl<'d> Lowering<'d> {
    /// Adds a function of [`Self::position`] that writes each result to a line, in elements of the given size.
    pub fn add_line_function(
        &self,
        size: Size,
        arguments: Arguments<'_, 'd>,
        results: &[(Value<'d>, usize)],
    ) -> FunctionId {
        let results = (0..).zip(results).map(|(line, &(value, size))| (to_storable(value), Output::Line(line), size));
        self.add_row_function(size, arguments, results.collect())
    }

    /// Adds a function that stores `values`, which are functions of [`Self::position`].
    pub fn add_store_function(
        &self,
        size: Size,
        arguments: Arguments<'_, 'd>,
        stores: &[Store],
        values: &[Value<'d>],
    ) -> FunctionId {
        let to_result = |(array, value): (Array, Value<'d>)| {
            assert!(size.0 as usize <= array.width && size.1 as usize <= array.height, "a pass fits in its buffers");
            (value, Output::Buffer(array), array.element_size)
        };
        self.add_row_function(size, arguments, lower_stores(self, stores, values).into_iter().map(to_result).collect())
    }

    fn add_row_function(
        &self,
        size: Size,
        arguments: Arguments<'_, 'd>,
        mut results: Vec<RowResult<'d>>,
    ) -> FunctionId {
        let mut arrays = self.arrays.borrow_mut();
        let lowered = lower_loads(self, &Vec::from_iter(results.iter().map(|result| result.0)), &mut arrays);
        results.iter_mut().zip(lowered).for_each(|(result, value)| result.0 = value);
        Binder::new(self, arguments, &arrays, true).build_function(size, &results)
    }
}

/// Assigns a source to each value that a kernel receives.
struct Binder<'a, 'd> {
    lowering: &'a Lowering<'d>,
    arguments: Arguments<'a, 'd>,
    arrays: &'a Interner<Array>,
    /// Whether column values and row values are computed by other functions.
    has_axes: bool,
    /// For each axis, its values with the sizes of their elements.
    axis_values: [Interner<(ValueId, usize)>; 2],
    index_values: Interner<usize>,
    inputs: Interner<Input>,
    scalars: Interner<Scalar>,
    tables: Interner<Array>,
    signature: Signature,
}

impl<'a, 'd> Binder<'a, 'd> {
    fn new(
        lowering: &'a Lowering<'d>,
        arguments: Arguments<'a, 'd>,
        arrays: &'a Interner<Array>,
        has_axes: bool,
    ) -> Self {
        let (axis_values, index_values, inputs, scalars, tables, signature) = Default::default();
        Self { lowering, arguments, arrays, has_axes, axis_values, index_values, inputs, scalars, tables, signature }
    }

    fn build_function(mut self, size: Size, results: &[RowResult<'d>]) -> FunctionId {
        let lowering = self.lowering;
        let function = schedule(lowering.dag, &Vec::from_iter(results.iter().map(|result| result.0)), &[], &mut self);
        let axis_functions = [0, 1].map(|axis| {
            let to_result = |(line, &(id, size))| (lowering.dag.value(id), Output::Line(line), size);
            let results: Vec<_> = self.axis_values[axis].iter().enumerate().map(to_result).collect();
            let arguments = Arguments { lines: &[lowering.position(size)[axis]], scalars: &[] };
            let length = <[u32; 2]>::from(size)[axis];
            (!results.is_empty())
                .then(|| Binder::new(lowering, arguments, self.arrays, false).build_function((length, 1), &results))
        });
        self.signature.outputs = results.iter().map(|result| result.2).collect();
        self.signature.prefetched = self.list_prefetched_arrays(results);
        let mut functions = lowering.functions.borrow_mut();
        functions.push(RowFunction {
            kernel: Kernel::new(&function, self.signature),
            size: (size.0 as usize, size.1 as usize),
            axis_functions,
            index_values: self.index_values.into_iter().collect(),
            inputs: self.inputs.into_iter().collect(),
            scalars: self.scalars.into_iter().collect(),
            tables: self.tables.into_iter().collect(),
            outputs: results.iter().map(|result| result.1).collect(),
            has_loop: function.instructions.iter().any(|instruction| instruction.op == Op::Loop),
        });
        functions.len() - 1
    }

    /// One stream for each row of a buffer that is read, and each output to a buffer.
    fn list_prefetched_arrays(&self, results: &[RowResult]) -> Vec<(usize, usize)> {
        let mut rows = Interner::default();
        let inputs = self.inputs.iter().map(|input| match *input {
            Input::Stream { array, row, .. } => rows.insert((array, row)).then_some(array),
            _ => None,
        });
        let outputs =
            results.iter().map(|result| if let Output::Buffer(array) = result.1 { Some(array) } else { None });
        inputs.chain(outputs).enumerate().filter_map(|(pointer, array)| Some((pointer, array?.element_size))).collect()
    }

    fn is_row_value(&self, value: Value) -> bool {
        self.has_axes && is_function_of_axis(value, 1)
    }

    fn is_column_value(&self, value: Value) -> bool {
        self.has_axes && value.ty() != Type::Bool && is_function_of_axis(value, 0)
    }

    fn add_axis_value(&mut self, axis: usize, value: Value, element_size: usize) -> usize {
        self.axis_values[axis].insert_full((value.id, element_size)).0
    }

    fn read_input(&mut self, input: Input, ty: Type, element: Element) -> Instruction {
        let (index, is_new) = self.inputs.insert_full(input);
        self.signature.inputs.extend(is_new.then_some(element));
        Instruction::new(Op::Argument, ty, &[], Immediate::Index(index as u32))
    }

    fn add_scalar(&mut self, scalar: Scalar, bounds: Bounds) -> usize {
        let (index, is_new) = self.scalars.insert_full(scalar);
        self.signature.scalars.extend(is_new.then_some(bounds));
        index
    }

    fn find_scalar(&mut self, value: Value) -> Option<Scalar> {
        let encode = || if value.ty() == Type::Bool { -value.cast(Type::I32) } else { value };
        if value.is_uniform() {
            Some(Scalar::Uniform(self.lowering.uniforms.borrow_mut().insert_full(encode().id).0))
        } else if self.is_row_value(value) {
            let size = 4 * value.ty().word_count();
            Some(Scalar::RowValue { index: self.add_axis_value(1, encode(), size), size })
        } else {
            self.arguments.scalars.iter().position(|scalar| scalar.id == value.id).map(Scalar::Argument)
        }
    }
}

impl Environment for Binder<'_, '_> {
    fn is_external(&self, value: Value) -> bool {
        matches!(value.op(), Op::Argument | Op::Position | Op::Sample)
            || value.is_uniform()
            || self.is_row_value(value)
            || self.is_column_value(value)
    }

    fn read_external(&mut self, value: Value) -> Instruction {
        let ty = value.ty();
        let element = Element::of(value);
        if value.op() == Op::Const {
            value.instruction()
        } else if let Some(scalar) = self.find_scalar(value) {
            Instruction::new(Op::Uniform, ty, &[], Immediate::Index(self.add_scalar(scalar, value.bounds()) as u32))
        } else if let Some(line) = self.arguments.lines.iter().position(|line| line.id == value.id) {
            // The indices that an axis function receives are always words.
            self.read_input(Input::Line(line), ty, if self.has_axes { element } else { Element { size: 4, ..element } })
        } else if value.op() == Op::Sample {
            let array = self.arrays[value.instruction().index()];
            let [columns, row] = [0, 1].map(|axis| self.add_axis_value(axis, value.operand(axis), 4));
            let columns = self.index_values.insert_full(columns).0;
            self.read_input(Input::Stream { array, columns, row }, ty, Element { size: array.element_size, ..element })
        } else {
            assert!(value.depends_on(Dependencies::COLUMN), "{value:?} is an argument of the row function");
            let input = Input::ColumnValue(self.add_axis_value(0, value, element.size));
            self.read_input(input, ty, element)
        }
    }

    fn bind_immediate(&mut self, instruction: &mut Instruction) {
        if instruction.op != Op::Load {
            return;
        }
        let array = self.arrays[instruction.index()];
        let (index, is_new) = self.tables.insert_full(array);
        if is_new {
            let layout = &self.lowering.layouts[array.buffer];
            let max_offset_scalar = self.add_scalar(Scalar::MaxOffset(index), Bounds::of_type(Type::I32));
            self.signature.tables.push(Table {
                element_size: array.element_size,
                max_offset_scalar,
                is_padded: matches!(self.lowering.program.buffers[array.buffer].layout, Layout::Tables { .. }),
                is_large: layout.stride * layout.size.1 > Table::MAX_SMALL_LENGTH / 2,
            });
        }
        instruction.immediate = Immediate::Index(index as u32);
    }

    fn costs(&self) -> &CostModel {
        &cost::CPU
    }
}
