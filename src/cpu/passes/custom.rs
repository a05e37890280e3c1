//! Users' templates. An invocation may write any sample, so a template writes its results to a table, from which a
//! later pass stores them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Operation, PassState};
use crate::Result;
use crate::cpu::kernel::LOCKSTEP_LANE_COUNT;
use crate::cpu::lowering::Lowering;
use crate::cpu::memory::Scratch;
use crate::cpu::row::{Arguments, FunctionId, Tile};
use crate::cpu::shader::{Effect, GROUP_WIDTH, translate_template};
use crate::expr::{Bounds, Dag, Dependencies, Immediate, Instruction, Op, Type};
use crate::plan::{Buffer, BufferId, Custom, Layout, Pass, PassOp, Program, Role, Store, View};

/// The invocations whose writes are buffered, if they do not run in lockstep.
const BATCH_LENGTH: usize = 256;

/// Splits each `Custom` pass into one that writes a table, with its channels one below another, and a `Map`.
pub(super) fn split_template_passes(program: &mut Program) {
    let dag = Dag::import(&program.expressions, 0);
    let mut maps = Vec::new();
    for pass in &mut program.passes {
        pass.level *= 2;
        if !matches!(pass.op, PassOp::Custom(_)) {
            continue;
        }
        let (width, height) = pass.size;
        let size = (width.next_multiple_of(GROUP_WIDTH), height * pass.loads.len() as u32);
        let layout = Layout::Tables { size, types: vec![Type::F32], is_indexed_by_column: true };
        let view = View::Table { buffer: program.buffers.len(), index: 0 };
        let immediate = Immediate::View { index: program.views.len() as u32, has_literal_bounds: false };
        program.buffers.push(Buffer { role: Role::Transient, layout });
        program.views.push(view);
        let mut stores = std::mem::replace(&mut pass.stores, vec![Store { view, value: pass.loads[0].value }]);
        let values: Vec<_> = stores.iter().map(|store| dag.value(store.value)).collect();
        let values = dag.rewrite(&values, Dependencies::CHANNEL, |old, position| {
            (old.op() == Op::Channel).then(|| {
                let row = position[1] + old.instruction().index() as i32 * height as i32;
                let sample = Instruction::new(Op::Sample, Type::F32, &[position[0].id, row.id], immediate);
                dag.intern(sample, Bounds::of_type(Type::F32))
            })
        });
        stores.iter_mut().zip(values).for_each(|(store, value)| store.value = value.id);
        let label = pass.label.clone();
        maps.push(Pass { label, size: pass.size, level: pass.level + 1, loads: Vec::new(), op: PassOp::Map, stores });
    }
    program.passes.extend(maps);
    program.passes.sort_by_key(|pass| pass.level);
    program.expressions = dag.export(&mut Vec::from_iter(program.passes.iter_mut().flat_map(Pass::roots_mut)), |_| ());
}

pub(super) struct UserTemplate {
    function: FunctionId,
    /// The number of the function's columns and results.
    column_count: usize,
    result_count: usize,
    workgroup_height: usize,
    workgroup_length: usize,
    workgroup_word_count: usize,
    /// It is empty unless the invocations run in lockstep.
    effects: Vec<Effect>,
    results: BufferId,
}

/// The memory of the workgroups that run together, one after another.
struct Memory<'a> {
    template: &'a UserTemplate,
    results: &'a [AtomicU32],
    words: &'a mut [i32],
    comparands: [i32; LOCKSTEP_LANE_COUNT],
}

impl UserTemplate {
    pub fn new(lowering: &Lowering, pass: &Pass, custom: &Custom) -> Result<Self> {
        let results = pass.stores[0].view.buffer();
        let dispatch =
            translate_template(pass, custom, lowering.layouts[results].stride / 4, |size| lowering.position(size))?;
        let lines: Vec<_> = dispatch.results.iter().map(|&value| (value, 4)).collect();
        let [width, height] = dispatch.workgroup_size.map(|length| length as usize);
        Ok(Self {
            function: lowering.add_line_function(dispatch.size, Arguments::default(), &lines),
            column_count: dispatch.size.0 as usize,
            result_count: lines.len(),
            workgroup_height: height,
            workgroup_length: width * height,
            workgroup_word_count: dispatch.workgroup_word_count,
            effects: dispatch.effects,
            results,
        })
    }

