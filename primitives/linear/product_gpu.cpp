// Products on a GPU, and those of integers on any device.
#include "linear/product.hpp"
#include "reductions/reduce.hpp"

#include <bit>
#include <numeric>

namespace clgraft::primitives {
namespace {

/// The deepest step of product_tiled.cl. A part of the depth is a multiple of this.
constexpr int64_t longest_step = 16;

bool are_quads(const dim_list& sizes) {
    return std::ranges::all_of(sizes, [](const dim& size) { return size % 4 == 0; });
}

/// How the kernels read a matrix whose depth has the stride `step`.
struct reading {
    bool is_along_depth = false;
    /// Four neighbours are one aligned load.
    bool is_wide = false;

    reading(const matrices& source, const dim& count, const dim& stride, const dim& depth, const dim& step)
        : is_along_depth(step == 1 || stride != 1),
          is_wide(is_along_depth ? step == 1 && are_quads({depth, stride}) : are_quads({count, step})) {
        is_wide = is_wide && are_quads(source.offsets);
    }

    void define(unit_kernel& kernel, const std::string& name) const {
        kernel.define(name + "_ALONG_DEPTH", is_along_depth ? 1 : 0).define(name + "_WIDE", is_wide ? 1 : 0);
    }
};

/// One launch of a kernel of <clgraft/product_gpu.inc>, and the sum of its parts.
class gpu_product {
public:
    gpu_product(lowering& builder, const product& wanted)
        : builder_(builder), device_(builder.device()), wanted_(wanted), units_(device_.compute_units),
          depth_(total_depth(wanted)), batch_(std::ssize(wanted.batch)),
          a_(wanted.a, wanted.rows, wanted.a.row_stride, wanted.depth, wanted.a.column_stride),
          b_(wanted.b, wanted.columns, wanted.b.column_stride, depth_, wanted.b.row_stride) {}

    value_id launch() {
        const std::string tile = builder_.choose("gemm_tile", tile_options());
        return tile == "row" ? multiply_row() : multiply_tiled(std::stoll(tile));
    }

private:
    /// A shorter part would spend more time on its results than on its sums.
    static constexpr int64_t least_part = 64;

    bool has_narrow_sums() const { return size_of(wanted_.output.data_type) <= 4; }
    dim tiles(int64_t side) const { return ceil_div(wanted_.rows, side) * ceil_div(wanted_.columns, side) * batch_; }

    /// Positions in the padding wrap, and so do the distances that lead from them to an element.
    data_type index_type() const {
        const auto positions = [&](value_id id) {
            return builder_.layout_of(id).bytes() * (wanted_.quantized ? 4 : 1);
        };
        return max(positions(wanted_.a.tensor), positions(wanted_.b.tensor)) < int64_t{1} << 32 ? data_type::u32
                                                                                                : data_type::u64;
    }

    /// The default is the largest tile that still gives each compute unit a group.
    std::vector<core::option> tile_options() const {
        const bool takes_16 = device_.max_work_group_size >= 16 && device_.local_memory_bytes >= 10 << 10;
        const bool takes_256 =
            device_.max_work_group_size >= 256 && device_.local_memory_bytes >= 18 << 10 && has_narrow_sums();
        std::vector<core::option> options{{"32", takes_16}, {"64", takes_256}, {"128", takes_256}, {"4", !takes_16}};
        const dim shortest = min(wanted_.rows, wanted_.columns);
        // Intel's work-items have too few registers for the largest.
        const std::string largest = builder_.calibrated("gemm_tile");
        const bool suits_128 = largest.empty() ? device_.sub_group_size != 16 : largest == "128";
        if (shortest > 32 && tiles(64) * max(depth_ / least_part, 1) >= units_) std::swap(options[0], options[1]);
        if (suits_128 && shortest > 96 && tiles(128) >= units_) std::swap(options[0], options[2]);
        const bool takes_row = device_.local_memory_bytes >= 18 << 10 && has_narrow_sums() && !wanted_.window;
        options.insert(options.begin(), {"row", takes_row && wanted_.rows == 1});
        return options;
    }

    /// Cuts the depth into parts if the groups are too few for the device: "on" aims at two groups for each unit, and
    /// "finer" at four. No part is under `least` steps unless the user insists.
    void choose_parts(const dim& groups, int64_t step, int64_t least) {
        const bool gains = groups < units_ && depth_ >= 2 * least;
        std::vector<core::option> options{{"off"}, {"on", depth_ > step}, {"finer", gains}};
        // One running sum of so many terms would drift.
        constexpr int64_t longest_sum = 8192;
        if (gains || depth_ > longest_sum)
            std::swap(options[0], options[gains && builder_.calibrated("gemm_split") == "finer" ? 2 : 1]);
        const std::string split = builder_.choose("gemm_split", options);
        part_depth_ = depth_;
        if (split == "off") return;
        const dim wanted = max(min(ceil_div((split == "finer" ? 4 : 2) * units_, groups), depth_ / least), max(ceil_div(depth_, longest_sum), 2));
        part_depth_ = ceil_div(ceil_div(depth_, wanted), step) * step;
        parts_ = ceil_div(depth_, part_depth_);
        is_split_ = true;
    }

