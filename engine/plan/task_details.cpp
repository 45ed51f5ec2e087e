#include "plan/task_details.hpp"

namespace clgraft::core {
namespace {

using role = task_details::role;

/// Nothing for what the engine added: the tensors of fused nodes.
std::optional<size_t> as_written(const kernel_call& call, size_t position) {
    if (!call.hook_position || position < *call.hook_position) return position;
    if (position > *call.hook_position + call.hook_surplus) return position - call.hook_surplus;
    const bool is_output = call.arguments[position].kind == argument_kind::output;
    return is_output ? call.hook_position : std::nullopt;
}

void add_arguments(const kernel_call& call, size_t input_count, std::vector<task_details::buffer>& buffers) {
    const std::vector<call_argument>& arguments = call.arguments;
    call.gws.values();
    call.global_offset.values();
    for (size_t position = 0; position < arguments.size(); ++position) {
        const call_argument& argument = arguments[position];
        const int64_t size = argument.size.value();
        for (const call_argument& part : argument.parts) part.size.value();
        size_t index = argument.index;
        if (argument.kind == argument_kind::output) {
            index += input_count;
        } else if (argument.kind == argument_kind::scratch_bytes || argument.kind == argument_kind::fault) {
            index = buffers.size();
            buffers.push_back({role::scratch, index - input_count, "scratch", {data_type::u8, {size}}});
        } else if (argument.kind != argument_kind::input) {
            continue;
        }
        task_details::buffer& passed = buffers[index];
        const bool is_copied =
            argument.from_input && buffers[*argument.from_input].layout.bytes() >= passed.layout.bytes();
        passed.is_filled =
            passed.is_filled || argument.fill != fill_kind::none || is_copied || argument.kind == argument_kind::fault;
        passed.is_partial = passed.is_partial || argument.partial;
        if (!argument.guessed.empty()) passed.guessed = argument.guessed;
        if (passed.launch_argument) continue;
        passed.launch_argument = position;
        passed.written_argument = as_written(call, position);
    }
}

} // namespace

std::shared_ptr<const task_details> make_details(const operation& op, const graph& owner, const kernel_source* source) {
    auto details = std::make_shared<task_details>();
    for (const role use : {role::input, role::output}) {
        const std::vector<value_id>& ids = use == role::input ? op.inputs : op.outputs;
        for (size_t port = 0; port < ids.size(); ++port)
            details->buffers.push_back(
                {use, port, owner.values[ids[port]].name, owner.values[ids[port]].layout.value()});
    }
    if (source != nullptr) {
        details->source = *source;
        add_arguments(std::get<kernel_call>(op.body), op.inputs.size(), details->buffers);
    }
    return details;
}

} // namespace clgraft::core
