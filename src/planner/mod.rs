//! Turns the filters of one stage into a [`Program`](crate::plan::Program).
//!
//! - Input: [`Image`]s, whose components are expressions of the position. A filter builds its output from the
//!   expressions of its inputs, so filters fuse by substitution.
//! - Output: passes and buffers. A value is written to a buffer only if it is an output, the input of a neighbourhood
//!   operation, or cheaper to load than to recompute.
//! - Invariants: fusing, hoisting and splitting never change a sample. Every load is within its view, apart from the
//!   padding that [`Pass`] allows.

mod annotations;
mod axis;
mod binary16;
mod finish;
mod hoist;
mod image;
mod operation;
mod packing;
mod prefix_sums;
mod resample;
mod sampler;
mod siting;
mod split;
mod table;
mod taps;
mod write;

use std::cell::RefCell;
use std::collections::HashMap;

use ahash::RandomState;

pub(crate) use annotations::{Annotations, MatrixOrigin};
pub(crate) use axis::{Axis, distance, weight_at};
pub(crate) use image::{Image, evaluate_at, saturate_sample, wrap_sample};
pub(crate) use operation::ResultType;
pub(crate) use resample::Channel;
pub(crate) use sampler::PlaneSampler;
pub(crate) use siting::{Grid, compute_grid};
pub(crate) use table::Table;
pub(crate) use taps::{Summation, Tap, Taps, is_non_finite};

use crate::cost::CostModel;
use crate::expr::{Bounds, Dag, Immediate, Input, Instruction, Interner, Op, Type, Value, ValueId};
pub(crate) use crate::plan::Size;
use crate::plan::{Buffer, BufferId, HostInput, Layout, Pass, Role, Target, View};
use crate::{Picture, limits};

/// Plans one stage.
pub(crate) struct Planner<'d> {
    pub dag: &'d Dag,
    pub target: Target,
    state: RefCell<State<'d>>,
}

#[derive(Default)]
struct State<'d> {
    host_inputs: Interner<HostInput>,
    buffers: Vec<Buffer>,
    /// What each [`Op::Sample`] reads.
    views: Interner<View>,
    /// What each [`Op::Channel`] reads.
    operations: Vec<operation::Operation<'d>>,
    /// Each follows those that it reads from.
    passes: Vec<Pass>,
    /// For a value that has been written to a plane of some size, the load from that plane.
    materialized: HashMap<(ValueId, Size), ValueId, RandomState>,
    tables: HashMap<table::TableKey, Vec<Table<'d>>, RandomState>,
    /// Keyed by the summed value, its size and the last summed axis.
    prefix_sums: HashMap<(ValueId, Size, usize), Table<'d>, RandomState>,
}

impl<'d> Planner<'d> {
    pub fn new(dag: &'d Dag, target: Target) -> Self {
        dag.has_host.set(target.has_host);
        dag.has_f64.set(target.has_f64);
        dag.inlines_literals.set(target.costs.inlines_literals);
        Self { dag, target, state: RefCell::default() }
    }

    pub fn costs(&self) -> &'static CostModel {
        self.target.costs
    }

    /// The column of the sample being computed.
    pub fn x(&self) -> Value<'d> {
        self.coordinate(0)
    }

    /// The row of the sample being computed.
    pub fn y(&self) -> Value<'d> {
        self.coordinate(1)
    }

    /// The column (axis 0) or row (axis 1) of the sample being computed.
    pub fn coordinate(&self, axis: usize) -> Value<'d> {
        let instruction = Instruction::new(Op::Position, Type::I32, &[], Immediate::Index(axis as u32));
        self.dag.intern(instruction, Bounds::integers(0.0, (limits::FRAME_SIDE - 1).into()))
    }

    /// A number that the host supplies for each frame, as an `F64`. On a target without a host, a count is an `I32`.
    pub fn frame_input(&self, input: HostInput) -> Value<'d> {
        let bounds = match input {
            HostInput::Index | HostInput::Consumed => Bounds::integers(0.0, u64::MAX as f64),
            HostInput::Present(_) => Bounds::integers(0.0, 1.0),
            HostInput::Progress => Bounds::reals(0.0, 1.0),
            _ => Bounds::of_type(Type::F64),
        };
        let (index, _) = self.state.borrow_mut().host_inputs.insert_full(input);
        let value = self.dag.input(Input::Numbered(index), bounds);
        if !self.target.has_host && bounds.is_integer { value.cast(Type::I32) } else { value }
    }

    /// Declares an input of the stage, and returns its image.
    pub fn add_input(&self, input: usize, picture: Picture) -> Image<'d> {
        let add_plane = |plane| self.add_plane(Role::Input { input, plane }, &picture, plane);
        self.load_image(picture, &Vec::from_iter((0..picture.format.planes()).map(add_plane)))
    }

    fn add_buffer(&self, role: Role, layout: Layout) -> BufferId {
        let buffers = &mut self.state.borrow_mut().buffers;
        buffers.push(Buffer { role, layout });
        buffers.len() - 1
    }

    fn add_plane(&self, role: Role, picture: &Picture, plane: usize) -> BufferId {
        self.add_buffer(role, Layout::Plane { format: picture.format, size: (picture.width, picture.height), plane })
    }

    /// The image that the buffers of its planes hold.
    fn load_image(&self, picture: Picture, planes: &[BufferId]) -> Image<'d> {
        let layouts = picture.format.stored_components();
        Image::new(picture, |component| self.load_component(&picture, component, planes[layouts[component].plane]))
    }

    fn view_immediate(&self, view: View, has_literal_bounds: bool) -> Immediate {
        let (index, _) = self.state.borrow_mut().views.insert_full(view);
        Immediate::View { index: index as u32, has_literal_bounds }
    }

    /// The view that a value loads from, if it is an [`Op::Sample`].
    fn view_of(&self, value: Value) -> Option<View> {
        (value.op() == Op::Sample).then(|| self.state.borrow().views[value.instruction().index()])
    }

    /// Whether a sample or a channel is read at the position being computed.
    fn is_at_position(&self, sample: Value) -> bool {
        sample.operand(0) == self.x() && sample.operand(1) == self.y()
    }
}
