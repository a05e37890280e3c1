//! The interface between the runtime and a device.
//!
//! - Input: a [`Plan`], which a [`Backend`] prepares as an [`Executable`]. That creates a [`Runner`] for each stage,
//!   which receives a [`RunRequest`] for each set of frames.
//! - Output: the planes of each output frame, and the [`Status`] of the formulas' run-time checks.
//! - Invariants: work may complete after the call that starts it, and [`PlaneView`] waits before the host accesses a
//!   plane. A device writes only to a plane that nothing else reads. Nothing here names a Vulkan type.

#[allow(unsafe_code)]
mod copy;
mod device;
#[allow(unsafe_code)]
mod host_memory;
mod interrupt;
mod options;
#[allow(unsafe_code)]
mod plane;
mod statistics;
#[allow(unsafe_code)]
mod threads;

use std::any::Any;
use std::sync::Arc;
use std::time::SystemTime;

use smallvec::SmallVec;

pub(crate) use copy::Strided;
pub use device::{DeviceInfo, DeviceKind};
pub use host_memory::Owner;
pub(crate) use host_memory::{HostMemory, ImportedMemory, query_memory_limit, query_unused_address_space};
pub use interrupt::CancelHandle;
pub(crate) use interrupt::Interrupt;
pub use options::{Faults, FirstTier, Log, LogLevel, Options, ThreadPool};
pub use plane::Residence;
pub(crate) use plane::{Allocation, HostAccess, Lease, PlaneSize, PlaneView};
pub use statistics::{CompileTimes, Statistics};
pub(crate) use threads::Threads;

use crate::plan::timing::TimedFrame;
use crate::plan::{FrameTime, HostInput, Target};
use crate::{Picture, Plan, Result};

/// The samples of a frame. Inside a graph, each plane may have either residence.
pub(crate) type Planes = SmallVec<PlaneView, 4>;

/// An open device.
pub(crate) trait Backend: Any + Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// What plans for this device should be optimized for.
    fn target(&self) -> Target;

    /// The host's threads, for copies and for any other work of the back end.
    fn threads(&self) -> &Threads;

    /// Whether it accepts planes in any [`HostMemory`], with no import.
    fn accepts_host_memory(&self) -> bool;

    /// Lets the device access a non-empty range of the application's memory.
    ///
    /// # Safety
    ///
    /// As for [`Context::register`](crate::Context::register).
    #[allow(unsafe_code)]
    unsafe fn import_memory(self: Arc<Self>, bytes: *mut [u8]) -> Result<Box<dyn ImportedMemory>>;

    /// Translates a plan for the device. It fails if the device cannot run the plan, and does not wait for a driver.
    fn prepare(self: Arc<Self>, plan: &Plan) -> Result<Box<dyn Executable>>;

    /// Allocates a pooled plane with unspecified contents.
    fn allocate_plane(&self, stride: usize, size: PlaneSize, residence: Residence) -> Result<PlaneView>;

    /// Returns a picture's planes in pooled memory with this residence. A plane that is there already is shared.
    fn transfer_planes(&self, planes: &[PlaneView], picture: &Picture, residence: Residence) -> Result<Planes>;

    /// Starts copying each source to its destination, unless they are the same memory.
    fn copy_planes(&self, sources: &[PlaneView], destinations: &[PlaneView]) -> Result<()>;

    /// Whether the device has finished writing a plane.
    fn is_ready(&self, plane: &PlaneView) -> Result<bool>;

    /// Waits until the device's work no longer conflicts with this access to a plane.
    fn wait_for(&self, plane: &PlaneView, access: HostAccess) -> Result<()>;

    /// Every counter except [`Statistics::plans`].
    fn statistics(&self) -> Statistics;

    /// Writes compiled code to [`Options::cache_folder`], and logs a failure.
    fn save_cache(&self);
}

/// A plan, translated for one device.
pub(crate) trait Executable: Send + Sync {
    /// The size of its code, by which a cache weighs it.
    fn instruction_count(&self) -> usize;

    /// Returns a runner for each stage, once all of them can run.
    fn create_runners(&self) -> Result<Vec<Box<dyn Runner>>>;

    /// Times generating its code without any cache and, if `includes_driver`, compiling that code.
    fn time_compile(&self, includes_driver: bool) -> Result<CompileTimes>;
}

/// One stage of one graph, with the state that it keeps between frames.
pub(crate) trait Runner: Send + Sync {
    /// Starts processing one set of frames, and appends the planes of each output to `outputs`.
    fn run(&mut self, request: &RunRequest, outputs: &mut Vec<Planes>) -> Result<Status>;

    /// Discards what earlier frames computed, such as tables. The runtime calls it after a run that fails.
    fn reset(&mut self);

    /// Waits until the stage runs in its final tier.
    fn wait_compiled(&mut self) -> Result<()>;
}

/// One set of frames for a stage.
pub(crate) struct RunRequest<'a> {
    /// `None` for an input that has no frame at this time.
    pub inputs: &'a [Option<TimedFrame<Planes>>],
    pub frame_time: FrameTime,
    pub parameters: &'a [Option<f64>],
    pub outputs: &'a [(Picture, OutputTarget<'a>)],
    pub interrupt: Interrupt<'a>,
}

/// Where an output is needed next. A runner may write it elsewhere, and the caller then copies it.
#[derive(Clone, Copy)]
pub(crate) enum OutputTarget<'a> {
    Pooled(Residence),
    Provided(&'a [PlaneView]),
}

/// The status words of one run, which are the bitwise or of two parts.
pub(crate) struct Status {
    pub host_words: SmallVec<u32, 8>,
    /// A host plane to which the device writes its words, if it can report anything.
    pub device_words: Option<PlaneView>,
}

impl RunRequest<'_> {
    /// Fails if the frame has been cancelled or is past its time budget. It costs one read of the clock, and any thread
    /// may call it. A runner calls it between pieces of long work, and returns its error.
    pub fn check_interrupt(&self) -> Result<()> {
        self.interrupt.check()
    }

    pub fn read_input(&self, input: HostInput) -> f64 {
        match input {
            HostInput::Time => self.frame_time.time,
            HostInput::Index => self.frame_time.index as f64,
            HostInput::Consumed => self.frame_time.consumed as f64,
            HostInput::Progress => self.frame_time.progress,
            HostInput::Present(input) => f64::from(self.input_planes(input).is_some()),
            HostInput::WallClock => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
            HostInput::Parameter(parameter) => self.parameters[parameter].unwrap_or(f64::NAN),
        }
    }

    /// The planes of an input, if it has a frame.
    pub fn input_planes(&self, input: usize) -> Option<&Planes> {
        Some(&self.inputs.get(input)?.as_ref()?.frame)
    }
}
