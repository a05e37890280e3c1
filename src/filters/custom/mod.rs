//! `template`: runs a user-written template, with formulas as the bodies of its holes.

use crate::expr::Scope;
use crate::filters::prelude::*;
use crate::modules::Entry;
use crate::plan::{self, Load, PassOp};
use crate::planner::{ResultType, saturate_sample};
use crate::templates::{Hole, Template};
use crate::text::unknown_name_error;
use crate::{Error, Module};

filters! {
    /// Runs a [user-written template](extending.md). Any other option names one of its holes or constants.
    TEMPLATE("template", timeline, extra_options) = |options: Options, arguments| create(options, arguments);
}

options! {
    struct Options {
        /// The template's file, or its name in the library. Required.
        module: Option<(String, Module)> = custom(|| Kind::Text("a name"), import_template);
        /// Bit mask of the components to filter, in the order Y, U, V, A or R, G, B, A.
        planes: i32 = integer(0..=15), "15";
        precision: Option<Precision> = PRECISION;
    }
}

/// The holes that access frames. Formulas supply the bodies of the others.
const FRAME_HOLES: [&str; 3] = ["extent", "load", "store"];

struct Custom {
    name: String,
    module: Module,
    /// The template's `override`s, by id.
    constants: Vec<i32>,
    /// Indexed by hole. A hole without a formula keeps its default body.
    formulas: Vec<Option<Formula>>,
    planes: i32,
    precision: Precision,
}

/// Returns the name and the module of the template that `argument` names.
fn import_template(argument: Argument) -> Result<(String, Module)> {
    match argument.library().import(argument.snippet().expect("`module` has no default"))? {
        Entry::Module(module) if module.template().is_some() => Ok((argument.text.into(), module)),
        _ => Err(argument
            .error(format!("`{}` is not a template", argument.text))
            .with_help("a template has an entry point and `hole_` functions; formulas can `import` other files")),
    }
}

fn create(options: Options, arguments: &Arguments) -> Result<Filter> {
    let Some((name, module)) = options.module else {
        return Err(arguments.error("`template` needs a module").with_help("try `template=blur.wgsl`"));
    };
    let template = module.template().expect("`import_template` accepts only templates");

    let formula_holes = template.holes.iter().map(|hole| hole.name.as_str()).filter(|name| !FRAME_HOLES.contains(name));
    let option_names = || formula_holes.clone().chain(template.constant_names());
    if let Some(unknown) = arguments.extra_names().find(|extra| option_names().all(|name| name != extra.as_str())) {
        let error = unknown_name_error(&format!("`{name}` option"), unknown.as_str(), unknown.span(), option_names());
        let help = format!("its holes and constants are: {}", option_names().collect::<Vec<_>>().join(", "));
        return Err(if error.help().is_some() { error } else { error.with_help(help) });
    }

    // The module declares these options, so they have no rows.
    let find_argument = |name: &str| arguments.iter().find(|argument| argument.name == name);
    let read_constant = |(constant, default): (&str, Option<i32>)| match find_argument(constant) {
        Some(argument) => types::integer(i32::MIN..=i32::MAX).parse(argument),
        None => default.ok_or_else(|| arguments.error(format!("`{name}` needs a value for `{constant}`"))),
    };
    let read_formula = |hole: &Hole| find_argument(&hole.name).map(Argument::parse_formula).transpose();
    let constants =
        template.constant_names().zip(template.constant_defaults()).map(read_constant).collect::<Result<_>>()?;
    let formulas = template.holes.iter().map(read_formula).collect::<Result<_>>()?;

    let has_f64 = template.holes.iter().any(|hole| hole.signature.result.is_some_and(|shape| shape.ty == Type::F64));
    let precision = options.precision.unwrap_or(if has_f64 { Precision::Exact } else { Precision::Fast });
    let custom = Custom { name, module, constants, formulas, planes: options.planes, precision };
    let is_per_plane = custom.channel_count() == 1;
    Ok(Filter {
        formats: Formats::same(FormatSet::matching(|format| is_per_plane || format.family() == Family::Rgb)),
        precision: Some(precision),
        ..Filter::new(move |context, inputs| custom.apply(context, inputs))
    })
}

