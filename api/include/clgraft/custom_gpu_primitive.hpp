// A kernel's descriptor.
//
// Each `fields(self, field)` here calls field(key, member, C member) for each member, with the C count as well for a
// list. The C form, the JSON form and the handling of paths all follow from these calls, and JSON is written in their
// order. A new member needs a line there and a place at the end of its struct in clgraft.h.
#pragma once

#include <clgraft/layout.hpp>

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

enum class argument_kind : clgraft_argument_kind {
    input = CLGRAFT_ARGUMENT_INPUT,
    output = CLGRAFT_ARGUMENT_OUTPUT,
    scratch_bytes = CLGRAFT_ARGUMENT_SCRATCH_BYTES,
    local_bytes = CLGRAFT_ARGUMENT_LOCAL_BYTES,
    f32 = CLGRAFT_ARGUMENT_F32,
    i32 = CLGRAFT_ARGUMENT_I32,
    u32 = CLGRAFT_ARGUMENT_U32,
    i64 = CLGRAFT_ARGUMENT_I64,
    u64 = CLGRAFT_ARGUMENT_U64,
    fault = CLGRAFT_ARGUMENT_FAULT,
};

namespace detail {
inline constexpr std::array<std::string_view, 10> argument_kind_names{
    "input", "output", "scratch_bytes", "local_bytes", "f32", "i32", "u32", "i64", "u64", "fault"};
} // namespace detail

inline std::string to_string(argument_kind kind) {
    return std::string(detail::argument_kind_names.at(static_cast<size_t>(kind)));
}

enum class fill_kind : clgraft_fill {
    none = CLGRAFT_FILL_NONE,
    integer = CLGRAFT_FILL_INTEGER,
    real = CLGRAFT_FILL_REAL,
};

namespace detail {

enum class field_role {
    plain,
    /// JSON always has the key. Other keys are left out where the member has its default.
    required,
    /// A list of files or folders.
    paths,
    /// A variant's items are added to the general kernel's, instead of replacing them.
    cumulative,
};

struct field_key {
    field_key(const char* key, field_role kind = field_role::plain) : name(key), role(kind) {}

    /// The key in JSON, and the name in errors.
    const char* name;
    field_role role;
};

/// All of a kernel's outputs, which C and JSON have as one list.
struct output_list : std::vector<layout> {};

} // namespace detail

/// What one kernel parameter receives. The functions in `arg` make each kind.
struct kernel_argument {
    argument_kind kind = argument_kind::input;
    size_t index = 0;
    expr integer = {};
    double real = 0;
    fill_kind fill = fill_kind::none;
    bool reinterpret = false;
    std::string name = {};
    bool partial = false;
    /// If not empty, this output's shape or the work size for it is a guess. The kernel is then checked before it runs
    /// on new shapes or scalars, and this text ends the error if it does not fit.
    std::string guessed = {};
    /// For a fault.
    std::string message = {};
    /// This output starts as a copy of that input. No other reader of the input sees the change, and nothing is copied
    /// when there is none.
    std::optional<size_t> from_input = {};

    /// The kind, its value and the fill. JSON spells these together, as in {"f32": 2.5}.
    static void value_fields(auto& self, auto&& field) {
        using c = clgraft_kernel_argument;
        field("kind", self.kind, &c::kind);
        field("index", self.index, &c::index);
        field("integer", self.integer, &c::integer);
        field("real", self.real, &c::real);
        field("message", self.message, &c::message);
        field("fill", self.fill, &c::fill);
    }

    /// The other members.
    static void fields(auto& self, auto&& field) {
        using c = clgraft_kernel_argument;
        field("reinterpret", self.reinterpret, &c::reinterpret);
        field("partial", self.partial, &c::partial);
        field("guessed", self.guessed, &c::guessed);
        field("name", self.name, &c::name);
        field("from_input", self.from_input, &c::from_input_plus_one);
    }

