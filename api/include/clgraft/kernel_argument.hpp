// What a kernel's parameters receive. custom_gpu_primitive.hpp says how the lists of fields are used.
#pragma once

#include <clgraft/layout.hpp>

#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace clgraft {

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
    i8 = CLGRAFT_ARGUMENT_I8,
    u8 = CLGRAFT_ARGUMENT_U8,
    i16 = CLGRAFT_ARGUMENT_I16,
    u16 = CLGRAFT_ARGUMENT_U16,
    f16 = CLGRAFT_ARGUMENT_F16,
    f64 = CLGRAFT_ARGUMENT_F64,
    vector = CLGRAFT_ARGUMENT_VECTOR,
    structure = CLGRAFT_ARGUMENT_STRUCT,
    sampler = CLGRAFT_ARGUMENT_SAMPLER,
};

namespace detail {
struct argument_row {
    /// A scalar has the name of its type.
    std::string_view name;
    data_type type = data_type::unset;

    constexpr argument_row(const char* other) : name(other) {}
    constexpr argument_row(data_type scalar) : name(type_rows.at(static_cast<size_t>(scalar)).name), type(scalar) {}
};

/// By code.
inline constexpr std::array<argument_row, 19> argument_rows{
    "input",        "output",       "scratch_bytes", "local_bytes", data_type::f32, data_type::i32, data_type::u32,
    data_type::i64, data_type::u64, "fault",         data_type::i8, data_type::u8,  data_type::i16, data_type::u16,
    data_type::f16, data_type::f64, "vector",        "struct",      "sampler"};

/// Expressions are signed, so an integer from 2^63 on is kept as its digits.
template <class Value>
expr whole_or_digits(const Value& value) {
    if constexpr (std::is_unsigned_v<Value>) {
        if (uint64_t{value} >> 63U != 0) return std::to_string(value);
    }
    return value;
}

} // namespace detail

inline std::string to_string(argument_kind kind) {
    return std::string(detail::argument_rows.at(static_cast<size_t>(kind)).name);
}

/// Unset unless the kind is a scalar.
inline data_type scalar_type(argument_kind kind) { return detail::argument_rows.at(static_cast<size_t>(kind)).type; }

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
    /// when there is none. The output may be longer along one axis, and the kernel must then write the new elements.
    std::optional<size_t> from_input = {};
    /// Of a vector or a struct. An array in a struct is a struct of its elements.
    std::vector<kernel_argument> members = {};
    /// As in OpenCL C: "CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR".
    std::string sampler = {};

    /// The kind, its value and the fill. JSON spells these together, as in {"f32": 2.5}.
    static void value_fields(auto& self, auto&& field) {
        using c = clgraft_kernel_argument;
        field("kind", self.kind, &c::kind);
        field("index", self.index, &c::index);
        field("integer", self.integer, &c::integer);
        field("real", self.real, &c::real);
        field("message", self.message, &c::message);
        field("members", self.members, &c::members, &c::member_count);
        field("sampler", self.sampler, &c::sampler);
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
            result.integer = detail::whole_or_digits(value);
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

    /// A scalar that network::set_parameter can change between runs. The scalars in a vector or a struct are then
    /// "NAME[0]", "NAME[1]" and so on, unless they have names of their own.
    kernel_argument named(std::string parameter) const {
        kernel_argument result = *this;
        result.name = std::move(parameter);
        return result;
    }

    bool is_scalar() const { return scalar_type(kind) != data_type::unset; }
    bool has_members() const { return kind == argument_kind::vector || kind == argument_kind::structure; }
    bool operator==(const kernel_argument&) const = default;
};

namespace arg {
inline kernel_argument input(size_t index) { return {argument_kind::input, index}; }
inline kernel_argument output(size_t index) { return {argument_kind::output, index}; }
/// Global memory for this launch alone. Its contents start out undefined.
inline kernel_argument scratch_bytes(expr bytes) { return {argument_kind::scratch_bytes, 0, std::move(bytes)}; }
inline kernel_argument local_bytes(expr bytes) { return {argument_kind::local_bytes, 0, std::move(bytes)}; }
inline kernel_argument f16(double value) { return {argument_kind::f16, 0, {}, value}; }
inline kernel_argument f32(double value) { return {argument_kind::f32, 0, {}, value}; }
inline kernel_argument f64(double value) { return {argument_kind::f64, 0, {}, value}; }
inline kernel_argument i8(expr value) { return {argument_kind::i8, 0, std::move(value)}; }
inline kernel_argument u8(expr value) { return {argument_kind::u8, 0, std::move(value)}; }
inline kernel_argument i16(expr value) { return {argument_kind::i16, 0, std::move(value)}; }
inline kernel_argument u16(expr value) { return {argument_kind::u16, 0, std::move(value)}; }
inline kernel_argument i32(expr value) { return {argument_kind::i32, 0, std::move(value)}; }
inline kernel_argument u32(expr value) { return {argument_kind::u32, 0, std::move(value)}; }
inline kernel_argument i64(expr value) { return {argument_kind::i64, 0, std::move(value)}; }
inline kernel_argument u64(expr value) { return {argument_kind::u64, 0, std::move(value)}; }
inline kernel_argument u64(std::unsigned_integral auto value) { return u64(detail::whole_or_digits(value)); }
/// Of scalars of one kind.
inline kernel_argument vector(std::vector<kernel_argument> members) {
    return {.kind = argument_kind::vector, .members = std::move(members)};
}
/// A struct by value.
inline kernel_argument structure(std::vector<kernel_argument> members) {
    return {.kind = argument_kind::structure, .members = std::move(members)};
}
inline kernel_argument sampler(std::string flags) {
    return {.kind = argument_kind::sampler, .sampler = std::move(flags)};
}
/// For the parameter CLGRAFT_FAULTS of <clgraft/fault.h>. A kernel that calls CLGRAFT_FAULT(value) fails its run with
/// this message, in which "{}" stands for the value.
inline kernel_argument fault(std::string message) {
    return {.kind = argument_kind::fault, .message = std::move(message)};
}
} // namespace arg

} // namespace clgraft
