//! Control flow. Both arms of a branch are translated, and their variables are merged by selects where they join.

use std::collections::BTreeSet;
use std::mem::replace;
use std::ops::Range;

use naga::valid::FunctionInfo;
use naga::{AtomicFunction, Block, Expression, Function, Handle, Statement, SwitchCase, SwitchValue};

use super::memory::{Pointer, is_unsigned};
use super::{Operand, Translator, unsupported_error};
use crate::Result;
use crate::expr::{Dag, Value};

/// The invocations that reach a point of the code, and their variables there.
#[derive(Clone)]
pub(super) struct Path<'d> {
    pub is_active: Value<'d>,
    /// Unspecified in the other invocations.
    pub cells: Vec<Value<'d>>,
}

impl<'d> Path<'d> {
    fn unreachable(dag: &'d Dag) -> Self {
        Self { is_active: dag.boolean(false), cells: Vec::new() }
    }

    fn is_unreachable(&self) -> bool {
        self.is_active.as_number() == Some(0.0)
    }

    /// The part of the path on which `condition` holds.
    fn filter(&self, condition: Value<'d>) -> Self {
        Self { is_active: self.is_active & condition, cells: self.cells.clone() }
    }

    /// Moves the path out, and leaves it unreachable.
    fn take(&mut self) -> Self {
        replace(self, Self::unreachable(self.is_active.dag))
    }

    fn merge(&mut self, other: Self) {
        self.merge_by(other.is_active, other);
    }

    /// Adds a disjoint path. `is_other` must hold on that path, and not on this one.
    fn merge_by(&mut self, is_other: Value<'d>, other: Self) {
        if self.is_unreachable() {
            *self = other;
        } else if !other.is_unreachable() {
            self.is_active = self.is_active | other.is_active;
            for (cell, other) in self.cells.iter_mut().zip(other.cells).filter(|(cell, other)| **cell != *other) {
                *cell = is_other.select(other, *cell);
            }
        }
    }
}

/// One inlined call of a function.
pub(super) struct StackFrame<'a, 'd> {
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    pub arguments: Vec<Operand<'d>>,
    pub locals: Vec<Pointer<'d>>,
    /// The value of each expression that has been evaluated.
    pub values: Vec<Option<Operand<'d>>>,
    /// A flag that is set once the function has returned, and then its result.
    return_cells: Range<usize>,
    /// The paths that have left the innermost loop or switch, the innermost loop's body, and the function.
    broken: Path<'d>,
    continued: Path<'d>,
    returned: Path<'d>,
}

