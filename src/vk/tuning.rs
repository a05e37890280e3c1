//! Constants that trade speed against memory or latency.

use std::ops::RangeInclusive;
use std::time::Duration;

/// The number of submissions in flight on a queue at which the host waits for the oldest.
pub const MAX_IN_FLIGHT: usize = 16;
/// The number of pending submissions at which the device counts as busy, so that later ones are batched.
pub const BUSY_SUBMISSIONS: usize = 2;
/// How long the host spins on a GPU's last submission before it blocks. Waking takes up to 150 µs.
pub const SPIN_TIMEOUT: Duration = Duration::from_millis(1);
/// The size of each uniform buffer of a submission.
pub const UNIFORM_BUFFER_BYTES: usize = 256 << 10;
/// The size of the memory blocks that device-local buffers are suballocated from.
pub const DEVICE_BLOCK_BYTES: u64 = 128 << 20;
/// The size of the memory blocks that host-visible buffers are suballocated from.
pub const HOST_BLOCK_BYTES: u64 = 32 << 20;

/// The minimum size of a pooled buffer, so that most lookup tables share one size class.
pub const MIN_BUFFER_BYTES: usize = 16 << 10;
/// The number of minimum-size buffers that a new pool allocates for its first lookup tables.
pub const PREALLOCATED_BUFFERS: usize = 8;
/// The maximum number of free buffers in the pool.
pub const MAX_POOLED_BUFFERS: usize = 1024;
/// The number of free but busy buffers of one size at which the oldest is reused instead of allocating another.
pub const MAX_BUSY_BUFFERS: usize = 8;

/// The minimum size of a copy that justifies a transfer queue and its semaphore wait.
pub const MIN_TRANSFER_BYTES: usize = 128 << 10;

/// The number of pipeline compiler threads: the CPU count, clamped to this range.
pub const COMPILE_THREADS: RangeInclusive<usize> = 2..=4;

/// The maximum number of dispatches in one submission.
pub const MAX_DISPATCHES: usize = 64;
/// The work of a frame after which the host waits and checks for an interrupt, in multiples of the largest dispatch
/// that needs no bands.
pub const MAX_UNCHECKED_LOAD: f64 = 4.0;
/// The workgroup count of one band: a part of a dispatch that is submitted separately because the kernel runs a
/// user's loop. The first band has the minimum. A long kernel with no loop may exceed the maximum.
pub const BAND_GROUPS: RangeInclusive<u32> = 32..=4096;
/// The target execution time of a band. Desktop drivers reset a GPU that is busy for 2 s.
pub const BAND_TIME: Duration = Duration::from_millis(200);

/// The maximum size of the pipeline cache file.
pub const MAX_CACHE_FILE_BYTES: usize = 64 << 20;
/// The maximum number of pipelines that one context adds to the cache, which stays in memory until it is dropped.
pub const MAX_CACHED_PIPELINES: usize = 512;
