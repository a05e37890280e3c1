// Computes each sample independently. Formula filters, colour conversion and tables all use this template.
//
// An invocation computes one pixel group: the fewest adjacent pixels that fill whole 32-bit words.

// Computes and stores a pixel group, unless it is outside the picture.
fn hole_store(pixel_group: i32, y: i32) {}

@compute @workgroup_size(64, 4)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    hole_store(i32(id.x), i32(id.y));
}
