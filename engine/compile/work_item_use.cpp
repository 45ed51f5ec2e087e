#include "compile/work_item_use.hpp"

#include "compile/source_lines.hpp"

#include <algorithm>
#include <array>

namespace clgraft::core {
namespace {

/// Takes out the usual spellings of a thread's place in the grid, and of the grid's size. What is left is about blocks.
work_item_use use_in_cuda(token_list tokens) {
    work_item_use use;
    for (const std::string_view spelling :
         {"blockIdx.x * blockDim.x + threadIdx.x", "blockDim.x * blockIdx.x + threadIdx.x",
          "threadIdx.x + blockIdx.x * blockDim.x", "threadIdx.x + blockDim.x * blockIdx.x", "gridDim.x * blockDim.x",
          "blockDim.x * gridDim.x", "CLGRAFT_GLOBAL_ID"}) {
        token_list sought;
        append_tokens(spelling, sought);
        const auto next = [&] { return std::search(tokens.begin(), tokens.end(), sought.begin(), sought.end()); };
        for (auto found = next(); found != tokens.end(); found = next()) {
            tokens.erase(found, found + std::ssize(sought));
            use.global_id = use.global_id || spelling.find("gridDim") == std::string_view::npos;
        }
    }
    constexpr std::array in_blocks{"__shared__",
                                   "__sync",
                                   "__shfl",
                                   "__ballot",
                                   "__all",
                                   "__any",
                                   "__activemask",
                                   "__match",
                                   "__reduce",
                                   "clgraft_local",
                                   "cooperative_groups",
                                   "CLGRAFT_LOCAL",
                                   "CLGRAFT_BARRIER",
                                   "CLGRAFT_GROUP_ID"};
    tokens.resize(tokens.size() + 2);
    for (size_t i = 0; i + 2 < tokens.size(); ++i) {
        const std::string& word = tokens[i];
        const bool is_place = word == "threadIdx" || word == "blockIdx" || word == "blockDim" || word == "gridDim";
        use.groups = use.groups || is_place ||
                     std::ranges::any_of(in_blocks, [&](const char* start) { return word.starts_with(start); });
        use.dimensions = use.dimensions || (is_place && tokens[i + 2] != "x");
    }
    return use;
}

work_item_use use_in_opencl(token_list tokens) {
    static const std::set<std::string> of_groups{"get_local_id", "get_local_size", "get_enqueued_local_size",
                                                 "get_num_groups", "get_group_id"};
    static const std::set<std::string> in_groups{
        "local",         "__local",         "barrier",          "get_local_linear_id",
        "CLGRAFT_LOCAL", "CLGRAFT_BARRIER", "CLGRAFT_LOCAL_ID", "CLGRAFT_GROUP_ID"};
    constexpr std::array collectives{"work_group_all",       "work_group_any",     "work_group_barrier",
                                     "work_group_broadcast", "work_group_reduce_", "work_group_scan_",
                                     "async_work_group_"};
    tokens.resize(tokens.size() + 3);
    work_item_use use;
    for (size_t i = 0; i + 3 < tokens.size(); ++i) {
        const std::string& word = tokens[i];
        const auto starts = [&](std::string_view prefix) { return word.starts_with(prefix); };
        const bool is_collective =
            std::any_of(collectives.begin(), collectives.end(), starts) || word.find("sub_group_") != word.npos;
        use.groups = use.groups || is_collective || of_groups.contains(word) || in_groups.contains(word);
        use.global_id = use.global_id || word == "CLGRAFT_GLOBAL_ID";
        if (word != "get_global_id" && word != "get_global_size" && !of_groups.contains(word)) continue;
        const bool is_first = tokens[i + 2] == "0" && tokens[i + 3] == ")";
        use.global_id = use.global_id || (is_first && word == "get_global_id");
        use.dimensions = use.dimensions || !is_first;
    }
    return use;
}

} // namespace

work_item_use find_work_item_use(token_list reachable, backend kind) {
    return kind == backend::cuda ? use_in_cuda(std::move(reachable)) : use_in_opencl(std::move(reachable));
}

} // namespace clgraft::core
