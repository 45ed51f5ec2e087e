#include "binder/binder.hpp"

#include "binder/interface.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

#include <clgraft/primitives.hpp>

namespace clgraft::binder {
namespace {

/// Makes the kernel's node. Whatever is missing is asked for at once.
class node_writer {
public:
    node_writer(custom_gpu_primitive kernel, const kernel_interface& found, const settings& given)
        : found_(found), given_(given), inputs_(found.input_layouts.value_or(std::vector<layout>())),
          node_(std::move(kernel)) {
        names_.entry_point = found.compiled.entry_point;
        names_.inputs = found.names(role::inputs);
        names_.outputs = found.names(role::output);
        const name_list taken = found.names(role::tensors);
        const bool is_taken = std::find(taken.begin(), taken.end(), names_.entry_point) != taken.end();
        names_.node = names_.entry_point + (is_taken ? "()" : "");

        rewrite_expressions(node_, [&](const expr& item) { return by_position(item, names_.inputs); });
        node_.id = names_.node;
        node_.input = names_.inputs;
        node_.kernel_entry_point = names_.entry_point;
        node_.kernel_arguments.clear();
        node_.store_hook = false;
    }

    result write() {
        for (const parameter& item : found_.parameters) node_.kernel_arguments.push_back(argument_for(item));
        if (names_.outputs.empty()) {
            core::refuse("{} has no output: a kernel writes through a global pointer that is neither const nor an "
                         "input, and leaves its inputs as they are",
                         found_.heading());
        }
        choose_work_sizes();
        if (!missing_.empty()) {
            throw error(status::attribute_not_set,
                        fmt::format("{} needs:\n  {}", found_.heading(), fmt::join(missing_, "\n  ")), node_.id);
        }
        return {names_, found_.input_layouts ? make_graph() : nullptr};
    }

private:
    kernel_argument argument_for(const parameter& item) {
        kernel_argument argument;
        switch (item.role) {
        case role::input:
        case role::generated: argument = bind_input(item); break;
        case role::output: argument = bind_output(item); break;
        case role::scratch: return arg::scratch_bytes(bytes_of(item));
        case role::local: return arg::local_bytes(bytes_of(item));
        case role::scalar: return bind_scalar(item);
        case role::fault: return arg::fault(text_of("fault", "", "the kernel reported a fault, with the value {}"));
        default:
            core::fail(status::unsupported, "clgraft passes only buffers and scalars, not \"{}\"", item.declaration());
        }
        argument.reinterpret = given_.has("reinterpret", item.name);
        return argument;
    }

    std::string text_of(std::string_view key, std::string_view name, const std::string& otherwise = {}) const {
        const kernel_setting* found = given_.find(key, name);
        return found != nullptr ? found->text : otherwise;
    }

    expr integer(const std::string& text) const { return by_position(parse_integer(text), names_.inputs); }

    void ask(const std::string& key, std::string_view name, std::string_view value, std::string_view rest = {}) {
        missing_.push_back(given_.form(key, name, value).append(rest));
    }

    void ask_for_type(const parameter& tensor) {
        const bool has_no_match = core::element_of(tensor.underlying.name) && tensor.element_type() == data_type::unset;
        ask("type", tensor.name, "TYPE",
            fmt::format(", with one of {}{}: the parameter does not tell the type", detail::data_type_names(),
                        has_no_match ? ", and " + given_.form("reinterpret", tensor.name, "") : ""));
    }

    expr bytes_of(const parameter& buffer) {
        if (!given_.has("bytes", buffer.name)) ask("bytes", buffer.name, "SIZE", ", for each work-group");
        return integer(text_of("bytes", buffer.name, "0"));
    }

    kernel_argument bind_input(const parameter& input) {
        const std::string& name = input.name;
        const data_type type = tensor_type(input, given_);
        const bool has_array = given_.has("input", name);
        if (input.role == role::generated && !given_.has("shape", name)) {
            ask("input", name, "ARRAY", ", or " + given_.form("shape", name, "SIZES") + " to time it on random values");
        } else if (type == data_type::unset && found_.input_layouts) {
            ask_for_type(input);
        }
        const bool hides_type = input.underlying.members.empty() && !core::element_of(input.underlying.name);
        if (has_array && hides_type && !given_.has("type", name) && !given_.has("reinterpret", name)) {
            names_.notices.push_back(
                fmt::format("\"{}\" gets {} values, unchecked, since its type does not tell what it takes",
                            input.declaration(), to_string(type)));
        }
        names_.call_parameters.push_back(name);
        return arg::input(bound_inputs_++);
    }

