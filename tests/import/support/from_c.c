#include "from_c.h"

clgraft_status import_with_shift(const void* bytes, size_t size, clgraft_topology** topology) {
    const clgraft_attribute expression = {
        .struct_size = sizeof expression, .name = "expression", .type = CLGRAFT_ATTRIBUTE_TEXT, .text = "x0 + AMOUNT"};
    const clgraft_primitive snippet = {
        .struct_size = sizeof snippet, .kind = "elementwise", .attributes = &expression, .attribute_count = 1};
    const clgraft_attribute seven = {.struct_size = sizeof seven, .type = CLGRAFT_ATTRIBUTE_REAL, .real = 7};
    const clgraft_onnx_define amount = {sizeof amount, "AMOUNT", "amount", &seven};
    const clgraft_onnx_binding shift = {
        .struct_size = sizeof shift, .op_type = "Shift", .primitive = &snippet, .defines = &amount, .define_count = 1};
    const clgraft_onnx_binding* const bindings[] = {&shift};
    const clgraft_onnx_options options = {.struct_size = sizeof options, .bindings = bindings, .binding_count = 1};
    return clgraft_onnx_from_bytes(bytes, size, &options, topology);
}
