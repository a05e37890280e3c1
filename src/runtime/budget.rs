//! A graph's memory and time budgets, and the memory that a plan needs on any back end.

use std::time::Duration;

use crate::backend::{query_memory_limit, query_unused_address_space};
use crate::expr::{Immediate, Op, Type};
use crate::plan::{Buffer, Layout, Program, Role};
use crate::{Error, ErrorKind, Options, Picture, Plan};

/// What a plane counts as at least, since back ends round small allocations up.
const MIN_PLANE_BYTES: u64 = 16 << 10;

/// The limits for each graph of a context.
#[derive(Clone, Copy)]
pub(super) struct Budgets {
    pub memory_bytes: u64,
    pub frame_time: Duration,
    /// Whether `memory_bytes` is the default, and the address space is limited.
    tracks_address_space: bool,
}

impl Budgets {
    pub fn new(options: &Options) -> Self {
        let memory_bytes = options.memory_budget.map_or_else(|| query_memory_limit() / 2, |bytes| bytes as u64);
        let tracks_address_space = options.memory_budget.is_none() && query_unused_address_space().is_some();
        Self { memory_bytes, frame_time: options.time_budget, tracks_address_space }
    }

    /// The budgets of a graph that needs `footprint_bytes` for one frame and has `queued_bytes` in its queues.
    ///
    /// By default the queues may take half of the address space that is available to them now. That shrinks after the
    /// context is created: glibc, for example, reserves 64 MiB for each thread that allocates.
    pub fn fit_to_address_space(self, footprint_bytes: u64, queued_bytes: u64) -> Self {
        let unused_bytes = self.tracks_address_space.then(query_unused_address_space).flatten();
        let limit = unused_bytes.map_or(u64::MAX, |unused_bytes| footprint_bytes + queued_bytes.midpoint(unused_bytes));
        Self { memory_bytes: self.memory_bytes.min(limit), ..self }
    }

    /// The error for a graph whose memory use, which `usage` describes, is over the budget.
    pub fn memory_error(&self, usage: &str) -> Error {
        let message = format!("{usage}, which exceeds the memory budget of {}", format_bytes(self.memory_bytes));
        Error::new(ErrorKind::Limit, message)
    }
}

pub(super) fn format_bytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

/// The memory that a plan needs for one set of frames, with none queued.
pub(super) struct Footprint {
    pub total_bytes: u64,
    /// The stage that needs the most.
    pub largest_stage: usize,
}

impl Footprint {
    pub fn from_plan(plan: &Plan) -> Self {
        let sum_frames = |links: &mut dyn Iterator<Item = usize>| -> u64 {
            links.map(|link| count_frame_bytes(plan.links[link].picture)).sum()
        };
        // The programs of a version 1 bundle list no buffers.
        let stage_bytes = Vec::from_iter(plan.stages.iter().map(|stage| match stage.program.buffers.is_empty() {
            true => sum_frames(&mut stage.outputs.iter().copied()),
            false => count_peak_bytes(&stage.program),
        }));
        Self {
            total_bytes: sum_frames(&mut (0..plan.input_count)) + stage_bytes.iter().sum::<u64>(),
            largest_stage: (0..stage_bytes.len()).max_by_key(|&stage| stage_bytes[stage]).unwrap_or(0),
        }
    }
}

pub(super) fn count_frame_bytes(picture: Picture) -> u64 {
    (0..picture.format.planes()).map(|plane| count_plane_bytes(picture, plane)).sum()
}

fn count_plane_bytes(picture: Picture, plane: usize) -> u64 {
    (picture.pooled_stride(plane) as u64 * picture.plane_size(plane).1 as u64).max(MIN_PLANE_BYTES)
}

fn count_buffer_bytes(buffer: &Buffer) -> u64 {
    match buffer.layout {
        Layout::Plane { format, size: (width, height), plane } => {
            count_plane_bytes(Picture::new(format, width, height), plane)
        }
        Layout::Tables { size: (width, height), ref types, .. } => {
            let entry_bytes: u64 = types.iter().map(|&ty| if ty == Type::F64 { 8 } else { 4 }).sum();
            u64::from(width) * u64::from(height) * entry_bytes
        }
    }
}

/// The peak size of the buffers that a program writes. An intermediate one is live from its first pass to its last.
fn count_peak_bytes(program: &Program) -> u64 {
    let pass_count = program.passes.len();
    let mut starts = vec![pass_count; program.buffers.len()];
    let mut ends = find_read_ends(program);
    for (index, pass) in program.passes.iter().enumerate() {
        for id in pass.stores.iter().map(|store| store.view.buffer()) {
            starts[id] = starts[id].min(index);
            ends[id] = ends[id].max(index + 1);
        }
    }
    program.outputs.iter().flatten().for_each(|&id| ends[id] = pass_count);
    let mut live_bytes = vec![0; pass_count];
    for (id, buffer) in program.buffers.iter().enumerate() {
        let live_passes = match buffer.role {
            Role::Input { .. } => continue,
            Role::Transient => starts[id].min(ends[id])..ends[id],
            Role::Persistent => 0..pass_count,
        };
        let buffer_bytes = count_buffer_bytes(buffer);
        live_bytes[live_passes].iter_mut().for_each(|bytes| *bytes += buffer_bytes);
    }
    live_bytes.into_iter().max().unwrap_or(0)
}

/// For each buffer, the index after the last pass that reads it, or 0.
fn find_read_ends(program: &Program) -> Vec<usize> {
    let mut node_ends = vec![0; program.expressions.nodes.len()];
    for (index, pass) in program.passes.iter().enumerate() {
        pass.clone().roots_mut().into_iter().for_each(|&mut root| node_ends[root as usize] = index + 1);
    }
    let mut buffer_ends = vec![0; program.buffers.len()];
    for (id, node) in program.expressions.nodes.iter().enumerate().rev() {
        let end = node_ends[id];
        let operands = match (node.instruction.op, node.instruction.immediate) {
            (Op::Loop, Immediate::Index(index)) => &program.expressions.loops[index as usize].parts,
            _ => node.instruction.operands(),
        };
        operands.iter().for_each(|&operand| node_ends[operand as usize] = end.max(node_ends[operand as usize]));
        if let Immediate::View { index, .. } = node.instruction.immediate {
            let buffer = program.views[index as usize].buffer();
            buffer_ends[buffer] = end.max(buffer_ends[buffer]);
        }
    }
    buffer_ends
}
