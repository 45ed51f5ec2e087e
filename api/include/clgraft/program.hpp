#pragma once

#include <clgraft/engine.hpp>
#include <clgraft/topology.hpp>

#include <string>
#include <vector>

namespace clgraft {

/// Which family of built-in kernels to use. Each is correct on any device; forcing one is for tests and comparisons.
enum class kernel_style : clgraft_kernel_style {
    device = CLGRAFT_STYLE_DEVICE,
    cpu = CLGRAFT_STYLE_CPU,
    gpu = CLGRAFT_STYLE_GPU,
};

struct program_options {
    /// The most queues on each device, up to 64. Zero selects the default, which is one.
    size_t streams = 0;
    bool fusion = true;
    bool buffer_reuse = true;
    clgraft::kernel_style kernel_style = clgraft::kernel_style::device;
    /// Each is "NAME=OPTION", or "NODE.NAME=OPTION" for one node: it selects a variant wherever that one is usable. A
    /// plan in JSON lists the choices that there are.
    std::vector<std::string> choices = {};
    /// Every run is a checked one, which is slow: network::get_check_report has what it found.
    bool check = false;
    /// Each is "OUTPUT=INPUT", where "*" stands for the same text on both sides. Each run's output is then the next
    /// run's input, and stays on the device. Neither is among the program's inputs and outputs.
    std::vector<std::string> carried = {};
    /// f32, f16 or bf16. Products and convolutions round their operands to it, and sum in f32. The default is the
    /// model's own arithmetic.
    data_type precision = data_type::unset;
};

struct input_info {
    std::string name;
    /// As declared: it may have named dimensions.
    clgraft::layout layout;
};

struct carried_info {
    std::string output;
    input_info input;
    /// Along which it grows, or -1.
    int64_t axis = -1;
};

/// A topology checked and compiled for an engine. It is immutable, and any number of networks can run it at once.
class program : public detail::handle<clgraft_program, clgraft_program_release> {
public:
    using handle::handle;
    program(const engine& owner, const topology& graph, const program_options& options = {})
        : handle(create(owner, graph, options)) {}

    std::vector<input_info> inputs() const {
        const clgraft_input_info* const* items = nullptr;
        const auto count = detail::query<size_t>(clgraft_program_get_inputs, get(), &items);
        std::vector<input_info> result;
        for (size_t i = 0; i < count; ++i) result.push_back({items[i]->name, from_dto(items[i]->layout)});
        return result;
    }

    std::vector<std::string> outputs() const {
        const char* const* names = nullptr;
        const auto count = detail::query<size_t>(clgraft_program_get_outputs, get(), &names);
        return detail::read_texts(names, count, "output");
    }

    std::vector<carried_info> carried() const {
        const clgraft_carried_info* const* items = nullptr;
        const auto count = detail::query<size_t>(clgraft_program_get_carried, get(), &items);
        std::vector<carried_info> result;
        for (size_t i = 0; i < count; ++i)
            result.push_back({items[i]->output, {items[i]->input, from_dto(items[i]->layout)}, items[i]->axis});
        return result;
    }

private:
    static clgraft_program* create(const engine& owner, const topology& graph, const program_options& options) {
        dto_storage storage;
        const clgraft_program_options dto{sizeof dto,
                                          options.streams,
                                          options.fusion ? 0 : 1,
                                          options.buffer_reuse ? 0 : 1,
                                          static_cast<clgraft_kernel_style>(options.kernel_style),
                                          storage.texts(options.choices),
                                          options.choices.size(),
                                          options.check ? 1 : 0,
                                          storage.texts(options.carried),
                                          options.carried.size(),
                                          static_cast<int64_t>(options.precision)};
        return detail::query<clgraft_program*>(clgraft_program_create, owner.get(), graph.get(), &dto);
    }
};

} // namespace clgraft
