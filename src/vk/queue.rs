//! A queue, its timeline semaphore, and the ring of submissions in flight on it.
//!
//! Submissions are numbered from 1, and that number is their timeline value. `vkQueueSubmit` takes longer than a
//! cheap frame, so while the device is busy, submissions that use only pooled device-local buffers are deferred. They
//! are flushed as one batch when anything depends on them, and the batch signals only its last value.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use ash::prelude::VkResult;
use ash::vk;
use smallvec::SmallVec;

use super::buffer::Buffer;
use super::device::QueueHandle;
use super::submission::{BufferAccess, Submission};
use super::{Device, Memory, QueueKind, tuning};
use crate::DeviceKind;
use crate::Result;
use crate::backend::Allocation;
use crate::lock::lock;

/// A timeline semaphore and the value to wait for or signal.
pub(super) type SemaphoreValue = (vk::Semaphore, u64);

pub(super) struct Queue {
    kind: QueueKind,
    timeline: vk::Semaphore,
    /// The timeline value of the last submission known to have completed.
    completed_value: AtomicU64,
    /// A pipeline barrier has been submitted after all submissions up to this timeline value.
    barrier_value: AtomicU64,
    ring: Mutex<Ring>,
    device: Arc<Device>,
}

#[derive(Default)]
struct Ring {
    /// The timeline value of the last submission, deferred or not.
    submitted_value: u64,
    /// The submissions not yet known to have completed, oldest first.
    in_flight: VecDeque<Submission>,
    /// The number of submissions at the back of `in_flight` that have not been passed to `vkQueueSubmit`.
    deferred_count: usize,
    /// The submissions available for recording.
    free: Vec<Submission>,
    /// The highest value of each queue's timeline that this queue has waited for.
    awaited_values: [u64; QueueKind::COUNT],
}

impl Ring {
    /// The timeline value of the last retired submission.
    fn retired_value(&self) -> u64 {
        self.submitted_value - self.in_flight.len() as u64
    }

    /// The timeline value of the last submission passed to `vkQueueSubmit`.
    fn flushed_value(&self) -> u64 {
        self.submitted_value - self.deferred_count as u64
    }

    /// Whether the device had enough pending work at the last poll that new submissions can be deferred.
    fn is_busy(&self) -> bool {
        self.in_flight.len() - self.deferred_count >= tuning::BUSY_SUBMISSIONS
    }
}

