//! Records and submits one stage's dispatches for each set of frames.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::bands::BandSizer;
use super::bindings::Bindings;
use super::tier::{InterpretedKernel, Tier};
use super::{BufferBinding, Commands, Gpu, Memory, QueueKind, VulkanBackend, tuning};
use crate::Result;
use crate::backend::{PlaneView, Planes, RunRequest, Runner, Status};
use crate::expr::ScalarInterpreter;
use crate::plan::BufferId;
use crate::specialize::{Access, Binding, BufferRole, Dispatch, KernelInput, KernelPlan, KernelProgram};

pub(super) struct VulkanRunner {
    state: State,
    kernels: Arc<KernelPlan>,
    stage: usize,
    backend: Arc<VulkanBackend>,
}

/// What a runner keeps between frames. The lists keep their capacity, so that a frame allocates nothing.
struct State {
    interpreter: ScalarInterpreter,
    bindings: Bindings,
    dispatches: Vec<DispatchState>,
    /// The buffers written since the last barrier.
    unsynchronized: Vec<BufferId>,
    /// The persistent buffers rewritten for this frame.
    rewritten: Vec<BufferId>,
    uniform_block: Vec<u64>,
}

struct DispatchState {
    tier: Tier,
    /// The uniforms with which it last wrote its persistent buffers.
    last_uniforms: Option<Vec<u64>>,
    bands: BandSizer,
}

impl VulkanRunner {
    /// Starts compiling the pipelines that are not cached.
    pub fn new(backend: Arc<VulkanBackend>, kernels: Arc<KernelPlan>, stage: usize) -> Self {
        let program = &kernels.programs[stage];
        let create_state = |dispatch| DispatchState {
            tier: Tier::new(&backend, dispatch),
            last_uniforms: None,
            bands: BandSizer::default(),
        };
        let state = State {
            interpreter: ScalarInterpreter::default(),
            bindings: Bindings::new(program),
            dispatches: program.dispatches.iter().map(create_state).collect(),
            unsynchronized: Vec::new(),
            rewritten: Vec::new(),
            uniform_block: Vec::new(),
        };
        Self { state, kernels, stage, backend }
    }

    /// Waits until every dispatch has a pipeline in some tier.
    pub fn wait_until_runnable(&mut self) -> Result<()> {
        self.state.dispatches.iter_mut().try_for_each(|dispatch| dispatch.tier.select_pipeline().map(drop))
    }
}

impl Runner for VulkanRunner {
    fn run(&mut self, request: &RunRequest, outputs: &mut Vec<Planes>) -> Result<Status> {
        let program = &self.kernels.programs[self.stage];
        let result = self.state.submit_frame(&self.backend.gpu, program, request).and_then(|status| {
            for (buffers, (picture, _)) in program.outputs.iter().zip(request.outputs) {
                let get_plane = |(index, &id): (usize, &BufferId)| {
                    self.state
                        .bindings
                        .output_plane(&program.buffers[id], id, request)?
                        .resized(picture.plane_size(index))
                };
                outputs.push(buffers.iter().enumerate().map(get_plane).collect::<Result<_>>()?);
            }
            Ok(status)
        });
        self.state.bindings.release_frame(program);
        result
    }

    fn reset(&mut self) {
        for dispatch in &mut self.state.dispatches {
            dispatch.last_uniforms = None;
            dispatch.bands = BandSizer::default();
        }
    }

    fn wait_compiled(&mut self) -> Result<()> {
        self.state.dispatches.iter_mut().try_for_each(|dispatch| dispatch.tier.wait_compiled())
    }
}

impl State {
    fn submit_frame(&mut self, gpu: &Gpu, program: &KernelProgram, request: &RunRequest) -> Result<Status> {
        self.bindings.bind_inputs(gpu, program, request)?;
        for (output, &(_, target)) in request.outputs.iter().enumerate() {
            self.bindings.bind_output(gpu, program, output, target)?;
        }
        let mut host_words = smallvec::from_elem(0, program.status_word_count);
        let read_input = |index: usize| match program.inputs[index] {
            KernelInput::Host(input) => request.read_input(input),
            KernelInput::Stride(buffer) => self.bindings.stride(program, buffer) as f64,
        };
        self.interpreter
            .run_interruptibly(&program.host_function, read_input, &mut host_words, || request.check_interrupt())?;

        let mut commands = Commands::new(gpu, QueueKind::Compute);
        let status_buffer = self.record_dispatches(gpu, &mut commands, program, request)?;
        // Word 0 only aborts loops, so it is not read back alone.
        let status_buffer = status_buffer.filter(|_| program.status_word_count > 1);
        let device_words = status_buffer.map(|id| self.download_status(gpu, &mut commands, program, id)).transpose()?;
        commands.submit()?;
        Ok(Status { host_words, device_words })
    }

