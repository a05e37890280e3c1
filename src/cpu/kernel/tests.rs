//! Runs kernels in the strip interpreter and in every instruction set that the processor has.

mod generator;

use std::collections::HashSet;

use fastrand::Rng;

use super::{Call, Code, Element, Kernel, Signature, Table};
use crate::cost::{self, CostModel};
use crate::cpu::jit::InstructionSet;
use crate::cpu::memory::{PADDING_BYTES, Scratch};
use crate::cpu::row::divide_by_constant;
use crate::expr::{
    Bounds, Dag, Environment, Function, Immediate, Instruction, Op, ScalarInterpreter, Type, Value, schedule,
};
use generator::{Case, SPECIAL_FLOATS, generate_case};

/// The lanes of a random kernel's call: several vectors, and more than one strip.
const LANE_COUNT: usize = 3 * Code::MAX_LANE_COUNT;
/// The bytes before and after each output that must keep [`GUARD_BYTE`]. An odd count also misaligns the output.
const GUARD_LENGTH: usize = 65;
const GUARD_BYTE: u8 = 0xA5;

/// The bits of each element of an array.
type Array = Vec<u64>;

#[derive(Default)]
struct Arguments {
    /// All have the same length.
    inputs: Vec<Array>,
    scalars: Vec<u64>,
    tables: Vec<Vec<u8>>,
}

/// Binds each `Op::Input` to the scalar with its index.
struct KernelEnvironment(CostModel);

impl Environment for KernelEnvironment {
    fn is_external(&self, value: Value) -> bool {
        matches!(value.op(), Op::Const | Op::Argument | Op::Input)
    }

    fn read_external(&mut self, value: Value) -> Instruction {
        Instruction { op: if value.op() == Op::Input { Op::Uniform } else { value.op() }, ..value.instruction() }
    }

    fn costs(&self) -> &CostModel {
        &self.0
    }
}

fn schedule_kernel(dag: &Dag, results: &[Value], min_branch: u32) -> Function {
    schedule(dag, results, &[], &mut KernelEnvironment(CostModel { min_branch, ..cost::CPU }))
}

fn create_leaf(dag: &Dag, op: Op, index: usize, ty: Type, bounds: Bounds) -> Value<'_> {
    dag.intern(Instruction::new(op, ty, &[], Immediate::Index(index as u32)), bounds)
}

/// The kernel that computes `result` from `inputs`, with the smallest elements that hold them.
fn build_kernel(inputs: &[Value], result: Value, tables: Vec<Table>) -> Kernel {
    let signature = Signature {
        prefetched: Vec::new(),
        inputs: inputs.iter().copied().map(Element::of).collect(),
        scalars: vec![Bounds::of_type(Type::I32); tables.len()],
        tables,
        outputs: vec![Element::of(result).size],
    };
    Kernel::new(&schedule_kernel(result.dag, &[result], cost::CPU.min_branch), signature)
}

fn decode_element(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

/// Returns a kernel's outputs, and asserts that it writes nothing around them.
fn run_kernel(kernel: &Kernel, instruction_set: InstructionSet, arguments: &Arguments) -> Vec<Array> {
    let machine_code = kernel.compile(instruction_set);
    assert_eq!(machine_code.is_none(), instruction_set.name() == "interpreter");
    let code = machine_code.as_ref().map_or_else(|| kernel.code(), Code::Compiled);
    let count = arguments.inputs[0].len();
    assert!(count.is_multiple_of(code.lane_count()));

    let signature = &kernel.signature;
    let sizes = signature.inputs.iter().map(|input| input.size).chain(signature.outputs.iter().copied());
    let mut arrays: Vec<_> = sizes.map(|size| vec![GUARD_BYTE; count * size + 2 * GUARD_LENGTH]).collect();
    for ((array, elements), input) in arrays.iter_mut().zip(&arguments.inputs).zip(&signature.inputs) {
        for (bytes, element) in array[GUARD_LENGTH..].chunks_mut(input.size).zip(elements) {
            bytes.copy_from_slice(&element.to_le_bytes()[..input.size]);
        }
    }
    let tables = arguments.tables.iter().map(|table| table.as_ptr().cast_mut());
    let pointers: Vec<_> = arrays.iter_mut().map(|array| array[GUARD_LENGTH..].as_mut_ptr()).chain(tables).collect();
    // SAFETY: each array has `count` elements of the signature's size, and a scalar holds each table's last offset.
    unsafe { code.run(Call { pointers: &pointers, scalars: &arguments.scalars, count }, &mut Scratch::default()) };

    let decode_output = |(array, &size): (&Vec<u8>, &usize)| {
        let (before, rest) = array.split_at(GUARD_LENGTH);
        let (elements, after) = rest.split_at(count * size);
        assert_eq!([before, after], [[GUARD_BYTE; GUARD_LENGTH]; 2], "{} overran an output", instruction_set.name());
        elements.chunks(size).map(decode_element).collect()
    };
    arrays[signature.inputs.len()..].iter().zip(&signature.outputs).map(decode_output).collect()
}

fn decode_number(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::Bool => (bits & 1) as f64,
        Type::I32 => (bits as i32).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        Type::F64 => f64::from_bits(bits),
    }
}

