//! Generates random kernels, and arguments for them.

use fastrand::Rng;

use super::{Arguments, LANE_COUNT, create_leaf, schedule_kernel};
use crate::cpu::kernel::{Element, Signature, Table};
use crate::cpu::memory::PADDING_BYTES;
use crate::expr::{Bounds, Dag, Function, Immediate, Instruction, Op, Type, Value, math};

/// Intervals on both sides of the limits of 8-bit and 16-bit lanes. The first [`NARROW_RANGE_COUNT`] fit in 16 bits.
const INTEGER_RANGES: [(i32, i32); 13] = [
    (0, 1),
    (0, 15),
    (0, 127),
    (0, 255),
    (0, 256),
    (-128, 127),
    (0, 1023),
    (0, 32767),
    (0, 65535),
    (-32768, 32767),
    (-1, 65535),
    (0, i32::MAX),
    (i32::MIN, i32::MAX),
];
const NARROW_RANGE_COUNT: usize = 10;
const MAX_NESTING_DEPTH: usize = 3;

pub(super) const SPECIAL_FLOATS: [f64; 14] =
    [0.0, 0.5, 1.0, 1.5, 2.5, 255.0, 1e-40, 1e-310, 8_388_609.0, 3e9, 3e38, 1e300, f64::INFINITY, f64::NAN];

pub(super) struct Case {
    pub function: Function,
    pub signature: Signature,
    pub arguments: Arguments,
    /// Whether it has neither loads nor binary32 library functions, so that the scalar interpreter defines its results.
    pub has_scalar_reference: bool,
}

pub(super) fn generate_case(seed: u64) -> Case {
    let dag = Dag::default();
    let mut random = Rng::with_seed(seed);
    let mut generator = Generator {
        dag: &dag,
        types: &[Type::Bool, Type::I32, Type::F32, Type::F64][..random.usize(2..=4)],
        ranges: &INTEGER_RANGES[..[4, NARROW_RANGE_COUNT, INTEGER_RANGES.len()][random.usize(..3)]],
        has_scalar_reference: random.bool(),
        has_control_flow: random.bool(),
        values: Vec::new(),
        signature: Signature::default(),
        arguments: Arguments::default(),
        random,
    };
    let scale = 1 << generator.random.usize(..6);
    (0..=generator.random.usize(..scale)).for_each(|_| generator.add_input());
    (0..generator.random.usize(..4)).for_each(|_| generator.add_uniform());
    generator.add_values(3 * scale, 0);
    let results: Vec<_> = (0..=generator.random.usize(..2 * scale)).map(|age| generator.add_output(age)).collect();
    let function = schedule_kernel(&dag, &results, [1, 16, 64][generator.random.usize(..3)]);
    let Generator { signature, arguments, has_scalar_reference, .. } = generator;
    Case { function, signature, arguments, has_scalar_reference }
}

struct Generator<'d> {
    dag: &'d Dag,
    random: Rng,
    types: &'static [Type],
    ranges: &'static [(i32, i32)],
    has_scalar_reference: bool,
    has_control_flow: bool,
    /// The values in scope.
    values: Vec<Value<'d>>,
    signature: Signature,
    arguments: Arguments,
}

