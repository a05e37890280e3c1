//! Validates a stage's neutral program: its buffers and views, the order of its passes, and each pass's operation.

use super::expressions::{get_view_type, validate_expressions};
use super::{MAX_BUFFER_BYTES, Result, require};
use crate::expr::{Dag, Dependencies, Op, Type, Value, ValueId};
use crate::plan::{
    Buffer, Custom, Field, Fold, HostInput, Layout, Pass, PassOp, Program, Rank, Recurrence, ResampleAxis, Role,
    Separable, Size, Stage, View,
};
use crate::{Picture, Plan, limits};

/// The maximum width and height of a table, and length of a recurrence's warm-up or segment.
const MAX_LENGTH: u32 = 1 << 20;
const ALL_TYPES: [Type; 4] = [Type::Bool, Type::I32, Type::F32, Type::F64];
const NUMBER_TYPES: &[Type] = &[Type::I32, Type::F32, Type::F64];
const WORD_TYPES: &[Type] = &[Type::I32, Type::F32];

pub(super) fn validate_program(plan: &Plan, stage: &Stage) -> Result {
    let program = &stage.program;
    let is_missing =
        |input: &HostInput| matches!(*input, HostInput::Parameter(index) if index >= plan.parameters.len());
    require(!program.inputs.iter().any(is_missing), "an expression reads a parameter that does not exist")?;
    require(
        program.buffers.iter().all(|buffer| is_valid_buffer(plan, stage, buffer)),
        "a buffer has an invalid layout",
    )?;
    let stored_views = program.passes.iter().flat_map(|pass| &pass.stores).map(|store| &store.view);
    let mut views = program.views.iter().chain(stored_views);
    require(views.all(|&view| get_view_size(program, view).is_some()), "a view does not match its buffer")?;
    let is_root = validate_expressions(program)?;
    let dag = Dag::import(&program.expressions, 0);
    #[cfg(feature = "compiler")]
    super::modules::validate_calls(program, &dag)?;

    // For each buffer, the lowest level that can read it.
    let to_input_level = |buffer: &Buffer| matches!(buffer.role, Role::Input { .. }).then_some(0);
    let mut ready_levels: Vec<_> = program.buffers.iter().map(to_input_level).collect();
    require(program.passes.is_sorted_by_key(|pass| pass.level), "the passes are not sorted by level")?;
    for pass in &program.passes {
        require((pass.level as usize) < program.passes.len(), "a pass has an invalid level")?;
        let roots: Vec<_> = pass.clone().roots_mut().into_iter().map(|root| *root).collect();
        require(roots.iter().all(|&root| is_root.get(root as usize) == Some(&true)), "a pass lacks an expression")?;
        let samples = dag.post_order(&dag.values(&roots), |value| value.depends_on(Dependencies::MEMORY));
        for sample in samples.into_iter().filter(|value| value.op() == Op::Sample) {
            let ready_level = ready_levels[program.views[sample.instruction().index()].buffer()];
            require(
                ready_level.is_some_and(|level| level <= pass.level),
                "a pass reads a buffer before it is written",
            )?;
        }
        let buffers = pass.stores.iter().map(|store| store.view.buffer());
        require(
            buffers.clone().all(|id| ready_levels[id].is_none()),
            "a pass writes an input or another pass's buffer",
        )?;
        buffers.for_each(|id| ready_levels[id] = Some(pass.level + 1));
        PassValidator { program, dag: &dag, pass }.validate()?;
    }

    require(program.outputs.len() == stage.outputs.len(), "a stage's output count does not match its program")?;
    for (planes, &link) in program.outputs.iter().zip(&stage.outputs) {
        let picture = &plan.links[link].picture;
        let is_valid = |(plane, &id): (usize, &usize)| {
            program
                .buffers
                .get(id)
                .is_some_and(|buffer| holds_plane(buffer, picture, plane) && ready_levels[id].is_some())
        };
        require(
            planes.len() == picture.format.planes() && planes.iter().enumerate().all(is_valid),
            "an output lacks a plane",
        )?;
    }
    Ok(())
}

fn is_within((width, height): Size, max_length: u32) -> bool {
    [width, height].iter().all(|length| (1..=max_length).contains(length))
}

