#include "kernel_file.hpp"

#include "console.hpp"
#include "kernel_flags.hpp"

#include <clgraft/signature.hpp>

#include <filesystem>
#include <set>

namespace cli {
namespace {

using namespace clgraft;
namespace fs = std::filesystem;
using kind = kernel_parameter::kind_type;
using name_list = std::vector<std::string>;

/// "float4" is f32, four wide. The type is unset if tensors have none like it.
std::pair<data_type, int64_t> element_of(const kernel_parameter& pointer) {
    const std::map<std::string, data_type> types{
        {"float", data_type::f32}, {"half", data_type::f16}, {"char", data_type::i8},     {"uchar", data_type::u8},
        {"int", data_type::i32},   {"long", data_type::i64}, {"bool", data_type::boolean}};
    const std::string& type = pointer.underlying_type;
    const size_t end = type.find_last_not_of("0123456789") + 1;
    const auto found = types.find(type.substr(0, end));
    if (found == types.end()) return {data_type::unset, 1};
    return {found->second, end < type.size() ? std::stol(type.substr(end)) : 1};
}

bool element_is_unsigned(const kernel_parameter& pointer) {
    return pointer.underlying_type.starts_with('u') && pointer.underlying_type != "union";
}

/// The parameter that CLGRAFT_FAULTS declares.
bool is_fault(const kernel_parameter& parameter) { return parameter.name == "clgraft_fault"; }

bool is_buffer(const kernel_parameter& parameter) {
    return (parameter.kind == kind::global_pointer && !is_fault(parameter)) ||
           parameter.kind == kind::constant_pointer || parameter.kind == kind::hooked_output;
}

std::string describe(const kernel_parameter& parameter) {
    if (parameter.kind == kind::hooked_output) return "CLGRAFT_OUTPUT";
    if (is_fault(parameter)) return "CLGRAFT_FAULTS";
    const bool is_pointer = is_buffer(parameter) || parameter.kind == kind::local_pointer;
    return fmt::format("{}{}{}{} {}", parameter.kind == kind::local_pointer ? "local " : "",
                       parameter.is_read_only ? "const " : "", parameter.type, is_pointer ? "*" : "", parameter.name);
}

/// Makes the one node of a lone kernel. Whatever is missing is asked for at once, by the flags that give it.
class binder {
public:
    binder(const engine& owner, const options& given)
        : engine_(owner), given_(given), scalars_("--arg", given.kernel.scalars),
          shapes_("--shape", given.kernel.shapes), bytes_("--bytes", given.kernel.bytes),
          fills_("--fill", given.kernel.fills), partial_("--partial", given.kernel.partial, false),
          reinterpreted_("--reinterpret", given.kernel.reinterpreted, false) {
        node_.kernel_files = {given.model};
        node_.build_options = given.kernel.build_options;
        for (const std::string& item : given.kernel.tunables) {
            const auto parts = split_assignment(item);
            if (!parts) refuse("--tunable {}: expected NAME=VALUES, as in TILE=4,8,16", item);
            node_.tunables.push_back({parts->first, parse_sizes(parts->second, {}).values()});
        }
        for (const std::string& item : given.kernel.defines) {
            const size_t equals = item.find('=');
            node_.defines.push_back(
                {item.substr(0, equals), equals != std::string::npos ? item.substr(equals + 1) : "1"});
        }
    }

    kernel_model bind() {
        guess_inputs();
        read_signature();
        const std::vector<layout> first_guess = input_layouts_;
        choose_inputs();
        input_names_ = node_.input;
        // The parameters' types may come from layout defines, which count the inputs in the order of the parameters.
        if (input_layouts_ != first_guess) read_signature();
        for (const kernel_parameter& parameter : signature_.parameters)
            node_.kernel_arguments.push_back(bind_parameter(parameter));
        refuse_leftovers();
        if (outputs_.empty()) {
            refuse("{} has no output: a kernel writes through a global pointer that is neither const nor given by "
                   "--input, and leaves its inputs as they are",
                   heading());
        }
        choose_work_sizes();
        if (!missing_.empty()) refuse("{} needs:\n  {}", heading(), fmt::join(missing_, "\n  "));
        node_.set_output_layouts(output_layouts_);
        return {make_topology(node_), guesses_, saved_text(given_.kernel.saved_topology)};
    }

private:
    std::string heading() const {
        name_list parameters;
        for (const kernel_parameter& parameter : signature_.parameters) parameters.push_back(describe(parameter));
        return fmt::format("{}({})", signature_.entry_point, fmt::join(parameters, ", "));
    }

