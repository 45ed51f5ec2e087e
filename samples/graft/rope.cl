kernel void rescale(global const float* x, global float* y, int n) {
    const int row = get_global_id(0) * n;
    float low = INFINITY, high = -INFINITY;
    for (int i = row; i < row + n; ++i) low = min(low, x[i]), high = max(high, x[i]);
    for (int i = row; i < row + n; ++i) y[i] = (x[i] - low) / (high - low);
}