impl Custom {
    fn apply<'d>(&self, context: &FilterContext<'_, 'd>, inputs: &[Image<'d>]) -> Result<Image<'d>> {
        let input = &inputs[0];
        let channels = self.channel_count();
        let format = input.picture.format;
        let mut output = input.clone();
        let is_selected = |component: usize| component < input.components.len() && self.planes >> component & 1 == 1;
        let pass_count = if channels == 1 { input.components.len() } else { 1 };
        for first in (0..pass_count).filter(|&first| channels > 1 || is_selected(first)) {
            let results = (first..).zip(self.add_pass(context, input, first)?);
            for (component, level) in results.filter(|&(component, _)| is_selected(component)) {
                output.components[component] = saturate_sample(level * f64::from(format.peak()), format, component);
            }
        }
        Ok(output)
    }

    fn template(&self) -> &Template {
        self.module.template().expect("`import_template` accepts only templates")
    }

    /// The number of components that the template processes at once.
    fn channel_count(&self) -> usize {
        self.template().channel_count().expect("a validated template has `hole_load`")
    }

    /// Applies the template to the components from `first`, and returns its results as fractions of full scale.
    fn add_pass<'d>(&self, context: &FilterContext<'_, 'd>, input: &Image<'d>, first: usize) -> Result<Vec<Value<'d>>> {
        let planner = context.planner;
        let size = input.picture.component_size(first);
        let scale = f64::from(input.picture.format.peak()).recip();
        let load_level = |component: usize| {
            let value = match component < input.components.len() {
                true => {
                    planner.limit_component_cost(input, component, planner.costs().max_fused_load).cast(Type::F32)
                        * scale
                }
                false => planner.dag.constant(Type::F32, 1.0),
            };
            Load { size, value: value.id }
        };
        let loads = (first..first + self.channel_count()).map(load_level).collect();
        let [width, height] = planner.dag.size(size);
        let mut holes = Vec::new();
        for (hole, formula) in self.template().holes.iter().zip(&self.formulas) {
            let Some(formula) = formula else { continue };
            let scope = Scope::new(planner.dag, self.precision)
                .with_condition(context.enabled)
                .with_variable("W", width)
                .with_variable("H", height)
                .with_variable("T", context.time())
                .with_variable("N", context.index())
                .with_variable("PLANE", context.integer(first as i32));
            let results = self.build_hole(context, hole, formula, scope)?;
            holes.push((hole.name.clone(), results.iter().map(|result| result.id).collect()));
        }
        let custom = plan::Custom { module: self.module.reference().clone(), overrides: self.constants.clone(), holes };
        Ok(planner.add_operation(&self.name, size, loads, PassOp::Custom(custom), ResultType::Float))
    }

    /// Builds a formula as the result of a hole, with the hole's arguments added to `scope`.
    fn build_hole<'s, 'd: 's>(
        &'s self,
        context: &FilterContext<'_, 'd>,
        hole: &Hole,
        formula: &Formula,
        mut scope: Scope<'s, 'd>,
    ) -> Result<Vec<Value<'d>>> {
        let scalar_types = hole.signature.scalar_types().enumerate();
        let scalars: Vec<_> = scalar_types.map(|(index, ty)| context.planner.dag.argument(index, ty)).collect();
        let mut remaining = scalars.as_slice();
        let declared = &self.template().module.functions[hole.function].arguments;
        for (argument, shape) in declared.iter().zip(&hole.signature.arguments) {
            let components = remaining.split_off(..shape.components).expect("each argument has its scalars");
            scope = scope.with_vector(argument.name.as_deref().unwrap_or_default(), components);
        }
        let frame_index = context.index();
        let to_bits = |value: &Value<'d>| value.cast(Type::F32).to_bits();
        let scope = scope.with_sample_id(move || scalars.iter().map(to_bits).chain([frame_index.to_int()]).collect());

        let term = formula.build_term(&scope)?;
        let shape = hole.signature.result.expect("a hole that a formula fills has a result");
        if term.len() != 1 && term.len() != shape.components {
            let Hole { name, signature, .. } = hole;
            let message =
                format!("this formula returns a vec{}, but `{}` has `hole_{name}{signature}`", term.len(), self.name);
            return Err(Error::text(formula.span(), message));
        }
        Ok((0..shape.components).map(|index| shape.convert(term[index % term.len()])).collect())
    }
}
