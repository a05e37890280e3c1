//! Neighbourhood operations whose passes are deferred until their consumers are known.
//!
//! A consumer that reads an operation's results only at its own position becomes the store of that operation's pass.
//! For any other consumer, the results are first written to planes.

use super::{Image, Planner, Size, evaluate_at};
use crate::PixelFormat;
use crate::expr::{Bounds, Dependencies, Immediate, Instruction, Op, Type, Value};
use crate::plan::{Load, Pass, PassOp, Store};

/// A deferred pass.
pub(super) struct Operation<'d> {
    /// The pass, without its stores.
    pass: Pass,
    channels: Vec<Value<'d>>,
    /// The channels as loads from planes, once they have been written there.
    materialized: Option<Vec<Value<'d>>>,
}

/// The type and range of an operation's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResultType {
    Float,
    /// An integer from 0 to this mask.
    Integer(i32),
}

impl ResultType {
    /// The maximum integer result.
    pub const MAX_INTEGER: i32 = (1 << 29) - 1;

    /// The narrowest type that holds a value, which is an `F32` or an `I32` from 0 to [`Self::MAX_INTEGER`].
    pub fn of(value: Value) -> Self {
        let fits = |&mask: &i32| value.bounds().is_within(0.0, mask.into());
        match value.ty() {
            Type::I32 => Self::Integer([0xFF, 0xFFFF].into_iter().find(fits).unwrap_or(Self::MAX_INTEGER)),
            _ => Self::Float,
        }
    }

    /// Converts a value of this type to a sample of a `grayf32` plane.
    fn encode(self, value: Value) -> Value {
        if self == Self::Float { value } else { value.int_to_normal_f32() }
    }

    fn decode(self, sample: Value) -> Value {
        if let Self::Integer(mask) = self { sample.to_bits() & mask } else { sample }
    }
}

impl<'d> Planner<'d> {
    /// Adds an operation on `loads` that yields a plane of this size for each of them. Returns those planes as functions
    /// of the position.
    pub fn add_operation(
        &self,
        label: &str,
        size: Size,
        loads: Vec<Load>,
        op: PassOp,
        result_type: ResultType,
    ) -> Vec<Value<'d>> {
        let (ty, bounds) = match result_type {
            ResultType::Float => (Type::F32, Bounds::of_type(Type::F32)),
            ResultType::Integer(mask) => (Type::I32, Bounds::integers(0.0, mask.into())),
        };
        self.add_typed_operation(
            Pass { label: label.into(), size, level: 0, loads, op, stores: Vec::new() },
            ty,
            bounds,
        )
    }

    pub(super) fn add_typed_operation(&self, pass: Pass, ty: Type, bounds: Bounds) -> Vec<Value<'d>> {
        let operation = self.state.borrow().operations.len() as u32;
        let channel = |index| {
            let immediate = Immediate::Channel { operation, index };
            self.dag.intern(Instruction::new(Op::Channel, ty, &[self.x().id, self.y().id], immediate), bounds)
        };
        let channels: Vec<_> = (0..pass.loads.len() as u32).map(channel).collect();
        self.state.borrow_mut().operations.push(Operation { pass, channels: channels.clone(), materialized: None });
        channels
    }

    /// A function of the position with a [`ResultType`], made cheap enough to load many times. If it must be written to
    /// a plane, that has the narrowest format that holds it.
    pub fn limit_result_cost(&self, value: Value<'d>, size: Size) -> Value<'d> {
        let limit = |format, value| {
            self.limit_component_cost(&Image::gray(format, size, value), 0, self.costs().max_fused_load)
        };
        match ResultType::of(value) {
            ResultType::Integer(0xFF) => limit(PixelFormat::Gray, value),
            ResultType::Integer(0xFFFF) => limit(PixelFormat::Gray16, value),
            result_type => result_type.decode(limit(PixelFormat::Grayf32, result_type.encode(value))),
        }
    }

    /// The operation whose pass can store these values: the only one that they read, always at their own position.
    pub(super) fn find_fusable_operation(&self, roots: &[Value<'d>], size: Size) -> Option<usize> {
        let may_read = |value: Value| value.depends_on(Dependencies::CHANNEL | Dependencies::LOOP_ITERATION);
        let nodes = self.dag.post_order(roots, may_read).into_iter();
        let mut reads = nodes.filter_map(|node| Some((operation_of(node)?, self.is_at_position(node))));
        let (index, _) = reads.next().filter(|&first| first.1 && reads.all(|other| other == first))?;
        // A user's loop stays in a map pass, which a back end can interrupt between any two samples.
        let has_loop = |root: &Value| root.depends_on(Dependencies::REPORT) && root.cost() >= Op::Loop.cost(Type::Bool);
        let operation = &self.state.borrow().operations[index];
        (operation.pass.size == size && operation.materialized.is_none() && !roots.iter().any(has_loop))
            .then_some(index)
    }

    /// Adds the pass of an operation, with these stores.
    pub(super) fn add_operation_pass(&self, index: usize, stores: Vec<Store>) {
        let mut pass = self.state.borrow().operations[index].pass.clone();
        for root in pass.roots_mut() {
            *root = self.materialize_channels(&[self.dag.value(*root)])[0].id;
        }
        self.state.borrow_mut().passes.push(Pass { stores, ..pass });
    }

    /// The same values, with each channel loaded from a plane.
    pub(super) fn materialize_channels(&self, roots: &[Value<'d>]) -> Vec<Value<'d>> {
        self.dag.rewrite(roots, Dependencies::CHANNEL, |old, position| {
            let index = operation_of(old)?;
            let known = self.state.borrow().operations[index].materialized.clone();
            let loads = known.unwrap_or_else(|| self.dag.outside_loops(|| self.write_channels(index)));
            Some(evaluate_at(loads[old.instruction().index()], position[0], position[1]))
        })
    }

    fn write_channels(&self, index: usize) -> Vec<Value<'d>> {
        let (size, channels) = {
            let operation = &self.state.borrow().operations[index];
            (operation.pass.size, operation.channels.clone())
        };
        let result_type = ResultType::of(channels[0]);
        let mut stores = Vec::new();
        let write = |channel: Value<'d>| {
            let image = Image::gray(PixelFormat::Grayf32, size, result_type.encode(channel));
            let plane = self.add_output_plane(&image, 0);
            stores.extend(plane.stores);
            result_type.decode(self.load_image(image.picture, &[plane.buffer]).components[0])
        };
        let loads: Vec<_> = channels.into_iter().map(write).collect();
        self.add_operation_pass(index, stores);
        self.state.borrow_mut().operations[index].materialized = Some(loads.clone());
        loads
    }
}

/// The index of the operation that a value reads, if it is an [`Op::Channel`].
pub(super) fn operation_of(value: Value) -> Option<usize> {
    let Immediate::Channel { operation, .. } = value.instruction().immediate else { return None };
    Some(operation as usize)
}