fn is_valid_buffer(plan: &Plan, stage: &Stage, buffer: &Buffer) -> bool {
    let has_valid_layout = match buffer.layout {
        Layout::Plane { format, size, plane } => is_within(size, limits::FRAME_SIDE) && plane < format.planes(),
        Layout::Tables { size, ref types, .. } => {
            let entry_bytes: u64 = types.iter().map(|ty| 4 * ty.word_count() as u64).sum();
            let bytes = entry_bytes.saturating_mul(u64::from(size.0) * u64::from(size.1));
            is_within(size, MAX_LENGTH) && (1..=MAX_BUFFER_BYTES).contains(&bytes)
        }
    };
    let Role::Input { input, plane } = buffer.role else { return has_valid_layout };
    has_valid_layout
        && input < stage.timing.program_input_count(stage.inputs.len())
        && holds_plane(buffer, &plan.links[stage.inputs[input % stage.inputs.len()]].picture, plane)
}

/// Whether a buffer with a valid layout can be this plane of a frame.
fn holds_plane(buffer: &Buffer, picture: &Picture, plane: usize) -> bool {
    let Layout::Plane { format, size, plane: own_plane } = buffer.layout else { return false };
    buffer.role != Role::Persistent
        && plane < picture.format.planes()
        && Picture::new(format, size.0, size.1).plane_size(own_plane) == picture.plane_size(plane)
}

/// The size of a view, if it is a table of its buffer or an element of one of its buffer's components.
fn get_view_size(program: &Program, view: View) -> Option<Size> {
    match (view, &program.buffers.get(view.buffer())?.layout) {
        (View::Table { index, .. }, Layout::Tables { size, types, .. }) => (index < types.len()).then_some(*size),
        (View::Component { field, size, .. }, &Layout::Plane { format, size: (width, height), plane }) => {
            let is_of_component = |component: usize| {
                let whole = Field::new(format, component);
                let mut halves = (0..format.sample_bytes() as i32 / 2).map(|index| Field {
                    offset: whole.offset + 2 * index,
                    shift: 0,
                    bit_count: 16,
                    ..whole
                });
                format.stored_components()[component].plane == plane
                    && size == Picture::new(format, width, height).component_size(component)
                    && (field == whole || halves.any(|half| half == field))
            };
            (0..format.stored_components().len()).any(is_of_component).then_some(size)
        }
        _ => None,
    }
}

/// The leaves that an expression may have, apart from numbers and the host's inputs.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Position,
    /// The position, and the operation's results, which have this type.
    Store(Type),
    Arguments(&'a [ValueId]),
}

struct PassValidator<'a> {
    program: &'a Program,
    dag: &'a Dag,
    pass: &'a Pass,
}

