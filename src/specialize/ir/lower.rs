//! Translates a function's instructions into Naga statements.

use naga::{AtomicFunction, BinaryOperator, Function, Handle, Statement, TypeInner};
use smallvec::SmallVec;

use super::ModuleBuilder;
use super::function::{Expr, FunctionBuilder};
use crate::expr::{self, Immediate, Instruction, Op, Shape, Signature, Type, status};

/// The maximum number of slots in a uniform block that is loaded whole. A larger one would need too many registers.
const MAX_LOADED_SLOTS: usize = 32;

/// The body of a function.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub signature: &'a Signature,
    pub function: &'a expr::Function,
    /// If set, the body does nothing unless its first two arguments are within `0..extent`.
    pub extent: Option<[Instruction; 2]>,
}

impl ModuleBuilder {
    pub(super) fn define_function(&mut self, name: &str, body: Body) -> Handle<Function> {
        let mut builder = FunctionBuilder::new(self, name, body.signature);
        let result = builder.add_body(body);
        builder.finish(result)
    }
}

impl FunctionBuilder<'_> {
    /// Adds a body's statements, and returns its result.
    pub fn add_body(&mut self, Body { signature, function, extent }: Body) -> Option<Expr> {
        // A member of a loaded block is one expression for Naga, whereas a separate load is two.
        let instructions = function.instructions.iter().chain(extent.iter().flatten());
        let uniform_count = instructions.filter(|instruction| instruction.op == Op::Uniform).count();
        let loads_block = (1..=MAX_LOADED_SLOTS.min(2 * uniform_count)).contains(&self.module.uniform_slot_count);
        let loaded_block = loads_block.then(|| {
            let pointer = self.uniform_block_pointer();
            self.load(pointer)
        });
        let locations = Vec::with_capacity(function.instructions.len());
        let mut translator = Translator { builder: self, signature, function, loaded_block, locations };
        let is_inside = extent.map(|extent| translator.test_extent(extent));
        is_inside.inspect(|_| translator.builder.open_block());
        translator.translate_instructions();
        let results: SmallVec<Expr, 4> = function.results.iter().map(|&result| translator.read(result)).collect();
        is_inside.inspect(|&is_inside| self.close_if(is_inside));
        signature.result.map(|shape| self.compose(shape.ty, &results))
    }
}

/// Where an instruction's result is held.
#[derive(Clone, Copy)]
enum Location {
    None,
    Expression(Expr),
    /// In the variable with this pointer, since it is used after the end of the block that computes it.
    Variable(Expr),
}

struct Translator<'a, 'm> {
    builder: &'a mut FunctionBuilder<'m>,
    signature: &'a Signature,
    function: &'a expr::Function,
    /// The uniform block, if it has been loaded whole.
    loaded_block: Option<Expr>,
    /// By instruction.
    locations: Vec<Location>,
}

/// For each instruction, whether its result is used after the end of the branch that contains it.
fn find_escaping_values(function: &expr::Function) -> Vec<bool> {
    let mut branch_ends = vec![usize::MAX];
    let mut visible_until = Vec::with_capacity(function.instructions.len());
    let mut escapes = vec![false; function.instructions.len()];
    for (index, instruction) in function.instructions.iter().enumerate() {
        for &operand in instruction.operands() {
            escapes[operand as usize] |= index > visible_until[operand as usize];
        }
        visible_until.push(branch_ends[branch_ends.len() - 1]);
        match instruction.op {
            Op::If => branch_ends.push(instruction.index()),
            Op::End => drop(branch_ends.pop()),
            _ => {}
        }
    }
    escapes
}

impl Translator<'_, '_> {
    /// The result of the instruction with this index.
    fn read(&mut self, index: u32) -> Expr {
        match self.locations[index as usize] {
            Location::Expression(value) => value,
            Location::Variable(pointer) => self.builder.load(pointer),
            Location::None => unreachable!("instruction {index} has no result"),
        }
    }

