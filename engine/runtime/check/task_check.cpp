#include "runtime/check/task_check.hpp"

#include "ir/kernel_types.hpp"

#include "ir/layouts.hpp"
#include "runtime/faults.hpp"

namespace clgraft::core {
namespace {

using role = task_details::role;

/// A kernel whose results vary could leave a byte as it found it by chance, but not this many times.
constexpr size_t confirming_rounds = 7;

/// The same on both sides. It covers a kernel with too many work-items, or one that takes rows for elements.
size_t guard_size(const task& planned, const layout& described, const driver::device_facts& device) {
    constexpr size_t least = size_t{1} << 16U;
    constexpr size_t most = size_t{1} << 24U;
    size_t items = 0;
    if (const auto* launch = std::get_if<kernel_launch>(&planned.work))
        items = std::min(launch->size.global[0] * launch->size.global[1] * launch->size.global[2], most);
    const size_t wanted =
        std::clamp(4 * std::max(described.bytes(), items * size_of(described.data_type)), least, most);
    return std::min<size_t>(wanted, (device.max_buffer_bytes - described.bytes()) / 2) / poison::period *
           poison::period;
}

std::vector<bool> holes_of(const kernel_launch& launch, size_t position) {
    const driver::type_facts& type = launch.module->kernels.at(launch.entry_point).parameters[position].underlying;

    std::vector<bool> holes(type.fields.empty() || type.name == "array" ? 0 : type.bytes, true);
    for (size_t i = 0; i < type.fields.size() && !holes.empty(); ++i)
        std::fill_n(holes.begin() + static_cast<ptrdiff_t>(type.fields[i].offset),
                    size_of(type_named(type.fields[i].type)), false);
    return holes;
}

struct checked_buffer {
    const task_details::buffer& described;
    value_id id;
    guarded_buffer storage;
    size_t element_size = size_of(described.layout.data_type);
    /// These three are for outputs: the pattern that the plan fills it with, if any, and masks by element and by byte.
    std::string fill = {};
    std::vector<bool> is_padding = {};
    std::vector<bool> is_unwritten = {};

    /// By byte of the struct that its parameter points to: whether that is padding, which a kernel need not write.
    std::vector<bool> is_hole = {};
    /// The input that an output starts as.
    std::optional<value_id> source = {};

    bool is_output() const { return described.use == role::output; }
    bool starts_undefined() const { return described.use != role::input && !described.is_filled; }
    /// A fill does not excuse gaps in an output whose shape is a guess: they are how a wrong one shows.
    bool hides_gaps() const { return described.is_filled && !described.guessed.empty() && !described.is_partial; }
    bool in_hole(size_t byte) const { return !is_hole.empty() && is_hole[byte % is_hole.size()]; }
    bool in_padding(size_t element) const { return !is_padding.empty() && is_padding[element]; }
};

/// What the memory holds at one launch.
struct trial {
    size_t round = 0;
    /// This buffer has the poison of round 0 instead: in its guards, or in itself.
    const checked_buffer* odd = nullptr;
    bool odd_in_guards = false;
    /// Padding is the opposite of its usual fill, so that writing the usual value shows too.
    bool inverts_padding = false;
    /// Guessed outputs do not have their fills.
    bool shows_gaps = false;
};

/// For each buffer: an output's contents after a launch.
using results = std::vector<byte_list>;

class task_checker {
public:
    task_checker(const task& planned, bound_task& bound, host_values& values, std::vector<check_entry>& report)
        : task_(planned), bound_(bound), values_(values), report_(report), table_(values.size()) {}

