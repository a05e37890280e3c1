//! Builds one Naga function, and keeps track of which expressions need an `Emit`.

use naga::{
    BinaryOperator, Block, Expression, Function, FunctionArgument, FunctionResult, GlobalVariable, Handle, Literal,
    LocalVariable, MathFunction, Range, Span, Statement,
};

use super::{Constants, ModuleBuilder};
use crate::expr::{Shape, Signature, Type};

/// An expression of the function being built.
pub(super) type Expr = Handle<Expression>;

/// How many recent cached expressions are searched. The bound keeps the time linear in the function's length.
const CACHE_LOOKBACK: usize = 32;

/// The kinds of expression that are cached, each by a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CacheKind {
    Signed,
    Unsigned,
    Global,
    Argument,
    /// This and `AsWords` are valid only until their block ends.
    AsUnsigned,
    AsWords,
}

pub(super) struct FunctionBuilder<'m> {
    pub module: &'m mut ModuleBuilder,
    function: Function,
    /// The arguments of the call, if the body is being inlined.
    call_arguments: &'m [Expr],
    /// The statements of each open block, the innermost last.
    blocks: Vec<Block>,
    /// The first expression that no `Emit` covers yet.
    first_unemitted: u32,
    cache: Vec<(CacheKind, u32, Expr)>,
}

impl<'m> FunctionBuilder<'m> {
    pub fn new(module: &'m mut ModuleBuilder, name: &str, signature: &Signature) -> Self {
        let argument = |&shape: &Shape| FunctionArgument { name: None, ty: module.shape_type(shape), binding: None };
        let arguments = signature.arguments.iter().map(argument).collect();
        let result = signature.result.map(|shape| FunctionResult { ty: module.shape_type(shape), binding: None });
        let function = Function { name: Some(name.into()), arguments, result, ..Function::default() };
        Self::inlining(module, function, &[])
    }

    /// Builds the statements that replace a call with these arguments in an existing function.
    pub fn inlining(module: &'m mut ModuleBuilder, function: Function, call_arguments: &'m [Expr]) -> Self {
        let blocks = vec![Block::with_capacity(8)];
        let first_unemitted = function.expressions.len() as u32;
        Self { module, function, call_arguments, blocks, first_unemitted, cache: Vec::with_capacity(CACHE_LOOKBACK) }
    }

    /// Returns the function of [`Self::inlining`], and the new statements.
    pub fn into_parts(mut self) -> (Function, Block) {
        let statements = self.close_block();
        (self.function, statements)
    }

    /// Ends the function and adds it to the module.
    pub fn finish(mut self, value: Option<Expr>) -> Handle<Function> {
        self.add_statement(Statement::Return { value });
        self.function.body = self.close_block();
        self.module.module.functions.append(self.function, Span::UNDEFINED)
    }

    fn emit_pending(&mut self) {
        let end = self.function.expressions.len() as u32;
        if self.first_unemitted < end {
            let range = Range::from_index_range(self.first_unemitted..end, &self.function.expressions);
            self.blocks.last_mut().expect("a block is open").push(Statement::Emit(range), Span::UNDEFINED);
        }
        self.first_unemitted = end;
    }

    pub fn add_expression(&mut self, expression: Expression) -> Expr {
        if expression.needs_pre_emit() || matches!(expression, Expression::CallResult(_)) {
            self.emit_pending();
            self.first_unemitted += 1;
        }
        self.function.expressions.append(expression, Span::UNDEFINED)
    }

    /// Adds an expression, unless an equal one is cached.
    fn add_cached(&mut self, kind: CacheKind, number: u32, expression: Expression) -> Expr {
        let cached = self.cache.iter().rev().take(CACHE_LOOKBACK).find(|entry| (entry.1, entry.0) == (number, kind));
        cached.map(|entry| entry.2).unwrap_or_else(|| {
            let new = self.add_expression(expression);
            self.cache.push((kind, number, new));
            new
        })
    }

    pub fn global(&mut self, global: Handle<GlobalVariable>) -> Expr {
        self.add_cached(CacheKind::Global, global.index() as u32, Expression::GlobalVariable(global))
    }

    pub fn argument(&mut self, index: usize) -> Expr {
        let inlined = self.call_arguments.get(index).copied();
        let index = index as u32;
        inlined.unwrap_or_else(|| self.add_cached(CacheKind::Argument, index, Expression::FunctionArgument(index)))
    }

    /// An `I32` as Naga's `u32`.
    pub fn as_unsigned(&mut self, expr: Expr) -> Expr {
        match self.function.expressions[expr] {
            Expression::Literal(Literal::I32(value)) => self.literal(Literal::U32(value as u32)),
            _ => self.add_cached(
                CacheKind::AsUnsigned,
                expr.index() as u32,
                Expression::As { expr, target: naga::Scalar::U32 },
            ),
        }
    }

    pub fn add_statement(&mut self, statement: Statement) {
        self.emit_pending();
        self.blocks.last_mut().expect("a block is open").push(statement, Span::UNDEFINED);
    }

    pub fn open_block(&mut self) {
        self.emit_pending();
        self.blocks.push(Block::with_capacity(8));
    }

    pub fn close_block(&mut self) -> Block {
        self.emit_pending();
        self.cache.drain(..self.cache.len().saturating_sub(CACHE_LOOKBACK));
        self.cache.retain(|entry| !matches!(entry.0, CacheKind::AsUnsigned | CacheKind::AsWords));
        self.blocks.pop().expect("a block is open")
    }

