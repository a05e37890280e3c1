//! Copies functions from one Naga module into another, with only what they reference.

use naga::{
    AddressSpace, ArraySize, Block, Constant, EntryPoint, Expression, Function, GlobalVariable, Handle, Module, Span,
    Statement, Type, TypeInner,
};
use smallvec::SmallVec;

use super::function::FunctionBuilder;
use super::{Body, Constants, ModuleBuilder};

/// Copies items from one module, each at most once. The lists map the original handles to their copies.
pub(super) struct Linker<'a> {
    source: &'a Module,
    overrides: Constants<'a>,
    types: Vec<Option<Handle<Type>>>,
    constants: Vec<Option<Handle<Constant>>>,
    globals: Vec<Option<Handle<GlobalVariable>>>,
    functions: Vec<Option<Handle<Function>>>,
}

impl<'a> Linker<'a> {
    pub fn new(source: &'a Module, overrides: Constants<'a>) -> Self {
        Self {
            source,
            overrides,
            types: vec![None; source.types.len()],
            constants: vec![None; source.constants.len()],
            globals: vec![None; source.global_variables.len()],
            functions: vec![None; source.functions.len()],
        }
    }

    /// Redirects calls of `function` to `replacement`, which is in the destination module.
    pub fn replace_function(&mut self, function: Handle<Function>, replacement: Handle<Function>) {
        self.functions[function.index()] = Some(replacement);
    }

    pub fn copy_entry_point(&mut self, destination: &mut Module, name: String) {
        let mut entry = EntryPoint { name, ..self.source.entry_points[0].clone() };
        self.relocate_function(destination, &mut entry.function);
        destination.entry_points.push(entry);
    }

    /// Copies an entry point that has one call, without a result, and replaces that call with `body`.
    pub fn copy_entry_point_inlining(&mut self, destination: &mut ModuleBuilder, name: String, body: Body) {
        let mut entry = EntryPoint { name, ..self.source.entry_points[0].clone() };
        let mut statements = std::mem::take(&mut entry.function.body);
        self.relocate_function(&mut destination.module, &mut entry.function);
        let (block, index) = find_statement(&mut statements, &|statement| matches!(statement, Statement::Call { .. }))
            .expect("the entry point has a call");
        let Statement::Call { arguments, .. } = &block[index] else { unreachable!("the statement is a call") };
        let mut builder = FunctionBuilder::inlining(destination, entry.function, arguments);
        builder.add_body(body);
        let (function, inner) = builder.into_parts();
        block.splice(index..=index, inner);
        entry.function = Function { body: statements, ..function };
        destination.module.entry_points.push(entry);
    }

    pub fn copy_function(&mut self, destination: &mut Module, function: Handle<Function>) -> Handle<Function> {
        let copy = self.functions[function.index()].unwrap_or_else(|| {
            let mut copy = self.source.functions[function].clone();
            self.relocate_function(destination, &mut copy);
            destination.functions.append(copy, Span::UNDEFINED)
        });
        *self.functions[function.index()].insert(copy)
    }

    /// Replaces the handles in a copied function with those of copies.
    fn relocate_function(&mut self, destination: &mut Module, function: &mut Function) {
        function.diagnostic_filter_leaf = None;
        let arguments = function.arguments.iter_mut().map(|argument| &mut argument.ty);
        let locals = function.local_variables.iter_mut().map(|(_, local)| &mut local.ty);
        for ty in arguments.chain(locals).chain(function.result.as_mut().map(|result| &mut result.ty)) {
            *ty = self.copy_type(destination, *ty);
        }
        function.expressions.iter_mut().for_each(|(_, expression)| self.relocate_expression(destination, expression));
        self.relocate_block(destination, &mut function.body);
        lower_initializers(function);
    }

    fn relocate_block(&mut self, destination: &mut Module, block: &mut Block) {
        for statement in block.iter_mut() {
            match statement {
                Statement::Call { function, .. } => *function = self.copy_function(destination, *function),
                other => inner_blocks(other).into_iter().for_each(|inner| self.relocate_block(destination, inner)),
            }
        }
    }

    fn relocate_expression(&mut self, destination: &mut Module, expression: &mut Expression) {
        match expression {
            Expression::Constant(constant) => *constant = self.copy_constant(destination, *constant),
            Expression::Override(id) => *expression = Expression::Literal(self.overrides.to_literal(id.index())),
            Expression::GlobalVariable(global) => *global = self.copy_global(destination, *global),
            Expression::CallResult(function) => *function = self.copy_function(destination, *function),
            Expression::ZeroValue(ty)
            | Expression::Compose { ty, .. }
            | Expression::Bitcast { ty, .. }
            | Expression::AtomicResult { ty, .. }
            | Expression::WorkGroupUniformLoadResult { ty }
            | Expression::SubgroupOperationResult { ty } => *ty = self.copy_type(destination, *ty),
            // The structures that `frexp` and `modf` return are registered in the module.
            Expression::Math { fun: naga::MathFunction::Frexp | naga::MathFunction::Modf, .. } => {
                for (kind, &ty) in &self.source.special_types.predeclared_types {
                    let ty = self.copy_type(destination, ty);
                    destination.special_types.predeclared_types.insert(kind.clone(), ty);
                }
            }
            _ => {}
        }
    }

