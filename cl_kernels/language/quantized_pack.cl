// Lays [rows, length] elements out as [panels, length, 16]: a panel has 16 rows side by side, and zeros past the last.
#include <clgraft/cpu.h>

kernel void unit_quantized_pack(global const BITS* restrict x, global BITS* restrict packed, long rows, long length) {
    const long panels = (rows + 15) / 16;
    for (long panel = CLGRAFT_SHARE(panels, 0); panel < CLGRAFT_SHARE(panels, 1); ++panel) {
#pragma unroll 1
        for (long row = panel * 16; row < panel * 16 + 16; ++row) {
#pragma unroll 1
            for (long i = 0; i < length; ++i)
                packed[(panel * length + i) * 16 + row % 16] = row < rows ? x[row * length + i] : 0;
        }
    }
}
