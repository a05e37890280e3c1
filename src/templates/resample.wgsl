// Resamples up to four channels along y and then along x, with weights that may differ for every output.
//
// An invocation computes a block of 4x4 values at a time, so that each value and weight that it loads contributes to
// four sums. A workgroup filters the source columns of its tile along y into shared memory, and along x from there.

override CHANNEL_COUNT: i32;
// The size of a tile, in blocks.
override TILE_WIDTH: i32;
override TILE_HEIGHT: i32;
// The length of `columns`. A smaller value lets more workgroups run at once.
override SLOT_COUNT: i32;
// Non-zero if a source value may be infinite or NaN, so that its product with a weight of zero must not be added.
override SKIPS_ZERO_WEIGHTS: i32;
// For each channel, the source columns and rows that one block reads.
override TAPS_X_0: i32;
override TAPS_Y_0: i32;
override TAPS_X_1: i32;
override TAPS_Y_1: i32;
override TAPS_X_2: i32;
override TAPS_Y_2: i32;
override TAPS_X_3: i32;
override TAPS_Y_3: i32;

// The blocks in a row, and the rows of pixels.
fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
// The first source column or row that a block reads.
fn hole_start_x(channel: i32, block: i32) -> i32 { return 0; }
fn hole_start_y(channel: i32, block: i32) -> i32 { return 0; }
// The weight of a source column or row in each of a block's columns or rows.
fn hole_weights_x(channel: i32, block: i32, tap: i32) -> vec4<f32> { return vec4<f32>(); }
fn hole_weights_y(channel: i32, block: i32, tap: i32) -> vec4<f32> { return vec4<f32>(); }
// The source values from column `4 * pixel_group`.
fn hole_load(channel: i32, pixel_group: i32, y: i32) -> vec4<f32> { return vec4<f32>(); }
fn hole_store(pixel_group: i32, y: i32, first: vec4<f32>, second: vec4<f32>, third: vec4<f32>, fourth: vec4<f32>) {}

const INVOCATION_COUNT = 128;

// Each element is one column of four rows.
var<workgroup> columns: array<vec4<f32>, SLOT_COUNT>;

// Padding after every eighth column keeps adjacent invocations in different banks.
fn get_slot(column: i32) -> i32 {
    return column + (column >> 3);
}

fn add_product(sum: vec4<f32>, value: f32, weights: vec4<f32>) -> vec4<f32> {
    let next = fma(vec4(value), weights, sum);
    if SKIPS_ZERO_WEIGHTS == 0 {
        return next;
    }
    return select(next, sum, weights == vec4<f32>());
}

fn add_products(sums: mat4x4<f32>, values: vec4<f32>, weights: vec4<f32>) -> mat4x4<f32> {
    return mat4x4<f32>(
        add_product(sums[0], values.x, weights),
        add_product(sums[1], values.y, weights),
        add_product(sums[2], values.z, weights),
        add_product(sums[3], values.w, weights),
    );
}

// Returns the rows of one channel's block at `position` in the tile, whose corner blocks are `first` and `last`.
fn filter_block(
    channel: i32, taps: vec2<i32>, first: vec2<i32>, last: vec2<i32>, position: vec2<i32>, index: i32,
) -> mat4x4<f32> {
    let first_group = hole_start_x(channel, first.x) >> 2;
    let group_count = ((hole_start_x(channel, last.x) + taps.x + 3) >> 2) - first_group;
    if channel > 0 {
        workgroupBarrier();
    }
    // A branch in a loop over taps would serialize the loads.
    for (var task = index; task < group_count * (last.y - first.y + 1); task += INVOCATION_COUNT) {
        let block_row = i32(u32(task) / u32(group_count));
        let top = hole_start_y(channel, first.y + block_row);
        var sums = mat4x4<f32>();
        for (var tap = 0; tap < taps.y; tap++) {
            let values = hole_load(channel, first_group + task - block_row * group_count, top + tap);
            sums = add_products(sums, values, hole_weights_y(channel, first.y + block_row, tap));
        }
        let slot = get_slot(4 * task);
        columns[slot] = sums[0];
        columns[slot + 1] = sums[1];
        columns[slot + 2] = sums[2];
        columns[slot + 3] = sums[3];
    }
    workgroupBarrier();
    var sums = mat4x4<f32>();
    let block = first + position;
    if all(block <= last) {
        let left = hole_start_x(channel, block.x) + 4 * (position.y * group_count - first_group);
        for (var tap = 0; tap < taps.x; tap++) {
            sums = add_products(sums, columns[get_slot(left + tap)], hole_weights_x(channel, block.x, tap));
        }
    }
    return sums;
}

// Indexing the rows by a variable would spill them from registers, so they are rotated instead.
fn rotate_rows(rows: mat4x4<f32>) -> mat4x4<f32> {
    return mat4x4<f32>(rows[1], rows[2], rows[3], rows[0]);
}

@compute @workgroup_size(INVOCATION_COUNT)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) invocation: u32) {
    let extent = hole_extent();
    let tile = vec2(TILE_WIDTH, TILE_HEIGHT);
    let first = vec2<i32>(workgroup.xy) * tile;
    let last = min(first + tile, vec2(extent.x, (extent.y + 3) >> 2)) - 1;
    let index = i32(invocation);
    let block_row = i32(invocation / u32(tile.x));
    let position = vec2(index - block_row * tile.x, block_row);

    let channel_count = CHANNEL_COUNT;
    var a = filter_block(0, vec2(TAPS_X_0, TAPS_Y_0), first, last, position, index);
    var b = mat4x4<f32>();
    var c = mat4x4<f32>();
    var d = mat4x4<f32>();
    if channel_count > 1 {
        b = filter_block(1, vec2(TAPS_X_1, TAPS_Y_1), first, last, position, index);
    }
    if channel_count > 2 {
        c = filter_block(2, vec2(TAPS_X_2, TAPS_Y_2), first, last, position, index);
    }
    if channel_count > 3 {
        d = filter_block(3, vec2(TAPS_X_3, TAPS_Y_3), first, last, position, index);
    }

    let block = first + position;
    if all(block <= last) {
        for (var row = 0; row < 4; row++) {
            if 4 * block.y + row < extent.y {
                hole_store(block.x, 4 * block.y + row, a[0], b[0], c[0], d[0]);
            }
            a = rotate_rows(a);
            b = rotate_rows(b);
            c = rotate_rows(c);
            d = rotate_rows(d);
        }
    }
}
