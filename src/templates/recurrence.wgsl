// Carries a state along rows or columns: running sums and recursive filters, whose work per sample does not grow with
// their support.
//
// An invocation computes one segment of four adjacent lines, in blocks of 4x4 samples. It starts with a warm-up, so that
// its state is correct when it enters the segment.

override IS_VERTICAL: i32;
override IS_REVERSED: i32;

// The pixel groups in a row, and the rows.
fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
// In blocks: the length of a segment, that of the warm-up, and how much of the warm-up may precede the line.
fn hole_lengths() -> vec3<i32> { return vec3<i32>(); }
// The inputs for a pixel group at any position. The warm-up started `block_iteration` samples before the group's block.
fn hole_load(pixel_group: i32, y: i32, block_iteration: i32) -> vec4<i32> { return vec4<i32>(); }
// The state after one more input. It is 0 before the first.
fn hole_update(state: i32, input: i32, is_first: bool) -> i32 { return i32(); }
fn hole_finish(state: i32) -> f32 { return f32(); }
fn hole_store(pixel_group: i32, y: i32, results: vec4<f32>) {}

// Converts between (along the line, across the lines) and (x, y), in either direction.
fn swap_if_vertical(pair: vec2<i32>) -> vec2<i32> {
    return select(pair, pair.yx, IS_VERTICAL != 0);
}

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let extent = hole_extent();
    let block_counts = swap_if_vertical(vec2(extent.x, (extent.y + 3) >> 2));
    let line_block = i32(id.x);
    if line_block >= block_counts.y {
        return;
    }
    let lengths = hole_lengths();
    let segment_start = i32(id.y) * lengths.x;
    let warm_up_start = max(segment_start - lengths.y, -lengths.z);
    let segment_end = min(segment_start + lengths.x, block_counts.x);

    var states = vec4<i32>();
    for (var block = warm_up_start; block < segment_end; block++) {
        let picture_block = select(block, block_counts.x - 1 - block, IS_REVERSED != 0);
        let corner = swap_if_vertical(vec2(picture_block, line_block)) * vec2(1, 4);
        var inputs: array<vec4<i32>, 4>;
        for (var row = 0; row < 4; row++) {
            inputs[row] = hole_load(corner.x, corner.y + row, 4 * (block - warm_up_start));
        }
        var results: array<vec4<f32>, 4>;
        for (var step = 0; step < 4; step++) {
            for (var line = 0; line < 4; line++) {
                let element = swap_if_vertical(vec2(select(step, 3 - step, IS_REVERSED != 0), line));
                states[line] = hole_update(states[line], inputs[element.y][element.x], block == warm_up_start && step == 0);
                results[element.y][element.x] = hole_finish(states[line]);
            }
        }
        if block >= segment_start {
            for (var row = 0; row < 4; row++) {
                if corner.y + row < extent.y {
                    hole_store(corner.x, corner.y + row, results[row]);
                }
            }
        }
    }
}
