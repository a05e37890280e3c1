// An edge-preserving blur: each sample becomes a weighted mean of its neighbours.
//   template=bilateral.wgsl:RADIUS=3:weight='exp(-dot(offset,offset)/8 - difference^2*200)'

// The radius of the neighbourhood, in samples. The filter option `RADIUS` sets it.
override RADIUS: i32 = 2;

// pixjit replaces the bodies of these three holes to suit the pixel format. Samples range from 0 to 1.
fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
fn hole_load(x: i32, y: i32) -> f32 { return 0; }
fn hole_store(group: i32, y: i32, samples: vec4<f32>) {}

// The filter option `weight` replaces this body with a formula of `offset` and `difference`.
fn hole_weight(offset: vec2<f32>, difference: f32) -> f32 {
    return select(0.0, 1.0, abs(difference) < 0.1);
}

fn compute_mean(x: i32, y: i32) -> f32 {
    let centre = hole_load(x, y);
    var sum = vec2<f32>();
    for (var dy = -RADIUS; dy <= RADIUS; dy++) {
        for (var dx = -RADIUS; dx <= RADIUS; dx++) {
            let neighbour = hole_load(x + dx, y + dy);
            sum += vec2(neighbour, 1) * hole_weight(vec2(f32(dx), f32(dy)), neighbour - centre);
        }
    }
    return sum.x / sum.y;
}

// One invocation for each group of four samples.
@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let group = i32(id.x);
    let y = i32(id.y);
    if all(vec2(4 * group, y) < hole_extent()) {
        var samples = vec4<f32>();
        for (var lane = 0; lane < 4; lane++) {
            samples[lane] = compute_mean(4 * group + lane, y);
        }
        hole_store(group, y, samples);
    }
}
