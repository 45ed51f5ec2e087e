/* Makes a topology of one kernel, by binding its parameters by name. The command and Python's Kernel use it.
 *
 * A pointer or an image is an input if it is read-only or has an array, and a pointer is scratch if it has bytes. Any
 * other is an output, and so is CLGRAFT_OUTPUT, whose name is "output". If that leaves no output, the inputs that are
 * not read-only are updated: each is an output too. In every expression, count, dim and rank also take an input's name.
 */
#ifndef CLGRAFT_LONE_KERNEL_H
#define CLGRAFT_LONE_KERNEL_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One thing that the user has said of one parameter.
 *
 * "input"        `layout` is that of the array. If no tensor has its type, that is unset, and `text` names the nearest
 *                one. The parameter may be left out where only one points to const.
 * "takes_array"  With for_calls: the parameter will get an "input".
 * "in_place"     The input is updated.
 * "record"       The array of an input or output is structured, and `text` is as clgraft_array_get_record() gives it.
 *                Shapes and expressions count its records. Where the compiler lays them out otherwise, they are moved.
 * "shape"        `layout` has an output's sizes, or `text` names an input that has them. An input with no array takes
 *                numbers.
 * "reference"    `layout` is that of an output's expected result, whose sizes count where it has no "shape". The
 *                parameter may be left out where there is one output.
 * "type"         `text` names the data type of an input or output. Default: what the parameter points to.
 * "value"        `text` is a number or an integer expression; a list of them with commas, for a vector or a struct; or
 *                the flags of a sampler. "TYPE:" goes before a number whose type the compiler does not tell.
 * "bytes"        `text` is the size of a local buffer, or of a global one that is scratch.
 * "fill"         `text` is what an output holds before the launch.
 * "partial"      The kernel may leave some of this output unwritten.
 * "reinterpret"  The pointer's type may differ from its tensor's.
 * "names_only"   With for_calls, and with no parameter: make no topology, also where no input lacks its array.
 * "fault"        `text` is the message for CLGRAFT_FAULTS. It takes no parameter. */
typedef struct clgraft_kernel_setting {
    size_t struct_size;
    const char* key;
    const char* parameter;
    const char* text;
    const clgraft_layout* layout;
} clgraft_kernel_setting;

/* How the caller's users write a setting, or "entry_point", "gws" or "lws", so that messages can ask for it in their
 * words. "{name}" stands for the parameter and "{value}" for the value, as in "--arg {name}={value}". What comes
 * before the first space or "=" is the setting's name. */
typedef struct clgraft_setting_form {
    const char* key;
    const char* form;
} clgraft_setting_form;

typedef struct clgraft_kernel_request {
    size_t struct_size;
    const clgraft_kernel_setting* settings;
    size_t setting_count;
    const clgraft_setting_form* forms;
    size_t form_count;
    /* With zero, the topology is for these very arrays, and network_set_parameter can change every scalar. Otherwise it
     * is for a function that is called many times:
     * - It takes all arrays of these ranks. Where these have one shape, so must those.
     * - Its inputs have the types that the parameters point to, and the caller converts the arrays.
     * - Scalars with no "value" are left to network_set_parameter, and the others are fixed.
     * - Inputs may still lack their arrays. There is then no topology, and only what holds for all arrays is checked.
     */
    int64_t for_calls;
} clgraft_kernel_request;

/* Parameters are listed in their order. The topology's outputs have their names. */
typedef struct clgraft_kernel_binding {
    size_t struct_size;
    const char* entry_point;
    const char* node;
    const char* const* inputs;
    size_t input_count;
    const char* const* outputs;
    size_t output_count;
    const char* const* call_parameters; /* the inputs, and the scalars that have no value */
    size_t call_parameter_count;
    const char* const* guesses; /* each default for which an output is marked as `guessed`, in the caller's words */
    size_t guess_count;
    const char* const* notices; /* what could not be checked */
    size_t notice_count;
    const char* const* input_ids; /* for each input: its own name, or another if it is updated */
    const char* const* records;   /* for each output: as the setting "record", or empty */
    /* For each call parameter: zero, or how many scalars it holds. Their names are "NAME[0]", "NAME[1]" and so on. */
    const size_t* member_counts;
    const char* const* parameters; /* the call parameters and the outputs, in the order of the signature */
    size_t parameter_count;
} clgraft_kernel_binding;

/* `kernel` has the source, and whatever else of a descriptor the user gave. Its id, inputs, arguments, output layouts
 * and store_hook are replaced. It needs no entry point if the source has one kernel. The source is compiled, through
 * the cache. Settings that are needed and missing are all asked for in one CLGRAFT_STATUS_ATTRIBUTE_NOT_SET.
 * Release both results. `*topology` may become null: see for_calls. */
CLGRAFT_API clgraft_status clgraft_kernel_binding_create(clgraft_engine* engine,
                                                         const clgraft_custom_gpu_primitive* kernel,
                                                         const clgraft_kernel_request* request,
                                                         clgraft_kernel_binding** binding, clgraft_topology** topology);
CLGRAFT_API void clgraft_kernel_binding_release(clgraft_kernel_binding* binding);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