    kernel_argument bind_scalar(const parameter& scalar) {
        const std::string& name = scalar.name;
        std::string text = text_of("value", name);
        std::optional<argument_kind> kind = scalar.scalar_kind();
        if (const size_t colon = text.find(':'); colon != std::string::npos) {
            const std::optional<argument_kind> stated = find_scalar_kind(std::string_view(text).substr(0, colon));
            if (stated) text.erase(0, colon + 1);
            if (stated) kind = stated;
        }
        if (!kind) {
            ask("value", name, "TYPE:VALUE",
                fmt::format(", where {} must stand for {}", scalar.type, scalar_kind_names()));
            return {};
        }
        kernel_argument argument{*kind};
        const bool is_real = *kind == argument_kind::f32;
        if (given_.for_calls() && !given_.has("value", name)) {
            names_.call_parameters.push_back(name);
            return argument.named(name);
        }
        if (text.empty()) {
            const bool has_example = !is_real && !names_.inputs.empty();
            ask("value", name, "VALUE",
                has_example ? fmt::format(", such as 3, 'count({0})' or 'dim({0},-1)'", names_.inputs.front()) : "");
        } else if (!is_real) {
            argument.integer = integer(text);
        } else if (const std::optional<double> real = parse_real(text)) {
            argument.real = *real;
        } else {
            core::refuse("{}: expected a number, got \"{}\"", given_.form("value", name, "VALUE"), text);
        }
        return given_.for_calls() ? argument : argument.named(name);
    }

    kernel_argument bind_output(const parameter& output) {
        const std::string& name = output.name;
        if (output.is_hook && !outputs_.empty())
            core::refuse("CLGRAFT_OUTPUT must come before the kernel's other outputs");
        node_.store_hook = node_.store_hook || output.is_hook;
        kernel_argument argument = arg::output(outputs_.size());
        layout& described = outputs_.emplace_back();
        if (found_.input_layouts) {
            described = output_shape(name, argument.index);
            described.data_type = tensor_type(output, given_);
            if (described.data_type == data_type::unset && output.is_hook) described.data_type = floating_input_type();
            if (described.data_type == data_type::unset) ask_for_type(output);
        }
        if (const std::string fill = text_of("fill", name); !fill.empty()) {
            const std::optional<double> real = is_floating(described.data_type) ? parse_real(fill) : std::nullopt;
            argument = real ? argument.filled(*real) : argument.filled(integer(fill));
        }
        argument.partial = given_.has("partial", name);
        allows_gaps_ = allows_gaps_ || argument.partial || argument.fill != fill_kind::none;
        return argument;
    }

    /// Unset unless the inputs have exactly one.
    data_type floating_input_type() const {
        std::set<data_type> types;
        for (const layout& input : inputs_) {
            if (is_floating(input.data_type)) types.insert(input.data_type);
        }
        return types.size() == 1 ? *types.begin() : data_type::unset;
    }

    expr_list sizes_of(const layout& output) const {
        if (output.source != shape_source::like_input) return output.shape;
        expr_list sizes;
        for (size_t axis = 0; axis < inputs_[output.like_input].rank(); ++axis)
            sizes.emplace_back(fmt::format("dim({}, {})", output.like_input, axis));
        return sizes;
    }

    /// An output is dense, also where the kernel has asked for this input in another order or with padding.
    /// Stored tuning results know the node by the spelling of its shapes and work sizes, which differs for calls.
    layout shaped_like(size_t input) const {
        const layout like = layout::like(input);
        return node_.input_layouts.empty() && !given_.for_calls() ? like : layout(data_type::unset, sizes_of(like));
    }

    layout stated_shape(const kernel_setting& stated) const {
        if (stated.layout) {
            expr_list sizes = stated.layout->shape;
            for (expr& size : sizes) size = by_position(size, names_.inputs);
            return {data_type::unset, sizes};
        }
        const auto input = std::find(names_.inputs.begin(), names_.inputs.end(), stated.text);
        if (input == names_.inputs.end()) {
            core::refuse("the shape of \"{}\" is a list of sizes, or one of the inputs: {}", stated.parameter,
                         core::quoted_list(names_.inputs));
        }
        return shaped_like(static_cast<size_t>(input - names_.inputs.begin()));
    }

