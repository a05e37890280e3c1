//! Contexts, their options and their statistics.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use pixjit::{CacheStatistics, Context, FirstTier, Log, LogLevel, Options, Result, ThreadPool};

use crate::error::{guard_call, pixjit_error, pixjit_status};
use crate::ffi::{
    self, SizedStruct, export_new, free_object, read_optional_str, require_non_null, to_c_string, usage_error,
};

/// An open device, with the caches and the frame pool that its graphs share.
pub struct pixjit_context {
    pub(crate) context: Context,
    device_name: CString,
}

/// The severity of a log message.
#[repr(C)]
pub enum pixjit_log_level {
    /// Invalid use of Vulkan, reported by the validation layers.
    PIXJIT_LOG_ERROR,
    /// An operation failed, and pixjit continued without it.
    PIXJIT_LOG_WARNING,
    /// The choice of device, and slow steps with their durations.
    PIXJIT_LOG_INFO,
}

/// On a GPU, run a new formula in the first tier, a precompiled interpreter kernel, until its own pipeline is
/// ready, so that no frame waits for the driver's compiler.
pub const PIXJIT_FIRST_TIER_AUTO: u32 = 0;
/// Interpret every formula that the first tier supports, for every frame, on any device.
pub const PIXJIT_FIRST_TIER_ON: u32 = 1;
/// Never interpret.
pub const PIXJIT_FIRST_TIER_OFF: u32 = 2;

/// One of the jobs of a `run_jobs` call.
pub type pixjit_job = unsafe extern "C" fn(argument: *mut c_void, index: usize);

/// The options of a context.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_options {
    /// `sizeof(pixjit_options)`.
    pub size: usize,
    /// "cpu", or a Vulkan device's index or part of its name. The default is the best GPU, or "cpu" if there is none.
    pub device: *const c_char,
    /// A directory in which to store compiled pipelines between runs. By default no file is read or written.
    pub cache_folder: *const c_char,
    /// Receives the context's messages, on any thread, until the context and all objects created from it are freed.
    /// It must not call pixjit.
    pub log: Option<unsafe extern "C" fn(user: *mut c_void, level: pixjit_log_level, message: *const c_char)>,
    /// Passed to `log`.
    pub log_user: *mut c_void,
    /// One of `PIXJIT_FIRST_TIER_*`.
    pub first_tier: u32,
    /// Runs under the Khronos validation layers, whose messages go to `log`.
    pub validation: bool,
    /// The maximum number of entries in each cache: plans, SPIR-V modules and pipelines. The default is 256.
    pub cache_entries: usize,
    /// The maximum total size of the unused buffers retained for later frames. The default is 1 GiB.
    pub pool_bytes: usize,
    /// The maximum bytes in each graph's frames, intermediate results and queues. The default is half of the memory
    /// that the process may use.
    pub memory_budget: usize,
    /// The maximum time to compute one output frame, in milliseconds. The default is 60 seconds.
    pub time_budget_milliseconds: u64,
    /// The maximum number of threads that compute or copy a frame, including the caller's. With 1, no thread is started
    /// for that. The default is one for each core.
    pub thread_count: usize,
    /// Your own thread pool, in place of pixjit's. It must call `job(argument, index)` once for each index below
    /// `job_count`, which is at most `thread_count`, in any order and on any threads, and return when every call has.
    /// It is called on any thread that uses the context, until the context and all objects created from it are freed.
    pub run_jobs:
        Option<unsafe extern "C" fn(user: *mut c_void, job: pixjit_job, argument: *mut c_void, job_count: usize)>,
    /// Passed to `run_jobs`.
    pub run_jobs_user: *mut c_void,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_options {}

/// The counters of one cache.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_cache_statistics {
    /// Lookups that found an entry.
    pub hits: u64,
    /// Lookups that had to create an entry.
    pub misses: u64,
    /// Entries evicted because the cache was full.
    pub evictions: u64,
    /// The current number of entries.
    pub entries: u64,
    /// Time spent creating entries.
    pub nanoseconds: u64,
}

/// A context's counters, since its creation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct pixjit_statistics {
    /// `sizeof(pixjit_statistics)`.
    pub size: usize,
    /// From a graph's text and inputs to its plan.
    pub plans: pixjit_cache_statistics,
    /// From a kernel's structure to its SPIR-V.
    pub modules: pixjit_cache_statistics,
    /// From SPIR-V and specialization constants to the driver's pipeline.
    pub pipelines: pixjit_cache_statistics,
    /// Pipelines waiting to be compiled in the background now.
    pub queued_compiles: u64,
    /// Kernel dispatches on the device.
    pub dispatches: u64,
    /// Dispatches that the first tier interpreted.
    pub interpreted: u64,
    /// Submissions to the device's queues.
    pub submissions: u64,
    /// Vulkan buffers and pools created. It stops growing in the steady state.
    pub allocations: u64,
    /// Bytes in the buffers that exist now, used or pooled.
    pub buffer_bytes: u64,
}

// SAFETY: it is repr(C), starts with its size, and is valid when zeroed.
unsafe impl SizedStruct for pixjit_statistics {}

