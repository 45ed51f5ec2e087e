// x is blocks of `block_rows` rows. From each block, `picks` rows are copied, each named by `depth` indices. The
// indices of one block start `index_pitch` tuples after those of the last.
// An index that is out of range picks the filler, and with REPORTS it is also a fault.
#include <clgraft/fault.h>
#include <clgraft/shares.h>

#define EACH_AXIS(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7)
#define LENGTH(n) INDEX length##n,
#define FOLLOW(n)                                                                                                      \
    if (depth > n && inside) {                                                                                         \
        index = indices[tuple + n];                                                                                    \
        inside = index >= -length##n && index < length##n;                                                             \
        if (inside) source = source * length##n + (INDEX)(index < 0 ? index + length##n : index);                      \
    }

CLGRAFT_KERNEL void unit_gather_rows(CLGRAFT_GLOBAL const BITS* x, CLGRAFT_GLOBAL const INDICES_TYPE* indices,
                                     CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y, long filler_bits,
#if REPORTS
                                     CLGRAFT_FAULTS,
#endif
                                     INDEX block_rows, INDEX picks, INDEX index_pitch, INDEX depth,
                                     EACH_AXIS(LENGTH) CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    INDEX block = first_row / picks, pick = first_row % picks;
    for (INDEX row = first_row; row < end_row; ++row) {
        const INDEX tuple = (block * index_pitch + pick) * depth;
        INDEX source = 0;
        INDICES_TYPE index = 0;
        bool inside = true;
        EACH_AXIS(FOLLOW)
        if (inside) {
            const INDEX at = (block * block_rows + source) * width;
            CLGRAFT_EACH_COLUMN(c, first_column, end_column) y[row * width + c] = x[at + c];
        } else {
            CLGRAFT_EACH_COLUMN(c, first_column, end_column) y[row * width + c] = (BITS)filler_bits;
#if REPORTS
            CLGRAFT_FAULT(index);
#endif
        }
        if (++pick == picks) pick = 0, ++block;
    }
}
