// Selects the sample of a given rank from the rectangle around each sample, by a sliding histogram.
//
// An invocation computes a group of four columns on several rows, in serpentine order. Its histogram covers 256 values,
// and is rebuilt whenever the result may lie outside them.

// The window holds fewer than 2^16 samples.
override RADIUS_X: i32;
override RADIUS_Y: i32;

// The pixel groups in a row, the rows, and the rows per invocation.
fn hole_extent() -> vec3<i32> { return vec3<i32>(); }
// The index of the result among the sorted samples.
fn hole_rank() -> i32 { return i32(); }
// The sample at any position.
fn hole_sample(x: i32, y: i32) -> i32 { return i32(); }
// The minimum and maximum of the result, less than 256 apart.
fn hole_range(x: i32, y: i32) -> vec2<i32> { return vec2<i32>(); }
fn hole_finish(result: i32) -> f32 { return f32(); }
fn hole_store(pixel_group: i32, y: i32, results: vec4<f32>) {}

const BIN_COUNT = 256;
const INVOCATION_COUNT = 32;

// Each word holds two bins, and each invocation has its own bank. No bin is shared, but an invocation need not wait for
// an atomic addition.
var<workgroup> counts: array<atomic<i32>, BIN_COUNT / 2 * INVOCATION_COUNT>;
var<private> bank: i32;
// The value that bin 0 counts.
var<private> base_value: i32;
// The bin of the previous result, and the number of samples below it.
var<private> current_bin: i32;
var<private> count_below: i32;

fn read_count(bin: i32) -> i32 {
    return (atomicLoad(&counts[(bin >> 1) * INVOCATION_COUNT + bank]) >> u32((bin & 1) * 16)) & 0xFFFF;
}

fn count_sample(position: vec2<i32>, increment: i32) {
    let bin = hole_sample(position.x, position.y) - base_value;
    count_below += select(0, increment, bin < current_bin);
    let bin_increment = select(0, increment, u32(bin) < BIN_COUNT);
    atomicAdd(&counts[((bin & (BIN_COUNT - 1)) >> 1) * INVOCATION_COUNT + bank], bin_increment << u32((bin & 1) * 16));
}

// Counts the window's row or column through `middle`, five samples per iteration.
fn count_line(middle: vec2<i32>, step: vec2<i32>, increment: i32) {
    let radius = dot(step, vec2(RADIUS_X, RADIUS_Y));
    for (var offset = -radius; offset <= radius; offset += 5) {
        count_sample(middle + offset * step, increment);
        count_sample(middle + (offset + 1) * step, select(0, increment, offset + 1 <= radius));
        count_sample(middle + (offset + 2) * step, select(0, increment, offset + 2 <= radius));
        count_sample(middle + (offset + 3) * step, select(0, increment, offset + 3 <= radius));
        count_sample(middle + (offset + 4) * step, select(0, increment, offset + 4 <= radius));
    }
}

fn rebuild_histogram(centre: vec2<i32>, range: vec2<i32>) {
    base_value = (range.x + range.y + 1 - BIN_COUNT) >> 1;
    current_bin = BIN_COUNT / 2;
    count_below = 0;
    for (var word = 0; word < BIN_COUNT / 2; word++) {
        atomicStore(&counts[word * INVOCATION_COUNT + bank], 0);
    }
    let top = -RADIUS_Y;
    for (var dy = top; dy <= RADIUS_Y; dy++) {
        count_line(centre + vec2(0, dy), vec2(1, 0), 1);
    }
}

// Moves the window by `step`, to `centre`.
fn slide_window(centre: vec2<i32>, step: vec2<i32>) {
    let to_edge = step * vec2(RADIUS_X, RADIUS_Y);
    count_line(centre - step - to_edge, abs(step.yx), -1);
    count_line(centre + to_edge, abs(step.yx), 1);
}

fn find_result() -> i32 {
    while count_below > hole_rank() && current_bin > 0 {
        current_bin--;
        count_below -= read_count(current_bin);
    }
    for (
        var count = read_count(current_bin);
        count_below + count <= hole_rank() && current_bin < BIN_COUNT - 1;
        count = read_count(current_bin)
    ) {
        count_below += count;
        current_bin++;
    }
    return base_value + current_bin;
}

@compute @workgroup_size(INVOCATION_COUNT)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32) {
    let extent = hole_extent();
    let pixel_group = i32(id.x);
    if pixel_group >= extent.x {
        return;
    }
    bank = i32(index);
    let top = i32(id.y) * extent.z;
    var previous_centre = vec2<i32>();
    for (var y = top; y < min(top + extent.z, extent.y); y++) {
        var results = vec4<f32>();
        for (var iteration = 0; iteration < 4; iteration++) {
            let column = select(iteration, 3 - iteration, (y & 1) == 1);
            let centre = vec2(4 * pixel_group + column, y);
            let range = hole_range(centre.x, y);
            if (y == top && iteration == 0) || range.x < base_value || range.y >= base_value + BIN_COUNT {
                rebuild_histogram(centre, range);
            } else {
                slide_window(centre, centre - previous_centre);
            }
            previous_centre = centre;
            results = select(results, vec4(hole_finish(find_result())), vec4(0, 1, 2, 3) == vec4(column));
        }
        hole_store(pixel_group, y, results);
    }
}
