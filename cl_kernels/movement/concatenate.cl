// Each row of the output is the same row of each of the first `count` parts, side by side.
#include <clgraft/shares.h>

#define EACH_PART(F) F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define PART(n) CLGRAFT_GLOBAL const BITS *part##n,
#define WIDTH(n) INDEX width##n,
// A GPU would keep an array of the parameters in memory.
#define SELECT(n)                                                                                                      \
    case n: x = part##n, part_width = width##n; break;

CLGRAFT_KERNEL void unit_concatenate(EACH_PART(PART) CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y, INDEX count,
                                     EACH_PART(WIDTH) CLGRAFT_SHARE_PARAMETERS) {
    CLGRAFT_FIND_SHARE;
    INDEX start = 0;
    for (INDEX part = 0; part < count && start < end_column; ++part) {
        CLGRAFT_GLOBAL const BITS* x = part0;
        INDEX part_width = 0;
        switch (part) { EACH_PART(SELECT) }
        const INDEX low = max(start, first_column), high = min(start + part_width, end_column);
        for (INDEX row = first_row; low < high && row < end_row; ++row) {
            CLGRAFT_EACH_COLUMN(c, low, high) y[row * width + c] = x[row * part_width + c - start];
        }
        start += part_width;
    }
}