    void check(driver::device& device, simulator* watching, bool counts_strays) {
        // Oclgrind needs no guards, and would take them for part of the buffer.
        allocate(device, watching == nullptr, counts_strays);
        results first = watching != nullptr ? launch_watched(*watching) : launch({0});
        results kept = launch({1});
        const bool differ = first != kept;
        if (differ) find_unwritten(first, kept);
        const auto is_padded = [](const checked_buffer& buffer) { return !buffer.is_padding.empty(); };
        if (std::any_of(buffers_.begin(), buffers_.end(), is_padded)) launch({1, nullptr, false, true});
        clear_unwritten(first);
        clear_unwritten(kept);
        if (differ && first != kept) report_differences(first, kept);
        if (std::any_of(buffers_.begin(), buffers_.end(), std::mem_fn(&checked_buffer::hides_gaps))) report_untouched();
        for (size_t i = 0; i < buffers_.size(); ++i) {
            report_changes(buffers_[i]);
            report_unwritten(buffers_[i]);
            if (buffers_[i].is_output()) values_[buffers_[i].id] = std::move(kept[i]);
        }
    }

private:
    void allocate(driver::device& device, bool with_guards, bool counts_strays) {
        const bool is_kernel = std::holds_alternative<kernel_launch>(task_.work);
        for (const task_details::buffer& described : task_.details->buffers) {
            const value_id id = (described.use == role::input ? task_.inputs : task_.outputs)[described.port];
            if (table_[id] || (is_kernel && !described.launch_argument)) continue;
            const size_t guard = with_guards ? guard_size(task_, described.layout, device.facts) : 0;
            // An operator may take OpenCL sub-buffers of what it is given, which must then not be one itself.
            const size_t before = is_kernel || device.facts.backend != backend::opencl ? guard : 0;
            buffers_.push_back({described, id, guarded_buffer(device, described.layout, before, guard, counts_strays)});
            checked_buffer& added = buffers_.back();
            table_[id] = added.storage.argument();
            if (added.is_output()) added.is_padding = padding_mask(described.layout);
            if (added.is_output() && is_kernel)
                added.is_hole = holes_of(std::get<kernel_launch>(task_.work), described.launch_argument.value_or(0));
            for (const task::fill& fill : task_.fills) {
                if (fill.target == id) std::tie(added.fill, added.source) = std::tie(fill.pattern, fill.source);
            }
            if (is_fault_record(added)) added.fill.resize(1);
        }
        bound_.bind(table_);
    }

    poison poison_of(const checked_buffer& buffer, const trial& setup, bool in_guards) const {
        const bool is_odd = setup.odd == &buffer && setup.odd_in_guards == in_guards;
        const auto number = static_cast<size_t>(&buffer - buffers_.data());
        return {buffer.described.layout.data_type, 2 * number + (in_guards ? 1 : 0), is_odd ? 0 : setup.round};
    }

    bool is_fault_record(const checked_buffer& buffer) const { return task_.fault && task_.fault->record == buffer.id; }

    void write_contents(const checked_buffer& buffer, const trial& setup, std::span<std::byte> contents) const {
        if (buffer.described.use == role::input || buffer.source) {
            const byte_list& given = values_[buffer.source.value_or(buffer.id)];
            if (given.size() < contents.size()) poison_of(buffer, setup, false).fill(contents, 0);
            std::copy_n(given.begin(), std::min(given.size(), contents.size()), contents.begin());
            return;
        }
        const bool shows_gaps = setup.shows_gaps && buffer.hides_gaps();
        const data_type type = buffer.described.layout.data_type;
        const bool is_filled = buffer.described.is_filled && !(shows_gaps && is_floating(type));
        // A filled integer may count places in another buffer, so it stays small.
        const std::string fill = shows_gaps && is_filled
                                     ? encode_element(type, static_cast<int64_t>(setup.round == 0 ? 1 : 0))
                                     : buffer.fill;
        poison_of(buffer, setup, false).fill(contents, 0);
        for (size_t at = 0; (is_filled || !buffer.is_padding.empty()) && !fill.empty() && at < contents.size(); ++at) {
            const bool in_padding = buffer.in_padding(at / buffer.element_size);
            if (in_padding || is_filled) contents[at] = std::byte(fill[at % fill.size()]);
            if (in_padding && setup.inverts_padding) contents[at] = ~contents[at];
        }
    }

    byte_list initial_contents(const checked_buffer& buffer, const trial& setup) const {
        byte_list contents(buffer.described.layout.bytes());
        write_contents(buffer, setup, contents);
        return contents;
    }

