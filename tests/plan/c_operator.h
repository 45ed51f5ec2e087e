/* A host operator in plain C: "c.repeat" gives its one dense input twice, by copies on the device. */
#pragma once

#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

struct call_counts {
    int inferred;
    int prepared;
    int executed;
    int states_released;
    int released;
};

clgraft_status register_repeat(clgraft_engine* engine, struct call_counts* counts);

#ifdef __cplusplus
}
#endif
