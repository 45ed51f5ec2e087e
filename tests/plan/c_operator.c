#include "c_operator.h"

#include <CL/cl.h>
#include <stdlib.h>

static clgraft_status infer(void* counts, const clgraft_op_call* call) {
    clgraft_layout output = *call->input_layouts[0];
    clgraft_expr length = {0, NULL};
    ++((struct call_counts*)counts)->inferred;
    if (output.rank != 1 || output.data_type != CLGRAFT_TYPE_I32) {
        call->set_error(call, "it takes i32[N]");
        return CLGRAFT_STATUS_UNSUPPORTED;
    }
    length.value = 2 * output.shape[0].value;
    output.shape = &length;
    return call->set_output_layout(call, 0, &output);
}

static clgraft_status prepare(void* counts, const clgraft_op_call* call, void** state) {
    size_t* bytes = malloc(sizeof *bytes);
    if (bytes == NULL) return CLGRAFT_STATUS_OUT_OF_MEMORY;
    *bytes = (size_t)call->input_layouts[0]->shape[0].value * sizeof(int32_t);
    *state = bytes;
    ++((struct call_counts*)counts)->prepared;
    return CLGRAFT_STATUS_OK;
}

static clgraft_status execute(void* counts, const clgraft_op_call* call) {
    const size_t bytes = *(size_t*)call->state;
    ++((struct call_counts*)counts)->executed;
    for (size_t half = 0; half < 2; ++half) {
        if (clEnqueueCopyBuffer(call->native->queue, call->inputs[0], call->outputs[0], 0, half * bytes, bytes, 0, NULL,
                                NULL) != CL_SUCCESS)
            return CLGRAFT_STATUS_DEVICE_FAILED;
    }
    return CLGRAFT_STATUS_OK;
}

static void release_state(void* counts, void* state) {
    ++((struct call_counts*)counts)->states_released;
    free(state);
}

static void release(void* counts) { ++((struct call_counts*)counts)->released; }

clgraft_status register_repeat(clgraft_engine* engine, struct call_counts* counts) {
    const clgraft_op_implementation repeat = {sizeof repeat, "c.repeat", counts,        infer,
                                              prepare,       execute,    release_state, release};
    return clgraft_engine_register_op(engine, &repeat);
}
