// `map` with two rows per invocation, which hides the cost of launching one when the pixels are cheap.

fn hole_store(pixel_group: i32, y: i32) {}

@compute @workgroup_size(64, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    for (var row = 0; row < 2; row++) {
        hole_store(i32(id.x), i32(id.y) * 2 + row);
    }
}
