//! The DAG: typed, hash-consed nodes, each with its bounds, dependencies and cost.
//!
//! Nodes are only ever added, after their operands. Every operation is total and has no side effect until it is
//! scheduled, so a value may be evaluated early, late or needlessly.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::Hash;
use std::ops::Range;

use ahash::RandomState;
use hashbrown::HashTable;
use indexmap::IndexSet;

use super::loops::Loop;
use super::{Bounds, Callee, Dependencies, Immediate, Instruction, Op, Type, Value};
use crate::limits;

/// The index of a node.
pub(crate) type ValueId = u32;

/// Distinct items, numbered in the order of their first insertion.
pub(crate) type Interner<T> = IndexSet<T, RandomState>;

/// An instruction, with the results of analysing it.
pub(crate) struct Node {
    pub id: ValueId,
    pub(super) instruction: Instruction,
    pub(super) dependencies: Dependencies,
    pub(super) bounds: Bounds,
    /// The device's work for the node and its operands. A shared operand counts once for each use.
    pub(super) cost: u32,
    /// An `I32` node with the same value that needs no floating point.
    pub(super) integer: Cell<Option<ValueId>>,
    /// The number of the last traversal that visited the node.
    pub(super) last_traversal: Cell<u32>,
}

/// A number that the host supplies for each frame.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// A `$name` parameter.
    Parameter(String),
    /// Unix time in seconds.
    WallClock,
    /// An input that the DAG's owner defines and numbers.
    Numbered(usize),
}

/// An arena of [`Value`]s.
pub(crate) struct Dag {
    /// Elements never move, so a value can borrow its node while others are added.
    nodes: boxcar::Vec<Node>,
    /// The nodes, keyed by instruction.
    ids: RefCell<HashTable<ValueId>>,
    hasher: RandomState,
    /// The constants from 0 to 31, which address arithmetic requests constantly.
    small_integers: [OnceCell<ValueId>; 32],
    pub(super) loops: boxcar::Vec<Loop>,
    /// The number of loops whose bodies are being built.
    pub(super) open_loop_count: Cell<u32>,
    pub(super) traversal_count: Cell<u32>,
    inputs: RefCell<Interner<Input>>,
    checks: RefCell<Interner<Range<usize>>>,
    callees: RefCell<Interner<Callee>>,
    /// Whether the host evaluates what is constant for a frame. Otherwise kernels do.
    pub has_host: Cell<bool>,
    /// Whether the device has binary64.
    pub has_f64: Cell<bool>,
    /// Whether a literal becomes a constant.
    pub inlines_literals: Cell<bool>,
}

impl Default for Dag {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl Dag {
    pub fn with_capacity(node_count: usize) -> Self {
        Self {
            nodes: boxcar::Vec::new(),
            ids: RefCell::new(HashTable::with_capacity(node_count)),
            hasher: RandomState::new(),
            small_integers: Default::default(),
            loops: boxcar::Vec::new(),
            open_loop_count: Cell::new(0),
            traversal_count: Cell::new(0),
            inputs: RefCell::default(),
            checks: RefCell::default(),
            callees: RefCell::default(),
            has_host: Cell::new(true),
            has_f64: Cell::new(true),
            inlines_literals: Cell::new(false),
        }
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.nodes.count()
    }

    pub fn value(&self, id: ValueId) -> Value<'_> {
        Value::new(self, &self.nodes[id as usize])
    }

    pub fn values(&self, ids: &[ValueId]) -> Vec<Value<'_>> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    pub(super) fn find(&self, instruction: &Instruction) -> Option<Value<'_>> {
        let is_equal = |&id: &ValueId| self.value(id).instruction == *instruction;
        self.ids.borrow().find(self.hasher.hash_one(instruction), is_equal).map(|&id| self.value(id))
    }

    /// The node for an instruction, without simplification. `bounds` must follow from the instruction.
    pub fn intern(&self, instruction: Instruction, bounds: Bounds) -> Value<'_> {
        self.find(&instruction).unwrap_or_else(|| self.add_node(instruction, bounds))
    }

    /// Adds a node for an instruction that has none.
    pub(super) fn add_node(&self, instruction: Instruction, bounds: Bounds) -> Value<'_> {
        let mut dependencies = match instruction.op {
            Op::Loop | Op::Carried => self.loop_dependencies(&instruction),
            _ => Dependencies::of_instruction(&instruction),
        };
        let mut widest_type = instruction.ty;
        let mut cost = 0u32;
        for operand in instruction.operands().iter().map(|&id| self.value(id)) {
            dependencies |= operand.dependencies;
            cost = cost.saturating_add(operand.cost);
            widest_type = if operand.ty() == Type::F64 { Type::F64 } else { widest_type };
        }
        let is_varying = dependencies.intersects(Dependencies::VARYING);
        let cost = if is_varying { cost.saturating_add(instruction.op.cost(widest_type)) } else { 0 };
        let id = self.len() as ValueId;
        let (integer, last_traversal) = Default::default();
        self.nodes.push(Node { id, instruction, dependencies, bounds, cost, integer, last_traversal });
        let rehash = |&id: &ValueId| self.hasher.hash_one(self.value(id).instruction);
        self.ids.borrow_mut().insert_unique(self.hasher.hash_one(instruction), id, rehash);
        self.value(id)
    }
}