    layout output_shape(const std::string& name, size_t index) {
        if (const kernel_setting* stated = given_.find("shape", name)) return stated_shape(*stated);
        if (const kernel_setting* reference = given_.find("reference", name)) {
            const layout expected = stated_shape(*reference);
            // The node is then the same as without a reference, and keeps its tuning results.
            return !inputs_.empty() && expected.shape == inputs_.front().shape ? shaped_like(0) : expected;
        }
        const auto is_like_first = [&](const layout& input) { return input.shape == inputs_.front().shape; };
        const std::string or_input = " or " + given_.form("shape", name, "INPUT");
        if (names_.outputs.size() > 1 && !given_.for_calls()) {
            // It could as well be an input that lacks its const.
            ask("shape", name, "SIZES",
                fmt::format("{} if it is an output, {} if it is an input, or {} for scratch", or_input,
                            given_.form("input", name, "ARRAY"), given_.form("bytes", name, "SIZE")));
        } else if (inputs_.empty() || !std::all_of(inputs_.begin(), inputs_.end(), is_like_first)) {
            ask("shape", name, "SIZES", or_input + ": the inputs do not have one shape to go by");
        } else if (given_.has("partial", name)) {
            ask("shape", name, "SIZES", or_input + ": with gaps allowed, no check would show a wrong shape");
        } else {
            guess(index, given_.form("shape", name, names_.inputs.front()));
            return shaped_like(0);
        }
        return {};
    }

    void guess(size_t output, std::string described) {
        guessed_.insert(output);
        names_.guesses.push_back(std::move(described));
    }

    /// Too many work-items show as stray writes and too few as unwritten elements, but only in one dimension, and only
    /// where the kernel must write every element. Nothing shows a wrong local size.
    void choose_work_sizes() {
        const core::work_item_use& use = found_.compiled.use;
        if (node_.lws.empty() && use.groups && found_.compiled.signature.required_local_size[0] == 0)
            ask("lws", "", "SIZES", ": it works in groups, so its results may depend on their size");
        if (!node_.gws.empty()) return;
        const parameter& first = *std::find_if(found_.parameters.begin(), found_.parameters.end(),
                                               [](const parameter& item) { return item.role == role::output; });
        const size_t width = first.width();
        if (use.dimensions) {
            ask("gws", "", "SIZES", ", with dimension 0 first, as in 640,480: it uses several dimensions");
        } else if (!use.global_id || use.groups || allows_gaps_ || width == 3 || !node_.tunables.empty() ||
                   !node_.variants.empty()) {
            ask("gws", "", "SIZE", ": it may not have one work-item for each element of its output");
        } else {
            std::string count = "1";
            for (const expr& size : sizes_of(outputs_.front())) count += " * (" + to_string(size) + ")";
            if (width != 1 || given_.for_calls()) node_.gws = {fmt::format("{} / {}", count, width)};
            guess(0, fmt::format("{} (a work-item for each {} of {})", given_.name("gws"),
                                 width == 1 ? "element" : first.type, first.name));
        }
    }

    /// The outputs get their names from reshapes that change nothing and launch nothing.
    std::shared_ptr<formats::document> make_graph() {
        node_.set_output_layouts(outputs_);
        const std::string advice = fmt::format("give {} and {}, and {} if it adds to an output or leaves gaps",
                                               given_.name("gws"), given_.name("shape"), given_.name("fill"));
        for (const size_t output : guessed_) node_.mark_guessed(output, advice);

        auto graph = std::make_shared<formats::document>();
        for (size_t i = 0; i < inputs_.size(); ++i) {
            layout declared = inputs_[i];
            for (size_t axis = 0; given_.for_calls() && axis < declared.rank(); ++axis)
                declared.shape[axis] = fmt::format("{}_{}", names_.inputs[i], axis);
            graph->add(pack(input_layout(names_.inputs[i], declared)));
        }
        graph->add(node_);
        for (size_t i = 0; i < outputs_.size(); ++i) {
            reshape named(names_.outputs[i], {i == 0 ? node_.id : fmt::format("{}:{}", node_.id, i)});
            const size_t rank = sizes_of(outputs_[i]).size();
            for (size_t axis = 0; axis < rank; ++axis) named.shape.emplace_back(fmt::format("dim(0, {})", axis));
            graph->add(pack(named));
        }
        return graph;
    }

    const kernel_interface& found_;
    const settings& given_;
    /// Empty while an input lacks its array or shape. The outputs' layouts are then unset.
    const std::vector<layout> inputs_;
    std::vector<layout> outputs_;
    custom_gpu_primitive node_;
    kernel_binding names_;
    size_t bound_inputs_ = 0;
    /// Some output is filled or partial.
    bool allows_gaps_ = false;
    std::set<size_t> guessed_;
    name_list missing_;
};

} // namespace

result bind(core::device_slot& device, const custom_gpu_primitive& kernel, const kernel_request& request) {
    settings given(request);
    const kernel_interface found = read_interface(device, kernel, given);
    return node_writer(kernel, found, given).write();
}

} // namespace clgraft::binder
