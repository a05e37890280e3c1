//! Fills the holes of the interpreter's template from the table of primitive operations.

use naga::{AddressSpace, Block, Expression, Function, Handle, Statement, SwitchCase, SwitchValue};
use smallvec::SmallVec;

use super::ModuleBuilder;
use super::function::{Expr, FunctionBuilder};
use crate::expr::{Op, Shape, Type};
use crate::specialize::{Access, Kernel};
use crate::templates::{Hole, interpreter};

/// Each opcode of a primitive operation, with that operation and the type of its last operand.
pub(crate) fn primitive_opcodes() -> impl Iterator<Item = (i32, (Op, Type))> {
    let with_types =
        |&op: &Op| op.signature().into_iter().flat_map(|signature| signature.operand_types).map(move |&ty| (op, ty));
    (interpreter::REPEAT + 1..).zip(Op::PRIMITIVES.iter().flat_map(with_types))
}

impl ModuleBuilder {
    /// Adds the function for one of the interpreter's holes. `kernel` has the interpreter's bindings.
    pub(super) fn define_interpreter_hole(
        &mut self,
        id: interpreter::Hole,
        hole: &Hole,
        kernel: &Kernel,
    ) -> Handle<Function> {
        let mut builder = FunctionBuilder::new(self, &hole.name, &hole.signature);
        let arguments: Vec<_> = (0..hole.signature.arguments.len()).map(|index| builder.argument(index)).collect();
        let descriptors_with = |access| {
            let matching = kernel.descriptors().enumerate().filter(move |&(_, other)| other == access);
            matching.map(|(descriptor, _)| (descriptor as i32, descriptor))
        };
        let result = match (id, &arguments[..]) {
            (interpreter::Hole::Slots, &[pair_index]) => {
                let pair = Shape { ty: Type::I32, components: 4 };
                let pairs = builder.module.array_type(pair, Kernel::MAX_UNIFORM_SLOTS as u32 / 2, 16);
                let block = builder.module.add_binding("block", AddressSpace::Uniform, 0, pairs);
                let block = builder.add_expression(Expression::GlobalVariable(block));
                let pointer = builder.element(block, pair_index);
                Some(builder.load(pointer))
            }
            (interpreter::Hole::Apply, &[opcode, a, b, c]) => {
                let result = builder.add_result_variable(hole);
                // The switch has two levels, since lavapipe nests the cases of a switch and drops those past 80.
                let opcodes: Vec<_> = primitive_opcodes().collect();
                let groups = opcodes.chunk_by(|a, b| a.0 >> 3 == b.0 >> 3).map(|group| (group[0].0 >> 3, group));
                let shift = builder.int(3);
                let group_index = builder.primitive(Op::Sar, Type::I32, &[opcode, shift]);
                builder.add_switch(group_index, groups, |builder, group| {
                    builder.add_switch(opcode, group.iter().copied(), |builder, (op, operand_type)| {
                        let rows =
                            [0, 2].map(|first_word| builder.apply_to_words(op, operand_type, [a, b, c], first_word));
                        let value = builder.compose(Type::I32, rows.as_flattened());
                        builder.store(result, value);
                    });
                });
                Some(builder.load(result))
            }
            (interpreter::Hole::Load, &[buffer, index]) => {
                let result = builder.add_result_variable(hole);
                builder.add_switch(buffer, descriptors_with(Access::Read), |builder, descriptor| {
                    let word = builder.load_word(descriptor, index);
                    builder.store(result, word);
                });
                Some(builder.load(result))
            }
            (interpreter::Hole::Store, &[buffer, index, word]) => {
                builder.add_switch(buffer, descriptors_with(Access::Write), |builder, descriptor| {
                    builder.store_word(descriptor, index, word, None);
                });
                None
            }
            (interpreter::Hole::Report, &[word, bits]) => {
                descriptors_with(Access::Report)
                    .for_each(|(_, descriptor)| builder.report_status(descriptor, word, bits));
                None
            }
            _ => unreachable!("`hole_{}` has unexpected arguments", hole.name),
        };
        builder.finish(result)
    }
}

impl FunctionBuilder<'_> {
    fn add_result_variable(&mut self, hole: &Hole) -> Expr {
        let ty = self.module.shape_type(hole.signature.result.expect("the hole has a result"));
        self.add_variable(ty)
    }

    /// Adds a switch with one case for each value. `add_case` adds the statements of a case.
    fn add_switch<T>(
        &mut self,
        selector: Expr,
        cases: impl Iterator<Item = (i32, T)>,
        add_case: impl Fn(&mut Self, T),
    ) {
        let build_case = |(value, item)| {
            self.open_block();
            add_case(self, item);
            SwitchCase { value: SwitchValue::I32(value), body: self.close_block(), fall_through: false }
        };
        let default = SwitchCase { value: SwitchValue::Default, body: Block::new(), fall_through: false };
        let cases = cases.map(build_case).chain([default]).collect();
        self.add_statement(Statement::Switch { selector, cases });
    }

    /// Applies a primitive operation to the two words from `first_word` of each register, and returns two words.
    fn apply_to_words(&mut self, op: Op, operand_type: Type, registers: [Expr; 3], first_word: u32) -> [Expr; 2] {
        let decode = |(index, &register): (usize, &Expr)| {
            let ty = if op == Op::Select && index == 0 { Type::Bool } else { operand_type };
            let low = self.member(register, first_word);
            match ty {
                Type::Bool => self.is_nonzero(low),
                Type::I32 => low,
                Type::F32 => self.bitcast(low, Shape::scalar(ty)),
                Type::F64 => {
                    let high = self.member(register, first_word + 1);
                    self.join(&[low, high])
                }
            }
        };
        let operands: SmallVec<Expr, 3> = registers[..op.arity()].iter().enumerate().map(decode).collect();
        let result = self.primitive(op, operand_type, &operands);
        let low = match op.signature().and_then(|signature| signature.result_type).unwrap_or(operand_type) {
            Type::Bool => self.primitive(Op::ToI32, Type::Bool, &[result]),
            Type::I32 => result,
            Type::F32 => self.bitcast(result, Shape::scalar(Type::I32)),
            Type::F64 => return [0, 1].map(|index| self.word(result, index)),
        };
        [low, self.int(0)]
    }
}
