#include "binder/binder.hpp"

#include "binder/by_value.hpp"
#include "binder/interface.hpp"
#include "binder/lone_graph.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"

namespace clgraft::binder {
namespace {

/// Makes the kernel's node. Whatever is missing is asked for at once.
class node_writer {
public:
    node_writer(custom_gpu_primitive kernel, const kernel_interface& found, const settings& given)
        : found_(found), given_(given), node_(std::move(kernel)) {
        names_.entry_point = found.compiled.entry_point;
        names_.inputs = positions_ = found.names(role::inputs);
        names_.outputs = found.names(role::outputs);
        // A CUDA entry point may have a namespace and a template's arguments.
        names_.node = names_.entry_point.substr(0, names_.entry_point.find('<'));
        names_.node.erase(0, names_.node.rfind(':') + 1);
        if (is_taken(names_.node)) names_.node += "()";
        for (const parameter& item : found.parameters) {
            if (item.is_any(role::inputs)) add_input(item);
        }

        rewrite_expressions(node_, [&](const expr& item) { return by_position(item, positions_); });
        node_.id = names_.node;
        node_.input.clear();
        node_.kernel_entry_point = names_.entry_point;
        node_.kernel_arguments.clear();
        node_.store_hook = false;
    }

    result write() {
        for (const parameter& item : found_.parameters) node_.kernel_arguments.push_back(argument_for(item));
        if (names_.outputs.empty())
            core::refuse("{} has no output: a kernel writes through a global pointer that is not const",
                         found_.heading());
        choose_work_sizes();
        if (!missing_.empty()) {
            throw error(status::attribute_not_set,
                        fmt::format("{} needs:\n  {}", found_.heading(), fmt::join(missing_, "\n  ")), node_.id);
        }
        for (const lone_tensor& output : outputs_)
            names_.records.push_back(output.records ? output.records->descr() : "");
        return {names_, found_.input_layouts ? make_graph() : nullptr};
    }

private:
    bool is_taken(const std::string& id) const {
        return std::ranges::count(found_.names(role::tensors), id) + std::ranges::count(names_.input_ids, id) != 0;
    }

    std::optional<record_map> stated_records(const parameter& tensor) const {
        const kernel_setting* stated = given_.find("record", tensor.name);
        return stated != nullptr ? std::optional(record_map(tensor, stated->text)) : std::nullopt;
    }

    void add_input(const parameter& item) {
        // An updated input leaves its name to the output.
        std::string id = item.name;
        while (item.role == role::updated && (is_taken(id) || id == names_.node)) id += "_in";
        const size_t index = inputs_.size();
        inputs_.push_back({id, found_.input_layouts ? (*found_.input_layouts)[index] : layout(), stated_records(item)});
        names_.input_ids.push_back(id);
        if (inputs_.back().records) positions_.push_back(std::exchange(positions_[index], ""));
    }

    kernel_argument argument_for(const parameter& item) {
        kernel_argument argument;
        switch (item.role) {
        case role::input:
        case role::generated:
        case role::updated: argument = bind_input(item); break;
        case role::output: argument = bind_output(item); break;
        case role::scratch: return arg::scratch_bytes(bytes_of(item));
        case role::local: return arg::local_bytes(bytes_of(item));
        case role::scalar: return bind_value(item);
        case role::sampler:
            if (!given_.has("value", item.name))
                ask("value", item.name, "FLAGS", ", such as 'CLK_ADDRESS_CLAMP_TO_EDGE|CLK_FILTER_LINEAR'");
            return arg::sampler(text_of("value", item.name));
        case role::fault: return arg::fault(text_of("fault", "", "the kernel reported a fault, with the value {}"));
        default: core::fail(status::unsupported, "clgraft cannot pass the parameter \"{}\"", item.declaration());
        }
        argument.reinterpret =
            argument.reinterpret || given_.has("reinterpret", item.name) || given_.has("record", item.name);
        return argument;
    }

    std::string text_of(std::string_view key, std::string_view name, const std::string& otherwise = {}) const {
        const kernel_setting* found = given_.find(key, name);
        return found != nullptr ? found->text : otherwise;
    }

    expr integer(const std::string& text) const { return by_position(parse_integer(text), positions_); }

    void ask(const std::string& key, std::string_view name, std::string_view value, std::string_view rest = {}) {
        missing_.push_back(given_.form(key, name, value).append(rest));
    }

    void ask_for_type(const parameter& tensor) {
        ask("type", tensor.name, "TYPE",
            fmt::format(", with one of {}: the parameter does not tell the type", detail::data_type_names()));
    }

    expr bytes_of(const parameter& buffer) {
        if (!given_.has("bytes", buffer.name)) ask("bytes", buffer.name, "SIZE", ", for each work-group");
        return integer(text_of("bytes", buffer.name, "0"));
    }

