//! Users' shader code, translated to DAG nodes so that it runs in kernels like any formula.
//!
//! - Input: the Naga IR of a validated module: a function that a formula calls, or a template's entry point.
//! - Output: scalar nodes. Calls are inlined, variables become values, branches become selects, and an array access
//!   with a dynamic index selects among the elements. Only a template's workgroup memory and results remain in memory,
//!   which it accesses by [`Effect`]s.
//! - Invariants: indices are clamped and integer division is total, as in the SPIR-V that Naga writes.

mod builtins;
mod expressions;
mod memory;
mod operators;
mod statements;
mod template;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, TypeInner};

use crate::expr::{Callee, Dag, Dependencies, Op, Value, ValueId};
use crate::plan::{Pass, Program};
use crate::templates::Template;
use crate::{Error, ErrorKind, Result, limits};
pub(super) use memory::Effect;
use memory::Pointer;
use statements::Path;
pub(super) use template::{GROUP_WIDTH, translate_template};

/// The maximum number of nodes in a DAG to which shader code is added.
const MAX_NODE_COUNT: usize = 5 * limits::FORMULA_OPERATIONS;

/// The value of a Naga expression.
#[derive(Clone)]
enum Operand<'d> {
    /// The scalars of a value, in the order of its memory layout.
    Scalars(Vec<Value<'d>>),
    Pointer(Pointer<'d>),
}

/// Executes one invocation symbolically.
struct Translator<'a, 'd> {
    dag: &'d Dag,
    module: &'a Module,
    info: &'a ModuleInfo,
    overrides: &'a [i32],
    /// Present in a template.
    holes: Option<template::Holes<'a>>,
    path: Path<'d>,
    /// By global variable.
    globals: Vec<Pointer<'d>>,
    /// The number of cells that private global variables occupy, from 0.
    global_cell_count: usize,
    workgroup_cell_count: usize,
    /// The number of loops around the code that is being translated.
    loop_depth: usize,
    /// The result of the last effect, if effects run in lockstep. Each takes it as an operand, which orders them.
    last_effect: Option<Value<'d>>,
    /// What each `Op::Store` does.
    effects: Vec<Effect>,
    /// Otherwise, the address and the value of each [`Effect::WriteResult`].
    deferred_writes: Vec<Value<'d>>,
    /// Whether there is an effect that cannot be deferred until the invocation ends.
    needs_lockstep: bool,
}

impl<'a, 'd> Translator<'a, 'd> {
    fn new(dag: &'d Dag, module: &'a Module, info: &'a ModuleInfo, overrides: &'a [i32]) -> Self {
        Self {
            dag,
            module,
            info,
            overrides,
            holes: None,
            path: Path { is_active: dag.boolean(true), cells: Vec::new() },
            globals: Vec::new(),
            global_cell_count: 0,
            workgroup_cell_count: 0,
            loop_depth: 0,
            last_effect: None,
            effects: Vec::new(),
            deferred_writes: Vec::new(),
            needs_lockstep: false,
        }
    }

    fn check_size(&self) -> Result<()> {
        let message = || format!("on the CPU, the shader code exceeds {MAX_NODE_COUNT} scalar operations or variables");
        let help = "an access with a dynamic index takes an operation for each element, so use smaller arrays";
        (self.dag.len() + self.path.cells.len() <= MAX_NODE_COUNT)
            .ok_or_else(|| Error::new(ErrorKind::Limit, message()).with_help(help))
    }
}

/// Replaces each `Op::Call` of a program with the code of its callee.
pub(super) fn inline_calls(program: &mut Program) -> Result<()> {
    let dag = Dag::import(&program.expressions, 0);
    let mut roots: Vec<_> = program.passes.iter_mut().flat_map(Pass::roots_mut).collect();
    let old_roots: Vec<_> = roots.iter().map(|root| dag.value(**root)).collect();
    let mut results = std::collections::HashMap::<ValueId, Vec<Value>>::new();
    let mut outcome = Ok(());
    let new_roots = dag.rewrite(&old_roots, Dependencies::DEVICE, |old, operands| match old.op() {
        Op::Call if outcome.is_ok() => {
            let inlined = inline_call(&program.callees[old.instruction().index()], operands[0]);
            inlined
                .map(|scalars| results.entry(old.id).or_insert(scalars)[0])
                .map_err(|error| outcome = Err(error))
                .ok()
        }
        Op::Component => Some(results.get(&old.operand(0).id)?[old.instruction().index()]),
        _ => None,
    });
    outcome.and_then(|()| check_loop_nesting(&dag))?;
    roots.iter_mut().zip(new_roots).for_each(|(root, value)| **root = value.id);
    program.expressions = dag.export(&mut roots, |_| ());
    program.callees.clear();
    Ok(())
}

/// Returns the components of a function's result. `list` is the operand of the `Op::Call`.
fn inline_call<'d>(callee: &Callee, list: Value<'d>) -> Result<Vec<Value<'d>>> {
    let template = Template::of_module(&callee.module);
    let module = &template.module;
    let function = template.find_export(&callee.name).expect("the module exports the callee");
    let links = std::iter::successors(Some(list), |link| link.operand_if(Op::PushArgument).map(|_| link.operand(1)));
    let mut scalars: Vec<_> = links.filter_map(|link| link.operand_if(Op::PushArgument)).collect();
    let info = analyse_module(module);
    let overrides: Vec<_> = template.constant_defaults().flatten().collect();
    let mut translator = Translator::new(list.dag, module, &info, &overrides);
    translator.declare_globals()?;
    let mut arguments = Vec::new();
    for argument in &module.functions[function].arguments {
        let ty = &module.types[argument.ty].inner;
        let value = scalars.drain(scalars.len() - translator.list_scalar_types(ty).len()..).rev().collect();
        arguments.push(match ty {
            TypeInner::Pointer { .. } => Operand::Pointer(translator.declare_variable(value)?),
            _ => Operand::Scalars(value),
        });
    }
    list.dag.inside_loops_of(list, || translator.call_function(function, arguments))
}

/// Resolves the type of each expression.
fn analyse_module(module: &Module) -> ModuleInfo {
    let info = Validator::new(ValidationFlags::empty(), Capabilities::FLOAT64).validate(module);
    info.expect("the module was validated when it was loaded")
}

fn check_loop_nesting(dag: &Dag) -> Result<()> {
    let max_depth = Dependencies::MAX_LOOP_NESTING;
    let message =
        format!("on the CPU, the loops of shader code and formulas are nested more than {max_depth} levels deep");
    (dag.loop_nesting() <= max_depth).ok_or_else(|| Error::new(ErrorKind::Limit, message))
}

/// The error for IR that Naga's validator accepts but that no compute shader without resources can use.
fn unsupported_error(item: impl std::fmt::Debug) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the CPU cannot run this shader code: {item:?}"))
}
