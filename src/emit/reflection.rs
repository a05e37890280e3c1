//! What another host needs to run a graph's kernels. The field names are the keys of `--emit json`.

use serde::Serialize;

use super::pipelines::{Pipeline, entry_point_name};
use crate::expr::{Interner, Op, Type};
use crate::plan::{self, HostInput, Timing};
use crate::specialize::{self, Access, BufferRole, KernelInput, KernelPlan, KernelProgram, WordBuffer};
use crate::{Error, ErrorKind, Plan, Result};

#[derive(Serialize)]
pub(super) struct Reflection {
    pub parameters: Vec<String>,
    /// The graph's inputs come first.
    pub streams: Vec<Stream>,
    pub input_count: usize,
    pub outputs: Vec<usize>,
    pub stages: Vec<Stage>,
    /// By entry point.
    #[serde(skip)]
    pub pipelines: Vec<Pipeline>,
}

#[derive(Serialize)]
pub(super) struct Stream {
    pub format: &'static str,
    pub width: u32,
    pub height: u32,
}

#[derive(Serialize)]
pub(super) struct Stage {
    pub timing: &'static str,
    pub inputs: Vec<usize>,
    pub outputs: Vec<Output>,
    pub buffers: Vec<Buffer>,
    pub dispatches: Vec<Dispatch>,
}

#[derive(Serialize)]
pub(super) struct Output {
    pub stream: usize,
    /// The buffer of each plane.
    pub planes: Vec<usize>,
}

#[derive(Serialize)]
pub(super) struct Buffer {
    pub role: &'static str,
    pub input: usize,
    pub plane: usize,
    pub row_bytes: usize,
    pub least_stride: usize,
    pub stride: usize,
    pub rows: usize,
}

#[derive(Serialize)]
pub(super) struct Dispatch {
    pub label: String,
    pub kernel: usize,
    pub entry_point: String,
    pub pass: u32,
    pub groups: [u32; 2],
    pub workgroup: [u32; 2],
    pub float64: bool,
    pub constants: Vec<Constant>,
    pub uniform_bytes: usize,
    pub uniforms: Vec<Uniform>,
    pub bindings: Vec<Binding>,
}

#[derive(Serialize)]
pub(super) struct Constant {
    pub id: usize,
    pub name: String,
    pub value: i32,
}

#[derive(Serialize)]
pub(super) struct Uniform {
    pub offset: usize,
    #[serde(rename = "type")]
    pub ty: &'static str,
    pub source: &'static str,
    pub index: usize,
}

#[derive(Serialize)]
pub(super) struct Binding {
    pub binding: usize,
    pub buffer: usize,
    pub offset: usize,
    pub bytes: usize,
    pub writes: bool,
}

impl Reflection {
    /// `kernels` must have been lowered for a target without a host function.
    pub fn new(plan: &Plan, kernels: &KernelPlan) -> Result<Self> {
        let reflect_stream = |link: &crate::Stream| {
            let crate::Picture { format, width, height, .. } = link.picture;
            Stream { format: format.name(), width, height }
        };
        let mut pipelines = Interner::default();
        let stages = plan.stages.iter().zip(&kernels.programs);
        let stages = stages.map(|(stage, program)| reflect_stage(stage, program, &mut pipelines)).collect();
        if pipelines.is_empty() {
            return Err(Error::new(ErrorKind::Unsupported, "the graph only passes its frames on, so it has no kernel"));
        }
        Ok(Self {
            parameters: plan.parameters.clone(),
            streams: plan.links.iter().map(reflect_stream).collect(),
            input_count: plan.input_count,
            outputs: plan.outputs.clone(),
            stages,
            pipelines: pipelines.into_iter().collect(),
        })
    }
}

fn reflect_stage(stage: &plan::Stage, program: &KernelProgram, pipelines: &mut Interner<Pipeline>) -> Stage {
    let plan::Stage { timing, inputs, outputs, .. } = stage;
    let reflect_output = |(&stream, planes): (&usize, &Vec<usize>)| Output { stream, planes: planes.clone() };
    Stage {
        timing: match timing {
            Timing::Each => "each",
            Timing::Source { .. } => "source",
            Timing::Previous => "previous",
            Timing::Sync(_) => "sync",
            Timing::Transition { .. } => "transition",
        },
        inputs: inputs.iter().copied().cycle().take(timing.program_input_count(inputs.len())).collect(),
        outputs: outputs.iter().zip(&program.outputs).map(reflect_output).collect(),
        buffers: program.buffers.iter().map(reflect_buffer).collect(),
        dispatches: program.dispatches.iter().map(|dispatch| reflect_dispatch(program, dispatch, pipelines)).collect(),
    }
}

