// Makes the present keys and values: the past ones, the new ones and then zeros. Without COPIES, the outputs start as
// the past ones, and with KEEPS_REST defined they get no zeros. With INTERLEAVED defined, it rotates the new keys,
// and the queries too.
//
// A unit of work is one of the `parts` of a head's rows, and a group takes `share` units.
#include <clgraft/heads.h>

CLGRAFT_KERNEL void unit_kv_cache(CLGRAFT_HEADS(const X_TYPE, new_k), CLGRAFT_HEADS(const X_TYPE, new_v),
#if COPIES
                                  CLGRAFT_HEADS(const X_TYPE, past_k), CLGRAFT_HEADS(const X_TYPE, past_v),
#endif
                                  CLGRAFT_HEADS(X_TYPE, k), CLGRAFT_HEADS(X_TYPE, v),
#ifdef INTERLEAVED
                                  CLGRAFT_HEADS(const X_TYPE, q), CLGRAFT_HEADS(X_TYPE, turned),
                                  CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT cosines,
                                  CLGRAFT_GLOBAL const X_TYPE* CLGRAFT_RESTRICT sines, int pairs,
#endif
#ifdef LENGTHS_TYPE
                                  CLGRAFT_GLOBAL const LENGTHS_TYPE* lengths, CLGRAFT_FAULTS, long longest,
#endif
                                  long units, long share, int parts, int heads, int all_heads, int fresh, int past,
                                  int total, int key_size, int value_size) {
    const long first_unit = CLGRAFT_GROUP_ID * share, last_unit = min(first_unit + share, units);
    for (long unit = first_unit; unit < last_unit; ++unit) {
        const long h = unit % all_heads, part = unit / all_heads % parts, b = unit / all_heads / parts;
#ifdef LENGTHS_TYPE
        if (lengths[b] < 0 || lengths[b] > longest) {
            CLGRAFT_FAULT(lengths[b]);
            continue;
        }
        const int start = max((int)lengths[b] - fresh, 0);
        if (!COPIES && start < past) CLGRAFT_OVERWRITES();
#else
        const int start = past;
#endif
#ifdef INTERLEAVED
        if (h >= heads) {
            for (long s = part * fresh / parts; s < (part + 1) * fresh / parts; ++s) {
                CLGRAFT_ROTATE(CLGRAFT_ROW(turned, b, h - heads, s), CLGRAFT_ROW(q, b, h - heads, s),
                               cosines + (start + s) * pairs, sines + (start + s) * pairs, pairs, key_size)
            }
            continue;
        }
#endif
        const int first = COPIES ? 0 : start;
#ifdef KEEPS_REST
        const int written = fresh;
#else
        const int written = total - first;
#endif
        const long end = first + (part + 1) * written / parts;
        for (long t = first + part * written / parts; t < end; ++t) {
#include <clgraft/cache_row.inc>
        }
    }
}
