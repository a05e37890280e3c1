//! Runs one stage's passes for each set of frames, a level at a time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};

use smallvec::SmallVec;

use super::CpuBackend;
use super::kernel::Table;
use super::memory::Scratch;
use super::passes::PassState;
use super::program::{CpuPass, CpuProgram};
use super::row::{Axes, BoundBuffer, FrameState, FunctionId, Tile, TileScratch};
use crate::backend::{OutputTarget, PlaneView, Planes, RunRequest, Runner, Status};
use crate::expr::{ScalarInterpreter, decode_status};
use crate::lock::lock;
use crate::plan::{BufferId, Role};
use crate::{Error, ErrorKind, Result};

/// The instructions that are worth waking a thread for, counting each lane.
const MIN_WORK_PER_THREAD: usize = 1 << 20;
/// More tiles balance the threads' loads better, and fewer repeat less of their neighbours' work.
const TILES_PER_THREAD: usize = 4;

pub(super) struct CpuRunner {
    program: Arc<CpuProgram>,
    backend: Arc<CpuBackend>,
    interpreter: ScalarInterpreter,
    planes: Vec<Option<PlaneView>>,
    shared: Shared,
    changes: Changes,
    pass_states: Vec<PassState>,
    /// For each thread, its scratch space for row functions and for operations.
    scratch: Vec<Mutex<(TileScratch, Scratch)>>,
}

/// The owner of what a [`FrameState`] borrows.
struct Shared {
    axes: Vec<Axes>,
    buffers: Vec<Option<BoundBuffer>>,
    uniforms: Vec<u64>,
    status: Vec<AtomicU32>,
    stop: OnceLock<Option<Error>>,
}

/// What differs from the previous frame.
struct Changes {
    /// Whether the previous frame's results are unusable.
    is_reset: bool,
    uniforms: Vec<bool>,
    buffers: Vec<bool>,
    functions: Vec<bool>,
}

/// The tiles of one pass.
struct Grid {
    pass: usize,
    tile_size: (usize, usize),
    column_count: usize,
    tile_count: usize,
}

impl Shared {
    fn to_frame_state<'a>(
        &'a self,
        program: &'a CpuProgram,
        check_interrupt: &'a (dyn Fn() -> Result<()> + Sync),
    ) -> FrameState<'a> {
        let Self { axes, buffers, uniforms, status, stop } = self;
        FrameState { functions: &program.functions, axes, buffers, uniforms, status, check_interrupt, stop }
    }
}

impl CpuRunner {
    pub fn new(backend: Arc<CpuBackend>, program: Arc<CpuProgram>) -> Self {
        let buffer_count = program.layouts.len();
        let uniform_count = program.host_function.results.len();
        Self {
            interpreter: ScalarInterpreter::default(),
            planes: vec![None; buffer_count],
            shared: Shared {
                axes: program.functions.iter().map(|_| Axes::default()).collect(),
                buffers: vec![None; buffer_count],
                uniforms: vec![0; uniform_count],
                status: (0..program.status_word_count).map(|_| 0.into()).collect(),
                stop: OnceLock::new(),
            },
            changes: Changes {
                is_reset: true,
                uniforms: vec![true; uniform_count],
                buffers: vec![true; buffer_count],
                functions: vec![true; program.functions.len()],
            },
            pass_states: program.passes.iter().map(|_| PassState::default()).collect(),
            scratch: (0..backend.threads.count()).map(|_| Mutex::default()).collect(),
            program,
            backend,
        }
    }

    fn bind(&mut self, id: BufferId, plane: PlaneView) -> Result<()> {
        self.shared.buffers[id] = Some(BoundBuffer { bytes: plane.host_slice_with_padding()?, stride: plane.stride() });
        self.planes[id] = Some(plane);
        Ok(())
    }

    fn unbind(&mut self, id: BufferId) {
        self.shared.buffers[id] = None;
        self.planes[id] = None;
    }

    fn bind_pooled(&mut self, id: BufferId) -> Result<()> {
        let layout = &self.program.layouts[id];
        self.bind(id, self.backend.allocate_poisoned(layout.stride, layout.size)?)
    }

    /// Whether kernels can access a plane in place, by 32-bit offsets and with loads of a whole word.
    fn is_bindable(&self, id: BufferId, plane: &PlaneView) -> bool {
        let (row_bytes, row_count) = self.program.layouts[id].size;
        let is_addressable = !plane.is_external() || (16..Table::MAX_SMALL_LENGTH).contains(&plane.unpadded_len());
        plane.size().0 >= row_bytes && plane.size().1 >= row_count && is_addressable
    }

