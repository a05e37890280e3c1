// Prefix sums along rows or columns, added in order. Two passes make a summed-area table.
//
// One invocation must add up each line, and there are few lines. So on a GPU the whole workgroup copies a tile of several
// lines to shared memory and back, with coalesced accesses. A value is a pair of words, so that one template handles
// integers and binary64.

// The lines per workgroup, which divides INVOCATION_COUNT. If the two are equal, no tiles are used.
override LINE_COUNT: i32;
// Whether the lines are columns.
override IS_VERTICAL: i32;

// The number of lines, and their length.
fn hole_extent() -> vec2<i32> { return vec2<i32>(); }
fn hole_load(line: i32, index: i32) -> vec2<i32> { return vec2<i32>(); }
fn hole_add(sum: vec2<i32>, value: vec2<i32>) -> vec2<i32> { return vec2<i32>(); }
fn hole_store(line: i32, index: i32, sum: vec2<i32>) {}

const INVOCATION_COUNT = 128;
const TILE_AREA = 8 * INVOCATION_COUNT;

// Padding after each line keeps the lines in different banks.
var<workgroup> low_words: array<i32, TILE_AREA + INVOCATION_COUNT>;
var<workgroup> high_words: array<i32, TILE_AREA + INVOCATION_COUNT>;

// Returns the line of a tile's element, and the index in that line. Elements are numbered in the picture's memory order.
fn get_position(element: i32) -> vec2<i32> {
    let line_count = u32(LINE_COUNT);
    let length = TILE_AREA / line_count;
    let index = u32(element);
    let in_rows = vec2(index / length, index % length);
    return vec2<i32>(select(in_rows, vec2(index % line_count, index / line_count), IS_VERTICAL != 0));
}

fn get_slot(position: vec2<i32>) -> i32 {
    return position.x * (TILE_AREA / LINE_COUNT + 1) + position.y;
}

fn read_tile(position: vec2<i32>) -> vec2<i32> {
    return vec2(low_words[get_slot(position)], high_words[get_slot(position)]);
}

fn write_tile(position: vec2<i32>, value: vec2<i32>) {
    low_words[get_slot(position)] = value.x;
    high_words[get_slot(position)] = value.y;
}

@compute @workgroup_size(INVOCATION_COUNT)
fn main(@builtin(workgroup_id) workgroup: vec3<u32>, @builtin(local_invocation_index) local_index: u32) {
    let extent = hole_extent();
    let invocation = i32(local_index);
    let first_line = i32(workgroup.x) * LINE_COUNT;
    var sum = vec2<i32>();
    if LINE_COUNT == INVOCATION_COUNT {
        for (var index = 0; index < select(0, extent.y, first_line + invocation < extent.x); index++) {
            sum = hole_add(sum, hole_load(first_line + invocation, index));
            hole_store(first_line + invocation, index, sum);
        }
        return;
    }
    for (var corner = vec2(first_line, 0); corner.y < extent.y; corner.y += TILE_AREA / LINE_COUNT) {
        for (var element = 0; element < TILE_AREA; element += INVOCATION_COUNT) {
            let position = get_position(element + invocation);
            let clamped = min(corner + position, extent - 1);
            write_tile(position, hole_load(clamped.x, clamped.y));
        }
        workgroupBarrier();
        if invocation < LINE_COUNT {
            for (var index = 0; index < TILE_AREA / LINE_COUNT; index++) {
                sum = hole_add(sum, read_tile(vec2(invocation, index)));
                write_tile(vec2(invocation, index), sum);
            }
        }
        workgroupBarrier();
        // Each invocation next overwrites the same elements that it stores, so no barrier is needed in between.
        for (var element = 0; element < TILE_AREA; element += INVOCATION_COUNT) {
            let position = get_position(element + invocation);
            if all(corner + position < extent) {
                hole_store(corner.x + position.x, corner.y + position.y, read_tile(position));
            }
        }
    }
}
