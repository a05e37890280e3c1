//! Options that many filters have. All are in scope inside [`options!`].

use super::types::OptionType;
use super::{Argument, Kind, Row, options, shared_options};
use crate::Result;
use crate::expr::Precision;
use crate::plan::timing::SyncRules;

/// An option that is declared once, by [`shared_options!`], and used by several filters.
pub(crate) struct Shared<T> {
    pub row: Row,
    pub parse: fn(Argument) -> Result<T>,
}

impl<T> OptionType for Shared<T> {
    type Value = T;

    fn kind(&self) -> Kind {
        (self.row.kind)()
    }

    fn parse(&self, argument: Argument) -> Result<T> {
        (self.parse)(argument)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EofAction {
    Repeat,
    EndAll,
    Pass,
}

shared_options! {
    /// Evaluates formulas in binary64 (`exact`) or in binary32 (`fast`).
    pub(crate) PRECISION as "precision": Precision =
        keyword(&[("exact", Precision::Exact), ("fast", Precision::Fast)]);
    /// Bit mask of the planes to filter; the others are copied.
    pub(crate) PLANES as "planes": i32 = integer(0..=15), "15";
    /// Has no effect, because no variable of the formulas changes between frames.
    pub(crate) UNUSED_EVAL as "eval": () = choice(&[("init", ()), ("frame", ())]), "init";
    /// When a secondary input ends: repeat its last frame, end the output, or pass the first input through.
    pub(crate) EOF_ACTION as "eof_action": EofAction =
        choice(&[("repeat", EofAction::Repeat), ("endall", EofAction::EndAll), ("pass", EofAction::Pass)]), "repeat";
    /// Ends the output when any input ends.
    pub(crate) SHORTEST as "shortest": bool = boolean(), "0";
    /// Repeats the last frame of a secondary input that has ended. 0 means `eof_action=pass`.
    pub(crate) REPEAT_LAST as "repeatlast": bool = boolean(), "1";
    /// Selects the latest secondary frame that is not after the first input's, or the `nearest` in time.
    pub(crate) SYNC_TO_NEAREST as "ts_sync_mode": bool = choice(&[("default", false), ("nearest", true)]), "default";
}

options! {
    /// FFmpeg's framesync options.
    #[derive(Clone, Copy)]
    pub(crate) struct FrameSync {
        eof_action: EofAction = EOF_ACTION;
        shortest: bool = SHORTEST;
        repeat_last: bool = REPEAT_LAST;
        nearest: bool = SYNC_TO_NEAREST;
    }
}

impl FrameSync {
    pub fn to_rules(self) -> SyncRules {
        let pass = !self.repeat_last || self.eof_action == EofAction::Pass;
        let shortest = self.shortest || self.eof_action == EofAction::EndAll && !pass;
        SyncRules { peers: false, wait_for_all: false, pass, shortest, nearest: self.nearest }
    }
}
