#version 450
// What SPIR-V has and WGSL lacks. Every result is exact.

int fall_through(int x) {
    int result = 0;
    do {
        switch (x % 5) {
            case 0: result += 1;
            case 1: result += 2; break;
            default: result += 4;
            case 3: result += 8;
        }
        x /= 3;
    } while (x > 0);
    return result;
}

float use_matrices(float x) {
    mat3 shear = mat3(2, 0, 0, x, 1, 0, 3, x, 4);
    mat3 product = outerProduct(inverse(shear) * vec3(8, 16, 32), vec3(1, -2, 5));
    return product[0].x + product[1].y + product[1].z;
}

int classify(int x) {
    float number = intBitsToFloat(0x7F000000 + (x << 22));
    return int(isnan(number)) + 2 * int(isinf(number));
}

void main() {}
