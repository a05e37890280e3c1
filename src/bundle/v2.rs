//! Bundle version 2: the plan, which any back end can run, and beside it each stage's program compiled for Vulkan.
//!
//! These names are stored in users' files, so they never change. An enumeration may gain variants.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::frozen::{Frozen, ModuleTable, frozen};
use super::v1::{self, FormatName, HostInput, Op, Stream, Timing, Type};
use crate::expr::{self, ModuleRef};
use crate::specialize::{self, KernelPlan};
use crate::{Plan, plan};

#[derive(Serialize, Deserialize)]
pub(super) struct Bundle {
    links: Vec<Stream>,
    input_count: usize,
    outputs: Vec<usize>,
    stages: Vec<Stage>,
    parameters: Vec<String>,
    /// The users' modules that the stages refer to.
    modules: Vec<Module>,
    /// By stage.
    vulkan: Vec<VulkanProgram>,
}

#[derive(Serialize, Deserialize)]
struct Module {
    file: Vec<u8>,
    uses_f64: bool,
}

impl Module {
    /// Only a build with the compiler can decode the file, which the CPU back end translates.
    fn load(&self) -> Result<ModuleRef, String> {
        cfg_select! {
            feature = "compiler" => {
                let module = crate::Module::load(&self.file).map_err(|error| error.message().to_string())?;
                Ok(module.reference().clone())
            }
            _ => Ok(ModuleRef { file: self.file.as_slice().into(), uses_f64: self.uses_f64, decoded: None }),
        }
    }
}

impl Bundle {
    pub fn from_plan(plan: &Plan, kernels: &KernelPlan) -> Self {
        let modules = &mut ModuleTable::default();
        Self {
            links: Frozen::from_live(&plan.links, modules),
            input_count: plan.input_count,
            outputs: plan.outputs.clone(),
            stages: Frozen::from_live(&plan.stages, modules),
            parameters: plan.parameters.clone(),
            vulkan: Frozen::from_live(&kernels.programs, modules),
            modules: modules
                .iter()
                .map(|module| Module { file: module.file.to_vec(), uses_f64: module.uses_f64 })
                .collect(),
        }
    }

    pub fn to_plan(&self) -> Result<(Plan, KernelPlan), String> {
        let modules = &self.modules.iter().map(Module::load).collect::<Result<_, _>>()?;
        let plan = Plan {
            links: self.links.to_live(modules)?,
            input_count: self.input_count,
            outputs: self.outputs.clone(),
            stages: self.stages.to_live(modules)?,
            parameters: self.parameters.clone(),
            precompiled: None,
        };
        Ok((plan, KernelPlan { programs: self.vulkan.to_live(modules)? }))
    }
}

/// The migration. Version 1 has no passes, so its stages run only on Vulkan.
impl From<v1::Bundle> for Bundle {
    fn from(v1::Bundle { links, input_count, outputs, stages, parameters }: v1::Bundle) -> Self {
        let (stages, vulkan) = stages.into_iter().map(migrate_stage).unzip();
        Self { links, input_count, outputs, stages, parameters, modules: Vec::new(), vulkan }
    }
}

fn migrate_stage(v1::Stage { timing, inputs, outputs, program: old }: v1::Stage) -> (Stage, VulkanProgram) {
    let to_host_input =
        |input: &v1::KernelInput| if let v1::KernelInput::Host(input) = input { Some(*input) } else { None };
    let program = Program {
        inputs: old.inputs.iter().filter_map(to_host_input).collect(),
        checks: old.checks.into_iter().map(|check| check.span).collect(),
        ..Program::default()
    };
    let vulkan = VulkanProgram {
        inputs: old.inputs,
        host_function: old.host,
        buffers: old.buffers,
        dispatches: old.dispatches,
        outputs: old.outputs,
        status_word_count: 1 + program.checks.len(),
    };
    (Stage { timing, inputs, outputs, program }, vulkan)
}

