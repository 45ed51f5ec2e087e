/* A released program: it is built with the headers in include/ beside it, and is never edited. */
#include <clgraft/check.h>
#include <clgraft/signature.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, int line) {
    if (holds) return;
    (void)fprintf(stderr, "line %d failed; the latest error is: %s\n", line, clgraft_last_error()->message);
    exit(1);
}
#define EXPECT(condition) expect(condition, __LINE__)
#define CALL(call) EXPECT((call) == CLGRAFT_STATUS_OK)

int main(void) {
    const char* code = "kernel void scale(global const float* x, global float* y, float factor) {"
                       "    y[get_global_id(0)] = factor * x[get_global_id(0)]; }";
    const char* input_names[] = {"x", "scaled"};
    const clgraft_expr shape[] = {{2, NULL}, {0, "1 + 2"}};
    const clgraft_layout layout = {
        .struct_size = sizeof layout, .data_type = CLGRAFT_TYPE_F32, .shape = shape, .rank = 2};
    const clgraft_layout* layouts[] = {&layout};
    const clgraft_kernel_argument arguments[] = {
        {.struct_size = sizeof *arguments, .kind = CLGRAFT_ARGUMENT_INPUT},
        {.struct_size = sizeof *arguments, .kind = CLGRAFT_ARGUMENT_OUTPUT},
        {.struct_size = sizeof *arguments, .kind = CLGRAFT_ARGUMENT_F32, .real = 1, .name = "factor"}};
    /* As a program that was built with an earlier header has it. What lies beyond is not read. */
    const clgraft_custom_gpu_primitive kernel = {.struct_size = offsetof(clgraft_custom_gpu_primitive, device),
                                                 .id = "scaled",
                                                 .inputs = input_names,
                                                 .input_count = 1,
                                                 .kernels_code = &code,
                                                 .kernels_code_count = 1,
                                                 .kernel_entry_point = "scale",
                                                 .kernel_arguments = arguments,
                                                 .kernel_argument_count = 3,
                                                 .output_layouts = layouts,
                                                 .output_count = 1,
                                                 .device = "no such device"};
    const clgraft_attribute attributes[] = {
        {.struct_size = sizeof *attributes, .name = "layout", .type = CLGRAFT_ATTRIBUTE_LAYOUT, .layout = &layout},
        {.struct_size = sizeof *attributes, .name = "function", .type = CLGRAFT_ATTRIBUTE_TEXT, .text = "relu"}};
    const clgraft_primitive input = {sizeof input, "input_layout", "x", NULL, 0, attributes, 1, NULL};
    const clgraft_primitive relu = {sizeof relu, "activation", "y", input_names + 1, 1, attributes + 1, 1, NULL};

    clgraft_topology* topology = NULL;
    CALL(clgraft_topology_create(&topology));
    CALL(clgraft_topology_add(topology, &input));
    CALL(clgraft_topology_add_kernel(topology, &kernel));
    CALL(clgraft_topology_add(topology, &relu));
    EXPECT(clgraft_topology_add(topology, &relu) == CLGRAFT_STATUS_INVALID_VALUE);
    EXPECT(strcmp(clgraft_last_error()->node, "y") == 0);

    clgraft_engine* engine = NULL;
    clgraft_signature_list* signatures = NULL;
    CALL(clgraft_engine_create(NULL, &engine));
    CALL(clgraft_signature_list_create(engine, &kernel, &signatures));
    EXPECT(strcmp(clgraft_signature_list_get(signatures, 0)->parameters[2]->name, "factor") == 0);

    /* A field that the library does not know is refused, unless it is zero. */
    struct {
        clgraft_program_options known;
        char later[4096];
    } options = {{.struct_size = 1024, .check = 1}, {0}};
    clgraft_program* program = NULL;
    ((char*)&options)[1023] = 1;
    EXPECT(clgraft_program_create(engine, topology, &options.known, &program) != CLGRAFT_STATUS_OK);
    ((char*)&options)[1023] = 0;
    CALL(clgraft_program_create(engine, topology, &options.known, &program));

    /* The library writes no more than the caller has room for. */
    clgraft_cache_stats stats = {offsetof(clgraft_cache_stats, compiles), 0, 12345};
    CALL(clgraft_engine_get_cache_stats(engine, &stats));
    EXPECT(stats.compiles == 12345);

    const clgraft_input_info* const* inputs = NULL;
    size_t count = 0;
    CALL(clgraft_program_get_inputs(program, &inputs, &count));
    EXPECT(count == 1 && strcmp(inputs[0]->name, "x") == 0 && inputs[0]->layout->rank == 2);

    float values[] = {1, -2, 3, -4, 5, -6};
    clgraft_network* network = NULL;
    clgraft_memory* x = NULL;
    clgraft_memory* y = NULL;
    clgraft_event* done = NULL;
    CALL(clgraft_network_create(program, NULL, &network));
    CALL(clgraft_memory_allocate(engine, &layout, &x));
    CALL(clgraft_memory_write(x, values, sizeof values));
    CALL(clgraft_network_set_input(network, "x", x));
    CALL(clgraft_network_set_parameter(network, "scaled", "factor", -2));
    CALL(clgraft_network_execute(network, NULL, 0, &done));
    CALL(clgraft_event_wait(done));
    CALL(clgraft_network_get_output(network, "y", &y));
    CALL(clgraft_memory_read(y, values, sizeof values));
    for (int i = 0; i < 6; ++i) EXPECT(values[i] == (float)(i % 2 * 2 * (i + 1)));
    const clgraft_check_entry* const* entries = NULL;
    CALL(clgraft_network_get_check_report(network, &entries, &count));
    EXPECT(count == 0);

    clgraft_event_release(done);
    clgraft_memory_release(x);
    clgraft_memory_release(y);
    clgraft_network_release(network);
    clgraft_program_release(program);
    clgraft_signature_list_release(signatures);
    clgraft_engine_release(engine);
    clgraft_topology_release(topology);
    return 0;
}
