/* What a checked run found: see the `check` field of clgraft_program_options, and docs/checking.md. */
#ifndef CLGRAFT_CHECK_H
#define CLGRAFT_CHECK_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t clgraft_check_kind;
enum {
    /* Findings: faults of a kernel. */
    CLGRAFT_CHECK_WRITE_BEFORE = 0,
    CLGRAFT_CHECK_WRITE_PAST = 1,
    CLGRAFT_CHECK_WRITE_IN_PADDING = 2,
    CLGRAFT_CHECK_NEVER_WRITTEN = 3,
    CLGRAFT_CHECK_INPUT_CHANGED = 4,
    CLGRAFT_CHECK_FOLLOWS_UNDEFINED = 5, /* its results change with the contents of undefined memory */
    /* Findings that need Oclgrind. */
    CLGRAFT_CHECK_STRAY_READ = 6,
    CLGRAFT_CHECK_STRAY_WRITE = 7, /* not near a tensor: in local or private memory, say */
    CLGRAFT_CHECK_DATA_RACE = 8,
    CLGRAFT_CHECK_OTHER_FAULT = 9, /* such as a barrier that only some work-items reach */
    /* Notices: a correct kernel may get them. */
    CLGRAFT_CHECK_RESULTS_DIFFER = 10,
    CLGRAFT_CHECK_NOT_FINITE = 11,
    CLGRAFT_CHECK_INCOMPLETE = 12 /* something could not be checked */
};

/* All that one kernel did of one kind to one buffer. No string in it is null. */
typedef struct clgraft_check_entry {
    size_t struct_size;
    clgraft_check_kind kind;
    int32_t is_finding;
    const char* message;   /* complete: it names the node, the argument and the element */
    const char* node;      /* of fused nodes, the first */
    int64_t argument;      /* the position among the node's kernel_arguments, or -1 */
    const char* parameter; /* that argument's name in the kernel, where the driver tells it */
    const char* tensor;    /* empty if the entry is about no buffer */
    /* The first element concerned, counted from the buffer's start as the kernel counts: negative before it. A scratch
     * buffer's elements are bytes. */
    int64_t offset;
    const int64_t* index; /* the same by axis, in logical order, if it is inside the buffer: padding is out of range */
    size_t rank;
    uint64_t count;   /* how many elements are concerned; for Oclgrind's findings, how many accesses */
    const char* file; /* where Oclgrind saw it, or empty and 0 */
    size_t line;
} clgraft_check_entry;

/* The entries of the latest run, in the order of the nodes. They are valid until this is called again for the network.
 * Fails if the program was not made with `check`, or the latest run failed. */
CLGRAFT_API clgraft_status clgraft_network_get_check_report(clgraft_network* network,
                                                            const clgraft_check_entry* const** entries, size_t* count);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
