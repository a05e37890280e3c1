//! The mutable state of a formula: the slots of `st` and `ld`, their random generators and the error flags.
//!
//! The state is an array of cells, each an SSA value, so a store needs no memory. A branch merges two states with
//! selects, and a loop carries the cells that its body can modify.

use std::ops::Range;

use super::build::Builder;
use super::parser::{Kind, Node, NodeId};
use super::{Precision, Scope, Term};
use crate::expr::status::{LOOP_LIMIT_EXCEEDED, NONZERO_SLOTS_SHIFT, SLOTS, carried_slot_error};
use crate::expr::{Dag, Value, ValueId};
use crate::{ErrorKind, Result};

// The cells of one slot.
pub(super) const VALUE: usize = 0;
/// Whether this sample has stored to the slot.
pub(super) const INITIALISED: usize = 1;
/// The phase of the slot's generator.
pub(super) const PHASE: usize = 2;
/// The generator's state: three 64-bit words and a counter.
pub(super) const GENERATOR: Range<usize> = 3..10;
const SLOT_CELLS: usize = 10;

// The phases of a generator.
pub(super) const UNSEEDED: i32 = 0;
pub(super) const SEEDED: i32 = 1;
pub(super) const RUNNING: i32 = 2;

// The cells that follow those of the slots.
/// The number of unseeded random numbers drawn so far.
pub(super) const DRAW_COUNT: usize = SLOTS * SLOT_CELLS;
/// A bit mask of the slots that were read before they were stored.
pub(super) const UNINITIALISED_READS: usize = DRAW_COUNT + 1;
/// Whether a loop exited while its condition still held.
pub(super) const LOOP_INCOMPLETE: usize = DRAW_COUNT + 2;
/// The iterations left to the current outermost loop and those nested in it.
pub(super) const REMAINING_ITERATIONS: usize = DRAW_COUNT + 3;

#[derive(Clone)]
pub(super) struct State<'d> {
    dag: &'d Dag,
    precision: Precision,
    cells: [ValueId; REMAINING_ITERATIONS + 1],
    /// A compile-time superset of the mask in [`UNINITIALISED_READS`].
    possible_reads: i32,
}

impl<'d> State<'d> {
    pub fn new(scope: &Scope<'_, 'd>) -> Self {
        let dag = scope.dag;
        let is_single_sample = scope.sample_hash.is_none();
        let mut state = Self {
            dag,
            precision: scope.precision,
            cells: [dag.int(0).id; REMAINING_ITERATIONS + 1],
            possible_reads: 0,
        };
        let initial = [
            dag.float64(0.0),
            dag.boolean(is_single_sample),
            dag.int(if is_single_sample { SEEDED } else { UNSEEDED }),
        ]
        .map(|cell| cell.id);
        state.cells[..DRAW_COUNT]
            .chunks_mut(SLOT_CELLS)
            .for_each(|slot| slot[..initial.len()].copy_from_slice(&initial));
        state.set(LOOP_INCOMPLETE, dag.boolean(false));
        state
    }

    pub fn get(&self, cell: usize) -> Value<'d> {
        self.dag.value(self.cells[cell])
    }

    pub fn set(&mut self, cell: usize, value: Value<'d>) {
        self.cells[cell] = value.id;
    }

    fn set_if(&mut self, cell: usize, condition: Value<'d>, value: Value<'d>) {
        self.set(cell, self.select(condition, value, self.get(cell)));
    }

    fn select(&self, condition: Value<'d>, if_true: Value<'d>, if_false: Value<'d>) -> Value<'d> {
        match if_true.ty() {
            _ if if_true == if_false => if_true,
            ty if ty.is_float() => self.precision.convert(condition.select(if_true, if_false)),
            _ => condition.select(if_true, if_false),
        }
    }

    /// Takes each cell from `other` where `condition` holds.
    pub fn merge_branch(&mut self, condition: Value<'d>, other: &Self) {
        self.merge_possible_reads(other);
        if self.cells != other.cells {
            (0..self.cells.len()).for_each(|cell| self.set_if(cell, condition, other.get(cell)));
        }
    }

    /// Adds the possibly uninitialised reads that were recorded in `other`.
    pub fn merge_possible_reads(&mut self, other: &Self) {
        self.possible_reads |= other.possible_reads;
    }

    /// Reads one cell of the slot with index `slot`, which need not be constant.
    pub fn read(&self, slot: Value<'d>, cell: usize) -> Value<'d> {
        let read_slot = |index: usize| self.get(index * SLOT_CELLS + cell);
        match slot.as_number() {
            Some(index) => read_slot(index as usize),
            None => (1..SLOTS)
                .fold(read_slot(0), |other, index| self.select(slot.equals(index as i32), read_slot(index), other)),
        }
    }

    pub fn write(&mut self, slot: Value<'d>, cell: usize, value: Value<'d>) {
        match slot.as_number() {
            Some(index) => self.set(index as usize * SLOT_CELLS + cell, value),
            None => {
                (0..SLOTS).for_each(|index| self.set_if(index * SLOT_CELLS + cell, slot.equals(index as i32), value))
            }
        }
    }

    /// Stores `value` in `slot` and marks the slot as initialised.
    pub fn store_value(&mut self, slot: Value<'d>, value: Value<'d>) {
        self.write(slot, VALUE, value);
        self.write(slot, INITIALISED, self.dag.boolean(true));
    }

    /// The status bits at the end of the formula, or an error if it provably reads what an earlier pixel stored.
    pub fn status_bits(&self, scope: &Scope<'_, 'd>) -> Result<Value<'d>> {
        let mut bits = self.get(LOOP_INCOMPLETE).select(LOOP_LIMIT_EXCEEDED, 0);
        for index in (0..SLOTS).filter(|index| self.possible_reads >> index & 1 == 1) {
            let final_value = self.get(index * SLOT_CELLS + VALUE);
            let stored = self.get(index * SLOT_CELLS + INITIALISED);
            let uninitialised_read = self.get(UNINITIALISED_READS) & (1 << index);
            if final_value.as_number() == Some(0.0) {
                continue;
            }
            if uninitialised_read.as_number().is_some_and(|bit| bit != 0.0) && stored.as_number() == Some(1.0) {
                return Err(carried_slot_error(index, ErrorKind::Text));
            }
            bits = bits | uninitialised_read | final_value.select(1 << (NONZERO_SLOTS_SHIFT + index), 0);
        }
        Ok(scope.enabled.select(bits, 0))
    }
}

