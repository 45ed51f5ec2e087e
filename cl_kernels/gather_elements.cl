// x is [blocks, length, pitch], and each element of the output has an index into the middle axis. The rows run along
// that axis if the pitch is 1; otherwise they run along the last, and `block_rows` of them read one block.
#include <clgraft/shares.h>

CLGRAFT_KERNEL void unit_gather_elements(CLGRAFT_GLOBAL const BITS* x, CLGRAFT_GLOBAL const INDICES_TYPE* indices,
                                         CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y, long filler_bits, INDEX length,
                                         INDEX pitch, INDEX block_rows, INDEX index_pitch, CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    const INDEX column_pitch = pitch == 1 ? 0 : 1;
    INDEX block = first_row / block_rows, place = first_row % block_rows;
    for (INDEX row = first_row; row < end_row; ++row) {
        CLGRAFT_EACH_COLUMN(c, first_column, end_column) {
            const INDICES_TYPE index = indices[row * index_pitch + c];
            BITS value = (BITS)filler_bits;
            if (index >= -length && index < length)
                value = x[(block * length + (INDEX)(index < 0 ? index + length : index)) * pitch + c * column_pitch];
            y[row * width + c] = value;
        }
        if (++place == block_rows) place = 0, ++block;
    }
}
