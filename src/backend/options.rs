//! The settings of a context.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

/// The severity of a log message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Invalid Vulkan usage, reported by the validation layers.
    Error,
    /// A non-fatal failure.
    Warning,
    /// The selected device, and slow steps with their durations.
    Info,
}

/// A callback for a context's log messages. It is called from any thread and must not call back into pixjit.
pub type Log = Arc<dyn Fn(LogLevel, &str) + Send + Sync>;

/// Runs jobs on the application's threads, as FFmpeg's slice threading does. Given a count and a job, it calls the job
/// once with each index below the count, in any order and on any threads, and returns when every call has. It is called
/// on any thread that uses the context, so possibly on several at once.
pub type ThreadPool = Arc<dyn Fn(usize, &(dyn Fn(usize) + Sync)) + Send + Sync>;

/// Injects failures into a context's Vulkan calls. For pixjit's own tests only; it may change.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct Faults {
    /// Treats any device as a discrete GPU, with device-local memory and transfer queues.
    pub discrete: AtomicBool,
    /// Fills each buffer with a pattern when a frame binds it, so that reading what nothing wrote is repeatable.
    pub poison: AtomicBool,
    /// The number of calls so far that could have run out of memory.
    pub calls: AtomicU64,
    /// The 1-based index of the first call that fails with out-of-memory, as all later ones do. 0 disables this.
    pub fail_from: AtomicU64,
    /// Makes submissions and waits fail with `VK_ERROR_DEVICE_LOST`.
    pub lost: AtomicBool,
}

impl Faults {
    /// Poisons buffers, and injects no failure.
    pub fn poisoning() -> Self {
        Self { poison: true.into(), ..Self::default() }
    }
}

/// When formulas are interpreted on the device, so that no frame waits for the driver's compiler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FirstTier {
    /// On a GPU, until the formula's own pipeline is ready.
    #[default]
    Auto,
    /// On any device and for every frame, wherever the interpreter can run the formula.
    On,
    /// Never.
    Off,
}

/// The settings of a [`Context`](crate::Context). Start from the default and change what you need.
#[derive(Clone)]
pub struct Options {
    /// `cpu`, or a Vulkan device's index or part of its name, in any case. `cpu:avx2`, `cpu:avx512`, `cpu:neon` and
    /// `cpu:interpreter` force an instruction set. The default is the best GPU, or `cpu` if there is none.
    pub device: Option<String>,
    /// The maximum number of threads that compute or copy a frame, including the caller's, up to 1024. With 1, no
    /// thread is started for that. The default, 0, is one for each core.
    pub thread_count: usize,
    /// Runs at most [`Self::thread_count`] jobs at a time, in place of pixjit's own threads.
    pub thread_pool: Option<ThreadPool>,
    /// Runs under the Khronos validation layers, whose messages go to the log as errors. Old layers, such
    /// as 1.3.239, can crash if one thread opens or drops a context while another uses any.
    pub validation: bool,
    /// Receives log messages. By default they are discarded.
    pub log: Option<Log>,
    /// A directory in which to keep the driver's compiled pipelines between runs. The default is none.
    pub cache_folder: Option<PathBuf>,
    /// When formulas are interpreted.
    pub first_tier: FirstTier,
    /// The maximum number of cached plans, of SPIR-V modules and of pipelines. A very large one counts as several.
    pub cache_entries: usize,
    /// The maximum total size of the unused buffers that are kept for later frames.
    pub pool_bytes: usize,
    /// The maximum bytes in each graph's frames, intermediate results and queues. The default is half of the memory
    /// that the process may use: the smallest of the physical memory, its control group's limit and its unused
    /// address space.
    pub memory_budget: Option<usize>,
    /// The maximum time to compute one output frame. The default is 60 seconds.
    pub time_budget: Duration,
    /// What graphs can import. The default is empty, and reads no file.
    #[cfg(feature = "compiler")]
    pub library: crate::Library,
    #[doc(hidden)]
    pub faults: Option<Arc<Faults>>,
}

impl Options {
    pub(crate) fn resolve_thread_count(&self) -> usize {
        let core_count = || std::thread::available_parallelism().map_or(1, usize::from);
        if self.thread_count == 0 { core_count() } else { self.thread_count }.min(1024)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: None,
            thread_count: 0,
            thread_pool: None,
            validation: false,
            log: None,
            cache_folder: None,
            first_tier: FirstTier::Auto,
            cache_entries: 256,
            pool_bytes: 1 << 30,
            memory_budget: None,
            time_budget: Duration::from_secs(60),
            #[cfg(feature = "compiler")]
            library: crate::Library::default(),
            faults: None,
        }
    }
}