    /// Until the signature is known, the inputs are in the order of the flags, and every shape may be one's.
    void guess_inputs() {
        for (const std::string& item : given_.inputs) {
            const auto [name, file] = split_assignment(item).value_or(std::pair("", item));
            if (name.empty() && given_.inputs.size() > 1) refuse("--input {}: expected NAME=FILE.npy", item);
            input_names_.push_back(name);
            input_layouts_.push_back(load_npy(file).layout);
            if (!files_.emplace(name, input_layouts_.back()).second) refuse("--input names \"{}\" twice", name);
        }
        for (const std::string& item : given_.kernel.shapes) {
            const auto [name, text] = split_assignment(item).value();
            if (text.find('(') != std::string::npos) continue;
            const layout shape = parse_shape(text, input_names_);
            const auto is_number = [](const expr& size) { return size.is_number(); };
            if (shape.source != shape_source::given || !std::all_of(shape.shape.begin(), shape.shape.end(), is_number))
                continue;
            input_names_.push_back(name);
            input_layouts_.push_back(shape);
            if (shape.data_type == data_type::unset) input_layouts_.back().data_type = data_type::f32;
        }
    }

    /// The expressions that the source can see, through tunables and layout defines.
    void set_expressions(custom_gpu_primitive& kernel, const name_list& inputs) const {
        kernel.gws = parse_sizes(given_.kernel.gws, inputs);
        kernel.lws = parse_sizes(given_.kernel.lws, inputs);
        for (const std::string& item : given_.kernel.constraints)
            kernel.constraints.push_back(to_string(parse_expression(item, inputs)));
    }

    void read_signature() {
        custom_gpu_primitive probe = node_;
        probe.input_layouts = input_layouts_;
        probe.output_layout = layout::like(0);
        set_expressions(probe, input_names_);
        const std::vector<kernel_signature> kernels = read_signatures(engine_, probe);
        name_list names;
        for (const kernel_signature& item : kernels) names.push_back(item.entry_point);
        if (names.empty()) refuse("{} has no kernel", given_.model);
        const std::string& wanted = given_.kernel.entry_point;
        const auto found =
            wanted.empty() && names.size() == 1 ? names.begin() : std::find(names.begin(), names.end(), wanted);
        if (found == names.end())
            refuse("--entry must name one of the kernels in {}: {}", given_.model, fmt::join(names, ", "));
        signature_ = kernels[static_cast<size_t>(found - names.begin())];
        node_.kernel_entry_point = *found;
        for (kernel_parameter& parameter : signature_.parameters) {
            if (parameter.kind == kind::hooked_output) parameter.name = "output";
        }
    }

    /// A buffer is an input if it has a file, or if the kernel cannot write to it.
    void choose_inputs() {
        const auto is_read_only = [](const kernel_parameter& item) { return is_buffer(item) && item.is_read_only; };
        const auto& parameters = signature_.parameters;
        if (files_.contains("") && std::count_if(parameters.begin(), parameters.end(), is_read_only) != 1)
            refuse("--input {}: expected NAME=FILE.npy, with a parameter of {}", given_.inputs.front(), heading());
        input_layouts_.clear();
        for (const kernel_parameter& parameter : parameters) {
            if (!is_buffer(parameter)) continue;
            const auto file = files_.extract(is_read_only(parameter) && files_.contains("") ? "" : parameter.name);
            if (!file && !parameter.is_read_only) {
                writable_ += bytes_.has(parameter.name) ? 0 : 1;
                continue;
            }
            node_.input.push_back(parameter.name);
            input_layouts_.push_back(file ? file.mapped() : generated_input(parameter));
            if (file && parameter.underlying_type == "void" && !reinterpreted_.has(parameter.name)) {
                notice(fmt::format("\"{}\" gets {} values, unchecked, since its type does not tell what it takes",
                                   describe(parameter), to_string(file.mapped().data_type)));
            }
        }
        if (!files_.empty())
            refuse("--input names \"{}\", which is not a buffer of {}", files_.begin()->first, heading());
    }

