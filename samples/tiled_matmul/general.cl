// c = a b, for any sizes.
kernel void matmul(global const float* a, global const float* b, global float* c, int columns, int depth) {
    const int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < depth; ++k) sum += a[row * depth + k] * b[k * columns + column];
    c[row * columns + column] = sum;
}