    fn bind_frames(&mut self, program: &CpuProgram, request: &RunRequest) -> Result<()> {
        for (id, layout) in program.layouts.iter().enumerate() {
            let Role::Input { input, plane } = layout.role else { continue };
            match request.input_planes(input).and_then(|planes| planes.get(plane)) {
                Some(plane) if self.is_bindable(id, plane) => self.bind(id, plane.clone())?,
                Some(plane) => {
                    self.bind(id, self.backend.duplicate_plane(&plane.resized(layout.size)?, layout.stride)?)?
                }
                None => self.bind_pooled(id)?,
            }
        }
        for (buffers, (_, target)) in program.outputs.iter().zip(request.outputs) {
            let OutputTarget::Provided(planes) = target else { continue };
            for (&id, plane) in buffers.iter().zip(*planes) {
                let is_shared = program.outputs.iter().flatten().filter(|&&other| other == id).count() > 1;
                if program.layouts[id].role == Role::Transient && !is_shared && self.is_bindable(id, plane) {
                    self.bind(id, plane.clone())?;
                }
            }
        }
        Ok(())
    }

    fn update_uniforms(&mut self, program: &CpuProgram, request: &RunRequest, status: &mut [u32]) -> Result<()> {
        let read_input = |index: usize| match index.checked_sub(program.inputs.len()) {
            None => request.read_input(program.inputs[index]),
            Some(id) => self.shared.buffers[id].map_or(program.layouts[id].stride, |buffer| buffer.stride) as f64,
        };
        self.interpreter.run_interruptibly(&program.host_function, read_input, status, || request.check_interrupt())?;
        for (index, uniform) in self.shared.uniforms.iter_mut().enumerate() {
            let bits = self.interpreter.result_bits(&program.host_function, index);
            self.changes.uniforms[index] = std::mem::replace(uniform, bits) != bits;
        }
        Ok(())
    }

    fn run_frame(&mut self, program: &CpuProgram, request: &RunRequest) -> Result<Status> {
        self.bind_frames(program, request)?;
        let mut host_words = smallvec::from_elem(0, program.status_word_count);
        self.update_uniforms(program, request, &mut host_words)?;
        for (is_changed, layout) in self.changes.buffers.iter_mut().zip(&program.layouts) {
            *is_changed = layout.role != Role::Persistent;
        }
        let check_interrupt = || request.check_interrupt();
        let mut first_pass = 0;
        for passes in program.passes.chunk_by(|a, b| a.level == b.level) {
            let mut stale_passes = SmallVec::<usize, 8>::new();
            for (index, pass) in (first_pass..).zip(passes) {
                if self.shared.stop.get().is_none() && self.prepare_pass(program, index, pass, &check_interrupt)? {
                    stale_passes.push(index);
                }
            }
            self.run_tiles(program, &stale_passes, &check_interrupt);
            first_pass += passes.len();
            (0..self.planes.len())
                .filter(|&id| program.last_levels[id] == Some(passes[0].level))
                .for_each(|id| self.unbind(id));
        }
        if let Some(Some(error)) = self.shared.stop.take() {
            return Err(error);
        }
        host_words
            .iter_mut()
            .zip(&mut self.shared.status)
            .for_each(|(word, bits)| *word |= std::mem::take(bits.get_mut()));
        // A table whose formula failed is computed again, so that each frame that uses it reports the error.
        self.changes.is_reset = host_words.iter().any(|&bits| decode_status(bits).is_some());
        Ok(Status { host_words, device_words: None })
    }

    /// Brings a pass's axes and state up to date, and binds its outputs. Returns whether its tiles must be computed.
    fn prepare_pass(
        &mut self,
        program: &CpuProgram,
        index: usize,
        pass: &CpuPass,
        check_interrupt: &(dyn Fn() -> Result<()> + Sync),
    ) -> Result<bool> {
        for id in pass.functions.clone() {
            self.prepare_function(program, id, check_interrupt);
        }
        let is_persistent = pass.written_buffers.iter().all(|&id| program.layouts[id].role == Role::Persistent);
        if is_persistent && !self.changes.functions[pass.functions.clone()].contains(&true) {
            return Ok(false);
        }
        for &id in &pass.written_buffers {
            self.changes.buffers[id] = true;
            if self.planes[id].is_none() {
                self.bind_pooled(id)?;
            }
        }
        let frame = self.shared.to_frame_state(program, check_interrupt);
        let scratch = &mut lock(&self.scratch[0]).0;
        let mut tile = Tile::new(&frame, scratch, 0..0, 0..0);
        pass.operation.update_state(&mut tile, &self.changes.functions, &mut self.pass_states[index]);
        let is_compiled = |id: FunctionId| program.functions[id].kernel.is_compiled();
        self.backend.count_pass(!pass.functions.clone().all(is_compiled));
        Ok(true)
    }

