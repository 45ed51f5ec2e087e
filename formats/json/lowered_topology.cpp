#include "json/lowered_topology.hpp"

#include "ir/errors.hpp"

#include <clgraft/primitives/movement.hpp>

namespace clgraft::formats {
namespace {

using core::operation;
using core::output_name;
using core::value_id;

/// Loading the topology makes these again.
bool only_passes_on(const operation& op) {
    return std::holds_alternative<core::view>(op.body) || std::holds_alternative<core::transfer>(op.body);
}

custom_gpu_primitive byte_copy(const std::string& id, const std::string& source, const layout& target) {
    const std::vector<std::string> code{
        "#include <clgraft/snippet.h>",
        "CLGRAFT_KERNEL void copy(CLGRAFT_GLOBAL const uchar* x, CLGRAFT_GLOBAL uchar* y) {",
        "    y[CLGRAFT_GLOBAL_ID] = x[CLGRAFT_GLOBAL_ID];", "}"};
    custom_gpu_primitive kernel(id, {source}, code, "copy",
                                {arg::input(0).reinterpreted(), arg::output(0).reinterpreted()}, "", target,
                                {target.bytes()});
    kernel.cuda_code = code;
    return kernel;
}

class topology_writer {
public:
    topology_writer(const core::graph& source, const std::vector<std::string>& output_names,
                    const std::vector<std::string>& devices)
        : graph_(source), devices_(devices), storage_(source.values.size()), names_(source.values.size()) {
        result_.outputs = output_names;
        std::iota(storage_.begin(), storage_.end(), 0);
        for (const operation& op : source.operations) {
            if (only_passes_on(op)) storage_[op.outputs.front()] = storage_[op.inputs.front()];
        }
        for (const value_id id : source.inputs) {
            taken_.insert(names_[id] = source.values[id].name);
            result_.add(pack(input_layout(names_[id], layout_of(id))));
        }
        // An input that is an output needs no node: the engine copies it.
        for (size_t i = 0; i < output_names.size(); ++i) {
            if (taken_.contains(output_names[i])) {
                copied_inputs_.insert(source.outputs[i]);
            } else {
                outputs_[output_names[i]] = source.outputs[i];
                if (is_as_stored(source.outputs[i])) wanted_[storage_[source.outputs[i]]] = output_names[i];
            }
        }
    }

    document write() {
        // Backwards, so that a node's name goes to the operation that gives its result.
        std::vector<std::string> ids(graph_.operations.size());
        for (size_t i = ids.size(); i-- > 0;) {
            const operation& op = graph_.operations[i];
            if (!only_passes_on(op) && (op.outputs.empty() || !copied_inputs_.contains(op.outputs.front())))
                ids[i] = name_operation(op);
        }
        for (size_t i = 0; i < ids.size(); ++i) {
            if (!ids[i].empty()) add_operation(graph_.operations[i], ids[i]);
        }
        for (const auto& [name, id] : outputs_) {
            if (names_[storage_[id]] != name) add_alias(name, id);
        }
        return std::move(result_);
    }

private:
    layout layout_of(value_id id) const { return graph_.values[id].layout.sample(); }
    bool is_as_stored(value_id id) const { return layout_of(id) == layout_of(storage_[id]); }

    /// Takes the id if neither it nor the names of its outputs belong to another.
    bool claim(const std::string& id, std::span<const value_id> outputs) {
        const size_t count = std::max<size_t>(outputs.size(), 1);
        for (size_t i = 0; i < count; ++i) {
            const std::string name = output_name(id, i);
            const auto wanted = i < outputs.size() ? wanted_.find(outputs[i]) : wanted_.end();
            const bool is_own = wanted != wanted_.end() && wanted->second == name;
            if (taken_.contains(name) || (outputs_.contains(name) && !is_own)) return false;
        }
        for (size_t i = 0; i < count; ++i) taken_.insert(output_name(id, i));
        for (size_t i = 0; i < outputs.size(); ++i) names_[outputs[i]] = output_name(id, i);
        return true;
    }

    /// The name itself, or "NAME#2" and so on.
    std::string fresh_id(const std::string& name, std::span<const value_id> outputs = {}) {
        size_t& copies = copies_[name];
        std::string id = name;
        while (!claim(id, outputs)) id = fmt::format("{}#{}", name, ++copies + 1);
        return id;
    }

    std::string name_operation(const operation& op) {
        for (size_t i = 0; i < op.outputs.size(); ++i) {
            const auto wanted = wanted_.find(op.outputs[i]);
            const std::string suffix = output_name("", i);
            if (wanted == wanted_.end() || !wanted->second.ends_with(suffix)) continue;
            std::string id = wanted->second.substr(0, wanted->second.size() - suffix.size());
            if (!id.empty() && claim(id, op.outputs)) return id;
        }
        return fresh_id(op.nodes.back(), op.outputs);
    }

    /// Of the buffer that holds the value. A constant gets its node when it is first asked for.
    std::string stored_name(value_id id) {
        const core::value& stored = graph_.values[storage_[id]];
        if (!stored.data) return names_[storage_[id]];
        std::string& name = constants_[stored.data->identity];
        if (name.empty())
            result_.add(pack(data(name = fresh_id(stored.name), stored.data->layout, stored.data->values)));
        return name;
    }

    /// A node that shows the value's buffer under the value's layout. That is free if the layout is dense.
    void add_alias(const std::string& name, value_id id) {
        std::string source = stored_name(id);
        if (!layout_of(id).is_dense()) return result_.add(byte_copy(name, source, layout_of(id)));
        if (const layout stored = layout_of(storage_[id]); !stored.is_dense()) {
            permute as_it_lies(fresh_id(name), {source});
            as_it_lies.axes = stored.memory_order();
            result_.add(pack(as_it_lies));
            source = as_it_lies.id;
        }
        reshape shaped(name, {source});
        shaped.shape = layout_of(id).shape;
        result_.add(pack(shaped));
    }

    /// A kernel has its layouts in its defines and arguments already, so it need not cost a copy to show it one.
    std::string input_name(value_id id, bool is_kernel) {
        if (is_as_stored(id) || (is_kernel && !layout_of(id).is_dense())) return stored_name(id);
        if (names_[id].empty()) add_alias(names_[id] = fresh_id(graph_.values[id].name), id);
        return names_[id];
    }

    void add_operation(const operation& op, const std::string& id) {
        const auto* call = std::get_if<core::kernel_call>(&op.body);
        const auto placed = [&](auto descriptor) {
            descriptor.id = id;
            descriptor.device = devices_[op.device];
            descriptor.input.clear();
            for (const value_id input : op.inputs) descriptor.input.push_back(input_name(input, call != nullptr));
            return descriptor;
        };
        if (call != nullptr) return result_.add(placed(call->descriptor));
        result_.add(pack(placed(std::get<core::host_call>(op.body).descriptor)));
    }

    const core::graph& graph_;
    const std::vector<std::string>& devices_;
    /// For each value, the one whose elements it views or has from another device.
    std::vector<value_id> storage_;
    std::vector<std::string> names_;
    /// The outputs that need a node, and the name that each result should have to be one.
    std::map<std::string, value_id> outputs_;
    std::map<value_id, std::string> wanted_;
    std::set<value_id> copied_inputs_;
    std::set<std::string> taken_;
    std::map<std::string, size_t> copies_;
    std::map<core::digest, std::string> constants_;
    document result_;
};

} // namespace

document lowered_topology(const core::graph& source, const std::vector<std::string>& output_names,
                          const std::vector<std::string>& devices) {
    return topology_writer(source, output_names, devices).write();
}

} // namespace clgraft::formats
