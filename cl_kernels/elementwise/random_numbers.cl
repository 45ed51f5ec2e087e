// Each number is a hash of the seed, the run and its index, so it does not depend on the device or the work sizes.
#include <clgraft/portable.h>

#define GOLDEN 0x9e3779b97f4a7c15UL

// The output function of SplitMix64.
CLGRAFT_FUNCTION ulong unit_mix(ulong z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9UL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebUL;
    return z ^ z >> 31;
}

CLGRAFT_KERNEL void unit_random_numbers(CLGRAFT_OUTPUT, long count, ulong seed, ulong run) {
    const long first = (long)CLGRAFT_GLOBAL_ID * RUN;
    if (first >= count) return;
    const ulong stream = unit_mix(unit_mix(seed) + (run + 1) * GOLDEN);
    const int length = count - first < RUN ? (int)(count - first) : RUN;
    float numbers[RUN];
    for (int i = 0; i < length; ++i) {
        const ulong bits = unit_mix(stream + (ulong)(first + i) * GOLDEN);
        const float uniform = (float)(int)(bits >> 40) * 0x1p-24f;
        const float other = ((float)(uint)bits + 0.5f) * 0x1p-32f;
        // Box and Muller's transform.
        numbers[i] = NORMAL ? sqrt(-2 * clgraft_log(other)) * clgraft_cos(6.28318531f * uniform) : uniform;
    }
    CLGRAFT_STORE_N(first, numbers, length);
}
