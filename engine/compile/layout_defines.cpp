#include "compile/layout_defines.hpp"

#include "ir/kernel_types.hpp"

#include "compile/source_lines.hpp"
#include "ir/errors.hpp"
#include "ir/text.hpp"

namespace clgraft::core {
namespace {

class define_collector {
public:
    define_collector(const custom_gpu_primitive& kernel, const expanded_source& source, backend kind)
        : source_(source), kind_(kind), pastes_(source.pastes_tokens) {
        for (const define& item : kernel.defines) {
            overridden_.insert(item.name);
            for (const std::string_view word : words_of(item.value)) define_words_.emplace(word);
            pastes_ = pastes_ || item.value.find("##") != std::string::npos;
        }
    }

    /// A quick test that spares most kernels the work of all the others.
    bool may_use(std::string_view prefix) const {
        const auto has_word = [&](const word_set& words) {
            const auto next = words.lower_bound(prefix);
            return next != words.end() && next->starts_with(prefix);
        };
        return pastes_ || has_word(source_.words) || has_word(define_words_);
    }

    void add(const std::string& name, const std::string& value) {
        if (is_used(name)) result_.push_back({name, value});
    }

    /// A size is compiled in only if the kernel can see it.
    void add_size(const std::string& name, const dim& size) {
        if (is_used(name)) result_.push_back({name, std::to_string(size.value())});
    }

    void add_array(const std::string& name, std::string_view type, const dim_list& sizes) {
        const std::vector<int64_t> items =
            is_used(name) || is_used(name + "_INIT") ? sizes.values() : std::vector<int64_t>(sizes.size());
        std::string list = "{ ";
        for (size_t i = 0; i < items.size(); ++i) {
            if (type == "int" && items[i] > std::numeric_limits<int32_t>::max()) {
                refuse("{} is an array of int, which cannot hold {}; use {}_{} or an i64 argument", name, items[i],
                       name, i);
            }
            list += fmt::format("{},", items[i]);
            add_size(fmt::format("{}_{}", name, i), sizes[i]);
        }
        list += " }";
        add(name, kind_ == backend::cuda ? fmt::format("(clgraft_array<{}{}{}>)", spelled_for(kind_, type),
                                                       items.empty() ? "" : ", ", fmt::join(items, ", "))
                                         : fmt::format("({} []){}", type, list));
        add(name + "_SIZE", std::to_string(items.size()));
        add(name + "_INIT", list);
    }

    void add_tensors(std::string_view role, std::span<const tensor_layout> tensors) {
        if (!may_use(role)) return;
        for (size_t i = 0; i < tensors.size(); ++i) add_tensor(fmt::format("{}{}", role, i), tensors[i]);
    }

    void add_tensor(const std::string& name, const tensor_layout& described) {
        if (!may_use(name)) return;
        // Below rank 4, axes of one element follow the others, in memory as the named format places them.
        const std::optional<format> named = format_of(described.sample());
        tensor_layout full = described;
        full.shape.resize(std::max<size_t>(described.rank(), 4), 1);
        full.padding.lower.resize(full.rank());
        full.padding.upper.resize(full.rank());
        full.order = named ? axis_order(*named) : described.order;
        for (size_t axis = full.order.size(); !full.order.empty() && axis < full.rank(); ++axis) {
            full.order.push_back(static_cast<int64_t>(axis));
        }
        add(name + "_TYPE", spelled_for(kind_, kernel_type_name(described.data_type)));
        if (named) add(name + "_FORMAT_" + upper_case(to_string(*named)), "");
        add(name + "_RANK", std::to_string(described.rank()));
        add_size(name + "_COUNT", described.count());
        add_size(name + "_OFFSET", described.offset());
        add_array(name + "_DIMS", "int", full.shape);
        add_array(name + "_PITCHES", "int", full.pitches());
        add_array(name + "_LOWER_PADDING", "int", full.padding.lower);
        add_array(name + "_UPPER_PADDING", "int", full.padding.upper);
    }

    std::vector<define> take() { return std::move(result_); }

private:
    using word_set = std::set<std::string, std::less<>>;

    bool is_word(std::string_view text) const { return source_.words.contains(text) || define_words_.contains(text); }

    /// Pasting can make any name that is a run of the source's words and of numbers.
    bool is_used(std::string_view name) const {
        if (overridden_.contains(name)) return false;
        if (!pastes_) return is_word(name);
        std::vector<bool> reachable(name.size() + 1);
        reachable[0] = true;
        for (size_t start = 0; start < name.size(); ++start) {
            for (size_t end = start + 1; reachable[start] && end <= name.size(); ++end) {
                const std::string_view piece = name.substr(start, end - start);
                if (is_word(piece) || is_whole_number(piece)) reachable[end] = true;
            }
        }
        return reachable.back();
    }

    const expanded_source& source_;
    backend kind_;
    bool pastes_;
    word_set overridden_;
    word_set define_words_;
    std::vector<define> result_;
};

} // namespace

std::string spelled_for(backend kind, std::string_view type) {
    // CUDA's char is unsigned on Arm.
    if (kind == backend::cuda && type == "char") return "signed char";
    if (kind == backend::cuda && type.starts_with('u')) return fmt::format("unsigned {}", type.substr(1));
    return std::string(type);
}

std::vector<define> used_layout_defines(const kernel_call& call, std::span<const tensor_layout> inputs,
                                        const expanded_source& source, backend kind) {
    define_collector collector(call.descriptor, source, kind);
    collector.add("NUM_INPUTS", std::to_string(call.generated ? inputs.size() : call.inputs.size()));
    collector.add("NUM_OUTPUTS", std::to_string(call.outputs.size()));
    if (collector.may_use("GLOBAL_WORKSIZE")) collector.add_array("GLOBAL_WORKSIZE", "ulong", call.gws);
    if (collector.may_use("LOCAL_WORKSIZE")) collector.add_array("LOCAL_WORKSIZE", "ulong", call.lws);
    collector.add_tensors("INPUT", inputs);
    collector.add_tensors("OUTPUT", call.outputs);
    return collector.take();
}

} // namespace clgraft::core