    layout generated_input(const kernel_parameter& parameter) {
        if (const auto shape = shapes_.take(parameter.name)) return typed(parse_shape(*shape, {}), parameter);
        missing_.push_back(fmt::format(
            "--input {0}=FILE.npy, or for random values in bench, plan and tune, --shape {0}=SIZES", parameter.name));
        return {data_type::f32, {1}};
    }

    layout typed(layout described, const kernel_parameter& parameter) {
        if (described.data_type == data_type::unset) described.data_type = element_of(parameter).first;
        if (described.data_type == data_type::unset) {
            missing_.push_back(fmt::format(
                "--shape {0}=TYPE:SIZES, as in f32:4,3{1}: the parameter does not tell the type", parameter.name,
                element_is_unsigned(parameter) ? ", with --reinterpret " + parameter.name : ""));
        }
        return described;
    }

    kernel_argument bind_parameter(const kernel_parameter& parameter) {
        if (parameter.kind == kind::value) return bind_scalar(parameter);
        if (is_fault(parameter)) return arg::fault("the kernel reported a fault, with the value {}");
        if (parameter.kind != kind::local_pointer && !is_buffer(parameter))
            refuse("clgraft passes only buffers and scalars, not \"{}\"", describe(parameter));
        const auto input = std::find(node_.input.begin(), node_.input.end(), parameter.name);
        if (parameter.kind == kind::local_pointer || (input == node_.input.end() && bytes_.has(parameter.name))) {
            const auto bytes = bytes_.take(parameter.name);
            if (!bytes) missing_.push_back(fmt::format("--bytes {}=SIZE, for each work-group", parameter.name));
            const expr size = parse_expression(bytes.value_or("0"), node_.input);
            return parameter.kind == kind::local_pointer ? arg::local_bytes(size) : arg::scratch_bytes(size);
        }
        const kernel_argument tensor = input != node_.input.end()
                                           ? arg::input(static_cast<size_t>(input - node_.input.begin()))
                                           : bind_output(parameter);
        return reinterpreted_.take(parameter.name) ? tensor.reinterpreted() : tensor;
    }

    kernel_argument bind_scalar(const kernel_parameter& parameter) {
        const std::map<std::string, argument_kind> kinds{{"float", argument_kind::f32},
                                                         {"int", argument_kind::i32},
                                                         {"uint", argument_kind::u32},
                                                         {"long", argument_kind::i64},
                                                         {"ulong", argument_kind::u64}};
        const std::string& name = parameter.name;
        std::string text = scalars_.take(name).value_or("");
        std::optional<argument_kind> chosen;
        for (const auto& [type, candidate] : kinds) {
            if (type == (parameter.underlying_type == "enum" ? "int" : parameter.underlying_type) && !chosen)
                chosen = candidate;
            if (!text.starts_with(to_string(candidate) + ':')) continue;
            text.erase(0, text.find(':') + 1);
            chosen = candidate;
        }
        if (!chosen) {
            missing_.push_back(fmt::format("--arg {}=TYPE:VALUE, where {} must stand for f32, i32, u32, i64 or u64",
                                           name, parameter.type));
        } else if (text.empty()) {
            const std::string example =
                chosen == argument_kind::f32 || node_.input.empty()
                    ? ""
                    : fmt::format(", such as 3, 'count({0})' or 'dim({0},-1)'", node_.input.front());
            missing_.push_back(fmt::format("--arg {}=VALUE{}", name, example));
        } else if (chosen != argument_kind::f32) {
            return kernel_argument{*chosen, 0, parse_expression(text, node_.input)}.named(name);
        } else if (const auto real = parse_real(text)) {
            return arg::f32(*real).named(name);
        } else {
            refuse("--arg {}: expected a number, got \"{}\"", name, text);
        }
        return {};
    }

