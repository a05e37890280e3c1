//! Calls row functions for one tile of a pass.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::calls::{CallPlan, RowArguments};
use super::{Axes, FunctionId, Output, RowFunction};
use crate::cpu::kernel::Code;
use crate::cpu::lowering::Array;
use crate::cpu::memory::Scratch;
use crate::expr::status::LOOP_LIMIT_EXCEEDED;
use crate::{Error, Result};

/// The instructions between two checks for an interrupt.
const WORK_PER_CHECK: usize = 1 << 22;

/// The memory of a buffer, for one frame.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct BoundBuffer {
    pub bytes: *mut [u8],
    pub stride: usize,
}

// SAFETY: the tiles of a level write disjoint bytes, which no pass of that level reads.
unsafe impl Send for BoundBuffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for BoundBuffer {}

/// What the tiles of a frame share.
pub(in crate::cpu) struct FrameState<'a> {
    pub functions: &'a [RowFunction],
    pub axes: &'a [Axes],
    /// Each is at least as large as its layout, and stays valid as long as this state.
    pub buffers: &'a [Option<BoundBuffer>],
    pub uniforms: &'a [u64],
    pub status: &'a [AtomicU32],
    pub check_interrupt: &'a (dyn Fn() -> Result<()> + Sync),
    /// Set to abandon the frame: to an interrupt's error, or to `None` if the status words hold the error.
    pub stop: &'a OnceLock<Option<Error>>,
}

/// The memory that one thread reuses for every tile.
#[derive(Default)]
pub(in crate::cpu) struct TileScratch {
    /// The integers from 0.
    pub(super) indices: Vec<i32>,
    kernel: Scratch,
    staging: Scratch,
    /// The number of tiles so far.
    tile_count: u64,
    /// For each row function, the plan of its last run.
    plans: Vec<CallPlan>,
}

impl FrameState<'_> {
    pub(super) fn get_buffer(&self, array: &Array) -> BoundBuffer {
        self.buffers[array.buffer].expect("the buffer is bound")
    }

    fn report_status(&self, word: usize, bits: u32) {
        if bits & !self.status[word].load(Relaxed) != 0 {
            self.status[word].fetch_or(bits, Relaxed);
        }
        if bits & LOOP_LIMIT_EXCEEDED as u32 != 0 {
            self.stop.get_or_init(|| None);
        }
    }
}

/// A rectangle of a pass's output, which one thread computes. Its first column is a multiple of [`Self::ALIGNMENT`].
pub(in crate::cpu) struct Tile<'a> {
    columns: Range<usize>,
    rows: Range<usize>,
    frame: &'a FrameState<'a>,
    scratch: &'a mut TileScratch,
    unchecked_work: usize,
}

impl<'a> Tile<'a> {
    pub const ALIGNMENT: usize = Code::MAX_LANE_COUNT;

    /// Tiles that exist at the same time must not overlap in one pass.
    pub fn new(
        frame: &'a FrameState<'a>,
        scratch: &'a mut TileScratch,
        columns: Range<usize>,
        rows: Range<usize>,
    ) -> Self {
        scratch.tile_count += 1;
        scratch.plans.resize_with(frame.functions.len(), CallPlan::default);
        Self { columns, rows, frame, scratch, unchecked_work: 0 }
    }

    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// Records `work` instructions, and returns whether the frame has been abandoned.
    #[inline]
    pub fn is_stopped_after(&mut self, work: usize) -> bool {
        self.unchecked_work += work;
        if self.unchecked_work >= WORK_PER_CHECK {
            self.unchecked_work = 0;
            if let Err(error) = (self.frame.check_interrupt)() {
                self.frame.stop.get_or_init(|| Some(error));
            }
        }
        self.frame.stop.get().is_some()
    }

    /// Runs a function that stores the tile's part of row `y`.
    #[inline]
    pub fn store_row(&mut self, id: FunctionId, y: usize, lines: &[&[u8]], scalars: &[u64]) {
        self.run(id, y, self.columns(), lines, scalars, &mut []);
    }

    /// Runs a function on `columns` of row `y`. Every line starts at the first of those columns.
    pub fn run(
        &mut self,
        id: FunctionId,
        y: usize,
        columns: Range<usize>,
        lines: &[&[u8]],
        scalars: &[u64],
        outputs: &mut [&mut [u8]],
    ) {
        let code = self.frame.functions[id].kernel.code();
        self.run_code(id, code, columns, RowArguments { y, lines, scalars, outputs });
    }

    /// Runs a function with effects on `columns` of row `y`, in lockstep. Its only result is discarded.
    #[cfg(feature = "compiler")]
    pub fn run_in_lockstep(
        &mut self,
        id: FunctionId,
        y: usize,
        columns: Range<usize>,
        effects: &crate::cpu::kernel::EffectHandler,
    ) {
        let code = self.frame.functions[id].kernel.interpreted_code(Some(effects));
        let outputs = &mut [&mut [0; 4 * crate::cpu::kernel::LOCKSTEP_LANE_COUNT][..]];
        self.run_code(id, code, columns, RowArguments { y, lines: &[], scalars: &[], outputs });
    }

    /// The words of a table buffer, which any tile may write.
    ///
    /// # Safety
    ///
    /// The tile's pass must be the one that writes the buffer, and must access it only through this method.
    #[cfg(feature = "compiler")]
    pub unsafe fn get_atomic_words(&self, id: crate::plan::BufferId) -> &'a [AtomicU32] {
        let bytes = self.frame.buffers[id].expect("the buffer is bound").bytes;
        assert!(bytes.cast::<AtomicU32>().is_aligned());
        // SAFETY: the bytes are initialised and outlive the frame's state, and no other pass of the level accesses them.
        unsafe { std::slice::from_raw_parts(bytes.cast(), bytes.len() / 4) }
    }

    #[inline]
    fn run_code(&mut self, id: FunctionId, code: Code, columns: Range<usize>, row: RowArguments) {
        let frame = self.frame;
        let (function, axes) = (&frame.functions[id], &frame.axes[id]);
        let TileScratch { staging, tile_count, plans, .. } = &mut *self.scratch;
        let plan = &mut plans[id];
        // Another thread may have generated machine code since the plan was built.
        let key = (*tile_count, code.lane_count(), columns.clone());
        if plan.key != key {
            plan.key = key;
            plan.rebuild(frame, function, axes, code);
        }
        let is_in_tile =
            self.rows.contains(&row.y) && self.columns.start <= columns.start && columns.end <= self.columns.end;
        assert!(is_in_tile || function.outputs.iter().all(|output| matches!(output, Output::Line(_))));
        plan.bind_row(function, axes, row, staging);

        let call_count = plan.call_count();
        let work = if function.has_loop { WORK_PER_CHECK } else { columns.len() * function.kernel.instruction_count() };
        for call in 0..call_count {
            if self.is_stopped_after(work) {
                return;
            }
            let TileScratch { kernel, plans, .. } = &mut *self.scratch;
            // SAFETY: the plan is for this tile, which alone stores these columns of the row.
            let (width, status_arrays) = unsafe { plans[id].run_call(call, function, axes, code, kernel) };
            for (&word, array) in function.kernel.status_words.iter().zip(status_arrays) {
                // SAFETY: the staging area is aligned, and the kernel has written a word for each column.
                let lanes = unsafe { std::slice::from_raw_parts(array.cast::<u32>(), width) };
                frame.report_status(word, lanes.iter().fold(0, |bits, lane| bits | lane));
            }
        }
    }
}
