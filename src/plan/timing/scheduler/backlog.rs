//! The frames that wait inside a scheduler.

use super::Scheduler;
use crate::plan::LinkId;

/// The longest of a link's queues. The others share its frames.
#[derive(Clone, Copy)]
pub(crate) struct Backlog {
    /// An index into the plan's links.
    pub link: LinkId,
    pub frame_count: usize,
    queue: usize,
}

impl<F> Scheduler<F> {
    /// Every frame that a stage holds or has yet to consume, with its link in the plan.
    pub fn frames(&self) -> impl Iterator<Item = (LinkId, &F)> {
        self.topology.stages.iter().zip(&self.stages).flat_map(|(stage, state)| {
            let links = stage.inputs.iter().map(|&link| self.topology.links[link].plan_link);
            let queues = links.clone().zip(&self.queues[state.queues.clone()]);
            let queued = queues.flat_map(|(link, queue)| queue.frames.iter().map(move |timed| (link, &timed.frame)));
            let held = links.cycle().zip(&state.pairing.current_frames);
            queued.chain(held.filter_map(|(link, timed)| Some((link, &timed.as_ref()?.frame))))
        })
    }

    /// Whether a frame on `link` would be queued behind another.
    pub fn has_backlog(&self, link: LinkId) -> bool {
        self.links[link].consumers.iter().any(|&queue| !self.queues[queue].frames.is_empty())
    }

    /// The backlog of each link that has one.
    pub fn backlogs(&self) -> impl Iterator<Item = Backlog> {
        self.links.iter().zip(&self.topology.links).filter_map(|(state, link)| {
            let queue = *state.consumers.iter().max_by_key(|&&queue| self.queues[queue].frames.len())?;
            let frame_count = self.queues[queue].frames.len();
            (frame_count > 0).then_some(Backlog { link: link.plan_link, frame_count, queue })
        })
    }

    /// The plan's first stage with several inputs that a backlog leads to, unless it leads straight to an output.
    pub fn find_waiting_stage(&self, backlog: Backlog) -> Option<usize> {
        let mut queue = backlog.queue;
        loop {
            let stage = &self.topology.stages[self.stages.iter().position(|state| state.queues.contains(&queue))?];
            if stage.inputs.len() > 1 {
                return Some(stage.plan_stage);
            }
            queue = *stage.outputs.iter().flat_map(|&link| &self.links[link].consumers).max()?;
        }
    }
}
