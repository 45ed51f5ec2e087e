// x is [blocks, length, pitch], and each element of the output has an index into the middle axis. The rows run along
// that axis if the pitch is 1; otherwise they run along the last, and `block_rows` of them read one block.
// An index that is out of range picks the filler, and with REPORTS it is also a fault.
#include <clgraft/fault.h>
#include <clgraft/shares.h>

CLGRAFT_KERNEL void unit_gather_elements(CLGRAFT_GLOBAL const BITS* x, CLGRAFT_GLOBAL const INDICES_TYPE* indices,
                                         CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y, long filler_bits,
#if REPORTS
                                         CLGRAFT_FAULTS,
#endif
                                         INDEX length, INDEX pitch, INDEX block_rows, INDEX index_pitch,
                                         CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    const INDEX column_pitch = pitch == 1 ? 0 : 1;
    INDEX block = first_row / block_rows, place = first_row % block_rows;
    for (INDEX row = first_row; row < end_row; ++row) {
        int misses = 0;
        CLGRAFT_EACH_COLUMN(c, first_column, end_column) {
            const INDICES_TYPE index = indices[row * index_pitch + c];
            const bool inside = index >= -length && index < length;
            BITS value = (BITS)filler_bits;
            if (inside)
                value = x[(block * length + (INDEX)(index < 0 ? index + length : index)) * pitch + c * column_pitch];
            y[row * width + c] = value;
            misses |= !inside;
        }
#if REPORTS
        // A report inside the loop above would keep it from being vectorised.
        CLGRAFT_EACH_COLUMN(c, first_column, misses ? end_column : first_column) {
            const INDICES_TYPE index = indices[row * index_pitch + c];
            if (index < -length || index >= length) CLGRAFT_FAULT(index);
        }
#endif
        if (++place == block_rows) place = 0, ++block;
    }
}