impl<'d> Generator<'d> {
    fn choose<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random.usize(..items.len())]
    }

    fn choose_bounds(&mut self, ty: Type) -> Bounds {
        let (min, max) = self.choose(self.ranges);
        if ty == Type::I32 { Bounds::integers(min.into(), max.into()) } else { Bounds::of_type(ty) }
    }

    fn choose_number(&mut self, ty: Type, bounds: Bounds) -> f64 {
        let sign = self.choose(&[-1.0, 1.0]);
        ty.round_to(match (ty.is_float(), self.random.u8(..4)) {
            (true, 0) => sign * self.choose(&SPECIAL_FLOATS),
            (true, _) => sign * self.random.f64() * 2f64.powi(self.random.i32(-4..20)),
            (false, 0) => self.choose(&[bounds.min, bounds.max]),
            (false, 1) => f64::from(self.random.i32(-2..34)).clamp(bounds.min, bounds.max),
            (false, _) => self.random.i32(bounds.min as i32..=bounds.max as i32).into(),
        })
    }

    /// The size of an element that holds these values, which may be more than they need.
    fn choose_element_size(&mut self, ty: Type, bounds: Bounds) -> usize {
        Element::new(ty, bounds).size.max(self.choose(&[1, 1, 2, 4]))
    }

    fn add_input(&mut self) {
        let ty = self.choose(&self.types[1..]);
        let bounds = self.choose_bounds(ty);
        let size = self.choose_element_size(ty, bounds);
        self.values.push(create_leaf(self.dag, Op::Argument, self.signature.inputs.len(), ty, bounds));
        self.signature.inputs.push(Element { size, bounds });
        // Runs of equal elements make some vectors skip a branch.
        let run_length = self.choose(&[1, 1, 5, 70]);
        let numbers = std::iter::repeat_with(|| self.choose_number(ty, bounds));
        let elements = numbers.flat_map(|number| std::iter::repeat_n(ty.encode_bits(number), run_length));
        let elements = elements.take(LANE_COUNT).collect();
        self.arguments.inputs.push(elements);
    }

    fn add_scalar(&mut self, bits: u64, bounds: Bounds) -> usize {
        self.signature.scalars.push(bounds);
        self.arguments.scalars.push(bits);
        self.arguments.scalars.len() - 1
    }

    fn add_uniform(&mut self) {
        let ty = self.choose(self.types);
        let bounds = self.choose_bounds(ty);
        let number = self.choose_number(ty, bounds);
        let index = self.add_scalar(ty.encode_bits(if ty == Type::Bool { -number } else { number }), bounds);
        self.values.push(create_leaf(self.dag, Op::Input, index, ty, bounds));
    }

    /// Returns the value that is `age` values before the last, as an array holds it.
    fn add_output(&mut self, age: usize) -> Value<'d> {
        let value = self.values[self.values.len() - 1 - age % self.values.len()];
        let value = if value.ty() == Type::Bool { value.cast(Type::I32) } else { value };
        let size = self.choose_element_size(value.ty(), value.bounds());
        self.signature.outputs.push(size);
        value
    }

    /// A constant, or a value in scope. Recent values are the most likely.
    fn choose_value(&mut self, ty: Type) -> Value<'d> {
        let candidates: Vec<_> = self.values.iter().copied().rev().filter(|value| value.ty() == ty).collect();
        match self.random.u8(..6) {
            0 => {
                let bounds = self.choose_bounds(ty);
                self.dag.constant(ty, self.choose_number(ty, bounds))
            }
            _ if candidates.is_empty() => {
                let value = self.values[self.random.usize(..self.values.len())];
                if ty == Type::I32 { limit_to_i32(value).cast(ty) } else { value.cast(ty) }
            }
            1 | 2 => self.choose(&candidates),
            _ => self.choose(&candidates[..candidates.len().min(3)]),
        }
    }

    fn add_values(&mut self, count: usize, depth: usize) {
        for _ in 0..count {
            let ty = self.choose(self.types);
            let may_nest = self.has_control_flow && depth < MAX_NESTING_DEPTH;
            let value = match self.random.u8(..32) {
                0 | 1 if may_nest => self.generate_branch(ty, depth + 1),
                2 if may_nest => self.generate_loop(depth + 1),
                3 if self.has_control_flow => {
                    self.choose_value(ty).report_status(self.random.u32(1..3), self.choose_value(Type::I32) & i32::MAX)
                }
                4..7 if !self.has_scalar_reference => self.generate_load(),
                7 => self.generate_high_product(),
                8 if ty != Type::Bool => {
                    let [a, b] = [(); 2].map(|()| self.choose_value(ty));
                    self.choose(&[a.lt(b), b.lt(a)]).select(a, b)
                }
                _ => self.generate_primitive(),
            };
            let value = if value.ty() == Type::I32 && self.random.bool() { self.limit_range(value) } else { value };
            self.values.push(value);
        }
    }

    fn limit_range(&mut self, value: Value<'d>) -> Value<'d> {
        let (min, max) = self.choose(self.ranges);
        match max.checked_sub(min) {
            Some(mask) if self.random.bool() => (value & mask) + min,
            _ => value.clamp(min, max),
        }
    }

    /// Applies a primitive to operands for which its result is specified.
    fn generate_primitive(&mut self) -> Value<'d> {
        let op = self.choose(Op::PRIMITIVES);
        let signature = op.signature().expect("a primitive has a signature");
        let ty = self.choose(signature.operand_types);
        let is_library_function = op.cost(Type::I32) > 8 && ty.is_float();
        let is_allowed = [ty].iter().chain(&signature.result_type).all(|ty| self.types.contains(ty))
            && !(is_library_function && ty == Type::F32 && self.has_scalar_reference);
        // A library function is hundreds of instructions, which would hide the effects of the others.
        if !is_allowed || (is_library_function && self.random.bool()) {
            return self.generate_primitive();
        }
        let mut operands: Vec<_> = (0..op.arity()).map(|_| self.choose_value(ty)).collect();
        let first = operands[0];
        match op {
            Op::Select => operands[0] = self.choose_value(Type::Bool),
            Op::UintDiv => operands[1] = operands[1].equals(0).select(1, operands[1]),
            Op::Shl | Op::Sar | Op::Shr if self.random.bool() => operands[1] = self.dag.int(self.random.i32(0..20)),
            Op::ToI32 => operands[0] = limit_to_i32(first),
            // The sign and payload of a NaN are unspecified.
            Op::Bits | Op::Low | Op::High => operands[0] = first.equals(first).select(first, 0),
            Op::TwoOverPi => operands[0] = first & 63,
            Op::NearSin | Op::NearCos => operands[0] = first.clamp(-math::MAX_NEAR_ANGLE, math::MAX_NEAR_ANGLE),
            Op::Pow if ty == Type::F32 => operands[0] = first.abs().max(1e-30),
            _ => {}
        }
        self.dag.apply(op, &operands)
    }

    fn generate_high_product(&mut self) -> Value<'d> {
        let [a, b] = [(); 2].map(|()| self.choose_value(Type::I32) & self.choose(&[255, 32767, 65535]));
        self.dag.apply(self.choose(&[Op::Shr, Op::Sar]), &[a * b, self.dag.int(self.random.i32(15..24))])
    }

    /// Loads from a new table, often its last elements. A short, padded table of bytes is a lookup.
    fn generate_load(&mut self) -> Value<'d> {
        let ty = self.choose(&self.types[1..]);
        let element_size = if ty == Type::I32 { self.choose(&[1, 1, 2, 4]) } else { 4 * ty.word_count() };
        let element_count = self.choose(&[4, 7, 256, 256, 1000]);
        let is_padded = self.random.bool();
        let mut bytes = vec![0; element_count as usize * element_size + usize::from(is_padded) * PADDING_BYTES];
        self.random.fill(&mut bytes);
        let max_offset_scalar = self.signature.scalars.len();
        let table = Table { element_size, max_offset_scalar, is_padded, is_large: false };
        self.add_scalar((bytes.len() - table.load_size()) as u64, Bounds::of_type(Type::I32));
        let immediate = Immediate::Index(self.signature.tables.len() as u32);
        self.signature.tables.push(table);
        self.arguments.tables.push(bytes);

        let distance = self.choose_value(Type::I32).clamp(0, element_count - 1);
        let offset = self.choose(&[distance, element_count - 1 - distance]) * element_size as i32;
        let bounds = match element_size {
            1 | 2 => Bounds::integers(0.0, f64::from((1 << (8 * element_size)) - 1)),
            _ => Bounds::of_type(ty),
        };
        self.dag.intern(Instruction::new(Op::Load, ty, &[offset.id], immediate), bounds)
    }

    /// Returns values of these types from a nested scope, which also has `variables`.
    fn generate_block(&mut self, variables: &[Value<'d>], types: &[Type], depth: usize) -> Vec<Value<'d>> {
        let outer_count = self.values.len();
        self.values.extend(variables);
        let count = self.random.usize(1..12);
        self.add_values(count, depth);
        let results = types.iter().map(|&ty| self.choose_value(ty)).collect();
        self.values.truncate(outer_count);
        results
    }

    fn generate_branch(&mut self, ty: Type, depth: usize) -> Value<'d> {
        let [if_true, if_false] = [(); 2].map(|()| self.generate_block(&[], &[ty], depth)[0]);
        self.choose_value(Type::Bool).select(if_true, if_false)
    }

    /// A loop whose iteration count differs between lanes.
    fn generate_loop(&mut self, depth: usize) -> Value<'d> {
        let types: Vec<_> = (0..self.random.usize(1..4)).map(|_| self.choose(self.types)).collect();
        let initial: Vec<_> = types.iter().map(|&ty| self.choose_value(ty)).collect();
        let count = (self.choose_value(Type::I32) & 3) + 1;
        let results = self.dag.build_counted_loop(count, &initial, |counter, carried| {
            self.generate_block(&[&[counter], carried].concat(), &types, depth)
        });
        self.values.extend(&results[1..]);
        results[0]
    }
}

/// Limits a float to the range in which `Op::ToI32` is specified.
fn limit_to_i32(value: Value) -> Value {
    if value.ty().is_float() { value.clamp(-2e9, 2e9) } else { value }
}
