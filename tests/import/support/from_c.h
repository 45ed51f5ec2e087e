#ifndef CLGRAFT_TESTS_FROM_C_H
#define CLGRAFT_TESTS_FROM_C_H

#include <clgraft/onnx.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Imports a model with "Shift" bound to the snippet x0 + AMOUNT, where AMOUNT is the attribute "amount", or 7. */
clgraft_status import_with_shift(const void* bytes, size_t size, clgraft_topology** topology);

#ifdef __cplusplus
}
#endif

#endif