/// Builds `argument` as a slot index, clamped to the valid range.
pub(super) fn build_slot_index<'d>(builder: &mut Builder<'_, 'd>, argument: NodeId) -> Result<Value<'d>> {
    Ok(builder.build_number(argument)?.to_int().clamp(0, SLOTS as i32 - 1))
}

pub(super) fn build_store<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let arguments = &builder.node(id).children;
    let slot = build_slot_index(builder, arguments[0])?;
    let value = builder.build_number(arguments[1])?;
    builder.state.store_value(slot, value);
    builder.state.write(slot, PHASE, builder.dag.int(SEEDED));
    Ok(Term::from([value]))
}

pub(super) fn build_load<'d>(builder: &mut Builder<'_, 'd>, id: NodeId) -> Result<Term<'d>> {
    let slot = build_slot_index(builder, builder.node(id).children[0])?;
    let state = &mut builder.state;
    let stored = state.read(slot, INITIALISED);
    if stored.as_number() != Some(1.0) {
        state.possible_reads |= slot.as_number().map_or(!0, |index| 1 << index as u32);
        state.set(UNINITIALISED_READS, state.get(UNINITIALISED_READS) | stored.select(0, 1 << slot));
    }
    Ok(Term::from([builder.to_float(builder.state.read(slot, VALUE))]))
}

/// The cells that the arguments of the loop call `id` may modify.
pub(super) fn find_modified_cells(builder: &Builder, id: NodeId) -> Vec<usize> {
    let Builder { tree, state, .. } = builder;
    let calls_in = |nodes: Range<NodeId>| tree.nodes[nodes].iter().filter(|node| node.kind == Kind::Call);
    let mut body = builder.node(id).subtree_start..id;
    // The body of a `let` function may be anywhere before the loop.
    if calls_in(body.clone()).any(|call| builder.is_bound(tree.name(call))) {
        body.start = 0;
    }
    let slot_mask = |call: &Node| match call.children.first().map(|&slot| tree.nodes[slot].kind) {
        Some(Kind::Number(index)) if index < 1e9 => 1 << (index as usize).min(SLOTS - 1),
        _ => u32::MAX,
    };
    let slots_passed_to = |functions: &[&str]| {
        let calls = calls_in(body.clone()).filter(|call| functions.contains(&tree.name(call)));
        calls.fold(0, |mask, call| mask | slot_mask(call))
    };
    let stored_slots = slots_passed_to(&["st"]);
    let drawn_slots = slots_passed_to(&["random", "randomi"]);
    let uses_random = calls_in(0..tree.nodes.len()).any(|call| tree.name(call).starts_with("random"));

    let mut cells = vec![LOOP_INCOMPLETE, REMAINING_ITERATIONS, UNINITIALISED_READS];
    if drawn_slots != 0 {
        cells.push(DRAW_COUNT);
    }
    for index in 0..SLOTS {
        let base = index * SLOT_CELLS;
        let is_stored = stored_slots >> index & 1 == 1;
        let is_drawn = drawn_slots >> index & 1 == 1;
        let runs_generator = is_drawn && (is_stored || state.get(base + PHASE).as_number() != Some(UNSEEDED.into()));
        if is_stored || is_drawn {
            cells.push(base + VALUE);
            if state.get(base + INITIALISED).as_number() != Some(1.0) {
                cells.push(base + INITIALISED);
            }
        }
        if runs_generator || (is_stored && uses_random) {
            cells.push(base + PHASE);
        }
        if runs_generator {
            cells.extend(GENERATOR.map(|cell| base + cell));
        }
    }
    cells
}
