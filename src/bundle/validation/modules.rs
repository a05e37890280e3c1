//! Validates a program's uses of users' modules against their signatures.

use std::iter::{repeat_n, successors};

use super::{Result, require};
use crate::expr::{Callee, Dag, Dependencies, Op, Signature, Value, ValueId};
use crate::plan::{Custom, Program};
use crate::templates::{Template, read_signature};

fn find_signature(Callee { module, name }: &Callee) -> Option<Signature> {
    let template = Template::of_module(module);
    let function = template.find_export(name).filter(|_| template.module.entry_points.is_empty())?;
    read_signature(&template.module, &template.module.functions[function], true).ok()
}

pub(super) fn validate_calls(program: &Program, dag: &Dag) -> Result {
    let signatures: Option<Vec<_>> = program.callees.iter().map(find_signature).collect();
    let signatures = signatures.ok_or("a module lacks a function that a formula calls")?;
    let get_signature = |call: Value| &signatures[call.instruction().index()];
    let is_valid = |value: Value| match value.op() {
        Op::Call => {
            let links =
                successors(Some(value.operand(0)), |link| link.operand_if(Op::PushArgument).map(|_| link.operand(1)));
            let mut types: Vec<_> = links.filter(|link| link.op() == Op::PushArgument).map(Value::ty).collect();
            types.reverse();
            let signature = get_signature(value);
            signature.scalar_types().eq(types) && signature.result.is_some_and(|result| result.ty == value.ty())
        }
        Op::Component => {
            get_signature(value.operand(0)).result.is_some_and(|result| value.instruction().index() < result.components)
        }
        _ => true,
    };
    require((0..dag.len() as ValueId).map(|id| dag.value(id)).all(is_valid), "a call does not match its function")
}

pub(super) fn validate_template(custom: &Custom, channel_count: usize, dag: &Dag) -> Result {
    let template = Template::of_module(&custom.module);
    let has_shape =
        template.channel_count() == Some(channel_count) && template.module.overrides.len() == custom.overrides.len();
    require(has_shape, "a pass does not match its template")?;
    for (name, results) in &custom.holes {
        let signature = &template.find_hole(name).ok_or("a template lacks a hole that a formula fills")?.signature;
        let results = dag.values(results);
        let result_types = signature.result.into_iter().flat_map(|shape| repeat_n(shape.ty, shape.components));
        let nodes = dag.post_order(&results, |value| value.depends_on(Dependencies::DEVICE));
        let mut arguments = nodes.into_iter().filter(|value| value.op() == Op::Argument);
        let is_declared =
            |argument: Value| signature.scalar_types().nth(argument.instruction().index()) == Some(argument.ty());
        let is_valid = result_types.eq(results.iter().map(|result| result.ty())) && arguments.all(is_declared);
        require(is_valid, "a formula does not match its hole")?;
    }
    Ok(())
}
