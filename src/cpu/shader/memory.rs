//! Variables and pointers. A variable is a range of cells, each of which holds one scalar.

use naga::{AddressSpace, ArraySize, AtomicFunction, Scalar, ScalarKind, TypeInner};

use super::Translator;
use crate::Result;
use crate::expr::{Bounds, Immediate, Instruction, Op, Type, Value};

/// An access to one 32-bit word of memory, by an `Op::Store` whose operands are an address, a value and the previous
/// effect. Its result is the word's previous value. A negative address accesses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::cpu) enum Effect {
    /// Writes one of the template's results. All other effects access workgroup memory.
    WriteResult,
    Read,
    Write,
    /// Replaces the word with an operation on it and the value.
    Update {
        op: Op,
        is_unsigned: bool,
    },
    /// Sets the value that the next `CompareExchange` expects.
    SetComparand,
    CompareExchange,
}

impl Effect {
    /// The words of workgroup memory for each cell.
    pub const WORDS_PER_CELL: usize = 2;
}

#[derive(Clone)]
pub(super) struct Pointer<'d> {
    /// Whether the cells are in workgroup memory. Otherwise they are those of the current path.
    pub is_shared: bool,
    /// The index of the first cell.
    address: Value<'d>,
    /// The values that `address` may have.
    candidates: Vec<usize>,
}

impl<'d> Pointer<'d> {
    pub fn new(dag: &'d crate::expr::Dag, address: usize) -> Self {
        Self { is_shared: false, address: dag.int(address as i32), candidates: vec![address] }
    }

    /// Points `cell_count` cells further.
    pub fn offset(mut self, cell_count: usize) -> Self {
        self.candidates.iter_mut().for_each(|candidate| *candidate += cell_count);
        Self { address: self.address + cell_count as i32, ..self }
    }

    /// Points to one of `length` elements of `stride` cells. An `index` out of range selects the last one.
    pub fn element(self, index: Value<'d>, length: usize, stride: usize) -> Self {
        let last = length as i32 - 1;
        let index = index.lt(0).select(last, index).clamp(0, last);
        if let Some(index) = index.as_number() {
            return self.offset(index as usize * stride);
        }
        let candidates = self.candidates.iter().flat_map(|first| (0..length).map(move |index| first + index * stride));
        Self { address: self.address + index * stride as i32, candidates: candidates.collect(), ..self }
    }

    /// The cells that a value of `cell_count` cells may occupy.
    pub fn possible_cells(&self, cell_count: usize) -> impl Iterator<Item = usize> {
        self.candidates.iter().flat_map(move |&first| first..first + cell_count)
    }

    /// Reads a value of `cell_count` cells from `cells`.
    pub fn read(&self, cells: &[Value<'d>], cell_count: usize) -> Vec<Value<'d>> {
        let (&first, others) = self.candidates.split_first().expect("a pointer has a candidate");
        let read_cell = |offset: usize| {
            let select = |other, &candidate: &usize| self.points_to(candidate).select(cells[candidate + offset], other);
            others.iter().fold(cells[first + offset], select)
        };
        (0..cell_count).map(read_cell).collect()
    }

    fn points_to(&self, candidate: usize) -> Value<'d> {
        if self.candidates.len() == 1 { self.address.dag.boolean(true) } else { self.address.equals(candidate as i32) }
    }

    /// The address in workgroup memory of a word of the cell at `offset`.
    fn word_address(&self, offset: usize, word: usize) -> Value<'d> {
        self.address * Effect::WORDS_PER_CELL as i32 + (offset * Effect::WORDS_PER_CELL + word) as i32
    }
}

/// The type of the nodes that hold a scalar. A `u32` is an `I32` with the same bits.
pub(super) fn to_node_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::BOOL => Type::Bool,
        Scalar::F32 => Type::F32,
        Scalar::F64 => Type::F64,
        _ => Type::I32,
    }
}

pub(super) fn is_unsigned(ty: &TypeInner) -> bool {
    ty.scalar_kind() == Some(ScalarKind::Uint)
}

