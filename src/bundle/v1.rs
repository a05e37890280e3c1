//! Bundle version 1: streams, stages, and each stage's program as Vulkan dispatches.
//!
//! These names are stored in users' files, so they never change. An enumeration may gain variants.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::frozen::{Frozen, ModuleTable, frozen};
use crate::expr::{self, Immediate};
use crate::specialize::{self, KernelSource};
use crate::{PixelFormat, plan};

#[derive(Deserialize)]
pub(super) struct Bundle {
    pub links: Vec<Stream>,
    pub input_count: usize,
    pub outputs: Vec<usize>,
    pub stages: Vec<Stage>,
    pub parameters: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Stage {
    pub timing: Timing,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub program: Program,
}

#[derive(Deserialize)]
pub(super) struct Program {
    pub inputs: Vec<KernelInput>,
    pub host: HostFunction,
    pub buffers: Vec<Buffer>,
    pub dispatches: Vec<Dispatch>,
    pub outputs: Vec<Vec<usize>>,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
pub(super) struct Check {
    pub span: Range<usize>,
}

frozen! {
    struct Stream = crate::Stream { picture: Picture, time_base: Rational, frame_rate: Rational }
    struct Rational = crate::Rational { num: u32, den: u32 }
    /// The fields with defaults occur from version 2.
    struct Picture = crate::Picture {
        format: FormatName,
        width: u32,
        height: u32,
        colour: Colour,
        pixel_aspect: Rational,
        #[serde(default)]
        field_order: FieldOrder,
        #[serde(default)]
        hdr_metadata: HdrMetadata,
        #[serde(default)]
        is_premultiplied: bool,
    }
    #[derive(Default)]
    enum FieldOrder = crate::FieldOrder { #[default] Progressive, TopFirst, BottomFirst }
    #[derive(Default)]
    struct HdrMetadata = crate::HdrMetadata { mastering_peak: u32, max_cll: u32 }
    struct Colour = crate::Colour {
        matrix: Option<Matrix>,
        range: Option<ColourRange>,
        primaries: Option<Primaries>,
        transfer: Option<Transfer>,
        chroma_location: Option<ChromaLocation>,
    }
    enum Matrix = crate::Matrix {
        Rgb, Bt709, Fcc, Bt470bg, Smpte170m, Smpte240m, Bt2020, YCgCo, Bt2020Constant, Smpte2085, ChromaDerived,
        ChromaDerivedConstant, ICtCp, IptC2, YCgCoRe, YCgCoRo,
    }
    enum ColourRange = crate::Range { Limited, Full }
    enum Primaries = crate::Primaries {
        Bt709, Bt470m, Bt470bg, Smpte170m, Smpte240m, Film, Bt2020, Smpte431, Smpte432, Smpte428, Ebu3213,
    }
    enum Transfer = crate::Transfer {
        Bt709, Gamma22, Gamma28, Smpte170m, Smpte240m, Linear, Srgb, Bt2020Ten, Bt2020Twelve, Pq, Hlg, Log100, Log316,
        Xvycc, Bt1361, Smpte428,
    }
    enum ChromaLocation = crate::ChromaLocation { Left, Center, TopLeft, Top, BottomLeft, Bottom }

    enum Timing = plan::Timing {
        Each,
        Source { frames: Option<u64> },
        Previous,
        Sync(rules: SyncRules),
        Transition { offset: i64, duration: i64 },
    }
    struct SyncRules = plan::timing::SyncRules { peers: bool, wait_for_all: bool, pass: bool, shortest: bool, nearest: bool }

    enum KernelInput = specialize::KernelInput { Stride(buffer: usize), #[serde(untagged)] Host(input: HostInput) }
    #[derive(Clone, Copy)]
    enum HostInput = plan::HostInput {
        Time, Index, Consumed, Progress, Present(input: usize), WallClock, Parameter(index: usize),
    }
    struct Buffer = specialize::WordBuffer {
        role: Role,
        row_bytes: usize,
        run_bytes => padded_row_bytes: usize,
        stride: usize,
        rows => row_count: usize,
        streamed => is_streamed: bool,
    }
    enum Role = specialize::BufferRole {
        Input { input: usize, plane: usize }, Computed => Transient, Table => Persistent, Status,
    }
    struct Binding = specialize::Binding { access: Access, windows => window_count: u32 }
    enum Access = specialize::Access { Read, Write, Report }

    struct HostFunction = expr::Function { steps => instructions: Vec<HostInstruction>, results: Vec<u32> }
    enum Type = expr::Type { Bool, I32, F32, F64 }
    /// `TableIndex` and `Channel` occur from version 2.
    enum Op = expr::Op {
        Const, Literal, Size, Input, Position, TableIndex, Argument, Uniform, Aborted, Sample, Channel, Load, Store,
        Report, Carried, Loop, Exit => LoopResult, Variable, Read, Assign, Repeat, If, End, Pass => PushArgument, Call,
        Part => Component, Add, Sub, Mul, Div, Neg, Abs, Min, Max, Fma, Sqrt, Floor, Trunc, Rint, Product => IntMul, Quotient => UintDiv, And,
        Or, Xor, Not, Shl, Sar, Shr, Eq, Lt, Le, Select, ToI32, ToF32, ToF64, Bits, FromBits, Low, High, Join, TwoOverPi,
        Sin, Cos, NearSin, NearCos, Atan2, Exp, Log, Log2, Log10, Pow, Hypot, Sinh,
    }
}

/// FFmpeg's name for a pixel format.
#[derive(Serialize, Deserialize)]
pub(super) struct FormatName(String);

impl Frozen for FormatName {
    type Live = PixelFormat;

    fn from_live(format: &PixelFormat, _: &mut ModuleTable) -> Self {
        Self(format.name().into())
    }

    fn to_live(&self, _: &ModuleTable) -> Result<PixelFormat, String> {
        self.0.parse().map_err(|error: crate::Error| error.message().into())
    }
}

/// An instruction of a host function. `data` is the bits of a number, a status word or an index, depending on `op`.
#[derive(Serialize, Deserialize)]
pub(super) struct HostInstruction {
    op: Op,
    ty: Type,
    args: [u32; 3],
    data: u64,
}

impl Frozen for HostInstruction {
    type Live = expr::Instruction;

    fn from_live(live: &expr::Instruction, modules: &mut ModuleTable) -> Self {
        let data = match live.immediate {
            Immediate::Number { bits, .. } => bits,
            Immediate::Index(index) | Immediate::Status { word: index, .. } => index.into(),
            _ => 0,
        };
        Self { op: Op::from_live(&live.op, modules), ty: Type::from_live(&live.ty, modules), args: live.args, data }
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<expr::Instruction, String> {
        let index = || u32::try_from(self.data).map_err(|_| format!("index {} is out of range", self.data));
        let immediate = match self.op {
            Op::Const | Op::Literal | Op::Size => Immediate::Number { bits: self.data, tag: 0 },
            Op::Input | Op::If | Op::Repeat => Immediate::Index(index()?),
            Op::Report => Immediate::Status { descriptor: 0, word: index()? },
            _ => Immediate::None,
        };
        Ok(expr::Instruction {
            op: self.op.to_live(modules)?,
            ty: self.ty.to_live(modules)?,
            args: self.args,
            immediate,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Dispatch {
    label: String,
    kernel: Kernel,
    constants: Vec<i32>,
    uniforms: Vec<u32>,
    buffers: Vec<usize>,
    groups: [u32; 2],
    pass: u32,
    unbounded: bool,
}

#[derive(Serialize, Deserialize)]
struct Kernel {
    template: String,
    uniforms: Vec<Type>,
    bindings: Vec<Binding>,
    spirv: Vec<u32>,
}

impl Frozen for Dispatch {
    type Live = specialize::Dispatch;

    fn from_live(live: &specialize::Dispatch, modules: &mut ModuleTable) -> Self {
        Self {
            label: live.label.clone(),
            kernel: Kernel {
                template: live.kernel.name().into(),
                uniforms: Frozen::from_live(&live.kernel.uniforms, modules),
                bindings: Frozen::from_live(&live.kernel.bindings, modules),
                spirv: live.kernel.precompiled_spirv().expect("a stored kernel has been compiled").into(),
            },
            constants: live.constants.clone(),
            uniforms: live.uniforms.clone(),
            buffers: live.buffers.clone(),
            groups: live.workgroup_counts,
            pass: live.level,
            unbounded: live.needs_bands,
        }
    }

    fn to_live(&self, modules: &ModuleTable) -> Result<specialize::Dispatch, String> {
        Ok(specialize::Dispatch {
            label: self.label.clone(),
            kernel: Arc::new(specialize::Kernel {
                source: KernelSource::Precompiled {
                    name: self.kernel.template.clone(),
                    spirv: self.kernel.spirv.clone(),
                },
                uniforms: self.kernel.uniforms.to_live(modules)?,
                bindings: self.kernel.bindings.to_live(modules)?,
            }),
            constants: self.constants.clone(),
            uniforms: self.uniforms.clone(),
            buffers: self.buffers.clone(),
            workgroup_counts: self.groups,
            level: self.pass,
            needs_bands: self.unbounded,
            safe_workgroup_count: 0,
        })
    }
}
