#include "binder/interface.hpp"

#include "plan/images.hpp"

#include "ir/errors.hpp"
#include "ir/layouts.hpp"

namespace clgraft::binder {
namespace {

data_type stated_type(const std::string& name, const settings& given) {
    const kernel_setting* stated = given.find("type", name);
    return stated != nullptr ? parse_data_type(stated->text) : data_type::unset;
}

data_type first_set(std::initializer_list<data_type> types) {
    for (const data_type type : types) {
        if (type != data_type::unset) return type;
    }
    return data_type::unset;
}

/// What an "input" or a "shape" offers to the source's layout defines, before its parameter has had a say.
layout offered_layout(const kernel_setting& item, const settings& given) {
    layout sizes = item.layout.value_or(layout());
    if (item.key == "input" && given.has("record", item.parameter)) {
        if (sizes.data_type != data_type::u8 || sizes.shape.empty())
            core::refuse("a structured array is u8, with a last axis for a record");
        sizes.shape.pop_back();
    }
    const data_type nearest = item.text.empty() ? data_type::f32 : parse_data_type(item.text);
    const data_type type = first_set({stated_type(item.parameter, given), sizes.data_type, nearest});
    return core::fixed_layout({type, sizes.shape});
}

class interface_reader {
public:
    interface_reader(core::device_slot& device, const custom_gpu_primitive& kernel, settings& given)
        : device_(device), kernel_(kernel), given_(given) {}

    kernel_interface read() {
        compile_with_guess();
        for (const bool is_settled : {false, true}) {
            if (const auto layouts = input_layouts(is_settled)) compile(found_.names(role::inputs), *layouts, true);
        }
        given_.check_fit(found_.parameters, found_.heading());
        if (!given_.has("names_only", "")) found_.input_layouts = input_layouts(true);
        return found_;
    }

private:
    /// Until the parameters are known, the inputs are in the order of the settings, and any shape may be an input's.
    /// That is mostly right, and the one program then serves the run too.
    void compile_with_guess() {
        name_list names;
        std::vector<layout> layouts;
        for (const kernel_setting& item : given_.all()) {
            const bool may_be_generated =
                item.key == "shape" && !given_.for_calls() && item.layout &&
                std::all_of(item.layout->shape.begin(), item.layout->shape.end(), std::mem_fn(&expr::is_number));
            if (item.key != "input" && !may_be_generated) continue;
            names.push_back(item.parameter);
            layouts.push_back(offered_layout(item, given_));
        }
        compile(names, layouts, names.size() == kernel_.input_layouts.size());
    }

    /// With `is_settled`, they have the types that the kernel will get, where those are known.
    std::optional<std::vector<layout>> input_layouts(bool is_settled) const {
        std::vector<layout> layouts;
        for (const parameter& item : found_.parameters) {
            if (!item.is_any(role::inputs)) continue;
            const kernel_setting* source =
                given_.find(given_.for_calls() || given_.has("input", item.name) ? "input" : "shape", item.name);
            if (source == nullptr) return {};
            if (!source->layout) {
                core::refuse("{}: an input's shape is a list of numbers",
                             given_.form("shape", item.name, source->text));
            }
            layout& added = layouts.emplace_back(offered_layout(*source, given_));
            if (is_settled) added.data_type = first_set({tensor_type(item, given_), added.data_type});
        }
        return layouts;
    }

    /// With `is_whole`, these are all the inputs, and the descriptor's input_layouts apply to them.
    custom_gpu_primitive make_probe(const name_list& names, const std::vector<layout>& layouts, bool is_whole) const {
        custom_gpu_primitive probe = kernel_;
        probe.id = probe.kernel_entry_point;
        probe.input = names;
        probe.variants.clear();
        rewrite_expressions(probe, [&](const expr& item) { return by_position_or_one(item, names); });
        const std::vector<layout> wanted = std::exchange(probe.input_layouts, layouts);
        const std::vector<core::tensor_layout> seen(layouts.begin(), layouts.end());
        for (size_t i = 0; is_whole && i < std::min(wanted.size(), layouts.size()); ++i)
            probe.input_layouts[i] =
                core::requested_layout(wanted[i], seen[i], {nullptr, seen, &probe.attributes}).value();
        std::vector<layout> outputs;
        for (const std::string& name : found_.names(role::outputs))
            outputs.push_back(layout::like(0, stated_type(name, given_)));
        probe.set_output_layouts(outputs.empty() ? std::vector{layout::like(0)} : outputs);
        return probe;
    }

