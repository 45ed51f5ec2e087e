// A convolution in which each channel has one filter of its own, with a work-item for each result. Tensors are
// channels-last, and the filters are [taps, channels].
#include <clgraft/portable.h>
#include <clgraft/window.h>

CLGRAFT_KERNEL void unit_depthwise(CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT input,
                                   CLGRAFT_GLOBAL const W_TYPE* CLGRAFT_RESTRICT filters, CLGRAFT_OUTPUT, int pixels,
                                   int channels, CLGRAFT_WINDOW) {
    const long index = CLGRAFT_GLOBAL_ID;
    if (index >= (long)pixels * channels) return;
    const int pixel = index / channels, channel = index - (long)pixel * channels;
    clgraft_corner corner;
    CLGRAFT_FIND_CORNER(corner, pixel);
    float sum = 0;
    filters += channel;
    for (int z = corner.z; z < corner.z + size_z * dilation_z; z += dilation_z) {
        for (int y = corner.y; y < corner.y + size_y * dilation_y; y += dilation_y) {
            for (int x = corner.x; x < corner.x + size_x * dilation_x; x += dilation_x, filters += channels) {
                // The padding is zeros, which an infinite weight makes NaN, as in every other convolution.
                const long at = CLGRAFT_PIXEL_AT(corner.image, z, y, x) * channels + channel;
                sum += (CLGRAFT_IS_INSIDE(z, y, x) ? X_LOAD(input[at]) : 0) * W_LOAD(*filters);
            }
        }
    }
    CLGRAFT_STORE(index, sum);
}