    kernel_argument bind_input(const parameter& input) {
        const std::string& name = input.name;
        const data_type type = tensor_type(input, given_);
        const bool has_array = given_.has("input", name);
        if (!has_array && !given_.for_calls() && !given_.has("shape", name)) {
            ask("input", name, "ARRAY", ", or " + given_.form("shape", name, "SIZES") + " to time it on random values");
        } else if (type == data_type::unset && found_.input_layouts) {
            ask_for_type(input);
        }
        const bool hides_type = input.underlying.fields.empty() && !input.is_image();
        if (has_array && hides_type && !given_.has("type", name) && !given_.has("reinterpret", name)) {
            names_.notices.push_back(
                fmt::format("\"{}\" gets {} values, unchecked, since its type does not tell what it takes",
                            input.declaration(), to_string(type)));
        }
        add_call_parameter(name);
        const size_t index = bound_inputs_++;
        if (input.role == role::updated) {
            outputs_.push_back({name, layout::like(index), inputs_[index].records});
            return arg::output(outputs_.size() - 1).starting_as(index);
        }
        if (!input.is_writable() || !given_.for_calls()) return arg::input(index);
        // The caller's array may be read where it lies, so the kernel gets a copy.
        copied_.push_back(index);
        return arg::output(names_.outputs.size() + copied_.size() - 1).starting_as(index);
    }

    void add_call_parameter(const std::string& name, size_t member_count = 0) {
        names_.call_parameters.push_back(name);
        names_.member_counts.push_back(member_count);
        names_.parameters.push_back(name);
    }

    kernel_argument bind_value(const parameter& item) {
        const std::string& name = item.name;
        const std::string text = text_of("value", name);
        std::optional<kernel_argument> argument;
        try {
            argument = text.empty() ? blank_value(item) : parse_value(item, text, positions_);
        } catch (const error& failure) {
            core::refuse("{}: {}", given_.form("value", name, "VALUE"), failure.what());
        }
        if (!argument) {
            ask("value", name, "TYPE:VALUE",
                ", such as i32:5, with commas between its members: the compiler does not tell their types");
            return {};
        }
        if (given_.for_calls() && !text.empty()) return *argument;
        if (given_.for_calls()) {
            add_call_parameter(name, argument->members.size());
        } else if (text.empty() && argument->has_members()) {
            ask("value", name, "VALUES", fmt::format(", {} with commas between them", argument->members.size()));
        } else if (text.empty()) {
            const bool has_example = !is_floating(scalar_type(argument->kind)) && !names_.inputs.empty();
            ask("value", name, "VALUE",
                has_example ? fmt::format(", such as 3, 'count({0})' or 'dim({0},-1)'", names_.inputs.front()) : "");
        }
        return argument->named(name);
    }

    /// Those that are stated, or that an input of its type has; else the compiler's, unless the shape is a guess from
    /// numbers.
    std::optional<record_map> output_records(const parameter& output) const {
        if (given_.has("record", output.name) || given_.has("type", output.name)) return stated_records(output);
        for (const parameter& other : found_.parameters) {
            if (other.is_any(role::inputs) && other.type == output.type && given_.has("record", other.name))
                return stated_records(other);
        }
        const kernel_setting* shape = given_.find("shape", output.name);
        const bool counts_records =
            shape != nullptr ? shape->layout.has_value() : !inputs_.empty() && inputs_.front().records;
        return counts_records ? record_map::of(output) : std::nullopt;
    }

    kernel_argument bind_output(const parameter& output) {
        const std::string& name = output.name;
        if (output.is_hook && !outputs_.empty())
            core::refuse("CLGRAFT_OUTPUT must come before the kernel's other outputs");
        node_.store_hook = node_.store_hook || output.is_hook;
        names_.parameters.push_back(name);
        kernel_argument argument = arg::output(outputs_.size());
        lone_tensor& added = outputs_.emplace_back(lone_tensor{name, {}, output_records(output)});
        layout& described = added.described;
        if (found_.input_layouts) {
            described = output_shape(output, argument.index);
            if (added.records) described = {data_type::unset, sizes_of(described)};
            described.data_type = added.records ? data_type::u8 : tensor_type(output, given_);
            if (described.data_type == data_type::unset && output.is_hook) described.data_type = floating_input_type();
            if (described.data_type == data_type::unset) ask_for_type(output);
        }
        if (const std::string fill = text_of("fill", name); !fill.empty()) {
            const std::optional<double> real = is_floating(described.data_type) ? parse_real(fill) : std::nullopt;
            argument = real ? argument.filled(*real) : argument.filled(integer(fill));
        }
        argument.partial = given_.has("partial", name);
        argument.reinterpret = added.records.has_value();
        allows_gaps_ = allows_gaps_ || argument.partial || argument.fill != fill_kind::none;
        return argument;
    }

