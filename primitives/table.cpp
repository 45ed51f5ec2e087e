#include "table.hpp"

#include "rows.hpp"

namespace clgraft::primitives {
namespace {

std::string default_text(const attribute& value) {
    if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format("`{}`", *integer);
    if (const auto* real = std::get_if<double>(&value)) return fmt::format("`{}`", *real);
    const auto* text = std::get_if<std::string>(&value);
    return text != nullptr && !text->empty() ? fmt::format("`{}`", *text) : "";
}

std::vector<primitive_kind> basic_kinds() {
    return {
        row<input_layout>("An input of the network."),
        row<data>("A constant."),
        row<elementwise>(
            "A scalar function of its inputs, which broadcast as in NumPy. See [elementwise.md](elementwise.md)."),
        row<custom_op>(
            "A host callback that is handed the native queue and buffers. See [custom-ops.md](custom-ops.md)."),
        row<reorder>("A copy with another type, order or padding. Floats become integers by truncating and saturating, "
                     "with zero for NaN. Integers wrap, and any value but zero is true."),
        row<gelu>("GELU of floats. Each form is within 1.5e-6 + 1e-6 |y| of its formula, plus one unit in the last "
                  "place for f16. NaN and +inf stay, and -inf gives zero."),
        row<activation>("A function of one input.", activation_details),
        row<eltwise>(
            "Arithmetic, comparison and logic. The inputs have one type, and broadcast as in NumPy. Integers wrap.",
            eltwise_details),
    };
}

} // namespace

void check_lowered(const lowering& builder, value_id made, const tensor_layout& inferred) {
    const tensor_layout found = builder.layout_of(made);
    if (found.data_type != inferred.data_type || found.shape.samples() != inferred.shape.samples())
        core::fail(status::internal_error, "its kernels give {}, and not the inferred {}", to_string(found),
                   to_string(inferred));
}

std::span<const primitive_kind> all_kinds() {
    static const std::vector<primitive_kind> kinds = [] {
        std::vector<primitive_kind> all;
        for (const auto family : {basic_kinds, linear_kinds, reduction_kinds, movement_kinds, language_kinds}) {
            for (primitive_kind& kind : family()) all.push_back(std::move(kind));
        }
        return all;
    }();
    return kinds;
}

const primitive_kind* find_kind(std::string_view name) {
    const std::span<const primitive_kind> kinds = all_kinds();
    const auto found = std::ranges::find(kinds, name, &primitive_kind::name);
    return found != kinds.end() ? &*found : nullptr;
}

std::string reference_page() {
    std::string page =
        "# Primitives\n\n"
        "`clgraft primitives` prints this page. Every primitive has an `id`, its `inputs` and an optional `device`.\n"
        "An attribute has the same name in C++, C and JSON. [kernels.md](kernels.md) covers `custom_gpu_primitive`.\n";
    for (const primitive_kind& kind : all_kinds()) {
        page += fmt::format("\n## {}\n\n{}\n", kind.name, kind.summary);
        if (!kind.fields.empty()) page += "\n| Attribute | Type | Default | Meaning |\n| --- | --- | --- | --- |\n";
        for (const field& item : kind.fields) {
            page += fmt::format("| `{}` | {} | {} | {} |\n", item.name, attribute_type_name(item.default_value),
                                default_text(item.default_value), item.description);
        }
        if (kind.details != nullptr) page += "\n" + kind.details();
    }
    return page;
}

} // namespace clgraft::primitives