    fn prepare_function(
        &mut self,
        program: &CpuProgram,
        id: FunctionId,
        check_interrupt: &(dyn Fn() -> Result<()> + Sync),
    ) {
        let function = &program.functions[id];
        let changes = &mut self.changes;
        let changed_axes = function.axis_functions.map(|axis| axis.is_some_and(|axis| changes.functions[axis]));
        changes.functions[id] = changes.is_reset
            || changed_axes.contains(&true)
            || function.uniforms().any(|uniform| changes.uniforms[uniform])
            || function.read_buffers().any(|buffer| changes.buffers[buffer]);
        if changes.functions[id] {
            // A loop can run a million iterations for one sample.
            let sample_count = if function.has_loop { u32::MAX as usize } else { function.size.0 * function.size.1 };
            self.backend.compile_if_hot(&function.kernel, sample_count);
        }
        for axis in (0..2).filter(|&axis| changed_axes[axis]) {
            let mut axes = std::mem::take(&mut self.shared.axes[id]);
            axes.update(id, axis, &self.shared.to_frame_state(program, check_interrupt), &mut lock(&self.scratch[0]).0);
            self.shared.axes[id] = axes;
        }
    }

    /// Computes every tile of these passes, which are independent.
    fn run_tiles(&self, program: &CpuProgram, passes: &[usize], check_interrupt: &(dyn Fn() -> Result<()> + Sync)) {
        let estimate_work = |index: usize| program.estimate_work(&program.passes[index]);
        let total_work: usize = passes.iter().copied().map(estimate_work).sum();
        let thread_count = (total_work / MIN_WORK_PER_THREAD).clamp(1, self.scratch.len());
        let create_grid = |&index: &usize| {
            let pass = &program.passes[index];
            let share = estimate_work(index) as f64 / total_work.max(1) as f64;
            let tile_count =
                if thread_count == 1 { 1.0 } else { (share * (thread_count * TILES_PER_THREAD) as f64).ceil() };
            let tile_size = pass.operation.choose_tile_size(pass.size, (tile_count as usize).max(1));
            let column_count = pass.size.0.div_ceil(tile_size.0);
            Grid { pass: index, tile_size, column_count, tile_count: column_count * pass.size.1.div_ceil(tile_size.1) }
        };
        let grids: SmallVec<_, 8> = passes.iter().map(create_grid).collect();
        let frame = self.shared.to_frame_state(program, check_interrupt);
        let next_tile = AtomicUsize::new(0);
        let take_tile = || {
            let mut index = next_tile.fetch_add(1, Relaxed);
            let grid =
                grids.iter().find(|grid| index.checked_sub(grid.tile_count).map(|rest| index = rest).is_none())?;
            frame.stop.get().is_none().then_some((grid, [index % grid.column_count, index / grid.column_count]))
        };
        self.backend.threads.run(thread_count, &|thread| {
            let (scratch, memory) = &mut *lock(&self.scratch[thread]);
            while let Some((grid, [column, row])) = take_tile() {
                let pass = &program.passes[grid.pass];
                let (width, height) = grid.tile_size;
                let columns = column * width..pass.size.0.min((column + 1) * width);
                let rows = row * height..pass.size.1.min((row + 1) * height);
                pass.operation.run_tile(
                    &mut Tile::new(&frame, scratch, columns, rows),
                    &self.pass_states[grid.pass],
                    memory,
                );
            }
        });
    }

    /// The plane of an output's buffer. It is allocated here if an error ended the frame before its pass.
    fn get_output_plane(&mut self, id: BufferId) -> Result<&PlaneView> {
        if self.planes[id].is_none() && self.changes.is_reset {
            self.bind_pooled(id)?;
        }
        self.planes[id]
            .as_ref()
            .ok_or_else(|| Error::new(ErrorKind::Internal, "a plan outputs a buffer that nothing wrote"))
    }
}

impl Runner for CpuRunner {
    fn run(&mut self, request: &RunRequest, outputs: &mut Vec<Planes>) -> Result<Status> {
        let program = self.program.clone();
        let result = self.run_frame(&program, request).and_then(|status| {
            for (buffers, (picture, _)) in program.outputs.iter().zip(request.outputs) {
                let get_plane = |(index, &id)| self.get_output_plane(id)?.resized(picture.plane_size(index));
                outputs.push(buffers.iter().enumerate().map(get_plane).collect::<Result<_>>()?);
            }
            Ok(status)
        });
        (0..self.planes.len())
            .filter(|&id| program.layouts[id].role != Role::Persistent)
            .for_each(|id| self.unbind(id));
        result
    }

    fn reset(&mut self) {
        self.changes.is_reset = true;
        self.shared.stop.take();
        self.shared.status.iter_mut().for_each(|bits| *bits.get_mut() = 0);
    }

    fn wait_compiled(&mut self) -> Result<()> {
        self.program
            .functions
            .iter()
            .for_each(|function| self.backend.compile_if_hot(&function.kernel, u32::MAX as usize));
        Ok(())
    }
}
