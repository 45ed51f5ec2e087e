#include "tune/test_bench.hpp"

#include "ir/errors.hpp"
#include "ir/variants.hpp"
#include "plan/winners.hpp"
#include "runtime/difference.hpp"
#include "runtime/read_buffer.hpp"
#include "tune/share_program.hpp"

#include <cmath>
#include <cstring>

namespace clgraft::core {
namespace {

/// After a buffer, so that a tile which overshoots is caught and does no harm.
constexpr size_t guard_bytes = size_t{256} << 10U;
/// Every byte of an output: NaN or -1, and then a huge number.
constexpr std::array<std::string_view, 2> poisons{"\xff", "\x7b"};

/// The first difference, or nothing.
std::string compare(const std::string& actual, const std::string& expected, const layout& described, double tolerance,
                    double scale) {
    if (actual == expected) return {};
    const data_type type = described.data_type;
    const size_t size = size_of(type);
    const size_t bytes = described.bytes();
    if (actual.compare(bytes, guard_bytes, expected, bytes, guard_bytes) != 0) return "is written past its end";
    if (tolerance == 0) tolerance = default_tolerance(type);
    for (size_t i = 0; i * size < bytes; ++i) {
        if (std::memcmp(actual.data() + i * size, expected.data() + i * size, size) == 0) continue;
        const double got = element_at(actual, type, i);
        const double wanted = element_at(expected, type, i);
        const bool is_close =
            std::isfinite(wanted) && std::fabs(got - wanted) <= tolerance * (std::fabs(wanted) + scale);
        if (is_floating(type) && (is_close || (std::isnan(got) && std::isnan(wanted)))) continue;
        return fmt::format("has {:.9g} at offset {}, where the default has {:.9g}", got, i, wanted);
    }
    return {};
}

} // namespace

test_bench::test_bench(const tuning_site& site, const plan_recipe& recipe, source_library& sources, double tolerance)
    : site_(site), sources_(sources), tolerance_(tolerance), queue_(site.device->device->open_stream(nullptr, true)),
      candidates_(site.device->device, services_) {
    const driver::device_facts& facts = site.device->device->facts;
    for_engine_.options.fusion = recipe.options.fusion;
    for_engine_.devices = {{&facts, &site.device->kernels}};
    for_candidates_ = for_engine_;
    for_candidates_.devices.front().kernels = &candidates_;
    const custom_gpu_primitive* own = site.item->kernel.get();
    renames_ = own != nullptr && facts.backend == backend::opencl && !(own->tunables.empty() && own->variants.empty());

    lowering_setup unforced = site.setup;
    unforced.choices.clear();
    graph lowered = site.context;
    lower_into(lowered, unforced, {});
    for (const value_id id : lowered.outputs) output_layouts_.push_back(lowered.values[id].layout.value());
    for (const layout& described : output_layouts_) outputs_.push_back(allocate_guarded(described.bytes()));
    for (const std::string& bytes : site.contents) {
        // A device's limit on constant memory counts a buffer's whole size.
        const bool may_be_constant = bytes.size() <= facts.max_constant_bytes;
        inputs_.push_back(may_be_constant ? site.device->device->allocate(bytes.size())
                                          : allocate_guarded(bytes.size()));
    }
    default_ = bind(plan_graph(for_engine_, unforced, std::move(lowered), sources_), false);
    for (size_t poison = 0; poison < poisons.size(); ++poison) {
        run_poisoned(*default_, poison);
        expected_.at(poison) = read_all(outputs_);
    }
    inputs_afterwards_ = read_all(inputs_);
    for (size_t i = 0; i < outputs_.size(); ++i)
        scales_.push_back(typical_magnitude(std::string_view(expected_[0][i]).substr(0, output_layouts_[i].bytes()),
                                            output_layouts_[i].data_type, 0.5));
}

std::string test_bench::why_blind() const {
    if (!site_.knows_scalars) return "it reads a few integers that are worked out on the device, and may be scalars";
    const value_list& captured = site_.context.inputs;
    for (const size_t position : site_.integer_data) {
        const auto place = std::find(captured.begin(), captured.end(), site_.arguments[position]);
        if (place == captured.end()) continue;
        const std::string& bytes = site_.contents[static_cast<size_t>(place - captured.begin())];
        if (!bytes.empty() && bytes.find_first_not_of('\0') == std::string::npos)
            return fmt::format("the integers of its input {} are all zero, so a wrong candidate could pass", position);
    }
    return outputs_vary() ? "" : "on these inputs all its results are equal, so a wrong candidate could pass";
}

bool test_bench::outputs_vary() const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
        const std::string_view bytes = std::string_view(expected_[0][i]).substr(0, output_layouts_[i].bytes());
        const size_t size = size_of(output_layouts_[i].data_type);
        if (bytes.size() == size && scales_[i] != 0) return true;
        if (bytes.size() > size && bytes.substr(size) != bytes.substr(0, bytes.size() - size)) return true;
    }
    return site_.contents.empty();
}

