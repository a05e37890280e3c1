// Convolves along x and then along y, with short kernels that are the same for every sample.
//
// An invocation computes a group of four columns on a band of rows. It filters each source row once, and adds the result
// to the sum of every output row in its support. The taps are unrolled, so that the sums stay in registers.

// Each is at most 12.
override RADIUS_X: i32;
override RADIUS_Y: i32;

// The samples in a row, the rows, and the rows in a band.
fn hole_extent() -> vec3<i32> { return vec3<i32>(); }
// The four samples of a group that is within the picture's columns, on any row.
fn hole_group(pixel_group: i32, y: i32) -> vec4<f32> { return vec4<f32>(); }
// The sample at any position.
fn hole_sample(x: i32, y: i32) -> f32 { return f32(); }
// The weight of a column or row of the window.
fn hole_weight_x(tap: i32) -> f32 { return f32(); }
fn hole_weight_y(tap: i32) -> f32 { return f32(); }
fn hole_store(pixel_group: i32, y: i32, results: vec4<f32>) {}

// Element `n` is the sum for the output row that needs `n` more source rows.
var<private> sums: array<vec4<f32>, 26>;

fn load_edge_group(group: i32, y: i32) -> vec4<f32> {
    let x = 4 * group;
    return vec4(hole_sample(x, y), hole_sample(x + 1, y), hole_sample(x + 2, y), hole_sample(x + 3, y));
}

fn add_tap(sum: vec4<f32>, offset: i32, values: vec4<f32>) -> vec4<f32> {
    if abs(offset) > RADIUS_X {
        return sum;
    }
    return fma(values, vec4(hole_weight_x(offset + RADIUS_X)), sum);
}

// Adds the four taps from `offset`, whose samples lie in two groups.
fn add_four_taps(sum: vec4<f32>, offset: i32, left: vec4<f32>, right: vec4<f32>) -> vec4<f32> {
    let partial = add_tap(add_tap(sum, offset, left), offset + 1, vec4(left.yzw, right.x));
    return add_tap(add_tap(partial, offset + 2, vec4(left.zw, right.xy)), offset + 3, vec4(left.w, right.xyz));
}

fn filter_row(group: i32, y: i32) -> vec4<f32> {
    // The driver removes the loads of groups that no tap reads.
    var groups: array<vec4<f32>, 7>;
    let group_radius = (RADIUS_X + 3) >> 2;
    if group >= group_radius && group + group_radius < (hole_extent().x >> 2) {
        let step = min(vec3(1, 2, 3), vec3(group_radius));
        groups = array(
            hole_group(group - step.z, y), hole_group(group - step.y, y), hole_group(group - step.x, y),
            hole_group(group, y),
            hole_group(group + step.x, y), hole_group(group + step.y, y), hole_group(group + step.z, y),
        );
    } else {
        groups = array(
            load_edge_group(group - 3, y), load_edge_group(group - 2, y), load_edge_group(group - 1, y),
            load_edge_group(group, y),
            load_edge_group(group + 1, y), load_edge_group(group + 2, y), load_edge_group(group + 3, y),
        );
    }
    var sum = add_four_taps(vec4<f32>(), -12, groups[0], groups[1]);
    sum = add_four_taps(sum, -8, groups[1], groups[2]);
    sum = add_four_taps(sum, -4, groups[2], groups[3]);
    sum = add_four_taps(sum, 0, groups[3], groups[4]);
    sum = add_four_taps(sum, 4, groups[4], groups[5]);
    sum = add_four_taps(sum, 8, groups[5], groups[6]);
    return add_tap(sum, 12, groups[6]);
}

fn update_sum(index: i32, row: vec4<f32>) {
    if index <= 2 * RADIUS_Y {
        sums[index] = fma(row, vec4(hole_weight_y(2 * RADIUS_Y - index)), sums[index + 1]);
    }
}

fn update_four_sums(first: i32, row: vec4<f32>) {
    update_sum(first, row);
    update_sum(first + 1, row);
    update_sum(first + 2, row);
    update_sum(first + 3, row);
}

@compute @workgroup_size(32, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let extent = hole_extent();
    let group = i32(id.x);
    let top = i32(id.y) * extent.z;
    if 4 * group >= extent.x || top >= extent.y {
        return;
    }
    for (var y = top - 2 * RADIUS_Y; y < min(top + extent.z, extent.y); y++) {
        let row = filter_row(group, y + RADIUS_Y);
        update_four_sums(0, row);
        update_four_sums(4, row);
        update_four_sums(8, row);
        update_four_sums(12, row);
        update_four_sums(16, row);
        update_four_sums(20, row);
        update_sum(24, row);
        if y >= top {
            hole_store(group, y, sums[0]);
        }
    }
}
