//! A Naga module, with its holes, constants and exported functions identified.

use naga::{AddressSpace, Expression, Function, Handle, Literal, Module, Override, Scalar, TypeInner, VectorSize};

use crate::expr::{Shape, Signature, Type};
use crate::{Error, ErrorKind, Result};

const HOLE_PREFIX: &str = "hole_";

/// A compute shader with holes. A module of functions has no holes and no entry point.
pub(crate) struct Template {
    pub module: Module,
    pub holes: Vec<Hole>,
}

/// A function that a template leaves to be filled.
pub(crate) struct Hole {
    /// Its name, without the prefix.
    pub name: String,
    pub function: Handle<Function>,
    pub signature: Signature,
}

impl Template {
    /// Finds a module's holes.
    pub fn new(module: Module) -> Result<Self> {
        let mut holes = Vec::new();
        for (function, definition) in module.functions.iter() {
            let Some(name) = Self::hole_name(definition) else { continue };
            let span = module.functions.get_span(function).to_range();
            let signature = read_signature(&module, definition, false);
            let signature = signature.map_err(|error| span.into_iter().fold(error, Error::at))?;
            holes.push(Hole { name: name.into(), function, signature });
        }
        Ok(Self { module, holes })
    }

    /// A function's name without the prefix, if it is a hole.
    pub fn hole_name(function: &Function) -> Option<&str> {
        function.name.as_ref()?.strip_prefix(HOLE_PREFIX)
    }

    pub fn find_hole(&self, name: &str) -> Option<&Hole> {
        self.holes.iter().find(|hole| hole.name == name)
    }

    /// The function that a module exports under this name.
    pub fn find_export(&self, name: &str) -> Option<Handle<Function>> {
        self.module.functions.fetch_if(|function| exported_name(function) == Some(name))
    }

    /// The number of components that `hole_load` returns.
    pub fn channel_count(&self) -> Option<usize> {
        Some(self.find_hole("load")?.signature.result?.components)
    }

    /// The names of the specialization constants, by id.
    pub fn constant_names(&self) -> impl Iterator<Item = &str> {
        self.module.overrides.iter().map(|(_, constant)| constant.name.as_deref().unwrap_or_default())
    }

    /// The value that each specialization constant has in the source, if any.
    pub fn constant_defaults(&self) -> impl Iterator<Item = Option<i32>> {
        self.module.overrides.iter().map(|(_, constant)| Self::constant_default(&self.module, constant))
    }

    /// The integer literal that initializes an `override`.
    pub fn constant_default(module: &Module, constant: &Override) -> Option<i32> {
        let Expression::Literal(Literal::I32(value)) = module.global_expressions[constant.init?] else { return None };
        Some(value)
    }

    /// The width and height of a workgroup.
    pub fn workgroup_size(&self) -> [u32; 2] {
        let [width, height, _] = self.module.entry_points[0].workgroup_size;
        [width, height]
    }
}

/// The name under which formulas can call a function: it has a result, and its name does not start with `_`.
pub(crate) fn exported_name(function: &Function) -> Option<&str> {
    // glslang appends the parameter types.
    let name = function.name.as_deref()?.split('(').next()?;
    (!name.starts_with('_') && function.result.is_some()).then_some(name)
}

/// The signature of a function, if formulas have its types. With `accepts_pointers`, a pointer to a function's variable
/// stands for its pointee, which is how glslang passes arguments.
pub(crate) fn read_signature(module: &Module, function: &Function, accepts_pointers: bool) -> Result<Signature> {
    let read_shape = |ty: Handle<naga::Type>| {
        let inner = match module.types[ty].inner {
            TypeInner::Pointer { base, space: AddressSpace::Function } if accepts_pointers => &module.types[base].inner,
            ref inner => inner,
        };
        let shape = inner.vector_size_and_scalar().and_then(|(size, scalar)| {
            let ty = [Type::Bool, Type::I32, Type::F32, Type::F64].into_iter().find(|&ty| naga_scalar(ty) == scalar)?;
            Some(Shape { ty, components: size.map_or(1, |size| size as usize) })
        });
        shape.ok_or_else(|| {
            let name = function.name.as_deref().unwrap_or_default();
            Error::new(
                ErrorKind::Unsupported,
                format!("`{name}` has an argument or result type that formulas do not have"),
            )
            .with_help("use bool, i32, f32, f64 or vectors of them")
        })
    };
    Ok(Signature {
        arguments: function.arguments.iter().map(|argument| read_shape(argument.ty)).collect::<Result<_>>()?,
        result: function.result.as_ref().map(|result| read_shape(result.ty)).transpose()?,
    })
}

pub(crate) fn naga_scalar(ty: Type) -> Scalar {
    match ty {
        Type::Bool => Scalar::BOOL,
        Type::I32 => Scalar::I32,
        Type::F32 => Scalar::F32,
        Type::F64 => Scalar::F64,
    }
}

pub(crate) fn naga_type(shape: Shape) -> TypeInner {
    let scalar = naga_scalar(shape.ty);
    match shape.components {
        1 => TypeInner::Scalar(scalar),
        2 => TypeInner::Vector { size: VectorSize::Bi, scalar },
        3 => TypeInner::Vector { size: VectorSize::Tri, scalar },
        _ => TypeInner::Vector { size: VectorSize::Quad, scalar },
    }
}
