// Functions whose arithmetic is exact on every device.

enable wgpu_f64;

const STEPS = array(3, 10, 27);

struct Interval { low: i32, high: i32 }

fn _mix(bits: ptr<function, u32>) {
    *bits = (*bits ^ (*bits >> 15)) * 0x2C1B3C6Du;
}

fn hash(cell: vec2<i32>) -> i32 {
    var bits = bitcast<u32>(cell.x) * 0x9E3779B1u + bitcast<u32>(cell.y);
    for (var round = 0; round < 2; round++) {
        _mix(&bits);
    }
    return i32(bits >> 26);
}

fn get_step(index: i32) -> i32 {
    let interval = Interval(0, 2);
    switch index {
        case 5, 6: { return countOneBits(index); }
        default: { return STEPS[clamp(index, interval.low, interval.high)]; }
    }
}

fn rotate(point: vec2<f32>, enabled: bool) -> vec2<f32> {
    return select(point, mat2x2(0.0, 1.0, -1.0, 0.0) * point, enabled);
}

fn halve(x: f64) -> f64 { return x * 0.5; }
