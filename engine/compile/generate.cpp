#include "compile/generate.hpp"

#include "ir/lowering.hpp"

#include "compile/snippet_writer.hpp"
#include "compile/source_lines.hpp"
#include "compile/templates.hpp"
#include "compile/tiled_walk.hpp"
#include "ir/build_options.hpp"
#include "ir/ceil_div.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

std::vector<std::string>& code_for(custom_gpu_primitive& kernel, const device_info& device) {
    return device.backend == backend::cuda ? kernel.cuda_code : kernel.kernels_code;
}

std::vector<std::string> nodes_of(const snippet_group& group) {
    std::vector<std::string> nodes;
    for (const snippet& step : group.steps) nodes.push_back(step.node);
    return nodes;
}

/// The loop over the `cg_run` elements of a row, without its body.
std::string row_loop(const snippet_writer& writer, bool is_long) {
    // The compiler cannot put a mask on loads and stores of f16.
    const char* const short_loop = writer.has_halves() ? "CLGRAFT_VECTOR_LOOP" : "CLGRAFT_MASKED_LOOP";
    return fmt::format("{}\nfor (int cg_step = 0; cg_step < cg_run; ++cg_step) ",
                       is_long ? "CLGRAFT_LONG_LOOP" : short_loop);
}

/// For a CPU: each work-item takes a long run of elements, row by row, in loops that the compiler vectorises.
std::string write_chunked(snippet_writer& writer, const device_info& device, kernel_call& call) {
    const iteration_space& space = writer.space();
    // Enough shares to balance the cores, each long enough to hide the cost of a work-group.
    const dim share = ceil_div(space.count, 4 * static_cast<int64_t>(device.compute_units));
    const dim chunk = clamp(ceil_div(share, 64) * 64, 2048, 65536);
    writer.add_size("cg_count", space.count);
    writer.add_size("cg_chunk", chunk);
    call.gws = {ceil_div(space.count, chunk)};
    call.lws = {1};
    return fmt::format("CLGRAFT_KERNEL void unit_elementwise({1}) {{\n"
                       "{0} cg_index = ({0})CLGRAFT_GLOBAL_ID * cg_chunk;\n"
                       "{2}}}\n",
                       writer.index_type(), writer.parameter_list(),
                       writer.walk("min(cg_chunk, cg_count - cg_index)",
                                   row_loop(writer, space.sizes.size() == 1) + writer.apply_at("cg_step")));
}

/// Whether each run of `width` elements of a row, from a multiple of that on, is such a run of the tensor's buffer too.
bool lies_in_packs(const iteration_space::access& tensor, int64_t width) {
    const auto is_whole = [&](const dim& elements) { return elements % width == 0; };
    return tensor.strides.front() == 1 && is_whole(tensor.offset) &&
           std::all_of(tensor.strides.begin() + 1, tensor.strides.end(), is_whole);
}

bool has_whole_rows(const iteration_space& space, int64_t width) {
    return space.sizes.size() == 1 || space.sizes.front() % width == 0;
}

/// How many elements make 16 bytes of the widest tensor, if every tensor can be accessed in such packs; otherwise 1.
int64_t pack_width(const iteration_space& space, const std::vector<tensor_layout>& tensors) {
    size_t widest = 1;
    for (size_t i = 0; i < tensors.size(); ++i) {
        if (space.tensors[i].strides.front() != 0) widest = std::max(widest, size_of(tensors[i].data_type));
    }
    const auto width = static_cast<int64_t>(16 / widest);
    const auto packs = [&](const iteration_space::access& tensor) {
        return tensor.strides.front() == 0 || lies_in_packs(tensor, width);
    };
    return has_whole_rows(space, width) && std::ranges::all_of(space.tensors, packs) ? width : 1;
}

