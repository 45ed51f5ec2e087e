// A convolution in which each channel has one filter of its own, for a GPU. A work-item makes four channels of ACROSS
// neighbouring pixels, and loads each input once for all of them. Tensors are channels-last, and the filters are
// [taps, channels]. Each has fewer than 2^31 elements.
#include <clgraft/portable.h>

#define WIDTH ((ACROSS - 1) * STRIDE_X + SIZE_X)

CLGRAFT_KERNEL CLGRAFT_GROUP_OF(GROUP) void unit_depthwise_blocks(
    CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT input, CLGRAFT_GLOBAL const W_TYPE* CLGRAFT_RESTRICT filters,
    CLGRAFT_GLOBAL const W_TYPE* CLGRAFT_RESTRICT biases, CLGRAFT_OUTPUT, int images, int channels, int input_y,
    int output_y, int size_y, int stride_y, int pad_y, int input_x, int output_x, int pad_x) {
    const uint blocks = (uint)(output_x + ACROSS - 1) / ACROSS, index = CLGRAFT_GLOBAL_ID;
    const uint block = index / ((uint)channels / 4), line = block / blocks, image = line / (uint)output_y;
    if (image >= (uint)images) return;
    const uint channel = index * 4 - block * channels;
    const int first = (block - line * blocks) * ACROSS;
    const int left = first * STRIDE_X - pad_x, top = (int)(line - image * output_y) * stride_y - pad_y;
    // It wraps in the padding.
    const uint line_size = input_x * channels;
    uint corner = (image * input_y + top) * line_size + (uint)left * channels + channel, weights_at = channel;

    W_TYPE own_biases[4];
    CLGRAFT_LOAD_4(W_TYPE, own_biases, biases + channel);
    float sums[ACROSS][4];
#pragma unroll
    for (int i = 0; i < ACROSS * 4; ++i) sums[i / 4][i % 4] = W_LOAD(own_biases[i % 4]);
    // A bit for each pixel of a row that lies in the image.
    const uint columns = (1u << min(max(input_x - left, 0), WIDTH)) - (1u << min(max(-left, 0), WIDTH));
    // Unrolled, this would have all its loads in flight at once, and AMD's compiler would spill them.
#pragma unroll 1
    for (int y = top; y < top + size_y; ++y, corner += line_size, weights_at += SIZE_X * channels) {
        const uint inside = (uint)y < (uint)input_y ? columns : 0;
        X_TYPE seen[WIDTH][4];
#pragma unroll
        for (int x = 0; x < WIDTH; ++x) {
            // The padding is zeros, which an infinite weight makes NaN, as in every other convolution.
#pragma unroll
            for (int c = 0; c < 4; ++c) seen[x][c] = 0;
            if (inside >> x & 1) CLGRAFT_LOAD_4(X_TYPE, seen[x], input + (corner + x * channels));
        }
#pragma unroll
        for (int tap = 0; tap < SIZE_X; ++tap) {
            W_TYPE weights[4];
            CLGRAFT_LOAD_4(W_TYPE, weights, filters + (weights_at + tap * channels));
#pragma unroll
            for (int i = 0; i < ACROSS * 4; ++i)
                sums[i / 4][i % 4] += X_LOAD(seen[i / 4 * STRIDE_X + tap][i % 4]) * W_LOAD(weights[i % 4]);
        }
    }
    const uint output = (line * output_x + first) * channels + channel;
    CLGRAFT_GPU_UNROLL
    for (int i = 0; i < ACROSS; ++i) {
        if (first + i < output_x) CLGRAFT_STORE_4(output + i * channels, sums[i]);
    }
}