impl<'a, 'd> Translator<'a, 'd> {
    pub(super) fn call_function(
        &mut self,
        function: Handle<Function>,
        arguments: Vec<Operand<'d>>,
    ) -> Result<Vec<Value<'d>>> {
        match self.call_hole(function, &arguments) {
            Some(results) => Ok(results),
            None => self.inline_function(&self.module.functions[function], &self.info[function], arguments),
        }
    }

    pub(super) fn inline_function(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Operand<'d>>,
    ) -> Result<Vec<Value<'d>>> {
        let is_active = self.path.is_active;
        let first_cell = self.path.cells.len();
        self.path.cells.push(self.dag.boolean(false));
        self.declare_variable(function.result.as_ref().map_or_default(|result| self.build_zero(result.ty)))?;
        let mut frame = StackFrame {
            function,
            info,
            arguments,
            locals: Vec::new(),
            values: vec![None; function.expressions.len()],
            return_cells: first_cell..self.path.cells.len(),
            broken: Path::unreachable(self.dag),
            continued: Path::unreachable(self.dag),
            returned: Path::unreachable(self.dag),
        };
        for (_, local) in function.local_variables.iter() {
            let initial = match local.init {
                Some(init) => self.get_scalars(&mut frame, init)?,
                None => self.build_zero(local.ty),
            };
            frame.locals.push(self.declare_variable(initial)?);
        }
        self.run_block(&mut frame, &function.body)?;
        self.path.merge(frame.returned);
        self.path.is_active = is_active;
        let results = self.path.cells[frame.return_cells][1..].to_vec();
        self.path.cells.truncate(first_cell);
        Ok(results)
    }

    fn run_block(&mut self, frame: &mut StackFrame<'a, 'd>, block: &'a Block) -> Result<()> {
        for statement in block {
            if self.path.is_unreachable() {
                break;
            }
            stacker::maybe_grow(1 << 20, 16 << 20, || self.run_statement(frame, statement))?;
            self.check_size()?;
        }
        Ok(())
    }

    fn run_statement(&mut self, frame: &mut StackFrame<'a, 'd>, statement: &'a Statement) -> Result<()> {
        match *statement {
            Statement::Emit(ref range) => {
                for expression in range.clone() {
                    frame.values[expression.index()] = Some(self.evaluate(frame, expression)?);
                }
            }
            Statement::Block(ref block) => self.run_block(frame, block)?,
            Statement::If { condition, ref accept, ref reject } => self.run_if(frame, condition, accept, reject)?,
            Statement::Switch { selector, ref cases } => self.run_switch(frame, selector, cases)?,
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.run_loop(frame, body, continuing, break_if)?
            }
            Statement::Break => frame.broken.merge(self.path.take()),
            Statement::Continue => frame.continued.merge(self.path.take()),
            Statement::Return { value } => {
                let results = value.map(|value| self.get_scalars(frame, value)).transpose()?.unwrap_or_default();
                self.path.cells[frame.return_cells.clone()]
                    .copy_from_slice(&[vec![self.dag.boolean(true)], results].concat());
                frame.returned.merge(self.path.take());
            }
            // A workgroup's invocations run in lockstep.
            Statement::ControlBarrier(_) | Statement::MemoryBarrier(_) => {}
            Statement::Store { pointer, value } => {
                let pointer = self.get_pointer(frame, pointer)?;
                let scalars = self.get_scalars(frame, value)?;
                self.store(&pointer, &scalars);
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let pointer = self.get_pointer(frame, pointer)?;
                frame.values[result.index()] =
                    Some(Operand::Scalars(self.load(&pointer, self.get_type(frame, result))));
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let comparand = match fun {
                    AtomicFunction::Exchange { compare: Some(compare) } => Some(self.get_scalars(frame, compare)?[0]),
                    _ => None,
                };
                let pointer = self.get_pointer(frame, pointer)?;
                let is_unsigned = is_unsigned(self.get_type(frame, value));
                let value = self.get_scalars(frame, value)?[0];
                frame.set_result(result, self.update_atomically(&pointer, fun, value, comparand, is_unsigned));
            }
            Statement::Call { function, ref arguments, result } => {
                let arguments =
                    arguments.iter().map(|&argument| self.get_operand(frame, argument)).collect::<Result<_>>()?;
                frame.set_result(result, self.call_function(function, arguments)?);
            }
            _ => return Err(unsupported_error(statement)),
        }
        Ok(())
    }

    fn run_if(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        condition: Handle<Expression>,
        accept: &'a Block,
        reject: &'a Block,
    ) -> Result<()> {
        let condition = self.get_scalars(frame, condition)?[0];
        let entry = self.path.take();
        let mut has_exit = false;
        let mut run_arm = |condition, block| {
            self.path = entry.filter(condition);
            let is_active = self.path.is_active;
            self.run_block(frame, block)?;
            has_exit |= self.path.is_active != is_active;
            Ok::<_, crate::Error>(self.path.take())
        };
        let accepted = run_arm(condition, accept)?;
        self.path = run_arm(!condition, reject)?;
        self.path.merge_by(condition, accepted);
        if !has_exit {
            self.path.is_active = entry.is_active;
        }
        Ok(())
    }

    fn run_switch(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        selector: Handle<Expression>,
        cases: &'a [SwitchCase],
    ) -> Result<()> {
        let selector = self.get_scalars(frame, selector)?[0];
        let build_match = |case: &SwitchCase| match case.value {
            SwitchValue::I32(value) => Some(selector.equals(value)),
            SwitchValue::U32(value) => Some(selector.equals(value as i32)),
            SwitchValue::Default => None,
        };
        let is_default =
            cases.iter().filter_map(build_match).fold(self.dag.boolean(true), |all, is_match| all & !is_match);
        let entry = self.path.take();
        let outer_broken = frame.broken.take();
        for case in cases {
            self.path.merge(entry.filter(build_match(case).unwrap_or(is_default)));
            self.run_block(frame, &case.body)?;
            if !case.fall_through {
                frame.broken.merge(self.path.take());
            }
        }
        self.path.merge(replace(&mut frame.broken, outer_broken));
        Ok(())
    }

    /// An invocation that does not reach the loop runs one iteration, whose results it ignores.
    fn run_loop(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        body: &'a Block,
        continuing: &'a Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let mut written_cells = BTreeSet::new();
        [body, continuing]
            .into_iter()
            .try_for_each(|block| self.find_written_cells(frame, block, &mut written_cells))?;
        let read_state = |this: &Self| -> Vec<_> {
            let cells = written_cells.iter().map(|&cell| this.path.cells[cell]);
            cells.chain(this.last_effect).collect()
        };
        let entry = self.path.clone();
        let write_state = |this: &mut Self, state: &[Value<'d>]| {
            this.path = entry.clone();
            written_cells.iter().zip(state).for_each(|(&cell, &value)| this.path.cells[cell] = value);
            this.last_effect = state.get(written_cells.len()).copied();
        };
        let outer_paths = [frame.broken.take(), frame.continued.take(), frame.returned.take()];
        self.loop_depth += 1;
        let results = self.dag.build_loop(&read_state(self), |carried| {
            write_state(self, carried);
            self.run_block(frame, body)?;
            self.path.merge(frame.continued.take());
            self.run_block(frame, continuing)?;
            let mut repeats = self.path.is_active;
            if let Some(condition) = break_if.filter(|_| !self.path.is_unreachable()) {
                repeats = repeats & !self.get_scalars(frame, condition)?[0];
            }
            frame.broken.merge(frame.returned.take());
            self.path.merge(frame.broken.take());
            Ok::<_, crate::Error>((read_state(self), repeats))
        })?;
        self.loop_depth -= 1;
        write_state(self, &results);
        [frame.broken, frame.continued, frame.returned] = outer_paths;
        let has_returned = self.path.cells[frame.return_cells.start];
        frame.returned.merge(self.path.filter(has_returned));
        self.path.is_active = self.path.is_active & !has_returned;
        Ok(())
    }

    /// Adds the cells that a block may write to `cells`.
    fn find_written_cells(
        &mut self,
        frame: &mut StackFrame<'a, 'd>,
        block: &Block,
        cells: &mut BTreeSet<usize>,
    ) -> Result<()> {
        for statement in block {
            let mut inner_blocks = Vec::new();
            let mut operands = &[][..];
            match statement {
                Statement::Block(inner) => inner_blocks.push(inner),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => inner_blocks.extend([first, second]),
                Statement::Switch { cases, .. } => inner_blocks.extend(cases.iter().map(|case| &case.body)),
                Statement::Return { .. } => cells.extend(frame.return_cells.clone()),
                Statement::Store { pointer, .. } => operands = std::slice::from_ref(pointer),
                Statement::Call { arguments, .. } => {
                    cells.extend(0..self.global_cell_count);
                    operands = arguments;
                }
                _ => {}
            }
            inner_blocks.into_iter().try_for_each(|inner| self.find_written_cells(frame, inner, cells))?;
            for mut variable in operands.iter().copied() {
                while let Expression::Access { base, .. } | Expression::AccessIndex { base, .. } =
                    frame.function.expressions[variable]
                {
                    variable = base;
                }
                let ty = self.get_type(frame, variable);
                if ty.pointer_space().is_some_and(|space| space != naga::AddressSpace::WorkGroup) {
                    cells.extend(self.get_pointer(frame, variable)?.possible_cells(self.list_scalar_types(ty).len()));
                }
            }
        }
        Ok(())
    }
}

impl<'d> StackFrame<'_, 'd> {
    fn set_result(&mut self, result: Option<Handle<Expression>>, scalars: Vec<Value<'d>>) {
        if let Some(result) = result {
            self.values[result.index()] = Some(Operand::Scalars(scalars));
        }
    }
}
