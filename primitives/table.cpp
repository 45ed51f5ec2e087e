#include "table.hpp"

#include "onnx/operators.hpp"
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
        row<gelu>("GELU of f32 or f16. Each form is within 1.5e-6 + 1e-6 |y| of its formula, plus one unit in the last "
                  "place for f16. NaN and +inf stay, and -inf gives zero."),
        row<activation>("A function of one input.", activation_details),
        row<eltwise>(
            "Arithmetic, comparison and logic. The inputs have one type, and broadcast as in NumPy. Integers wrap.",
            eltwise_details),
    };
}

} // namespace

std::span<const primitive_kind> all_kinds() {
    static const std::vector<primitive_kind> kinds = [] {
        std::vector<primitive_kind> all;
        for (const auto family : {basic_kinds, linear_kinds, reduction_kinds, movement_kinds}) {
            for (primitive_kind& kind : family()) all.push_back(std::move(kind));
        }
        return all;
    }();
    return kinds;
}

const primitive_kind& find_kind(std::string_view name) {
    for (const primitive_kind& kind : all_kinds()) {
        if (kind.name == name) return kind;
    }
    if (const primitive_kind* kind = find_onnx_kind(name)) return *kind;
    refuse("unknown type \"{}\"; the types are: \"custom_gpu_primitive\", {}, and \"onnx.\" with an ONNX operator",
           name, core::quoted_list(all_kinds(), [](const primitive_kind& kind) { return kind.name; }));
}

node make_node(const any_primitive& described) {
    const auto* generic = std::get_if<primitive>(&described);
    node result = core::with_node(std::visit([](const auto& item) { return item.id; }, described), [&] {
        if (generic == nullptr) return make_node(std::get<custom_gpu_primitive>(described));
        const primitive_kind& kind = find_kind(generic->kind);
        node made = kind.make_node(*generic);
        made.own_attributes = kind.own_attributes;
        return made;
    });
    if (result.id.empty()) core::fail(status::attribute_not_set, "a node has no id");
    for (size_t i = 0; i < result.input.size(); ++i) {
        if (result.input[i].empty()) core::with_node(result.id, [&] { refuse("input {} is null", i); });
    }
    return result;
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
