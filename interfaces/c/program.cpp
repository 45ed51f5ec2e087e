#include "handles.hpp"

using namespace clgraft;
using namespace clgraft::api;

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
                                     given.check != 0};
        return new clgraft_program(std::make_shared<core::program>(
            required(engine, "engine").object,
            core::validate({source.nodes().begin(), source.nodes().end()}, source.outputs, source.defaults), chosen,
            source.grafts));
    });
}

void clgraft_program_retain(clgraft_program* program) { retain(program); }
void clgraft_program_release(clgraft_program* program) { release(program); }

clgraft_status clgraft_program_get_inputs(const clgraft_program* program, const clgraft_input_info* const** inputs,
                                          size_t* count) {
    return produce(count, [&] {
        const core::checked_topology& checked = required(program, "program").object->topology();
        required(inputs, "inputs") = program->dtos.get<const clgraft_input_info*>(0, [&](dto_storage& storage) {
            return storage.array(checked.inputs, [&](size_t index) {
                const core::node& input = checked.nodes[index];
                return storage.keep(clgraft_input_info{sizeof(clgraft_input_info), storage.text(input.id),
                                                       to_dto(*input.declared_input, storage)});
            });
        });
        return checked.inputs.size();
    });
}

clgraft_status clgraft_program_get_outputs(const clgraft_program* program, const char* const** names, size_t* count) {
    return produce(count, [&] {
        const std::vector<std::string>& outputs = required(program, "program").object->topology().output_names;
        required(names, "names") =
            program->dtos.get<const char*>(1, [&](dto_storage& storage) { return storage.texts(outputs); });
        return outputs.size();
    });
}