    /// Unset unless the inputs have exactly one.
    data_type floating_input_type() const {
        std::set<data_type> types;
        for (const lone_tensor& input : inputs_) {
            if (is_floating(input.described.data_type)) types.insert(input.described.data_type);
        }
        return types.size() == 1 ? *types.begin() : data_type::unset;
    }

    expr_list sizes_of(const layout& output) const {
        if (output.source != shape_source::like_input) return output.shape;
        const auto position = std::ranges::find(positions_, names_.inputs[output.like_input]) - positions_.begin();
        expr_list sizes;
        for (size_t axis = 0; axis < inputs_[output.like_input].described.rank(); ++axis)
            sizes.emplace_back(fmt::format("dim({}, {})", position, axis));
        return sizes;
    }

    /// An output is dense, also where the kernel has asked for this input in another order or with padding.
    /// Stored tuning results know the node by the spelling of its shapes and work sizes, which differs for calls.
    layout shaped_like(size_t input) const {
        const layout like = layout::like(input);
        return node_.input_layouts.empty() && !given_.for_calls() && !inputs_[input].records
                   ? like
                   : layout(data_type::unset, sizes_of(like));
    }

    layout stated_shape(const kernel_setting& stated) const {
        if (stated.layout) {
            expr_list sizes = stated.layout->shape;
            for (expr& size : sizes) size = by_position(size, positions_);
            return {data_type::unset, sizes};
        }
        const auto input = std::find(names_.inputs.begin(), names_.inputs.end(), stated.text);
        if (input == names_.inputs.end()) {
            core::refuse("the shape of \"{}\" is a list of sizes, or one of the inputs: {}", stated.parameter,
                         core::quoted_list(names_.inputs));
        }
        return shaped_like(static_cast<size_t>(input - names_.inputs.begin()));
    }

    layout output_shape(const parameter& output, size_t index) {
        const std::string& name = output.name;
        if (const kernel_setting* stated = given_.find("shape", name)) return stated_shape(*stated);
        if (const kernel_setting* reference = given_.find("reference", name)) {
            const layout expected = stated_shape(*reference);
            // The node is then the same as without a reference, and keeps its tuning results.
            return !inputs_.empty() && expected.shape == inputs_.front().described.shape ? shaped_like(0) : expected;
        }
        const auto is_like_first = [&](const lone_tensor& input) {
            return input.described.shape == inputs_.front().described.shape;
        };
        const std::string or_input = " or " + given_.form("shape", name, "INPUT");
        if (output.is_image()) {
            ask("shape", name, "SIZES", or_input + ": no check would show a write past the edge of an image");
        } else if (found_.names(role::output).size() > 1 && !given_.for_calls()) {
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
                                               [](const parameter& item) { return item.is_any(role::outputs); });
        const size_t width = outputs_.front().records ? 1 : first.width();
        if (use.dimensions) {
            ask("gws", "", "SIZES", ", with dimension 0 first, as in 640,480: it uses several dimensions");
        } else if (!use.global_id || use.groups || allows_gaps_ || width == 3 || first.is_image() ||
                   !node_.global_offset.empty() || !node_.tunables.empty() || !node_.variants.empty()) {
            ask("gws", "", "SIZE", ": it may not have one work-item for each element of its output");
        } else {
            std::string count = "1";
            for (const expr& size : sizes_of(outputs_.front().described)) count += " * (" + to_string(size) + ")";
            if (width != 1 || given_.for_calls() || outputs_.front().records)
                node_.gws = {fmt::format("{} / {}", count, width)};
            guess(0, fmt::format("{} (a work-item for each {} of {})", given_.name("gws"),
                                 width == 1 ? "element" : first.type, first.name));
        }
    }

    std::shared_ptr<formats::document> make_graph() {
        const std::string advice = fmt::format("give {} and {}, and {} if it adds to an output or leaves gaps",
                                               given_.name("gws"), given_.name("shape"), given_.name("fill"));
        for (const size_t output : guessed_) node_.mark_guessed(output, advice);

        std::vector<size_t> ranks;
        for (const lone_tensor& output : outputs_) ranks.push_back(sizes_of(output.described).size());
        for (const size_t input : copied_) outputs_.push_back({{}, layout::like(input)});
        return make_lone_graph(node_, inputs_, outputs_, ranks, given_.for_calls());
    }

    const kernel_interface& found_;
    const settings& given_;
    /// Their layouts are unset while an input lacks its array or shape, and then so are the outputs'.
    std::vector<lone_tensor> inputs_;
    std::vector<lone_tensor> outputs_;
    /// The names by which expressions know the node's inputs: see make_lone_graph.
    name_list positions_;
    /// The inputs that the kernel could write, though they are no outputs.
    std::vector<size_t> copied_;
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
