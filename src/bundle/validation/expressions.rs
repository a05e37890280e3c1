//! Validates a program's expressions: each node's operands, types and immediate, and the scope of each loop variable.

use smallvec::SmallVec;

use super::{Result, require};
use crate::expr::{Bounds, Dependencies, Expression, Immediate, Instruction, Op, Type, ValueId};
use crate::plan::{Layout, Program, View};

/// The depth and the index of each loop whose variables a node reads, apart from the loops inside it.
type OpenLoops = SmallVec<(u32, usize), 2>;

/// Returns whether each node is a number outside every loop, which a pass may refer to. The views must be valid.
pub(super) fn validate_expressions(program: &Program) -> Result<Vec<bool>> {
    let expressions = &program.expressions;
    for definition in &expressions.loops {
        let has_valid_parts = definition.parts.len() % 2 == 1
            && definition.parts.iter().all(|&part| (part as usize) < expressions.nodes.len());
        require(has_valid_parts && definition.depth < Dependencies::MAX_LOOP_NESTING, "a loop is invalid")?;
    }
    let mut is_closed = vec![false; expressions.loops.len()];
    let mut open_loops: Vec<OpenLoops> = Vec::with_capacity(expressions.nodes.len());
    for (id, &Expression { instruction, bounds }) in (0..).zip(&expressions.nodes) {
        let (operands, unused) = instruction.args.split_at(instruction.op.arity());
        let has_operands = operands.iter().all(|&operand| operand < id) && unused.iter().all(|&operand| operand == 0);
        require(has_operands, "an operand does not precede its expression")?;
        require(is_well_typed(program, instruction), "an expression has an invalid operation, type or index")?;
        require(has_valid_bounds(instruction, bounds), "an expression has invalid bounds")?;

        let list_open_loops =
            |ids: &[ValueId]| OpenLoops::from_iter(ids.iter().flat_map(|&id| open_loops[id as usize].clone()));
        let mut open = list_open_loops(operands);
        if let Immediate::Carried { loop_index, .. } = instruction.immediate {
            open.push((expressions.loops[loop_index as usize].depth, loop_index as usize));
        } else if instruction.op == Op::Loop {
            let index = instruction.index();
            let definition = &expressions.loops[index];
            let is_first = !std::mem::replace(&mut is_closed[index], true);
            require(is_first && definition.parts.iter().all(|&part| part < id), "a loop does not follow its parts")?;
            let (initial, iteration) = definition.parts.split_at(definition.parts.len() / 2);
            open = list_open_loops(iteration);
            open.retain(|&entry| entry.1 != index);
            open.extend(list_open_loops(initial));
            require(
                open.iter().all(|entry| entry.0 < definition.depth),
                "a loop reads a variable that is out of scope",
            )?;
        }
        open.sort_unstable();
        open.dedup();
        require(
            open.is_sorted_by(|outer, inner| outer.0 < inner.0),
            "an expression is in two loops that are not nested",
        )?;
        open_loops.push(open);
    }
    Ok((0..).zip(open_loops).map(|(id, open)| open.is_empty() && get_number_type(program, id).is_some()).collect())
}

fn get_instruction(program: &Program, id: ValueId) -> Instruction {
    program.expressions.nodes[id as usize].instruction
}

/// The type of a node, unless it is a loop or a list of arguments.
fn get_number_type(program: &Program, id: ValueId) -> Option<Type> {
    let instruction = get_instruction(program, id);
    (!matches!(instruction.op, Op::Loop | Op::PushArgument)).then_some(instruction.ty)
}

/// The type of a valid view's values.
pub(super) fn get_view_type(program: &Program, view: View) -> Option<Type> {
    match (view, &program.buffers[view.buffer()].layout) {
        (View::Component { field, .. }, _) => Some(field.ty()),
        (View::Table { index, .. }, Layout::Tables { types, .. }) => types.get(index).copied(),
        (View::Table { .. }, Layout::Plane { .. }) => None,
    }
}

fn is_well_typed(program: &Program, instruction: Instruction) -> bool {
    use Immediate::{Carried, Channel, Index, Limited, Number, Status};
    let Instruction { op, ty, args, immediate } = instruction;
    let get_type = |id: &ValueId| get_number_type(program, *id);
    let is_of_type = |id: &ValueId, ty| get_type(id) == Some(ty);
    let is_position = || args[..2].iter().all(|id| is_of_type(id, Type::I32));
    let get_parts = |index: u32| program.expressions.loops.get(index as usize).map(|definition| &definition.parts);
    let has_variable = |loop_index: u32, index: u32| {
        let initial = get_parts(loop_index).and_then(|parts| parts[..parts.len() / 2].get(index as usize));
        initial.is_some_and(|id| is_of_type(id, ty))
    };
    let first_operand = get_instruction(program, args[0]);
    match (op, immediate) {
        (Op::Const | Op::Literal | Op::Size, Number { bits, .. }) => {
            let number = f64::from_bits(bits);
            let is_representable = ty.round_to(number) == number || (number.is_nan() && ty.is_float());
            is_representable && (ty != Type::Bool || number == 0.0 || number == 1.0)
        }
        (Op::Input, Index(index)) => ty == Type::F64 && (index as usize) < program.inputs.len(),
        (Op::Position, Index(axis)) | (Op::TableIndex, Limited { index: axis, .. }) => ty == Type::I32 && axis < 2,
        (Op::Argument, Index(index) | Limited { index, .. }) => index <= u16::MAX.into(),
        (Op::Aborted, Immediate::None) => ty == Type::Bool,
        (Op::Sample, Immediate::View { index, .. }) => {
            is_position()
                && program.views.get(index as usize).is_some_and(|&view| get_view_type(program, view) == Some(ty))
        }
        (Op::Channel, Channel { .. }) => is_position(),
        (Op::Report, Status { word, .. }) => {
            is_of_type(&args[0], ty) && is_of_type(&args[1], Type::I32) && (word as usize) < program.status_word_count()
        }
        (Op::Carried, Carried { loop_index, index }) => has_variable(loop_index, index),
        (Op::Loop, Index(index)) => get_parts(index).is_some_and(|parts| {
            let (initial, iteration) = parts.split_at(parts.len() / 2);
            let types = initial.iter().map(get_type).chain([Some(Type::Bool)]);
            types.zip(iteration).all(|(ty, id)| ty.is_some() && ty == get_type(id))
        }),
        (Op::LoopResult, Index(index)) => {
            first_operand.op == Op::Loop && has_variable(first_operand.index() as u32, index)
        }
        (Op::PushArgument, Immediate::None) => is_of_type(&args[0], ty),
        (Op::Call, Index(index)) => (index as usize) < program.callees.len(),
        (Op::Component, Index(_)) => first_operand.op == Op::Call && first_operand.ty == ty,
        (_, Immediate::None) => op.signature().is_some_and(|signature| {
            let (condition, operands) = instruction.operands().split_at(usize::from(op == Op::Select));
            get_type(&operands[0]).is_some_and(|operand_type| {
                signature.operand_types.contains(&operand_type)
                    && ty == signature.result_type.unwrap_or(operand_type)
                    && operands.iter().all(|id| is_of_type(id, operand_type))
                    && condition.iter().all(|id| is_of_type(id, Type::Bool))
            })
        }),
        _ => false,
    }
}

/// Bounds that are valid but wrong change the samples, like a wrong constant.
fn has_valid_bounds(instruction: Instruction, bounds: Bounds) -> bool {
    let of_type = Bounds::of_type(instruction.ty);
    [of_type.min, bounds.min, bounds.max, of_type.max].is_sorted()
}
