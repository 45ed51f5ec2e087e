// The provider is built on <clgraft/onnx_parts.h>. It shares its runner and its two operators with the operator
// library.
//
// 1. `graph` writes one of ONNX Runtime's graphs as an ONNX model, whose weights are lent.
// 2. formats/onnx/parts binds and infers that model as an import would. It tells why each node cannot run, and which
//    nodes a binding ties together.
// 3. `partition` gives each node a stage. Our nodes of one stage are a group, and a path can only leave a group for a
//    later stage. So there is no cycle.
// 4. A `fused_node` imports its part of the model. Its `runner` does so again if a run's tensors do not have the shapes
//    that the model states.
//
// ONNX Runtime only logs a failure of the first three steps. `provider` therefore keeps it, and returns it from the
// fourth.
//
// When a cache's past and present are one buffer, the runner selects cache=in_place. The present then starts as the
// past, and keeps its unused positions.
#include "provider.hpp"

#include "descriptor.hpp"

#include <clgraft/onnx.hpp>

#include <sstream>

namespace clgraft::ort {

void log(const ort_api& api, const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) noexcept {
    api.succeeded(api->Logger_LogMessage(logger, level, ("clgraft: " + message).c_str(), "provider.cpp", 0, "log"));
}

abilities abilities::of(const std::string& release) {
    std::array<int, 3> numbers{};
    std::istringstream parts(release);
    for (int& number : numbers) (parts >> number).ignore();
    return {numbers >= std::array{1, 24, 4}, numbers >= std::array{1, 27, 0}};
}

provider::provider(const ort_api& api, abilities runtime, const OrtLogger* logger, provider_options options,
                   fused_node::place where)
    : OrtEp{}, api_(api), runtime_(runtime), logger_(logger), options_(std::move(options)), place_(where) {
    ort_version_supported = provider_api_version;
    GetName = [](const OrtEp* /*self*/) noexcept { return provider_name.data(); };
    GetCapability = [](OrtEp* self, const OrtGraph* source, OrtEpGraphSupportInfo* claims) noexcept {
        auto& own = *static_cast<provider*>(self);
        return own.api_.guard([&] {
            own.failure_ = nullptr;
            try {
                own.claim(source, claims);
            } catch (const std::exception&) {
                own.failure_ = std::current_exception();
                // With any claim, Compile is called.
                for (const OrtNode* item : nodes_of(own.api_, source)) {
                    if (!has_provider(own.api_, item)) return own.claim_nodes({item}, claims);
                }
            }
        });
    };
    Compile = [](OrtEp* self, const OrtGraph** /*graphs*/, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** made, OrtNode** /*context_nodes*/) noexcept {
        auto& own = *static_cast<provider*>(self);
        return own.api_.guard([&] {
            own.check();
            own.has_compiled_ = true;
            const survey& found = own.latest_.value();
            for (size_t i = 0; i < count; ++i)
                made[i] = std::make_unique<fused_node>(own.api_, fused[i], found.whole, found.model.value(), own.place_,
                                                       found.has_users_code, own.options_.precision)
                              .release();
        });
    };
    ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** made, size_t count) noexcept {
        // A session may be destroyed by the application's own static destructor.
        for (size_t i = 0; i < count && !is_exiting(); ++i) delete static_cast<fused_node*>(made[i]);
    };
    OnRunStart = [](OrtEp* self, const OrtRunOptions* /*options*/) noexcept {
        const auto& own = *static_cast<const provider*>(self);
        return own.api_.guard([&] { own.check(); });
    };
}

void provider::check() const {
    if (failure_) std::rethrow_exception(failure_);
}

onnx_model provider::open(const written_model& written) {
    // The importer checks these too, but its messages name other settings.
    for (const embedded_kernel& item : written.kernels) {
        detail::with_node(item.node, [&] {
            options_.embedded.require_permission();
            custom_gpu_primitive kernel = read_descriptor(item.descriptor, item.node, item.input_count);
            place_files(kernel, options_.embedded.kernel_dir);
        });
    }
    const onnx_options options{.binding_files = options_.bindings,
                               .custom_layer_files = options_.custom_layers,
                               .base_dir = options_.embedded.kernel_dir,
                               .allow_embedded_kernels = options_.embedded.allow_embedded_kernels,
                               .on_notice =
                                   [](void* self, const char* message) {
                                       const auto& own = *static_cast<const provider*>(self);
                                       log(own.api_, own.logger_, ORT_LOGGING_LEVEL_WARNING, message);
                                   },
                               .notice_user_data = this};
    std::vector<clgraft_onnx_weight> weights;
    for (const auto& [location, bytes] : written.weights)
        weights.push_back({sizeof(clgraft_onnx_weight), location.c_str(), bytes.data(), bytes.size()});
    dto_storage storage;
    return onnx_model(detail::query<clgraft_onnx_model*>(clgraft_onnx_model_open, written.bytes.data(),
                                                         written.bytes.size(), weights.data(), weights.size(),
                                                         to_dto(options, storage)));
}