impl PassValidator<'_> {
    fn get_type(&self, id: ValueId) -> Type {
        self.dag.value(id).ty()
    }

    /// Requires an expression with one of these types.
    fn validate_root(&self, root: ValueId, types: &[Type], scope: Scope) -> Result {
        require(types.contains(&self.get_type(root)), "an expression of a pass has the wrong type")?;
        let is_in_scope = |value: Value| match (value.op(), scope) {
            (Op::Argument, Scope::Arguments(arguments)) => arguments.contains(&value.id),
            (Op::Channel, Scope::Store(ty)) => value.ty() == ty && value.instruction().index() < self.pass.loads.len(),
            (Op::Position | Op::TableIndex, Scope::Position | Scope::Store(_)) => true,
            (op, _) => !matches!(op, Op::Argument | Op::Channel | Op::Position | Op::TableIndex),
        };
        let nodes = self.dag.post_order(&[self.dag.value(root)], |value| !value.is_uniform());
        require(nodes.into_iter().all(is_in_scope), "an expression reads a value that its pass does not provide")
    }

    /// Requires `Op::Argument`s with one of these types.
    fn validate_arguments(&self, arguments: &[ValueId], types: &[Type]) -> Result {
        let is_valid = |value: &Value| value.op() == Op::Argument && types.contains(&value.ty());
        require(self.dag.values(arguments).iter().all(is_valid), "an operation has an invalid argument")
    }

    /// Requires one of these numbers of loads. Except for resampling, they have the pass's size.
    fn validate_loads(&self, counts: &[usize], types: &[Type]) -> Result {
        let Pass { loads, size, op, .. } = self.pass;
        let has_size = matches!(op, PassOp::Resample(_)) || loads.iter().all(|load| load.size == *size);
        require(counts.contains(&loads.len()) && has_size, "a pass has the wrong number or size of loads")?;
        loads.iter().try_for_each(|load| self.validate_root(load.value, types, Scope::Position))
    }

    fn validate(&self) -> Result {
        use Type::{F32, F64, I32};
        let Pass { size, op, stores, loads, .. } = self.pass;
        let is_map = *op == PassOp::Map;
        require(is_within(*size, if is_map { MAX_LENGTH } else { limits::FRAME_SIDE }), "a pass has an invalid size")?;
        let result_type = match op {
            PassOp::Map => self.validate_loads(&[0], &[]).map(|()| F32),
            PassOp::Resample(channels) => self.validate_resample(channels).map(|()| F32),
            PassOp::Separable(separable) => self.validate_separable(separable).map(|()| F32),
            PassOp::Fold(fold) => self.validate_fold(fold).map(|()| self.get_type(fold.result)),
            PassOp::Recurrence(recurrence) => {
                self.validate_recurrence(recurrence).map(|()| self.get_type(recurrence.result))
            }
            PassOp::PrefixSum { axis } => {
                require(*axis < 2, "a prefix sum has an invalid axis")?;
                self.validate_loads(&[1], &[I32, F64]).map(|()| self.get_type(loads[0].value))
            }
            PassOp::Rank(rank) => self.validate_rank(rank).map(|()| I32),
            PassOp::Custom(custom) => self.validate_custom(custom).map(|()| F32),
        }?;
        require(!stores.is_empty(), "a pass stores nothing")?;
        for (index, store) in stores.iter().enumerate() {
            let (width, height) = get_view_size(self.program, store.view).unwrap_or_default();
            let is_component = matches!(store.view, View::Component { .. });
            let is_subsampled = is_map && is_component && width < size.0;
            require((width == size.0 || is_subsampled) && height == size.1, "a store does not have its pass's size")?;
            require(stores[..index].iter().all(|other| other.view != store.view), "a pass stores a view twice")?;
            let view_type = get_view_type(self.program, store.view);
            let types = if is_component { &ALL_TYPES } else { view_type.as_slice() };
            self.validate_root(store.value, types, Scope::Store(result_type))?;
        }
        Ok(())
    }

    fn validate_resample(&self, channels: &[[ResampleAxis; 2]]) -> Result {
        require((1..=4).contains(&channels.len()), "a resampling pass has an invalid number of channels")?;
        self.validate_loads(&[channels.len()], &[Type::F32])?;
        for (axes, load) in channels.iter().zip(&self.pass.loads) {
            let source_size: Size = axes.map(|axis| axis.geometry.source_length).into();
            let is_valid = axes.iter().all(|axis| axis.geometry.is_valid());
            let has_size = source_size == load.size && is_within(load.size, limits::FRAME_SIDE);
            require(is_valid && has_size, "a resampling pass has an invalid geometry")?;
            axes.iter().try_for_each(|axis| self.validate_root(axis.weight, &[Type::F32], Scope::Position))?;
        }
        Ok(())
    }

    fn validate_separable(&self, Separable { weights, .. }: &Separable) -> Result {
        self.validate_loads(&[1], &[Type::F32])?;
        let has_radius =
            |weights: &Vec<_>| weights.len() % 2 == 1 && weights.len() / 2 <= Separable::MAX_RADIUS as usize;
        require(weights.iter().all(has_radius), "a convolution has an invalid number of weights")?;
        weights.iter().flatten().try_for_each(|&weight| self.validate_root(weight, &[Type::F32], Scope::Arguments(&[])))
    }

    fn validate_fold(&self, fold: &Fold) -> Result {
        let Fold { centre, neighbour, offset, position, weight, ref accumulators, .. } = *fold;
        self.validate_loads(&[1], WORD_TYPES)?;
        let state: Vec<_> = accumulators.iter().map(|accumulator| accumulator.argument).collect();
        let word_count: usize = state.iter().map(|&argument| self.get_type(argument).word_count()).sum();
        require(is_valid_radius(fold.radius) && word_count <= 4, "a fold has an invalid radius or state")?;
        self.validate_arguments(&[centre, neighbour], &[self.get_type(self.pass.loads[0].value)])?;
        self.validate_arguments(&[offset, position].concat(), &[Type::I32])?;
        let mut arguments = [&state[..], &[centre]].concat();
        self.validate_root(fold.result, WORD_TYPES, Scope::Arguments(&arguments))?;
        arguments.extend([&[neighbour][..], &offset, &position].concat());
        if let Some(weight) = weight {
            self.validate_arguments(&[weight.argument], &ALL_TYPES)?;
            self.validate_root(weight.value, &[self.get_type(weight.argument)], Scope::Arguments(&offset))?;
            arguments.push(weight.argument);
        }
        self.validate_arguments(&state, NUMBER_TYPES)?;
        accumulators.iter().try_for_each(|accumulator| {
            let types = [self.get_type(accumulator.argument)];
            self.validate_root(accumulator.initial, &types, Scope::Arguments(&[centre]))?;
            self.validate_root(accumulator.next, &types, Scope::Arguments(&arguments))
        })
    }

    fn validate_recurrence(&self, recurrence: &Recurrence) -> Result {
        let Recurrence { segment_length, warm_up_length, ref taps, iteration, input, is_first, accumulator, .. } =
            *recurrence;
        self.validate_loads(&[1], WORD_TYPES)?;
        let is_length = |length: i32| (0..=MAX_LENGTH as i32).contains(&length) && length % Recurrence::ALIGNMENT == 0;
        let has_lengths = is_length(segment_length) && is_length(warm_up_length) && segment_length > 0;
        require(recurrence.axis < 2 && has_lengths, "a recurrence has an invalid axis or length")?;
        let mut arguments: Vec<_> = taps.iter().map(|tap| tap.argument).collect();
        self.validate_arguments(&arguments, &[self.get_type(self.pass.loads[0].value)])?;
        taps.iter().try_for_each(|tap| self.validate_root(tap.value, &[Type::I32], Scope::Arguments(&[])))?;
        self.validate_arguments(&[iteration], &[Type::I32])?;
        self.validate_arguments(&[is_first], &[Type::Bool])?;
        self.validate_arguments(&[input.argument, accumulator.argument], WORD_TYPES)?;
        arguments.push(iteration);
        self.validate_root(input.value, &[self.get_type(input.argument)], Scope::Arguments(&arguments))?;
        let arguments = [accumulator.argument, input.argument, is_first];
        self.validate_root(accumulator.next, &[self.get_type(accumulator.argument)], Scope::Arguments(&arguments))?;
        self.validate_root(recurrence.result, WORD_TYPES, Scope::Arguments(&[accumulator.argument]))
    }

    fn validate_rank(&self, &Rank { radius, rank, range }: &Rank) -> Result {
        self.validate_loads(&[1], &[Type::I32])?;
        let is_valid = is_valid_radius(radius) && (0..(2 * radius[0] + 1) * (2 * radius[1] + 1)).contains(&rank);
        require(is_valid, "an order statistic has an invalid radius or rank")?;
        range.into_iter().flatten().try_for_each(|limit| self.validate_root(limit, &[Type::I32], Scope::Position))
    }

    fn validate_custom(&self, custom: &Custom) -> Result {
        self.validate_loads(&[1, 3, 4], &[Type::F32])?;
        for (_, results) in &custom.holes {
            let nodes = self.dag.post_order(&self.dag.values(results), |value| value.depends_on(Dependencies::DEVICE));
            let arguments: Vec<_> =
                nodes.into_iter().filter(|value| value.op() == Op::Argument).map(|value| value.id).collect();
            results
                .iter()
                .try_for_each(|&result| self.validate_root(result, &ALL_TYPES, Scope::Arguments(&arguments)))?;
        }
        #[cfg(feature = "compiler")]
        super::modules::validate_template(custom, self.pass.loads.len(), self.dag)?;
        Ok(())
    }
}

fn is_valid_radius(radius: [i32; 2]) -> bool {
    radius.iter().all(|radius| (0..=limits::WINDOW_RADIUS).contains(radius))
}
