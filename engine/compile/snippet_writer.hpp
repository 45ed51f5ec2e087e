#pragma once

#include "compile/iteration_space.hpp"
#include "compile/snippet_text.hpp"
#include "ir/graph.hpp"

#include <functional>

namespace clgraft::core {

/// In #line directives, this and a step's position stand for its snippet.
inline constexpr std::string_view snippet_placeholder = "clgraft_snippet_";

/// The pieces of source that every kernel around a group of snippets is made of, valid as OpenCL C and as CUDA. Names
/// go by position and sizes are arguments, so that equal groups give equal source at any size.
///
/// Snippets stay scalar functions. On a CPU the compiler vectorises the loop that calls them, which cannot change their
/// meaning as rewriting them with vector types would.
class snippet_writer {
public:
    struct setup {
        /// Decides the order of the walk.
        tensor_layout walked;
        /// The inputs, then the output.
        std::vector<tensor_layout> tensors;
        /// The descriptor's index of the first input.
        size_t first_input = 0;
        /// Step 0 is a value that the kernel hands over, not a snippet.
        bool takes_value = false;
        own_functions own;
    };

    /// Gives the source that reads or writes a tensor's element, by the tensor's position.
    using element_source = std::function<std::string(size_t tensor)>;

    snippet_writer(const snippet_group& group, setup given);

    const iteration_space& space() const { return space_; }
    std::string index_type() const { return space_.wide ? "long" : "int"; }
    std::string storage_type(size_t tensor) const;
    /// The type in which the kernel hands over its value.
    std::string value_type() const;
    bool needs_doubles() const;
    bool has_halves() const;

    /// Adds an integer parameter.
    void add_size(const std::string& name, const dim& size);
    /// For a kernel, whose buffers are `restrict`; and for a function, where Oclgrind could not take that.
    std::string parameter_list() const;
    std::string function_parameter_list() const;
    std::string parameter_names() const;
    const std::vector<call_argument>& arguments() const { return arguments_; }
    const std::vector<parameter_binding>& bindings() const { return bindings_; }

    /// The snippets, and cg_unit_compute above them.
    std::string functions() const;
    /// Statements that find the walk's element `cg_index`: `cg_column` in its row, and `cg_atN` in each tensor.
    /// With `has_row`, `cg_column` and the row's number `cg_rest0` are known already.
    std::string locate(bool has_row = false) const;
    /// Statements that take `count` elements from `cg_index` on. `row` does `cg_run` of them, from the located one.
    std::string walk(std::string_view count, const std::string& row) const;
    /// The tensor's element that lies `step` further along the located row.
    std::string element(size_t tensor, std::string_view step) const;
    /// The statement that computes one element of the output.
    std::string apply(const element_source& element_of, std::string_view value = {}) const;
    std::string apply_at(std::string_view step, std::string_view value = {}) const;

private:
    void add_parameter(const std::string& type, const std::string& name, call_argument argument);
    std::string declarations(std::string_view pointer_qualifier) const;
    std::string snippet_function(size_t position) const;
    /// The group only copies floats, and does so as integers. A trip through float would cost time and change the bits
    /// of some NaNs, and a device need not have doubles.
    bool copies_bits() const;
    data_type type_of(const operand& source) const;
    bool is_on_doubles(const snippet& step) const;
    /// Its function then gives a double, which is rounded only once.
    bool narrows_double(const snippet& step) const;

    const snippet_group& group_;
    setup setup_;
    iteration_space space_;
    std::vector<std::string> types_;
    std::vector<std::string> names_;
    std::vector<call_argument> arguments_;
    std::vector<parameter_binding> bindings_;
};

} // namespace clgraft::core
