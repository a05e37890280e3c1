//! Turns a filled template into a dispatch: schedules its holes, binds its buffers and lifts its uniforms.

use std::sync::Arc;

use super::Lowering;
use crate::cost::CostModel;
use crate::expr::{
    Callee, Dependencies, Environment, Function, Immediate, Instruction, Interner, Op, ScalarInterpreter, Value,
    ValueId, schedule,
};
use crate::plan::{BufferId, Pass, Size};
use crate::specialize::{Access, Binding, BufferRole, Dispatch, FilledTemplate, Kernel, KernelSource};
use crate::templates::Instantiation;

/// How many earlier dispatches are searched for an equal kernel to share.
const SHARED_KERNEL_LOOKBACK: usize = 8;

/// A filled template, and how to launch it.
pub(super) struct Launch<'d> {
    instantiation: Instantiation<'d>,
    workgroup_counts: [u32; 2],
    /// The number of pixel groups and rows outside which `hole_store` must do nothing.
    pub store_extent: Option<Size>,
    /// Whether the template's own loops may run long.
    pub is_long: bool,
    /// The pixel group and row that `hole_store` writes, if the pass writes planes.
    pub stored_position: Option<[Value<'d>; 2]>,
    /// For a map: the planes that it reads once, in order.
    pub sequential_buffers: Vec<BufferId>,
}

impl<'d> Launch<'d> {
    /// A launch of this many workgroups along x and y.
    pub fn of_workgroups(instantiation: impl Into<Instantiation<'d>>, workgroup_counts: [u32; 2]) -> Self {
        Self {
            instantiation: instantiation.into(),
            workgroup_counts,
            store_extent: None,
            is_long: false,
            stored_position: None,
            sequential_buffers: Vec::new(),
        }
    }

    /// A launch of at least this many invocations along x and y.
    pub fn of_invocations(instantiation: impl Into<Instantiation<'d>>, (x_count, y_count): Size) -> Self {
        let instantiation = instantiation.into();
        let [width, height] = instantiation.template.template().workgroup_size();
        Self::of_workgroups(instantiation, [x_count.div_ceil(width), y_count.div_ceil(height)])
    }
}

/// The dispatches of one program.
pub(super) struct Dispatches<'a, 'd> {
    lowering: &'a Lowering<'d>,
    pub dispatches: Vec<Dispatch>,
    /// The results of the host function.
    pub uniforms: Vec<ValueId>,
    /// For each buffer that a dispatch has accessed, whether only one has, and that one sequentially.
    pub is_streamed: Vec<Option<bool>>,
}

impl<'a, 'd> Dispatches<'a, 'd> {
    pub fn new(lowering: &'a Lowering<'d>) -> Self {
        Self { lowering, dispatches: Vec::new(), uniforms: Vec::new(), is_streamed: vec![None; lowering.buffers.len()] }
    }

    pub fn add(&mut self, pass: &Pass, launch: Launch<'d>) {
        let lowering = self.lowering;
        let target = lowering.profile.target;
        // A kernel with more uniforms than a block holds computes them itself.
        let lifted = target.has_host.then(|| Binder::bind(lowering, &launch, true));
        let (binder, hole_bodies, store_extent) = lifted
            .filter(|(binder, ..)| binder.uniforms.len() <= Kernel::MAX_UNIFORM_SLOTS)
            .unwrap_or_else(|| Binder::bind(lowering, &launch, false));
        self.record_streaming(&launch, &binder);

        let mut instructions = hole_bodies.iter().flat_map(|body| &body.instructions);
        let has_user_loop = instructions.any(|instruction| instruction.op == Op::Aborted);
        let operation_count = hole_bodies.iter().map(Function::count_operations).sum::<usize>().max(1);
        let safe_workgroup_count = match launch.is_long || has_user_loop {
            true => 0,
            false => (target.costs.max_unbanded_workgroup_operations / operation_count) as u32,
        };

        let Launch { instantiation: Instantiation { template, constants, .. }, workgroup_counts, .. } = launch;
        let callees = binder.callees.into_iter().cloned().collect();
        let kernel = Kernel {
            source: KernelSource::Template(FilledTemplate { id: template, hole_bodies, store_extent, callees }),
            uniforms: binder.uniforms.iter().map(|&id| lowering.dag.value(id).ty()).collect(),
            bindings: binder.bindings,
        };
        let mut recent = self.dispatches.iter().rev().take(SHARED_KERNEL_LOOKBACK).map(|dispatch| &dispatch.kernel);
        let kernel = recent.find(|other| ***other == kernel).cloned().unwrap_or_else(|| Arc::new(kernel));
        self.dispatches.push(Dispatch {
            label: pass.label.clone(),
            kernel,
            constants,
            uniforms: (self.uniforms.len() as u32..).take(binder.uniforms.len()).collect(),
            buffers: binder.buffers,
            workgroup_counts,
            level: pass.level,
            needs_bands: workgroup_counts[0] * workgroup_counts[1] > safe_workgroup_count,
            safe_workgroup_count,
        });
        self.uniforms.extend(binder.uniforms);
    }

