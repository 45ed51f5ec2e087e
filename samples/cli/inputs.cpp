#include "inputs.hpp"

#include "steps.hpp"

#include "console.hpp"
#include "flag_values.hpp"

#include <random>
#include <regex>
#include <set>

namespace cli {
namespace {

using namespace clgraft;
using dimension_sizes = std::map<std::string, int64_t>;

std::optional<std::string> dimension_name(const expr& size) {
    static const std::regex name(R"(\s*([A-Za-z_]\w*)\s*)");
    std::smatch found;
    return std::regex_match(size.text(), found, name) ? std::optional(found.str(1)) : std::nullopt;
}

std::set<std::string> dimension_names(const std::vector<input_info>& declared) {
    std::set<std::string> names;
    for (const input_info& input : declared) {
        for (const expr& size : input.layout.shape) {
            if (const auto name = dimension_name(size)) names.insert(*name);
        }
    }
    return names;
}

memory load_input(const engine& engine, const input_info& input, const std::string& file, dimension_sizes& sizes) {
    host_array array = load_npy(file);
    // NumPy itself cannot save bf16.
    if (input.layout.data_type == data_type::bf16 && array.layout.data_type == data_type::f32)
        array = load_npy(file, data_type::bf16);
    if (array.layout.data_type != input.layout.data_type || array.layout.rank() != input.layout.rank()) {
        refuse("expected {}, but {} holds {}", to_string(input.layout), file, to_string(array.layout));
    }
    for (size_t axis = 0; axis < input.layout.rank(); ++axis) {
        const expr& declared = input.layout.shape[axis];
        if (const auto name = dimension_name(declared)) sizes.emplace(*name, array.layout.shape[axis].value());
    }
    memory result = memory::allocate(
        engine, {array.layout.data_type, array.layout.shape, input.layout.order, input.layout.padding});
    result.write_bytes(array.values.data(), array.values.size());
    return result;
}

template <class Element>
void fill_randomly(const memory& target, std::mt19937& random) {
    std::uniform_real_distribution<float> values(-1, 1);
    const layout described = target.get_layout();
    // Where it can be done in place, a large input is not held twice.
    if (described.is_dense()) {
        for (Element& element : target.pointer<Element>()) element = Element(values(random));
        return;
    }
    std::vector<Element> elements(static_cast<size_t>(described.count()));
    for (Element& element : elements) element = Element(values(random));
    target.write(elements);
}

memory allocate_input(const engine& engine, layout described, const dimension_sizes& sizes) {
    for (expr& size : described.shape) size = evaluate_expression(size, sizes);
    return memory::allocate(engine, described);
}

/// Adds the dimensions that no file has given a size.
void complete_dimensions(dimension_sizes& sizes, const std::vector<std::string>& assignments,
                         const std::vector<input_info>& declared, bool starts_sequence) {
    const std::set<std::string> names = dimension_names(declared);
    for (const std::string& assignment : assignments) {
        const auto [name, size] = split_number<int64_t>(assignment, "--dim NAME=SIZE");
        if (!names.contains(name))
            refuse("--dim: no input has a dimension named \"{}\"; the names are [{}]", name, fmt::join(names, ", "));
        if (sizes.emplace(name, size).first->second != size)
            refuse("--dim {}, but {} is already {}", assignment, name, sizes[name]);
    }
    // With no past, the mask is as long as the tokens.
    const auto length_of = [&](const char* name) {
        const auto found = std::ranges::find(declared, name, &input_info::name);
        return found != declared.end() && found->layout.rank() == 2
                   ? dimension_name(found->layout.shape[1]).value_or("")
                   : "";
    };
    if (starts_sequence && sizes.contains(length_of("input_ids")) && !length_of("attention_mask").empty())
        sizes.emplace(length_of("attention_mask"), sizes.at(length_of("input_ids")));
    for (const std::string& name : names) {
        if (sizes.emplace(name, 1).second) notice(fmt::format("taking {0} = 1; --dim {0}=SIZE sets it", name));
    }
}

} // namespace

std::map<std::string, memory> make_inputs(const engine& engine, const program& compiled, const options& given,
                                          bool generate) {
    std::vector<input_info> declared = compiled.inputs();
    std::vector<std::string> names;
    for (const carried_info& item : compiled.carried()) names.push_back(item.input.name);
    for (const input_info& input : declared) names.push_back(input.name);
    const std::map<std::string, std::string> files = assign_files(given.inputs, names, "--input");
    // A carried input that is given no file starts by itself.
    for (const carried_info& item : compiled.carried()) {
        if (files.contains(item.input.name)) declared.push_back(item.input);
    }
    dimension_sizes sizes;
    std::map<std::string, memory> inputs;
    for (const input_info& input : declared) {
        detail::with_node(input.name, [&] {
            if (files.contains(input.name)) {
                inputs.emplace(input.name, load_input(engine, input, files.at(input.name), sizes));
            } else if (!generate) {
                refuse("this input, {}, needs --input {}=FILE.npy", to_string(input.layout), input.name);
            }
        });
    }
    complete_dimensions(sizes, given.dimensions, declared, !given.carried.empty());
    // All are allocated before any is filled, which takes long: a lack of memory then shows at once.
    std::vector<memory> generated;
    for (const input_info& input : declared) {
        if (inputs.contains(input.name)) continue;
        generated.push_back(detail::with_node(input.name, [&] { return allocate_input(engine, input.layout, sizes); }));
        inputs.emplace(input.name, generated.back());
        fill_sequence(input.name, generated.back());
    }
    std::mt19937 random; // Unseeded, so that every benchmark sees the same data.
    for (const memory& input : generated) {
        // Integers stay zero: they are often indices, and zero is always one.
        with_element_type(input.get_layout().data_type, [&](auto zero) {
            if constexpr (!std::is_integral_v<decltype(zero)>) fill_randomly<decltype(zero)>(input, random);
        });
    }
    return inputs;
}

void set_parameters(network& network, const std::vector<std::string>& assignments) {
    for (const std::string& assignment : assignments) {
        const auto [path, value] = split_number<double>(assignment, "--set NODE.NAME=VALUE");
        const size_t dot = path.rfind('.');
        if (dot == std::string::npos) refuse("expected --set NODE.NAME=VALUE, got \"{}\"", assignment);
        const std::string node = path.substr(0, dot);
        const std::string name = path.substr(dot + 1);
        // A double would drop the last digits of a long integer.
        if (std::regex_match(assignment.substr(path.size()), std::regex("=[0-9]+"))) {
            network.set_parameter(node, name, split_number<uint64_t>(assignment, "an integer of 64 bits").second);
        } else if (std::regex_match(assignment.substr(path.size()), std::regex("=-[0-9]+"))) {
            network.set_parameter(node, name, split_number<int64_t>(assignment, "an integer of 64 bits").second);
        } else {
            network.set_parameter(node, name, value);
        }
    }
}

} // namespace cli
