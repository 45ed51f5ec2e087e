#include "custom_layer.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"

namespace clgraft::formats::onnx {
namespace {

using core::refuse;
using role = custom_layer::buffer::role;

/// Copies the numbers and operators, and lets `replace` turn each name, and what it takes from `rest`, into text.
template <class Replace>
std::string rewrite_formula(const std::string& formula, Replace replace) {
    std::string result;
    for (std::string_view rest = formula; !rest.empty();) {
        const std::string word = core::leading_word(rest);
        const char first = rest.front();
        rest.remove_prefix(std::max<size_t>(word.size(), 1));
        if (!word.empty()) {
            result += core::is_whole_number(word) ? word : "(" + replace(word, rest) + ")";
        } else if (core::is_space(first) || std::string_view("+-*/%()").find(first) != std::string_view::npos) {
            result += first;
        } else {
            refuse("the formula \"{}\" has '{}'; its operators are + - * / % and parentheses", formula, first);
        }
    }
    return result;
}

/// An input's size along an axis, or 1 if it has no such axis.
std::string size_or_one(size_t input, int64_t axis) {
    return fmt::format("rank({0}) > {2} ? dim({0}, {1}) : 1", input, axis, axis < 0 ? -axis - 1 : axis);
}

std::array<std::string, 4> sizes_for_formulas(const custom_layer& layer, const layout& output) {
    std::array<std::string, 4> sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        if (layer.size_source) {
            sizes.at(axis) = size_or_one(*layer.size_source, static_cast<int64_t>(axis) - std::ssize(sizes));
        } else if (output.source == shape_source::like_input) {
            sizes.at(axis) = size_or_one(output.like_input, static_cast<int64_t>(axis));
        } else {
            sizes.at(axis) = axis < output.rank() ? to_string(output.shape[axis]) : "1";
        }
    }
    return sizes;
}

class layer_translator {
public:
    layer_translator(const custom_layer& layer, const node& source, binding_context& context)
        : layer_(layer), source_(source), context_(context), kernel_(layer.kernel), inputs_(source.inputs) {}

    translation run() {
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (inputs_[i].empty()) refuse("the node leaves out its input {}, and a custom layer cannot", i);
        }
        for (const custom_layer::buffer& buffer : layer_.buffers) {
            if (buffer.kind == role::input) claim(input_orders_, buffer.port, buffer.order, "input", inputs_.size());
        }
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (!input_orders_.contains(i)) spare_inputs_.push_back(i);
        }
        for (const custom_layer::buffer& buffer : layer_.buffers) kernel_.kernel_arguments.push_back(argument(buffer));
        set_layouts();
        set_work_sizes();
        for (const custom_layer::macro& macro : layer_.macros) kernel_.defines.push_back(define_for(macro));

        if (const std::vector<std::string> left = attributes_left(source_, taken_); !left.empty())
            context_.notice(source_, "its custom layer has no Define for the attributes " + core::quoted_list(left));
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (input_orders_.contains(i) || layer_.size_source == i) continue;
            context_.notice(source_, fmt::format("its custom layer does not read input {}, \"{}\"", i, inputs_[i]));
        }
        return {std::move(kernel_), std::move(inputs_)};
    }

