// Exact products of 8-bit integers on a CPU. A counts as unsigned, and B as signed: the other types have their top bit
// flipped. DOT_BITS is the width of the processor's own dot product, or zero.
//
// A panel has 16 columns of B, as groups: a word for each column, with four neighbouring values. The depth is filled up
// with zeros. The sums of the columns follow the groups.
//
// Without a dot product, the fastest instruction saturates where two neighbours in B add up to more than 128. Trained
// weights seldom do. Such a group is halved, and its other half is an extra group. After the sums come the number of those,
// the place of each, and then the extra groups.
#include <clgraft/cpu.h>

#define EXTRA_COUNT(panel, groups) ((global int*)((panel) + (groups) + 1))[0]
#define EXTRA_PLACES(panel, groups) ((global int*)((panel) + (groups) + 1) + 1)
#define EXTRA_GROUPS(panel, groups) ((panel) + (groups) + 2 + (groups) / 16)

// DOT adds to 16 sums the products of one word of A with a group. Given intrinsics, the compiler
// would regroup the additions and run out of registers.
#if DOT_BITS == 512 && defined(__AVX512F__)

#define SUMS(name) int16 name
#define SET(sums, values) sums = (values)
#define GET(sums) (sums)
typedef int16 unit_group;
#define LOAD_GROUP(from) (*(from))
#define DOT(sums, word, group) __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"((int16)(word)), "v"(group))

#elif defined(__AVX2__)

#define SUMS(name) int8 name[2]
#define SET(sums, values) sums[0] = (values).lo, sums[1] = (values).hi
#define GET(sums) (int16)(sums[0], sums[1])
// There is no register for its second half.
typedef struct {
    int8 low;
    global const int8* both;
} unit_group;
#define LOAD_GROUP(from) (unit_group){(from)->lo, (global const int8*)(from)}
#if DOT_BITS == 0
#define DOT(sums, word, group)                                                                                         \
    __asm__ volatile("vpbroadcastd %2, %%ymm14\n\tvpmaddubsw %3, %%ymm14, %%ymm15\n\tvpmaddubsw %4, %%ymm14, %%ymm14\n\t" \
                     "vpmaddwd %5, %%ymm15, %%ymm15\n\tvpmaddwd %5, %%ymm14, %%ymm14\n\t"                              \
                     "vpaddd %%ymm15, %0, %0\n\tvpaddd %%ymm14, %1, %1"                                                \
                     : "+x"(sums[0]), "+x"(sums[1])                                                                    \
                     : "m"(word), "x"(group.low), "m"(group.both[1]), "x"((short16)1)                                  \
                     : "ymm14", "ymm15")
#else
#if DOT_BITS == 256
#define ENCODING "%{vex%} "
#else
#define ENCODING ""
#endif
#define DOT(sums, word, group)                                                                                         \
    __asm__ volatile(ENCODING "vpdpbusd %3, %2, %0\n\t" ENCODING "vpdpbusd %4, %2, %1"                                 \
                     : "+&x"(sums[0]), "+x"(sums[1])                                                                   \
                     : "x"((int8)(word)), "x"(group.low), "x"(group.both[1]))
#endif

#else

#define SUMS(name) uint16 name
#define SET(sums, values) sums = as_uint16(values)
#define GET(sums) as_int16(sums)
typedef uint16 unit_group;
#define LOAD_GROUP(from) as_uint16(*(from))
#define TERM(word, group, i) ((word) >> 8 * i & 255) * (as_int16(group << (24 - 8 * i)) >> 24)
#define DOT(sums, word, group)                                                                                         \
    sums += as_uint16(TERM(word, group, 0) + TERM(word, group, 1) + TERM(word, group, 2) + TERM(word, group, 3))

#endif
