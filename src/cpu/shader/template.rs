//! A user's template: its entry point, with the pass's expressions in its holes.

use naga::{Binding, BuiltIn, Function, Handle, TypeInner};

use super::{Effect, Operand, Translator, analyse_module, check_loop_nesting, unsupported_error};
use crate::expr::{Dependencies, Immediate, Op, Value};
use crate::plan::{Custom, Edge, Pass, Size};
use crate::templates::Template;
use crate::{Error, Result};

/// The samples that one call of `hole_store` writes to each channel.
pub(in crate::cpu) const GROUP_WIDTH: u32 = 4;

/// The sources of the holes' bodies.
#[derive(Clone, Copy)]
pub(super) struct Holes<'a> {
    template: &'a Template,
    pass: &'a Pass,
    custom: &'a Custom,
    result_stride: usize,
}

/// The code of a template's invocations, as a function of a position within `size`.
///
/// If the invocations are independent, the position is the global invocation id. If they run in lockstep, a row holds a
/// row of workgroups, one after another.
pub(in crate::cpu) struct Dispatch<'d> {
    pub size: Size,
    pub workgroup_size: [u32; 2],
    /// In lockstep, one value that depends on every effect. Otherwise the address and the value of each
    /// [`Effect::WriteResult`], in order.
    pub results: Vec<Value<'d>>,
    /// What each `Op::Store` does. There is one only in lockstep.
    pub effects: Vec<Effect>,
    /// The size of a workgroup's memory, which starts as zeros.
    pub workgroup_word_count: usize,
}

/// The address of a result is `(channel * height + y) * result_stride + x`. `get_position` returns the position within
/// a size.
pub(in crate::cpu) fn translate_template<'d>(
    pass: &Pass,
    custom: &Custom,
    result_stride: usize,
    get_position: impl Fn(Size) -> [Value<'d>; 2],
) -> Result<Dispatch<'d>> {
    let template = Template::of_module(&custom.module);
    let info = analyse_module(&template.module);
    let workgroup_size @ [width, height] = template.workgroup_size();
    let column_count = pass.size.0.div_ceil(GROUP_WIDTH * width);
    let row_count = pass.size.1.div_ceil(height);
    let translate = |size: Size, global_id: [Value<'d>; 2], last_effect: Option<Value<'d>>| {
        let mut translator = Translator::new(global_id[0].dag, &template.module, &info, &custom.overrides);
        translator.holes = Some(Holes { template, pass, custom, result_stride });
        translator.last_effect = last_effect;
        translator.run_entry_point(workgroup_size, global_id)?;
        let dispatch = Dispatch {
            size,
            workgroup_size,
            results: translator.last_effect.into_iter().chain(translator.deferred_writes).collect(),
            effects: translator.effects,
            workgroup_word_count: translator.workgroup_cell_count * Effect::WORDS_PER_CELL,
        };
        Ok::<_, Error>((dispatch, translator.needs_lockstep))
    };
    let size = (column_count * width, row_count * height);
    if let (dispatch, false) = translate(size, get_position(size), None)? {
        return Ok(dispatch);
    }
    let size = (column_count * width * height, row_count);
    let [column, row] = get_position(size);
    let [workgroup_x, local_index] = divide(column, width * height);
    let [local_y, local_x] = divide(local_index, width);
    let global_id = [workgroup_x * width as i32 + local_x, row * height as i32 + local_y];
    Ok(translate(size, global_id, Some(column.dag.int(0)))?.0)
}

/// The quotient and the remainder.
fn divide(value: Value, divisor: u32) -> [Value; 2] {
    let divisor = divisor as i32;
    [value / divisor, (value - value / divisor * divisor).clamp(0, divisor - 1)]
}

/// The value of one input of the entry point.
fn build_input<'d>(
    binding: &Option<Binding>,
    [width, height]: [u32; 2],
    [x, y]: [Value<'d>; 2],
) -> Result<Vec<Value<'d>>> {
    let [workgroup_x, local_x] = divide(x, width);
    let [workgroup_y, local_y] = divide(y, height);
    let zero = x.dag.int(0);
    Ok(match binding {
        Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)) => vec![x, y, zero],
        Some(Binding::BuiltIn(BuiltIn::LocalInvocationId)) => vec![local_x, local_y, zero],
        Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) => vec![local_y * width as i32 + local_x],
        Some(Binding::BuiltIn(BuiltIn::WorkGroupId)) => vec![workgroup_x, workgroup_y, zero],
        Some(Binding::BuiltIn(BuiltIn::WorkGroupSize)) => [width, height, 1].map(|length| zero + length as i32).into(),
        _ => return Err(unsupported_error(binding)),
    })
}