/// Leaves.
impl Dag {
    pub(super) fn number(&self, op: Op, ty: Type, value: f64) -> Value<'_> {
        self.tagged_number(op, ty, value, 0)
    }

    fn tagged_number(&self, op: Op, ty: Type, value: f64, tag: u32) -> Value<'_> {
        let (op, tag) = if op == Op::Literal && self.inlines_literals.get() { (Op::Const, 0) } else { (op, tag) };
        let value = if value.is_nan() { f64::NAN } else { ty.round_to(value) };
        let bounds = match op {
            Op::Size => Bounds::integers(1.0, value.max(limits::FRAME_SIDE.into())),
            _ => Bounds::exact(value),
        };
        self.intern(Instruction::new(op, ty, &[], Immediate::Number { bits: value.to_bits(), tag }), bounds)
    }

    /// A number that is compiled into the kernel: another value selects another kernel.
    pub fn constant(&self, ty: Type, value: f64) -> Value<'_> {
        self.number(Op::Const, ty, value)
    }

    /// A number that the kernel receives as data. Use it for every number that comes from an option.
    pub fn literal(&self, ty: Type, value: f64) -> Value<'_> {
        self.number(Op::Literal, ty, value)
    }

    /// An `I32` literal.
    pub fn int_literal(&self, value: i32) -> Value<'_> {
        self.literal(Type::I32, value.into())
    }

    /// A literal that shares no node with a literal of another `tag`, so that the kernel is the same whether or not
    /// the two numbers are equal.
    pub fn tagged_literal(&self, ty: Type, value: f64, tag: u32) -> Value<'_> {
        self.tagged_number(Op::Literal, ty, value, tag)
    }

    /// An `I32` length that the kernel receives as data. Unlike a literal's, its bounds do not depend on its value.
    /// `tag` is as for [`Self::tagged_literal`]; [`Self::size`] uses 0 and 1.
    pub fn tagged_length(&self, length: u32, tag: u32) -> Value<'_> {
        self.tagged_number(Op::Size, Type::I32, length.into(), tag)
    }

    /// A width and a height, as lengths.
    pub fn size(&self, (width, height): (u32, u32)) -> [Value<'_>; 2] {
        [self.tagged_length(width, 0), self.tagged_length(height, 1)]
    }

    /// An `I32` constant.
    pub fn int(&self, value: i32) -> Value<'_> {
        let create = || self.constant(Type::I32, value.into());
        let cached = self.small_integers.get(value as usize);
        cached.map_or_else(create, |id| self.value(*id.get_or_init(|| create().id)))
    }

    /// An `F64` constant.
    pub fn float64(&self, value: f64) -> Value<'_> {
        self.constant(Type::F64, value)
    }

    /// A `Bool` constant.
    pub fn boolean(&self, value: bool) -> Value<'_> {
        self.constant(Type::Bool, value.into())
    }

    /// The scalar with this index among the arguments of the function being defined.
    pub fn argument(&self, index: usize, ty: Type) -> Value<'_> {
        self.intern(Instruction::new(Op::Argument, ty, &[], Immediate::Index(index as u32)), Bounds::of_type(ty))
    }

    /// An `F64` that the host supplies.
    pub fn input(&self, input: Input, bounds: Bounds) -> Value<'_> {
        let index = Immediate::Index(intern_item(&self.inputs, input));
        self.intern(Instruction::new(Op::Input, Type::F64, &[], index), bounds)
    }

    /// Whether another sample's loop has exceeded the iteration limit.
    pub(super) fn aborted(&self) -> Value<'_> {
        self.intern(Instruction::new(Op::Aborted, Type::Bool, &[], Immediate::None), Bounds::of_type(Type::Bool))
    }
}

/// The lists that instructions index.
impl Dag {
    /// What each [`Op::Input`] reads.
    pub fn inputs(&self) -> Vec<Input> {
        self.inputs.borrow().iter().cloned().collect()
    }

    /// Returns the status word for run-time errors of the formula at `span`. Word 0 is the abort flag.
    pub fn add_check(&self, span: Range<usize>) -> u32 {
        1 + intern_item(&self.checks, span)
    }

    /// The span of the formula for each status word, starting at word 1.
    pub fn checks(&self) -> Vec<Range<usize>> {
        self.checks.borrow().iter().cloned().collect()
    }

    /// Returns the index by which an [`Op::Call`] names a function.
    pub(super) fn add_callee(&self, callee: Callee) -> u32 {
        intern_item(&self.callees, callee)
    }

    /// What each [`Op::Call`] calls.
    pub fn callees(&self) -> Vec<Callee> {
        self.callees.borrow().iter().cloned().collect()
    }
}

fn intern_item<T: Hash + Eq>(interner: &RefCell<Interner<T>>, item: T) -> u32 {
    interner.borrow_mut().insert_full(item).0 as u32
}