    fn record_streaming(&mut self, launch: &Launch<'d>, binder: &Binder) {
        let lowering = self.lowering;
        for &buffer in binder.buffers.iter().filter(|&&buffer| buffer != lowering.status_buffer()) {
            let mut indices = binder.accesses.iter().filter(|access| access.0 == buffer).map(|access| access.1);
            let is_sequential = |[group, y]: [Value<'d>; 2]| {
                launch.sequential_buffers.contains(&buffer)
                    || indices.all(|index| index == lowering.word_index(buffer, group, y).id)
            };
            let is_eligible =
                self.is_streamed[buffer].is_none() && lowering.buffers[buffer].role != BufferRole::Persistent;
            self.is_streamed[buffer] = Some(is_eligible && launch.stored_position.is_some_and(is_sequential));
        }
    }
}

/// Assigns slots to a kernel's uniforms, and bindings to its buffers.
struct Binder<'a, 'd> {
    lowering: &'a Lowering<'d>,
    /// Whether the host computes every uniform value. Otherwise the kernel receives only the host's inputs.
    lifts_uniforms: bool,
    uniforms: Vec<ValueId>,
    buffers: Vec<BufferId>,
    bindings: Vec<Binding>,
    callees: Interner<&'d Callee>,
    /// The buffer and the word index of each load and store.
    accesses: Vec<(BufferId, ValueId)>,
}

impl<'a, 'd> Binder<'a, 'd> {
    /// Schedules the holes and the store extent of a launch.
    fn bind(
        lowering: &'a Lowering<'d>,
        launch: &Launch<'d>,
        lifts_uniforms: bool,
    ) -> (Self, Vec<Function>, Option<[Instruction; 2]>) {
        let dag = lowering.dag;
        let (uniforms, buffers, bindings, callees, accesses) = Default::default();
        let mut binder = Self { lowering, lifts_uniforms, uniforms, buffers, bindings, callees, accesses };
        let extent = launch.store_extent.map(|(group_count, row_count)| {
            [dag.tagged_length(group_count, 2), dag.tagged_length(row_count, 3)]
                .map(|length| binder.read_external(length))
        });
        let holes = launch.instantiation.template.template().holes.iter().zip(&launch.instantiation.hole_bodies);
        let bodies = holes.map(|(hole, values)| match hole.signature.result {
            Some(shape) => {
                schedule(dag, &Vec::from_iter(values.iter().map(|value| value.cast(shape.ty))), &[], &mut binder)
            }
            None => schedule(dag, &[], values, &mut binder),
        });
        let bodies = bodies.collect();
        (binder, bodies, extent)
    }

