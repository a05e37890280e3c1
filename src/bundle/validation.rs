//! Validates a plan from a file: everything that the scheduler and the back ends rely on.

mod expressions;
#[cfg(feature = "compiler")]
mod modules;
mod passes;

use crate::expr::{Immediate, Instruction, Op};
use crate::plan::{HostInput, Stage, Timing};
use crate::specialize::spirv::words;
use crate::specialize::{Binding, BufferRole, Dispatch, Kernel, KernelInput, KernelPlan, KernelProgram, WordBuffer};
use crate::{Picture, Plan, limits};

/// More than any planned buffer needs.
const MAX_BUFFER_BYTES: u64 = 2 * u32::MAX as u64;
const MAX_BUFFER_WINDOWS: u32 = 64;
/// The workgroup count that every Vulkan device supports on each axis.
const MAX_WORKGROUP_COUNT: u32 = 65_535;

/// An error says what is invalid.
type Result<T = ()> = std::result::Result<T, &'static str>;

fn require(condition: bool, error: &'static str) -> Result {
    condition.ok_or(error)
}

pub(super) fn validate_plan(plan: &Plan, kernels: &KernelPlan) -> Result {
    for link in &plan.links {
        let terms = [link.time_base.num, link.time_base.den, link.frame_rate.num, link.frame_rate.den];
        require(link.picture.check().is_ok() && !terms.contains(&0), "a stream has an invalid size or rate")?;
    }
    require(plan.stages.len() <= 2 * limits::FILTERS, "it has too many stages")?;
    require(plan.stages.len() == kernels.programs.len(), "a stage has no kernels")?;
    let mut link_count = plan.input_count;
    for (stage, program) in plan.stages.iter().zip(&kernels.programs) {
        let mut outputs = stage.outputs.iter().enumerate();
        let outputs_are_next = outputs.all(|(index, &link)| link.checked_sub(index) == Some(link_count));
        let inputs_exist = stage.inputs.iter().all(|&link| link < link_count);
        link_count = link_count.saturating_add(stage.outputs.len());
        let outputs_exist = !stage.outputs.is_empty() && link_count <= plan.links.len();
        require(outputs_are_next && inputs_exist && outputs_exist, "a stage has an invalid link")?;
        validate_stage(plan, stage, program)?;
        if !stage.program.is_vulkan_only() {
            passes::validate_program(plan, stage)?;
        }
    }
    let outputs_exist = !plan.outputs.is_empty() && plan.outputs.iter().all(|&link| link < link_count);
    require(link_count == plan.links.len() && outputs_exist, "a stream has no source")
}

fn validate_stage(plan: &Plan, stage: &Stage, program: &KernelProgram) -> Result {
    let Stage { timing, inputs, outputs, .. } = stage;
    let input_counts = match timing {
        Timing::Source { .. } => 0..=0,
        Timing::Each | Timing::Previous => 1..=1,
        Timing::Transition { .. } => 2..=2,
        Timing::Sync(_) => 1..=usize::MAX,
    };
    require(input_counts.contains(&inputs.len()), "a stage's input count does not match its timing")?;
    require(
        program.status_word_count == stage.program.status_word_count(),
        "a stage's checks do not match its kernels",
    )?;
    for buffer in &program.buffers {
        let WordBuffer { row_bytes, padded_row_bytes, stride, row_count, .. } = *buffer;
        let has_valid_rows = [1, row_bytes, padded_row_bytes, stride].is_sorted() && stride.is_multiple_of(16);
        let has_valid_size = row_count > 0 && stride.saturating_mul(row_count) as u64 <= MAX_BUFFER_BYTES;
        let matches_role = match buffer.role {
            BufferRole::Input { input, plane } => {
                input < timing.program_input_count(inputs.len())
                    && has_plane_size(buffer, &plan.links[inputs[input % inputs.len()]].picture, plane)
            }
            BufferRole::Status => row_bytes >= 4 * program.status_word_count,
            BufferRole::Transient | BufferRole::Persistent => true,
        };
        require(has_valid_rows && has_valid_size && matches_role, "a buffer has an invalid layout")?;
    }
    require(program.outputs.len() == outputs.len(), "a stage's output count does not match its program")?;
    for (planes, &link) in program.outputs.iter().zip(outputs) {
        let picture = &plan.links[link].picture;
        let is_valid = |(plane, &id): (usize, &usize)| {
            program.buffers.get(id).is_some_and(|buffer| has_plane_size(buffer, picture, plane))
        };
        let is_complete = planes.len() == picture.format.planes() && planes.iter().enumerate().all(is_valid);
        require(is_complete, "an output lacks a plane")?;
    }
    program.dispatches.iter().try_for_each(|dispatch| validate_dispatch(program, dispatch))?;
    validate_host_function(program, plan.parameters.len())
}

fn has_plane_size(buffer: &WordBuffer, picture: &Picture, plane: usize) -> bool {
    (buffer.row_bytes, buffer.row_count) == picture.plane_size(plane)
}

fn validate_dispatch(program: &KernelProgram, dispatch: &Dispatch) -> Result {
    let Dispatch { kernel, buffers, uniforms, workgroup_counts, .. } = dispatch;
    require(kernel.precompiled_spirv().is_some_and(words::is_well_formed), "a kernel is not SPIR-V")?;
    let is_bound = |(binding, &id): (&Binding, &usize)| {
        id < program.buffers.len() && (1..=MAX_BUFFER_WINDOWS).contains(&binding.window_count)
    };
    let has_buffers = kernel.bindings.len() == buffers.len() && !buffers.is_empty();
    require(has_buffers && kernel.bindings.iter().zip(buffers).all(is_bound), "a kernel lacks a buffer")?;
    let has_uniforms = kernel.uniforms.len() == uniforms.len() && uniforms.len() <= Kernel::MAX_UNIFORM_SLOTS;
    let is_result = |&result: &u32| (result as usize) < program.host_function.results.len();
    require(has_uniforms && uniforms.iter().all(is_result), "a kernel lacks a uniform")?;
    require(workgroup_counts.iter().all(|&count| count <= MAX_WORKGROUP_COUNT), "a dispatch is too large")
}

fn validate_host_function(program: &KernelProgram, parameter_count: usize) -> Result {
    let input_exists = |input: &KernelInput| match *input {
        KernelInput::Host(HostInput::Parameter(index)) => index < parameter_count,
        KernelInput::Host(_) => true,
        KernelInput::Stride(buffer) => buffer < program.buffers.len(),
    };
    require(program.inputs.iter().all(input_exists), "the host function reads an input that does not exist")?;
    let function = &program.host_function;
    let count = function.instructions.len();
    let is_instruction = |&index: &u32| (index as usize) < count;
    let is_valid = |(index, instruction): (usize, &Instruction)| {
        instruction.args.iter().all(is_instruction)
            && match (instruction.op, instruction.immediate) {
                (Op::Input, _) => instruction.index() < program.inputs.len(),
                (Op::Report, Immediate::Status { word, .. }) => (word as usize) < program.status_word_count,
                (Op::If, _) => (index..count).contains(&instruction.index()),
                (Op::Repeat, _) => instruction.index() < index,
                (Op::Const | Op::Literal | Op::Size | Op::Aborted, _) => true,
                (Op::Variable | Op::Read | Op::Assign | Op::End | Op::Loop, _) => true,
                (op, _) => op.signature().is_some(),
            }
    };
    let has_valid_results = function.results.iter().all(is_instruction);
    require(function.instructions.iter().enumerate().all(is_valid) && has_valid_results, "the host function is invalid")
}