    /// With PRODUCT_PARAMETERS.
    unit_kernel kernel_from(const std::string& file, const std::string& entry_point) const {
        const data_type type = wanted_.output.data_type;
        const dim count = wanted_.output.count();
        unit_kernel kernel(builder_, file, entry_point);
        // Integers wrap.
        kernel.define("SUM", is_floating(type) ? core::value_type_name(type) : size_of(type) == 8 ? "ulong" : "uint");
        kernel.define("BYTES", wanted_.a_zero ? 1 : 0)
            .define("DOT_PRODUCT", wanted_.a_zero && device_.dot_product_width == 4 ? 1 : 0);
        wanted_.a_zero ? kernel.input_words("A", wanted_.a.tensor) : kernel.input("A", wanted_.a.tensor);
        wanted_.a_zero || wanted_.quantized ? kernel.input_words("B", wanted_.b.tensor)
                                            : kernel.input("B", wanted_.b.tensor);
        kernel.input("BATCHES", batch_table(builder_, wanted_));
        kernel.hooked_output("Y", is_split_ ? tensor_layout(type, {parts_ * count}) : wanted_.output);
        kernel.ints({wanted_.rows, wanted_.columns, depth_, parts_, part_depth_});
        kernel.longs({count, wanted_.a.row_stride, wanted_.a.column_stride, wanted_.b.column_stride,
                      wanted_.b.row_stride, wanted_.output_row_stride});
        const product::member& first = wanted_.batch.front();
        kernel.longs({wanted_.a.offsets[first.a], wanted_.b.offsets[first.b], first.output});
        if (const std::optional<quantization>& form = wanted_.quantized) {
            kernel.define("WEIGHT_BITS", form->bits).define("BLOCK", form->block_size).input("SCALES", form->scales);
            if (form->zeros) kernel.input("ZEROS", *form->zeros);
        }
        b_.define(kernel, "B");
        return kernel;
    }

    /// The parts are summed in a launch of their own, whose order is fixed.
    value_id finish(unit_kernel& kernel, const dim& groups, int64_t group_size) const {
        const value_id sums = kernel.launch(groups * parts_, group_size).front();
        if (!is_split_) return sums;
        return reduce(builder_, sums, {1, parts_, wanted_.output.count()}, reducer::sum, wanted_.output);
    }

    value_id multiply_row() {
        const int64_t group = group_size(builder_);
        const std::optional<quantization>& form = wanted_.quantized;
        const int64_t run = form                              ? std::min(form->block_size, 128 / form->bits)
                            : b_.is_wide && b_.is_along_depth ? 4
                                                              : 1;
        int64_t each = !b_.is_along_depth && b_.is_wide ? 4 : 1;
        int64_t team = b_.is_along_depth ? power_of_two_within(min(std::min<int64_t>(group, 32), max(depth_ / run, 8)))
                                         : std::max<int64_t>(group * each / 32, 1);
        const auto groups = [&] { return ceil_div(wanted_.columns, group / team * each) * batch_; };
        // The more columns a group has, the less often the row is read. A team still reads 128 bytes at a time.
        while (b_.is_along_depth && (each < 4 || team > 8) && groups() >= 2 * units_) each < 4 ? each *= 2 : team /= 2;
        choose_parts(groups(), std::max(run, longest_step), 2048);

        unit_kernel kernel = kernel_from("product_row_gpu.cl", "unit_product_row");
        add_teams(builder_, kernel, group)
            .define("TEAM", team)
            .define("EACH", each)
            .define("RUN", run)
            .define("SLAB", 2048);
        return finish(kernel, groups(), group);
    }

