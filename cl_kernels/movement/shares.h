// For kernels that see their output as `rows` rows of `width` elements. A team of work-items, the lanes, takes some
// whole rows or a piece of one; neighbouring lanes take neighbouring columns. On a CPU a team has one lane.
// The kernel's defines give INDEX, int or long, and ON_CPU.
#ifndef CLGRAFT_SHARES_H
#define CLGRAFT_SHARES_H

#include <clgraft/portable.h>

#define CLGRAFT_SHARE_PARAMETERS INDEX rows, INDEX width, INDEX rows_each, INDEX pieces, INDEX span, INDEX lane_bits

#define CLGRAFT_FIND_SHARE                                                                                             \
    const INDEX lanes = ON_CPU ? 1 : 1 << lane_bits;                                                                   \
    const INDEX lane = (INDEX)(CLGRAFT_GLOBAL_ID & (lanes - 1));                                                       \
    const INDEX team = (INDEX)(CLGRAFT_GLOBAL_ID >> lane_bits);                                                        \
    const INDEX first_row = team / pieces * rows_each;                                                                 \
    const INDEX end_row = min(first_row + rows_each, rows);                                                            \
    const INDEX first_column = team % pieces * span;                                                                   \
    const INDEX end_column = min(first_column + span, width)

#define CLGRAFT_EACH_COLUMN(column, from, to) for (INDEX column = (from) + lane; column < (to); column += lanes)

#endif
