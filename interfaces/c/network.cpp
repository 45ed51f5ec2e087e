#include "handles.hpp"
#include "runtime/check/entries.hpp"
#include "runtime/proof.hpp"
#include "tune/confirm.hpp"
#include "json/lowered_topology.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

core::network& network_of(const clgraft_network* network) { return *required(network, "network").object; }

} // namespace

clgraft_status clgraft_network_create(clgraft_program* program, const clgraft_network_config* config,
                                      clgraft_network** network) {
    return produce(network, [&] {
        const clgraft_network_config given = read_optional(config, "the network's config");
        return new clgraft_network(std::make_shared<core::network>(
            required(program, "program").object, network_config{given.profiling != 0, given.native_queue},
            core::confirm_winners));
    });
}

void clgraft_network_retain(clgraft_network* network) { retain(network); }
void clgraft_network_release(clgraft_network* network) { release(network); }

clgraft_status clgraft_network_set_input(clgraft_network* network, const char* name, clgraft_memory* memory) {
    return guarded([&] {
        network_of(network).set_input(required_text(name, "name"), memory != nullptr ? memory->object : nullptr);
    });
}

clgraft_status clgraft_network_set_output(clgraft_network* network, const char* name, clgraft_memory* memory) {
    return guarded([&] {
        network_of(network).set_output(required_text(name, "name"), memory != nullptr ? memory->object : nullptr);
    });
}

clgraft_status clgraft_network_set_parameter(clgraft_network* network, const char* node, const char* name,
                                             double value) {
    return guarded(
        [&] { network_of(network).set_parameter(required_text(node, "node"), required_text(name, "name"), value); });
}

clgraft_status clgraft_network_set_integer_parameter(clgraft_network* network, const char* node, const char* name,
                                                     int64_t value) {
    return guarded(
        [&] { network_of(network).set_parameter(required_text(node, "node"), required_text(name, "name"), value); });
}

clgraft_status clgraft_network_set_unsigned_parameter(clgraft_network* network, const char* node, const char* name,
                                                      uint64_t value) {
    return guarded(
        [&] { network_of(network).set_parameter(required_text(node, "node"), required_text(name, "name"), value); });
}

clgraft_status clgraft_network_prepare(clgraft_network* network) {
    return guarded([&] { network_of(network).prepare(); });
}

clgraft_status clgraft_network_get_output_layout(clgraft_network* network, const char* name,
                                                 const clgraft_layout** layout) {
    return produce(layout, [&] {
        const clgraft::layout described = network_of(network).output_layout(required_text(name, "name"));
        auto& [kept, dtos] = network->output_layouts[name];
        if (!dtos || kept != described) dtos = std::make_unique<lazy_dtos>();
        kept = described;
        return dtos->get<clgraft_layout>(0, [&](dto_storage& storage) { return to_dto(described, storage); });
    });
}

clgraft_status clgraft_network_describe_plan(clgraft_network* network, clgraft_plan_format format, char** text) {
    return produce(text, [&] {
        return copy_string(
            core::describe(network_of(network).plans(), detail::read_enum(format, plan_format::json, "plan format")));
    });
}

clgraft_status clgraft_network_get_lowered(clgraft_network* network, clgraft_topology** topology) {
    return produce(topology, [&] {
        const core::program& compiled = network_of(network).compiled();
        // The result has no originals, so this is the last chance.
        core::prove_grafts(network_of(network));
        return make_handle(formats::lowered_topology(network_of(network).standalone_graph(),
                                                     compiled.topology().output_names, compiled.device_specs()));
    });
}

clgraft_status clgraft_network_execute(clgraft_network* network, clgraft_event* const* wait_for, size_t wait_count,
                                       clgraft_event** done) {
    return guarded([&] {
        std::vector<std::shared_ptr<core::event>> earlier;
        for (clgraft_event* item : detail::read_array(wait_for, wait_count, "wait_for"))
            earlier.push_back(required(item, "wait_for[i]").object);
        std::shared_ptr<core::event> run = network_of(network).execute(earlier);
        if (done != nullptr) *done = new clgraft_event(std::move(run));
    });
}

clgraft_status clgraft_network_get_output(clgraft_network* network, const char* name, clgraft_memory** memory) {
    return produce(memory, [&] { return new clgraft_memory(network_of(network).output(required_text(name, "name"))); });
}

clgraft_status clgraft_network_get_check_report(clgraft_network* network, const clgraft_check_entry* const** entries,
                                                size_t* count) {
    return produce(count, [&] {
        const std::vector<check_entry>& found = network_of(network).check_entries();
        dto_storage storage;
        required(entries, "entries") = storage.array(found, [&](const check_entry& entry) {
            return storage.keep(clgraft_check_entry{
                sizeof(clgraft_check_entry), static_cast<clgraft_check_kind>(entry.kind),
                core::is_finding(entry.kind) ? 1 : 0, storage.text(entry.message), storage.text(entry.node),
                entry.argument, storage.text(entry.parameter), storage.text(entry.tensor), entry.offset,
                storage.array(entry.index), entry.index.size(), entry.count, storage.text(entry.file), entry.line});
        });
        network->check_report = std::move(storage);
        return found.size();
    });
}

clgraft_status clgraft_network_reset_carried(clgraft_network* network) {
    return guarded([&] { network_of(network).carried().reset(); });
}

clgraft_status clgraft_network_cut_carried(clgraft_network* network, int64_t length) {
    return guarded([&] { network_of(network).carried().cut(length); });
}

clgraft_status clgraft_network_get_carried_length(clgraft_network* network, int64_t* length) {
    return produce(length, [&] { return network_of(network).carried().length(); });
}

clgraft_status clgraft_network_get_carried(clgraft_network* network, const char* name, clgraft_memory** memory) {
    return produce(
        memory, [&] { return new clgraft_memory(network_of(network).carried().copy_of(required_text(name, "name"))); });
}

clgraft_status clgraft_network_cancel(clgraft_network* network) {
    return guarded([&] { network_of(network).cancel(); });
}