    fn list_batches(&self, length: usize) -> impl Iterator<Item = Range<usize>> {
        (0..self.column_count).step_by(length).map(move |start| start..self.column_count.min(start + length))
    }

    fn run_independently(&self, tile: &mut Tile, y: usize, results: &[AtomicU32], scratch: &mut Scratch) {
        let mut lines: Vec<_> =
            scratch.reserve(self.result_count * 4 * BATCH_LENGTH).chunks_mut(4 * BATCH_LENGTH).collect();
        for columns in self.list_batches(BATCH_LENGTH) {
            tile.run(self.function, y, columns.clone(), &[], &[], &mut lines);
            for [addresses, values] in lines.as_chunks().0 {
                write_results(results, &cast_slice(addresses)[..columns.len()], cast_slice(values));
            }
        }
    }

    fn run_in_lockstep(&self, tile: &mut Tile, workgroup_row: usize, results: &[AtomicU32], scratch: &mut Scratch) {
        let workgroup_count = LOCKSTEP_LANE_COUNT / self.workgroup_length;
        let words = cast_slice_mut(scratch.reserve(4 * workgroup_count * self.workgroup_word_count));
        let memory = RefCell::new(Memory { template: self, results, words, comparands: [0; _] });
        for columns in self.list_batches(workgroup_count * self.workgroup_length) {
            memory.borrow_mut().words.fill(0);
            tile.run_in_lockstep(self.function, workgroup_row, columns, &|index, addresses, values, previous| {
                memory.borrow_mut().apply_effect(self.effects[index], addresses, values, previous);
            });
        }
    }
}

impl Operation for UserTemplate {
    fn choose_tile_size(&self, (width, height): (usize, usize), tile_count: usize) -> (usize, usize) {
        (width, height.div_ceil(tile_count).next_multiple_of(self.workgroup_height))
    }

    fn run_tile(&self, tile: &mut Tile, _: &PassState, scratch: &mut Scratch) {
        let (rows, height) = (tile.rows(), self.workgroup_height);
        // SAFETY: this pass writes the buffer, and its function has only lines as outputs.
        let results = unsafe { tile.get_atomic_words(self.results) };
        if self.effects.is_empty() {
            (rows.start..rows.end.next_multiple_of(height))
                .for_each(|y| self.run_independently(tile, y, results, scratch));
        } else {
            (rows.start / height..rows.end.div_ceil(height))
                .for_each(|row| self.run_in_lockstep(tile, row, results, scratch));
        }
    }
}

fn write_results(results: &[AtomicU32], addresses: &[i32], values: &[i32]) {
    for (&address, &value) in addresses.iter().zip(values) {
        if let Some(result) = results.get(address as usize) {
            result.store(value as u32, Relaxed);
        }
    }
}

impl Memory<'_> {
    /// Applies an effect for each invocation in turn.
    fn apply_effect(&mut self, effect: Effect, addresses: &[i32], values: &[i32], previous: &mut [i32]) {
        let mut update_words = |update: &dyn Fn(usize, i32) -> i32| {
            let UserTemplate { workgroup_length, workgroup_word_count, .. } = *self.template;
            for (first_lane, words) in
                (0..addresses.len()).step_by(workgroup_length).zip(self.words.chunks_mut(workgroup_word_count))
            {
                for lane in first_lane..first_lane + workgroup_length {
                    if let Some(word) = words.get_mut(addresses[lane] as usize) {
                        previous[lane] = std::mem::replace(word, update(lane, *word));
                    }
                }
            }
        };
        match effect {
            Effect::WriteResult => write_results(self.results, addresses, values),
            Effect::Read => update_words(&|_, word| word),
            Effect::Write => update_words(&|lane, _| values[lane]),
            Effect::Update { op, is_unsigned } => {
                let sign = if is_unsigned { i32::MIN } else { 0 };
                let evaluate = |a: i32, b: i32| Type::I32.round_to(op.evaluate([a, b, 0].map(f64::from))) as i32;
                update_words(&|lane, word| evaluate(word ^ sign, values[lane] ^ sign) ^ sign);
            }
            Effect::SetComparand => self.comparands[..values.len()].copy_from_slice(values),
            Effect::CompareExchange => {
                update_words(&|lane, word| if word == self.comparands[lane] { values[lane] } else { word })
            }
        }
    }
}
