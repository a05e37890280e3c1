//! Lowers a syntax tree to DAG values: resolves names, inlines functions and converts branches to selects.

use std::collections::HashMap;
use std::f64::consts::{E, GOLDEN_RATIO, PI};
use std::ops::RangeInclusive;

use ahash::RandomState;
use smallvec::SmallVec;

use super::functions::{self, Body, Function};
use super::parser::{Kind, Node, NodeId, Tree};
use super::slots::State;
use super::{Formula, Precision, Scope, Term, foreign, vectors, zero_sign};
use crate::expr::{Bounds, Dag, Input, Type, Value};
use crate::text::{find_nearest_name, unknown_name_error};
use crate::{Error, ErrorKind, Result, limits};

const CONSTANTS: [(&str, f64); 4] = [("PI", PI), ("E", E), ("PHI", GOLDEN_RATIO), ("QP2LAMBDA", 118.0)];

/// Equivalent variable names in different filters, used for suggestions.
const SYNONYMS: [&[&str]; 6] = [
    &["W", "w", "iw", "in_w", "main_w", "width"],
    &["H", "h", "ih", "in_h", "main_h", "height"],
    &["T", "t", "time", "P"],
    &["N", "n", "frame"],
    &["A", "x", "val"],
    &["B", "y"],
];

/// What a `let` or a function parameter binds a name to.
enum Definition<'d> {
    Value(Term<'d>),
    /// The node of the `let`.
    Function(NodeId),
}

struct Binding<'d> {
    /// The nodes in which the name is in scope.
    visible_in: RangeInclusive<NodeId>,
    definition: Definition<'d>,
}

/// The state of lowering one formula.
pub(super) struct Builder<'a, 'd> {
    pub dag: &'d Dag,
    pub scope: &'a Scope<'a, 'd>,
    pub tree: &'a Tree,
    formula: &'a Formula,
    /// The bindings of each name, innermost last.
    bindings: HashMap<&'a str, Vec<Binding<'d>>, RandomState>,
    /// For each node, whether the result may depend on the sign of a zero that it evaluates to.
    is_sign_sensitive: Vec<bool>,
    pub state: State<'d>,
    /// The conditions under which the current node executes.
    pub path_conditions: Vec<Value<'d>>,
    /// The number of loops that enclose the current node.
    pub loop_depth: usize,
    recursion_depth: usize,
    operation_count: usize,
    /// The length of the DAG before this formula was added.
    initial_dag_length: usize,
}

/// Lowers `formula` into the DAG of `scope`, with a status report for any error that it can raise at run time.
pub(super) fn build<'d>(formula: &Formula, scope: &Scope<'_, 'd>) -> Result<Term<'d>> {
    let mut builder = Builder {
        dag: scope.dag,
        scope,
        tree: &formula.tree,
        formula,
        bindings: HashMap::default(),
        is_sign_sensitive: zero_sign::find_sign_sensitive_nodes(formula, scope),
        state: State::new(scope),
        path_conditions: vec![scope.enabled],
        loop_depth: 0,
        recursion_depth: 0,
        operation_count: 0,
        initial_dag_length: scope.dag.len(),
    };
    let term = builder.build_term(formula.tree.root())?;
    let status_bits = builder.state.status_bits(scope).map_err(|error| error.at(formula.span()))?;
    if status_bits.as_number() == Some(0.0) {
        return Ok(term);
    }
    let status_word = scope.dag.add_check(formula.span());
    Ok(term.iter().map(|component| component.report_status(status_word, status_bits)).collect())
}

