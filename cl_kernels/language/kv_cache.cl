// Makes the present keys and values: the past ones, the new ones and then zeros. Without COPIES, the outputs start as
// the past ones. With INTERLEAVED defined, it rotates the new keys, and the queries too.
//
// A unit of work is one of the `parts` of a head's rows, and a group takes `share` units.
#include <clgraft/heads.h>

#define COPY(to, from, size) CLGRAFT_EACH_ELEMENT(i, 0, size)(to)[i] = (from)[i]

CLGRAFT_KERNEL void unit_kv_cache(CLGRAFT_HEADS(const X_TYPE, k), CLGRAFT_HEADS(const X_TYPE, v),
#if COPIES
                                  CLGRAFT_HEADS(const X_TYPE, past_k), CLGRAFT_HEADS(const X_TYPE, past_v),
#endif
                                  CLGRAFT_HEADS(X_TYPE, all_k), CLGRAFT_HEADS(X_TYPE, all_v),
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
        const long end = first + (part + 1) * (total - first) / parts;
        for (long t = first + part * (total - first) / parts; t < end; ++t) {
            CLGRAFT_GLOBAL X_TYPE* const key = CLGRAFT_ROW(all_k, b, h, t);
            CLGRAFT_GLOBAL X_TYPE* const value = CLGRAFT_ROW(all_v, b, h, t);
            if (t >= start + fresh) {
                CLGRAFT_EACH_ELEMENT(i, 0, key_size) key[i] = 0;
                CLGRAFT_EACH_ELEMENT(i, 0, value_size) value[i] = 0;
            } else if (t >= start) {
#ifdef INTERLEAVED
                CLGRAFT_ROTATE(key, CLGRAFT_ROW(k, b, h, t - start), cosines + t * pairs, sines + t * pairs, pairs,
                               key_size)
#else
                COPY(key, CLGRAFT_ROW(k, b, h, t - start), key_size);
#endif
                COPY(value, CLGRAFT_ROW(v, b, h, t - start), value_size);
            } else {
#if COPIES
                COPY(key, CLGRAFT_ROW(past_k, b, h, t), key_size);
                COPY(value, CLGRAFT_ROW(past_v, b, h, t), value_size);
#endif
            }
        }
    }
}
