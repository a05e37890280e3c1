//! Validates a user's module, so that it links and runs on any device.

use naga::valid::{Capabilities, ShaderStages, ValidationFlags, Validator};
use naga::{
    AddressSpace, ArraySize, Binding, BuiltIn, Expression, Function, Literal, Module, Scalar, ShaderStage, Span,
    TypeInner,
};

use crate::expr::{Shape, Signature, Type};
use crate::specialize::ir::{Constants, InlinedSize, measure_block};
use crate::templates::Template;
use crate::{Error, ErrorKind, Result, limits};

/// The maximum number of invocations in a workgroup, as in the built-in templates.
const MAX_INVOCATIONS: u32 = 256;
/// The shared memory that every Vulkan device has. It also limits the size of any type.
const MAX_SHARED_BYTES: u32 = 16 << 10;

fn require(condition: bool, span: Span, message: impl Into<String>, help: &str) -> Result<()> {
    let error = || span.to_range().into_iter().fold(Error::new(ErrorKind::Text, message), Error::at).with_help(help);
    condition.ok_or_else(error)
}

pub(super) fn is_template(module: &Module) -> bool {
    module.functions.iter().any(|(_, function)| Template::hole_name(function).is_some())
}

pub(super) fn validate_module(module: &Module) -> Result<()> {
    let info = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64).validate(module).map_err(|error| {
        let causes = std::iter::successors(Some(error.as_inner() as &dyn std::error::Error), |cause| cause.source());
        let message = causes.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        let span = error.spans().filter_map(|(span, _)| span.to_range()).last();
        span.into_iter().fold(Error::new(ErrorKind::Text, message), Error::at)
    })?;
    let is_template = is_template(module);
    validate_variables(module, is_template)?;
    validate_constants(module, is_template)?;
    let mut sizes = Vec::new();
    for (handle, function) in module.functions.iter() {
        let span = module.functions.get_span(handle);
        require(
            info[handle].available_stages.contains(ShaderStages::COMPUTE),
            span,
            "this is not compute code",
            "remove it",
        )?;
        sizes.push(validate_function(function, span, &sizes, is_template)?);
    }
    if is_template { validate_entry_point(module, &sizes) } else { Ok(()) }
}

fn validate_variables(module: &Module, is_template: bool) -> Result<()> {
    let mut shared_bytes = 0u32;
    for (handle, variable) in module.global_variables.iter() {
        let span = module.global_variables.get_span(handle);
        let name = variable.name.as_deref().unwrap_or_default();
        let is_shared = is_template && variable.space == AddressSpace::WorkGroup;
        let help = "a template accesses frames and parameters through its holes, and a function through its arguments";
        require(is_shared || variable.space == AddressSpace::Private, span, format!("`{name}` cannot be bound"), help)?;
        if is_shared {
            shared_bytes = shared_bytes.saturating_add(module.types[variable.ty].inner.size(module.to_ctx()));
        }
        let message = format!("the workgroup's variables take more than {MAX_SHARED_BYTES} bytes");
        require(shared_bytes <= MAX_SHARED_BYTES, span, message, "that is the size that every device supports")?;
    }
    module.types.iter().try_for_each(|(handle, ty)| {
        let is_fixed = !matches!(ty.inner, TypeInner::Array { size: ArraySize::Pending(_), .. });
        let fits = is_fixed && ty.inner.try_size(module.to_ctx()).is_some_and(|bytes| bytes <= MAX_SHARED_BYTES);
        let message = format!("a type must have a fixed size of at most {MAX_SHARED_BYTES} bytes");
        require(fits, module.types.get_span(handle), message, "give arrays a `const` length")
    })
}

fn validate_constants(module: &Module, is_template: bool) -> Result<()> {
    for (handle, constant) in module.overrides.iter() {
        let span = module.overrides.get_span(handle);
        let name = constant.name.as_deref().unwrap_or_default();
        let is_integer = module.types[constant.ty].inner == TypeInner::Scalar(Scalar::I32);
        require(is_integer, span, format!("`{name}` must be an `i32`"), "for another type, use a hole")?;
        require(handle.index() < Constants::MAX_COUNT, span, "there are too many overrides", "use `const` for some")?;
        let has_value =
            Template::constant_default(module, constant).is_some() || (is_template && constant.init.is_none());
        require(has_value, span, format!("`{name}` needs a plain number as its value"), "write `= 1`, or use `const`")?;
    }
    module.global_expressions.iter().try_for_each(|(handle, expression)| {
        use Expression::{Compose, Constant, Literal, Splat, ZeroValue};
        let span = module.global_expressions.get_span(handle);
        let is_constant = matches!(expression, Literal(_) | Constant(_) | ZeroValue(_) | Compose { .. } | Splat { .. });
        require(is_constant, span, "an `override` can be used only inside a function", "use a `const` here")?;
        validate_number(expression, span)
    })
}

