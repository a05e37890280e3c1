//! Reduces a function to the operations that vector hardware has.
//!
//! Library functions are inlined. A loop runs until its last lane leaves it, so assignments apply only to the lanes that
//! are active. Reports accumulate in variables, which become extra results.

use super::math::find_definition;
use crate::expr::status::LOOP_LIMIT_EXCEEDED;
use crate::expr::{Function, Immediate, Instruction, Op, Type};
use crate::limits;

/// The iterations of all loops in one lane, which may be a template's invocation for four samples. A formula's loops
/// have their own limit, so this one ends those of shader code and of damaged bundles.
const MAX_ITERATIONS: u32 = 4 * limits::LOOP_TURNS;

/// Returns the expanded function, and the status word of each result that was added.
pub(super) fn expand_function(function: &Function) -> (Function, Vec<usize>) {
    let mut expander = Expander::default();
    for instruction in &function.instructions {
        if let Immediate::Status { word, .. } = instruction.immediate
            && expander.status_variables.iter().all(|entry| entry.0 != word)
        {
            let zero = expander.push_constant(Type::I32, 0.0);
            let variable = expander.push(Op::Variable, Type::I32, &[zero]);
            expander.status_variables.push((word, variable));
        }
    }
    if function.instructions.iter().any(|instruction| instruction.op == Op::Loop) {
        let limit = expander.push_constant(Type::I32, MAX_ITERATIONS.into());
        expander.remaining_iterations = Some(expander.push(Op::Variable, Type::I32, &[limit]));
    }
    let mut results = expander.append(function, None);
    let (mut words, variables): (Vec<_>, Vec<_>) = std::mem::take(&mut expander.status_variables).into_iter().unzip();
    results.extend(variables.into_iter().map(|variable| expander.push(Op::Read, Type::I32, &[variable])));
    if let Some(variable) = expander.remaining_iterations {
        let remaining = expander.push(Op::Read, Type::I32, &[variable]);
        let [zero, bits] = [0, LOOP_LIMIT_EXCEEDED].map(|number| expander.push_constant(Type::I32, number.into()));
        let is_exceeded = expander.push(Op::Lt, Type::Bool, &[remaining, zero]);
        results.push(expander.push(Op::Select, Type::I32, &[is_exceeded, bits, zero]));
        words.push(0);
    }
    (Function { instructions: expander.instructions, results }, words.into_iter().map(|word| word as usize).collect())
}

/// An open `If` or `Loop`.
#[derive(Clone, Copy)]
struct Block {
    start: u32,
    /// The condition of an `If`, or the variable that holds a loop's active lanes.
    mask: u32,
}

#[derive(Default)]
struct Expander {
    instructions: Vec<Instruction>,
    open_blocks: Vec<Block>,
    status_variables: Vec<(u32, u32)>,
    /// The variable that counts down from [`MAX_ITERATIONS`], if the function has a loop.
    remaining_iterations: Option<u32>,
}

impl Expander {
    fn push_instruction(&mut self, instruction: Instruction) -> u32 {
        self.instructions.push(instruction);
        self.instructions.len() as u32 - 1
    }

    fn push(&mut self, op: Op, ty: Type, operands: &[u32]) -> u32 {
        self.push_instruction(Instruction::new(op, ty, operands, Immediate::None))
    }

    fn push_constant(&mut self, ty: Type, value: f64) -> u32 {
        self.push_instruction(Instruction::new(Op::Const, ty, &[], Immediate::Number { bits: value.to_bits(), tag: 0 }))
    }

    /// The lanes that would execute the next instruction if each ran alone.
    fn push_active_mask(&mut self) -> u32 {
        let mut active = None;
        for index in (0..self.open_blocks.len()).rev() {
            let Block { start, mask } = self.open_blocks[index];
            let is_loop = self.instructions[start as usize].op == Op::Loop;
            let mask = if is_loop { self.push(Op::Read, Type::Bool, &[mask]) } else { mask };
            active = Some(active.map_or(mask, |inner| self.push(Op::And, Type::Bool, &[inner, mask])));
            // A loop's mask includes those of the blocks around it.
            if is_loop {
                break;
            }
        }
        active.unwrap_or_else(|| self.push_constant(Type::Bool, 1.0))
    }