void test_bench::lower_into(graph& target, const lowering_setup& setup, const selection& preferred) const {
    const node& item = *site_.item;
    lowering builder(target, setup);
    builder.begin(item.id, 0, site_.is_graph_output);
    builder.prefer(&preferred);
    const size_t first_own = target.values.size();
    const value_list results =
        item.kernel ? builder.add(*item.kernel, site_.arguments) : item.lower(builder, site_.arguments);
    const std::vector<value_id> storage = viewed_values(target);
    std::set<value_id> taken;
    for (size_t i = 0; i < results.size(); ++i) {
        const value_id buffer = storage[results[i]];
        const tensor_layout wanted =
            output_layouts_.empty() ? builder.layout_of(results[i]) : tensor_layout(output_layouts_.at(i));
        const bool is_own = buffer >= first_own && !target.values[buffer].data && taken.insert(buffer).second;
        target.outputs.push_back(
            is_own && builder.layout_of(results[i]) == wanted ? results[i] : builder.convert(results[i], wanted));
    }
}

std::vector<choice> test_bench::resolve(const selection& preferred) const {
    graph lowered = site_.context;
    lower_into(lowered, site_.setup, preferred);
    // A kernel with a reqd_work_group_size has no other local size.
    const auto is_fixed = [](const task& item) {
        const auto* launch = std::get_if<kernel_launch>(&item.work);
        return launch != nullptr && launch->module->kernels.at(launch->entry_point).required_local_size[0] != 0;
    };
    const plan& usual = default_->plan;
    if (!lowered.choices.empty() && lowered.choices.back().name == local_size_choice &&
        selection_of(lowered.choices)[variant_choice] == selection_of(usual.choices)[variant_choice] &&
        std::any_of(usual.tasks.begin(), usual.tasks.end(), is_fixed)) {
        lowered.choices.back().options = std::make_shared<const std::vector<std::string>>(1, any_local_size);
    }
    return std::move(lowered.choices);
}

graph test_bench::lower_all(const std::vector<selection>& ways, bool renamed) {
    graph lowered = site_.context;
    for (const selection& way : ways) lower_into(lowered, site_.setup, way);
    for (size_t i = site_.context.operations.size(); renamed && i < lowered.operations.size(); ++i) {
        auto* call = std::get_if<kernel_call>(&lowered.operations[i].body);
        if (call != nullptr && !call->generated) make_shareable(*call, sources_);
    }
    return lowered;
}

void test_bench::compile(const std::vector<selection>& ways) {
    const uint64_t before = services_.compiles;
    try {
        plan_graph(for_candidates_, site_.setup, lower_all(ways, renames_), sources_);
    } catch (const error&) {
        // The cache keeps the kernels that did build.
    }
    // Where no two could share a program, the attempts only cost time.
    if (ways.size() > 4 && services_.compiles - before >= ways.size()) renames_ = false;
}

