kernel void rope(global const float* x, global const float* c, global const float* s, global float* y) {
    const int row = get_global_id(0) * 128;
    for (int i = row; i < row + 64; ++i) y[i] = x[i] * c[i] - x[i + 64] * s[i];
    for (int i = row + 64; i < row + 128; ++i) y[i] = x[i] * c[i] + x[i - 64] * s[i];
}
