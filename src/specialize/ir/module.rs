//! A Naga module under construction, with the resources and library functions that a kernel's holes share.

use std::num::NonZeroU32;

use naga::{
    AddressSpace, ArraySize, Constant, Expression, Function, GlobalVariable, Handle, Literal, MemoryDecorations,
    Module, ResourceBinding, Scalar, Span, StorageAccess, StructMember, TypeInner,
};

use super::function::FunctionBuilder;
use super::{Body, Constants, Linker};
use crate::expr::{Callee, Op, Shape, Signature, Type, math};
use crate::specialize::{Access, Kernel};
use crate::templates::{Template, naga_type, read_signature};

/// Adds one kernel to a module.
#[derive(Default)]
pub(crate) struct ModuleBuilder {
    pub(super) module: Module,
    pub(super) uniform_block: Option<Handle<GlobalVariable>>,
    pub(super) uniform_slot_count: usize,
    /// By descriptor.
    pub(super) buffers: Vec<Handle<GlobalVariable>>,
    /// What each [`Op::Call`] calls.
    pub(super) callees: Vec<(Handle<Function>, Signature)>,
    /// [`Self::BITCAST_FUNCTIONS`], if they are in use.
    pub(super) bitcast_functions: Option<[Handle<Function>; 2]>,
    /// By scalar type and number of components.
    types: [[Option<Handle<naga::Type>>; 4]; 4],
    math_functions: Vec<(Op, Handle<Function>)>,
    two_over_pi: Option<Handle<Constant>>,
}

impl ModuleBuilder {
    /// Placeholders for the casts from a binary64 to its words and back, for a writer that lacks those casts.
    pub const BITCAST_FUNCTIONS: [&str; 2] = ["pixjit_split", "pixjit_join"];

    /// Adds a kernel's uniform block, buffers and callees to a module.
    pub fn new(module: Module, kernel: &Kernel) -> Self {
        let mut builder = Self { module, uniform_slot_count: kernel.uniforms.len(), ..Self::default() };
        // The interpreter declares its block as an array.
        if !kernel.uniforms.is_empty() && kernel.filled_template().is_some() {
            builder.add_uniform_block(&kernel.uniforms);
        }
        kernel.descriptors().for_each(|access| builder.add_buffer(access));
        builder.link_callees(kernel.filled_template().map_or(&[], |template| &template.callees));
        builder
    }

    /// Makes the kernel call [`Self::BITCAST_FUNCTIONS`], whose bodies the caller must replace.
    pub fn with_bitcast_functions(mut self) -> Self {
        let number = Shape::scalar(Type::F64);
        let words = Shape { ty: Type::I32, components: 2 };
        self.bitcast_functions = Some([(0, number, words), (1, words, number)].map(|(index, argument, result)| {
            let ty = self.shape_type(result);
            let signature = Signature { arguments: vec![argument], result: Some(result) };
            let mut function = FunctionBuilder::new(&mut self, Self::BITCAST_FUNCTIONS[index], &signature);
            let zero = function.add_expression(Expression::ZeroValue(ty));
            function.finish(Some(zero))
        }));
        self
    }

    fn add_uniform_block(&mut self, slots: &[Type]) {
        let to_member = |(slot, &ty): (usize, &Type)| {
            let ty = self.shape_type(Shape::scalar(if ty == Type::Bool { Type::I32 } else { ty }));
            StructMember { name: None, ty, binding: None, offset: 8 * slot as u32 }
        };
        let members = slots.iter().enumerate().map(to_member).collect();
        let block = self.add_type(TypeInner::Struct { members, span: 8 * slots.len() as u32 });
        self.uniform_block = Some(self.add_binding("parameters", AddressSpace::Uniform, 0, block));
    }

