// Runs on arrays of the host's. A decoder has a hundred of them, and other languages pay for each call.
#include "handles.hpp"
#include "ir/layouts.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

/// The names that the caller of a network sees.
struct own_names {
    explicit own_names(core::network& owner) {
        const core::program& compiled = owner.compiled();
        const core::carried_state& carried = std::as_const(owner).carried();
        for (size_t i = 0; i < compiled.topology().inputs.size(); ++i) {
            if (!carried.has_input(i)) inputs.push_back(&compiled.input(i));
        }
        for (size_t i = 0; i < compiled.topology().outputs.size(); ++i) {
            if (!carried.has_output(i)) outputs.push_back(&compiled.topology().output_names[i]);
        }
    }

    void let_go(core::network& owner) const {
        for (const core::node* input : inputs) owner.set_input(input->id, nullptr);
        for (const std::string* name : outputs) owner.set_output(*name, nullptr);
    }

    std::vector<const core::node*> inputs;
    std::vector<const std::string*> outputs;
};

template <class Item>
auto one_for_each(const Item* items, size_t count, size_t wanted, const std::string& what) {
    if (count != wanted) core::refuse("the program has {} {}, but the count is {}", wanted, what, count);
    return detail::read_array(items, count, "a list of " + what);
}

/// Two buffers may not have the same storage, so an array that overlaps an earlier one is copied.
std::shared_ptr<core::memory> lent(const core::network& owner, const layout& wanted, void* data,
                                   std::map<uintptr_t, uintptr_t>& taken) {
    const std::shared_ptr<core::engine>& engine = owner.compiled().owner();
    const size_t bytes = core::dense_bytes(core::fixed_layout(wanted));
    const auto start = reinterpret_cast<uintptr_t>(data);
    const auto after = taken.lower_bound(start + bytes);
    if (bytes != 0 && wanted.is_dense() && (after == taken.begin() || std::prev(after)->second <= start)) {
        taken[start] = start + bytes;
        return core::memory::wrap_host(engine, wanted, data, bytes);
    }
    std::shared_ptr<core::memory> copy = core::memory::allocate(engine, wanted);
    copy->write(data, bytes);
    return copy;
}

void run_into(core::network& owner, const own_names& names, const std::vector<void*>& arrays) {
    std::vector<bool> is_lent;
    for (const std::string* name : names.outputs) {
        const layout& described = owner.output_layout(*name);
        void* const data = arrays[is_lent.size()];
        if (described.source != shape_source::given)
            core::refuse("only a run decides the shape of the output \"{}\"", *name);
        is_lent.push_back(described.is_dense());
        owner.set_output(*name, is_lent.back() ? core::memory::wrap_host(owner.compiled().owner(), described, data,
                                                                         described.bytes())
                                               : nullptr);
    }
    owner.execute({})->native->wait();
    for (size_t i = 0; i < arrays.size(); ++i) {
        core::memory& result = *owner.output(*names.outputs[i]);
        // Mapping brings the array up to date where the driver keeps a copy.
        is_lent[i] ? result.unmap(result.map(false)) : result.read(arrays[i], core::dense_bytes(result.get_layout()));
    }
}

} // namespace

clgraft_status clgraft_network_lend_inputs(clgraft_network* network, void* const* arrays,
                                           const clgraft_layout* const* layouts, size_t count,
                                           const clgraft_layout* const** output_layouts) {
    return produce(output_layouts, [&] {
        core::network& owner = *required(network, "network").object;
        const own_names names(owner);
        try {
            const auto data = one_for_each(arrays, count, names.inputs.size(), "inputs");
            const auto given = one_for_each(layouts, count, count, "inputs");
            std::map<uintptr_t, uintptr_t> taken;
            for (size_t i = 0; i < count; ++i) {
                layout wanted = from_dto(given[i]);
                const layout& declared = names.inputs[i]->declared_input.value();
                if (!wanted.is_dense()) core::refuse("the layout for \"{}\" must be dense", names.inputs[i]->id);
                if (wanted.rank() == declared.rank())
                    std::tie(wanted.order, wanted.padding) = std::tie(declared.order, declared.padding);
                owner.set_input(names.inputs[i]->id, lent(owner, wanted, data[i], taken));
            }
            dto_storage storage;
            std::vector<std::pair<layout, const clgraft_layout*>> distinct;
            const clgraft_layout* const* listed = storage.array(names.outputs, [&](const std::string* name) {
                const layout& described = owner.output_layout(*name);
                const auto known =
                    std::ranges::find_if(distinct, [&](const auto& item) { return item.first == described; });
                if (known != distinct.end()) return known->second;
                return distinct
                    .emplace_back(described, to_dto(described.source == shape_source::given
                                                        ? layout(described.data_type, described.shape)
                                                        : described,
                                                    storage))
                    .second;
            });
            network->lent_outputs = std::move(storage);
            return listed;
        } catch (...) {
            names.let_go(owner);
            throw;
        }
    });
}

clgraft_status clgraft_network_run_into(clgraft_network* network, void* const* arrays, size_t count) {
    return guarded([&] {
        core::network& owner = *required(network, "network").object;
        const own_names names(owner);
        try {
            const auto data = one_for_each(arrays, count, names.outputs.size(), "outputs");
            run_into(owner, names, {data.begin(), data.end()});
        } catch (...) {
            names.let_go(owner);
            throw;
        }
        names.let_go(owner);
    });
}
