#include "compile/standalone.hpp"

#include "compile/layout_defines.hpp"
#include "compile/source_lines.hpp"

#include <fmt/format.h>

#include <sstream>

namespace clgraft::core {
namespace {

/// Without #line directives, the compiler's messages point to the lines that the user now has.
void append_lines(const expanded_source& source, std::vector<std::string>& lines) {
    const bool counts_lines = source.words.contains("__LINE__");
    for (const source_line& line : split_source(source.text, "the kernel")) {
        if (line.directive == "line" && !counts_lines) continue;
        std::istringstream physical(std::string(line.text) + '\n');
        for (std::string text; std::getline(physical, text);) lines.push_back(text);
    }
    while (lines.size() > 1 && lines.back().empty()) lines.pop_back();
}

/// Fused nodes may have had parameters of one name.
void name_parameters(kernel_call& call) {
    std::set<std::string> taken;
    for (const parameter_binding& binding : call.parameters) {
        std::string name = binding.name;
        for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", binding.name, copy);
        call_argument& argument = call.arguments[binding.argument];
        (binding.member ? argument.parts[*binding.member] : argument).name = name;
    }
}

/// Puts the numbers at the dimensions that are being planned for back into the descriptor.
void write_launch(kernel_call& call) {
    custom_gpu_primitive& kernel = call.descriptor;
    const auto in_numbers = [](const call_argument& argument) {
        kernel_argument result = static_cast<const kernel_argument&>(argument);
        if (!unsigned_literal(argument.integer)) result.integer = argument.size.sample();
        return result;
    };
    for (const call_argument& argument : call.arguments) {
        auto part = argument.parts.begin();
        for (kernel_argument& member : kernel.kernel_arguments.emplace_back(in_numbers(argument)).members)
            for_each_scalar(member, [&](kernel_argument& scalar) { scalar = in_numbers(*part++); });
    }
    kernel.global_offset = call.global_offset.samples();
    kernel.gws = call.gws.samples();
    kernel.lws = call.lws;
    std::vector<layout> outputs;
    for (const tensor_layout& described : call.outputs) outputs.push_back(described.sample());
    kernel.set_output_layouts(outputs);
}

} // namespace

void make_standalone(operation& op, const graph& owner, backend kind, source_library& sources) {
    auto* call = std::get_if<kernel_call>(&op.body);
    if (call == nullptr) return;
    custom_gpu_primitive& kernel = call->descriptor;
    const std::shared_ptr<const expanded_source> source = sources.expand(kernel, kind, own_headers::keep);
    call->outputs = owner.layouts(op.outputs);
    name_parameters(*call);
    write_launch(*call);

    // The inputs of a fused epilogue would bring layout defines that the kernel has not had.
    std::vector<std::string> lines;
    for (const define& added : used_layout_defines(*call, owner.layouts(op.inputs), *source, kind))
        lines.push_back("#undef " + added.name);
    append_lines(*source, lines);

    for (auto* list :
         {&kernel.kernels_code, &kernel.kernel_files, &kernel.cuda_code, &kernel.cuda_files, &kernel.include_dirs})
        list->clear();
    kernel.attributes.clear();
    const bool cuda = kind == backend::cuda;
    kernel.build_options = cuda ? "" : source->options;
    kernel.cuda_build_options = cuda ? source->options : "";
    (cuda ? kernel.cuda_code : kernel.kernels_code).swap(lines);
}

} // namespace clgraft::core
