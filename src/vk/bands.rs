//! Splits a dispatch that may run for any time into bands, so that no submission trips a driver's watchdog.

use std::time::Duration;

use super::tuning::{BAND_GROUPS, BAND_TIME};
use crate::Result;
use crate::specialize::Dispatch;

/// The maximum growth from one band to the next.
const MAX_GROWTH: f64 = 4.0;

/// Sizes each band by the duration of the previous one.
pub(super) struct BandSizer {
    workgroup_count: u32,
}

impl Default for BandSizer {
    fn default() -> Self {
        Self { workgroup_count: *BAND_GROUPS.start() }
    }
}

impl BandSizer {
    /// Covers a dispatch in row-major order. `run_band` receives the first workgroup and the workgroup counts, and
    /// returns how long they took.
    pub fn run_in_bands(
        &mut self,
        dispatch: &Dispatch,
        mut run_band: impl FnMut([[u32; 2]; 2]) -> Result<Duration>,
    ) -> Result<()> {
        let [width, height] = dispatch.workgroup_counts;
        let [mut x, mut y] = [0, 0];
        while y < height {
            let counts = match x == 0 && self.workgroup_count >= width {
                true => [width, (self.workgroup_count / width).min(height - y)],
                false => [(width - x).min(self.workgroup_count), 1],
            };
            let scale = BAND_TIME.div_duration_f64(run_band([[x, y], counts])?);
            let next_count = match scale < 1.0 {
                true => ((f64::from(self.workgroup_count) * scale) as u32).max(*BAND_GROUPS.start()),
                false => ((f64::from(counts[0] * counts[1]) * scale.min(MAX_GROWTH)) as u32).max(self.workgroup_count),
            };
            self.workgroup_count = next_count.min(dispatch.safe_workgroup_count.max(*BAND_GROUPS.end()));
            [x, y] = if x + counts[0] == width { [0, y + counts[1]] } else { [x + counts[0], y] };
        }
        Ok(())
    }
}
