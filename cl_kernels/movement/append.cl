// Writes x after the elements that the output starts with. A group takes `share` elements.
#include <clgraft/portable.h>

CLGRAFT_KERNEL void unit_append(CLGRAFT_GLOBAL const BITS* CLGRAFT_RESTRICT x, CLGRAFT_GLOBAL BITS* CLGRAFT_RESTRICT y,
                                long kept, long count, long share) {
    const long first = CLGRAFT_GROUP_ID * share, end = min(first + share, count);
    for (long i = first + CLGRAFT_LOCAL_ID; i < end; i += GROUP) y[kept + i] = x[i];
}
