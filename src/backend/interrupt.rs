//! Stops a frame that is past its deadline or has been cancelled.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result};

/// Cancels a [`Graph`](crate::Graph)'s frames from any thread. It may outlive the graph.
#[derive(Clone, Debug, Default)]
pub struct CancelHandle(Arc<AtomicBool>);

impl CancelHandle {
    /// Stops the frame that the graph is computing or, if there is none, the next one. The call that computes it
    /// returns [`ErrorKind::Cancelled`], and the graph continues with the frame after it.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Withdraws a cancellation that has not stopped a frame yet.
    pub fn reset(&self) {
        self.0.store(false, Relaxed);
    }
}

/// The conditions that stop the work for one output frame.
#[derive(Clone, Copy)]
pub(crate) struct Interrupt<'a> {
    pub start: Instant,
    pub time_budget: Duration,
    pub cancel_handle: &'a CancelHandle,
}

impl Interrupt<'_> {
    pub fn check(&self) -> Result<()> {
        if self.cancel_handle.0.load(Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "the frame was cancelled"));
        }
        (self.start.elapsed() < self.time_budget).ok_or_else(|| {
            let message = format!("a frame exceeded the time budget of {} s", self.time_budget.as_secs_f64());
            Error::new(ErrorKind::Limit, message).with_help("simplify the graph, or raise the time budget")
        })
    }
}
