// Rounds each chunk of x to 8 bits, for quantized_product.cl.
#include <clgraft/quantized.h>

kernel void unit_quantize_rows(global const float* restrict x, global uint* restrict records, long chunks) {
#pragma unroll 1
    for (long chunk = CLGRAFT_SHARE(chunks, 0), last = CLGRAFT_SHARE(chunks, 1); chunk < last; ++chunk)
        CLGRAFT_QUANTIZE(x + chunk * CLGRAFT_CHUNK, records + chunk * CLGRAFT_RECORD, ZERO_FACTOR)
}