    fn add_buffer(&mut self, access: Access) {
        let (word, access) = match access {
            Access::Read => (TypeInner::Scalar(Scalar::I32), StorageAccess::LOAD),
            Access::Write => (TypeInner::Scalar(Scalar::I32), StorageAccess::LOAD | StorageAccess::STORE),
            Access::Report => (TypeInner::Atomic(Scalar::I32), StorageAccess::LOAD | StorageAccess::STORE),
        };
        let base = self.add_type(word);
        let words = self.add_type(TypeInner::Array { base, size: ArraySize::Dynamic, stride: 4 });
        let buffer = self.add_binding("words", AddressSpace::Storage { access }, 1 + self.buffers.len() as u32, words);
        self.buffers.push(buffer);
    }

    fn link_callees(&mut self, callees: &[Callee]) {
        let read_defaults =
            |callee: &Callee| Template::of_module(&callee.module).constant_defaults().flatten().collect();
        let defaults: Vec<Vec<i32>> = callees.iter().map(read_defaults).collect();
        // Functions of one module share its variables, so they share a linker.
        let mut linkers = Vec::new();
        for (Callee { module, name }, defaults) in callees.iter().zip(&defaults) {
            let source = Template::of_module(module);
            let index = linkers.iter().position(|(other, _)| *other == module).unwrap_or_else(|| {
                linkers.push((module, Linker::new(&source.module, Constants::Known(defaults))));
                linkers.len() - 1
            });
            let function = source.find_export(name).expect("the module exports the callee");
            let signature = read_signature(&source.module, &source.module.functions[function], true);
            let copy = linkers[index].1.copy_function(&mut self.module, function);
            self.callees.push((copy, signature.expect("a formula can call the callee")));
        }
    }

    pub(super) fn add_binding(
        &mut self,
        name: &str,
        space: AddressSpace,
        binding: u32,
        ty: Handle<naga::Type>,
    ) -> Handle<GlobalVariable> {
        let binding = Some(ResourceBinding { group: 0, binding });
        let memory_decorations = MemoryDecorations::empty();
        let global = GlobalVariable { name: Some(name.into()), space, binding, ty, init: None, memory_decorations };
        self.module.global_variables.append(global, Span::UNDEFINED)
    }

    fn add_type(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    pub(super) fn shape_type(&mut self, shape: Shape) -> Handle<naga::Type> {
        let cached = self.types[shape.ty as usize][shape.components - 1];
        let ty = cached.unwrap_or_else(|| self.add_type(naga_type(shape)));
        *self.types[shape.ty as usize][shape.components - 1].insert(ty)
    }

    pub(super) fn array_type(&mut self, element: Shape, length: u32, stride: u32) -> Handle<naga::Type> {
        let base = self.shape_type(element);
        let size = ArraySize::Constant(NonZeroU32::new(length).expect("an array has elements"));
        self.add_type(TypeInner::Array { base, size, stride })
    }

    /// One of the binary64 functions of [`math`], which is added to the module on first use.
    pub(super) fn math_function(&mut self, op: Op) -> Handle<Function> {
        if let Some(&(_, function)) = self.math_functions.iter().find(|entry| entry.0 == op) {
            return function;
        }
        let number = Shape::scalar(Type::F64);
        let signature = Signature { arguments: vec![number; op.arity()], result: Some(number) };
        let function = math::find_function(op).expect("`math` implements the operation");
        let function =
            self.define_function(&format!("exact{op:?}"), Body { signature: &signature, function, extent: None });
        self.math_functions.push((op, function));
        function
    }

    /// The array [`math::TWO_OVER_PI`], which is added to the module on first use.
    pub(super) fn two_over_pi(&mut self) -> Handle<Constant> {
        let constant = self.two_over_pi.unwrap_or_else(|| {
            let ty = self.array_type(Shape::scalar(Type::I32), math::TWO_OVER_PI.len() as u32, 4);
            let mut add = |expression| self.module.global_expressions.append(expression, Span::UNDEFINED);
            let components =
                math::TWO_OVER_PI.iter().map(|&digit| add(Expression::Literal(Literal::I32(digit)))).collect();
            let init = add(Expression::Compose { ty, components });
            self.module.constants.append(Constant { name: None, ty, init }, Span::UNDEFINED)
        });
        *self.two_over_pi.insert(constant)
    }
}
