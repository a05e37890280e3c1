//! Lowers passes to dispatches: selects a template for each, and fills its holes with loads and stores of words.

mod dispatch;
mod limits;
mod map;
mod memory;
mod resample;
mod store;
#[cfg(test)]
mod tests;
mod window;

use crate::expr::{Dag, Dependencies, Immediate, Op, Type, Value, ValueId, schedule};
use crate::plan::{Pass, PassOp, Program, Target};
use crate::specialize::{Binding, BufferRole, KernelInput, KernelPlan, KernelProgram, WordBuffer};
use crate::{Plan, Result};
use dispatch::{Dispatches, Launch};

/// The properties of a Vulkan device that kernels depend on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceProfile {
    pub target: Target,
    /// Whether the driver runs on the CPU, where coalescing accesses and sharing tiles gain nothing.
    pub is_software: bool,
    /// The device's `maxStorageBufferRange`.
    pub max_binding_bytes: u32,
}

impl DeviceProfile {
    /// A GPU without a limit on bindings, which is assumed when no device is known.
    pub const GPU: Self = Self { target: Target::GPU, is_software: false, max_binding_bytes: u32::MAX };

    /// Any Vulkan device that has the target's features.
    pub fn portable(target: Target) -> Self {
        Self { target, is_software: false, max_binding_bytes: Binding::WINDOW_BYTES as u32 }
    }
}

/// Lowers every stage of a plan.
pub(crate) fn lower_plan(plan: &Plan, profile: DeviceProfile) -> Result<KernelPlan> {
    let programs = plan.stages.iter().map(|stage| lower_program(&stage.program, profile)).collect();
    let kernels = KernelPlan { programs };
    limits::check_kernels(&kernels, profile.target)?;
    Ok(kernels)
}

fn lower_program(program: &Program, profile: DeviceProfile) -> KernelProgram {
    let dag = Dag::import(&program.expressions, 160);
    let buffers = program.buffers.iter().map(|buffer| memory::lay_out_buffer(buffer, profile)).collect();
    let lowering = Lowering { dag: &dag, program, profile, buffers };
    let mut dispatches = Dispatches::new(&lowering);
    for pass in &program.passes {
        dispatches.add(pass, lowering.lower_pass(pass));
    }
    let Dispatches { dispatches, uniforms, is_streamed, .. } = dispatches;

    let status_word_count = program.status_word_count();
    let mut buffers = lowering.buffers.clone();
    buffers
        .iter_mut()
        .zip(is_streamed)
        .for_each(|(buffer, is_streamed)| buffer.is_streamed = is_streamed == Some(true));
    if dispatches.iter().any(|dispatch| dispatch.buffers.contains(&lowering.status_buffer())) {
        let row_bytes = 4 * status_word_count;
        let stride = row_bytes.next_multiple_of(16);
        let role = BufferRole::Status;
        buffers.push(WordBuffer {
            role,
            row_bytes,
            padded_row_bytes: row_bytes,
            stride,
            row_count: 1,
            is_streamed: false,
        });
    }

    let mut host_function = schedule(&dag, &dag.values(&uniforms), &[], &mut ());
    let mut inputs = Vec::new();
    for instruction in host_function.instructions.iter_mut().filter(|instruction| instruction.op == Op::Input) {
        inputs.push(lowering.kernel_input(instruction.index()));
        instruction.immediate = Immediate::Index(inputs.len() as u32 - 1);
    }
    KernelProgram { inputs, host_function, buffers, dispatches, outputs: program.outputs.clone(), status_word_count }
}

/// The context in which one program is lowered.
struct Lowering<'d> {
    /// The program's expressions, and everything that is built from them.
    dag: &'d Dag,
    program: &'d Program,
    profile: DeviceProfile,
    /// One for each of the program's buffers.
    buffers: Vec<WordBuffer>,
}

/// The values that replace the leaves of a plan's expressions.
#[derive(Clone, Copy, Default)]
struct Substitution<'a, 'd> {
    position: Option<[Value<'d>; 2]>,
    /// The results of the pass's operation.
    channels: &'a [Value<'d>],
    arguments: &'a [(ValueId, Value<'d>)],
}

impl<'d> Lowering<'d> {
    fn lower_pass(&self, pass: &Pass) -> Launch<'d> {
        let mut launch = match &pass.op {
            PassOp::Map => return self.lower_map(pass),
            PassOp::PrefixSum { axis } => return self.lower_prefix_sum(pass, *axis),
            PassOp::Resample(channels) => self.lower_resample(pass, channels),
            PassOp::Separable(separable) => self.lower_separable(pass, separable),
            PassOp::Fold(fold) => self.lower_fold(pass, fold),
            PassOp::Recurrence(recurrence) => self.lower_recurrence(pass, recurrence),
            PassOp::Rank(rank) => self.lower_rank(pass, rank),
            PassOp::Custom(custom) => self.lower_custom(pass, custom),
        };
        // In each of these templates, `hole_store` starts with the pixel group and the row.
        let [pixel_group, y] = [0, 1].map(|index| self.dag.argument(index, Type::I32));
        launch.stored_position = Some(store::as_stored_position(pixel_group, y));
        launch
    }

    /// Applies a substitution to expressions of the plan, and turns their samples into loads of words.
    fn substitute(&self, roots: &[ValueId], substitution: Substitution<'_, 'd>) -> Vec<Value<'d>> {
        let affected = Dependencies::COLUMN | Dependencies::ROW | Dependencies::MEMORY | Dependencies::DEVICE;
        self.dag.rewrite(&self.dag.values(roots), affected, |old, operands| match old.op() {
            Op::Position | Op::TableIndex => {
                Some(substitution.position.expect("the expression has a position")[old.instruction().index()])
            }
            Op::Sample => {
                Some(self.load(self.program.views[old.instruction().index()], old.ty(), operands[0], operands[1]))
            }
            Op::Channel => Some(match substitution.channels[old.instruction().index()] {
                encoded if encoded.ty() != old.ty() => encoded.to_bits() & old.bounds().max as i32,
                channel => channel,
            }),
            Op::Argument => substitution.arguments.iter().find(|entry| entry.0 == old.id).map(|entry| entry.1),
            _ => None,
        })
    }

    /// A function of the position, at a position.
    fn evaluate_at(&self, root: ValueId, x: Value<'d>, y: Value<'d>) -> Value<'d> {
        self.substitute(&[root], Substitution { position: Some([x, y]), ..Substitution::default() })[0]
    }

    /// Functions of an operation's arguments, with these values for them.
    fn evaluate_with(&self, roots: &[ValueId], arguments: &[(ValueId, Value<'d>)]) -> Vec<Value<'d>> {
        self.substitute(roots, Substitution { arguments, ..Substitution::default() })
    }

    /// What an [`Op::Input`] reads. The program's inputs come first, followed by the stride of each buffer.
    fn kernel_input(&self, index: usize) -> KernelInput {
        match index.checked_sub(self.program.inputs.len()) {
            None => KernelInput::Host(self.program.inputs[index]),
            Some(buffer) => KernelInput::Stride(buffer),
        }
    }

    /// The id of the status buffer, which follows the program's buffers.
    fn status_buffer(&self) -> usize {
        self.buffers.len()
    }

    /// Values as the untyped words in which templates carry them, padded with zeros.
    fn to_words<const N: usize>(&self, values: &[Value<'d>]) -> [Value<'d>; N] {
        let mut words = values.iter().flat_map(|value| value.to_words());
        std::array::from_fn(|_| words.next().unwrap_or(self.dag.int(0)))
    }
}
