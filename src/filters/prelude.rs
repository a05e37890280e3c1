//! The names that most filter modules use.

pub(super) use super::options::shared::FrameSync;
pub(super) use super::options::types::{self, OptionType};
pub(super) use super::options::{Argument, Arguments, Deferred, Kind, Rgba, Spanned, filters, options, shared_options};
pub(super) use super::{Filter, FilterContext, FormatSet, Formats, SyncMode, mismatch_error, require_same_size};
pub(super) use crate::expr::{Formula, Precision, Type, Value};
pub(super) use crate::planner::Image;
pub(super) use crate::{Family, Picture, PixelFormat, Result};
