#pragma once

#include "fused_node.hpp"
#include "options.hpp"
#include "partition.hpp"

namespace clgraft::ort {

void log(const ort_api& api, const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) noexcept;

/// What a release of ONNX Runtime can do with the groups that a provider claims.
struct abilities {
    /// Before 1.24.4, the first groups of any two graphs get the same name, and no session can be made.
    bool has_groups_in_bodies = true;
    /// Before 1.27, a group is not given the values that only the bodies of its nodes read.
    bool passes_values_to_bodies = true;

    /// From a version such as "1.24.1".
    static abilities of(const std::string& release);
};

/// The provider of one session. ONNX Runtime asks it about each graph, bodies first, and has it compile what it has
/// claimed of that graph before it asks about the next. It may also ask and then compile nothing.
class provider : public OrtEp {
public:
    provider(const ort_api& api, abilities runtime, const OrtLogger* logger, provider_options options,
             fused_node::place where);

private:
    struct survey {
        graph whole;
        /// Nothing if all nodes have a provider.
        std::optional<onnx_model> model = {};
        bool has_users_code = false;
    };

    /// Asks clgraft about each node.
    survey examine(const OrtGraph* source);
    onnx_model open(const written_model& written);
    /// For a body: whether its node is to be claimed with it.
    bool is_taken_whole(const OrtNode* parent);
    /// Gives a problem to the nodes that this release could not hand over.
    void heed_release(graph& target, bool is_body) const;
    void claim(const OrtGraph* source, OrtEpGraphSupportInfo* claims);
    void claim_nodes(const std::vector<const OrtNode*>& nodes, OrtEpGraphSupportInfo* claims) const;
    void log_claims(const std::vector<node_group>& groups) const;
    void check() const;

    ort_api api_;
    abilities runtime_;
    const OrtLogger* logger_;
    provider_options options_;
    fused_node::place place_;
    /// Of the graph that was last asked about.
    std::optional<survey> latest_;
    bool has_compiled_ = false;
    /// For each binding: empty, or why it has matched nothing in any graph so far.
    std::optional<std::vector<std::string>> unmatched_;
    /// ONNX Runtime only logs what goes wrong while nodes are claimed, and then runs them itself. So that is kept for
    /// Compile, or else for the start of a run.
    std::exception_ptr failure_;
};

} // namespace clgraft::ort