impl<'d> Translator<'_, 'd> {
    fn run_entry_point(&mut self, workgroup_size: [u32; 2], global_id: [Value<'d>; 2]) -> Result<()> {
        self.declare_globals()?;
        let entry = &self.module.entry_points[0].function;
        let mut arguments = Vec::new();
        for argument in &entry.arguments {
            let bindings = match &self.module.types[argument.ty].inner {
                TypeInner::Struct { members, .. } => members.iter().map(|member| &member.binding).collect(),
                _ => vec![&argument.binding],
            };
            let inputs = bindings.into_iter().map(|binding| build_input(binding, workgroup_size, global_id));
            arguments.push(Operand::Scalars(inputs.collect::<Result<Vec<_>>>()?.concat()));
        }
        self.inline_function(entry, self.info.get_entry_point(0), arguments)?;
        check_loop_nesting(self.dag)
    }

    /// Returns the result of a call, if `function` is a hole that does not keep its own body.
    pub(super) fn call_hole(
        &mut self,
        function: Handle<Function>,
        arguments: &[Operand<'d>],
    ) -> Option<Vec<Value<'d>>> {
        let Holes { template, pass, custom, result_stride } = self.holes?;
        let name = template.holes.iter().find(|hole| hole.function == function)?.name.as_str();
        let to_scalars = |argument: &Operand<'d>| {
            if let Operand::Scalars(scalars) = argument { scalars.clone() } else { Vec::new() }
        };
        let arguments: Vec<_> = arguments.iter().flat_map(to_scalars).collect();
        let dag = self.dag;
        let size = [pass.size.0, pass.size.1].map(|length| dag.int(length as i32));
        Some(match name {
            "extent" => size.into(),
            "load" => {
                let loads: Vec<_> = pass.loads.iter().map(|load| dag.value(load.value)).collect();
                let position = [0, 1].map(|axis| Edge::Clamp.map_index(arguments[axis], size[axis]));
                dag.rewrite(&loads, Dependencies::COLUMN | Dependencies::ROW, |old, _| {
                    (old.op() == Op::Position).then(|| position[old.instruction().index()])
                })
            }
            "store" => {
                self.write_results(pass.size, result_stride, [arguments[0], arguments[1]], &arguments[2..]);
                Vec::new()
            }
            _ => {
                let (_, results) = custom.holes.iter().find(|(other, _)| other == name)?;
                self.evaluate_formula(&dag.values(results), &arguments)
            }
        })
    }

    /// `samples` has those of the group for each channel.
    fn write_results(
        &mut self,
        (width, height): Size,
        stride: usize,
        [group, y]: [Value<'d>; 2],
        samples: &[Value<'d>],
    ) {
        let group_width = GROUP_WIDTH as i32;
        let is_inside = group.ge(0) & group.lt(width.div_ceil(GROUP_WIDTH) as i32) & y.ge(0) & y.lt(height as i32);
        for (index, sample) in (0..).zip(samples) {
            let offset = index / group_width * height as i32 * stride as i32 + index % group_width;
            let address = y * stride as i32 + group * group_width + offset;
            self.add_effect(Effect::WriteResult, is_inside.select(address, -1), sample.to_bits());
        }
    }

    /// Only invocations on the current path run the formula's loops and report its errors.
    fn evaluate_formula(&self, results: &[Value<'d>], arguments: &[Value<'d>]) -> Vec<Value<'d>> {
        let is_active = self.path.is_active;
        let evaluated = self.dag.rewrite(results, Dependencies::DEVICE, |old, operands| {
            match (old.op(), old.instruction().immediate) {
                (Op::Argument, _) => Some(arguments[old.instruction().index()]),
                (Op::Report, Immediate::Status { word, .. }) => {
                    Some(operands[0].report_status(word, is_active.select(operands[1], 0)))
                }
                _ => None,
            }
        });
        let guard = |value: Value<'d>| match value.depends_on(Dependencies::REPORT) {
            true => is_active.select(value, self.dag.constant(value.ty(), 0.0)),
            false => value,
        };
        evaluated.into_iter().map(guard).collect()
    }
}
