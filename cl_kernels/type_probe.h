// Put behind a user's source, it asks the compiler what the names of types stand for. The engine reads the answers in
// compile/parameter_types.cpp.

#define CLGRAFT_SAME(a, b) __builtin_types_compatible_p(a, b)
#define CLGRAFT_WIDTH_CODE(T, scalar, code)                                                                            \
    (CLGRAFT_SAME(T, scalar##2) * (code + 2) + CLGRAFT_SAME(T, scalar##3) * (code + 3) +                               \
     CLGRAFT_SAME(T, scalar##4) * (code + 4) + CLGRAFT_SAME(T, scalar##8) * (code + 8) +                               \
     CLGRAFT_SAME(T, scalar##16) * (code + 16))
#define CLGRAFT_FAMILY_CODE(T, scalar, row)                                                                            \
    (CLGRAFT_SAME(T, scalar) * 32 * row + CLGRAFT_WIDTH_CODE(T, scalar, 32 * row))

#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define CLGRAFT_HALF_CODE(T) CLGRAFT_FAMILY_CODE(T, half, 10)
#else
#define CLGRAFT_HALF_CODE(T) (CLGRAFT_SAME(T, half) * 32 * 10)
#endif

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define CLGRAFT_DOUBLE_CODE(T) CLGRAFT_FAMILY_CODE(T, double, 12)
#else
#define CLGRAFT_DOUBLE_CODE(T) 0
#endif

#if __OPENCL_C_VERSION__ >= 200
#define CLGRAFT_ATOMIC_CODE(T)                                                                                         \
    (32 * (CLGRAFT_SAME(T, atomic_int) * 6 + CLGRAFT_SAME(T, atomic_uint) * 7 + CLGRAFT_SAME(T, atomic_float) * 11))
#else
#define CLGRAFT_ATOMIC_CODE(T) 0
#endif

// To the compiler, signed char is not char.
#define CLGRAFT_SCALAR_CODE(T)                                                                                         \
    (CLGRAFT_SAME(T, bool) * 32 + CLGRAFT_FAMILY_CODE(T, char, 2) + CLGRAFT_SAME(T, signed char) * 32 * 2 +            \
     CLGRAFT_FAMILY_CODE(T, uchar, 3) + CLGRAFT_FAMILY_CODE(T, short, 4) + CLGRAFT_FAMILY_CODE(T, ushort, 5) +         \
     CLGRAFT_FAMILY_CODE(T, int, 6) + CLGRAFT_FAMILY_CODE(T, uint, 7) + CLGRAFT_FAMILY_CODE(T, long, 8) +              \
     CLGRAFT_FAMILY_CODE(T, ulong, 9) + CLGRAFT_HALF_CODE(T) + CLGRAFT_FAMILY_CODE(T, float, 11) +                     \
     CLGRAFT_DOUBLE_CODE(T) + CLGRAFT_ATOMIC_CODE(T))

// An enum passes for its integer type, but unlike that type, not for another enum.
enum clgraft_unsigned_enum { clgraft_zero };
enum clgraft_signed_enum { clgraft_minus_one = -1 };
#define CLGRAFT_IS_ENUM(T)                                                                                             \
    (CLGRAFT_SAME(T, uint) + CLGRAFT_SAME(T, int) >                                                                    \
     CLGRAFT_SAME(T, enum clgraft_unsigned_enum) + CLGRAFT_SAME(T, enum clgraft_signed_enum))

// T if the condition holds, and otherwise char.
#define CLGRAFT_TYPE_IF(condition, T) __typeof__(*__builtin_choose_expr(condition, (T*)0, (char*)0))

// The element type if T is an array, and otherwise T.
#define CLGRAFT_ELEMENT(T) __typeof__(__builtin_choose_expr(__builtin_classify_type(*(T*)0) == 5, *(T*)0, (T*)0)[0])
// Those two give a type with an address space, which a member cannot have. A value has none.
#define CLGRAFT_PLAIN(T) __typeof__((void)0, *(T*)0)

#define CLGRAFT_8(m) m, m, m, m, m, m, m, m
#define CLGRAFT_64(m)                                                                                                  \
    CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m), CLGRAFT_8(m)
#define CLGRAFT_512(m)                                                                                                 \
    CLGRAFT_64(m), CLGRAFT_64(m), CLGRAFT_64(m), CLGRAFT_64(m), CLGRAFT_64(m), CLGRAFT_64(m), CLGRAFT_64(m),           \
        CLGRAFT_64(m)
#define CLGRAFT_4096(m)                                                                                                \
    CLGRAFT_512(m), CLGRAFT_512(m), CLGRAFT_512(m), CLGRAFT_512(m), CLGRAFT_512(m), CLGRAFT_512(m), CLGRAFT_512(m),    \
        CLGRAFT_512(m)

// Without inner braces, the list of marks runs through all the members, however they are nested, and the rest of it is
// dropped. Only the first member of a union would get one. A compiler that folds -1.0f into an unsigned integer gives
// zero, which tells it from a signed one.
#define CLGRAFT_DECLARE_PROBE(n, named, samples, mark)                                                                 \
    typedef __typeof__(named) clgraft_type##n;                                                                         \
    enum { clgraft_code##n = CLGRAFT_IS_ENUM(clgraft_type##n) ? 0 : CLGRAFT_SCALAR_CODE(clgraft_type##n) };            \
    typedef CLGRAFT_TYPE_IF(!CLGRAFT_SAME(clgraft_type##n, void), clgraft_type##n) clgraft_sized##n;                   \
    typedef CLGRAFT_TYPE_IF(clgraft_code##n == 0, clgraft_sized##n) clgraft_other##n;                                  \
    enum { clgraft_class##n = __builtin_classify_type(*(clgraft_other##n*)0) };                                        \
    enum {                                                                                                             \
        clgraft_kind##n = CLGRAFT_SAME(clgraft_type##n, void) ? 1                                                      \
                          : CLGRAFT_IS_ENUM(clgraft_type##n)  ? 2                                                      \
                          : clgraft_class##n == 12            ? 3                                                      \
                          : clgraft_class##n == 13            ? 4                                                      \
                          : clgraft_class##n == 5             ? 5                                                      \
                                                              : 0,                                                                 \
        clgraft_sampled##n =                                                                                           \
            samples && clgraft_kind##n > 1 && clgraft_kind##n != 4 && sizeof(clgraft_sized##n) <= 4096                 \
    };                                                                                                                 \
    typedef CLGRAFT_TYPE_IF(clgraft_sampled##n, clgraft_other##n) clgraft_whole##n;                                    \
    typedef CLGRAFT_ELEMENT(CLGRAFT_ELEMENT(clgraft_whole##n)) clgraft_part##n;                                        \
    constant struct {                                                                                                  \
        CLGRAFT_PLAIN(clgraft_part##n) clgraft_value;                                                                  \
    } clgraft_sample##n = {CLGRAFT_4096(mark)}, clgraft_signs##n = {CLGRAFT_4096(-1.0f)};

// The sample is read as volatile, or the compiler could put anything for its padding.
#define CLGRAFT_PROBE(n, answer)                                                                                       \
    ((global uint*)(answer))[0] = clgraft_kind##n == 1 ? 0 : sizeof(clgraft_sized##n);                                 \
    ((global uint*)(answer))[1] = clgraft_code##n;                                                                     \
    ((global uint*)(answer))[2] = clgraft_kind##n;                                                                     \
    ((global uint*)(answer))[3] = clgraft_sampled##n ? sizeof(clgraft_sample##n) : 0;                                  \
    for (int i = 0; clgraft_sampled##n && i < sizeof(clgraft_sample##n); ++i) {                                        \
        (answer)[16 + i] = ((constant volatile uchar*)&clgraft_sample##n)[i];                                          \
        (answer)[16 + 4096 + i] = ((constant volatile uchar*)&clgraft_signs##n)[i];                                    \
    }
