// Runs a `map` kernel from its bytecode, so that a new formula does not wait for the driver's compiler.
//
// The uniform block is a list of 64-bit slots: a header, the instructions, their constants, then the kernel's own
// uniforms. `specialize/bytecode.rs` encodes it. Control flow is uniform.
//
// Each instruction depends on the previous one, so an invocation computes two rows at once to hide the latency. A
// register holds the low and high word for the first row, then those for the second.

const REGISTER_COUNT: i32 = 64;

// The opcodes that are not primitive operations.
const MOVE: i32 = 0;
const LOAD: i32 = 1;
const STORE: i32 = 2;
const REPORT: i32 = 3;
const REPEAT: i32 = 4;

// Two slots of the uniform block.
fn hole_slots(pair_index: i32) -> vec4<i32> { return vec4<i32>(); }
// A primitive operation on the bits of its operands.
fn hole_apply(opcode: i32, a: vec4<i32>, b: vec4<i32>, c: vec4<i32>) -> vec4<i32> { return vec4<i32>(); }
fn hole_load(buffer: i32, index: i32) -> i32 { return i32(); }
fn hole_store(buffer: i32, index: i32, word: i32) {}
fn hole_report(word: i32, bits: i32) {}

var<private> registers: array<vec4<i32>, REGISTER_COUNT>;

fn read_slot(index: i32) -> vec2<i32> {
    let pair = hole_slots(index >> 1);
    return select(pair.xy, pair.zw, (index & 1) == 1);
}

// An index below REGISTER_COUNT names a register, and a higher one a slot.
fn read_operand(index: i32) -> vec4<i32> {
    if index < REGISTER_COUNT {
        return registers[index];
    }
    return read_slot(index - REGISTER_COUNT).xyxy;
}

fn run_instructions(end: i32) {
    var counter = 1;
    while counter < end {
        let instruction = read_slot(counter);
        let opcode = instruction.x & 0xFF;
        let destination = (instruction.x >> 8) & 0xFF;
        let third_operand = instruction.y >> 16;
        let a = read_operand(instruction.x >> 16);
        let b = read_operand(instruction.y & 0xFFFF);
        counter++;
        if opcode > REPEAT {
            registers[destination] = hole_apply(opcode, a, b, read_operand(third_operand));
        } else if opcode == MOVE {
            registers[destination] = a;
        } else if opcode == LOAD {
            registers[destination] = vec4(hole_load(third_operand, a.x), 0, hole_load(third_operand, a.z), 0);
        } else if opcode == STORE {
            let condition = read_operand(third_operand);
            if condition.x != 0 {
                hole_store(destination, a.x, b.x);
            }
            if condition.z != 0 {
                hole_store(destination, a.z, b.z);
            }
        } else if opcode == REPORT {
            hole_report(third_operand, b.x | b.z);
            registers[destination] = a;
        } else if a.x != 0 {
            counter = third_operand;
        }
    }
}

// A workgroup covers the same pixels as one of the kernel that it interprets.
@compute @workgroup_size(64, 2)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let header = read_slot(0);
    let row_count = 2 * (header.x & 0xFFFF);
    let pixel_group = i32(id.x);
    if pixel_group < read_operand(header.y & 0xFFFF).x {
        let first_row = i32(id.y) * row_count;
        let end_row = min(first_row + row_count, read_operand(header.y >> 16).x);
        for (var y = first_row; y < end_row; y += 2) {
            registers[0] = vec4(pixel_group, 0, pixel_group, 0);
            registers[1] = vec4(y, 0, min(y + 1, end_row - 1), 0);
            run_instructions(header.x >> 16);
        }
    }
}