    fn copy_global_expression(&mut self, destination: &mut Module, original: Handle<Expression>) -> Handle<Expression> {
        let mut copy = self.source.global_expressions[original].clone();
        self.relocate_expression(destination, &mut copy);
        let parts = match &mut copy {
            Expression::Compose { components, .. } => components.as_mut_slice(),
            Expression::Splat { value, .. } => std::slice::from_mut(value),
            _ => &mut [],
        };
        parts.iter_mut().for_each(|part| *part = self.copy_global_expression(destination, *part));
        destination.global_expressions.append(copy, Span::UNDEFINED)
    }

    fn copy_type(&mut self, destination: &mut Module, ty: Handle<Type>) -> Handle<Type> {
        let copy = self.types[ty.index()].unwrap_or_else(|| {
            let mut copy = self.source.types[ty].clone();
            if let TypeInner::Array { size, .. } = &mut copy.inner
                && let ArraySize::Pending(id) = *size
            {
                *size = self.overrides.to_array_size(id.index());
            }
            match &mut copy.inner {
                TypeInner::Pointer { base, .. } | TypeInner::Array { base, .. } => {
                    *base = self.copy_type(destination, *base)
                }
                TypeInner::Struct { members, .. } => {
                    members.iter_mut().for_each(|member| member.ty = self.copy_type(destination, member.ty))
                }
                _ => {}
            }
            destination.types.insert(copy, Span::UNDEFINED)
        });
        *self.types[ty.index()].insert(copy)
    }

    fn copy_constant(&mut self, destination: &mut Module, constant: Handle<Constant>) -> Handle<Constant> {
        let copy = self.constants[constant.index()].unwrap_or_else(|| {
            let Constant { name, ty, init } = self.source.constants[constant].clone();
            let copy = Constant {
                name,
                ty: self.copy_type(destination, ty),
                init: self.copy_global_expression(destination, init),
            };
            destination.constants.append(copy, Span::UNDEFINED)
        });
        *self.constants[constant.index()].insert(copy)
    }

    fn copy_global(&mut self, destination: &mut Module, global: Handle<GlobalVariable>) -> Handle<GlobalVariable> {
        let copy = self.globals[global.index()].unwrap_or_else(|| {
            let mut copy = self.source.global_variables[global].clone();
            copy.ty = self.copy_type(destination, copy.ty);
            copy.init = copy.init.map(|init| self.copy_global_expression(destination, init));
            // Entry points share their workgroup memory, since validators add up a whole module's.
            match copy.space == AddressSpace::WorkGroup && copy.name.is_some() {
                true => destination.global_variables.fetch_or_append(copy, Span::UNDEFINED),
                false => destination.global_variables.append(copy, Span::UNDEFINED),
            }
        });
        *self.globals[global.index()].insert(copy)
    }
}

/// Replaces each computed initializer of a local variable with a store. Naga's writers accept only constant
/// initializers, and an expression of an `override` is not constant.
fn lower_initializers(function: &mut Function) {
    for (variable, local) in function.local_variables.iter_mut() {
        let Some(value) = local.init.filter(|&value| !function.expressions[value].needs_pre_emit()) else { continue };
        let pointer = function.expressions.append(Expression::LocalVariable(variable), Span::UNDEFINED);
        let emits = |statement: &Statement| matches!(statement, Statement::Emit(range) if range.index_range().contains(&(value.index() as u32)));
        if let Some((block, index)) = find_statement(&mut function.body, &emits) {
            block.splice(index + 1..index + 1, Block::from_vec(vec![Statement::Store { pointer, value }]));
            local.init = None;
        }
    }
}

/// Returns the block that contains the first matching statement, and the statement's index in it.
fn find_statement<'b>(block: &'b mut Block, predicate: &dyn Fn(&Statement) -> bool) -> Option<(&'b mut Block, usize)> {
    match block.iter().position(predicate) {
        Some(index) => Some((block, index)),
        None => block.iter_mut().flat_map(inner_blocks).find_map(|inner| find_statement(inner, predicate)),
    }
}

fn inner_blocks(statement: &mut Statement) -> SmallVec<&mut Block, 2> {
    match statement {
        Statement::Block(inner) => SmallVec::from([inner]),
        Statement::If { accept: first, reject: second, .. }
        | Statement::Loop { body: first, continuing: second, .. } => SmallVec::from([first, second]),
        Statement::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        _ => SmallVec::new(),
    }
}