std::shared_ptr<test_bench::trial> test_bench::build(const selection& way) {
    const auto attempt = [&](bool renamed) {
        return bind(plan_graph(for_candidates_, site_.setup, lower_all({way}, renamed), sources_), renamed);
    };
    if (!renames_) return attempt(false);
    try {
        return attempt(true);
    } catch (const error& failure) {
        if (failure.code() != status::build_failed) throw;
    }
    std::shared_ptr<trial> built = attempt(false);
    renames_ = false;
    return built;
}

std::shared_ptr<test_bench::trial> test_bench::build_unchanged(const selection& way) {
    return bind(plan_graph(for_engine_, site_.setup, lower_all({way}, false), sources_), false);
}

std::shared_ptr<driver::buffer> test_bench::allocate_guarded(size_t bytes) const {
    driver::device& device = *site_.device->device;
    return device.allocate(bytes + guard_bytes <= device.facts.max_buffer_bytes ? bytes + guard_bytes : bytes);
}

std::shared_ptr<test_bench::trial> test_bench::bind(plan made, bool renamed) {
    const std::vector<device_slot*> devices{site_.device};
    constants_.provide(made, devices);
    auto result = std::make_shared<trial>(trial{std::move(made)});
    result->is_renamed = renamed;
    const plan& planned = result->plan;
    buffer_table& buffers = result->buffers = planned.constants;
    for (size_t i = 0; i < inputs_.size(); ++i) buffers[planned.inputs[i]] = inputs_[i];
    for (size_t i = 0; i < outputs_.size(); ++i) buffers[planned.outputs[i]] = outputs_[i];
    for (const task& item : planned.tasks) {
        for (const value_id id : item.outputs) {
            const size_t bytes = planned.values[id].bytes;
            if (!buffers[id])
                buffers[id] =
                    planned.unshared.contains(id) ? site_.device->device->allocate(bytes) : allocate_guarded(bytes);
        }
        bound_task& bound = result->tasks.emplace_back(item, planned, devices, *queue_);
        bound.bind(buffers);
        for (const auto& [key, value] : *site_.parameters) bound.set_parameter(key.first, key.second, value);
    }
    return result;
}

double test_bench::run_poisoned(trial& candidate, size_t poison) try {
    for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!site_.contents[i].empty()) queue_->write(*inputs_[i], site_.contents[i].data(), site_.contents[i].size());
    }
    for (const task& item : candidate.plan.tasks) {
        for (const value_id id : item.outputs) {
            driver::buffer& target = *candidate.buffers[id];
            if (target.bytes != 0) queue_->fill(target, poisons.at(poison), target.bytes);
        }
    }
    return run(candidate);
} catch (const error&) {
    // The launches before the one that failed still use the trial's buffers.
    queue_->finish();
    throw;
}

std::vector<std::string> test_bench::read_all(const buffer_table& buffers) const {
    std::vector<std::string> contents;
    for (const auto& buffer : buffers) contents.push_back(read_buffer<std::string>(*queue_, *buffer, buffer->bytes));
    return contents;
}

test_bench::verdict test_bench::check(trial& candidate, size_t poison) {
    const double milliseconds = run_poisoned(candidate, poison);
    const std::vector<std::string> actual = read_all(outputs_);
    for (size_t i = 0; i < actual.size(); ++i) {
        const std::string difference =
            compare(actual[i], expected_.at(poison)[i], output_layouts_[i], tolerance_, scales_[i]);
        if (!difference.empty()) return {milliseconds, fmt::format("output {} {}", i, difference)};
    }
    return {milliseconds, {}};
}

std::string test_bench::check_fully(trial& candidate) {
    for (size_t poison = 0; poison < poisons.size(); ++poison) {
        if (const verdict found = check(candidate, poison); !found.mismatch.empty()) return found.mismatch;
    }
    const std::vector<std::string> afterwards = read_all(inputs_);
    for (size_t i = 0; i < inputs_.size(); ++i) {
        const size_t bytes = site_.contents[i].size();
        if (afterwards[i].compare(0, bytes, inputs_afterwards_[i], 0, bytes) != 0) return "it changes an input";
    }
    return {};
}

} // namespace clgraft::core