/// The library's version, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Opens a device. `options` may be NULL. Opening a GPU is slow, so create one context and share it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_new(
    options: *const pixjit_options,
    context: Option<&mut *mut pixjit_context>,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    guard_call(error, || {
        // SAFETY: the header's rules for structs and strings hold.
        let options = unsafe { read_options(options) }?;
        export_new(context, "context", || Ok(Context::new(&options)?.into()))
    })
}

/// Releases the context. The device closes when its graphs and frames are freed too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_free(context: Option<&mut *mut pixjit_context>) {
    // SAFETY: the header's rule for ownership holds.
    unsafe { free_object(context) }
}

/// The device's name, valid until `context` is freed; NULL if `context` is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn pixjit_context_device_name(context: Option<&pixjit_context>) -> *const c_char {
    context.map_or(ptr::null(), |context| context.device_name.as_ptr())
}

/// Fills `statistics` with the counters of the context and all its graphs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pixjit_context_statistics(
    context: Option<&pixjit_context>,
    statistics: *mut pixjit_statistics,
    error: Option<&mut *mut pixjit_error>,
) -> pixjit_status {
    let convert = |cache: CacheStatistics| pixjit_cache_statistics {
        hits: cache.hits,
        misses: cache.misses,
        evictions: cache.evictions,
        entries: cache.entries as u64,
        nanoseconds: cache.time.as_nanos() as u64,
    };
    guard_call(error, || {
        let counters = require_non_null(context, "context")?.context.statistics();
        let counters = pixjit_statistics {
            size: 0,
            plans: convert(counters.plans),
            modules: convert(counters.modules),
            pipelines: convert(counters.pipelines),
            queued_compiles: counters.queued_compiles as u64,
            dispatches: counters.dispatches,
            interpreted: counters.interpreted,
            submissions: counters.submissions,
            allocations: counters.allocations,
            buffer_bytes: counters.buffer_bytes as u64,
        };
        // SAFETY: the header's rule for structs holds.
        unsafe { ffi::write_struct(statistics, "statistics", counters) }
    })
}

impl From<Context> for pixjit_context {
    fn from(context: Context) -> Self {
        Self { device_name: to_c_string(&context.device().name), context }
    }
}

/// # Safety
/// `options` is null or follows the header's rules.
pub(crate) unsafe fn read_options(options: *const pixjit_options) -> Result<Options> {
    let defaults = Options::default();
    if options.is_null() {
        return Ok(defaults);
    }
    // SAFETY: the caller guarantees the struct and its strings.
    let (options, device, cache_directory) = unsafe {
        let options = ffi::read_struct(options, "options")?;
        (
            options,
            read_optional_str(options.device, "device")?,
            read_optional_str(options.cache_folder, "cache_folder")?,
        )
    };
    let user = options.log_user.expose_provenance();
    let log = options.log.map(|log| -> Log {
        Arc::new(move |level, message| {
            let level = match level {
                LogLevel::Error => pixjit_log_level::PIXJIT_LOG_ERROR,
                LogLevel::Warning => pixjit_log_level::PIXJIT_LOG_WARNING,
                LogLevel::Info => pixjit_log_level::PIXJIT_LOG_INFO,
            };
            // SAFETY: the header requires the callback to accept `user` on any thread for the context's lifetime.
            unsafe { log(ptr::with_exposed_provenance_mut(user), level, to_c_string(message).as_ptr()) }
        })
    });
    let user = options.run_jobs_user.expose_provenance();
    let thread_pool = options.run_jobs.map(|run_jobs| -> ThreadPool {
        Arc::new(move |job_count, mut job| {
            // SAFETY: the header requires the callback to accept `user`, and to call `run_job` only until it returns.
            unsafe { run_jobs(ptr::with_exposed_provenance_mut(user), run_job, (&raw mut job).cast(), job_count) }
        })
    });
    let or_default = |value: usize, default| if value == 0 { default } else { value };
    Ok(Options {
        device: device.map(String::from),
        cache_folder: cache_directory.map(Into::into),
        log,
        thread_count: options.thread_count,
        thread_pool,
        first_tier: match options.first_tier {
            PIXJIT_FIRST_TIER_AUTO => FirstTier::Auto,
            PIXJIT_FIRST_TIER_ON => FirstTier::On,
            PIXJIT_FIRST_TIER_OFF => FirstTier::Off,
            other => return Err(usage_error(format!("`first_tier` is {other}, expected one of PIXJIT_FIRST_TIER_*"))),
        },
        validation: options.validation,
        cache_entries: or_default(options.cache_entries, defaults.cache_entries),
        pool_bytes: or_default(options.pool_bytes, defaults.pool_bytes),
        memory_budget: Some(options.memory_budget).filter(|&bytes| bytes > 0),
        time_budget: match options.time_budget_milliseconds {
            0 => defaults.time_budget,
            milliseconds => Duration::from_millis(milliseconds),
        },
        ..defaults
    })
}

/// # Safety
/// `argument` points to a reference to the job.
unsafe extern "C" fn run_job(argument: *mut c_void, index: usize) {
    // SAFETY: the caller guarantees the pointer.
    let job = unsafe { *argument.cast::<&(dyn Fn(usize) + Sync)>() };
    job(index);
}
