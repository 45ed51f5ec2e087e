// Exporters group the same arithmetic in many ways, so patterns and graphs are both multiplied out, and then compared.
#pragma once

#include "ir/graph.hpp"

namespace clgraft::primitives::rewrites {

struct factor;

/// A sum of products. One with no products stands for something that cannot be compared, and so does all that is made
/// from it.
class formula {
public:
    struct product {
        double coefficient = 1;
        /// In the order of their keys.
        std::vector<std::shared_ptr<const factor>> factors = {};
    };

    formula() = default;
    formula(double number) : products_{{number}} {}
    explicit formula(factor only);

    const std::vector<product>& products() const { return products_; }
    bool is_valid() const { return !products_.empty(); }
    /// Equal for equal formulas.
    std::string key() const;

    friend formula operator+(const formula& a, const formula& b);
    friend formula operator*(const formula& a, const formula& b);
    friend formula operator-(const formula& a, const formula& b) { return a + b * -1; }
    friend formula operator/(const formula& a, const formula& b);

private:
    /// Terms that cancel lose digits in the model's own arithmetic, so they make the formula invalid.
    bool accumulate(const product& added);

    std::vector<product> products_;
};

struct factor {
    enum class kind {
        /// A tensor of the graph.
        tensor,
        /// These three are for patterns: any tensor, any constant, and any number that is a term of its own.
        any_tensor,
        any_constant,
        any_number,
        /// A function of formulas.
        call,
    };

    kind what = kind::tensor;
    /// Of a function, or of what a pattern captures.
    std::string name = {};
    /// A tensor's id. For a call in the graph, what tells it from other calls of that function on equal arguments.
    size_t detail = 0;
    bool is_constant = false;
    std::vector<formula> arguments = {};
    std::string key = {};
};

formula tensor(core::value_id id, bool is_constant);
formula any_tensor(const std::string& name);
formula any_constant(const std::string& name);
formula any_number(const std::string& name);
formula call(const std::string& function, std::vector<formula> arguments, size_t detail = 0);

/// What the parts of a pattern stand for. All calls of one function have one detail.
struct captures {
    std::map<std::string, core::value_id> tensors;
    std::map<std::string, double> numbers;
    std::map<std::string, size_t> details;
};

/// A coefficient that a float cannot hold exactly may be off by this share of itself.
std::optional<captures> unify(const formula& pattern, const formula& found, const captures& given, double tolerance);

/// A call of this function somewhere in the formula. Invalid if there is none.
formula find_call(const formula& whole, const std::string& function);

} // namespace clgraft::primitives::rewrites
