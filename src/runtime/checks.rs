//! Collects the errors that formulas report at run time, and attributes them to the frames that depend on them.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use crate::backend::{Backend, Status};
use crate::expr::status::NONZERO_SLOTS_MASK;
use crate::{Error, Plan, Result};

/// The number of finished checks that are kept for reuse.
const MAX_POOLED_CHECKS: usize = 16;

/// The outcome of a run whose formulas can fail. It is set once the run's status has been read.
pub(super) type Check = Arc<OnceLock<Result<()>>>;

/// The checks of all the runs that a frame was computed from.
pub(super) type FrameChecks = SmallVec<Check, 2>;

/// Converts an error in a graph's text to one in the text that the caller passed.
pub(super) type ErrorMap = Arc<dyn Fn(Error) -> Error + Send + Sync>;

/// One run of a stage.
pub(super) struct Run {
    pub plan: Arc<Plan>,
    pub stage: usize,
    pub status: Status,
    pub error_map: Option<ErrorMap>,
}

/// The status bits that a stage has reported so far: a sample may read a slot that an earlier frame stored.
#[derive(Clone, Default)]
struct StageStatus {
    plan: Option<Arc<Plan>>,
    words: Vec<u32>,
    has_failed: bool,
}

#[derive(Default)]
pub(super) struct Checks {
    /// The runs whose status has not been read, oldest first.
    pending: VecDeque<(Run, Check)>,
    /// By stage.
    statuses: Vec<StageStatus>,
    pool: Vec<Check>,
}

impl Checks {
    /// Returns the check of a run that has been started.
    pub fn record_run(&mut self, run: Run) -> Check {
        let unused = self.pool.iter_mut().position(|check| Arc::get_mut(check).map(OnceLock::take).is_some());
        let check = unused.map_or_default(|index| self.pool.swap_remove(index));
        self.pending.push_back((run, check.clone()));
        check
    }

    /// Discards the status bits of the stages that have failed, since a new parameter may have removed the cause.
    pub fn forget_failures(&mut self) {
        self.statuses.iter_mut().filter(|status| status.has_failed).for_each(|status| *status = StageStatus::default());
    }

    /// Reads the status of the runs that have completed, without waiting.
    pub fn poll(&mut self, backend: &dyn Backend) -> Result<()> {
        while let Some((run, _)) = self.pending.front()
            && run.status.device_words.as_ref().map_or(Ok(true), |plane| backend.is_ready(plane))?
        {
            self.finish_oldest(backend)?;
        }
        Ok(())
    }

    /// Waits for the runs that a frame depends on, and returns the first of their errors.
    pub fn check_frame(&mut self, backend: &dyn Backend, checks: &FrameChecks) -> Result<()> {
        checks.iter().try_for_each(|check| {
            loop {
                match check.get() {
                    Some(outcome) => return outcome.clone(),
                    None => self.finish_oldest(backend)?,
                }
            }
        })
    }

    /// Waits for the oldest pending run, and sets its check.
    fn finish_oldest(&mut self, backend: &dyn Backend) -> Result<()> {
        let (Run { plan, stage, status, error_map }, check) = &self.pending[0];
        let program = &plan.stages[*stage].program;
        let bytes = status.device_words.as_ref().map(|plane| plane.read(backend)).transpose()?;
        let device_words = bytes.unwrap_or_default().as_chunks().0.iter().copied().map(u32::from_le_bytes);
        self.statuses.resize_with(plan.stages.len(), StageStatus::default);
        let total = &mut self.statuses[*stage];
        if !total.plan.as_ref().is_some_and(|earlier| Arc::ptr_eq(earlier, plan)) {
            *total = StageStatus {
                plan: Some(plan.clone()),
                words: vec![0; program.status_word_count()],
                has_failed: false,
            };
        }
        total.words.iter_mut().zip(device_words).for_each(|(word, bits)| *word |= bits);
        total.words.iter_mut().zip(&status.host_words).for_each(|(word, bits)| *word |= bits);
        let outcome = program.check_status(&total.words);
        if outcome.is_err() {
            total.has_failed = true;
            total.words.iter_mut().for_each(|word| *word &= NONZERO_SLOTS_MASK);
        }
        check.get_or_init(|| outcome.map_err(|error| map_error(error_map.as_ref(), error)));
        if self.pool.len() == MAX_POOLED_CHECKS {
            self.pool.remove(0);
        }
        self.pool.extend(self.pending.pop_front().map(|(_, check)| check));
        Ok(())
    }
}

pub(super) fn map_error(error_map: Option<&ErrorMap>, error: Error) -> Error {
    error_map.into_iter().fold(error, |error, map| map(error))
}