/// Returns the outputs that [`ScalarInterpreter`] computes for the function from which `kernel` was made.
fn run_scalar_interpreter(function: &Function, kernel: &Kernel, arguments: &Arguments) -> Vec<Array> {
    // Each leaf becomes an argument whose index is that of its own instruction.
    let mut renumbered = function.clone();
    for (index, instruction) in (0..).zip(&mut renumbered.instructions) {
        if matches!(instruction.op, Op::Argument | Op::Uniform) {
            *instruction = Instruction::new(Op::Argument, instruction.ty, &[], Immediate::Index(index));
        }
    }
    let mut interpreter = ScalarInterpreter::default();
    let mut outputs = vec![Array::new(); kernel.signature.outputs.len()];
    for lane in 0..LANE_COUNT {
        let read_leaf = |index: usize| match &function.instructions[index] {
            leaf if leaf.op == Op::Uniform => decode_number(leaf.ty, arguments.scalars[leaf.index()]),
            leaf => decode_number(leaf.ty, arguments.inputs[leaf.index()][lane]),
        };
        let mut status = [0; 3];
        interpreter.run(&renumbered, read_leaf, &mut status);
        let results = (0..function.results.len()).map(|index| interpreter.result_bits(function, index));
        let status_words = kernel.status_words.iter().map(|&word| status[word].into());
        outputs.iter_mut().zip(results.chain(status_words)).for_each(|(output, bits)| output.push(bits));
    }
    outputs
}

/// Describes the first element that differs. Any NaN equals any NaN.
fn find_mismatch(function: &Function, actual: &[Array], expected: &[Array]) -> Option<String> {
    actual.iter().zip(expected).enumerate().find_map(|(output, (actual, expected))| {
        let ty = function.results.get(output).map_or(Type::I32, |&id| function.instructions[id as usize].ty);
        let is_nan = |bits| decode_number(ty, bits).is_nan();
        let lane = actual.iter().zip(expected).position(|(&a, &b)| a != b && !(is_nan(a) && is_nan(b)))?;
        Some(format!("lane {lane} of output {output} is {:#x}, expected {:#x}", actual[lane], expected[lane]))
    })
}

/// `PIXJIT_KERNEL_CASES` sets the number of kernels.
#[test]
fn random_kernels_compute_the_same_bits_in_every_tier() {
    let case_count = std::env::var("PIXJIT_KERNEL_CASES").map_or(600, |count| count.parse().unwrap());
    let interpreter = InstructionSet::select(Some("interpreter")).unwrap();
    let mut failures = Vec::new();
    for seed in 0..case_count {
        let Case { function, signature, arguments, has_scalar_reference } = generate_case(seed);
        let kernel = Kernel::new(&function, signature);
        let expected = run_kernel(&kernel, interpreter, &arguments);
        let compiled = InstructionSet::list_supported().filter(|set| set.name() != interpreter.name());
        let mut runs: Vec<_> = compiled.map(|set| (set.name(), run_kernel(&kernel, set, &arguments))).collect();
        runs.extend(has_scalar_reference.then(|| ("scalar", run_scalar_interpreter(&function, &kernel, &arguments))));
        for (name, actual) in runs {
            if let Some(mismatch) = find_mismatch(&function, &actual, &expected) {
                failures.push((format!("seed {seed}, {name}: {mismatch}"), seed, function.instructions.len()));
            }
        }
    }
    if let Some(&(_, seed, _)) = failures.iter().min_by_key(|(.., instruction_count)| instruction_count) {
        let Case { function, signature, .. } = generate_case(seed);
        function.instructions.iter().enumerate().for_each(|(index, instruction)| eprintln!("{index} {instruction:?}"));
        failures.iter().for_each(|(message, ..)| eprintln!("{message}"));
        panic!("the shortest failing kernel has seed {seed}, results {:?} and {signature:?}", function.results);
    }
}