    /// Closes the open block, which runs only if `condition` holds.
    pub fn close_if(&mut self, condition: Expr) {
        let accept = self.close_block();
        self.add_statement(Statement::If { condition, accept, reject: Block::new() });
    }

    /// Closes the open block, as the body of a do-while loop.
    pub fn close_loop(&mut self, condition: Expr) {
        let reject = Block::from_vec(vec![Statement::Break]);
        self.add_statement(Statement::If { condition, accept: Block::new(), reject });
        let body = self.close_block();
        self.add_statement(Statement::Loop { body, continuing: Block::new(), break_if: None });
    }

    pub fn literal(&mut self, literal: Literal) -> Expr {
        match literal {
            Literal::I32(value) => self.add_cached(CacheKind::Signed, value as u32, Expression::Literal(literal)),
            Literal::U32(value) => self.add_cached(CacheKind::Unsigned, value, Expression::Literal(literal)),
            _ => self.add_expression(Expression::Literal(literal)),
        }
    }

    /// An `I32`. One that equals a specialization constant's placeholder is built from its bits.
    pub fn int(&mut self, value: i32) -> Expr {
        if Constants::id_of_value(value).is_none() {
            return self.literal(Literal::I32(value));
        }
        let bits = self.literal(Literal::U32(value as u32));
        self.bitcast(bits, Shape::scalar(Type::I32))
    }

    /// Any number. Naga has no literal for NaN or an infinity, so those are made from bits.
    pub fn number(&mut self, ty: Type, value: f64) -> Expr {
        match ty {
            Type::Bool => self.literal(Literal::Bool(value != 0.0)),
            Type::I32 => self.int(value as i32),
            Type::F32 if value.is_finite() => self.literal(Literal::F32(value as f32)),
            Type::F64 if value.is_finite() => self.literal(Literal::F64(value)),
            Type::F32 => {
                let bits = self.int(ty.encode_bits(value) as i32);
                self.bitcast(bits, Shape::scalar(ty))
            }
            Type::F64 => {
                let words = [0, 32].map(|shift| self.int((value.to_bits() >> shift) as i32));
                self.join(&words)
            }
        }
    }

    /// A vector, or the scalar itself if there is one.
    pub fn compose(&mut self, ty: Type, components: &[Expr]) -> Expr {
        if let &[scalar] = components {
            return scalar;
        }
        let ty = self.module.shape_type(Shape { ty, components: components.len() });
        self.add_expression(Expression::Compose { ty, components: components.into() })
    }

    pub fn member(&mut self, base: Expr, index: u32) -> Expr {
        self.add_expression(Expression::AccessIndex { base, index })
    }

    pub fn element(&mut self, base: Expr, index: Expr) -> Expr {
        self.add_expression(Expression::Access { base, index })
    }

    pub fn bitcast(&mut self, expr: Expr, shape: Shape) -> Expr {
        let ty = self.module.shape_type(shape);
        self.add_expression(Expression::Bitcast { expr, ty })
    }

    /// The binary64 with this low and high word.
    pub fn join(&mut self, words: &[Expr]) -> Expr {
        let pair = self.compose(Type::I32, words);
        match self.module.bitcast_functions {
            Some([_, join]) => self.call(join, &[pair]),
            None => self.bitcast(pair, Shape::scalar(Type::F64)),
        }
    }

    /// The low (0) or high (1) word of a binary64.
    pub fn word(&mut self, number: Expr, index: u32) -> Expr {
        let pair = match self.module.bitcast_functions {
            Some([split, _]) => self.call(split, &[number]),
            None => {
                let ty = self.module.shape_type(Shape { ty: Type::I32, components: 2 });
                self.add_cached(CacheKind::AsWords, number.index() as u32, Expression::Bitcast { expr: number, ty })
            }
        };
        self.member(pair, index)
    }

    pub fn binary(&mut self, op: BinaryOperator, left: Expr, right: Expr) -> Expr {
        self.add_expression(Expression::Binary { op, left, right })
    }

    pub fn math(&mut self, fun: MathFunction, arguments: &[Expr]) -> Expr {
        let optional = |index| arguments.get(index).copied();
        self.add_expression(Expression::Math {
            fun,
            arg: arguments[0],
            arg1: optional(1),
            arg2: optional(2),
            arg3: None,
        })
    }

    /// Calls a function that has a result.
    pub fn call(&mut self, function: Handle<Function>, arguments: &[Expr]) -> Expr {
        let result = self.add_expression(Expression::CallResult(function));
        self.add_statement(Statement::Call { function, arguments: arguments.into(), result: Some(result) });
        result
    }

    /// A pointer to a new variable, which is initialized to zero.
    pub fn add_variable(&mut self, ty: Handle<naga::Type>) -> Expr {
        let variable =
            self.function.local_variables.append(LocalVariable { name: None, ty, init: None }, Span::UNDEFINED);
        self.add_expression(Expression::LocalVariable(variable))
    }

    /// Stores a value in a new variable, and returns its pointer.
    pub fn spill(&mut self, shape: Shape, value: Expr) -> Expr {
        let ty = self.module.shape_type(shape);
        let pointer = self.add_variable(ty);
        self.store(pointer, value);
        pointer
    }

    pub fn load(&mut self, pointer: Expr) -> Expr {
        self.add_expression(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Expr, value: Expr) {
        self.add_statement(Statement::Store { pointer, value });
    }
}
