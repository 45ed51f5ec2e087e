kernel void rope(global const float* x, global const float* c, global const float* s, global float* y) {
    const size_t i = get_global_id(0);
    y[i] = x[i] * c[i] + (i & 64 ? x[i - 64] : -x[i + 64]) * s[i];
}
