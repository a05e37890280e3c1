#version 450
// Functions whose arithmetic is exact on every device. Compiled with glslangValidator -V --keep-uncalled.

vec2 spread(float x, const vec2 factors) {
    x += 1.0;
    return x * factors;
}

int triangular(int count) {
    int sum = 0;
    for (int term = 1; term <= count; term++) {
        sum += term % 2 == 0 ? term : min(term, 5);
    }
    return sum;
}

void main() {}
