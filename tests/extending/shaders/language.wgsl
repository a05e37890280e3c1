// Functions that use every kind of statement and type, and `probe`, which evaluates the test's expressions.

enable wgpu_f64;

override OFFSET: i32 = 7;

const EDGE_CASES = array(0, 1, -1, 2, 31, 32, 33, 255, 256, 65535, 16777217, 2147483647, -2147483647 - 1, -128, 7, -7);
const GRID = array(array(vec2(1, 2), vec2(3, 4), vec2(5)), array(vec2(6, 7), vec2<i32>(), vec2(8, 9)));

struct Inner { flags: vec2<bool>, wide: f64, matrix: mat2x3<f32> }
struct Outer { id: u32, inner: array<Inner, 2>, last: i32 }

var<private> counter: i32 = 3;
var<private> history: array<i32, 4>;

fn _hash(seed: i32) -> i32 {
    var bits = bitcast<u32>(seed) * 0x9E3779B1u;
    bits = (bits ^ (bits >> 15)) * 0x2C1B3C6Du;
    return bitcast<i32>(bits ^ (bits >> 13));
}

fn _pick(seed: i32) -> vec4<i32> {
    var result: vec4<i32>;
    for (var lane = 0; lane < 4; lane++) {
        let bits = _hash(4 * seed + lane);
        result[lane] = select(_hash(bits) >> u32(bits & 31), EDGE_CASES[(bits >> 8) & 15], (bits & 64) == 0);
    }
    return result;
}

fn _branch(x: i32) -> i32 {
    var result = OFFSET * 2;
    if x % 2 == 0 {
        if x % 3 == 0 { return -1; }
        result += 10;
    } else if x > 20 && x % 5 != 0 || x == 1 {
        result -= x;
    } else {
        { result = x * x; }
    }
    return result;
}

fn _switch(x: i32) -> i32 {
    var result = 0;
    for (var step = 0; step < 4; step++) {
        switch (x + step) % 9 {
            case 0, 4: { result += 1; }
            case 1: { continue; }
            default: { result *= 3; }
            case 2: { if x > 9 { break; } result -= 5; }
            case 8: { return result + 1000; }
        }
        switch u32(result) { case 4294967291u: { result = 77; } default: {} }
        result += step;
    }
    return result;
}

fn _loop(x: i32) -> i32 {
    var sum = 0;
    var outer = 0;
    loop {
        let step = outer % 3 + 1;
        if (x + outer) % 4 == 0 { continue; }
        var inner = 0;
        while true {
            inner++;
            if inner * outer == x { return -sum; }
            if inner > outer { break; }
            sum += inner;
        }
        continuing {
            outer += step;
            break if outer > x % 13;
        }
    }
    return sum;
}

fn _swap(list: ptr<function, array<i32, 6>>, first: i32, second: i32) {
    let saved = (*list)[first];
    (*list)[first] = (*list)[second];
    (*list)[second] = saved;
}

fn _sort(x: i32) -> vec4<i32> {
    var list: array<i32, 6>;
    for (var index = 0; index < 6; index++) { list[index] = _hash(x * 6 + index) >> 20; }
    for (var end = 1; end < 6; end++) {
        for (var index = end; index > 0 && list[index - 1] > list[index]; index--) { _swap(&list, index - 1, index); }
    }
    return vec4(list[0], list[2], list[5], list[x - 8]);
}

fn _increment(number: ptr<function, i32>, count: i32) {
    for (var index = 0; index < count; index++) { *number += index; }
}

fn _record(value: i32) {
    history[counter & 3] = value;
    counter++;
}

fn _use_globals(x: i32) -> vec4<i32> {
    counter = 3;
    var list = array(1, 2, 3);
    for (var index = 0; index < x % 7; index++) {
        var number = list[index];
        _increment(&number, index + 2);
        list[index] = number;
        _record(list[x % 3]);
    }
    return vec4(counter, history[(counter - 1) & 3] * min(x % 7, 1), list[1], list[2]);
}

fn _use_structs(x: i32) -> vec4<i32> {
    var outer = Outer(1, array(Inner(vec2(true, false), 0.5, mat2x3<f32>()), Inner()), -4);
    outer.inner[x % 3].matrix[x % 2][x % 5] = f32(x);
    outer.inner[x % 2].flags[x / 2 % 2] = x > 5;
    outer.inner[1].wide += f64(x) / 4;
    let copy = outer;
    let inner = copy.inner[x / 4 % 2];
    let column = inner.matrix[x % 2];
    return vec4(i32(column.x + 2 * column.y + 4 * column.z), i32(inner.wide * 8), i32(any(inner.flags)), copy.last);
}

// Rows are cases. Eight columns hold the halves of a case's four words for one set of operands.
fn probe(row: i32, column: i32) -> i32 {
    let x = column / 8;
    let i = _pick(3 * x);
    let j = _pick(3 * x + 1);
    let u = bitcast<vec4<u32>>(i);
    let v = bitcast<vec4<u32>>(j);
    // Multiples of 1/8 from -4 to 4, so that sums of their products are exact.
    let a = vec4<f32>((i ^ (j >> vec4(3u))) & vec4(63)) / 8 - 4;
    let b = vec4<f32>((j ^ (i >> vec4(5u))) & vec4(63)) / 8 - 4;
    let c = vec4<f32>(_pick(3 * x + 2) & vec4(63)) / 8 - 4;
    let words = _evaluate(row, x, i, j, u, v, a, b, c, vec4<f64>(a));
    return (words[column / 2 % 4] >> u32(column % 2 * 16)) & 0xFFFF;
}
