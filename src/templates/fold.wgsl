// Folds the rectangle around each sample into one result.
//
// An invocation computes a group of four samples. Samples, weights and the state are untyped words, so that one template
// handles integers, binary32 and binary64.

override RADIUS_X: i32;
override RADIUS_Y: i32;

// The samples in a row, and the rows.
fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
// The four samples of a group that is within the picture's columns, on any row.
fn hole_group(pixel_group: i32, y: i32) -> vec4<i32> { return vec4<i32>(); }
// The sample at any position.
fn hole_sample(x: i32, y: i32) -> i32 { return i32(); }
// The part of the fold that depends only on the offset.
fn hole_weight(offset: vec2<i32>) -> vec2<i32> { return vec2<i32>(); }
fn hole_start(centre: i32) -> vec4<i32> { return vec4<i32>(); }
// The state after one more neighbour.
fn hole_accumulate(
    centre: i32, state: vec4<i32>, neighbour: i32, weight: vec2<i32>, offset: vec2<i32>, position: vec2<i32>,
) -> vec4<i32> { return vec4<i32>(); }
// `is_complete` is false if the driver ended a loop early.
fn hole_finish(centre: i32, state: vec4<i32>, is_complete: bool) -> f32 { return f32(); }
fn hole_store(pixel_group: i32, y: i32, results: vec4<f32>) {}

// That of the group's first sample.
var<private> position: vec2<i32>;
var<private> centres: vec4<i32>;
var<private> states: array<vec4<i32>, 4>;

fn load_group(group: i32, y: i32) -> vec4<i32> {
    if (RADIUS_X == 0 && 4 * group == position.x) || u32(group) < u32(hole_extent().x >> 2) {
        return hole_group(group, y);
    }
    let x = 4 * group;
    return vec4(hole_sample(x, y), hole_sample(x + 1, y), hole_sample(x + 2, y), hole_sample(x + 3, y));
}

// Accumulates, for each sample of the group, its neighbour at one offset.
fn accumulate_offset(offset: vec2<i32>, neighbours: vec4<i32>) {
    if abs(offset.x) <= RADIUS_X {
        let weight = hole_weight(offset);
        states[0] = hole_accumulate(centres.x, states[0], neighbours.x, weight, offset, position);
        states[1] = hole_accumulate(centres.y, states[1], neighbours.y, weight, offset, position + vec2(1, 0));
        states[2] = hole_accumulate(centres.z, states[2], neighbours.z, weight, offset, position + vec2(2, 0));
        states[3] = hole_accumulate(centres.w, states[3], neighbours.w, weight, offset, position + vec2(3, 0));
    }
}

@compute @workgroup_size(32, 8)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let group = i32(id.x);
    position = vec2(4 * group, i32(id.y));
    if any(position >= hole_extent()) {
        return;
    }
    centres = hole_group(group, position.y);
    states = array(hole_start(centres.x), hole_start(centres.y), hole_start(centres.z), hole_start(centres.w));

    // Each iteration handles four offsets, whose samples lie in two groups.
    let first = (-RADIUS_X) >> 2;
    let last = RADIUS_X >> 2;
    let top = -RADIUS_Y;
    var iteration_count = 0;
    for (var dy = top; dy <= RADIUS_Y; dy++) {
        var left = load_group(group + first, position.y + dy);
        for (var group_offset = first; group_offset <= last; group_offset++) {
            let right = load_group(group + group_offset + 1, position.y + dy);
            accumulate_offset(vec2(4 * group_offset, dy), left);
            accumulate_offset(vec2(4 * group_offset + 1, dy), vec4(left.yzw, right.x));
            accumulate_offset(vec2(4 * group_offset + 2, dy), vec4(left.zw, right.xy));
            accumulate_offset(vec2(4 * group_offset + 3, dy), vec4(left.w, right.xyz));
            left = right;
            iteration_count++;
        }
    }

    let is_complete = iteration_count == (2 * RADIUS_Y + 1) * (last - first + 1);
    hole_store(group, position.y, vec4(
        hole_finish(centres.x, states[0], is_complete),
        hole_finish(centres.y, states[1], is_complete),
        hole_finish(centres.z, states[2], is_complete),
        hole_finish(centres.w, states[3], is_complete),
    ));
}