impl<'a, 'd> Builder<'a, 'd> {
    pub fn node(&self, id: NodeId) -> &'a Node {
        &self.tree.nodes[id]
    }

    /// Converts `value` to the floating-point type of the formula's precision.
    pub fn to_float(&self, value: Value<'d>) -> Value<'d> {
        self.scope.precision.convert(value)
    }

    fn to_floats(&self, components: &[Value<'d>]) -> Term<'d> {
        components.iter().map(|&component| self.to_float(component)).collect()
    }

    /// Builds a node that must be a number.
    pub fn build_number(&mut self, id: NodeId) -> Result<Value<'d>> {
        match self.build_term(id)?[..] {
            [number] => Ok(number),
            ref vector => Err(vectors::expected_number_error(vector, self.tree.span(id))),
        }
    }

    pub fn build_term(&mut self, id: NodeId) -> Result<Term<'d>> {
        self.recursion_depth += 1;
        let term = stacker::maybe_grow(128 << 10, 2 << 20, || self.build_chain(id));
        self.recursion_depth -= 1;
        term
    }

    /// Builds a node, iterating over a left-associative chain such as `a+b+c` to avoid recursion.
    fn build_chain(&mut self, mut id: NodeId) -> Result<Term<'d>> {
        let mut operators = SmallVec::<NodeId, 4>::new();
        while matches!(self.node(id).kind, Kind::Operator(_) | Kind::Swizzle) {
            operators.push(id);
            id = self.node(id).children[0];
        }
        self.check_limits(id)?;
        let mut term = self.build_operand(id)?;
        for id in operators.into_iter().rev() {
            self.check_limits(id)?;
            term = self.build_operator(id, term)?;
        }
        Ok(term)
    }

    /// Counts node `id` against the limits on operations and nesting.
    fn check_limits(&mut self, id: NodeId) -> Result<()> {
        self.operation_count += 1;
        let max_operations = limits::FORMULA_OPERATIONS;
        let max_depth = 4 * limits::NESTING;
        let dag_node_count = self.dag.len() - self.initial_dag_length;
        let message = if self.operation_count.max(dag_node_count / 2) > max_operations {
            format!("the formula has more than {max_operations} operations, with its functions inlined")
        } else if self.recursion_depth > max_depth {
            format!("the formula is nested more than {max_depth} levels deep, with its functions inlined")
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Limit, message).or_span(self.tree.span(id)))
    }

    fn build_operator(&mut self, id: NodeId, left: Term<'d>) -> Result<Term<'d>> {
        let node = self.node(id);
        match (node.kind, &node.children[..]) {
            (Kind::Operator(symbol @ ("&&" | "||")), &[first, second]) => {
                let &[left] = &left[..] else {
                    return Err(vectors::expected_number_error(&left, self.tree.span(first)));
                };
                let left = left.cast(Type::Bool);
                let short_circuit_result = self.dag.boolean(symbol == "||");
                let evaluates_right = if symbol == "&&" { left } else { !left };
                let right =
                    self.build_conditionally(evaluates_right, |this| this.build_number(second))?.cast(Type::Bool);
                Ok(Term::from([self.to_float(evaluates_right.select(right, short_circuit_result))]))
            }
            (Kind::Operator("-"), [_]) => Ok(left.iter().map(|&component| -component).collect()),
            (Kind::Operator(symbol), children) => {
                let mut arguments = SmallVec::<Term, 2>::from_iter([left]);
                arguments.extend(children.get(1).map(|&right| self.build_term(right)).transpose()?);
                self.apply_function(
                    functions::find_function(symbol).expect("every operator is in the function table"),
                    id,
                    &arguments,
                )
            }
            _ => vectors::swizzle(&left, self.tree.name(node)).map_err(|error| error.or_span(self.tree.span(id))),
        }
    }

    fn build_operand(&mut self, id: NodeId) -> Result<Term<'d>> {
        let node = self.node(id);
        let name = self.tree.name(node);
        match node.kind {
            Kind::Number(number) => Ok(self.build_literal(number)),
            Kind::Parameter => {
                let parameter = self.dag.input(Input::Parameter(name[1..].into()), Bounds::of_type(Type::F64));
                Ok(Term::from([self.to_float(parameter)]))
            }
            Kind::Name => self.resolve_variable(id, name),
            Kind::Call => self.build_call(id, name),
            Kind::Sequence => self.build_sequence(id),
            _ => Err(self
                .tree
                .error_at(id, format!("the definition of `{name}` is not followed by a value"))
                .with_help(format!("add `;` and a value, as in `let {name} = 2; {name} * {name}`"))),
        }
    }

    fn build_literal(&self, number: f64) -> Term<'d> {
        Term::from([self.scope.convert_literal(self.dag.number(self.formula.number_op, Type::F64, number))])
    }

    fn build_sequence(&mut self, id: NodeId) -> Result<Term<'d>> {
        let (&last, statements) = self.node(id).children.split_last().expect("a sequence has statements");
        let mut bound_names = Vec::new();
        for &statement in statements {
            let definition = match (self.node(statement).kind, &self.node(statement).children[..]) {
                (Kind::Let, &[value]) => Definition::Value(self.build_term(value)?),
                (Kind::Let, _) => Definition::Function(statement),
                _ => {
                    self.build_term(statement)?;
                    continue;
                }
            };
            self.bind_name(statement, statement + 1..=id, definition);
            bound_names.push(statement);
        }
        let term = self.build_term(last);
        self.unbind_names(&bound_names);
        term
    }

    fn bind_name(&mut self, name: NodeId, visible_in: RangeInclusive<NodeId>, definition: Definition<'d>) {
        self.bindings.entry(self.tree.name(self.node(name))).or_default().push(Binding { visible_in, definition });
    }

    fn unbind_names(&mut self, names: &[NodeId]) {
        for &name in names {
            self.bindings.get_mut(self.tree.name(self.node(name))).and_then(Vec::pop);
        }
    }

    /// The definitions of `name` that are in scope at node `id`, innermost first.
    fn visible_definitions(&self, id: NodeId, name: &str) -> impl Iterator<Item = &Definition<'d>> {
        let bindings = self.bindings.get(name).into_iter().flatten().rev();
        bindings.filter(move |binding| binding.visible_in.contains(&id)).map(|binding| &binding.definition)
    }

    fn resolve_variable(&self, id: NodeId, name: &str) -> Result<Term<'d>> {
        let value = |definition: &Definition<'d>| {
            if let Definition::Value(term) = definition { Some(term.clone()) } else { None }
        };
        if let Some(term) = self.visible_definitions(id, name).find_map(value) {
            return Ok(term);
        }
        if let Some(variable) = self.scope.variables.iter().rfind(|variable| variable.name == name) {
            return Ok(self.to_floats(&variable.components));
        }
        match CONSTANTS.iter().find(|&&(constant, _)| constant == name) {
            Some(&(_, value)) => Ok(self.build_literal(value)),
            None => Err(self.explain_unresolved_name(name, self.unknown_variable_error(id, name))),
        }
    }

    fn explain_unresolved_name(&self, name: &str, error: Error) -> Error {
        match &self.formula.imports {
            Some(imports) => imports.explain_unresolved_name(error, name),
            None => error,
        }
    }

    fn unknown_variable_error(&self, id: NodeId, name: &str) -> Error {
        let filter_variables = || self.scope.variables.iter().map(|variable| variable.name);
        let mut bound_names: Vec<_> =
            self.bindings.keys().copied().filter(|name| self.visible_definitions(id, name).next().is_some()).collect();
        bound_names.sort_unstable();
        let candidates =
            || filter_variables().chain(bound_names.iter().copied()).chain(CONSTANTS.map(|(name, _)| name));
        let other_case = candidates().find(|&candidate| candidate.eq_ignore_ascii_case(name) && candidate != name);
        let synonym = SYNONYMS
            .iter()
            .filter(|names| names.contains(&name))
            .flat_map(|names| names.iter().copied())
            .find(|&synonym| filter_variables().any(|variable| variable == synonym));
        let help = if let Some(suggestion) = other_case.or(synonym) {
            format!("did you mean `{suggestion}`?")
        } else if self.function_names().chain(bound_names.iter().copied()).any(|function| function == name) {
            format!("`{name}` is a function, so it needs arguments: `{name}(...)`")
        } else if let Some(suggestion) = find_nearest_name(name, candidates()) {
            format!("did you mean `{suggestion}`?")
        } else {
            format!("this formula can use {}", candidates().take(40).collect::<Vec<_>>().join(", "))
        };
        self.tree.error_at(id, format!("unknown name `{name}`")).with_help(help)
    }

    fn function_names(&self) -> impl Iterator<Item = &'a str> + use<'a, 'd> {
        let built_in = functions::TABLE.iter().flat_map(|function| function.names.iter().copied());
        self.scope.functions.iter().map(|function| function.name).chain(built_in.map(|name| name as &'a str))
    }

    /// Whether a `let` or a function parameter currently binds `name`.
    pub fn is_bound(&self, name: &str) -> bool {
        self.bindings.get(name).is_some_and(|bindings| !bindings.is_empty())
    }

    /// Builds a call. `name` is looked up in `let` functions, imported modules, the filter's scope and the built-in
    /// table, in that order.
    fn build_call(&mut self, id: NodeId, name: &'a str) -> Result<Term<'d>> {
        let let_node = self.visible_definitions(id, name).find_map(|definition| match definition {
            Definition::Function(node) => Some(*node),
            Definition::Value(_) => None,
        });
        if let Some(let_node) = let_node {
            return self.inline_function(id, let_node);
        }
        let tree = self.tree;
        let at_call = |error: Error| error.or_span(tree.span(id));
        if let Some((function, module)) = self.formula.imports.as_ref().and_then(|imports| imports.find_foreign(name)) {
            let term = foreign::call(self.dag, function, module, &self.build_arguments(id)?).map_err(at_call)?;
            return Ok(self.to_floats(&term));
        }
        if let Some(function) = self.scope.functions.iter().rfind(|function| function.name == name) {
            let components: Term = self.build_arguments(id)?.into_iter().flatten().collect();
            if components.len() != function.arity {
                return Err(self.arity_error(id, function.arity..=function.arity, components.len()));
            }
            return Ok(self.to_floats(&(function.callback)(&components).map_err(at_call)?));
        }
        let function = functions::find_function(name).ok_or_else(|| self.unknown_function_error(id, name))?;
        let argument_count = self.node(id).children.len();
        if !function.arity().contains(&argument_count) {
            let help = format!("write `{name}({})`", function.parameters);
            return Err(self.arity_error(id, function.arity(), argument_count).with_help(help));
        }
        if let Body::SpecialForm(build_form) = function.body {
            return build_form(self, id);
        }
        let arguments = self.build_arguments(id)?;
        self.apply_function(function, id, &arguments)
    }

    /// Builds the body of the function that `let_node` defines, with the arguments of `call`.
    fn inline_function(&mut self, call: NodeId, let_node: NodeId) -> Result<Term<'d>> {
        let (&body, parameters) = self.node(let_node).children.split_last().expect("a definition has a value");
        let argument_count = self.node(call).children.len();
        if argument_count != parameters.len() {
            let error = self.arity_error(call, parameters.len()..=parameters.len(), argument_count);
            return Err(match &self.formula.imports {
                Some(imports) => imports.add_definition_location(error, &self.tree.span(let_node)),
                None => error,
            });
        }
        for (&parameter, argument) in parameters.iter().zip(self.build_arguments(call)?) {
            self.bind_name(parameter, self.node(body).subtree_start..=body, Definition::Value(argument));
        }
        let term = self.build_term(body);
        self.unbind_names(parameters);
        term
    }

    fn arity_error(&self, call: NodeId, expected: RangeInclusive<usize>, actual: usize) -> Error {
        let name = self.tree.name(self.node(call));
        let expected = match expected.into_inner() {
            (1, 1) => "1 argument".into(),
            (min, max) if min == max => format!("{min} arguments"),
            (min, max) => format!("{min} to {max} arguments"),
        };
        self.tree.error_at(call, format!("`{name}` expects {expected}, got {actual}"))
    }

    fn unknown_function_error(&self, call: NodeId, name: &str) -> Error {
        let error = unknown_name_error("function", name, self.tree.span(call), self.function_names());
        if self.resolve_variable(call, name).is_ok() {
            error.with_help(format!("to multiply, write `{name}*(...)`"))
        } else {
            self.explain_unresolved_name(name, error)
        }
    }

    fn build_arguments(&mut self, id: NodeId) -> Result<SmallVec<Term<'d>, 3>> {
        self.node(id).children.iter().map(|&child| self.build_term(child)).collect()
    }

    /// Whether to evaluate `function` in binary64 although the precision is binary32. A device's binary32 division and
    /// square root are not correctly rounded, but its binary64 result rounds to the correct binary32 value.
    fn needs_binary64(&self, function: &Function) -> bool {
        self.scope.precision == Precision::Single
            && self.dag.has_host.get()
            && self.dag.has_f64.get()
            && ["/", "mod", "sqrt", "hypot"].contains(&function.names[0])
    }

    fn apply_function(&self, function: &Function, id: NodeId, arguments: &[Term<'d>]) -> Result<Term<'d>> {
        let map_components = |apply: &dyn Fn(&[Value<'d>]) -> Value<'d>| {
            vectors::map_components(arguments, |operands| match self.needs_binary64(function) {
                true => apply(&operands.iter().map(|operand| operand.cast(Type::F64)).collect::<Term>()),
                false => apply(operands),
            })
        };
        let term = match function.body {
            Body::Componentwise(apply) => map_components(&apply),
            Body::Rounding(apply) if self.is_sign_sensitive[id] => {
                map_components(&|operands| apply(operands, zero_sign::clear_zero_sign))
            }
            Body::Rounding(apply) => map_components(&|operands| apply(operands, |rounded| rounded)),
            Body::Vector(apply) => apply(arguments),
            Body::SpecialForm(_) => unreachable!("special forms build their own arguments"),
        };
        Ok(self.to_floats(&term.map_err(|error| error.or_span(self.tree.span(id)))?))
    }

    /// Runs `build` so that its stores and loops take effect only where `condition` holds.
    pub fn build_conditionally<T>(
        &mut self,
        condition: Value<'d>,
        build: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.build_branches(condition, build, |_| Ok(())).map(|(result, ())| result)
    }

    /// Builds both branches of a conditional from the same state, then merges their states.
    pub fn build_branches<A, B>(
        &mut self,
        condition: Value<'d>,
        build_then: impl FnOnce(&mut Self) -> Result<A>,
        build_else: impl FnOnce(&mut Self) -> Result<B>,
    ) -> Result<(A, B)> {
        let entry_state = self.state.clone();
        self.path_conditions.push(condition);
        let then_result = build_then(self)?;
        let then_state = std::mem::replace(&mut self.state, entry_state);
        self.path_conditions.pop();
        self.path_conditions.push(!condition);
        let else_result = build_else(self)?;
        self.path_conditions.pop();
        self.state.merge_branch(condition, &then_state);
        Ok((then_result, else_result))
    }
}
