// The maximum of the neighbours that the hole `includes` selects. It does no inexact arithmetic.

override RADIUS: i32 = 1;

var<workgroup> row_offsets: array<i32, 4>;

fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
fn hole_load(x: i32, y: i32) -> f32 { return 0; }
fn hole_store(run: i32, y: i32, samples: vec4<f32>) {}
fn hole_includes(offset: vec2<i32>) -> bool { return offset.y == 0; }

fn find_max(x: i32, y: i32) -> f32 {
    var result = 0.0;
    for (var dy = -RADIUS; dy <= RADIUS; dy++) {
        for (var dx = -RADIUS; dx <= RADIUS; dx++) {
            if !hole_includes(vec2(dx, dy)) {
                continue;
            }
            result = max(result, hole_load(x + dx, y + dy));
        }
    }
    return result;
}

@compute @workgroup_size(8, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    if local.x == 0 {
        row_offsets[local.y] = i32(local.y % 2);
    }
    workgroupBarrier();
    let origin = vec2(4 * i32(id.x), i32(id.y));
    if all(origin < hole_extent()) {
        var samples = vec4<f32>();
        for (var lane = 0; lane < 4; lane++) {
            samples[lane] = find_max(origin.x + lane + row_offsets[local.y], origin.y);
        }
        hole_store(i32(id.x), origin.y, samples);
    }
}