    /// Notes the changes to guards, padding and inputs, and undoes those to padding. Throws a fault of the kernel's.
    results launch(const trial& setup) {
        for (checked_buffer& buffer : buffers_) {
            buffer.storage.load(bound_.queue(), poison_of(buffer, setup, true),
                                [&](std::span<std::byte> contents) { write_contents(buffer, setup, contents); });
        }
        bound_.run_without_fills(table_);
        results after(buffers_.size());
        for (size_t i = 0; i < buffers_.size(); ++i) {
            checked_buffer& buffer = buffers_[i];
            buffer.storage.unload(bound_.queue(), poison_of(buffer, setup, true), [&](std::span<std::byte> contents) {
                if (is_fault_record(buffer)) throw_if_reported(task_, contents);
                if (buffer.is_output()) after[i].assign(contents.begin(), contents.end());
                if (buffer.described.use != role::input) return;
                for_each_difference(values_[buffer.id], contents, buffer.element_size,
                                    [&](size_t element) { buffer.storage.note_change(element); });
            });
            if (buffer.is_padding.empty()) continue;
            const byte_list before = initial_contents(buffer, setup);
            for_each_difference(before, after[i], buffer.element_size, [&](size_t element) {
                if (!buffer.in_padding(element)) return;
                buffer.storage.note_change(element);
                const size_t at = element * buffer.element_size;
                std::copy_n(&before[at], buffer.element_size, &after[i][at]);
            });
        }
        return after;
    }

    results launch_watched(simulator& watching) {
        std::vector<simulator::placed_buffer> placed;
        for (const checked_buffer& buffer : buffers_)
            placed.push_back({&buffer.described, watching.address_of(bound_.queue(), *table_[buffer.id])});
        watching.skip_log();
        results outputs = launch({0});
        for (check_entry& entry : watching.findings(task_, placed)) report_.push_back(std::move(entry));
        return outputs;
    }

    /// A byte is unwritten if it keeps its poison in every round. An element that varies in another way was computed
    /// from undefined memory, or by chance, and is left to report_differences.
    void find_unwritten(const results& first, const results& second) {
        bool has_suspects = false;
        for (size_t i = 0; i < buffers_.size(); ++i) {
            checked_buffer& buffer = buffers_[i];
            if (!buffer.is_output() || !buffer.starts_undefined()) continue;
            const std::array poisons{poison_of(buffer, {0}, false), poison_of(buffer, {1}, false)};
            const auto keeps = [&](size_t at) {
                return first[i][at] == poisons[0].at(at) && second[i][at] == poisons[1].at(at);
            };
            for_each_difference(first[i], second[i], buffer.element_size, [&](size_t element) {
                const size_t start = element * buffer.element_size;
                const size_t end = start + buffer.element_size;
                for (size_t at = start; at < end; ++at) {
                    if (!keeps(at) && first[i][at] != second[i][at]) return;
                }
                buffer.is_unwritten.resize(first[i].size());
                for (size_t at = start; at < end; ++at) buffer.is_unwritten[at] = keeps(at);
                has_suspects = true;
            });
        }
        for (size_t round = 2; has_suspects && round < confirming_rounds; ++round) confirm_unwritten(round);
    }

    void confirm_unwritten(size_t round) {
        const results outputs = launch({round});
        for (size_t i = 0; i < buffers_.size(); ++i) {
            const poison loaded = poison_of(buffers_[i], {round}, false);
            std::vector<bool>& suspects = buffers_[i].is_unwritten;
            for (size_t at = 0; at < suspects.size(); ++at) {
                if (outputs[i][at] != loaded.at(at)) suspects[at] = false;
            }
        }
    }

    void clear_unwritten(results& outputs) const {
        for (size_t i = 0; i < buffers_.size(); ++i) {
            for (size_t at = 0; at < buffers_[i].is_unwritten.size(); ++at) {
                if (buffers_[i].is_unwritten[at]) outputs[i][at] = {};
            }
        }
    }

