//! Moves work to the slowest rate at which it varies: into a table indexed by the row, the column or a code value, or
//! into one that covers the picture if the work is the same in every frame.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ahash::RandomState;

use super::image::evaluate_all_at;
use super::{Planner, Size};
use crate::expr::{Dependencies, Op, Type, Value, ValueId};
use crate::plan::Role;

/// The maximum number of tables in one pass that cover the picture.
const MAX_PICTURE_TABLES: usize = 2;

/// What a value varies with, if that is less than every pixel of every frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rate {
    Column,
    Row,
    /// The position, but not the frame.
    Picture,
    /// This code value: a sample, or the rounded result of an earlier filter.
    Code(ValueId),
}

/// The code values that a node depends on.
#[derive(Clone, Copy, PartialEq)]
enum CodeSources {
    None,
    One(ValueId),
    Several,
}

/// A candidate for the set of values to tabulate, as [`Planner::choose_tabulated_values`] records it.
#[derive(Clone, Copy)]
struct Cut {
    cost: u64,
    /// The highest id on the frontier.
    last_id: Option<ValueId>,
    /// How many operands had been added to the frontier.
    added_count: usize,
    /// How many loop results had been taken from it.
    loop_result_count: usize,
}

impl<'d> Planner<'d> {
    /// The same functions of the position in a plane of this size, with their slowly varying parts loaded from tables.
    pub(super) fn hoist(&self, roots: &[Value<'d>], size: Size) -> Vec<Value<'d>> {
        if !self.target.has_host {
            return roots.to_vec();
        }
        if !self.should_split(roots) {
            return self.hoist_unsplit(roots, size);
        }
        // Similar parts share a kernel only if each has its own tables, so only very expensive values are hoisted first.
        let roots = self.tabulate_lines(roots, size, self.costs().min_hoisted_before_split);
        let write_part = |part: &[Value<'d>]| {
            let part = self.hoist_unsplit(part, size);
            let [x, y] = self.table_position(size);
            self.build_part_tables(Role::Transient, size, &evaluate_all_at(&part, x, y))
        };
        self.hoist_unsplit(&self.split(&roots, [self.x(), self.y()], write_part), size)
    }

    fn hoist_unsplit(&self, roots: &[Value<'d>], size: Size) -> Vec<Value<'d>> {
        let is_expensive = |roots: &[Value]| roots.iter().any(|root| root.cost() > self.costs().max_unhoisted);
        let mut roots = roots.to_vec();
        if is_expensive(&roots) && size.0 * size.1 <= self.costs().max_picture_table_area {
            roots = self.tabulate(&roots, size, |value| position_rate(value).filter(|&rate| rate == Rate::Picture));
        }
        if is_expensive(&roots) { self.tabulate_lines(&roots, size, 0) } else { roots }
    }

    /// Builds the one-dimensional tables, for values that cost at least `min_cost`.
    fn tabulate_lines(&self, roots: &[Value<'d>], size: Size, min_cost: u32) -> Vec<Value<'d>> {
        let sources = self.find_code_sources(roots);
        self.tabulate(roots, size, |value| match sources[value.id as usize] {
            _ if value.cost() < min_cost => None,
            CodeSources::One(code) => Some(Rate::Code(code)),
            _ => position_rate(value).filter(|&rate| rate != Rate::Picture),
        })
    }

    /// The code sources of each node, by id.
    fn find_code_sources(&self, roots: &[Value]) -> Vec<CodeSources> {
        let merge = |a, b| match (a, b) {
            (CodeSources::None, other) | (other, CodeSources::None) => other,
            _ if a == b => a,
            _ => CodeSources::Several,
        };
        let mut sources = vec![CodeSources::None; self.dag.len()];
        for value in self.dag.post_order(roots, |value| !value.is_uniform()) {
            sources[value.id as usize] = match value.op() {
                Op::Sample | Op::Channel if value.ty() == Type::I32 && value.is_always_within(0.0, 65_535.0) => {
                    CodeSources::One(value.id)
                }
                op if op.signature().is_some() => {
                    match value.children().iter().map(|&id| sources[id as usize]).fold(CodeSources::None, merge) {
                        CodeSources::Several if is_rounded_sample(value) => CodeSources::One(value.id),
                        merged => merged,
                    }
                }
                _ => CodeSources::Several,
            };
        }
        sources
    }

    /// Replaces the values to which `rate_of` assigns a rate with loads from tables, where that is cheaper.
    fn tabulate(&self, roots: &[Value<'d>], size: Size, rate_of: impl Fn(Value) -> Option<Rate>) -> Vec<Value<'d>> {
        // For each rate, the values that have it and whose users do not.
        let mut frontiers: BTreeMap<Rate, BTreeSet<ValueId>> = BTreeMap::new();
        let mut add_candidate = |value: Value, user_rate: Option<Rate>| {
            if let Some(rate) = rate_of(value)
                && Some(rate) != user_rate
                && rate != Rate::Code(value.id)
                && value.cost() > self.table_load_cost(rate, value)
            {
                frontiers.entry(rate).or_default().insert(value.id);
            }
        };
        // The traversal continues through code values, since the positions of their samples may vary slowly too.
        let is_traversed = |value: Value| !value.is_uniform() && matches!(rate_of(value), None | Some(Rate::Code(_)));
        for value in self.dag.post_order(roots, is_traversed) {
            let rate = rate_of(value);
            value.children().iter().for_each(|&child| add_candidate(self.dag.value(child), rate));
        }
        roots.iter().for_each(|&root| add_candidate(root, None));

        let mut loads: HashMap<ValueId, Value, RandomState> = HashMap::default();
        let mut code_table_count = 0;
        for (rate, frontier) in frontiers {
            let values = self.choose_tabulated_values(rate, frontier, &rate_of);
            code_table_count += usize::from(matches!(rate, Rate::Code(_)) && !values.is_empty());
            if !values.is_empty() && code_table_count <= self.costs().max_code_tables {
                loads.extend(values.iter().map(|value| value.id).zip(self.load_from_tables(rate, &values, size)));
            }
        }
        if loads.is_empty() {
            return roots.to_vec();
        }
        // A table is indexed by a code value, which may itself be rewritten to load from tables.
        let mut rewritten_codes: HashMap<ValueId, Value, RandomState> = HashMap::default();
        self.dag.rewrite(roots, Dependencies::VARYING, |old, operands| {
            if rate_of(old) == Some(Rate::Code(old.id)) {
                return Some(*rewritten_codes.entry(old.id).or_insert(old.with_operands(operands)));
            }
            let load = *loads.get(&old.id)?;
            let code = rewritten_codes.get(&load.operand(0).id);
            Some(code.map_or(load, |&code| load.with_operands(&[code, load.operand(1)])))
        })
    }

    fn table_load_cost(&self, rate: Rate, value: Value) -> u32 {
        let is_byte = |value: Value| value.ty() == Type::I32 && value.bounds().is_within(0.0, 255.0);
        let word_cost = match rate {
            Rate::Picture => self.costs().picture_table_load,
            Rate::Row => self.costs().row_table_load,
            Rate::Column => self.costs().column_table_load,
            Rate::Code(code) if is_byte(self.dag.value(code)) && is_byte(value) => self.costs().byte_table_load,
            Rate::Code(_) => self.costs().code_table_load,
        };
        value.ty().word_count() as u32 * word_cost
    }

    /// Chooses the values to tabulate. It moves the frontier from users toward operands, one value at a time, and keeps
    /// the cheapest cut: a few tables of shared operands may cost less than one for each user.
    fn choose_tabulated_values(
        &self,
        rate: Rate,
        mut frontier: BTreeSet<ValueId>,
        rate_of: impl Fn(Value) -> Option<Rate>,
    ) -> Vec<Value<'d>> {
        let max_tables = if rate == Rate::Picture { MAX_PICTURE_TABLES } else { usize::MAX };
        let load_cost = |id: ValueId| u64::from(self.table_load_cost(rate, self.dag.value(id)));
        let initial_frontier = frontier.clone();
        let mut cost: u64 = frontier.iter().map(|&id| load_cost(id)).sum();
        let mut added = Vec::new();
        // The frontier cannot move into a loop, so these stay tabulated.
        let mut loop_results = Vec::new();
        let mut best: Option<Cut> = None;
        loop {
            let table_count = frontier.len() + loop_results.len();
            let cut = Cut {
                cost: cost + if table_count == 0 { 0 } else { self.costs().table_overhead.into() },
                last_id: frontier.last().copied(),
                added_count: added.len(),
                loop_result_count: loop_results.len(),
            };
            if table_count <= max_tables && best.is_none_or(|best| cut.cost <= best.cost) {
                best = Some(cut);
            }
            let Some(value) = frontier.pop_last().map(|id| self.dag.value(id)) else { break };
            if value.op() == Op::LoopResult {
                loop_results.push(value.id);
                continue;
            }
            let operands = value.children().iter().map(|&id| self.dag.value(id));
            let widest_type = operands.clone().map(Value::ty).find(|&ty| ty == Type::F64).unwrap_or(value.ty());
            cost = cost + u64::from(value.op().cost(widest_type)) - load_cost(value.id);
            for operand in operands {
                let is_table_index = operand.op() == Op::Position || rate == Rate::Code(operand.id);
                if !is_table_index && rate_of(operand) == Some(rate) && frontier.insert(operand.id) {
                    cost += load_cost(operand.id);
                    added.push(operand.id);
                }
            }
        }
        let Some(best) = best else { return Vec::new() };
        let frontier =
            initial_frontier.iter().chain(&added[..best.added_count]).filter(|&&id| Some(id) <= best.last_id);
        let values = frontier.chain(&loop_results[..best.loop_result_count]).map(|&id| self.dag.value(id));
        values.filter(|&value| value.cost() > self.table_load_cost(rate, value)).collect()
    }

    /// Builds a table for each value, and returns the loads that replace them.
    fn load_from_tables(&self, rate: Rate, values: &[Value<'d>], size: Size) -> Vec<Value<'d>> {
        let [x, y, zero] = [self.x(), self.y(), self.dag.int(0)];
        let evaluate = |x, y| evaluate_all_at(values, x, y);
        let (tables, [column, row]) = match rate {
            Rate::Column => (self.build_column_tables("column table", (size.0, 1), |x, _| evaluate(x, y)), [x, zero]),
            Rate::Row => (self.build_tables("row table", (size.1, 1), |y, _| evaluate(x, y)), [y, zero]),
            Rate::Picture => (self.build_column_tables("picture table", size, evaluate), [x, y]),
            Rate::Code(code) => {
                let code = self.dag.value(code);
                let entries =
                    |index, _| self.dag.rewrite(values, Dependencies::MEMORY, |old, _| (old == code).then_some(index));
                (self.build_tables("code table", (code.bounds().max as u32 + 1, 1), entries), [code, zero])
            }
        };
        tables.iter().map(|table| table.load(self, column, row)).collect()
    }
}

/// Whether a value is computed from samples and masked to 8 to 16 bits, as the result of a filter is.
fn is_rounded_sample(value: Value) -> bool {
    let is_masked = value.op() == Op::And && value.ty() == Type::I32;
    let mask = is_masked.then(|| value.operand(1).as_constant()).flatten();
    value.depends_on(Dependencies::MEMORY) && mask.is_some_and(|mask| (255.0..=65_535.0).contains(&mask))
}

/// The rate of a value that varies only with the position.
fn position_rate(value: Value) -> Option<Rate> {
    if value.depends_on(Dependencies::VARYING - Dependencies::COLUMN - Dependencies::ROW) {
        return None;
    }
    match (value.depends_on(Dependencies::COLUMN), value.depends_on(Dependencies::ROW)) {
        (true, false) => Some(Rate::Column),
        (false, true) => Some(Rate::Row),
        (true, true) if !value.depends_on(Dependencies::FRAME) => Some(Rate::Picture),
        _ => None,
    }
}
