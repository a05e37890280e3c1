//! Completes a program: removes the passes that no output needs, orders the rest, and exports their expressions.

use super::{Image, Planner};
use crate::expr::{Dependencies, Immediate, Input, Instruction, Interner, Op, Value};
use crate::plan::{Buffer, BufferId, HostInput, Pass, Program, Role};

/// A pass, with the buffers that it reads.
struct PassWithReads {
    pass: Pass,
    reads: Vec<BufferId>,
}

impl<'d> Planner<'d> {
    /// Returns the program that computes these images. The names of its parameters are added to `parameters`.
    pub fn finish(&self, images: &[Image<'d>], parameters: &mut Interner<String>) -> Program {
        let mut outputs: Vec<_> = images.iter().map(|image| self.write_image(image)).collect();
        let mut buffers = std::mem::take(&mut self.state.borrow_mut().buffers);
        // A host that runs emitted kernels learns the layout of its frames from the plan, so it needs every plane.
        let is_reflected = |buffer: &Buffer| !self.target.has_host && matches!(buffer.role, Role::Input { .. });
        let mut is_used: Vec<_> = buffers.iter().map(is_reflected).collect();
        outputs.iter().flatten().for_each(|&buffer| is_used[buffer] = true);
        let mut passes = assign_levels(self.take_needed_passes(&mut is_used), &mut buffers);

        let new_ids: Vec<_> = is_used
            .iter()
            .scan(0, |next, &is_used| Some(std::mem::replace(next, *next + usize::from(is_used))))
            .collect();
        let renumber = |buffer: &mut BufferId| *buffer = new_ids[*buffer];
        outputs.iter_mut().flatten().for_each(renumber);
        passes.iter_mut().flat_map(|pass| &mut pass.stores).for_each(|store| renumber(store.view.buffer_mut()));

        let state = self.state.borrow();
        // A parameter that constant folding removed is still one that the user may set.
        let to_host_input = |input| match input {
            Input::WallClock => HostInput::WallClock,
            Input::Parameter(name) => HostInput::Parameter(parameters.insert_full(name).0),
            Input::Numbered(index) => state.host_inputs[index],
        };
        let all_inputs: Vec<_> = self.dag.inputs().into_iter().map(to_host_input).collect();
        let mut inputs = Vec::new();
        let mut views = Interner::default();
        let renumber_immediate = |instruction: &mut Instruction| match (instruction.op, &mut instruction.immediate) {
            (Op::Input, Immediate::Index(index)) => {
                inputs.push(all_inputs[*index as usize]);
                *index = inputs.len() as u32 - 1;
            }
            (_, Immediate::View { index, .. }) => {
                let mut view = state.views[*index as usize];
                renumber(view.buffer_mut());
                *index = views.insert_full(view).0 as u32;
            }
            _ => {}
        };
        let mut roots: Vec<_> = passes.iter_mut().flat_map(Pass::roots_mut).collect();
        Program {
            expressions: self.dag.export(&mut roots, renumber_immediate),
            inputs,
            views: views.into_iter().collect(),
            callees: self.dag.callees(),
            checks: self.dag.checks(),
            buffers: buffers
                .into_iter()
                .zip(is_used)
                .filter_map(|(buffer, is_used)| is_used.then_some(buffer))
                .collect(),
            passes,
            outputs,
        }
    }

    /// Takes the passes that contribute to a used buffer, and marks every buffer that they access as used.
    fn take_needed_passes(&self, is_used: &mut [bool]) -> Vec<PassWithReads> {
        let passes = std::mem::take(&mut self.state.borrow_mut().passes);
        let mut needed = Vec::with_capacity(passes.len());
        for mut pass in passes.into_iter().rev() {
            if !written_buffers(&pass).any(|buffer| is_used[buffer]) {
                continue;
            }
            let roots: Vec<_> = pass.roots_mut().into_iter().map(|root| self.dag.value(*root)).collect();
            let nodes = self.dag.post_order(&roots, |value: Value| value.depends_on(Dependencies::MEMORY));
            let reads: Vec<_> = nodes.into_iter().filter_map(|node| Some(self.view_of(node)?.buffer())).collect();
            written_buffers(&pass).chain(reads.iter().copied()).for_each(|buffer| is_used[buffer] = true);
            needed.push(PassWithReads { pass, reads });
        }
        needed.reverse();
        needed
    }
}

fn written_buffers(pass: &Pass) -> impl Iterator<Item = BufferId> {
    pass.stores.iter().map(|store| store.view.buffer())
}

/// Gives each pass the lowest level above those of its inputs, with every persistent buffer written before any other.
fn assign_levels(mut passes: Vec<PassWithReads>, buffers: &mut [Buffer]) -> Vec<Pass> {
    // A table that reads a frame cannot be kept between frames.
    for PassWithReads { pass, reads } in &passes {
        if reads.iter().any(|&buffer| buffers[buffer].role != Role::Persistent) {
            written_buffers(pass).for_each(|buffer| buffers[buffer].role = Role::Transient);
        }
    }
    // For each buffer, the lowest level that can read it.
    let mut ready_levels = vec![0; buffers.len()];
    for role in [Role::Persistent, Role::Transient] {
        let first_level = ready_levels.iter().copied().max().unwrap_or(0);
        for PassWithReads { pass, reads } in &mut passes {
            if written_buffers(pass).all(|buffer| buffers[buffer].role == role) {
                pass.level = reads.iter().map(|&buffer| ready_levels[buffer]).fold(first_level, u32::max);
                written_buffers(pass).for_each(|buffer| ready_levels[buffer] = pass.level + 1);
            }
        }
    }
    passes.sort_by_key(|entry| entry.pass.level);
    passes.into_iter().map(|entry| entry.pass).collect()
}
