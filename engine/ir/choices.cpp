// The part of `lowering` that picks among the ways to run a node.
#include "ir/errors.hpp"
#include "ir/lowering.hpp"
#include "ir/variants.hpp"

namespace clgraft::core {
namespace {

/// What nearly every GPU allows. A CPU allows more, but keeps a group's private arrays on its stack.
constexpr int64_t largest_offered_group = 1024;

/// From each octave, the divisor with the most factors of two.
std::vector<int64_t> spread_divisors(int64_t size, int64_t limit) {
    std::vector<int64_t> divisors;
    for (int64_t low = 1; low <= std::min(size, limit); low *= 2) {
        int64_t best = 0;
        for (int64_t next = low; next < 2 * low && next <= limit && best != low; ++next) {
            if ((next & -next) > (best & -best) && size % next == 0) best = next;
        }
        if (best != 0) divisors.push_back(best);
    }
    return divisors;
}

void add_local_sizes(std::span<const int64_t> global, int64_t limit, const std::string& start,
                     std::vector<std::string>& names) {
    for (const int64_t size : spread_divisors(global.front(), limit)) {
        const std::string name = start + std::to_string(size);
        if (global.size() == 1) names.push_back(name);
        if (global.size() > 1) add_local_sizes(global.subspan(1), limit / size, name + "x", names);
    }
}

bool divides(const std::vector<int64_t>& local, const std::vector<int64_t>& global) {
    return std::equal(local.begin(), local.end(), global.begin(), global.end(),
                      [](int64_t part, int64_t whole) { return part > 0 && whole % part == 0; });
}

} // namespace

selection parse_selection(const std::vector<std::string>& assignments) {
    selection parsed;
    for (const std::string& assignment : assignments) {
        const size_t equals = assignment.rfind('=');
        if (equals == std::string::npos) refuse("a choice is NAME=OPTION or NODE.NAME=OPTION, not \"{}\"", assignment);
        parsed[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
    return parsed;
}

const std::string* lowering::selected(const std::string& name) const {
    if (setup_.choices.empty()) return nullptr;
    auto found = setup_.choices.find(id_ + "." + name);
    if (found == setup_.choices.end()) found = setup_.choices.find(name);
    return found != setup_.choices.end() ? &found->second : nullptr;
}

bool lowering::is_selected(const std::string& choice, const std::string& option) const {
    const std::string* found = selected(choice);
    if (found == nullptr && preferred_ != nullptr && preferred_->contains(choice)) found = &preferred_->at(choice);
    return found != nullptr && *found == option;
}

std::string lowering::choose_among(const std::string& name, option_names usable, const std::vector<option>& others) {
    choice made{id_, name, usable, usable->front()};
    const auto take = [&](const selection& from, const std::string& key) {
        const auto wanted = from.find(key);
        if (wanted == from.end()) return false;
        if (std::find(usable->begin(), usable->end(), wanted->second) != usable->end()) made.chosen = wanted->second;
        return true;
    };
    if (preferred_ != nullptr) made.tuned = take(*preferred_, name);
    if (setup_.choices.empty()) return graph_.choices.emplace_back(std::move(made)).chosen;
    for (const std::string& key : {name, id_ + "." + name}) {
        if (!take(setup_.choices, key)) continue;
        std::set<std::string>& offered = offered_[key];
        offered.insert(usable->begin(), usable->end());
        for (const option& item : others) offered.insert(item.name);
    }
    return graph_.choices.emplace_back(std::move(made)).chosen;
}

std::string lowering::choose(const std::string& name, const std::vector<option>& options) {
    std::vector<std::string> usable;
    for (const option& item : options) {
        if (item.usable) usable.push_back(item.name);
    }
    if (usable.empty()) fail(status::unsupported, "no option of \"{}\" is usable here", name);
    return choose_among(name, std::make_shared<const std::vector<std::string>>(std::move(usable)), options);
}

std::string lowering::calibrated(const std::string& name) const {
    if (device_ >= setup_.calibrations.size()) return {};
    const auto found = setup_.calibrations[device_].find(name);
    return found != setup_.calibrations[device_].end() ? found->second : "";
}

std::string lowering::choose_for_device(const std::string& name, std::vector<option> options) {
    std::stable_partition(options.begin(), options.end(),
                          [best = calibrated(name)](const option& item) { return item.name == best; });
    return choose(name, options);
}

void lowering::check_selections() const {
    for (const auto& [key, wanted] : setup_.choices) {
        const auto offered = offered_.find(key);
        if (offered == offered_.end()) {
            std::set<std::string> names;
            for (const choice& made : graph_.choices) names.insert(made.name);
            refuse("no node has the choice \"{}\"; the choices are: {}", key, quoted_list(names));
        }
        if (!offered->second.contains(wanted))
            refuse("\"{}\" has no option \"{}\"; it has: {}", key, wanted, quoted_list(offered->second));
    }
}

named_integers lowering::specialise(custom_gpu_primitive& kernel, const expression_scope& scope) {
    if (!kernel.variants.empty()) {
        const std::vector<kernel_variant> variants = std::exchange(kernel.variants, {});
        std::vector<option> options;
        for (const kernel_variant& variant : variants) {
            options.push_back(
                {variant.name, applies(variant, scope) && is_satisfiable(with_variant(kernel, variant), {}, scope)});
        }
        options.push_back({general_variant});
        const std::string chosen = choose(variant_choice, options);
        for (const kernel_variant& variant : variants) {
            if (variant.name == chosen) kernel = with_variant(kernel, variant);
        }
    }
    named_integers values;
    if (kernel.tunables.empty() && kernel.constraints.empty()) return values;
    if (!is_satisfiable(kernel, {}, scope))
        refuse("no values of its tunables meet all the constraints: {}", quoted_list(kernel.constraints));
    // Those that the user has selected go first, so that the others give way to them. JSON keeps no order.
    std::vector<tunable> in_turn = kernel.tunables;
    std::sort(in_turn.begin(), in_turn.end(), [](const tunable& a, const tunable& b) { return a.name < b.name; });
    std::stable_partition(in_turn.begin(), in_turn.end(),
                          [&](const tunable& item) { return selected(item.name) != nullptr; });
    for (const tunable& item : in_turn) {
        std::vector<option> options;
        for (const int64_t value : item.values) {
            values[item.name] = value;
            options.push_back({std::to_string(value), is_satisfiable(kernel, values, scope)});
        }
        values[item.name] = std::stoll(choose(item.name, options));
    }
    for (const tunable& item : kernel.tunables) kernel.defines.push_back({item.name, item.name, true});
    kernel.tunables.clear();
    kernel.constraints.clear();
    return values;
}

std::vector<std::string> local_size_options(const std::vector<int64_t>& global, int64_t largest_group) {
    std::vector<std::string> names{any_local_size};
    add_local_sizes(global, largest_group, "", names);
    return names;
}

void lowering::choose_local_size(kernel_call& call) {
    const auto limit = std::min(static_cast<int64_t>(device().max_work_group_size), largest_offered_group);
    option_names& usual = local_sizes_[{call.gws.samples(), limit}];
    if (!usual) usual = std::make_shared<const std::vector<std::string>>(local_size_options(call.gws.samples(), limit));
    std::string chosen;
    const std::string* wanted = selected(local_size_choice);
    if (wanted == nullptr && preferred_ != nullptr && preferred_->contains(local_size_choice))
        wanted = &preferred_->at(local_size_choice);
    // The default suits every global size. Any other is usable only with some.
    const std::vector<int64_t> global = wanted != nullptr ? call.gws.values() : std::vector<int64_t>();
    if (wanted == nullptr && !call.gws.is_fixed())
        graph_.open_local_sizes.push_back({graph_.choices.size(), call.gws, limit});
    if (wanted != nullptr && !numbers_of(*wanted).empty() &&
        std::find(usual->begin(), usual->end(), *wanted) == usual->end()) {
        // The user may select any size, not only those that are worth searching.
        std::vector<option> options;
        for (const std::string& name : *usual) options.push_back({name});
        options.push_back({*wanted, divides(numbers_of(*wanted), global)});
        chosen = choose(local_size_choice, options);
    } else {
        chosen = choose_among(local_size_choice, usual, {});
    }
    if (chosen != any_local_size) call.lws = numbers_of(chosen);
}

} // namespace clgraft::core
