// Keeps more sums than any GPU has registers for a work-item. scripts/test-gpu-kernels expects to be told so.
kernel void spilling(global const float* x, global float* y) {
    float sums[300];
#pragma unroll
    for (int i = 0; i < 300; ++i) sums[i] = x[i * get_global_id(0) % 4096];
#pragma unroll 1
    for (int turn = 0; turn < x[0]; ++turn) {
#pragma unroll
        for (int i = 0; i < 300; ++i) sums[i] *= sums[(i + 1) % 300] + x[turn];
    }
    y[get_global_id(0)] = sums[0];
}