    /// The value of an `Op::Const` or an `Op::Uniform`.
    fn read_external(&mut self, instruction: &Instruction) -> Expr {
        let builder = &mut self.builder;
        if instruction.op == Op::Const {
            return builder.number(instruction.ty, instruction.number());
        }
        let slot = instruction.index() as u32;
        let value = match self.loaded_block {
            Some(block) => builder.member(block, slot),
            None => {
                let block = builder.uniform_block_pointer();
                let pointer = builder.member(block, slot);
                builder.load(pointer)
            }
        };
        if instruction.ty == Type::Bool { builder.is_nonzero(value) } else { value }
    }

    /// The comparison is unsigned, since a user's template may pass a negative position.
    fn test_extent(&mut self, extent: [Instruction; 2]) -> Expr {
        let [x_is_inside, y_is_inside] = [0, 1].map(|axis| {
            let coordinate = self.builder.scalar_argument(self.signature, axis);
            let length = self.read_external(&extent[axis]);
            let [coordinate, length] = [coordinate, length].map(|number| self.builder.as_unsigned(number));
            self.builder.binary(BinaryOperator::Less, coordinate, length)
        });
        self.builder.binary(BinaryOperator::LogicalAnd, x_is_inside, y_is_inside)
    }

    fn translate_instructions(&mut self) {
        let mut conditions = Vec::new();
        for (instruction, escapes) in self.function.instructions.iter().zip(find_escaping_values(self.function)) {
            let operands: SmallVec<Expr, 3> = instruction.operands().iter().map(|&index| self.read(index)).collect();
            let location = match self.translate(instruction, &operands, &mut conditions) {
                Some(pointer) if matches!(instruction.op, Op::PushArgument | Op::Call) => Location::Variable(pointer),
                Some(value) if escapes && instruction.op != Op::Variable => {
                    Location::Variable(self.builder.spill(Shape::scalar(instruction.ty), value))
                }
                Some(value) => Location::Expression(value),
                None => Location::None,
            };
            self.locations.push(location);
        }
    }

    /// `conditions` holds the condition of each open branch.
    fn translate(&mut self, instruction: &Instruction, operands: &[Expr], conditions: &mut Vec<Expr>) -> Option<Expr> {
        let builder = &mut self.builder;
        let operand = |index: usize| self.function.instructions[instruction.args[index] as usize];
        match (instruction.op, operands) {
            (Op::Const | Op::Uniform, _) => return Some(self.read_external(instruction)),
            (Op::Argument, _) => return Some(builder.scalar_argument(self.signature, instruction.index())),
            (Op::Aborted, _) => return Some(builder.is_aborted(instruction.index())),
            (Op::Variable | Op::PushArgument, &[value, ..]) => {
                return Some(builder.spill(Shape::scalar(instruction.ty), value));
            }
            (Op::Call, _) => return Some(self.translate_call(instruction)),
            (Op::Component, &[vector]) => return Some(builder.member(vector, instruction.index() as u32)),
            (Op::Read, &[pointer]) => return Some(builder.load(pointer)),
            (Op::Load, &[index]) => return Some(builder.load_word(instruction.index(), index)),
            (Op::Report, &[value, bits]) => {
                let Immediate::Status { descriptor, word } = instruction.immediate else { unreachable!() };
                let word = builder.int(word as i32);
                builder.report_status(descriptor as usize, word, bits);
                return Some(value);
            }
            (Op::Store, &[index, word, condition]) => {
                let condition = (operand(2).op != Op::Const).then_some(condition);
                builder.store_word(instruction.index(), index, word, condition);
            }
            (Op::Assign, &[pointer, value]) => builder.store(pointer, value),
            (Op::If, &[condition]) => {
                conditions.push(condition);
                builder.open_block();
            }
            (Op::End, _) => builder.close_if(conditions.pop().expect("a branch is open")),
            (Op::Loop, _) => builder.open_block(),
            (Op::Repeat, &[condition]) => builder.close_loop(condition),
            (op, _) => return Some(builder.primitive(op, operand(op.arity() - 1).ty, operands)),
        }
        None
    }