    /// An output that is filled before every launch, padding included.
    template <class Value>
    kernel_argument filled(const Value& value) const {
        kernel_argument result = *this;
        if constexpr (std::is_floating_point_v<Value>) {
            result.fill = fill_kind::real;
            result.real = value;
        } else {
            result.fill = fill_kind::integer;
            result.integer = value;
        }
        return result;
    }

    /// An output that starts as a copy of this input, for a kernel that works in place.
    kernel_argument starting_as(size_t input) const {
        kernel_argument result = *this;
        result.from_input = input;
        return result;
    }

    /// An output of which the kernel may leave elements unwritten, and so undefined. A checked run allows that.
    kernel_argument partly_written() const {
        kernel_argument result = *this;
        result.partial = true;
        return result;
    }

    /// A buffer whose parameter may point to another element type.
    kernel_argument reinterpreted() const {
        kernel_argument result = *this;
        result.reinterpret = true;
        return result;
    }

    /// A scalar that network::set_parameter can change between runs.
    kernel_argument named(std::string parameter) const {
        kernel_argument result = *this;
        result.name = std::move(parameter);
        return result;
    }

    bool is_scalar() const { return kind >= argument_kind::f32 && kind <= argument_kind::u64; }
    bool operator==(const kernel_argument&) const = default;
};

namespace arg {
inline kernel_argument input(size_t index) { return {argument_kind::input, index}; }
inline kernel_argument output(size_t index) { return {argument_kind::output, index}; }
/// Global memory for this launch alone. Its contents start out undefined.
inline kernel_argument scratch_bytes(expr bytes) { return {argument_kind::scratch_bytes, 0, std::move(bytes)}; }
inline kernel_argument local_bytes(expr bytes) { return {argument_kind::local_bytes, 0, std::move(bytes)}; }
inline kernel_argument f32(double value) { return {argument_kind::f32, 0, {}, value}; }
inline kernel_argument i32(expr value) { return {argument_kind::i32, 0, std::move(value)}; }
inline kernel_argument u32(expr value) { return {argument_kind::u32, 0, std::move(value)}; }
inline kernel_argument i64(expr value) { return {argument_kind::i64, 0, std::move(value)}; }
inline kernel_argument u64(expr value) { return {argument_kind::u64, 0, std::move(value)}; }
/// For the parameter CLGRAFT_FAULTS of <clgraft/fault.h>. A kernel that calls CLGRAFT_FAULT(value) fails its run with
/// this message, in which "{}" stands for the value.
inline kernel_argument fault(std::string message) {
    return {.kind = argument_kind::fault, .message = std::move(message)};
}
} // namespace arg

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

    /// All but the id, the inputs and the device, which every node has.
    template <class Self>
    static void fields(Self& self, auto&& field) {
        using c = clgraft_custom_gpu_primitive;
        using enum detail::field_role;
        detail::shared_kernel_fields<c>(self, field);
        detail::output_list outputs{self.output_layouts()};
        field({"output_layouts", required}, outputs, &c::output_layouts, &c::output_count);
        if constexpr (!std::is_const_v<Self>) self.set_output_layouts(outputs);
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

    /// Gives each dense output that has no shape that of input 0, as a guess.
    void guess_missing_shapes(const std::string& advice) {
        std::vector<layout> all = output_layouts();
        for (size_t i = 0; i < all.size(); ++i) {
            if (all[i].source != shape_source::unset || !all[i].is_dense()) continue;
            all[i] = layout::like(0, all[i].data_type);
            mark_guessed(i, advice);
        }
        set_output_layouts(all);
    }

    size_t output_count() const { return 1 + extra_output_layouts.size(); }

    std::vector<layout> output_layouts() const {
        std::vector<layout> all{output_layout};
        all.insert(all.end(), extra_output_layouts.begin(), extra_output_layouts.end());
        return all;
    }

    void set_output_layouts(const std::vector<layout>& all) {
        if (all.empty()) throw error(status::attribute_not_set, "a kernel needs at least one output layout");
        output_layout = all.front();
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
