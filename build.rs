//! Parses and validates the kernel templates, stores them as Naga IR, and generates their typed Rust bindings.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use heck::ToUpperCamelCase;
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Expression, Handle, Literal, Module, Scalar, Type};

const TEMPLATE_DIRECTORY: &str = "src/templates";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={TEMPLATE_DIRECTORY}");
    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    let entries = fs::read_dir(TEMPLATE_DIRECTORY)?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "wgsl"));
    paths.sort();

    let [mut variants, mut rows, mut bindings] = [const { String::new() }; 3];
    for path in paths {
        let module = compile_template(&path)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        fs::write(output_directory.join(format!("{name}.ir")), postcard::to_vec(&module)?)?;
        write!(variants, "{},", name.to_upper_camel_case())?;
        write!(rows, r#"("{name}", include_bytes!("{name}.ir")),"#)?;
        write_bindings(&mut bindings, &name, &module)?;
    }
    let source = format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)] pub(crate) enum BuiltIn {{ {variants} }}
         const BUILT_IN: &[(&str, &[u8])] = &[{rows}];
         {bindings}"
    );
    Ok(fs::write(output_directory.join("templates.rs"), source)?)
}

fn compile_template(path: &Path) -> Result<Module, Box<dyn Error>> {
    let source = fs::read_to_string(path)?;
    let path = path.display().to_string();
    let module = naga::front::wgsl::parse_str(&source);
    let mut module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string_with_path(&source, &path)));
    if let Err(error) = Validator::new(ValidationFlags::all(), Capabilities::FLOAT64).validate(&module) {
        panic!("{}", error.emit_to_string_with_path(&source, &path));
    }
    let entry_points = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entry_points) {
        function.named_expressions.clear();
    }
    Ok(module)
}

/// Writes the Rust module for one template. `src/templates/mod.rs` describes its items.
fn write_bindings(output: &mut String, name: &str, module: &Module) -> std::fmt::Result {
    let [mut fields, mut constants, mut bodies, mut holes, mut items] = [const { String::new() }; 5];
    for (_, constant) in module.overrides.iter() {
        let field = constant.name.as_deref().unwrap_or_default().to_lowercase();
        write!(fields, "pub {field}: i32,")?;
        write!(constants, "bindings.{field},")?;
    }
    for (_, function) in module.functions.iter() {
        let Some(hole) = function.name.as_deref().and_then(|name| name.strip_prefix("hole_")) else { continue };
        match &function.result {
            Some(result) => write!(fields, "pub hole_{hole}: [Value<'d>; {}],", get_shape(module, result.ty).1)?,
            None => write!(fields, "pub hole_{hole}: Vec<Value<'d>>,")?,
        }
        write!(bodies, "Vec::from_iter(bindings.hole_{hole}),")?;
        write!(holes, "{},", hole.to_upper_camel_case())?;
        if !function.arguments.is_empty() {
            write_arguments(&mut items, &hole.to_upper_camel_case(), module, function)?;
        }
    }
    for (_, constant) in module.constants.iter() {
        if let (Some(name), Expression::Literal(Literal::I32(value))) =
            (&constant.name, &module.global_expressions[constant.init])
        {
            write!(items, "pub(crate) const {name}: i32 = {value};")?;
        }
    }
    let variant = name.to_upper_camel_case();
    write!(
        output,
        "#[allow(dead_code)] pub(crate) mod {name} {{
            #[allow(unused_imports)] use super::{{BuiltIn, Dag, Instantiation, TemplateId, Type, Value}};
            pub(crate) struct Bindings<'d> {{ {fields} }}
            impl<'d> From<Bindings<'d>> for Instantiation<'d> {{
                fn from(bindings: Bindings<'d>) -> Self {{
                    let template = TemplateId::BuiltIn(BuiltIn::{variant});
                    Self {{ template, constants: vec![{constants}], hole_bodies: vec![{bodies}] }}
                }}
            }}
            #[derive(Clone, Copy)] pub(crate) enum Hole {{ {holes} }}
            pub(crate) const HOLES: &[Hole] = {{ use Hole::*; &[{holes}] }};
            {items}
        }}"
    )
}

/// Writes a structure with the arguments of a hole, whose scalars are numbered in order.
fn write_arguments(output: &mut String, name: &str, module: &Module, hole: &naga::Function) -> std::fmt::Result {
    let [mut fields, mut values] = [const { String::new() }; 2];
    let mut index = 0;
    for argument in &hole.arguments {
        let field = argument.name.as_deref().unwrap_or_default();
        let (ty, count) = get_shape(module, argument.ty);
        if count == 1 {
            write!(fields, "pub {field}: Value<'d>,")?;
            write!(values, "{field}: dag.argument({index}, Type::{ty}),")?;
        } else {
            write!(fields, "pub {field}: [Value<'d>; {count}],")?;
            write!(
                values,
                "{field}: {:?}.map(|index| dag.argument(index, Type::{ty})),",
                Vec::from_iter(index..index + count)
            )?;
        }
        index += count;
    }
    write!(
        output,
        "pub(crate) struct {name}<'d> {{ {fields} }}
         impl<'d> {name}<'d> {{ pub fn new(dag: &'d Dag) -> Self {{ Self {{ {values} }} }} }}"
    )
}

/// The name of a type's scalar in `expr::Type`, and its number of components.
fn get_shape(module: &Module, ty: Handle<Type>) -> (&'static str, usize) {
    let (size, scalar) = module.types[ty].inner.vector_size_and_scalar().expect("a hole uses scalars and vectors");
    let name = match scalar {
        Scalar::BOOL => "Bool",
        Scalar::I32 => "I32",
        Scalar::F32 => "F32",
        _ => panic!("a built-in hole cannot use {scalar:?}"),
    };
    (name, size.map_or(1, |size| size as usize))
}