frozen! {
    struct VulkanProgram = specialize::KernelProgram {
        inputs: Vec<v1::KernelInput>,
        host_function: v1::HostFunction,
        buffers: Vec<v1::Buffer>,
        dispatches: Vec<v1::Dispatch>,
        outputs: Vec<Vec<usize>>,
        status_word_count: usize,
    }

    struct Stage = plan::Stage { timing: Timing, inputs: Vec<usize>, outputs: Vec<usize>, program: Program }
    #[derive(Default)]
    struct Program = plan::Program {
        expressions: Expressions,
        inputs: Vec<HostInput>,
        views: Vec<View>,
        callees: Vec<Callee>,
        checks: Vec<Range<usize>>,
        buffers: Vec<Buffer>,
        passes: Vec<Pass>,
        outputs: Vec<Vec<usize>>,
    }

    #[derive(Default)]
    struct Expressions = expr::Expressions { nodes: Vec<Expression>, loops: Vec<Loop> }
    struct Expression = expr::Expression { instruction: Instruction, bounds: Bounds }
    struct Instruction = expr::Instruction { op: Op, ty: Type, args: [u32; 3], immediate: Immediate }
    enum Immediate = expr::Immediate {
        None,
        Number { bits: u64, tag: u32 },
        Index(index: u32),
        Limited { index: u32, limit: u32 },
        View { index: u32, has_literal_bounds: bool },
        Channel { operation: u32, index: u32 },
        Window { buffer: u32, window: u32 },
        Status { descriptor: u32, word: u32 },
        Carried { loop_index: u32, index: u32 },
    }
    struct Bounds = expr::Bounds { min: FloatBits, max: FloatBits, may_be_nan: bool, is_integer: bool }
    struct Loop = expr::LoopExpression { depth: u32, parts: Vec<u32> }
    struct Callee = expr::Callee { module: ModuleIndex, name: String }

    struct Buffer = plan::Buffer { role: Role, layout: Layout }
    enum Role = plan::Role { Input { input: usize, plane: usize }, Transient, Persistent }
    enum Layout = plan::Layout {
        Plane { format: FormatName, size: (u32, u32), plane: usize },
        Tables { size: (u32, u32), types: Vec<Type>, is_indexed_by_column: bool },
    }
    enum View = plan::View {
        Component { buffer: usize, field: Field, size: (u32, u32) },
        Table { buffer: usize, index: usize },
    }
    struct Field = plan::Field { step: i32, offset: i32, shift: i32, bit_count: i32 }

    struct Pass = plan::Pass { label: String, size: (u32, u32), level: u32, loads: Vec<Load>, op: PassOp, stores: Vec<Store> }
    struct Load = plan::Load { size: (u32, u32), value: u32 }
    struct Store = plan::Store { view: View, value: u32 }
    enum PassOp = plan::PassOp {
        Map,
        Resample(channels: Vec<[ResampleAxis; 2]>),
        Separable(separable: Separable),
        Fold(fold: Fold),
        Recurrence(recurrence: Recurrence),
        PrefixSum { axis: usize },
        Rank(rank: Rank),
        Custom(custom: Custom),
    }
    enum Edge = plan::Edge { Clamp, Mirror, Reflect, Wrap }
    struct ResampleAxis = plan::ResampleAxis { geometry: AxisGeometry, weight: u32 }
    struct AxisGeometry = plan::AxisGeometry { source_length: u32, origin: i64, step: i64, support: i64 }
    struct Separable = plan::Separable { edge: Edge, weights: [Vec<u32>; 2] }
    struct Fold = plan::Fold {
        radius: [i32; 2],
        edges: [Edge; 2],
        centre: u32,
        neighbour: u32,
        offset: [u32; 2],
        position: [u32; 2],
        weight: Option<Parameter>,
        accumulators: Vec<Accumulator>,
        result: u32,
    }
    struct Recurrence = plan::Recurrence {
        axis: usize,
        is_reversed: bool,
        segment_length: i32,
        warm_up_length: i32,
        edge: Option<Edge>,
        taps: Vec<Parameter>,
        iteration: u32,
        input: Parameter,
        is_first: u32,
        accumulator: Accumulator,
        result: u32,
    }
    struct Rank = plan::Rank { radius: [i32; 2], rank: i32, range: Option<[u32; 2]> }
    struct Custom = plan::Custom { module: ModuleIndex, overrides: Vec<i32>, holes: Vec<(String, Vec<u32>)> }
    struct Parameter = plan::Parameter { argument: u32, value: u32 }
    struct Accumulator = plan::Accumulator { argument: u32, initial: u32, next: u32 }
}

/// The bits of an `f64`, since JSON has no infinity.
#[derive(Serialize, Deserialize)]
pub(super) struct FloatBits(u64);

impl Frozen for FloatBits {
    type Live = f64;

    fn from_live(number: &f64, _: &mut ModuleTable) -> Self {
        Self(number.to_bits())
    }

    fn to_live(&self, _: &ModuleTable) -> Result<f64, String> {
        Ok(f64::from_bits(self.0))
    }
}

/// An index into [`Bundle::modules`].
#[derive(Serialize, Deserialize)]
pub(super) struct ModuleIndex(usize);

impl Frozen for ModuleIndex {
    type Live = ModuleRef;

    fn from_live(module: &ModuleRef, modules: &mut ModuleTable) -> Self {
        Self(modules.insert_full(module.clone()).0)
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<ModuleRef, String> {
        modules.get_index(self.0).cloned().ok_or_else(|| format!("there is no module {}", self.0))
    }
}