private:
    using order_table = std::map<size_t, axis_order>;

    static size_t claim(order_table& orders, size_t port, const axis_order& order, std::string_view what,
                        size_t count) {
        if (port >= count) refuse("a Tensor has the {0} port-index {1}, but the node has {2} {0}s", what, port, count);
        if (orders.try_emplace(port, order).first->second != order) refuse("{} {} has two formats", what, port);
        return port;
    }

    /// A tensor attribute or an input of this name; else "weights" and "biases" are the inputs that no Tensor takes.
    size_t find_weights(const std::string& name) {
        const auto held = source_.attributes.find(name);
        if (held != source_.attributes.end() && held->second.tensor_layout && held->second.problem.empty()) {
            taken_.insert(name);
            inputs_.push_back(context_.add_constant(source_.name + "/" + name,
                                                    {*held->second.tensor_layout, std::get<blob>(held->second.value)}));
            return inputs_.size() - 1;
        }
        const auto named = std::find(inputs_.begin(), inputs_.end(), name);
        if (named != inputs_.end()) return static_cast<size_t>(named - inputs_.begin());
        const bool is_alone = std::count_if(layer_.buffers.begin(), layer_.buffers.end(),
                                            [](const auto& item) { return item.kind == role::weights; }) == 1;
        if (spare_inputs_.size() == 1 && is_alone) return spare_inputs_[0];
        if (name == "weights" && !spare_inputs_.empty()) return spare_inputs_[0];
        if (name == "biases" && spare_inputs_.size() > 1) return spare_inputs_[1];
        refuse("the Data \"{}\" is no tensor attribute or input of the node; its inputs are: {}", name,
               core::quoted_list(source_.inputs));
    }

    kernel_argument argument(const custom_layer::buffer& buffer) {
        if (buffer.kind == role::input) return arg::input(buffer.port);
        if (buffer.kind == role::weights)
            return arg::input(input_orders_.try_emplace(find_weights(buffer.text)).first->first);
        if (buffer.kind == role::internal) {
            const data_type type = inputs_.empty() ? data_type::unset : context_.facts_of(inputs_[0]).type;
            const size_t element = type != data_type::unset ? size_of(type) : sizeof(int64_t);
            return arg::scratch_bytes(fmt::format("({}) * {}", internal_size(buffer.text), element));
        }
        // Older files number a lone output after the inputs.
        const bool is_lone = std::count_if(layer_.buffers.begin(), layer_.buffers.end(),
                                           [](const auto& item) { return item.kind == role::output; }) == 1;
        const size_t port = is_lone && source_.outputs.size() == 1 ? 0 : buffer.port;
        // A model may leave out outputs at the end that the kernel still writes.
        return arg::output(claim(output_orders_, port, buffer.order, "output", layer_.buffers.size()));
    }

    void set_layouts() {
        for (size_t i = 0; i < inputs_.size(); ++i) {
            kernel_.input_layouts.push_back(
                layout::unshaped(data_type::unset, input_orders_.contains(i) ? input_orders_.at(i) : axis_order()));
        }
        std::vector<layout> outputs;
        for (const auto& [port, order] : output_orders_) {
            if (port != outputs.size()) refuse("no Tensor has the output port-index {}", outputs.size());
            outputs.push_back(layout::unshaped(data_type::unset, order));
        }
        kernel_.set_output_layouts(outputs);
        context_.complete_outputs(kernel_, source_, inputs_);
    }

    void set_work_sizes() {
        const std::array<std::string, 4> sizes = sizes_for_formulas(layer_, kernel_.output_layout);
        for (const std::string& formula : layer_.global) kernel_.gws.push_back(work_size(formula, sizes));
        for (const std::string& formula : layer_.local) kernel_.lws.push_back(work_size(formula, sizes));
        const std::optional<size_t> rank = layer_.size_source && *layer_.size_source < inputs_.size()
                                               ? context_.facts_of(inputs_[*layer_.size_source]).rank
                                               : kernel_.output_layout.rank();
        if (rank > sizes.size() && !layer_.global.empty())
            context_.notice(source_, fmt::format("its WorkSizes see only four of the tensor's {} axes", *rank));
    }

    define define_for(const custom_layer::macro& macro) {
        taken_.insert(macro.attribute);
        const std::optional<attribute> given = attribute_of(source_, macro.attribute);
        std::string value = given ? as_source(*given, macro.attribute) : macro.default_value;
        if (!macro.array_type.empty()) value = fmt::format("({}) {{{}}}", macro.array_type, value);
        return {macro.name, std::string(core::trimmed(macro.lead + " " + value))};
    }

    const custom_layer& layer_;
    const node& source_;
    binding_context& context_;
    custom_gpu_primitive kernel_;
    std::vector<std::string> inputs_;
    order_table input_orders_;
    order_table output_orders_;
    std::vector<size_t> spare_inputs_;
    std::set<std::string> taken_;
};

} // namespace

expr work_size(const std::string& formula, const std::array<std::string, 4>& sizes) {
    if (core::trimmed(formula).empty()) refuse("a formula is empty");
    return rewrite_formula(formula, [&](const std::string& name, std::string_view& /*rest*/) {
        const size_t axis = std::string_view("bfyx").find(core::lower_case(name));
        if (name.size() != 1 || axis == std::string_view::npos)
            refuse("the formula \"{}\" has \"{}\"; its variables are B, F, Y and X", formula, name);
        return sizes.at(axis);
    });
}

std::string internal_size(const std::string& formula) {
    return rewrite_formula(formula, [&](const std::string& name, std::string_view& rest) {
        rest = core::trimmed(rest);
        const size_t end = rest.find(']');
        const std::string_view axis =
            rest.starts_with('[') && end != rest.npos ? core::trimmed(rest.substr(1, end - 1)) : "";
        if (name != "INPUT0_DIMS" || !core::is_whole_number(axis) || axis.size() != 1)
            refuse("the size \"{}\" has \"{}\"; it takes integers and INPUT0_DIMS[i]", formula, name);
        rest.remove_prefix(end + 1);
        return size_or_one(0, axis.front() - '0');
    });
}

translation translate_custom_layer(const custom_layer& layer, const node& source, binding_context& context) {
    return layer_translator(layer, source, context).run();
}

} // namespace clgraft::formats::onnx
