//! Fault injection for tests.

use std::sync::atomic::Ordering::Relaxed;

use ash::prelude::VkResult;
use ash::vk;

use crate::Faults;

impl Faults {
    /// Counts a call that allocates, and fails it according to `fail_from`.
    pub(super) fn inject_out_of_memory(&self) -> VkResult<()> {
        let call_index = self.calls.fetch_add(1, Relaxed) + 1;
        let should_fail = (1..=call_index).contains(&self.fail_from.load(Relaxed));
        if should_fail { Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) } else { Ok(()) }
    }

    /// Fails if `lost` is set.
    pub(super) fn inject_device_lost(&self) -> VkResult<()> {
        if self.lost.load(Relaxed) { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(()) }
    }
}