    /// The file that --expect gives for this output.
    std::optional<std::string> reference_of(const std::string& name) const {
        for (const std::string& item : given_.expected) {
            const auto parts = split_assignment(item);
            if (parts ? parts->first == name : writable_ == 1) return parts ? parts->second : item;
        }
        return std::nullopt;
    }

    layout output_shape(const std::string& name) {
        if (const auto shape = shapes_.take(name)) return parse_shape(*shape, node_.input);
        if (const auto file = reference_of(name)) {
            const expr_list shape = load_npy(*file, data_type::f32).layout.shape;
            // The node is then the same as without --expect, and keeps its tuning results.
            if (!input_layouts_.empty() && shape == input_layouts_.front().shape) return layout::like(0);
            return {data_type::unset, shape};
        }
        const auto is_like_first = [&](const layout& input) { return input.shape == input_layouts_.front().shape; };
        if (writable_ > 1) {
            // It could as well be an input that lacks its const.
            missing_.push_back(fmt::format("--shape {0}=SIZES or --shape {0}=INPUT if it is an output, --input "
                                           "{0}=FILE.npy if it is an input, or --bytes {0}=SIZE for scratch",
                                           name));
        } else if (input_layouts_.empty() || fills_.has(name) || partial_.has(name) ||
                   !std::all_of(input_layouts_.begin(), input_layouts_.end(), is_like_first)) {
            missing_.push_back(fmt::format("--shape {0}=SIZES, as in 4,3, or --shape {0}=INPUT", name));
        } else {
            guesses_.push_back(fmt::format("--shape {}={}", name, node_.input.front()));
        }
        return layout::like(0);
    }

    /// Unset unless the inputs have exactly one.
    data_type floating_input_type() const {
        std::set<data_type> types;
        for (const layout& input : input_layouts_) {
            if (is_floating(input.data_type)) types.insert(input.data_type);
        }
        return types.size() == 1 ? *types.begin() : data_type::unset;
    }

    kernel_argument bind_output(const kernel_parameter& parameter) {
        const std::string& name = parameter.name;
        kernel_argument argument = arg::output(outputs_.size());
        layout described = output_shape(name);
        if (parameter.kind == kind::hooked_output) {
            if (!outputs_.empty()) refuse("CLGRAFT_OUTPUT must come before the kernel's other outputs");
            node_.store_hook = true;
            if (described.data_type == data_type::unset) described.data_type = floating_input_type();
        }
        outputs_.push_back(parameter);
        output_layouts_.push_back(typed(described, parameter));
        if (const auto fill = fills_.take(name)) {
            const auto real = is_floating(output_layouts_.back().data_type) ? parse_real(*fill) : std::nullopt;
            argument = real ? argument.filled(*real) : argument.filled(parse_expression(*fill, node_.input));
        }
        argument.partial = partial_.take(name).has_value();
        allows_gaps_ = allows_gaps_ || argument.partial || argument.fill != fill_kind::none;
        return argument;
    }

    void refuse_leftovers() const {
        scalars_.refuse_leftovers("a scalar of " + heading());
        shapes_.refuse_leftovers("an output, or an input without a file, of " + heading());
        bytes_.refuse_leftovers("a local or scratch buffer of " + heading());
        fills_.refuse_leftovers("an output of " + heading());
        partial_.refuse_leftovers("an output of " + heading());
        reinterpreted_.refuse_leftovers("an input or output of " + heading());
    }

    size_t rank_of(const layout& output) const {
        return output.source == shape_source::like_input ? input_layouts_.at(output.like_input).rank() : output.rank();
    }

