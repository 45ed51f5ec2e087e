#include "onnx/operators/call.hpp"

#include <numeric>

#include "unit_kernel.hpp"

namespace clgraft::primitives::onnx {
namespace {

/// Checks an input that has the role of an attribute.
void check_list(const tensor_layout& described, std::string_view name, bool of_integers) {
    if (of_integers && is_floating(described.data_type))
        refuse("\"{}\" must hold integers, got {}", name, to_string(described));
    if (described.rank() > 1 && described.count() > 1)
        refuse("\"{}\" must be a scalar or a list, got {}", name, to_string(described));
}

/// Its values. An empty one has none to wait for.
template <class T>
std::vector<T> known_elements(const lowering& builder, value_id id, std::string_view name) {
    const tensor_layout described = builder.layout_of(id);
    if (described.count() == 0) return {};
    check_list(described, name, std::is_integral_v<T>);
    if (const constant_ptr known = builder.require_known(id, fmt::format("the input \"{}\"", name)))
        return elements<T>(*known);
    // Values that most operators accept, so that at least the type and the rank of their outputs come out.
    builder.setup().trace->note_guess();
    std::vector<T> guessed(std::min<size_t>(builder.as_rank(described.count()), core::max_listed_count), 1);
    if (name == "axes" || name == "axis" || name == "training_mode") std::iota(guessed.begin(), guessed.end(), 0);
    return guessed;
}

template <class T>
T only(const std::vector<T>& values, std::string_view name) {
    if (values.size() != 1) refuse("\"{}\" must have one element, got {}", name, values.size());
    return values.front();
}

} // namespace

value_list decomposition::ids_of(const std::vector<term>& results) {
    value_list ids;
    for (const term& result : results) ids.push_back(result.id());
    return ids;
}

term call::shaped(std::string_view name, const dim_list& shape) const {
    const term found = named(name);
    if (found.shape() != shape) refuse("\"{}\" must be {}, got {}", name, to_string(shape), to_string(found.shape()));
    return found;
}

std::optional<value_id> call::input(std::string_view name) const {
    const auto place = node_.places.find(name);
    return place != node_.places.end() ? std::optional(inputs[place->second]) : std::nullopt;
}

const attribute& call::find(std::string_view name) const {
    if (const auto given = node_.attributes.find(name); given != node_.attributes.end()) return given->second;
    for (const parameter& item : node_.row->parameters) {
        if (item.name == name && item.what == parameter::role::attribute) return item.fallback;
    }
    refuse("{} needs \"{}\"", node_.row->type, name);
}

int64_t call::integer(std::string_view name) const {
    return input(name) ? only(integer_list(name), name) : get<int64_t>(name);
}

double call::real(std::string_view name) const { return input(name) ? only(real_list(name), name) : get<double>(name); }

integers call::integer_list(std::string_view name) const {
    if (const auto id = input(name)) return known_elements<int64_t>(builder, *id, name);
    return has(name) ? get<integers>(name) : integers();
}

reals call::real_list(std::string_view name) const {
    if (const auto id = input(name)) return known_elements<double>(builder, *id, name);
    return has(name) ? get<reals>(name) : reals();
}

dim_list call::size_list(std::string_view name) const {
    const std::optional<value_id> id = input(name);
    if (!id || builder.constant_of(*id) || layout_of(*id).count() == 0) return integer_list(name);
    check_list(layout_of(*id), name, true);
    if (std::optional<dim_list> listed = builder.listed_elements(*id)) return std::move(*listed);
    if (!builder.only_infers()) return integer_list(name);
    dim_list sizes(std::min<size_t>(builder.as_rank(layout_of(*id).count()), core::max_listed_count));
    for (dim& size : sizes) size = builder.setup().trace->unknown(false);
    return sizes;
}

bool call::flag(std::string_view name) const {
    const int64_t value = integer(name);
    if (value != 0 && value != 1) refuse("\"{}\" is 0 or 1, not {}", name, value);
    return value == 1;
}

const std::string& call::one_of(std::string_view name, std::initializer_list<std::string_view> allowed) const {
    const auto& value = get<std::string>(name);
    if (std::find(allowed.begin(), allowed.end(), value) == allowed.end()) {
        core::fail(status::unsupported, R"("{}" cannot be "{}"; its values are: {})", name, value,
                   core::quoted_list(allowed));
    }
    return value;
}

data_type call::element_type(std::string_view name, data_type otherwise) const {
    const int64_t code = integer(name);
    const data_type found =
        code == 0 ? otherwise
                  : detail::find_data_type([&](const detail::type_row& row) { return row.onnx_code == code; });
    if (found != data_type::unset) return found;
    const auto described = [](const detail::type_row& row) { return fmt::format("{} ({})", row.onnx_code, row.name); };
    core::fail(status::unsupported, "\"{}\" is ONNX's element type {}, which is not supported; the types are: {}", name,
               code, core::quoted_list(std::span(detail::type_rows).subspan(1), described));
}

size_t call::axis(size_t rank) const { return checked_axis(integer("axis"), rank); }

integers call::axes(size_t rank) const {
    const integers given = integer_list("axes");
    integers result;
    for (const int64_t axis : given) {
        const auto place = static_cast<int64_t>(checked_axis(axis, rank));
        if (std::count(result.begin(), result.end(), place) != 0)
            refuse("the axes {} name axis {} twice", to_string(expr_list(given)), place);
        result.push_back(place);
    }
    return result;
}

void call::require_f32_stash() const {
    if (const int64_t code = integer("stash_type"); code != 1)
        core::fail(status::unsupported, "\"stash_type\" must be 1, for f32, not {}", code);
}

} // namespace clgraft::primitives::onnx