    /// For each buffer, whether it is an output that changes at every `odd` launch, and at no usual one. Sums of
    /// atomics vary by themselves, so it is enough that the number of its NaNs does so.
    std::vector<bool> followers(const results& usual, const trial& odd) {
        std::vector<bool> in_bytes(buffers_.size(), true);
        std::vector<bool> in_nans = in_bytes;
        std::vector<bool> follows = in_bytes;
        const auto any_follows = [&] { return std::find(follows.begin(), follows.end(), true) != follows.end(); };
        for (size_t turn = 0; turn < 2 * confirming_rounds && any_follows(); ++turn) {
            const bool is_odd = turn % 2 == 0;
            results outputs = launch(is_odd ? odd : trial{1});
            clear_unwritten(outputs);
            for (size_t i = 0; i < buffers_.size(); ++i) {
                const auto nans = [&](const results& all) {
                    return find_not_finite(buffers_[i].described.layout, all[i]).front().count;
                };
                in_bytes[i] = in_bytes[i] && (outputs[i] != usual[i]) == is_odd;
                in_nans[i] = in_nans[i] && (nans(outputs) != nans(usual)) == is_odd;
                follows[i] = in_bytes[i] || in_nans[i];
            }
        }
        return follows;
    }

    /// Changes the poison in one place at a time. For each buffer: the places that it follows, in words.
    std::vector<std::string> undefined_causes(const results& usual) {
        std::vector<std::string> causes(buffers_.size());
        const auto attribute = [&](const trial& odd, const std::string& place) {
            const std::vector<bool> follows = followers(usual, odd);
            for (size_t i = 0; i < causes.size(); ++i) causes[i] += follows[i] ? ". They follow " + place : "";
        };
        for (const checked_buffer& buffer : buffers_) {
            const std::string name = describe_buffer(task_, buffer.described);
            if (buffer.starts_undefined())
                attribute({1, &buffer, false}, "the undefined contents of " + name + ": write or fill it first");
            attribute({1, &buffer, true}, "what lies outside " + name);
        }
        return causes;
    }

    void report_differences(const results& first, const results& second) {
        constexpr std::string_view other_causes = ". The cause may be a data race, the order of atomic operations, or "
                                                  "local or private memory that is read before it is written";
        const std::vector<std::string> causes = undefined_causes(second);
        for (size_t i = 0; i < buffers_.size(); ++i) {
            element_tally differing;
            for_each_difference(first[i], second[i], buffers_[i].element_size,
                                [&](size_t element) { differing.add(static_cast<int64_t>(element)); });
            // A partial output may have undefined elements.
            const bool is_fault = !causes[i].empty() && !buffers_[i].described.is_partial;
            const check_kind kind = is_fault ? check_kind::follows_undefined : check_kind::results_differ;
            if (add(kind, "gives results that differ between runs in", buffers_[i], differing))
                report_.back().message += causes[i].empty() ? other_causes : causes[i];
        }
    }

    void report_changes(const checked_buffer& buffer) {
        const int64_t end = buffer.described.layout.padded_count();
        element_tally before;
        element_tally inside;
        element_tally past;
        buffer.storage.for_each_change([&](int64_t offset) {
            element_tally& region = offset < 0 ? before : offset < end ? inside : past;
            region.add(offset);
        });
        add(check_kind::write_before, "writes before the start of", buffer, before);
        add(check_kind::write_past, "writes past the end of", buffer, past);
        for (const bool after : {false, true}) {
            const std::optional<int64_t> far = buffer.storage.far_access(after);
            if (!far || (after ? past : before).count != 0) continue;
            add(after ? check_kind::write_past : check_kind::write_before,
                after ? "reads or writes far past the end of" : "reads or writes far before the start of", buffer,
                {*far, *far, 1});
        }
        if (buffer.is_output()) {
            add(check_kind::write_in_padding, "writes into the padding of", buffer, inside);
        } else {
            add(check_kind::input_changed, "changes", buffer, inside);
        }
    }

