// Arithmetic on the host. Each function mirrors a snippet of activation.cpp or eltwise.cpp, or a kernel.
#include "host/evaluate.hpp"
#include "unit_kernel.hpp"

#include <cmath>
#include <cstring>

namespace clgraft::primitives::host {
namespace {

template <class To, class From>
To converted(From value) {
    if constexpr (std::is_same_v<To, bool>) {
        return value != 0;
    } else if constexpr (std::is_class_v<To>) {
        // An integer becomes a narrow float by way of f32.
        return To(static_cast<std::conditional_t<std::is_integral_v<From>, float, double>>(value));
    } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
        using limits = std::numeric_limits<To>;
        if (std::isnan(value)) return 0;
        if (value >= static_cast<From>(limits::max())) return limits::max();
        return value <= static_cast<From>(limits::min()) ? limits::min() : static_cast<To>(value);
    } else {
        return static_cast<To>(value);
    }
}

// Floats are worked on as doubles. Storing the result of one operation then gives what a narrower one would.
// Integers of every width are worked on in 64 bits, and wrap when they are stored.
int64_t add(int64_t a, int64_t b) { return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b)); }
int64_t times(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
int64_t negated(int64_t a) { return times(a, -1); }
int64_t remainder_of(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

int64_t quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return times(a, b);
    return a / b;
}

int64_t integer_modulo(int64_t a, int64_t b) {
    const int64_t rest = remainder_of(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double float_modulo(double a, double b) {
    const double rest = std::fmod(a, b);
    if (rest == 0) return std::copysign(0.0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    int64_t result = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1U, base = times(base, base)) {
        if ((bits & 1U) != 0) result = times(result, base);
    }
    return result;
}

template <class... Operands>
struct function {
    double (*on_floats)(std::conditional_t<true, double, Operands>...);
    int64_t (*on_integers)(Operands...) = nullptr;

    function(decltype(on_floats) floats, decltype(on_integers) whole) : on_floats(floats), on_integers(whole) {}
    /// From a lambda without captures that serves both.
    template <class Generic>
    function(Generic /*code*/)
        : on_floats(
              [](std::conditional_t<true, double, Operands>... x) { return static_cast<double>(Generic()(x...)); }),
          on_integers([](Operands... x) { return static_cast<int64_t>(Generic()(x...)); }) {}
};

const std::map<std::string, function<int64_t>>& unary_functions() {
    static const std::map<std::string, function<int64_t>> table{
        {"abs", {[](double x) { return std::fabs(x); }, [](int64_t x) { return x < 0 ? negated(x) : x; }}},
        {"negative", {[](double x) { return -x; }, negated}},
        {"relu", [](auto x) { return x < 0 ? 0 : x; }},
        {"sign", [](auto x) { return x > 0 || x < 0 ? (x > 0) - (x < 0) : x; }},
        {"not", [](auto x) { return x == 0; }},
        {"floor", [](auto x) { return std::floor(x); }},
        {"ceil", [](auto x) { return std::ceil(x); }},
        {"round", [](auto x) { return std::nearbyint(x); }},
        {"sqrt", {[](double x) { return std::sqrt(x); }, nullptr}},
        {"reciprocal", {[](double x) { return 1 / x; }, nullptr}},
        {"is_nan", [](auto x) { return std::isnan(x); }},
        {"is_inf", [](auto x) { return std::isinf(x); }},
    };
    return table;
}

const std::map<std::string, function<int64_t, int64_t>>& binary_functions() {
    static const std::map<std::string, function<int64_t, int64_t>> table{
        {"sum", {[](double a, double b) { return a + b; }, add}},
        {"sub", {[](double a, double b) { return a - b; }, [](int64_t a, int64_t b) { return add(a, negated(b)); }}},
        {"prod", {[](double a, double b) { return a * b; }, times}},
        {"div", {[](double a, double b) { return a / b; }, quotient}},
        {"fmod", {[](double a, double b) { return std::fmod(a, b); }, remainder_of}},
        {"mod", {float_modulo, integer_modulo}},
        {"pow", {[](double a, double b) { return std::pow(a, b); }, integer_power}},
        {"min", [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; }},
        {"max", [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; }},
        {"equal", std::equal_to()},
        {"less", std::less()},
        {"less_equal", std::less_equal()},
        {"greater", std::greater()},
        {"greater_equal", std::greater_equal()},
        {"and", [](auto a, auto b) { return a != 0 && b != 0; }},
        {"or", [](auto a, auto b) { return a != 0 || b != 0; }},
        {"xor", [](auto a, auto b) { return (a != 0) != (b != 0); }},
    };
    return table;
}

/// Calls `action` with the one of the two functions that suits the type, and a zero of what that computes with.
template <class Function, class Action>
constant_ptr with_function(const Function& both, data_type type, Action action) {
    return is_floating(type) ? action(both.on_floats, double{}) : action(both.on_integers, int64_t{});
}

template <class T>
std::vector<T> broadcast_elements(const constant& data, const integers& shape) {
    std::vector<T> values = elements<T>(data);
    if (data.layout.dims() == shape) return values;
    std::vector<T> result;
    for (const int64_t at : broadcast_positions(data.layout.dims(), shape))
        result.push_back(values[static_cast<size_t>(at)]);
    return result;
}

} // namespace

template <class T>
std::vector<T> elements(const constant& data) {
    std::vector<T> values(static_cast<size_t>(data.layout.count()));
    with_element_type(data.layout.data_type, [&](auto zero) {
        using element = decltype(zero);
        std::conditional_t<std::is_same_v<element, bool>, uint8_t, element> stored{};
        for (size_t i = 0; i < values.size(); ++i) {
            std::memcpy(static_cast<void*>(&stored), data.values.data() + i * sizeof stored, sizeof stored);
            // NOLINTNEXTLINE(bugprone-signed-char-misuse): i8 holds numbers
            values[i] = static_cast<T>(static_cast<element>(stored));
        }
    });
    return values;
}

template <class T>
constant_ptr make_tensor(data_type type, const integers& shape, const std::vector<T>& values) {
    std::vector<std::byte> bytes(values.size() * size_of(type));
    with_element_type(type, [&](auto stored) {
        for (size_t i = 0; i < values.size(); ++i) {
            stored = converted<decltype(stored)>(values[i]);
            std::memcpy(bytes.data() + i * sizeof stored, &stored, sizeof stored);
        }
    });
    return core::make_constant({type, shape}, std::move(bytes));
}

template integers elements(const constant&);
template reals elements(const constant&);
template constant_ptr make_tensor(data_type, const integers&, const integers&);
template constant_ptr make_tensor(data_type, const integers&, const reals&);

bool has_function(const activation& described) { return unary_functions().contains(described.function); }
bool has_mode(const std::string& mode) { return binary_functions().contains(mode); }

constant_ptr evaluate(const activation& described, const constant_list& operands, const layout& result) {
    return with_function(unary_functions().at(described.function), operands[0]->layout.data_type,
                         [&](auto code, auto zero) {
                             auto values = elements<decltype(zero)>(*operands[0]);
                             std::transform(values.begin(), values.end(), values.begin(), code);
                             return make_tensor(result.data_type, result.dims(), values);
                         });
}

constant_ptr evaluate(const eltwise& described, const constant_list& operands, const layout& result) {
    return with_function(binary_functions().at(described.mode), operands[0]->layout.data_type,
                         [&](auto code, auto zero) {
                             auto a = broadcast_elements<decltype(zero)>(*operands[0], result.dims());
                             const auto b = broadcast_elements<decltype(zero)>(*operands[1], result.dims());
                             std::transform(a.begin(), a.end(), b.begin(), a.begin(), code);
                             return make_tensor(result.data_type, result.dims(), a);
                         });
}

constant_ptr evaluate(const reduction& described, const constant_list& operands, const layout& result) {
    const layout& source = operands[0]->layout;
    integers kept = described.axes.empty() ? integers(source.rank(), 1) : source.dims();
    for (const int64_t axis : described.axes) kept[checked_axis(axis, source.rank())] = 1;
    const integers targets = broadcast_positions(kept, source.dims());
    return with_function(binary_functions().at(described.mode), source.data_type, [&](auto code, auto zero) {
        const auto values = elements<decltype(zero)>(*operands[0]);
        std::vector<decltype(zero)> totals(static_cast<size_t>(result.count()), described.mode == "prod" ? 1 : 0);
        std::vector<bool> started(totals.size());
        for (size_t i = 0; i < values.size(); ++i) {
            const auto target = static_cast<size_t>(targets[i]);
            totals[target] = started[target] ? code(totals[target], values[i]) : values[i];
            started[target] = true;
        }
        return make_tensor(result.data_type, result.dims(), totals);
    });
}

constant_ptr evaluate(const cumulative_sum& described, const constant_list& operands, const layout& result) {
    const integers shape = result.dims();
    const size_t axis = checked_axis(described.axis, shape.size());
    integers firsts = shape;
    firsts[axis] = 1;
    const integers pitches = layout(result.data_type, shape).pitches();
    return with_function(binary_functions().at("sum"), result.data_type, [&](auto code, auto zero) {
        auto values = elements<decltype(zero)>(*operands[0]);
        for (const int64_t first : positions(firsts, pitches)) {
            auto total = zero;
            for (int64_t i = 0; i < shape[axis]; ++i) {
                const int64_t place = described.reverse ? shape[axis] - 1 - i : i;
                auto& value = values[static_cast<size_t>(first + place * pitches[axis])];
                const auto before = std::exchange(total, code(total, value));
                value = described.exclusive ? before : total;
            }
        }
        return make_tensor(result.data_type, shape, values);
    });
}

constant_ptr evaluate_select(const constant_list& operands, const layout& result) {
    const integers shape = result.dims();
    const auto chosen = [&](auto zero) {
        const integers tests = broadcast_elements<int64_t>(*operands[0], shape);
        auto values = broadcast_elements<decltype(zero)>(*operands[1], shape);
        const auto others = broadcast_elements<decltype(zero)>(*operands[2], shape);
        for (size_t i = 0; i < values.size(); ++i) values[i] = tests[i] != 0 ? values[i] : others[i];
        return make_tensor(result.data_type, shape, values);
    };
    return is_floating(result.data_type) ? chosen(double{}) : chosen(int64_t{});
}

constant_ptr evaluate_cast(const constant& source, const layout& result) {
    return is_floating(source.layout.data_type)
               ? make_tensor(result.data_type, result.dims(), elements<double>(source))
               : make_tensor(result.data_type, result.dims(), elements<int64_t>(source));
}

} // namespace clgraft::primitives::host
