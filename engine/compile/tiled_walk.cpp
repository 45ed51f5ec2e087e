#include "compile/tiled_walk.hpp"

#include "ir/ceil_div.hpp"

#include <fmt/format.h>

namespace clgraft::core {
namespace {

constexpr int64_t cpu_side = 64;
constexpr int64_t gpu_side = 32;
constexpr int64_t gpu_group = 128;
/// Narrower than this, a tensor is a few streams that the caches follow.
constexpr int64_t least_side = 8;
/// Three tiles of the widest type fit the 32 KiB of local memory that OpenCL promises.
constexpr size_t most_turned = 3;

/// A tile's columns are dimension 0 of the walk, and its rows are `dimension`.
struct crossing {
    size_t dimension = 0;
    /// The inputs that are contiguous from row to row.
    std::vector<size_t> turned = {};

    bool turns(size_t tensor) const { return std::find(turned.begin(), turned.end(), tensor) != turned.end(); }
};

crossing find_crossing(const iteration_space& space) {
    crossing best;
    for (size_t dimension = 1; dimension < space.sizes.size(); ++dimension) {
        crossing found{dimension};
        for (size_t i = 0; i + 1 < space.tensors.size() && found.turned.size() < most_turned; ++i) {
            const dim_list& strides = space.tensors[i].strides;
            if (strides.front() > 1 && strides[dimension] == 1) found.turned.push_back(i);
        }
        if (found.turned.size() > best.turned.size() && space.sizes[dimension] >= least_side) best = found;
    }
    return best;
}

/// Statements that find this group's tile: its size, and its first element in each tensor. Also gives the tile count.
std::pair<std::string, dim> locate_tile(snippet_writer& writer, const crossing& across, int64_t side) {
    const iteration_space& space = writer.space();
    const dim width = space.sizes.front();
    const dim height = space.sizes[across.dimension];
    dim between = 1;
    for (size_t dimension = 1; dimension < across.dimension; ++dimension) between *= space.sizes[dimension];
    const dim tiles_across = ceil_div(width, side);
    const dim tiles_down = ceil_div(height, side);
    writer.add_size("cg_height", height);
    writer.add_size("cg_between", between);
    writer.add_size("cg_tiles_across", tiles_across);
    writer.add_size("cg_tiles_down", tiles_down);
    for (size_t i = 0; i < space.tensors.size(); ++i) {
        if (!across.turns(i)) writer.add_size(fmt::format("cg_down{}", i), space.tensors[i].strides[across.dimension]);
    }
    return {fmt::format("const {0} cg_band = ({0})CLGRAFT_GROUP_ID / cg_tiles_across;\n"
                        "const {0} cg_left = ({0})CLGRAFT_GROUP_ID % cg_tiles_across * {1};\n"
                        "const {0} cg_plane = cg_band / cg_tiles_down, cg_top = cg_band % cg_tiles_down * {1};\n"
                        "const {0} cg_index = ((cg_plane / cg_between * cg_height + cg_top) * cg_between + "
                        "cg_plane % cg_between) * cg_size0 + cg_left;\n"
                        "const int cg_columns = (int)min(cg_size0 - cg_left, ({0}){1});\n"
                        "const int cg_rows = (int)min(cg_height - cg_top, ({0}){1});\n{2}",
                        writer.index_type(), side, writer.locate()),
            space.count / width / height * tiles_across * tiles_down};
}

/// Moves the tensors that are not turned down by some rows.
std::string move_down(const snippet_writer& writer, const crossing& across, const std::string& rows) {
    std::string source;
    for (size_t i = 0; i < writer.space().tensors.size(); ++i) {
        if (!across.turns(i)) source += fmt::format("cg_tensor{0} += {1} * cg_down{0};\n", i, rows);
    }
    return source;
}

std::string apply_in_tile(const snippet_writer& writer, const crossing& across) {
    return writer.apply([&](size_t tensor) {
        return across.turns(tensor) ? fmt::format("cg_tile{}[cg_row][cg_step]", tensor)
                                    : writer.element(tensor, "cg_step");
    });
}

/// One work-item takes the tile.
std::string cpu_body(const snippet_writer& writer, const crossing& across) {
    std::string source;
    for (const size_t i : across.turned) {
        const std::string type = writer.storage_type(i) == "signed char" ? "char" : writer.storage_type(i);
        source += fmt::format(
            "{1} cg_tile{0}[{2}][{2}] CLGRAFT_ALIGNED(64);\n"
            "for (int cg_step = 0; cg_step + 8 <= cg_columns; cg_step += 8)\n"
            "for (int cg_row = 0; cg_row + 8 <= cg_rows; cg_row += 8)\n"
            "CLGRAFT_TRANSPOSE_8X8({1}8, (global const {1}*)&{3} + cg_row, cg_stride{0}_0, "
            "&cg_tile{0}[cg_row][cg_step], "
            "{2});\n"
            "for (int cg_step = cg_rows % 8 ? 0 : cg_columns & ~7; cg_step < cg_columns; ++cg_step)\n"
            "for (int cg_row = cg_step < (cg_columns & ~7) ? cg_rows & ~7 : 0; cg_row < cg_rows; ++cg_row)\n"
            "cg_tile{0}[cg_row][cg_step] = (&{3})[cg_row];\n",
            i, type, cpu_side, writer.element(i, "cg_step"));
    }
    return source + fmt::format("for (int cg_row = 0; cg_row < cg_rows; ++cg_row) {{\n"
                                "CLGRAFT_VECTOR_LOOP\n"
                                "for (int cg_step = 0; cg_step < cg_columns; ++cg_step) {}{}}}\n",
                                apply_in_tile(writer, across), move_down(writer, across, "1"));
}

/// Neighbouring work-items read down the tile and then write along it. Its odd pitch spreads a column over the banks.
std::string gpu_body(const snippet_writer& writer, const crossing& across) {
    const int64_t lines = gpu_group / gpu_side;
    std::string tiles;
    std::string loads;
    for (const size_t i : across.turned) {
        tiles +=
            fmt::format("CLGRAFT_LOCAL {} cg_tile{}[{}][{}];\n", writer.storage_type(i), i, gpu_side, gpu_side + 1);
        loads += fmt::format("cg_tile{}[cg_lane][cg_step] = (&{})[cg_lane];\n", i, writer.element(i, "cg_step"));
    }
    return fmt::format(
        "{0}const int cg_lane = CLGRAFT_LOCAL_ID % {1}, cg_line = CLGRAFT_LOCAL_ID / {1};\n"
        "#pragma unroll\n"
        "for (int cg_pass = 0; cg_pass < {1}; cg_pass += {2}) {{\n"
        "const int cg_step = cg_pass + cg_line;\n"
        "if (cg_step < cg_columns && cg_lane < cg_rows) {{\n{3}}}\n}}\n"
        "CLGRAFT_BARRIER();\n"
        "const int cg_step = cg_lane;\n{4}"
        "for (int cg_row = cg_line; cg_row < cg_rows && cg_step < cg_columns; cg_row += {2}) {{\n{5}{6}}}\n",
        tiles, gpu_side, lines, loads, move_down(writer, across, "cg_line"), apply_in_tile(writer, across),
        move_down(writer, across, std::to_string(lines)));
}

} // namespace

std::optional<std::string> write_tiled(snippet_writer& writer, const device_info& device, kernel_call& call) {
    const bool is_cpu = device.type == device_type::cpu && device.backend == backend::opencl;
    const crossing across = find_crossing(writer.space());
    if (across.turned.empty()) return std::nullopt;
    const bool suits_gpu =
        !is_cpu && writer.space().sizes.front() >= least_side && device.max_work_group_size >= gpu_group &&
        device.local_memory_bytes >= across.turned.size() * gpu_side * (gpu_side + 1) * sizeof(int64_t);
    if (!is_cpu && !suits_gpu) return std::nullopt;
    const auto [located, tiles] = locate_tile(writer, across, is_cpu ? cpu_side : gpu_side);
    call.lws = {is_cpu ? 1 : gpu_group};
    call.gws = {tiles * call.lws.front()};
    return fmt::format("#include <clgraft/portable.h>\n{}CLGRAFT_KERNEL void unit_elementwise({}) {{\n{}{}}}\n",
                       is_cpu ? "#include <clgraft/transpose.h>\n" : "", writer.parameter_list(), located,
                       is_cpu ? cpu_body(writer, across) : gpu_body(writer, across));
}

} // namespace clgraft::core
