//! Users' shader modules and their functions, as formulas and plans refer to them.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Bounds, Dag, Immediate, Instruction, Op, Type, Value, ValueId};
use crate::Result;

/// An opaque reference to a user's module. Two are equal if their files are.
#[derive(Clone)]
pub(crate) struct ModuleRef {
    /// The module file.
    pub file: Arc<[u8]>,
    pub uses_f64: bool,
    /// The decoded contents of the file, if it has been loaded. Only the loader and the back ends know the type.
    pub decoded: Option<Arc<dyn Any + Send + Sync>>,
}

impl ModuleRef {
    /// The bytes at the start of a module file, which include its checksum.
    const HEADER_BYTES: usize = 16;
}

impl PartialEq for ModuleRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) || self.file == other.file
    }
}

impl Eq for ModuleRef {}

impl Hash for ModuleRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.file.get(..Self::HEADER_BYTES).hash(state);
    }
}

impl fmt::Debug for ModuleRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} bytes)", self.file.len())
    }
}

/// The target of an [`Op::Call`]: a function of a user's module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Callee {
    pub module: ModuleRef,
    pub name: String,
}

/// A function that a module exports to formulas.
#[derive(Debug)]
pub(crate) struct ExternalFunction {
    pub callee: Callee,
    /// An error if the function uses a type that formulas lack.
    pub signature: Result<Signature>,
}

/// A scalar type, or a vector of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub ty: Type,
    pub components: usize,
}

/// The argument and result types of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub arguments: Vec<Shape>,
    pub result: Option<Shape>,
}

impl Shape {
    pub fn scalar(ty: Type) -> Self {
        Self { ty, components: 1 }
    }

    /// Converts a formula's number to the type of a component.
    pub fn convert(self, number: Value) -> Value {
        if self.ty == Type::I32 { number.to_int() } else { number.cast(self.ty) }
    }
}

impl Signature {
    /// The type of each scalar among the arguments.
    pub fn scalar_types(&self) -> impl Iterator<Item = Type> {
        self.arguments.iter().flat_map(|shape| std::iter::repeat_n(shape.ty, shape.components))
    }
}

impl Dag {
    /// Calls a function on the scalars of its arguments, and returns the components of its result.
    pub(super) fn call<'d>(
        &'d self,
        callee: &Callee,
        scalars: impl Iterator<Item = Value<'d>>,
        result: Shape,
    ) -> impl Iterator<Item = Value<'d>> {
        let add = move |op, ty, operands: &[ValueId], immediate| {
            self.intern(Instruction::new(op, ty, operands, immediate), Bounds::of_type(ty))
        };
        let push =
            |list: Value, scalar: Value| add(Op::PushArgument, scalar.ty(), &[scalar.id, list.id], Immediate::None);
        let list = scalars.fold(self.int(0), push);
        let call = add(Op::Call, result.ty, &[list.id], Immediate::Index(self.add_callee(callee.clone())));
        (0..result.components as u32).map(move |index| match result.components {
            1 => call,
            _ => add(Op::Component, result.ty, &[call.id], Immediate::Index(index)),
        })
    }
}

/// In WGSL's syntax.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = format!("{:?}", self.ty).to_lowercase();
        if self.components == 1 { f.write_str(&scalar) } else { write!(f, "vec{}<{scalar}>", self.components) }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "({})", self.arguments.iter().map(Shape::to_string).collect::<Vec<_>>().join(", "))?;
        self.result.map_or(Ok(()), |result| write!(f, " -> {result}"))
    }
}
