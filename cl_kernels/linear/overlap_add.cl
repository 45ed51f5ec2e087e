// The second half of a deconvolution. `parts` is [groups, input pixels, taps, filters of a group]: what each input pixel
// gives through each tap. A work-item sums those that land on RUN channels of one channels-last output pixel.
#include <clgraft/portable.h>
#include <clgraft/window.h>

// The input position from which this tap reaches the output position, or -1.
CLGRAFT_FUNCTION int unit_source(int position, int tap, int input, int stride, int dilation, int pad) {
    const int spread = position + pad - tap * dilation;
    return spread >= 0 && spread % stride == 0 && spread / stride < input ? spread / stride : -1;
}

CLGRAFT_KERNEL void unit_overlap_add(CLGRAFT_GLOBAL const float* CLGRAFT_RESTRICT parts, CLGRAFT_OUTPUT, int images,
                                     int groups, int filters, long count, CLGRAFT_WINDOW) {
    const long index = CLGRAFT_GLOBAL_ID;
    if (index >= count) return;
    const int runs = (filters + RUN - 1) / RUN, first = index % runs * RUN, run = min(filters - first, RUN);
    const int group = index / runs % groups, pixel = index / runs / groups;
    const int line = pixel / output_x, plane = line / output_y, image = plane / output_z;
    float sums[RUN];
    for (int i = 0; i < run; ++i) sums[i] = 0;
    for (int tap_z = 0; tap_z < size_z; ++tap_z) {
        const int z = unit_source(plane % output_z, tap_z, input_z, stride_z, dilation_z, pad_z);
        for (int tap_y = 0; z >= 0 && tap_y < size_y; ++tap_y) {
            const int y = unit_source(line % output_y, tap_y, input_y, stride_y, dilation_y, pad_y);
            for (int tap_x = 0; y >= 0 && tap_x < size_x; ++tap_x) {
                const int x = unit_source(pixel % output_x, tap_x, input_x, stride_x, dilation_x, pad_x);
                if (x < 0) continue;
                const long source = CLGRAFT_PIXEL_AT((long)group * images + image, z, y, x);
                const long part = ((source * size_z + tap_z) * size_y + tap_y) * size_x + tap_x;
                for (int i = 0; i < run; ++i) sums[i] += parts[part * filters + first + i];
            }
        }
    }
    CLGRAFT_STORE_N(((long)pixel * groups + group) * filters + first, sums, run);
}