    /// Returns the first descriptor of a buffer, which is bound on first use.
    fn bind_buffer(&mut self, buffer: BufferId, access: Access) -> u32 {
        let index = self.buffers.iter().position(|&other| other == buffer).unwrap_or_else(|| {
            self.buffers.push(buffer);
            self.bindings.push(Binding { access, window_count: self.lowering.window_count(buffer) });
            self.buffers.len() - 1
        });
        self.bindings[..index].iter().map(|binding| binding.window_count).sum()
    }

    fn has_host(&self) -> bool {
        self.lowering.profile.target.has_host
    }
}

impl Environment for Binder<'_, '_> {
    fn is_external(&self, value: Value) -> bool {
        match (self.lifts_uniforms, self.has_host()) {
            (true, _) => value.is_uniform(),
            (false, true) => matches!(value.op(), Op::Const | Op::Literal | Op::Size | Op::Input),
            (false, false) => is_known_at_compile_time(value) || is_host_input(value),
        }
    }

    fn read_external(&mut self, value: Value) -> Instruction {
        let value = if !self.has_host() && is_known_at_compile_time(value) { fold_to_constant(value) } else { value };
        let is_constant = value.op() == Op::Const || (value.op() == Op::Literal && !self.lifts_uniforms);
        // lavapipe folds `x * 0` and `0 / x` to 0 for any `x`, so a floating-point zero is passed as a uniform.
        if is_constant && !(value.ty().is_float() && value.instruction().number().to_bits() == 0) {
            return Instruction { op: Op::Const, ..value.instruction() };
        }
        // Each use of a user's number has its own slot, so that the kernel is the same whether or not two are equal.
        let can_share = !(self.lifts_uniforms && value.depends_on(Dependencies::LITERAL));
        let shareable = self.uniforms.iter().take(if can_share { Kernel::MAX_UNIFORM_SLOTS } else { 0 });
        let slot = { shareable }.position(|&id| id == value.id).unwrap_or_else(|| {
            self.uniforms.push(value.id);
            self.uniforms.len() - 1
        });
        Instruction::new(Op::Uniform, value.ty(), &[], Immediate::Index(slot as u32))
    }

    fn bind_immediate(&mut self, instruction: &mut Instruction) {
        let status_buffer = self.lowering.status_buffer();
        instruction.immediate = match (instruction.op, instruction.immediate) {
            (op, Immediate::Window { buffer, window }) => {
                self.accesses.push((buffer as BufferId, instruction.args[0]));
                let access = if op == Op::Load { Access::Read } else { Access::Write };
                Immediate::Index(self.bind_buffer(buffer as BufferId, access) + window)
            }
            (Op::Aborted, _) => Immediate::Index(self.bind_buffer(status_buffer, Access::Report)),
            (_, Immediate::Status { word, .. }) => {
                Immediate::Status { descriptor: self.bind_buffer(status_buffer, Access::Report), word }
            }
            (Op::Call, Immediate::Index(index)) => {
                Immediate::Index(self.callees.insert_full(&self.lowering.program.callees[index as usize]).0 as u32)
            }
            (Op::Argument, Immediate::Limited { index, .. }) => Immediate::Index(index),
            (_, immediate) => immediate,
        };
    }

    fn costs(&self) -> &CostModel {
        self.lowering.profile.target.costs
    }
}

fn is_known_at_compile_time(value: Value) -> bool {
    !value.depends_on(Dependencies::VARYING | Dependencies::FRAME | Dependencies::REPORT)
}

/// Whether a value is one of the host's inputs, possibly converted to 32 bits.
fn is_host_input(value: Value) -> bool {
    value.operand_if(Op::ToI32).or(value.operand_if(Op::ToF32)).unwrap_or(value).op() == Op::Input
}

/// Evaluates a value that is known at compile time.
fn fold_to_constant(value: Value) -> Value {
    let number = value.as_number().unwrap_or_else(|| {
        let function = schedule(value.dag, &[value], &[], &mut ());
        let mut interpreter = ScalarInterpreter::default();
        interpreter.run(&function, |_| unreachable!("the value has no inputs"), &mut []);
        interpreter.result(&function, 0)
    });
    value.dag.constant(value.ty(), number)
}