/// For a GPU: each work-item takes one pack. The tail, and buffers that are not aligned, go element by element.
std::string write_packed(snippet_writer& writer, const std::vector<tensor_layout>& tensors, const device_info& device,
                         kernel_call& call) {
    const iteration_space& space = writer.space();
    const int64_t width = pack_width(space, tensors);
    const int64_t group = std::min<int64_t>(128, static_cast<int64_t>(device.max_work_group_size));
    writer.add_size("cg_count", space.count);
    call.gws = {ceil_div(space.count, width * group) * group};
    call.lws = {group};

    const size_t output = tensors.size() - 1;
    const auto is_packed = [&](size_t tensor) { return space.tensors[tensor].strides.front() != 0; };
    std::string types;
    std::string aligned;
    std::string loads;
    for (size_t i = 0; width > 1 && i <= output; ++i) {
        if (!is_packed(i)) continue;
        const size_t bytes = static_cast<size_t>(width) * size_of(tensors[i].data_type);
        const std::string type = writer.storage_type(i);
        // Mesa's compiler crashes on the copy of a struct of bytes. Oclgrind gets some vectors of floats wrong.
        types += device.backend == backend::cuda || size_of(tensors[i].data_type) > 1
                     ? fmt::format("typedef struct CLGRAFT_ALIGNED({}) {{ {} lane[{}]; }} unit_pack{};\n", bytes, type,
                                   width, i)
                     : fmt::format("typedef {}{} unit_pack{};\n", type == "signed char" ? "char" : type, width, i);
        aligned += fmt::format(" && (size_t)cg_tensor{} % {} == 0", i, bytes);
        loads += i == output ? fmt::format("unit_pack{0} cg_pack{0};\n", i)
                             : fmt::format("const unit_pack{0} cg_pack{0} = *(CLGRAFT_GLOBAL const "
                                           "unit_pack{0}*)(cg_tensor{0} + cg_at{0});\n",
                                           i);
    }
    std::string body = writer.apply_at("0");
    if (width > 1) {
        const std::string lanes = writer.apply([&](size_t tensor) {
            return is_packed(tensor) ? fmt::format("(({}*)&cg_pack{})[cg_step]", writer.storage_type(tensor), tensor)
                                     : writer.element(tensor, "0");
        });
        body = fmt::format("if (cg_index + {0} <= cg_count{1}) {{\n{2}"
                           "#pragma unroll\n"
                           "for (int cg_step = 0; cg_step < {0}; ++cg_step) {3}"
                           "*(CLGRAFT_GLOBAL unit_pack{4}*)(cg_tensor{4} + cg_at{4}) = cg_pack{4};\n"
                           "}} else {{\n"
                           "#pragma unroll 1\n"
                           "for (int cg_step = 0; cg_step < {0} && cg_index + cg_step < cg_count; ++cg_step) {5}}}\n",
                           width, aligned, loads, lanes, output, writer.apply_at("cg_step"));
    }
    return fmt::format("{0}CLGRAFT_KERNEL void unit_elementwise({1}) {{\n"
                       "const {2} cg_index = ({2})CLGRAFT_GLOBAL_ID * {3};\n"
                       "if (cg_index >= cg_count) return;\n{4}{5}}}\n",
                       types, writer.parameter_list(), writer.index_type(), width, writer.locate(), body);
}

kernel_call elementwise_kernel(const snippet_group& group, std::vector<tensor_layout> tensors,
                               const tensor_layout& output, const device_info& device, own_functions own) {
    const bool is_cpu = device.type == device_type::cpu;
    tensors.push_back(output);
    snippet_writer writer(group, {output, tensors, 0, false, own});
    if (writer.needs_doubles()) require_doubles(device);
    kernel_call call{.descriptor = {},
                     .outputs = {output},
                     .generated = true,
                     .parameters = writer.bindings(),
                     .snippet_nodes = nodes_of(group)};
    std::optional<std::string> body = write_tiled(writer, device, call);
    if (!body) body = is_cpu ? write_chunked(writer, device, call) : write_packed(writer, tensors, device, call);
    code_for(call.descriptor, device).push_back(writer.functions() + *body);
    call.descriptor.kernel_entry_point = "unit_elementwise";
    call.arguments = writer.arguments();
    return call;
}

