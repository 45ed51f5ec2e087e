// Exponential smoothing. Each element needs the one before, so one work-item does it all and leaves the device idle.
kernel void smooth(global const float* x, global float* y, float weight) {
    float level = x[0];
    for (int i = 0; i < INPUT0_DIMS[0]; ++i) y[i] = level = mix(level, x[i], weight);
}
