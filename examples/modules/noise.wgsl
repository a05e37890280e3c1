// Functions for formulas to call:  geq='import noise.wgsl; 255*clouds(vec2(X,Y)/40, 4)'

// A name that starts with `_` is private to the module.
fn _hash(cell: vec2<i32>) -> f32 {
    var bits = bitcast<u32>(cell.x) * 0x9E3779B1u + bitcast<u32>(cell.y) * 0x85EBCA77u;
    bits = (bits ^ (bits >> 15)) * 0x2C1B3C6Du;
    return f32((bits ^ (bits >> 13)) >> 8) / 16777216;
}

// Smooth noise from 0 to 1.
fn noise(position: vec2<f32>) -> f32 {
    let cell = vec2<i32>(floor(position));
    let weight = smoothstep(vec2(0.0), vec2(1.0), fract(position));
    let top = mix(_hash(cell), _hash(cell + vec2(1, 0)), weight.x);
    let bottom = mix(_hash(cell + vec2(0, 1)), _hash(cell + vec2(1, 1)), weight.x);
    return mix(top, bottom, weight.y);
}

// The sum of up to eight octaves of `noise`.
fn clouds(position: vec2<f32>, octaves: i32) -> f32 {
    var sum = 0.0;
    for (var octave = 0; octave < min(octaves, 8); octave++) {
        sum += noise(position * exp2(f32(octave))) * exp2(f32(-1 - octave));
    }
    return sum;
}