/// For the built-ins of a GPU: CLGRAFT_STORE_4(index, values) stores four, from an index that is a multiple of four.
/// Each tensor that allows it takes one access.
std::string quad_hook_source(const snippet_writer& writer) {
    const iteration_space& space = writer.space();
    const std::string each = "#pragma unroll\nfor (int cg_step = 0; cg_step < 4; ++cg_step) ";
    std::string body =
        fmt::format("{}cg_unit_store(cg_index + cg_step, cg_values[cg_step], {});\n", each, writer.parameter_names());
    if (has_whole_rows(space, 4)) {
        const auto is_packed = [&](size_t tensor) { return lies_in_packs(space.tensors[tensor], 4); };
        const size_t output = space.tensors.size() - 1;
        body = writer.locate();
        for (size_t i = 0; i <= output; ++i) {
            if (is_packed(i)) body += fmt::format("{} cg_pack{}[4];\n", writer.storage_type(i), i);
            if (is_packed(i) && i != output)
                body += fmt::format("CLGRAFT_LOAD_4({0}, cg_pack{1}, cg_tensor{1} + cg_at{1});\n",
                                    writer.storage_type(i), i);
        }
        const auto element = [&](size_t tensor) {
            return is_packed(tensor) ? fmt::format("cg_pack{}[cg_step]", tensor) : writer.element(tensor, "cg_step");
        };
        body += each + writer.apply(element, "cg_values[cg_step]");
        if (is_packed(output))
            body += fmt::format("CLGRAFT_WRITE_4({0}, cg_tensor{1} + cg_at{1}, cg_pack{1});\n",
                                writer.storage_type(output), output);
    }
    return fmt::format("CLGRAFT_FUNCTION void cg_unit_store_4({} cg_index, const {}* cg_values, {}) {{\n{}}}\n"
                       "#define CLGRAFT_STORE_4(index, values) cg_unit_store_4(index, values, {})\n",
                       writer.index_type(), writer.value_type(), writer.function_parameter_list(), body,
                       writer.parameter_names());
}

/// For the built-ins of a CPU: CLGRAFT_EXPECT(index) fetches what storing that element will read and write.
std::string expecting_source(const snippet_writer& writer) {
    std::string fetches;
    for (size_t i = 0; i < writer.space().tensors.size(); ++i) {
        if (writer.space().tensors[i].linear)
            fetches += fmt::format(" CLGRAFT_PREFETCH(cg_tensor{} + (long)(index));", i);
    }
    return fmt::format("#define CLGRAFT_EXPECT(index) {{{} }}\n", fetches);
}

/// The macros that a hooked kernel writes through, and the functions behind them.
std::string hook_source(const snippet_writer& writer) {
    const std::string row =
        row_loop(writer, false) + writer.apply_at("cg_step", "cg_values[cg_step]") + "cg_values += cg_run;\n";
    return writer.functions() +
           fmt::format("CLGRAFT_FUNCTION void cg_unit_store({0} cg_index, {1} cg_value, {2}) {{\n{4}{5}}}\n"
                       "CLGRAFT_FUNCTION void cg_unit_store_run({0} cg_index, const {1}* cg_values, int cg_many, {2}) "
                       "{{\n{6}}}\n"
                       "#define CLGRAFT_OUTPUT {7}\n"
                       "#define CLGRAFT_PASS_OUTPUT {3}\n"
                       "#define CLGRAFT_STORE(index, value) cg_unit_store(index, value, {3})\n"
                       "#define CLGRAFT_STORE_N(index, values, count) cg_unit_store_run(index, values, count, {3})\n",
                       writer.index_type(), writer.value_type(), writer.function_parameter_list(),
                       writer.parameter_names(), writer.locate(), writer.apply_at("0", "cg_value"),
                       writer.walk("cg_many", row), writer.parameter_list());
}

/// Hides the kernel's macros from source that is not its own: they may have the names of a snippet's variables.
std::string without_macros_of(const custom_gpu_primitive& kernel, const device_info& device,
                              const std::string& source) {
    std::vector<std::string> names;
    for (const define& item :
         defines_of(device.backend == backend::cuda ? kernel.cuda_build_options : kernel.build_options))
        names.push_back(leading_word(item.name));
    for (const define& item : kernel.defines) names.push_back(leading_word(item.name));
    return with_own_macros(names, source);
}

