// A kernel's descriptor.
//
// Each `fields(self, field)` here calls field(key, member, C member) for each member, with the C count as well for a
// list. The C form, the JSON form and the handling of paths all follow from these calls, and JSON is written in their
// order. A new member needs a line there and a place at the end of its struct in clgraft.h.
#pragma once

#include <clgraft/kernel_argument.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace clgraft {

/// Names a node. Its outputs are "id", "id:1", "id:2" and so on.
using primitive_id = std::string;

struct define {
    std::string name;
    std::string value = {};
    /// The value is an integer expression, and the kernel sees its result. Each distinct result is compiled.
    bool is_expression = false;

    bool operator==(const define&) const = default;
};

/// An integer that `clgraft tune` may vary. The source sees it as a define; work sizes, arguments, defines and
/// constraints can name it.
struct tunable {
    std::string name;
    /// In order of preference: the default is the first that the constraints allow.
    std::vector<int64_t> values = {};

    bool operator==(const tunable&) const = default;
};

namespace detail {

/// The members that a kernel and its variants have in common. `C` is the C struct of `self`.
template <class C>
void shared_kernel_fields(auto& self, auto&& field) {
    using enum field_role;
    const field_role of_arguments = std::is_same_v<C, clgraft_kernel_variant> ? plain : required;
    field("kernels_code", self.kernels_code, &C::kernels_code, &C::kernels_code_count);
    field({"kernel_files", paths}, self.kernel_files, &C::kernel_files, &C::kernel_file_count);
    field("kernel_entry_point", self.kernel_entry_point, &C::kernel_entry_point);
    field({"kernel_arguments", of_arguments}, self.kernel_arguments, &C::kernel_arguments, &C::kernel_argument_count);
    field("build_options", self.build_options, &C::build_options);
    field("gws", self.gws, &C::gws, &C::gws_count);
    field("lws", self.lws, &C::lws, &C::lws_count);
    field("global_offset", self.global_offset, &C::global_offset, &C::global_offset_count);
    field({"defines", cumulative}, self.defines, &C::defines, &C::define_count);
    field({"tunables", cumulative}, self.tunables, &C::tunables, &C::tunable_count);
    field({"constraints", cumulative}, self.constraints, &C::constraints, &C::constraint_count);
    field("cuda_code", self.cuda_code, &C::cuda_code, &C::cuda_code_count);
    field({"cuda_files", paths}, self.cuda_files, &C::cuda_files, &C::cuda_file_count);
    field("cuda_entry_point", self.cuda_entry_point, &C::cuda_entry_point);
    field("cuda_build_options", self.cuda_build_options, &C::cuda_build_options);
}

} // namespace detail

/// Another way to compute the same outputs. What it leaves empty is as in the general kernel.
struct kernel_variant {
    std::string name;
    /// An expression. The variant is usable where it is not zero, or everywhere if it is empty.
    std::string guard = {};
    /// With either of these two, neither of the general kernel's entry points applies.
    std::string kernel_entry_point = {};
    std::string cuda_entry_point = {};
    /// With any of these four, none of the general kernel's source applies.
    std::vector<std::string> kernels_code = {};
    std::vector<std::string> kernel_files = {};
    std::vector<std::string> cuda_code = {};
    std::vector<std::string> cuda_files = {};
    std::string build_options = {};
    std::string cuda_build_options = {};
    std::vector<kernel_argument> kernel_arguments = {};
    /// With a gws, the general kernel's lws does not apply.
    expr_list gws = {};
    expr_list lws = {};
    /// These three add to the general kernel's, and replace those of the same name.
    std::vector<define> defines = {};
    std::vector<tunable> tunables = {};
    std::vector<std::string> constraints = {};
    expr_list global_offset = {};

    static void fields(auto& self, auto&& field) {
        using c = clgraft_kernel_variant;
        field({"name", detail::field_role::required}, self.name, &c::name);
        field("guard", self.guard, &c::guard);
        detail::shared_kernel_fields<c>(self, field);
    }

    bool operator==(const kernel_variant&) const = default;
};

/// A kernel as a node of a network. Built-in primitives are lowered to this same descriptor.
struct custom_gpu_primitive {
    custom_gpu_primitive() = default;
    custom_gpu_primitive(primitive_id node_id, std::vector<primitive_id> inputs, std::vector<std::string> code,
                         std::string entry_point, std::vector<kernel_argument> arguments, std::string options,
                         layout output, expr_list global_size = {}, expr_list local_size = {})
        : id(std::move(node_id)), input(std::move(inputs)), kernels_code(std::move(code)),
          kernel_entry_point(std::move(entry_point)), kernel_arguments(std::move(arguments)),
          build_options(std::move(options)), output_layout(std::move(output)), gws(std::move(global_size)),
          lws(std::move(local_size)) {}

    primitive_id id;
    std::vector<primitive_id> input;
    /// OpenCL C, joined with newlines.
    std::vector<std::string> kernels_code;
    std::string kernel_entry_point;
    /// One for each of the kernel's parameters, in their order.
    std::vector<kernel_argument> kernel_arguments;
    std::string build_options;
    layout output_layout;
    /// Work-items, on every backend; never rounded up. Empty: one for each element of output 0. A zero skips the
    /// launch.
    expr_list gws;
    /// Empty: the kernel's reqd_work_group_size, else the implementation's choice.
    expr_list lws;