    /// Records the dispatches that this frame needs. Returns the status buffer, if one of them uses it.
    fn record_dispatches(
        &mut self,
        gpu: &Gpu,
        commands: &mut Commands,
        program: &KernelProgram,
        request: &RunRequest,
    ) -> Result<Option<BufferId>> {
        let mut unchecked_load = 0.0;
        let mut level = 0;
        let mut status_buffer = None;
        self.unsynchronized.clear();
        self.rewritten.clear();
        for (index, dispatch) in program.dispatches.iter().enumerate() {
            if dispatch.workgroup_counts.contains(&0) || !self.update_persistent_state(program, index) {
                continue;
            }
            if unchecked_load > tuning::MAX_UNCHECKED_LOAD {
                commands.submit_timed()?;
                request.check_interrupt()?;
                unchecked_load = 0.0;
            }
            if !dispatch.needs_bands {
                let [columns, rows] = dispatch.workgroup_counts.map(f64::from);
                unchecked_load += columns * rows / f64::from(dispatch.safe_workgroup_count);
            }
            let has_write_conflict = written_buffers(dispatch).any(|id| self.unsynchronized.contains(&id));
            if has_write_conflict || (dispatch.level != level && !self.unsynchronized.is_empty()) {
                commands.barrier();
                self.unsynchronized.clear();
                self.bindings.reclaim_retired();
            }
            for &id in &dispatch.buffers {
                if !self.bindings.ensure_bound(gpu, program, id)? {
                    continue;
                }
                if program.buffers[id].role == BufferRole::Status {
                    commands.fill(self.bindings.plane(id)?, 0)?;
                    commands.barrier();
                    status_buffer = Some(id);
                } else if let Some(pattern) = gpu.device.poison_pattern() {
                    commands.fill(self.bindings.plane(id)?, pattern)?;
                    commands.barrier();
                }
            }
            self.record_dispatch(gpu, commands, program, request, index)?;
            self.bindings.retire_buffers(program, index);
            self.unsynchronized.extend(written_buffers(dispatch));
            level = dispatch.level;
            if (index + 1) % tuning::MAX_DISPATCHES == 0 {
                commands.submit()?;
            }
        }
        Ok(status_buffer)
    }

    fn download_status(
        &self,
        gpu: &Gpu,
        commands: &mut Commands,
        program: &KernelProgram,
        id: BufferId,
    ) -> Result<PlaneView> {
        let row_bytes = 4 * program.status_word_count;
        let copy = gpu.allocate_plane(row_bytes, (row_bytes, 1), Memory::Host, Some(QueueKind::Compute))?;
        commands.barrier();
        commands.copy(&self.bindings.plane(id)?.reshaped(row_bytes, (row_bytes, 1))?, &copy)?;
        Ok(copy)
    }

    /// Returns whether a dispatch must run, which it need not if it writes persistent buffers that are up to date.
    fn update_persistent_state(&mut self, program: &KernelProgram, index: usize) -> bool {
        let dispatch = &program.dispatches[index];
        if !program.writes_persistent_buffer(dispatch) {
            return true;
        }
        let is_unchanged = |id: &BufferId| {
            matches!(program.buffers[*id].role, BufferRole::Persistent | BufferRole::Status)
                && !self.rewritten.contains(id)
        };
        let uniforms = || program.uniform_block(&self.interpreter, dispatch);
        let last_uniforms = &mut self.dispatches[index].last_uniforms;
        if dispatch.buffers.iter().all(is_unchanged)
            && last_uniforms.as_ref().is_some_and(|last| last.iter().copied().eq(uniforms()))
        {
            return false;
        }
        let last_uniforms = last_uniforms.get_or_insert_default();
        last_uniforms.clear();
        last_uniforms.extend(uniforms());
        self.rewritten.extend(dispatch.buffers_with(|access| access == Access::Write));
        true
    }

    fn record_dispatch(
        &mut self,
        gpu: &Gpu,
        commands: &mut Commands,
        program: &KernelProgram,
        request: &RunRequest,
        index: usize,
    ) -> Result<()> {
        let dispatch = &program.dispatches[index];
        let DispatchState { tier, bands, .. } = &mut self.dispatches[index];
        let (pipeline, interpreted) = tier.select_pipeline()?;
        gpu.device.counters.dispatches.fetch_add(1, Relaxed);
        self.uniform_block.clear();
        if let Some(kernel) = interpreted {
            gpu.device.counters.interpreted_dispatches.fetch_add(1, Relaxed);
            self.uniform_block.extend(&kernel.bytecode.slots);
        }
        self.uniform_block.extend(program.uniform_block(&self.interpreter, dispatch));
        let descriptors = bind_descriptors(&self.bindings, dispatch, interpreted)?;
        if !dispatch.needs_bands {
            return commands.dispatch(pipeline, &self.uniform_block, &descriptors, [[0, 0], dispatch.workgroup_counts]);
        }
        bands.run_in_bands(dispatch, |band| {
            request.check_interrupt()?;
            commands.dispatch(pipeline, &self.uniform_block, &descriptors, band)?;
            commands.submit_timed()
        })
    }
}

fn written_buffers(dispatch: &Dispatch) -> impl Iterator<Item = BufferId> {
    dispatch.buffers_with(|access| access != Access::Read)
}

/// The buffer range of each storage descriptor of the dispatch's kernel, or of the interpreter.
fn bind_descriptors<'a>(
    planes: &'a Bindings,
    dispatch: &Dispatch,
    interpreted: Option<&InterpretedKernel>,
) -> Result<SmallVec<BufferBinding<'a>, 16>> {
    let own_bindings = &dispatch.kernel.bindings;
    let bindings = interpreted.map_or(own_bindings, |kernel| &kernel.interpreter.kernel.bindings);
    let mut descriptors = SmallVec::new();
    for (index, binding) in bindings.iter().enumerate() {
        // An unused binding of the interpreter gets an output, so that it conflicts with no other dispatch.
        let first_output = || own_bindings.iter().position(|binding| binding.access == Access::Write);
        let source = interpreted
            .map_or(Some(index), |kernel| kernel.bytecode.bindings[index])
            .or_else(first_output)
            .unwrap_or(0);
        let plane = planes.plane(dispatch.buffers[source])?;
        let is_written = own_bindings[source].access != Access::Read;
        let length = plane.padded_len();
        let window_bytes = if binding.window_count > 1 { Binding::WINDOW_BYTES } else { length };
        descriptors.extend((0..binding.window_count as usize).map(|window| {
            let start = if window * window_bytes < length { window * window_bytes } else { 0 };
            BufferBinding { plane, bytes: start..length.min(start + window_bytes), is_written }
        }));
    }
    Ok(descriptors)
}