fn reflect_buffer(&WordBuffer { role, row_bytes, padded_row_bytes, stride, row_count, .. }: &WordBuffer) -> Buffer {
    let least_stride = if role == BufferRole::Persistent { stride } else { padded_row_bytes.next_multiple_of(16) };
    let (role, input, plane) = match role {
        BufferRole::Input { input, plane } => ("input", input, plane),
        BufferRole::Transient => ("computed", 0, 0),
        BufferRole::Persistent => ("table", 0, 0),
        BufferRole::Status => ("status", 0, 0),
    };
    Buffer { role, input, plane, row_bytes, least_stride, stride, rows: row_count }
}

fn reflect_dispatch(
    program: &KernelProgram,
    dispatch: &specialize::Dispatch,
    pipelines: &mut Interner<Pipeline>,
) -> Dispatch {
    const WINDOW_BYTES: usize = specialize::Binding::WINDOW_BYTES;
    let kernel = &dispatch.kernel;
    let template = kernel.filled_template().expect("the kernel has just been lowered").id.template();
    let (index, _) = pipelines.insert_full(Pipeline { kernel: kernel.clone(), constants: dispatch.constants.clone() });
    let mut bindings = Vec::new();
    for (binding, &buffer) in kernel.bindings.iter().zip(&dispatch.buffers) {
        let total_bytes = program.buffers[buffer].stride * program.buffers[buffer].row_count;
        for offset in (0..binding.window_count as usize).map(|window| window * WINDOW_BYTES) {
            let bytes = WINDOW_BYTES.min(total_bytes - offset);
            bindings.push(Binding {
                binding: 1 + bindings.len(),
                buffer,
                offset,
                bytes,
                writes: binding.access != Access::Read,
            });
        }
    }
    let reflect_constant = |(id, (name, &value)): (usize, (&str, &i32))| Constant { id, name: name.into(), value };
    let uniforms = dispatch.uniforms.iter().enumerate();
    Dispatch {
        label: dispatch.label.clone(),
        kernel: index,
        entry_point: entry_point_name(index),
        pass: dispatch.level,
        groups: dispatch.workgroup_counts,
        workgroup: template.workgroup_size(),
        float64: kernel.uses_f64(),
        constants: template.constant_names().zip(&dispatch.constants).enumerate().map(reflect_constant).collect(),
        uniform_bytes: (8 * kernel.uniforms.len()).next_multiple_of(16),
        uniforms: uniforms.map(|(slot, &result)| reflect_uniform(program, slot, result)).collect(),
        bindings,
    }
}

/// Without a host function, a uniform is zero or one of the inputs, possibly converted.
fn reflect_uniform(program: &KernelProgram, slot: usize, result: u32) -> Uniform {
    let instructions = &program.host_function.instructions;
    let value = instructions[program.host_function.results[result as usize] as usize];
    let origin = value.operands().first().map_or(value, |&operand| instructions[operand as usize]);
    let (source, index) = match (origin.op == Op::Input).then(|| program.inputs[origin.index()]) {
        None => ("zero", 0),
        Some(KernelInput::Stride(buffer)) => ("stride", buffer),
        Some(KernelInput::Host(input)) => match input {
            HostInput::Time => ("time", 0),
            HostInput::Index => ("index", 0),
            HostInput::Consumed => ("consumed", 0),
            HostInput::Progress => ("progress", 0),
            HostInput::Present(input) => ("present", input),
            HostInput::WallClock => ("clock", 0),
            HostInput::Parameter(parameter) => ("parameter", parameter),
        },
    };
    let ty = match value.ty {
        Type::Bool | Type::I32 => "i32",
        Type::F32 => "f32",
        Type::F64 => "f64",
    };
    Uniform { offset: 8 * slot, ty, source, index }
}