    void report_unwritten(const checked_buffer& buffer) {
        if (buffer.described.is_partial) return;
        element_tally unwritten;
        for (size_t at = 0; at < buffer.is_unwritten.size(); ++at) {
            const auto element = static_cast<int64_t>(at / buffer.element_size);
            if (buffer.is_unwritten[at] && !buffer.in_hole(at) && (unwritten.count == 0 || unwritten.last != element))
                unwritten.add(element);
        }
        add(check_kind::never_written, "leaves elements unwritten in", buffer, unwritten);
    }

    /// An element is untouched if it keeps both of two values. One that is added to does not count.
    void report_untouched() {
        const std::array setups{trial{.round = 0, .shows_gaps = true}, trial{.round = 1, .shows_gaps = true}};
        const std::array after{launch(setups[0]), launch(setups[1])};
        for (size_t i = 0; i < buffers_.size(); ++i) {
            const checked_buffer& buffer = buffers_[i];
            if (!buffer.hides_gaps()) continue;
            std::vector<bool> is_touched(after[0][i].size() / buffer.element_size);
            for (size_t turn = 0; turn < setups.size(); ++turn) {
                for_each_difference(initial_contents(buffer, setups[turn]), after[turn][i], buffer.element_size,
                                    [&](size_t element) { is_touched[element] = true; });
            }
            element_tally untouched;
            for (size_t element = 0; element < is_touched.size(); ++element) {
                if (!is_touched[element] && !buffer.in_padding(element) &&
                    !buffer.in_hole(element * buffer.element_size))
                    untouched.add(static_cast<int64_t>(element));
            }
            add(check_kind::never_written, "leaves elements unwritten in", buffer, untouched);
        }
    }

    /// Returns whether there were any elements to report.
    bool add(check_kind kind, const std::string& verb, const checked_buffer& buffer, const element_tally& elements) {
        if (elements.count != 0) report_.push_back(make_entry(task_, kind, verb, buffer.described, elements));
        return elements.count != 0;
    }

    const task& task_;
    bound_task& bound_;
    host_values& values_;
    std::vector<check_entry>& report_;
    buffer_table table_;
    /// A tensor that is passed twice is here once.
    std::vector<checked_buffer> buffers_;
};

} // namespace

void check_task(const task& planned, bound_task& bound, driver::device& device, simulator* watching,
                host_values& values, std::vector<check_entry>& report, bool counts_strays) {
    task_checker(planned, bound, values, report).check(device, watching, counts_strays);
}

std::array<element_tally, 2> find_not_finite(const layout& described, const byte_list& storage) {
    std::array<element_tally, 2> found;
    if (!is_floating(described.data_type)) return found;
    const std::vector<bool> is_padding = padding_mask(described);
    const auto scan = [&](auto infinity) {
        using bits_type = decltype(infinity);
        for (size_t i = 0; i < storage.size() / sizeof infinity; ++i) {
            bits_type bits = 0;
            std::memcpy(&bits, storage.data() + i * sizeof bits, sizeof bits);
            bits &= static_cast<bits_type>(std::numeric_limits<bits_type>::max() / 2);
            if (bits >= infinity && (is_padding.empty() || !is_padding[i]))
                found[bits == infinity ? 1 : 0].add(static_cast<int64_t>(i));
        }
    };
    if (described.data_type == data_type::f32) scan(uint32_t{0x7f800000});
    if (described.data_type == data_type::f16) scan(uint16_t{0x7c00});
    if (described.data_type == data_type::bf16) scan(uint16_t{0x7f80});
    if (described.data_type == data_type::f64) scan(uint64_t{0x7ff0} << 48U);
    return found;
}

std::vector<bool> padding_mask(const layout& described) {
    if (described.padding.empty()) return {};
    const layout of_bytes(data_type::u8, described.shape, described.order, described.padding);
    const byte_list ones(dense_bytes(of_bytes), std::byte{1});
    byte_list storage(of_bytes.bytes());
    scatter(of_bytes, ones.data(), storage.data());
    std::vector<bool> mask(storage.size());
    for (size_t i = 0; i < mask.size(); ++i) mask[i] = storage[i] == std::byte{0};
    return mask;
}

} // namespace clgraft::core
