#include "openvino/custom_layer.hpp"

#include "ir/errors.hpp"
#include "ir/text.hpp"
#include "onnx/standard_operators.hpp"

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

/// Whether C would take the text for two things, as it does with "1,5" and "(1,5)", but not with "fmax(1,5)".
bool has_two_parts(std::string_view text) {
    std::vector<bool> is_list{false};
    char last = ' ';
    for (const char c : text) {
        if (c == '(' || c == '{') is_list.push_back(c == '{' || last == ')' || core::is_word_character(last));
        if ((c == ')' || c == '}') && is_list.size() > 1) is_list.pop_back();
        if (c == ';' || (c == ',' && !is_list.back())) return true;
        if (!core::is_space(c)) last = c;
    }
    return false;
}

class layer_translator {
public:
    layer_translator(const custom_layer& layer, const node& source, binding_context& context)
        : layer_(layer), source_(source), context_(context), made_{layer.kernel, source.inputs},
          kernel_(std::get<custom_gpu_primitive>(made_.described)), inputs_(made_.inputs),
          taken_(layer.ignored_attributes), inputs_without_buffer_(layer.ignored_inputs) {}

    translation run() {
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (!inputs_[i].empty()) continue;
            // Another tensor holds its place, so that the later ones keep their numbers.
            inputs_[i] = inputs_.back();
            inputs_without_buffer_.insert(i);
        }
        for (const custom_layer::macro& macro : layer_.macros) kernel_.defines.push_back(define_for(macro));
        for (const custom_layer::buffer& buffer : layer_.buffers) {
            if (buffer.kind != role::input) continue;
            if (source_.inputs[claim(input_orders_, buffer.port, buffer.order, "input", inputs_.size())].empty())
                refuse("a Tensor takes input {}, which the node leaves out", buffer.port);
        }
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (!input_orders_.contains(i) && !inputs_without_buffer_.contains(i)) spare_inputs_.push_back(i);
        }
        for (const custom_layer::buffer& buffer : layer_.buffers) kernel_.kernel_arguments.push_back(argument(buffer));
        check_nothing_is_dropped();
        set_layouts();
        set_work_sizes();
        return std::move(made_);
    }

private:
    using order_table = std::map<size_t, axis_order>;

    static size_t claim(order_table& orders, size_t port, const axis_order& order, std::string_view what,
                        size_t count) {
        if (port >= count) refuse("a Tensor has the {0} port-index {1}, but the node has {2} {0}s", what, port, count);
        if (orders.try_emplace(port, order).first->second != order) refuse("{} {} has two formats", what, port);
        return port;
    }

    /// A published operator means what its attributes and inputs say. Any other means what its layer makes of them,
    /// unless a Define that found no attribute suggests that it names one wrongly.
    void check_nothing_is_dropped() const {
        const std::string& domain = source_.domain;
        const bool is_standard = domain.empty() || domain.starts_with("ai.onnx") || domain == "com.microsoft";
        std::vector<std::string> left = attributes_left(source_, taken_);
        // The Define's default would take the place of ONNX's.
        for (const auto& [name, value] : omitted_defaults(source_)) {
            if (!not_found_.empty() && !taken_.contains(name) && std::holds_alternative<double>(value))
                left.push_back(name);
        }
        if (!left.empty()) {
            const std::string dropped = "its custom layer has no Define for the attributes " + core::quoted_list(left);
            if (is_standard || !not_found_.empty()) {
                refuse(R"({0}{1}. Take each with <Define name="MACRO" param="{2}"/> in <Kernel>, or add )"
                       R"(<Ignore param="{2}"/> to the layer if it makes no difference)",
                       dropped, not_found_.empty() ? "" : ", and the node lacks " + core::quoted_list(not_found_),
                       left.front());
            }
            context_.notice(source_, dropped);
        }
        for (size_t i = 0; i < inputs_.size(); ++i) {
            if (input_orders_.contains(i) || inputs_without_buffer_.contains(i)) continue;
            const std::string dropped = fmt::format("its custom layer does not read input {}, \"{}\"", i, inputs_[i]);
            if (is_standard) {
                refuse(R"({0}. Take it with a <Tensor>, or a constant with <Define name="MACRO" port-index="{1}"/>; )"
                       R"(or add <Ignore port-index="{1}"/> to the layer if it makes no difference)",
                       dropped, i);
            }
            if (layer_.size_source != i) context_.notice(source_, dropped);
        }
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
        return arg::output(claim(output_orders_, port, buffer.order, "output", layer_.buffers.size())).filled(0);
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
        context_.complete_outputs(made_, source_);
    }

    void set_work_sizes() {
        const std::array<std::string, 4> sizes = sizes_for_formulas(layer_, kernel_.output_layout);
        for (const std::string& formula : layer_.global) kernel_.gws.push_back(work_size(formula, sizes));
        for (const std::string& formula : layer_.local) kernel_.lws.push_back(work_size(formula, sizes));
        const layout& output = kernel_.output_layout;
        const size_t seen = layer_.size_source.value_or(output.like_input);
        const bool is_of_input =
            (layer_.size_source || output.source == shape_source::like_input) && seen < inputs_.size();
        const std::optional<size_t> rank = is_of_input ? context_.facts_of(inputs_[seen]).rank : output.rank();
        if (rank <= sizes.size() || layer_.global.empty() || kernel_.has_guess()) return;
        kernel_.mark_guessed(0, fmt::format("the layer's WorkSizes see only four of the tensor's {} axes; a binding in "
                                            "JSON can give any gws",
                                            rank.value_or(0)));
    }

    std::optional<attribute> value_for(const custom_layer::macro& macro) {
        if (macro.port) {
            if (*macro.port >= inputs_.size() || source_.inputs[*macro.port].empty()) return {};
            inputs_without_buffer_.insert(*macro.port);
            const std::string& name = inputs_[*macro.port];
            if (const tensor* held = context_.constant(name)) return as_list(*held, name);
            refuse("the Define \"{}\" takes input {}, but \"{}\" is no constant; take it with a <Tensor>", macro.name,
                   *macro.port, name);
        }
        if (macro.attribute.empty()) return {};
        taken_.insert(macro.attribute);
        std::optional<attribute> given = attribute_or_default(source_, macro.attribute);
        if (!given) not_found_.push_back(macro.attribute);
        return given;
    }

    define define_for(const custom_layer::macro& macro) {
        const std::optional<attribute> given = value_for(macro);
        std::string value = given ? as_source(*given, macro.attribute) : macro.default_value;
        if (macro.type == "int[]" || macro.type == "float[]") value = fmt::format("({}) {{{}}}", macro.type, value);
        value = core::trimmed(macro.lead + " " + value);
        if (!macro.type.empty() && !macro.type.ends_with(']') && has_two_parts(value)) {
            refuse("the Define \"{}\" is one {}, but its value is \"{}\". A number has a decimal point and no commas, "
                   "and a list needs the type int[] or float[]",
                   macro.name, macro.type, value);
        }
        return {macro.name, value};
    }

    const custom_layer& layer_;
    const node& source_;
    binding_context& context_;
    translation made_;
    custom_gpu_primitive& kernel_;
    std::vector<std::string>& inputs_;
    order_table input_orders_;
    order_table output_orders_;
    std::vector<size_t> spare_inputs_;
    std::set<std::string> taken_;
    /// Those that are ignored, or that a Define takes.
    std::set<size_t> inputs_without_buffer_;
    /// The attributes that Defines name and the node lacks.
    std::vector<std::string> not_found_;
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