impl Queue {
    pub fn new(device: &Arc<Device>, kind: QueueKind) -> Result<Self> {
        let mut type_info = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut type_info);
        // SAFETY: the `timelineSemaphore` feature is enabled.
        let create = |raw: &ash::Device| unsafe { raw.create_semaphore(&info, None) };
        let queue = Self {
            kind,
            timeline: device.create_resource("create a semaphore", create)?,
            completed_value: AtomicU64::new(0),
            barrier_value: AtomicU64::new(0),
            ring: Mutex::default(),
            device: device.clone(),
        };
        for _ in 0..tuning::MAX_IN_FLIGHT {
            queue.recycle_submission(queue.create_submission()?);
        }
        Ok(queue)
    }

    fn handle(&self) -> QueueHandle {
        self.device.handles.queues[self.kind as usize]
    }

    fn create_submission(&self) -> Result<Submission> {
        Submission::new(&self.device, self.handle().family, self.kind == QueueKind::Compute)
    }

    /// Returns a submission to record into. If none is free, waits for the oldest in flight.
    pub fn acquire_submission(&self) -> Result<Submission> {
        loop {
            let mut ring = lock(&self.ring);
            if let Some(submission) = ring.free.pop() {
                return Ok(submission);
            }
            let oldest_value = ring.retired_value() + 1;
            let all_recording = ring.in_flight.is_empty();
            drop(ring);
            if all_recording {
                return self.create_submission();
            }
            self.poll()?;
            self.wait(oldest_value)?;
        }
    }

    /// Returns `submission`, which was not submitted, to the free list.
    pub fn recycle_submission(&self, mut submission: Submission) {
        submission.accesses.clear();
        submission.pipelines.clear();
        lock(&self.ring).free.push(submission);
    }

    /// Whether an access to `buffer` needs a barrier after earlier submissions. An external buffer always does,
    /// because other buffers may alias its memory.
    pub fn needs_barrier(&self, buffer: &Buffer, is_write: bool) -> bool {
        buffer.is_external() || buffer.dependency_value(self.kind, is_write) > self.barrier_value.load(Acquire)
    }

    /// Submits a recorded command buffer and returns its timeline value. It runs after conflicting accesses to its
    /// buffers on the other `queues`. `waits` and `signals` are the application's semaphores.
    ///
    /// Takes the value out of `submission` unless `vkQueueSubmit` fails.
    pub fn submit(
        &self,
        submission: &mut Option<Submission>,
        queues: &[Self],
        waits: &[SemaphoreValue],
        signals: &[SemaphoreValue],
    ) -> Result<u64> {
        let Some(recorded) = submission else { return Ok(lock(&self.ring).submitted_value) };
        let mut required_values = [0; QueueKind::COUNT];
        for other in queues.iter().filter(|other| other.kind != self.kind) {
            let dependency =
                |access: &BufferAccess| access.lease.buffer().dependency_value(other.kind, access.is_write);
            let last_dependency = recorded.accesses.iter().map(dependency).max().unwrap_or(0);
            required_values[other.kind as usize] = other.flush_up_to(last_dependency)?;
        }
        let mut ring = lock(&self.ring);
        let queue_waits = queues
            .iter()
            .zip(required_values)
            .filter(|&(other, value)| value > ring.awaited_values[other.kind as usize])
            .map(|(other, value)| (other.timeline, value));
        let waits: SmallVec<_, 8> = waits.iter().copied().chain(queue_waits).collect();
        let is_internal = |access: &BufferAccess| {
            access.lease.buffer().memory == Memory::Device && !access.lease.buffer().is_external()
        };
        let can_defer = waits.is_empty() && signals.is_empty() && recorded.accesses.iter().all(is_internal);
        let value = ring.submitted_value + 1;
        if can_defer && ring.is_busy() {
            ring.deferred_count += 1;
        } else {
            self.flush_deferred(&mut ring)?;
            self.submit_batch(&[recorded.command_buffer], value, &waits, signals)?;
        }
        for BufferAccess { lease, is_write } in &recorded.accesses {
            let buffer = lease.buffer();
            buffer.last_access[self.kind as usize].store(value, Release);
            if *is_write {
                buffer.last_write[self.kind as usize].store(value, Release);
            }
            recorded.buffers.push(lease.allocation().clone());
        }
        recorded.accesses.clear();
        recorded.signal_value = value;
        if recorded.has_barrier {
            self.barrier_value.store(ring.submitted_value, Release);
        }
        ring.submitted_value = value;
        ring.awaited_values = std::array::from_fn(|index| required_values[index].max(ring.awaited_values[index]));
        ring.in_flight.extend(submission.take());
        let has_deferred = ring.deferred_count > 0;
        drop(ring);
        if has_deferred { self.poll().map(|()| value) } else { Ok(value) }
    }

    /// Submits all deferred submissions as one batch.
    fn flush_deferred(&self, ring: &mut Ring) -> Result<()> {
        let first_deferred = ring.in_flight.len() - ring.deferred_count;
        let batch_value = ring.submitted_value;
        let command_buffers: SmallVec<_, { tuning::MAX_IN_FLIGHT }> =
            ring.in_flight.range(first_deferred..).map(|submission| submission.command_buffer).collect();
        if !command_buffers.is_empty() {
            self.submit_batch(&command_buffers, batch_value, &[], &[])?;
        }
        ring.in_flight.range_mut(first_deferred..).for_each(|submission| submission.signal_value = batch_value);
        ring.deferred_count = 0;
        Ok(())
    }

    /// Flushes the submission with timeline `value` if it is deferred, and returns the value that its batch signals.
    fn flush_up_to(&self, value: u64) -> Result<u64> {
        if self.has_completed(value) {
            return Ok(value);
        }
        let mut ring = lock(&self.ring);
        if value > ring.flushed_value() {
            self.flush_deferred(&mut ring)?;
        }
        let index = value.checked_sub(ring.retired_value() + 1);
        let submission = index.and_then(|index| ring.in_flight.get(index as usize));
        Ok(submission.map_or(value, |submission| submission.signal_value))
    }

    /// Submits `command_buffers` in one `vkQueueSubmit` that signals `value` on the queue's timeline.
    fn submit_batch(
        &self,
        command_buffers: &[vk::CommandBuffer],
        value: u64,
        waits: &[SemaphoreValue],
        signals: &[SemaphoreValue],
    ) -> Result<()> {
        let (wait_semaphores, wait_values): (SmallVec<_, 8>, SmallVec<_, 8>) = waits.iter().copied().unzip();
        let signals = signals.iter().copied().chain([(self.timeline, value)]);
        let (signal_semaphores, signal_values): (SmallVec<_, 8>, SmallVec<_, 8>) = signals.unzip();
        let wait_stages: SmallVec<_, 8> = smallvec::from_elem(vk::PipelineStageFlags::ALL_COMMANDS, waits.len());
        let mut timeline_info = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&wait_semaphores)
            .wait_dst_stage_mask(&wait_stages)
            .command_buffers(command_buffers)
            .signal_semaphores(&signal_semaphores)
            .push_next(&mut timeline_info);
        self.device.call_executing("submit command buffers", |_| self.lock_and_submit(info))?;
        self.device.counters.submissions.fetch_add(1, Relaxed);
        Ok(())
    }

    fn lock_and_submit(&self, info: vk::SubmitInfo) -> VkResult<()> {
        let handles = &self.device.handles;
        let _guard = lock(&self.device.submit_lock);
        handles.queue_lock.iter().for_each(|set_locked| set_locked(true));
        // SAFETY: the locks synchronize access to the queue, and each submission keeps its resources alive.
        let result = unsafe { handles.raw.queue_submit(self.handle().raw, &[info], vk::Fence::null()) };
        handles.queue_lock.iter().for_each(|set_locked| set_locked(false));
        result
    }

    /// Whether the submission with timeline `value` is known to have completed. Does not query the device.
    pub fn has_completed(&self, value: u64) -> bool {
        self.completed_value.load(Acquire) >= value
    }

    /// Retires completed submissions, and flushes deferred ones before the device becomes idle.
    pub fn poll(&self) -> Result<()> {
        if lock(&self.ring).in_flight.is_empty() {
            return Ok(());
        }
        self.retire_up_to(self.query_timeline()?)
    }

    /// Returns the current value of the timeline semaphore.
    fn query_timeline(&self) -> Result<u64> {
        // SAFETY: `timeline` is a timeline semaphore of this device.
        self.device.call_executing("query a semaphore", |raw| unsafe { raw.get_semaphore_counter_value(self.timeline) })
    }

    /// Waits for the submission with timeline `value` to complete.
    pub fn wait(&self, value: u64) -> Result<()> {
        if self.has_completed(value) {
            return Ok(());
        }
        let value = self.flush_up_to(value)?;
        let start = Instant::now();
        // After its last submission the device idles until this thread wakes, so spin to avoid the wake-up latency.
        let should_spin = self.device.info.kind != DeviceKind::Cpu && lock(&self.ring).submitted_value == value;
        while should_spin && start.elapsed() < tuning::SPIN_TIMEOUT && self.query_timeline()? < value {
            std::hint::spin_loop();
        }
        self.device.call_executing("wait for the device", |_| self.wait_semaphore(value))?;
        self.retire_up_to(value)
    }

    /// Waits for all submissions, including deferred ones.
    pub fn wait_idle(&self) -> Result<()> {
        let value = lock(&self.ring).submitted_value;
        self.wait(value)
    }

    fn wait_semaphore(&self, value: u64) -> VkResult<()> {
        let semaphores = [self.timeline];
        let values = [value];
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: `timeline` is a timeline semaphore of this device, and a submitted batch signals `value`.
        unsafe { self.device.raw().wait_semaphores(&info, u64::MAX) }
    }

    /// Releases the resources of the submissions up to timeline `value`, and moves them to the free list.
    fn retire_up_to(&self, value: u64) -> Result<()> {
        // Declared before `ring`, so that the application's `Owner`s are dropped after the lock is released.
        let mut external_buffers = SmallVec::<_, 16>::new();
        let mut ring = lock(&self.ring);
        while ring.retired_value() < value
            && let Some(mut submission) = ring.in_flight.pop_front()
        {
            external_buffers.extend(submission.buffers.drain(..).filter(|buffer| buffer.is_external()));
            submission.pipelines.clear();
            ring.free.push(submission);
        }
        self.completed_value.store(ring.retired_value(), Release);
        let keep_deferring = ring.is_busy() && ring.deferred_count < tuning::MAX_IN_FLIGHT / 2;
        if keep_deferring { Ok(()) } else { self.flush_deferred(&mut ring) }
    }

    /// Waits for all flushed submissions, before destruction. Ignores errors: a lost device has no pending work.
    pub fn wait_flushed(&self) {
        let ring = lock(&self.ring);
        let _ = self.wait_semaphore(ring.flushed_value());
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: `Gpu::drop` has waited for every queue that could use the semaphore.
        unsafe { self.device.raw().destroy_semaphore(self.timeline, None) };
    }
}
