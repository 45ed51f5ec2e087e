// A user's kernel is always a program of its own. The engine's generated kernels share programs, because a program
// costs far more than a kernel. Each is still found by its own key. Programs are built on several threads, where the
// device allows that.
//
// On disk each entry is one file with a checksum, written under a temporary name and renamed.
#include "compile/kernel_cache.hpp"

#include "compile/exit_watch.hpp"
#include "compile/macro_stack.hpp"
#include "compile/parameter_types.hpp"
#include "ir/errors.hpp"

#include <thread>

namespace clgraft::core {
namespace {

constexpr size_t max_programs_in_memory = 1024;
constexpr size_t least_batch = 6;
constexpr size_t max_batch = 64;

} // namespace

std::vector<compiled_program> kernel_cache::get(const std::vector<kernel_source>& sources) {
    std::map<digest, std::shared_future<compiled_program>> wanted;
    std::vector<claim> claims;
    {
        const std::lock_guard lock(mutex_);
        evict_unused();
        for (const kernel_source& source : sources) {
            if (wanted.contains(source.key)) continue;
            const auto [known, is_new] = programs_.try_emplace(source.key);
            if (is_new) known->second = claims.emplace_back(claim{&source, {}}).result.get_future().share();
            if (!is_new) ++services_.hits;
            wanted.emplace(*known);
        }
    }
    // Every claim is settled before waiting for other threads' claims, so two callers never wait for each other.
    build_all(load_or_batch(claims));

    std::vector<compiled_program> results;
    results.reserve(sources.size());
    for (const kernel_source& source : sources) {
        try {
            results.push_back(wanted.at(source.key).get());
        } catch (const error& raw) {
            throw source.explain(raw);
        }
    }
    return results;
}

void kernel_cache::evict_unused() {
    if (programs_.size() <= max_programs_in_memory) return;
    // Plans keep their own modules alive, and the rest can come back from disk.
    std::erase_if(programs_, [](const auto& item) {
        return item.second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
}

std::optional<compiled_program> kernel_cache::load(const kernel_source& source,
                                                   std::map<digest, compiled_program>& shared) {
    std::optional<cache_entry> entry = services_.disk ? services_.disk->load(source.key) : std::nullopt;
    if (!entry) return {};
    try {
        if (!entry->shared_program)
            return compiled_program{device_->load(entry->binary, entry->kernels), source.suffix()};
        compiled_program& holder = shared[*entry->shared_program];
        if (!holder.module) {
            entry = services_.disk->load(*entry->shared_program);
            if (!entry) return {};
            holder.module = device_->load(entry->binary, entry->kernels);
        }
        return compiled_program{holder.module, source.suffix()};
    } catch (const error&) {
        return {};
    }
}

std::vector<kernel_cache::batch> kernel_cache::load_or_batch(std::vector<claim>& claims) {
    std::vector<batch> batches;
    std::map<std::string, batch> generated;
    std::map<digest, compiled_program> shared;
    for (claim& item : claims) {
        if (const auto loaded = load(*item.source, shared)) {
            ++services_.hits;
            item.result.set_value(*loaded);
        } else if (item.source->generated) {
            generated[item.source->body->options].push_back(&item);
        } else {
            batches.push_back({&item});
        }
    }
    // A program costs far more than a kernel, so there are only as many as the threads can use.
    const size_t threads = device_->facts.parallel_builds ? std::max(std::thread::hardware_concurrency(), 1U) : 1;
    for (const auto& [options, members] : generated) {
        const size_t programs = std::clamp<size_t>(members.size() / least_batch, 1, threads);
        const size_t size = std::min((members.size() + programs - 1) / programs, max_batch);
        for (size_t i = 0; i < members.size(); ++i) {
            if (i % size == 0) batches.emplace_back();
            batches.back().push_back(members[i]);
        }
    }
    return batches;
}

void kernel_cache::build_all(const std::vector<batch>& batches) {
    if (batches.empty()) return;
    size_t done = 0;
    const auto report = [&](const std::string& node) {
        if (services_.on_progress) services_.on_progress(done, batches.size(), node);
    };
    std::atomic<size_t> next = 0;
    const auto work = [&] {
        for (size_t i = next++; i < batches.size(); i = next++) {
            std::unique_lock lock(services_.progress_mutex);
            report(batches[i].front()->source->node);
            lock.unlock();
            build(batches[i]);
            lock.lock();
            if (++done == batches.size()) report({});
        }
    };
    std::vector<std::future<void>> helpers;
    const size_t threads = device_->facts.parallel_builds ? std::thread::hardware_concurrency() : 1;
    for (size_t i = 1; i < std::min(threads, batches.size()); ++i) helpers.push_back(std::async(work));
    work();
}

std::shared_ptr<driver::module> kernel_cache::compile(const std::string& text, const kernel_source& first,
                                                      const std::vector<std::string>& entry_points) {
    const std::string& options = first.body->options;
    if (device_->facts.backend == backend::cuda)
        return device_->build(without_macro_pragmas(text, options), options, entry_points);
    std::shared_ptr<driver::module> built = device_->build(text, options, entry_points);
    resolve_parameter_types(*device_, text, options, first.generated, built->kernels);
    return built;
}

void kernel_cache::build(const batch& members) noexcept {
    const kernel_source& first = *members.front()->source;
    const bool alone = members.size() == 1;
    try {
        unstored_program built{nullptr, first.key, {}};
        bool is_template = alone && first.is_clearly_template();
        std::string text = alone ? first.text(is_template) : "";
        std::vector<std::string> entry_points;
        for (const claim* member : members) {
            entry_points.push_back(member->source->entry_point + member->source->suffix());
            if (alone) break;
            text += member->source->batch_text();
            built.members.push_back(member->source->key);
            built.key = hasher().add(built.key).add(member->source->key).result();
        }
        try {
            built.module = compile(text, first, entry_points);
        } catch (const error& failure) {
            if (!alone || !first.needs_template(failure)) throw;
            built.module = compile(first.text(true), first, entry_points);
            is_template = true;
        }
        for (auto& item : built.module->kernels) item.second.is_template = is_template;
        if (services_.disk) built.module->expect_binary();
        ++services_.compiles;
        watch_for_exit();
        built_since_run_ = true;
        const std::lock_guard lock(mutex_);
        if (services_.disk) unstored_.push_back(built);
        for (claim* member : members) member->result.set_value({built.module, member->source->suffix()});
    } catch (...) {
        if (alone) {
            const std::lock_guard lock(mutex_);
            programs_.erase(first.key);
            members.front()->result.set_exception(std::current_exception());
            return;
        }
        // Halving finds the kernel at fault in few builds, and the others still get their programs.
        const auto middle = members.begin() + std::ssize(members) / 2;
        build({members.begin(), middle});
        build({middle, members.end()});
    }
}

void kernel_cache::note_first_run() {
    if (built_since_run_.exchange(false)) watch_for_exit();
}

void kernel_cache::store(const std::function<bool(const driver::module*)>& wanted) noexcept {
    // Fetching a binary runs the driver's compiler.
    if (is_exiting()) return;
    try {
        std::vector<unstored_program> taken;
        {
            const std::lock_guard lock(mutex_);
            const auto first =
                std::stable_partition(unstored_.begin(), unstored_.end(), [&](const unstored_program& item) {
                    return wanted && !wanted(item.module.get());
                });
            taken.assign(first, unstored_.end());
            unstored_.erase(first, unstored_.end());
        }
        for (const unstored_program& item : taken) {
            const cache_entry entry{{}, item.module->kernels, item.module->binary()};
            if (entry.binary.empty()) continue;
            services_.disk->store(item.key, entry);
            for (const digest& member : item.members) services_.disk->store(member, {item.key, {}, {}});
        }
        if (!taken.empty()) services_.disk->trim();
    } catch (const std::exception&) {
        // What could not be stored is compiled again next time.
    }
}

} // namespace clgraft::core