#[test]
fn random_kernels_cover_every_primitive_on_every_type() {
    let mut covered = HashSet::new();
    for Function { instructions, .. } in (0..600).map(|seed| generate_case(seed).function) {
        let get_last_type = |instruction: &Instruction| Some(instructions[*instruction.operands().last()? as usize].ty);
        covered.extend(instructions.iter().map(|instruction| (instruction.op, get_last_type(instruction))));
    }
    let mut missing = Vec::new();
    for &op in Op::PRIMITIVES {
        missing.extend(op.signature().unwrap().operand_types.iter().map(|&ty| (op, Some(ty))));
    }
    missing.extend([(Op::Load, Type::I32), (Op::Report, Type::I32)].map(|(op, ty)| (op, Some(ty))));
    missing.extend([Op::If, Op::Repeat].map(|op| (op, Some(Type::Bool))));
    missing.retain(|entry| !covered.contains(entry));
    assert_eq!(missing, []);
}

#[test]
fn loads_reach_every_offset_of_a_table() {
    const LENGTH: usize = 256;
    for (element_size, ty) in [(1, Type::I32), (2, Type::I32), (4, Type::I32), (8, Type::F64)] {
        for is_padded in [false, true] {
            let last_offset = LENGTH - element_size;
            let dag = Dag::default();
            let offset = create_leaf(&dag, Op::Argument, 0, Type::I32, Bounds::integers(0.0, last_offset as f64));
            let load = Instruction::new(Op::Load, ty, &[offset.id], Immediate::Index(0));
            let table = Table { element_size, max_offset_scalar: 0, is_padded, is_large: false };
            let kernel = build_kernel(&[offset], dag.intern(load, Bounds::of_type(ty)), vec![table]);

            let mut bytes = vec![0; LENGTH + usize::from(is_padded) * PADDING_BYTES];
            Rng::with_seed(1).fill(&mut bytes);
            let offsets: Array = (0..LENGTH).map(|offset| offset.min(last_offset) as u64).collect();
            let read_element = |&offset: &u64| decode_element(&bytes[offset as usize..][..element_size]);
            let expected: Array = offsets.iter().map(read_element).collect();
            let scalars = vec![(bytes.len() - table.load_size()) as u64];
            let arguments = Arguments { inputs: vec![offsets], scalars, tables: vec![bytes] };
            for set in InstructionSet::list_supported() {
                assert_eq!(run_kernel(&kernel, set, &arguments)[0], expected, "{} with {table:?}", set.name());
            }
        }
    }
}

/// Pairs of special values, then of random values of every magnitude.
fn generate_binary32_operands() -> Vec<[f32; 2]> {
    let special = SPECIAL_FLOATS.into_iter().chain([88.7, 88.8, 103.9, 104.0]).flat_map(|x| [x as f32, -x as f32]);
    let pairs = special.clone().flat_map(|a| special.clone().map(move |b| [a, b]));
    let mut random = Rng::with_seed(1);
    let mut generate_operand = || match random.u8(..4) {
        0 => f32::from_bits(random.u32(..)),
        1 => 1.0 + (random.f32() - 0.5) * 0.5f32.powi(random.i32(0..24)),
        // Near the zeros of the sine and the cosine.
        2 => (f64::from(random.i32(..) >> random.u32(15..32)) * std::f64::consts::FRAC_PI_2) as f32,
        _ => (random.f32() - 0.5) * 2f32.powi(random.i32(-6..24) / random.i32(1..4)),
    };
    let count = std::env::var("PIXJIT_KERNEL_CASES").map_or(128, |count| count.parse().unwrap()) * LANE_COUNT;
    pairs.chain(std::iter::repeat_with(|| [generate_operand(), generate_operand()])).take(count).collect()
}

