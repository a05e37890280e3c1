//! Runs a function on the host, in binary64.

use std::convert::Infallible;

use super::{Function, Immediate, Op, status};
use crate::limits;

/// The number of instructions in loops between two checks for an interrupt.
const INTERRUPT_INTERVAL: usize = 1 << 16;

/// Holds the values of the function that ran last. Reusing an interpreter reuses that allocation.
#[derive(Default)]
pub(crate) struct ScalarInterpreter {
    values: Vec<f64>,
}

impl ScalarInterpreter {
    /// Runs a function that accesses no buffer. `input` supplies its inputs or arguments by index, and run-time errors
    /// set bits in `status`.
    pub fn run(&mut self, function: &Function, input: impl Fn(usize) -> f64, status: &mut [u32]) {
        let Ok(()) = self.run_interruptibly(function, input, status, || Ok::<_, Infallible>(()));
    }

    /// Like [`Self::run`], but a long loop calls `check_interrupt` regularly and stops if that fails.
    pub fn run_interruptibly<E>(
        &mut self,
        function: &Function,
        input: impl Fn(usize) -> f64,
        status: &mut [u32],
        check_interrupt: impl Fn() -> Result<(), E>,
    ) -> Result<(), E> {
        let values = &mut self.values;
        values.resize(function.instructions.len(), 0.0);
        let mut counter = 0;
        let mut repeated_count = 0;
        while let Some(instruction) = function.instructions.get(counter) {
            let operands @ [a, b, _] = instruction.args.map(|operand| values[operand as usize]);
            match (instruction.op, instruction.immediate) {
                (Op::Const | Op::Literal | Op::Size, _) => values[counter] = instruction.number(),
                (Op::Input | Op::Argument, _) => values[counter] = input(instruction.index()),
                (Op::Aborted, _) => values[counter] = 0.0,
                (Op::Report, Immediate::Status { word, .. }) => {
                    status[word as usize] |= b as u32;
                    values[counter] = a;
                }
                (Op::Variable | Op::Read, _) => values[counter] = a,
                (Op::Assign, _) => values[instruction.args[0] as usize] = b,
                (Op::If, _) if a == 0.0 => counter = instruction.index(),
                (Op::Repeat, _) if a != 0.0 && repeated_count < limits::HOST_LOOP_STEPS => {
                    let body_length = counter - instruction.index();
                    repeated_count += body_length;
                    if repeated_count % INTERRUPT_INTERVAL < body_length {
                        check_interrupt()?;
                    }
                    counter = instruction.index();
                }
                (Op::Repeat, _) if a != 0.0 => {
                    status.iter_mut().take(1).for_each(|word| *word |= status::LOOP_LIMIT_EXCEEDED as u32);
                }
                (Op::If | Op::End | Op::Loop | Op::Repeat, _) => {}
                (op, _) => values[counter] = instruction.ty.round_to(op.evaluate(operands)),
            }
            counter += 1;
        }
        Ok(())
    }

    /// One result of the function that ran last.
    pub fn result(&self, function: &Function, index: usize) -> f64 {
        self.values[function.results[index] as usize]
    }

    /// That result as a device stores it.
    pub fn result_bits(&self, function: &Function, index: usize) -> u64 {
        function.instructions[function.results[index] as usize].ty.encode_bits(self.result(function, index))
    }
}
