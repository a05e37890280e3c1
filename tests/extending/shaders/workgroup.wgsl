// A template that uses every input of an entry point, barriers, workgroup memory and every atomic function.
// Its result does not depend on the order of the invocations.

enable wgpu_f64;

const LENGTH = 15;

struct Inputs {
    @builtin(local_invocation_id) local: vec3<u32>,
    @builtin(workgroup_id) workgroup: vec3<u32>,
}
struct Entry { is_odd: bool, wide: f64, pair: vec2<f32> }

var<workgroup> sums: array<i32, LENGTH>;
var<workgroup> entries: array<Entry, LENGTH>;
var<workgroup> round_count: i32;
var<workgroup> signed: array<atomic<i32>, 9>;
var<workgroup> unsigned: array<atomic<u32>, 3>;

fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
fn hole_load(x: i32, y: i32) -> f32 { return 0; }
fn hole_store(group: i32, y: i32, samples: vec4<f32>) {}
fn hole_mix(sum: i32) -> i32 { return sum; }

@compute @workgroup_size(5, 3)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32, inputs: Inputs) {
    let sample = i32(hole_load(4 * i32(id.x), i32(id.y)) * 255 + 0.5);
    sums[index] += sample;
    entries[index] = Entry(sample % 2 == 1, f64(sample) / 4, vec2<f32>(inputs.local.xy));
    if index == 0 {
        round_count = 2 + i32(inputs.workgroup.x + inputs.workgroup.y) % 3;
    }
    let count = workgroupUniformLoad(&round_count);
    for (var round = 0; round < count; round++) {
        let distance = 1u << u32(round);
        let term = select(0, sums[index - distance], index >= distance);
        workgroupBarrier();
        sums[index] += term;
        workgroupBarrier();
    }

    var step = 0;
    loop {
        atomicAdd(&signed[0], sample);
        step++;
        if step > sample % 4 { break; }
    }
    atomicSub(&signed[1], sample);
    atomicMin(&signed[2], sample - 128);
    atomicMax(&signed[3], sample - 128);
    atomicOr(&signed[4], 1 << u32(sample % 31));
    atomicXor(&signed[5], sample);
    atomicAdd(&signed[6], atomicAdd(&signed[7], 1));
    if index == 0 { atomicStore(&unsigned[0], 0xFFFFFFFF); }
    workgroupBarrier();
    atomicAnd(&signed[4], ~(1 << u32(sample % 7)));
    atomicMin(&unsigned[0], u32(sample) << 24);
    atomicMax(&unsigned[1], u32(sample) << 24);
    atomicAdd(&signed[1], atomicExchange(&signed[8], 5));
    var expected = 0u;
    loop {
        let result = atomicCompareExchangeWeak(&unsigned[2], expected, expected + u32(sample));
        if result.exchanged { break; }
        expected = result.old_value;
    }
    storageBarrier();
    workgroupBarrier();

    let entry = entries[index + 1];
    let word = atomicLoad(&signed[index % 9]);
    let other = atomicLoad(&unsigned[index % 3]);
    let results = vec4(
        hole_mix(sums[index]),
        word + (word >> 8) + (word >> 16) + (word >> 24),
        i32(other + (other >> 24)),
        i32(entry.is_odd) + i32(entry.wide * 8) + i32(entry.pair.x + 5 * entry.pair.y),
    );
    for (var repetition = 0; repetition <= sample % 2; repetition++) {
        hole_store(i32(id.x), i32(id.y), vec4<f32>((results + repetition) & vec4(255)) / 255);
    }
}
