// One of ONNX Runtime's graphs, read into a form that outlives it.
#pragma once

#include "ort_api.hpp"

#include <clgraft/onnx_parts.h>
#include <clgraft/program.hpp>

#include <map>
#include <set>

namespace clgraft::ort {

/// ONNX Runtime 1.24's. Nothing newer may be called.
inline constexpr uint32_t provider_api_version = 24;

struct graph_node {
    /// Valid only during the call that was given the graph.
    const OrtNode* handle = nullptr;
    /// Its own, else that of its first output.
    std::string name;
    std::string type;
    /// Those that its bodies read are among them.
    std::vector<std::string> inputs = {};
    std::vector<std::string> outputs = {};
    /// Empty, or why clgraft cannot run it.
    std::string problem = {};
    /// Some provider has it already.
    bool is_assigned = false;
    /// ONNX Runtime cannot run it, or would not do what a binding asks for.
    bool is_required = false;
    /// Its bodies read a value of this graph that is no constant.
    bool lends_values = false;
    /// The index of the first node that must be in one group with it.
    size_t unit = 0;
};

struct graph {
    /// Each comes after those that it reads.
    std::vector<graph_node> nodes;
    /// What ONNX Runtime knows of each value. A size is a number, a name or "?".
    std::map<std::string, layout> values;
    std::set<std::string> constants;
    std::set<std::string> outputs;
    /// It is a body, and reads such a value of an outer graph.
    bool borrows_values = false;
};

struct embedded_kernel {
    std::string node;
    std::string descriptor;
    size_t input_count = 0;
};

/// The nodes that no provider has, as an ONNX model that starts with them.
struct written_model {
    /// Empty if there is no such node.
    std::string bytes;
    /// By location. They point into ONNX Runtime's graph.
    std::map<std::string, std::span<const std::byte>> weights;
    std::vector<embedded_kernel> kernels;
};

/// A node has a problem here only if a value of its own, or of its bodies, is none that clgraft can hold.
std::pair<graph, written_model> read_graph(const ort_api& api, const OrtGraph* source);

std::vector<const OrtNode*> nodes_of(const ort_api& api, const OrtGraph* source);
bool has_provider(const ort_api& api, const OrtNode* item);
/// These two have null for one that is left out.
std::vector<const OrtValueInfo*> inputs_of(const ort_api& api, const OrtNode* item);
std::vector<const OrtValueInfo*> outputs_of(const ort_api& api, const OrtNode* item);
/// By the names of their attributes.
std::map<std::string, const OrtGraph*> bodies_of(const ort_api& api, const OrtNode* item);
std::string name_of(const ort_api& api, const OrtValueInfo* value);

} // namespace clgraft::ort
