//! The steps from a plan to SPIR-V, one at a time, for benchmarks. This is not a stable interface.

use naga::Module;
use naga::valid::ModuleInfo;

use super::{DeviceProfile, KernelPlan, ir, lower_plan, spirv};
use crate::Plan;
use crate::expr::{Function, Instruction, Op, Type, math};

/// A plan's passes as kernels for a GPU.
pub struct Lowered(KernelPlan);

/// Those kernels as Naga modules.
pub struct Filled(Vec<Module>);

/// Those modules, validated.
pub struct Validated<'a>(Vec<(&'a Module, ModuleInfo)>);

/// Selects a template for each pass, and schedules its holes.
pub fn lower(plan: &Plan) -> Lowered {
    Lowered(lower_plan(plan, DeviceProfile::GPU).expect("the plan is within the limits"))
}

impl Lowered {
    /// Fills the holes of each distinct kernel.
    pub fn fill(&self) -> Filled {
        let mut kernels = Vec::new();
        for dispatch in self.0.dispatches() {
            if !kernels.contains(&&dispatch.kernel) {
                kernels.push(&dispatch.kernel);
            }
        }
        Filled(kernels.into_iter().map(|kernel| ir::build_module(kernel)).collect())
    }

    /// The binary64 operations in the largest kernel that runs for every frame. Both arms of a branch count, and a
    /// loop's body counts once.
    pub fn count_binary64_operations(&self) -> usize {
        let per_frame = self.0.programs.iter().flat_map(|program| {
            program.dispatches.iter().filter(|dispatch| !program.writes_persistent_buffer(dispatch))
        });
        per_frame.map(|dispatch| dispatch.kernel.hole_bodies().iter().map(count_binary64).sum()).max().unwrap_or(0)
    }
}

impl Filled {
    /// Validates each module.
    pub fn validate(&self) -> Validated<'_> {
        let validate = |module| (module, spirv::validate_module(module).expect("the module is valid"));
        Validated(self.0.iter().map(validate).collect())
    }
}

impl Validated<'_> {
    /// Writes each module as SPIR-V.
    pub fn write(&self) -> Vec<Vec<u32>> {
        let write = |(module, info): &(&Module, ModuleInfo)| spirv::write_module(module, info, false);
        self.0.iter().map(|validated| write(validated).expect("Naga can write the module")).collect()
    }
}

fn count_binary64(function: &Function) -> usize {
    let count = |instruction: &Instruction| {
        let mut operands = instruction.operands().iter().map(|&index| &function.instructions[index as usize]);
        let uses_f64 = instruction.ty == Type::F64 || operands.any(|operand| operand.ty == Type::F64);
        match instruction.op {
            // These only move bits.
            Op::Low | Op::High | Op::Join | Op::Select | Op::Abs | Op::Neg => 0,
            op if op.signature().is_none() || !uses_f64 => 0,
            op => math::find_function(op).map_or(1, count_binary64),
        }
    };
    function.instructions.iter().map(count).sum()
}