impl<'a, 'd> Translator<'a, 'd> {
    /// The type of each scalar of a value. A pointer stands for its pointee.
    pub(super) fn list_scalar_types(&self, ty: &TypeInner) -> Vec<Type> {
        let list_handle = |ty| self.list_scalar_types(&self.module.types[ty].inner);
        match *ty {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => vec![to_node_type(scalar)],
            TypeInner::Vector { size, scalar } => vec![to_node_type(scalar); size as usize],
            TypeInner::ValuePointer { size, scalar, .. } => {
                vec![to_node_type(scalar); size.map_or(1, |size| size as usize)]
            }
            TypeInner::Matrix { columns, rows, scalar } => vec![to_node_type(scalar); columns as usize * rows as usize],
            TypeInner::Pointer { base, .. } => list_handle(base),
            TypeInner::Array { base, size: ArraySize::Constant(length), .. } => {
                list_handle(base).repeat(length.get() as usize)
            }
            TypeInner::Struct { ref members, .. } => members.iter().flat_map(|member| list_handle(member.ty)).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn build_zero(&self, ty: naga::Handle<naga::Type>) -> Vec<Value<'d>> {
        self.list_scalar_types(&self.module.types[ty].inner).into_iter().map(|ty| self.dag.constant(ty, 0.0)).collect()
    }

    pub(super) fn declare_variable(&mut self, initial: Vec<Value<'d>>) -> Result<Pointer<'d>> {
        let pointer = Pointer::new(self.dag, self.path.cells.len());
        self.path.cells.extend(initial);
        self.check_size().map(|()| pointer)
    }

    pub(super) fn declare_globals(&mut self) -> Result<()> {
        for (_, variable) in self.module.global_variables.iter() {
            let initial =
                variable.init.map_or_else(|| self.build_zero(variable.ty), |init| self.evaluate_constant(init));
            let pointer = if variable.space == AddressSpace::WorkGroup {
                let address = self.workgroup_cell_count;
                self.workgroup_cell_count += initial.len();
                Pointer { is_shared: true, ..Pointer::new(self.dag, address) }
            } else {
                self.declare_variable(initial)?
            };
            self.globals.push(pointer);
        }
        self.global_cell_count = self.path.cells.len();
        Ok(())
    }

    /// Performs an effect in the invocations that are on the current path.
    pub(super) fn add_effect(&mut self, effect: Effect, address: Value<'d>, value: Value<'d>) -> Value<'d> {
        let address = self.path.is_active.select(address, -1);
        self.needs_lockstep |= effect != Effect::WriteResult || self.loop_depth > 0;
        let Some(last_effect) = self.last_effect else {
            self.deferred_writes.extend([address, value]);
            return value;
        };
        let immediate = Immediate::Index(self.effects.len() as u32);
        let instruction = Instruction::new(Op::Store, Type::I32, &[address.id, value.id, last_effect.id], immediate);
        self.effects.push(effect);
        *self.last_effect.insert(self.dag.intern(instruction, Bounds::of_type(Type::I32)))
    }

    /// `ty` is the type of the pointer or of its pointee.
    pub(super) fn load(&mut self, pointer: &Pointer<'d>, ty: &TypeInner) -> Vec<Value<'d>> {
        let types = self.list_scalar_types(ty);
        if !pointer.is_shared {
            return pointer.read(&self.path.cells, types.len());
        }
        let zero = self.dag.int(0);
        let load_cell = |(offset, ty): (usize, Type)| {
            Value::from_words(
                ty,
                (0..).map(|word| self.add_effect(Effect::Read, pointer.word_address(offset, word), zero)),
            )
        };
        types.into_iter().enumerate().map(load_cell).collect()
    }

    pub(super) fn store(&mut self, pointer: &Pointer<'d>, scalars: &[Value<'d>]) {
        for (offset, &scalar) in scalars.iter().enumerate() {
            if pointer.is_shared {
                for (index, word) in scalar.to_words().into_iter().enumerate() {
                    self.add_effect(Effect::Write, pointer.word_address(offset, index), word);
                }
            } else {
                for &candidate in &pointer.candidates {
                    let cell = &mut self.path.cells[candidate + offset];
                    *cell = pointer.points_to(candidate).select(scalar, *cell);
                }
            }
        }
    }

    /// Returns the previous value and, if there is a `comparand`, whether the exchange took place.
    pub(super) fn update_atomically(
        &mut self,
        pointer: &Pointer<'d>,
        function: AtomicFunction,
        value: Value<'d>,
        comparand: Option<Value<'d>>,
        is_unsigned: bool,
    ) -> Vec<Value<'d>> {
        let address = pointer.word_address(0, 0);
        let update = |op| Effect::Update { op, is_unsigned: false };
        let effect = match function {
            AtomicFunction::Add => update(Op::Add),
            AtomicFunction::Subtract => update(Op::Sub),
            AtomicFunction::And => update(Op::And),
            AtomicFunction::InclusiveOr => update(Op::Or),
            AtomicFunction::ExclusiveOr => update(Op::Xor),
            AtomicFunction::Min => Effect::Update { op: Op::Min, is_unsigned },
            AtomicFunction::Max => Effect::Update { op: Op::Max, is_unsigned },
            AtomicFunction::Exchange { compare: None } => Effect::Write,
            AtomicFunction::Exchange { compare: Some(_) } => Effect::CompareExchange,
        };
        if let Some(comparand) = comparand {
            self.add_effect(Effect::SetComparand, address, comparand);
        }
        let previous = self.add_effect(effect, address, value);
        [previous].into_iter().chain(comparand.map(|comparand| previous.equals(comparand))).collect()
    }
}