fn validate_number(expression: &Expression, span: Span) -> Result<()> {
    let is_reserved =
        matches!(*expression, Expression::Literal(Literal::I32(n)) if Constants::id_of_value(n).is_some());
    require(!is_reserved, span, "pixjit reserves this number", "write it as a `u32`, in a `bitcast<i32>`")
}

fn validate_function(
    function: &Function,
    span: Span,
    callees: &[InlinedSize],
    is_template: bool,
) -> Result<InlinedSize> {
    let expressions = &function.expressions;
    expressions
        .iter()
        .try_for_each(|(handle, expression)| validate_number(expression, expressions.get_span(handle)))?;
    let size = measure_block(&function.body, callees);
    let name = function.name.as_deref().unwrap_or_default();
    require(is_template || !size.has_barrier, span, format!("`{name}` has a barrier"), "only a template may")?;
    let max_operations = limits::FORMULA_OPERATIONS;
    let max_depth = limits::MODULE_NESTING;
    if size.operation_count <= max_operations && size.nesting_depth <= max_depth {
        return Ok(size);
    }
    let message =
        format!("with its calls inlined, `{name}` exceeds {max_operations} operations or a depth of {max_depth}");
    Err(span.to_range().into_iter().fold(Error::new(ErrorKind::Limit, message), Error::at))
}

fn validate_entry_point(module: &Module, callees: &[InlinedSize]) -> Result<()> {
    let has_one = matches!(&module.entry_points[..], [entry] if entry.stage == ShaderStage::Compute);
    let help = "write `@compute @workgroup_size(64, 4) fn main(@builtin(global_invocation_id) id: vec3<u32>)`";
    require(has_one, Span::UNDEFINED, "a template needs exactly one entry point, for compute", help)?;
    let entry = &module.entry_points[0];
    let span = Span::UNDEFINED;
    let [width, height, depth] = entry.workgroup_size;
    let fits =
        entry.workgroup_size_overrides.is_none() && depth == 1 && width.saturating_mul(height) <= MAX_INVOCATIONS;
    require(fits, span, format!("a workgroup must be flat and have at most {MAX_INVOCATIONS} invocations"), help)?;
    let members = module.types.iter().filter_map(|(_, ty)| match &ty.inner {
        TypeInner::Struct { members, .. } => Some(members.iter().map(|member| &member.binding)),
        _ => None,
    });
    let mut inputs = entry.function.arguments.iter().map(|argument| &argument.binding).chain(members.flatten());
    let reads_workgroup_count = inputs.any(|binding| *binding == Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)));
    require(
        !reads_workgroup_count,
        span,
        "a frame may be split into bands, so `num_workgroups` is unknown",
        "use `hole_extent`",
    )?;
    validate_function(&entry.function, span, callees, true).map(drop)
}

/// Requires the three holes that access frames, and a result from every other hole.
pub(super) fn validate_holes(template: &Template) -> Result<()> {
    let integer = Shape::scalar(Type::I32);
    let pixel_group = Shape { ty: Type::F32, components: 4 };
    let channels = template.channel_count().filter(|channels| [1, 3, 4].contains(channels)).unwrap_or(1);
    let pixel = Shape { ty: Type::F32, components: channels };
    let expected = [
        ("extent", Signature { arguments: Vec::new(), result: Some(Shape { components: 2, ..integer }) }),
        ("load", Signature { arguments: vec![integer; 2], result: Some(pixel) }),
        ("store", Signature { arguments: [vec![integer; 2], vec![pixel_group; channels]].concat(), result: None }),
    ];
    let span = |name: &str| template.find_hole(name).map(|hole| template.module.functions.get_span(hole.function));
    for (name, signature) in &expected {
        let is_declared = template.find_hole(name).is_some_and(|hole| hole.signature == *signature);
        let help =
            "`hole_load` returns f32, vec3<f32> or vec4<f32>, and `hole_store` takes a vec4<f32> for each channel";
        require(
            is_declared,
            span(name).unwrap_or_default(),
            format!("a template needs `hole_{name}{signature}`"),
            help,
        )?;
    }
    template.holes.iter().try_for_each(|hole| {
        let name = &hole.name;
        require(
            hole.signature.result.is_some() || name == "store",
            span(name).unwrap_or_default(),
            format!("`hole_{name}` returns nothing"),
            "give it a result",
        )
    })
}
