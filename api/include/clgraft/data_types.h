/* The data types, for bindings to other languages, which then need no list of their own. */
#ifndef CLGRAFT_DATA_TYPES_H
#define CLGRAFT_DATA_TYPES_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct clgraft_data_type_info {
    size_t struct_size;
    const char* name; /* as files spell it, such as "f32" */
    int64_t family;   /* as NumPy has it: 'f' for floats, 'i' and 'u' for integers, 'b' for bool, 'V' for bf16 */
    uint64_t bytes;
} clgraft_data_type_info;

/* The codes run from 1 with no gap. Null for any other number. The result is never freed. */
CLGRAFT_API const clgraft_data_type_info* clgraft_describe_data_type(clgraft_data_type type);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
