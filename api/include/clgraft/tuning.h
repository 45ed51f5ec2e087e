/* Tuning: a search for the fastest way to run each node of a program, and the file that keeps the winners. */
#ifndef CLGRAFT_TUNING_H
#define CLGRAFT_TUNING_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Valid during the callback. No string in it is null. */
typedef struct clgraft_tuning_progress {
    size_t struct_size;
    double seconds;   /* since the call began */
    const char* node; /* being tuned; empty while the nodes' costs are measured */
    size_t nodes_done;
    size_t node_count; /* equal nodes count as one */
    size_t candidates; /* tried for this node so far */
    double default_ms; /* these two are zero until the node's default has run */
    double best_ms;
} clgraft_tuning_progress;

/* Called on the thread that called clgraft_tune(), between candidates. Non-zero stops the search. It must not throw. */
typedef int32_t (*clgraft_tuning_callback)(void* user_data, const clgraft_tuning_progress* progress);

typedef struct clgraft_tuning_options {
    size_t struct_size;
    double budget_seconds; /* default 60. No candidate starts after it */
    size_t max_candidates; /* for each node, beside its default; default: no limit */
    /* A float may differ from the default's by this, times the sum of that one's magnitude and the output's median
     * magnitude. Default: 1e-4 for f32, 1e-2 for f16, 2e-2 for bf16 and 1e-10 for f64. Integers must be equal. */
    double tolerance;
    const char* const* nodes; /* the ids of the nodes to tune; none: all */
    size_t node_count;
    clgraft_tuning_callback on_progress;
    void* progress_user_data;
} clgraft_tuning_options;

/* Tunes the program's nodes on these inputs, which it leaves unchanged, and stores each winner in the engine's tuning
 * file as soon as it is sure of it. Programs made later use the winners; this one does not change. The program's
 * choices narrow the search. options may be null. A search that was stopped succeeds too. The report is a JSON object,
 * which docs/tuning.md describes. */
CLGRAFT_API clgraft_status clgraft_tune(clgraft_program* program, const char* const* input_names,
                                        clgraft_memory* const* inputs, size_t input_count,
                                        const clgraft_tuning_options* options, char** report);
/* The same for a network's program, on the inputs and at the parameters that the network has been given. A winner of
 * your own kernel applies only at the scalars on which it was compared, so use this one if you set parameters. */
CLGRAFT_API clgraft_status clgraft_network_tune(clgraft_network* network, const clgraft_tuning_options* options,
                                                char** report);

/* Stores what suits the engine's device at every shape, in place of its earlier calibration. Each choice is
 * "NAME=OPTION": docs/tuning.md lists those that built-ins follow. Programs made later use them. */
CLGRAFT_API clgraft_status clgraft_engine_store_calibration(clgraft_engine* engine, const char* const* choices,
                                                            size_t choice_count);

/* In these four, `file` is as tuning_file in an engine's config. They need no device. */
/* The JSON object has file (or null), entries (a list) and unreadable (how many lines are damaged or too new). */
CLGRAFT_API clgraft_status clgraft_tuning_describe(const char* file, char** json);
/* Each adds one file's entries to the other, in place of those for the same node and device, and gives their number. */
CLGRAFT_API clgraft_status clgraft_tuning_export(const char* file, const char* to, size_t* count);
CLGRAFT_API clgraft_status clgraft_tuning_import(const char* file, const char* from, size_t* count);
CLGRAFT_API clgraft_status clgraft_tuning_clear(const char* file);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
