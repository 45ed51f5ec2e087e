/* Fills in the DTOs of an input and a kernel, and runs them. */
#include <clgraft/clgraft.h>

#include <stdio.h>
#include <stdlib.h>

static void check(clgraft_status status) {
    if (status == CLGRAFT_STATUS_OK) return;
    (void)fprintf(stderr, "%s\n%s", clgraft_last_error()->message, clgraft_last_error()->build_log);
    exit(1);
}

int main(void) {
    const clgraft_expr shape[] = {{.value = 4}};
    const clgraft_layout layout = {
        .struct_size = sizeof layout, .data_type = CLGRAFT_TYPE_F32, .shape = shape, .rank = 1};

    const clgraft_attribute attribute = {
        .struct_size = sizeof attribute, .name = "layout", .type = CLGRAFT_ATTRIBUTE_LAYOUT, .layout = &layout};
    const clgraft_primitive input = {
        .struct_size = sizeof input, .kind = "input_layout", .id = "x", .attributes = &attribute, .attribute_count = 1};

    const char* source = "kernel void add(global const float* x, global float* y, float amount) {"
                         "    y[get_global_id(0)] = x[get_global_id(0)] + amount; }";
    const clgraft_kernel_argument arguments[] = {
        {.struct_size = sizeof(clgraft_kernel_argument), .kind = CLGRAFT_ARGUMENT_INPUT, .index = 0},
        {.struct_size = sizeof(clgraft_kernel_argument), .kind = CLGRAFT_ARGUMENT_OUTPUT, .index = 0},
        {.struct_size = sizeof(clgraft_kernel_argument), .kind = CLGRAFT_ARGUMENT_F32, .real = 0.5},
    };
    const clgraft_layout* outputs[] = {&layout};
    const clgraft_custom_gpu_primitive kernel = {
        .struct_size = sizeof kernel,
        .id = "y",
        .inputs = &input.id,
        .input_count = 1,
        .kernels_code = &source,
        .kernels_code_count = 1,
        .kernel_entry_point = "add",
        .kernel_arguments = arguments,
        .kernel_argument_count = 3,
        .output_layouts = outputs,
        .output_count = 1,
    };

    clgraft_topology* topology = NULL;
    check(clgraft_topology_create(&topology));
    check(clgraft_topology_add(topology, &input));
    check(clgraft_topology_add_kernel(topology, &kernel));

    clgraft_engine* engine = NULL;
    clgraft_program* program = NULL;
    clgraft_network* network = NULL;
    check(clgraft_engine_create(NULL, &engine));
    check(clgraft_program_create(engine, topology, NULL, &program));
    check(clgraft_network_create(program, NULL, &network));

    float values[] = {1, 2, 3, 4};
    clgraft_memory* x = NULL;
    clgraft_memory* y = NULL;
    check(clgraft_memory_allocate(engine, &layout, &x));
    check(clgraft_memory_write(x, values, sizeof values));
    check(clgraft_network_set_input(network, "x", x));
    check(clgraft_network_execute(network, NULL, 0, NULL));
    check(clgraft_network_get_output(network, "y", &y));
    check(clgraft_memory_read(y, values, sizeof values));
    printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);

    clgraft_memory_release(x);
    clgraft_memory_release(y);
    clgraft_network_release(network);
    clgraft_program_release(program);
    clgraft_engine_release(engine);
    clgraft_topology_release(topology);
    return 0;
}