    void compile(const name_list& names, const std::vector<layout>& layouts, bool is_whole) {
        const custom_gpu_primitive probe = make_probe(names, layouts, is_whole);
        if (probe == last_probe_) return;
        last_probe_ = probe;
        choose_kernel(core::with_node(
            probe.id, [&] { return core::read_signatures(probe, device_.device->facts, device_.kernels); }));
        assign_roles();
    }

    void choose_kernel(const std::vector<core::listed_kernel>& kernels) {
        if (kernels.empty()) core::refuse("the source has no kernel");
        const std::string& wanted = kernel_.kernel_entry_point;
        name_list names;
        for (const core::listed_kernel& item : kernels) {
            names.push_back(item.entry_point);
            if (item.entry_point != wanted && !(wanted.empty() && kernels.size() == 1)) continue;
            found_.compiled = item;
            return;
        }
        core::refuse("{} must name one of the source's kernels: {}", given_.name("entry_point"),
                     fmt::join(names, ", "));
    }

    void assign_roles() {
        std::vector<parameter>& parameters = found_.parameters;
        parameters.clear();
        for (size_t i = 0; i < found_.compiled.signature.parameters.size(); ++i)
            parameters.emplace_back(found_.compiled, i);
        if (!found_.compiled.shared_array.empty() && found_.names(role::local).empty())
            parameters.emplace_back(found_.compiled.shared_array);
        given_.complete_name("input", parameters, found_.names(role::input).empty() ? role::output : role::input);
        for (parameter& item : parameters) {
            if (!item.is_any(role::input | role::output) || item.is_hook) continue;
            if (item.role == role::output && given_.has("in_place", item.name)) {
                item.role = role::updated;
            } else if (given_.has("input", item.name) || given_.has("takes_array", item.name)) {
                item.role = role::input;
            } else if (item.role == role::input && !given_.for_calls()) {
                item.role = role::generated;
            } else if (item.role == role::output && given_.has("bytes", item.name) && !item.is_image()) {
                item.role = role::scratch;
            }
        }
        const bool has_output = !found_.names(role::outputs).empty();
        for (parameter& item : parameters) {
            if (!has_output && item.role == role::input && item.is_writable()) item.role = role::updated;
        }
        given_.complete_name("reference", parameters, role::outputs);
    }

    core::device_slot& device_;
    const custom_gpu_primitive& kernel_;
    settings& given_;
    std::optional<custom_gpu_primitive> last_probe_;
    kernel_interface found_;
};

} // namespace

name_list kernel_interface::names(unsigned roles) const {
    name_list found;
    for (const parameter& item : parameters) {
        if (item.is_any(roles)) found.push_back(item.name);
    }
    return found;
}

std::string kernel_interface::heading() const {
    name_list declarations;
    for (const parameter& item : parameters) declarations.push_back(item.declaration());
    return fmt::format("{}({})", compiled.entry_point, fmt::join(declarations, ", "));
}

kernel_interface read_interface(core::device_slot& device, const custom_gpu_primitive& kernel, settings& given) {
    return interface_reader(device, kernel, given).read();
}

data_type tensor_type(const parameter& tensor, const settings& given) {
    const kernel_setting* array = given.find("input", tensor.name);
    const data_type own = array != nullptr && array->layout ? array->layout->data_type : data_type::unset;
    if (given.has("record", tensor.name)) return data_type::u8;
    // An array that nobody converts keeps its type, and the engine refuses it if the parameter would misread it.
    const bool fits =
        tensor.is_image() ? core::suits_image(own) : own == data_type::bf16 && tensor.element_type() == data_type::u16;
    const bool is_converted = given.for_calls() && !given.has("reinterpret", tensor.name) && !fits;
    const data_type declared = array == nullptr || is_converted ? tensor.element_type() : data_type::unset;
    return first_set({stated_type(tensor.name, given), declared, own});
}

} // namespace clgraft::binder
