//! A pool of reusable buffers.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::buffer::Buffer;
use super::{Memory, tuning};
use crate::backend::Lease;
use crate::lock::lock;

/// The buffers that have no lease. The oldest are freed when the pool exceeds its limits.
pub(super) struct Pool {
    max_bytes: usize,
    free_list: Mutex<FreeList>,
}

#[derive(Default)]
struct FreeList {
    /// Oldest first.
    buffers: VecDeque<Arc<Buffer>>,
    bytes: usize,
}

impl FreeList {
    fn remove(&mut self, index: usize) -> Option<Arc<Buffer>> {
        self.buffers.remove(index).inspect(|buffer| self.bytes -= buffer.size)
    }
}

impl Pool {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, free_list: Mutex::default() }
    }

    /// Rounds `bytes` up to a pooled buffer size. Above the minimum size, this adds at most one eighth.
    pub fn size_class(bytes: usize) -> usize {
        let bytes = bytes.max(tuning::MIN_BUFFER_BYTES);
        bytes.next_multiple_of(bytes.next_power_of_two() / 16)
    }

    /// Takes the newest idle buffer with this `size` and `memory`. If all are busy, takes the oldest, provided that
    /// there are at least `max_busy`.
    pub fn take(
        &self,
        size: usize,
        memory: Memory,
        is_idle: impl Fn(&Buffer) -> bool,
        max_busy: usize,
    ) -> Option<Lease> {
        let mut free_list = lock(&self.free_list);
        let candidates =
            free_list.buffers.iter().enumerate().filter(|(_, buffer)| buffer.size == size && buffer.memory == memory);
        let oldest = || candidates.clone().next().filter(|_| candidates.clone().count() >= max_busy);
        let (index, _) = candidates.clone().rfind(|(_, buffer)| is_idle(buffer)).or_else(oldest)?;
        free_list.remove(index).map(|buffer| Lease::new(buffer))
    }

    pub fn put(&self, buffer: Arc<Buffer>) {
        let mut free_list = lock(&self.free_list);
        free_list.bytes += buffer.size;
        free_list.buffers.push_back(buffer);
        while free_list.bytes > self.max_bytes || free_list.buffers.len() > tuning::MAX_POOLED_BUFFERS {
            free_list.remove(0);
        }
    }

    /// Frees all pooled buffers, and returns whether there were any.
    pub fn clear(&self) -> bool {
        !std::mem::take(&mut *lock(&self.free_list)).buffers.is_empty()
    }
}
