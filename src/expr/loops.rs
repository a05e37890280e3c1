//! Loops in a DAG. A loop is one node, which stands for its carried variables and its continuation condition.

use std::cell::OnceCell;
use std::convert::Infallible;

use super::{Bounds, Dag, Dependencies, Immediate, Instruction, Op, Type, Value, ValueId};

/// A loop that runs at least one iteration.
pub(super) struct Loop {
    /// The number of enclosing loops.
    pub depth: u32,
    /// Set when the loop is closed: [`Self::initial_values`], [`Self::next_values`], then [`Self::condition`].
    parts: OnceCell<Vec<ValueId>>,
}

impl Loop {
    pub fn parts(&self) -> &[ValueId] {
        self.parts.get().expect("the loop is closed")
    }

    /// The carried variables before the first iteration.
    pub fn initial_values(&self) -> &[ValueId] {
        &self.parts()[..self.parts().len() / 2]
    }

    /// The carried variables after an iteration.
    pub fn next_values(&self) -> &[ValueId] {
        &self.parts()[self.initial_values().len()..self.parts().len() - 1]
    }

    /// Whether another iteration follows.
    pub fn condition(&self) -> ValueId {
        self.parts()[self.parts().len() - 1]
    }
}

impl Dag {
    /// Builds a do-while loop. `body` receives the carried variables, and returns their next values and whether to
    /// continue. The result is the variables after the last iteration.
    pub fn build_loop<'d, E>(
        &'d self,
        initial: &[Value<'d>],
        body: impl FnOnce(&[Value<'d>]) -> Result<(Vec<Value<'d>>, Value<'d>), E>,
    ) -> Result<Vec<Value<'d>>, E> {
        self.build_loop_with_bounds(initial, |index| Bounds::of_type(initial[index].ty()), body)
    }

    /// Builds a loop over `0..count`, where `count` is at least 1. `body` receives the counter and the carried variables.
    pub fn build_counted_loop<'d>(
        &'d self,
        count: Value<'d>,
        initial: &[Value<'d>],
        body: impl FnOnce(Value<'d>, &[Value<'d>]) -> Vec<Value<'d>>,
    ) -> Vec<Value<'d>> {
        if count.as_constant() == Some(1.0) {
            return body(self.int(0), initial);
        }
        let counter_index = initial.len();
        let max_count = if count.depends_on(Dependencies::LITERAL) { i32::MAX.into() } else { count.bounds().max };
        let bounds = |index: usize| match initial.get(index) {
            Some(variable) => Bounds::of_type(variable.ty()),
            None => Bounds::integers(0.0, max_count - 1.0),
        };
        let with_counter = [initial, &[self.int(0)]].concat();
        let Ok(mut results) = self.build_loop_with_bounds::<Infallible>(&with_counter, bounds, |carried| {
            let counter = carried[counter_index];
            let mut next = body(counter, &carried[..counter_index]);
            next.push(counter + 1);
            Ok((next, (counter + 1).lt(count)))
        });
        results.pop();
        results
    }

    /// Builds values that are independent of the loops whose bodies are being built.
    pub fn outside_loops<T>(&self, build: impl FnOnce() -> T) -> T {
        self.build_at_depth(0, build)
    }

    /// Builds values inside the loops whose iterations `value` depends on.
    pub fn inside_loops_of<T>(&self, value: Value, build: impl FnOnce() -> T) -> T {
        let is_inside = |&depth: &u32| value.depends_on(Dependencies::iterations_from(depth));
        self.build_at_depth((0..).take_while(is_inside).count() as u32, build)
    }

    /// The greatest number of nested loops. The DAG is invalid if that exceeds [`Dependencies::MAX_LOOP_NESTING`].
    pub fn loop_nesting(&self) -> u32 {
        self.loops.iter().map(|(_, definition)| definition.depth + 1).max().unwrap_or(0)
    }

    fn build_at_depth<T>(&self, depth: u32, build: impl FnOnce() -> T) -> T {
        let open_loop_count = self.open_loop_count.replace(depth);
        let result = build();
        self.open_loop_count.set(open_loop_count);
        result
    }

    fn build_loop_with_bounds<'d, E>(
        &'d self,
        initial: &[Value<'d>],
        bounds: impl Fn(usize) -> Bounds,
        body: impl FnOnce(&[Value<'d>]) -> Result<(Vec<Value<'d>>, Value<'d>), E>,
    ) -> Result<Vec<Value<'d>>, E> {
        let depth = self.open_loop_count.get();
        let loop_index = self.open_loop(depth);
        let carry = |(index, value): (u32, &Value)| {
            let immediate = Immediate::Carried { loop_index, index };
            self.intern(Instruction::new(Op::Carried, value.ty(), &[], immediate), bounds(index as usize))
        };
        let carried: Vec<_> = (0..).zip(initial).map(carry).collect();
        self.open_loop_count.set(depth + 1);
        let iteration = body(&carried);
        self.open_loop_count.set(depth);
        let (next, condition) = iteration?;
        assert_eq!(next.len(), initial.len(), "the body returns one value for each carried variable");
        let next = next.iter().zip(initial).map(|(next, initial)| next.cast(initial.ty()));
        let parts = initial.iter().copied().chain(next).chain([condition]);
        let node = self.close_loop(loop_index, parts.map(|part| part.id).collect());
        let result = |(index, value): (u32, &Value)| {
            let instruction = Instruction::new(Op::LoopResult, value.ty(), &[node.id], Immediate::Index(index));
            self.intern(instruction, Bounds::of_type(value.ty()))
        };
        Ok((0..).zip(initial).map(result).collect())
    }

    pub(super) fn open_loop(&self, depth: u32) -> u32 {
        self.loops.push(Loop { depth, parts: OnceCell::new() }) as u32
    }

    pub(super) fn close_loop(&self, loop_index: u32, parts: Vec<ValueId>) -> Value<'_> {
        self.loops[loop_index as usize].parts.set(parts).expect("a loop is closed once");
        let instruction = Instruction::new(Op::Loop, Type::Bool, &[], Immediate::Index(loop_index));
        self.intern(instruction, Bounds::of_type(Type::Bool))
    }

    /// The dependencies of an [`Op::Carried`] or an [`Op::Loop`].
    pub(super) fn loop_dependencies(&self, instruction: &Instruction) -> Dependencies {
        if let Immediate::Carried { loop_index, .. } = instruction.immediate {
            let depth = self.loops[loop_index as usize].depth;
            return Dependencies::iterations_from(depth) - Dependencies::iterations_from(depth + 1);
        }
        let definition = &self.loops[instruction.index()];
        let of_parts: Dependencies = definition.parts().iter().map(|&id| self.value(id).dependencies).collect();
        of_parts - Dependencies::iterations_from(definition.depth) - Dependencies::ABORT
    }
}