    /// Appends a function and returns its results. If it is being inlined, `arguments` replace its own.
    fn append(&mut self, function: &Function, arguments: Option<&[u32]>) -> Vec<u32> {
        let mut indices = Vec::with_capacity(function.instructions.len());
        for mut instruction in function.instructions.iter().copied() {
            instruction.args[..instruction.op.arity()].iter_mut().for_each(|index| *index = indices[*index as usize]);
            indices.push(match arguments {
                Some(arguments) if instruction.op == Op::Argument => arguments[instruction.index()],
                None if instruction.op == Op::Repeat => {
                    instruction.args[0] = self.count_iteration(instruction.args[0]);
                    self.append_instruction(instruction)
                }
                _ => self.append_instruction(instruction),
            });
        }
        function.results.iter().map(|&index| indices[index as usize]).collect()
    }

    /// Returns whether a loop repeats: if its condition holds and the lane has iterations left.
    fn count_iteration(&mut self, condition: u32) -> u32 {
        let variable = self.remaining_iterations.expect("the function has a loop");
        let active = self.push_active_mask();
        let repeats = self.push(Op::And, Type::Bool, &[active, condition]);
        let decrement = self.push(Op::ToI32, Type::I32, &[repeats]);
        let earlier = self.push(Op::Read, Type::I32, &[variable]);
        let remaining = self.push(Op::Sub, Type::I32, &[earlier, decrement]);
        self.push(Op::Assign, Type::I32, &[variable, remaining]);
        let zero = self.push_constant(Type::I32, 0.0);
        let is_within_limit = self.push(Op::Le, Type::Bool, &[zero, remaining]);
        self.push(Op::And, Type::Bool, &[condition, is_within_limit])
    }

    fn append_instruction(&mut self, instruction: Instruction) -> u32 {
        let Instruction { op, ty, args: [a, b, c], immediate } = instruction;
        match (op, immediate) {
            // The runner stops between calls instead.
            (Op::Aborted, _) => self.push_constant(Type::Bool, 0.0),
            (Op::Report, Immediate::Status { word, .. }) => {
                let entry = self.status_variables.iter().find(|entry| entry.0 == word);
                let variable = entry.expect("each word has a variable").1;
                let active = self.push_active_mask();
                let earlier = self.push(Op::Read, Type::I32, &[variable]);
                let combined = self.push(Op::Or, Type::I32, &[earlier, b]);
                self.push_masked_assignment(variable, combined, active);
                a
            }
            (Op::Store, _) => {
                let active = self.push_active_mask();
                let no_address = self.push_constant(Type::I32, -1.0);
                let address = self.push(Op::Select, Type::I32, &[active, a, no_address]);
                self.push_instruction(Instruction { args: [address, b, c], ..instruction })
            }
            (Op::If, _) => self.open_block(instruction, a),
            (Op::Loop, _) => {
                let active = self.push_active_mask();
                let variable = self.push(Op::Variable, Type::Bool, &[active]);
                self.open_block(instruction, variable)
            }
            (Op::End, _) => {
                let start = self.open_blocks.pop().expect("a branch is open").start;
                self.instructions[start as usize].immediate = Immediate::Index(self.instructions.len() as u32);
                self.push_instruction(instruction)
            }
            (Op::Assign, _) => {
                let active = self.push_active_mask();
                self.push_masked_assignment(a, b, active)
            }
            (Op::Repeat, _) => {
                let active = self.push_active_mask();
                let Block { start, mask } = self.open_blocks.pop().expect("a loop is open");
                let continuing = self.push(Op::And, Type::Bool, &[active, a]);
                self.push(Op::Assign, Type::Bool, &[mask, continuing]);
                self.push_instruction(Instruction::new(op, ty, &[continuing], Immediate::Index(start)))
            }
            _ => match find_definition(op, ty) {
                Some(definition) => self.append(definition, Some(instruction.operands()))[0],
                None => self.push_instruction(instruction),
            },
        }
    }

    fn open_block(&mut self, instruction: Instruction, mask: u32) -> u32 {
        let start = self.push_instruction(instruction);
        self.open_blocks.push(Block { start, mask });
        start
    }

    fn push_masked_assignment(&mut self, variable: u32, value: u32, mask: u32) -> u32 {
        let ty = self.instructions[variable as usize].ty;
        let earlier = self.push(Op::Read, ty, &[variable]);
        let merged = self.push(Op::Select, ty, &[mask, value, earlier]);
        self.push(Op::Assign, ty, &[variable, merged])
    }
}