/// The error in units in the last place of binary32. Infinity counts as the number after the largest.
fn measure_ulp_error(actual: f64, expected: f64) -> f64 {
    if actual.is_nan() || expected.is_nan() {
        return if actual.is_nan() == expected.is_nan() { 0.0 } else { f64::INFINITY };
    }
    let [actual, expected] = [actual, expected].map(|x| x.clamp(-2f64.powi(128), 2f64.powi(128)));
    (actual - expected).abs() / (expected.abs().log2().floor().clamp(-126.0, 127.0) - 23.0).exp2()
}

#[test]
fn binary32_functions_are_within_their_error_bounds() {
    type Reference = fn(f64, f64) -> f64;
    let functions: [(Op, Reference); _] = [
        (Op::Sin, |a, _| a.sin()),
        (Op::Cos, |a, _| a.cos()),
        (Op::Exp, |a, _| a.exp()),
        (Op::Log, |a, _| a.ln()),
        (Op::Log2, |a, _| a.log2()),
        (Op::Pow, f64::powf),
        (Op::Atan2, f64::atan2),
        (Op::Sinh, |a, _| a.sinh()),
    ];
    let operands = generate_binary32_operands();
    let mut failures = Vec::new();
    for (op, reference) in functions {
        let dag = Dag::default();
        let inputs = [0, 1].map(|index| dag.argument(index, Type::F32));
        let kernel = build_kernel(&inputs, dag.apply(op, &inputs[..op.arity()]), Vec::new());
        let inputs = [0, 1].map(|index| operands.iter().map(|pair| pair[index].to_bits().into()).collect()).into();
        let results =
            run_kernel(&kernel, InstructionSet::select(None).unwrap(), &Arguments { inputs, ..<_>::default() });
        for (pair, &bits) in operands.iter().zip(&results[0]) {
            let [a, b] = pair.map(f64::from);
            let actual = decode_number(Type::F32, bits);
            let expected = reference(a, b);
            let ulp_error = measure_ulp_error(actual, expected);
            let is_within_bound = match op {
                Op::Sin | Op::Cos if actual.abs() > 1.0 => false,
                Op::Sin | Op::Cos if a.is_finite() && a.abs() > 1e5 => {
                    (actual - expected).abs() <= a.abs() / 2f64.powi(22)
                }
                Op::Pow if !(a > 0.0 && a.is_finite() && b.is_finite()) => true,
                Op::Pow => ulp_error <= 4.0 + 2.0 * expected.log2().abs().min(150.0),
                _ => ulp_error <= 4.0,
            };
            if !is_within_bound {
                failures.push(format!("{op:?}({a:e}, {b:e}) is {actual:e}, expected {expected:e}: {ulp_error:.1} ulp"));
            }
        }
    }
    assert!(
        failures.is_empty(),
        "{} failures, among them {:#?}",
        failures.len(),
        Rng::with_seed(1).choose_multiple(&failures, 40)
    );
}

/// Tests every dividend up to 65535. In a larger range, the error of a reciprocal is greatest at the last multiples.
#[test]
fn division_by_a_constant_is_exact() {
    let divisors = (1..=26).chain([49, 81, 100, 219, 255, 257, 641, 1023, 4095, 65535, 65537, 1_000_003, u32::MAX]);
    for divisor in divisors {
        for max in [255, 1023, 9 * 255, 32767, 65535, 255 * 1023, 1 << 24, i32::MAX as u64] {
            let dag = Dag::default();
            let dividend = create_leaf(&dag, Op::Argument, 0, Type::I32, Bounds::integers(0.0, max as f64));
            let kernel = build_kernel(&[dividend], divide_by_constant(dividend, divisor).unwrap(), Vec::new());
            let divisor = u64::from(divisor);
            let mut dividends: Array = if max <= 65535 {
                (0..=max).collect()
            } else {
                let multiples = (0..=max / divisor).rev().take(500).map(|quotient| quotient * divisor);
                multiples.flat_map(|multiple| [multiple.saturating_sub(1), multiple]).chain([0, max]).collect()
            };
            dividends.resize(dividends.len().next_multiple_of(Code::MAX_LANE_COUNT), max);
            let arguments = Arguments { inputs: vec![dividends], ..Arguments::default() };
            let quotients = run_kernel(&kernel, InstructionSet::select(None).unwrap(), &arguments);
            for (&dividend, &quotient) in arguments.inputs[0].iter().zip(&quotients[0]) {
                assert_eq!(quotient, dividend / divisor, "{dividend} / {divisor}, for dividends up to {max}");
            }
        }
    }
}