/// Puts the hook's source before the kernel's, and the hook's arguments in the place of output 0.
void apply_hook(kernel_call& call, const std::vector<tensor_layout>& inputs, const tensor_layout& output,
                const device_info& device, own_functions own, const expanded_source& source) {
    custom_gpu_primitive& kernel = call.descriptor;
    const size_t own_inputs = kernel.input.size();
    std::vector<tensor_layout> tensors(inputs.begin() + static_cast<ptrdiff_t>(own_inputs), inputs.end());
    tensors.push_back(output);
    const snippet_writer writer(call.epilogue, {call.outputs.front(), tensors, own_inputs, true, own});
    if (writer.needs_doubles()) require_doubles(device);

    std::vector<std::string>& code = code_for(kernel, device);
    std::string hook = hook_source(writer);
    if (source.words.contains("CLGRAFT_STORE_4")) hook += quad_hook_source(writer);
    if (source.words.contains("CLGRAFT_EXPECT")) hook += expecting_source(writer);
    code.insert(code.begin(),
                without_macros_of(kernel, device, hook) + fmt::format("#line 1 \"{}0\"", file_placeholder));

    std::vector<call_argument>& arguments = call.arguments;
    const auto hooked = std::find_if(arguments.begin(), arguments.end(), [](const kernel_argument& argument) {
        return argument.kind == argument_kind::output && argument.index == 0;
    });
    const auto position = static_cast<size_t>(hooked - arguments.begin());
    std::vector<call_argument> added_arguments = writer.arguments();
    added_arguments[tensors.size() - 1].partial = hooked->partial;
    added_arguments[tensors.size() - 1].guessed = hooked->guessed;
    arguments.insert(arguments.erase(hooked), added_arguments.begin(), added_arguments.end());
    for (parameter_binding& own : call.parameters) {
        if (own.argument > position) own.argument += writer.arguments().size() - 1;
    }
    for (const parameter_binding& added : writer.bindings()) {
        call.parameters.push_back({added.node, added.name, position + added.argument});
    }
    call.hook_position = position;
    call.hook_surplus = writer.arguments().size() - 1;
    call.snippet_nodes = nodes_of(call.epilogue);

    kernel.store_hook = false;
}

/// A kernel that wrote to its output directly would skip the nodes that were fused into it.
void require_hook_use(const custom_gpu_primitive& kernel, const expanded_source& source) {
    const auto names = [&](std::string_view macro) {
        return source.words.contains(macro) ||
               std::any_of(kernel.defines.begin(), kernel.defines.end(),
                           [&](const define& item) { return item.value.find(macro) != std::string::npos; });
    };
    if (names("CLGRAFT_OUTPUT") && (names("CLGRAFT_STORE") || names("CLGRAFT_STORE_N") || names("CLGRAFT_STORE_4")))
        return;
    refuse("with store_hook, the kernel must declare output 0 as CLGRAFT_OUTPUT and write it with CLGRAFT_STORE");
}

} // namespace

void require_source(const custom_gpu_primitive& kernel, const device_info& device) {
    if (has_source(kernel, device.backend)) return;
    if (device.backend == backend::cuda) {
        fail(
            status::unsupported,
            "it has no CUDA kernel, and {} is a CUDA device. Give it cuda_code or cuda_files, or set its \"device\" to "
            "an OpenCL one, such as \"opencl\"",
            device.name);
    }
    fail(status::unsupported,
         "it has no OpenCL kernel, and {} is an OpenCL device. Give it kernels_code or kernel_files, or set its "
         "\"device\" to \"cuda\"",
         device.name);
}

void generate_kernel(operation& op, const graph& owner, const device_info& device, bool rough_division,
                     source_library& sources) {
    if (op.outputs.empty()) return;
    const own_functions own{device.type == device_type::cpu, rough_division};
    const std::vector<tensor_layout> inputs = owner.layouts(op.inputs);
    const tensor_layout& output = owner.values[op.outputs.front()].layout;
    if (const auto* group = std::get_if<snippet_group>(&op.body)) {
        op.body = elementwise_kernel(*group, inputs, output, device, own);
        return;
    }
    auto* call = std::get_if<kernel_call>(&op.body);
    if (call == nullptr) return;
    custom_gpu_primitive& kernel = call->descriptor;
    require_source(kernel, device);
    add_tensor_types(*call, std::span(inputs).first(kernel.input.size()), device.backend, sources);
    for (size_t position = 0; position < call->arguments.size(); ++position) {
        const call_argument& argument = call->arguments[position];
        for (const call_argument& scalar : argument.values()) {
            if (scalar.name.empty()) continue;
            parameter_binding& added =
                call->parameters.emplace_back(parameter_binding{op.nodes.front(), scalar.name, position});
            if (argument.has_members()) added.member = &scalar - argument.parts.data();
            added.is_widened = scalar.is_widened;
        }
    }
    if (!kernel.store_hook) return;
    const auto source = sources.expand(kernel, device.backend);
    require_hook_use(kernel, *source);
    apply_hook(*call, inputs, output, device, own, *source);
}

} // namespace clgraft::core
