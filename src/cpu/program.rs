//! One stage's program, lowered for the CPU.

use std::ops::Range;

use super::lowering::{BufferLayout, Lowering, import_passes};
use super::passes::{Operation, lower_pass, prepare_shader_code};
use super::row::{FunctionId, RowFunction};
use crate::expr::{Function, schedule};
use crate::plan::{BufferId, HostInput, Program, Role};
use crate::{Error, ErrorKind, Result};

pub(super) struct CpuProgram {
    /// What each `Op::Input` of the host function reads. The stride of each buffer follows them.
    pub inputs: Vec<HostInput>,
    /// Computes the uniforms.
    pub host_function: Function,
    pub layouts: Vec<BufferLayout>,
    pub functions: Vec<RowFunction>,
    /// Sorted by level.
    pub passes: Vec<CpuPass>,
    pub outputs: Vec<Vec<BufferId>>,
    /// For each buffer, the last level that needs it, if it can be released before the frame ends.
    pub last_levels: Vec<Option<u32>>,
    pub status_word_count: usize,
}

pub(super) struct CpuPass {
    pub level: u32,
    pub size: (usize, usize),
    pub operation: Box<dyn Operation>,
    /// Each follows its axis functions.
    pub functions: Range<FunctionId>,
    pub written_buffers: Vec<BufferId>,
}

impl CpuProgram {
    /// An estimate of a pass's instructions, counting each lane.
    pub fn estimate_work(&self, pass: &CpuPass) -> usize {
        let functions = self.functions[pass.functions.clone()].iter().map(RowFunction::estimate_work);
        functions.sum::<usize>() + pass.size.0 * pass.size.1 * pass.operation.work_per_sample()
    }

    pub fn new(program: &Program) -> Result<Self> {
        if program.is_vulkan_only() {
            let message = "the bundle has format version 1, which holds only Vulkan kernels, so the CPU cannot run it";
            let help = "compile its graph again with this release of pixjit, or use a Vulkan device";
            return Err(Error::new(ErrorKind::Unsupported, message).with_help(help));
        }
        let program = &*prepare_shader_code(program)?;
        let (dag, plan_passes) = import_passes(program);
        let lowering = Lowering::new(&dag, program);
        let mut passes = Vec::new();
        for pass in plan_passes.iter().flat_map(|pass| super::passes::split_by_size(&lowering, pass)) {
            let first_function = lowering.functions.borrow().len();
            let operation = lower_pass(&lowering, &pass)?;
            passes.push(CpuPass {
                level: pass.level,
                size: (pass.size.0 as usize, pass.size.1 as usize),
                operation,
                functions: first_function..lowering.functions.borrow().len(),
                written_buffers: pass.stores.iter().map(|store| store.view.buffer()).collect(),
            });
        }
        let Lowering { layouts, uniforms, functions, .. } = lowering;
        let functions = functions.into_inner();
        let uniforms: Vec<_> = uniforms.into_inner().into_iter().map(|id| dag.value(id)).collect();

        // A pass may have become unused, such as one that only narrows the search of a GPU's rank filter.
        let mut is_needed = vec![false; layouts.len()];
        let mut last_levels = vec![None; layouts.len()];
        program.outputs.iter().flatten().for_each(|&id| is_needed[id] = true);
        passes.reverse();
        passes.retain(|pass| {
            let is_used = pass.written_buffers.iter().any(|&id| is_needed[id]);
            let reads = functions[pass.functions.clone()].iter().flat_map(RowFunction::read_buffers);
            for id in reads.chain(pass.written_buffers.iter().copied()).filter(|_| is_used) {
                if !std::mem::replace(&mut is_needed[id], true) && layouts[id].role == Role::Transient {
                    last_levels[id] = Some(pass.level);
                }
            }
            is_used
        });
        passes.reverse();
        Ok(Self {
            inputs: program.inputs.clone(),
            host_function: schedule(&dag, &uniforms, &[], &mut ()),
            layouts,
            functions,
            passes,
            outputs: program.outputs.clone(),
            last_levels,
            status_word_count: program.status_word_count(),
        })
    }
}
