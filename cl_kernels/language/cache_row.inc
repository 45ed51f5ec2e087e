// Writes position t of head (b, h) of the present keys and values, k and v. The `fresh` new ones go from `start` on.
CLGRAFT_GLOBAL X_TYPE* const key = CLGRAFT_ROW(k, b, h, t);
CLGRAFT_GLOBAL X_TYPE* const value = CLGRAFT_ROW(v, b, h, t);
if (t >= start + fresh) {
    CLGRAFT_EACH_ELEMENT(i, 0, key_size) key[i] = 0;
    CLGRAFT_EACH_ELEMENT(i, 0, value_size) value[i] = 0;
} else if (t >= start) {
#ifdef INTERLEAVED
    CLGRAFT_ROTATE(key, CLGRAFT_ROW(new_k, b, h, t - start), cosines + t * pairs, sines + t * pairs, pairs,
                   key_size)
#else
    CLGRAFT_EACH_ELEMENT(i, 0, key_size) key[i] = CLGRAFT_ROW(new_k, b, h, t - start)[i];
#endif
    CLGRAFT_EACH_ELEMENT(i, 0, value_size) value[i] = CLGRAFT_ROW(new_v, b, h, t - start)[i];
} else {
#if COPIES
    CLGRAFT_EACH_ELEMENT(i, 0, key_size) key[i] = CLGRAFT_ROW(past_k, b, h, t)[i];
    CLGRAFT_EACH_ELEMENT(i, 0, value_size) value[i] = CLGRAFT_ROW(past_v, b, h, t)[i];
#endif
}
