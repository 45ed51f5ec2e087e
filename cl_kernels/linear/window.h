// A window that slides over channels-last images of three spatial axes: z, y and x.
#ifndef CLGRAFT_WINDOW_H
#define CLGRAFT_WINDOW_H

#include <clgraft/snippet.h>

// A kernel's parameters. The macros below use them.
#define CLGRAFT_WINDOW                                                                                                 \
    int input_z, int output_z, int size_z, int stride_z, int dilation_z, int pad_z, int input_y, int output_y,         \
        int size_y, int stride_y, int dilation_y, int pad_y, int input_x, int output_x, int size_x, int stride_x,      \
        int dilation_x, int pad_x

// The same, as arguments.
#define CLGRAFT_PASS_WINDOW                                                                                            \
    input_z, output_z, size_z, stride_z, dilation_z, pad_z, input_y, output_y, size_y, stride_y, dilation_y, pad_y,    \
        input_x, output_x, size_x, stride_x, dilation_x, pad_x

// The first element of a window. It may lie in the padding.
typedef struct {
    int image, z, y, x;
} clgraft_corner;

#define CLGRAFT_FIND_CORNER(corner, pixel)                                                                             \
    do {                                                                                                               \
        const int line_ = (pixel) / output_x, plane_ = line_ / output_y;                                               \
        (corner).image = plane_ / output_z;                                                                            \
        (corner).z = (plane_ - (corner).image * output_z) * stride_z - pad_z;                                          \
        (corner).y = (line_ - plane_ * output_y) * stride_y - pad_y;                                                   \
        (corner).x = ((pixel)-line_ * output_x) * stride_x - pad_x;                                                    \
    } while (0)

#define CLGRAFT_IS_INSIDE(z, y, x)                                                                                     \
    (((uint)(z) < (uint)input_z) & ((uint)(y) < (uint)input_y) & ((uint)(x) < (uint)input_x))
#define CLGRAFT_PIXEL_AT(image, z, y, x) ((((long)(image)*input_z + (z)) * input_y + (y)) * input_x + (x))

#endif