    /// A device spec. Empty: the engine's device.
    std::string device;
    /// Source files, which follow kernels_code. They are read when a program is made.
    std::vector<std::string> kernel_files;
    /// Searched for an #include after the including file's folder, and before the -I folders in the options.
    std::vector<std::string> include_dirs;
    /// Outputs 1 and up.
    std::vector<layout> extra_output_layouts;
    /// If not empty, the layout in which the kernel wants each input: a reorder is inserted where it differs. An unset
    /// type or shape is the input's own, and layout::like(i) leaves input i as it is.
    std::vector<layout> input_layouts;
    std::vector<define> defines;
    /// What attr(NAME) gives in this node's expressions.
    std::map<std::string, int64_t> attributes;
    /// The kernel declares output 0 as CLGRAFT_OUTPUT and writes it with CLGRAFT_STORE, so that the elementwise nodes
    /// that follow can run inside it.
    bool store_hook = false;

    /// The source for CUDA devices. It shares the arguments, defines and work sizes.
    std::vector<std::string> cuda_code;
    std::vector<std::string> cuda_files;
    /// Empty: kernel_entry_point.
    std::string cuda_entry_point;
    std::string cuda_build_options;

    std::vector<tunable> tunables;
    /// Expressions that must not be zero. They rule out combinations of the tunables.
    std::vector<std::string> constraints;
    /// The first that is usable runs in place of the general kernel, which the other members describe.
    std::vector<kernel_variant> variants;

    /// So many of the last inputs only lend their layouts to expressions and to layout::like. The kernel does not see
    /// them, and they are not computed for its sake.
    size_t shape_inputs = 0;
    /// The global id of the first work-item, in each dimension of gws. Empty: zeros.
    expr_list global_offset;

    /// All but the id, the inputs and the device, which every node has.
    template <class Self>
    static void fields(Self& self, auto&& field) {
        using c = clgraft_custom_gpu_primitive;
        using enum detail::field_role;
        detail::shared_kernel_fields<c>(self, field);
        detail::output_list outputs{self.output_layouts()};
        field({"output_layouts", required}, outputs, &c::output_layouts, &c::output_count);
        if constexpr (!std::is_const_v<Self>) self.set_output_layouts(std::move(outputs));
        field({"include_dirs", paths}, self.include_dirs, &c::include_dirs, &c::include_dir_count);
        field("input_layouts", self.input_layouts, &c::input_layouts, &c::input_layout_count);
        field("attributes", self.attributes, &c::attributes, &c::attribute_count);
        field("store_hook", self.store_hook, &c::store_hook);
        field("shape_inputs", self.shape_inputs, &c::shape_inputs);
        field("variants", self.variants, &c::variants, &c::variant_count);
    }

    bool has_guess() const {
        return std::any_of(kernel_arguments.begin(), kernel_arguments.end(),
                           [](const kernel_argument& item) { return !item.guessed.empty(); });
    }

    /// Sets `guessed` wherever this output is passed, also in the variants. Gaps in it then count as a misfit, unless
    /// they are `excused` by its fill or by `partial`.
    void mark_guessed(size_t output, const std::string& advice, bool excused = false) {
        const auto mark = [&](std::vector<kernel_argument>& arguments) {
            for (kernel_argument& argument : arguments) {
                if (argument.kind != argument_kind::output || argument.index != output) continue;
                argument.guessed = advice;
                argument.partial = excused && (argument.partial || argument.fill != fill_kind::none);
            }
        };
        mark(kernel_arguments);
        for (kernel_variant& variant : variants) mark(variant.kernel_arguments);
    }

    /// The input that this output starts as, if any.
    std::optional<size_t> source_of(size_t output) const {
        for (const kernel_argument& argument : kernel_arguments) {
            if (argument.from_input && argument.index == output) return argument.from_input;
        }
        return {};
    }

    /// Gives each dense output that has no shape that of the input which it starts as; or that of input 0, as a guess.
    void guess_missing_shapes(const std::string& advice) {
        std::vector<layout> all = output_layouts();
        for (size_t i = 0; i < all.size(); ++i) {
            if (all[i].source != shape_source::unset || !all[i].is_dense()) continue;
            all[i] = layout::like(source_of(i).value_or(0), all[i].data_type);
            if (!source_of(i)) mark_guessed(i, advice);
        }
        set_output_layouts(std::move(all));
    }

    size_t output_count() const { return 1 + extra_output_layouts.size(); }

    std::vector<layout> output_layouts() const {
        std::vector<layout> all(1, output_layout);
        all.insert(all.end(), extra_output_layouts.begin(), extra_output_layouts.end());
        return all;
    }

    void set_output_layouts(std::vector<layout> all) {
        if (all.empty()) throw error(status::attribute_not_set, "a kernel needs at least one output layout");
        output_layout = std::move(all.front());
        extra_output_layouts.assign(all.begin() + 1, all.end());
    }

    bool operator==(const custom_gpu_primitive&) const = default;
};

namespace detail {

/// Calls visit(std::string&) with each file and folder that the kernel or one of its variants names.
void for_each_path(custom_gpu_primitive& kernel, auto&& visit) {
    const auto in_field = [&]<class Member>(field_key key, Member& member, auto... /*in_c*/) {
        if constexpr (std::is_same_v<Member, std::vector<std::string>>) {
            if (key.role != field_role::paths) return;
            for (std::string& path : member) visit(path);
        }
    };
    custom_gpu_primitive::fields(kernel, in_field);
    for (kernel_variant& variant : kernel.variants) kernel_variant::fields(variant, in_field);
}

} // namespace detail
} // namespace clgraft