provider::survey provider::examine(const OrtGraph* source) {
    auto [whole, written] = read_graph(api_, source);
    survey found{std::move(whole), {}, options_.has_bindings() || !written.kernels.empty()};
    if (written.bytes.empty()) return found;
    const auto& answer = *detail::query<const clgraft_onnx_survey*>(clgraft_onnx_model_get_survey,
                                                                    found.model.emplace(open(written)).get());
    const auto is_f64 = [&](const std::string& name) {
        return found.whole.values.at(name).data_type == data_type::f64;
    };
    std::vector<size_t> places;
    for (graph_node& item : found.whole.nodes) {
        if (item.is_assigned) continue;
        const clgraft_onnx_verdict& verdict = *answer.nodes[places.size()];
        places.push_back(item.unit);
        item.unit = places.at(verdict.unit);
        item.is_required = item.is_required || verdict.is_bound != 0;
        if (item.problem.empty()) item.problem = verdict.problem;
        if (item.problem.empty() && !item.is_required && !place_.owner->device().supports_f64 &&
            (std::ranges::any_of(item.inputs, is_f64) || std::ranges::any_of(item.outputs, is_f64)))
            item.problem = "the device has no f64";
    }
    std::vector<std::string> reasons = detail::read_texts(answer.unmatched, answer.binding_count, "reason");
    for (size_t i = 0; unmatched_ && i < std::min(reasons.size(), unmatched_->size()); ++i) {
        if ((*unmatched_)[i].empty()) reasons[i].clear();
    }
    unmatched_ = std::move(reasons);
    return found;
}

bool provider::is_taken_whole(const OrtNode* parent) {
    const std::string type = api_.query<const char*>(&OrtApi::Node_GetOperatorType, parent);
    if (type != "If" && type != "Loop" && type != "Scan") return false;
    return std::ranges::all_of(bodies_of(api_, parent), [&](const auto& body) {
        const graph found = examine(body.second).whole;
        return (runtime_.passes_values_to_bodies || !found.borrows_values) &&
               std::ranges::all_of(found.nodes,
                                   [](const graph_node& item) { return item.problem.empty() && !item.is_assigned; });
    });
}

void provider::heed_release(graph& target, bool is_body) const {
    for (graph_node& item : target.nodes) {
        if (item.problem.empty() && item.lends_values && !runtime_.passes_values_to_bodies)
            item.problem = "before 1.27, ONNX Runtime cannot hand over a node whose bodies read outer values";
        if (item.problem.empty() && (is_body || has_compiled_) && !runtime_.has_groups_in_bodies)
            item.problem = "before 1.24.4, ONNX Runtime can hand over nodes only once, from the main graph";
    }
}

void provider::claim(const OrtGraph* source, OrtEpGraphSupportInfo* claims) {
    latest_.reset();
    const auto* parent = api_.query<const OrtNode*>(&OrtApi::Graph_GetParentNode, source);
    if (parent != nullptr && is_taken_whole(parent)) return;
    graph& whole = latest_.emplace(examine(source)).whole;
    heed_release(whole, parent != nullptr);
    for (const graph_node& item : whole.nodes) {
        if (item.is_required && !item.problem.empty())
            detail::with_node(item.name, [&] { refuse("{}", item.problem); });
    }
    const std::vector<node_group> groups = partition(whole, options_.keeps_scraps);
    log_claims(groups);
    for (const node_group& members : groups) {
        std::vector<const OrtNode*> nodes;
        for (const size_t index : members) nodes.push_back(whole.nodes[index].handle);
        claim_nodes(nodes, claims);
    }
    if (parent != nullptr) return;
    // A binding may yet match, if ONNX Runtime goes on to inline the model's functions.
    for (const std::string& reason : unmatched_.value_or(std::vector<std::string>())) {
        if (reason.empty() || failure_) continue;
        failure_ = std::make_exception_ptr(
            error(status::invalid_value, reason + ". ONNX Runtime may have fused or renamed it: to prevent that, set "
                                                  "the graph optimisation level to ORT_DISABLE_ALL"));
    }
}

void provider::claim_nodes(const std::vector<const OrtNode*>& nodes, OrtEpGraphSupportInfo* claims) const {
    OrtNodeFusionOptions options{};
    options.ort_version_supported = provider_api_version;
    options.drop_constant_initializers = true;
    api_.check(api_->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(claims, nodes.data(), nodes.size(), &options));
}

void provider::log_claims(const std::vector<node_group>& groups) const {
    size_t claimed = 0;
    for (const node_group& members : groups) claimed += members.size();
    size_t left = 0;
    for (const graph_node& item : latest_.value().whole.nodes) {
        if (item.is_assigned || item.problem.empty()) continue;
        ++left;
        log(api_, logger_, ORT_LOGGING_LEVEL_INFO,
            fmt::format("the {} node \"{}\" is left to ONNX Runtime: {}", item.type, item.name, item.problem));
    }
    if (claimed + left == 0) return;
    log(api_, logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("{} takes {} of {} nodes, in {} {}", place_.owner->device().name, claimed, claimed + left,
                    groups.size(), groups.size() == 1 ? "group" : "groups"));
}

} // namespace clgraft::ort