    /// Too many work-items show as stray writes and too few as unwritten elements, but only in one dimension, and only
    /// where the kernel must write every element. Nothing shows a wrong local size.
    void choose_work_sizes() {
        set_expressions(node_, node_.input);
        if (node_.lws.empty() && signature_.uses_groups && signature_.required_local_size[0] == 0)
            missing_.emplace_back("--lws SIZES: it works in groups, so its results may depend on their size");
        if (!node_.gws.empty()) return;
        const int64_t width = element_of(outputs_.front()).second;
        if (signature_.uses_higher_dimensions) {
            missing_.emplace_back("--gws SIZES, with dimension 0 first, as in 640,480: it uses several dimensions");
        } else if (!signature_.uses_global_id || signature_.uses_groups || allows_gaps_ || width == 3 ||
                   !node_.tunables.empty()) {
            missing_.emplace_back("--gws SIZE: it may not have one work-item for each element of its output");
        } else if (missing_.empty()) {
            const layout& output = output_layouts_.front();
            std::string count =
                output.source == shape_source::like_input ? fmt::format("count({})", output.like_input) : "1";
            for (const expr& size : output.shape) count += " * (" + to_string(size) + ")";
            if (width != 1) node_.gws = {fmt::format("{} / {}", count, width)};
            guesses_.push_back(fmt::format("--gws (a work-item for each {} of {})",
                                           width == 1 ? "element" : outputs_.front().type, outputs_.front().name));
        }
    }

    /// The outputs get their names from reshapes that change nothing and launch nothing.
    topology make_topology(custom_gpu_primitive kernel) const {
        kernel.id = signature_.entry_point;
        const auto is_taken = [&](const kernel_parameter& item) { return item.name == kernel.id; };
        if (std::any_of(signature_.parameters.begin(), signature_.parameters.end(), is_taken)) kernel.id += "()";
        topology graph;
        for (size_t i = 0; i < kernel.input.size(); ++i) graph.add(input_layout(kernel.input[i], input_layouts_[i]));
        graph.add(kernel);
        for (size_t i = 0; i < outputs_.size(); ++i) {
            reshape named(outputs_[i].name, {i == 0 ? kernel.id : fmt::format("{}:{}", kernel.id, i)});
            for (size_t axis = 0; axis < rank_of(output_layouts_[i]); ++axis)
                named.shape.emplace_back(fmt::format("dim(0, {})", axis));
            graph.add(named);
        }
        return graph;
    }

    std::string saved_text(const fs::path& path) const {
        if (path.empty()) return {};
        custom_gpu_primitive kernel = node_;
        kernel.kernel_files = {fs::proximate(given_.model, fs::absolute(path).parent_path())};
        return make_topology(kernel).to_json();
    }

    const engine& engine_;
    const options& given_;
    assignments scalars_;
    assignments shapes_;
    assignments bytes_;
    assignments fills_;
    assignments partial_;
    assignments reinterpreted_;
    /// What each --input holds, until a parameter takes it. The name may be empty.
    std::map<std::string, layout> files_;

    kernel_signature signature_;
    custom_gpu_primitive node_;
    name_list input_names_;
    std::vector<layout> input_layouts_;
    /// How many parameters could be outputs.
    size_t writable_ = 0;
    std::vector<kernel_parameter> outputs_;
    std::vector<layout> output_layouts_;
    /// Some output is filled or partial.
    bool allows_gaps_ = false;
    name_list missing_;
    name_list guesses_;
};

} // namespace

bool is_kernel_file(const std::string& path) {
    std::string extension = fs::path(path).extension();
    for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return extension == ".cl" || extension == ".ocl" || extension == ".cu";
}

kernel_model load_kernel_file(const engine& engine, const options& given) {
    if (given.model.ends_with(".cu") || engine.device().backend == backend::cuda) {
        throw error(status::unsupported,
                    "CUDA does not tell the names of a kernel's parameters, so a lone kernel must be "
                    "OpenCL C, on an OpenCL device; a CUDA kernel needs a topology file");
    }
    return binder(engine, given).bind();
}

} // namespace cli