    value_id multiply_tiled(int64_t tile) {
        const int64_t side = tile > 32 ? 16 : tile == 4 ? 1 : device_.max_work_group_size >= 64 ? 8 : 4;
        const int64_t step = side < 8 ? 4 : tile == 128 || !has_narrow_sums() ? 8 : longest_step;
        choose_parts(tiles(tile), longest_step, least_part);
        const auto is_half = [&](value_id id) { return builder_.layout_of(id).data_type == data_type::f16; };
        const bool takes_halves = device_.supports_f16 && device_.backend == backend::opencl &&
                                  is_half(wanted_.a.tensor) && is_half(wanted_.b.tensor);
        const bool holds_halves =
            takes_halves && builder_.choose_for_device("gemm_operands", {{"f16"}, {"f32"}}) == "f16";
        dim_list output_sizes{wanted_.columns, wanted_.output_row_stride};
        for (const product::member& member : wanted_.batch) output_sizes.push_back(member.output);

        unit_kernel kernel = kernel_from("product_tiled.cl", "unit_product");
        kernel.define("TILE", tile).define("SIDE", side).define("DEPTH", step).define("HALVES", holds_halves ? 1 : 0);
        kernel.define("BAND", std::min(tile, 4 * step)).define("RUN", are_quads(output_sizes) ? 4 : 1);
        kernel.define("WINDOW", wanted_.window ? 1 : 0).define("INDEX", core::value_type_name(index_type()));
        a_.define(kernel.define("WHOLE_STEPS", depth_.is_fixed() && depth_ % step == 0 ? 1 : 0), "A");
        if (wanted_.window) add_taps(kernel, *wanted_.window);
        return finish(kernel, tiles(tile), side * side);
    }

    /// The parameters that product_tiled.cl has for a window.
    void add_taps(unit_kernel& kernel, const window_axes& axes) const {
        // By axis, from x on: the lowest bit of its field.
        std::vector<int64_t> ones{1};
        for (const size_t axis : {2, 1, 0}) {
            ones.push_back(ones.back() << (std::bit_width(static_cast<uint64_t>(axes.at(axis).size.value())) + 1));
            if (ones.back() > int64_t{1} << 32)
                core::fail(status::unsupported, "its window has {} taps; the most is 2^26", tap_count(axes));
        }
        const int64_t per_entry = a_.is_wide ? 4 : 1;
        const int64_t channels = wanted_.depth.value() / per_entry;
        const int64_t size_x = axes[2].size.value();
        const int64_t size_y = axes[1].size.value();
        const int64_t used = depth_.value() / per_entry;
        // The kernel fetches one step past its last.
        const int64_t count = (ceil_div(depth_.value(), longest_step) + 1) * longest_step / per_entry;
        const dim pitch_x = wanted_.a.row_stride;
        const dim_list pitches{pitch_x * axes[2].dilation, pitch_x * axes[2].input * axes[1].dilation,
                               pitch_x * axes[2].input * axes[1].input * axes[0].dilation};
        const auto fill = [=](const core::constant_list& /*operands*/, const layout& result,
                              const std::vector<int64_t>& sizes) {
            std::vector<int64_t> table(static_cast<size_t>(2 * count));
            for (int64_t entry = 0; entry < count; ++entry) {
                const int64_t tap = entry / channels;
                const std::array place{tap % size_x, tap / size_x % size_y, tap / size_x / size_y};
                const auto dot = [&](const std::vector<int64_t>& factors) {
                    return std::inner_product(place.begin(), place.end(), factors.begin(), int64_t{0});
                };
                table[static_cast<size_t>(2 * entry)] = entry < used ? dot(sizes) + entry % channels * per_entry : 0;
                table[static_cast<size_t>(2 * entry + 1)] = entry < used ? dot(ones) : size_x;
            }
            return core::make_constant(result, result.data_type == data_type::u64
                                                   ? blob::copy_of(table)
                                                   : blob::copy_of(std::vector<uint32_t>(table.begin(), table.end())));
        };
        const tensor_layout table(index_type(), {2 * count});
        kernel.input("TAPS", builder_.add(table, {{}, pitches, fill}));
        for (const int64_t bits : {ones[1], ones[2], (ones[1] + ones[2] + ones[3]) / 2})
            kernel.argument({arg::u32(0), bits});
        add_window(kernel, axes);
        if (wanted_.a_zero) kernel.input("FILLER", *wanted_.a_zero);
    }

    lowering& builder_;
    const device_info& device_;
    const product& wanted_;
    dim units_;
    dim depth_;
    dim batch_;
    reading a_;
    reading b_;
    bool is_split_ = false;
    dim parts_ = 1;
    dim part_depth_;
};

} // namespace

value_id multiply_on_gpu(lowering& builder, product wanted) {
    if (wanted.a_zero) {
        // From here on, an element is four bytes.
        for (dim* size : {&wanted.depth, &wanted.a.row_stride, &wanted.b.column_stride}) *size /= 4;
        for (dim_list* offsets : {&wanted.a.offsets, &wanted.b.offsets}) {
            for (dim& offset : *offsets) offset /= 4;
        }
    }
    return gpu_product(builder, wanted).launch();
}

} // namespace clgraft::primitives