    /// Calls a function of a user's module, and returns a pointer to its result. The arguments and the result are held
    /// in variables, which any block can read.
    fn translate_call(&mut self, call: &Instruction) -> Expr {
        let mut list = call.args[0];
        let mut scalars = Vec::new();
        while let Instruction { op: Op::PushArgument, args: [_, rest, _], .. } =
            self.function.instructions[list as usize]
        {
            scalars.push(self.read(list));
            list = rest;
        }
        scalars.reverse();

        let builder = &mut self.builder;
        let (callee, signature) = builder.module.callees[call.index()].clone();
        let mut scalars = scalars.as_slice();
        let mut arguments = Vec::new();
        for (index, &shape) in signature.arguments.iter().enumerate() {
            let components = scalars.split_off(..shape.components).expect("the call matches the signature");
            let value = builder.compose(shape.ty, components);
            let module = &builder.module.module;
            let is_pointer =
                matches!(module.types[module.functions[callee].arguments[index].ty].inner, TypeInner::Pointer { .. });
            arguments.push(if is_pointer { builder.spill(shape, value) } else { value });
        }
        let result = builder.call(callee, &arguments);
        builder.spill(signature.result.expect("a callee has a result"), result)
    }
}

/// Access to a kernel's arguments, uniforms and buffers.
impl FunctionBuilder<'_> {
    fn scalar_argument(&mut self, signature: &Signature, scalar_index: usize) -> Expr {
        let shapes = signature.arguments.iter().enumerate();
        let mut scalars =
            shapes.flat_map(|(index, &shape)| (0..shape.components).map(move |component| (index, shape, component)));
        let (index, shape, component) = scalars.nth(scalar_index).expect("the function matches the signature");
        let argument = self.argument(index);
        if shape.components == 1 { argument } else { self.member(argument, component as u32) }
    }

    pub fn is_nonzero(&mut self, word: Expr) -> Expr {
        let zero = self.int(0);
        self.binary(BinaryOperator::NotEqual, word, zero)
    }

    fn uniform_block_pointer(&mut self) -> Expr {
        self.global(self.module.uniform_block.expect("the kernel has uniforms"))
    }

    fn word_pointer(&mut self, descriptor: usize, index: Expr) -> Expr {
        let buffer = self.global(self.module.buffers[descriptor]);
        self.element(buffer, index)
    }

    pub fn load_word(&mut self, descriptor: usize, index: Expr) -> Expr {
        let pointer = self.word_pointer(descriptor, index);
        self.load(pointer)
    }

    pub fn store_word(&mut self, descriptor: usize, index: Expr, word: Expr, condition: Option<Expr>) {
        let pointer = self.word_pointer(descriptor, index);
        condition.inspect(|_| self.open_block());
        self.store(pointer, word);
        condition.inspect(|&condition| self.close_if(condition));
    }

    fn is_aborted(&mut self, status_descriptor: usize) -> Expr {
        let abort_index = self.int(0);
        let word = self.load_word(status_descriptor, abort_index);
        self.is_nonzero(word)
    }

    /// Sets bits in a status word unless they are set already. An exceeded loop limit also sets the abort word.
    pub fn report_status(&mut self, status_descriptor: usize, word_index: Expr, bits: Expr) {
        let has_bits = self.is_nonzero(bits);
        self.open_block();
        let pointer = self.word_pointer(status_descriptor, word_index);
        let old_word = self.load(pointer);
        let new_word = self.binary(BinaryOperator::InclusiveOr, old_word, bits);
        let is_changed = self.binary(BinaryOperator::NotEqual, old_word, new_word);
        self.open_block();
        let abort_index = self.int(0);
        let abort_mask = self.int(status::LOOP_LIMIT_EXCEEDED);
        let abort_pointer = self.word_pointer(status_descriptor, abort_index);
        let abort_bits = self.binary(BinaryOperator::And, bits, abort_mask);
        for (pointer, value) in [(pointer, bits), (abort_pointer, abort_bits)] {
            self.add_statement(Statement::Atomic { pointer, fun: AtomicFunction::InclusiveOr, value, result: None });
        }
        self.close_if(is_changed);
        self.close_if(has_bits);
    }
}
