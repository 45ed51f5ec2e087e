// A work-group takes one row of the batch in one direction through all its steps. inner_primitives.hpp has the shapes.
// The gates are in ONNX's order: input, output, forget and cell for an LSTM; update, reset and state for a GRU.
#include <clgraft/fault.h>
#include <clgraft/portable.h>

CLGRAFT_FUNCTION float unit_activate(int function, int direction, float x) {
    // The last function is given the cell, which is no gate.
    if (function == 2) return FUNCTION_2;
    x = x < -LIMIT ? -LIMIT : x > LIMIT ? LIMIT : x;
    return function == 0 ? FUNCTION_0 : FUNCTION_1;
}

CLGRAFT_KERNEL void unit_recurrence(CLGRAFT_GLOBAL const float* given, CLGRAFT_GLOBAL const float* weights,
                                    CLGRAFT_GLOBAL const float* extras, CLGRAFT_GLOBAL const int* lengths,
                                    CLGRAFT_GLOBAL const float* first_state, CLGRAFT_GLOBAL const float* first_cell,
                                    CLGRAFT_GLOBAL float* y, CLGRAFT_GLOBAL float* last_state,
                                    CLGRAFT_GLOBAL float* last_cell, CLGRAFT_FAULTS, int steps, int batch) {
    CLGRAFT_LOCAL float gates[GATES * UNITS], state[UNITS], cell[UNITS];
    const int lane = GROUP == 1 ? 0 : CLGRAFT_LOCAL_ID;
    const long own = (long)CLGRAFT_GROUP_ID;
    const int direction = (int)(own / batch), row = (int)(own % batch);
    // A GRU's last gate has a product of its own.
    const int together = (GATES == 3 ? 2 : GATES) * UNITS;
    weights += (long)direction * UNITS * GATES * UNITS;
    extras += direction * (GATES == 4 ? 3 : 1) * UNITS;
    int length = lengths[row];
    if (length < 0 || length > steps) {
        CLGRAFT_FAULT(length);
        length = 0;
    }
    for (int j = lane; j < UNITS; j += GROUP) {
        state[j] = length == 0 ? 0.0f : first_state[own * UNITS + j];
        cell[j] = length == 0 ? 0.0f : first_cell[own * UNITS + j];
    }
    for (int step = 0; step < length; ++step) {
        const long time = direction == BACKWARDS ? length - 1 - step : step;
        CLGRAFT_GLOBAL const float* added = given + ((time * batch + row) * DIRECTIONS + direction) * GATES * UNITS;
        CLGRAFT_BARRIER();
        for (int j = lane; j < together; j += GROUP) gates[j] = added[j];
        for (long k = 0; k < UNITS; ++k) {
            const float factor = state[k];
            for (int j = lane; j < together; j += GROUP) gates[j] += factor * weights[k * GATES * UNITS + j];
        }
        CLGRAFT_BARRIER();
#if GATES == 3
        for (int j = lane; j < UNITS; j += GROUP) {
            gates[UNITS + j] = unit_activate(0, direction, gates[UNITS + j]);
            cell[j] = VARIANT ? state[j] : gates[UNITS + j] * state[j];
            gates[together + j] = extras[j];
        }
        CLGRAFT_BARRIER();
        for (long k = 0; k < UNITS; ++k) {
            const float factor = cell[k];
            for (int j = together + lane; j < 3 * UNITS; j += GROUP) gates[j] += factor * weights[k * 3 * UNITS + j];
        }
#endif
        for (int j = lane; j < UNITS; j += GROUP) {
#if GATES == 4
            const float taken = unit_activate(0, direction, gates[j] + extras[j] * cell[j]);
            const float kept = unit_activate(0, direction, gates[2 * UNITS + j] + extras[2 * UNITS + j] * cell[j]);
            cell[j] = (VARIANT ? 1.0f - taken : kept) * cell[j] + taken * unit_activate(1, direction, gates[3 * UNITS + j]);
            const float shown = unit_activate(0, direction, gates[UNITS + j] + extras[UNITS + j] * cell[j]);
            state[j] = shown * unit_activate(2, direction, cell[j]);
#elif GATES == 3
            const float kept = unit_activate(0, direction, gates[j]);
            const float recalled = (VARIANT ? gates[UNITS + j] : 1.0f) * gates[together + j];
            state[j] = (1.0f - kept) * unit_activate(1, direction, added[together + j] + recalled) + kept * state[j];
#else
            state[j] = unit_activate(0, direction, gates[j]);
#endif
            y[(time * DIRECTIONS * batch + own) * UNITS + j] = state[j];
        }
    }
    CLGRAFT_BARRIER();
    for (int j = lane; j < UNITS; j += GROUP) {
        for (long time = length; time < steps; ++time) y[(time * DIRECTIONS * batch + own) * UNITS + j] = 0.0f;
        last_state[own * UNITS + j] = state[j];
        last_cell[own * UNITS + j] = cell[j];
    }
}
