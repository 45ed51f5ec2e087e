#include "choice_names.hpp"
#include "handles.hpp"

using namespace clgraft;
using namespace clgraft::api;

namespace {

/// The indices below `count` that no carried tensor has at this end.
std::vector<size_t> not_carried(const core::program& compiled, size_t count, size_t core::carried_tensor::*end) {
    std::vector<size_t> indices;
    for (size_t i = 0; i < count; ++i) {
        if (std::ranges::count(compiled.carried(), i, end) == 0) indices.push_back(i);
    }
    return indices;
}

data_type precision_of(int64_t given) {
    for (const data_type type : {data_type::unset, data_type::f32, data_type::f16, data_type::bf16}) {
        if (given == static_cast<int64_t>(type)) return type;
    }
    core::refuse("the precision must be f32, f16 or bf16, not the data type {}", given);
}

} // namespace

clgraft_status clgraft_program_create(clgraft_engine* engine, const clgraft_topology* topology,
                                      const clgraft_program_options* options, clgraft_program** program) {
    return produce(program, [&] {
        const formats::document& source = *required(topology, "topology").object;
        const clgraft_program_options given = read_optional(options, "the program's options");
        const program_options chosen{given.streams,
                                     given.disable_fusion == 0,
                                     given.disable_buffer_reuse == 0,
                                     detail::read_enum(given.kernel_style, kernel_style::gpu, "kernel style"),
                                     detail::read_texts(given.choices, given.choice_count, "choice"),
                                     given.check != 0,
                                     detail::read_texts(given.carried, given.carried_count, "carry"),
                                     precision_of(given.precision)};
        auto made = std::make_shared<core::program>(required(engine, "engine").object, source.validated(), chosen,
                                                    source.grafts);
        primitives::check_choice_names(made->topology().nodes, core::parse_selection(chosen.choices));
        return new clgraft_program(std::move(made));
    });
}

void clgraft_program_retain(clgraft_program* program) { retain(program); }
void clgraft_program_release(clgraft_program* program) { release(program); }

clgraft_status clgraft_program_get_inputs(const clgraft_program* program, const clgraft_input_info* const** inputs,
                                          size_t* count) {
    return produce(count, [&] {
        const core::program& compiled = *required(program, "program").object;
        const std::vector<size_t> listed =
            not_carried(compiled, compiled.topology().inputs.size(), &core::carried_tensor::input);
        required(inputs, "inputs") = program->dtos.get<const clgraft_input_info*>(0, [&](dto_storage& storage) {
            return storage.array(listed, [&](size_t index) {
                const core::node& input = compiled.input(index);
                return storage.keep(clgraft_input_info{sizeof(clgraft_input_info), storage.text(input.id),
                                                       to_dto(*input.declared_input, storage)});
            });
        });
        return listed.size();
    });
}

clgraft_status clgraft_program_get_outputs(const clgraft_program* program, const char* const** names, size_t* count) {
    return produce(count, [&] {
        const core::program& compiled = *required(program, "program").object;
        const std::vector<std::string>& all = compiled.topology().output_names;
        std::vector<std::string> outputs;
        for (const size_t index : not_carried(compiled, all.size(), &core::carried_tensor::output))
            outputs.push_back(all[index]);
        required(names, "names") =
            program->dtos.get<const char*>(1, [&](dto_storage& storage) { return storage.texts(outputs); });
        return outputs.size();
    });
}

clgraft_status clgraft_program_get_carried(const clgraft_program* program, const clgraft_carried_info* const** carried,
                                           size_t* count) {
    return produce(count, [&] {
        const core::program& compiled = *required(program, "program").object;
        required(carried, "carried") = program->dtos.get<const clgraft_carried_info*>(2, [&](dto_storage& storage) {
            return storage.array(compiled.carried(), [&](const core::carried_tensor& item) {
                const core::node& input = compiled.input(item.input);
                const layout dense(input.declared_input->data_type, input.declared_input->shape);
                return storage.keep(clgraft_carried_info{
                    sizeof(clgraft_carried_info), storage.text(compiled.topology().output_names[item.output]),
                    storage.text(input.id), to_dto(dense, storage), item.axis ? static_cast<int64_t>(*item.axis) : -1});
            });
        });
        return compiled.carried().size();
    });
}
