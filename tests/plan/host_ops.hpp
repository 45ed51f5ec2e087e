// What the tests' host operators share.
#pragma once

#include "process.hpp"
#include "support.hpp"

#include <CL/cl.h>

namespace test {

inline std::string sample_plugin() { return built_path("../lib/libclgraft_sample_plugin.so"); }

inline cl_command_queue queue_of(const clgraft::op_call& call) {
    return static_cast<cl_command_queue>(call.native().queue);
}

/// These two are for dense i32 tensors that are not empty. They throw, since Catch2 serves one thread alone.
inline ints read_input(const clgraft::op_call& call, size_t index) {
    ints values(static_cast<size_t>(call.input_layouts().at(index).count()));
    if (clEnqueueReadBuffer(queue_of(call), static_cast<cl_mem>(call.inputs()[index]), CL_TRUE, 0,
                            values.size() * sizeof(int32_t), values.data(), 0, nullptr, nullptr) != CL_SUCCESS)
        throw std::runtime_error("the read failed");
    return values;
}

inline void write_output(const clgraft::op_call& call, size_t index, const ints& values) {
    if (clEnqueueWriteBuffer(queue_of(call), static_cast<cl_mem>(call.outputs()[index]), CL_TRUE, 0,
                             values.size() * sizeof(int32_t), values.data(), 0, nullptr, nullptr) != CL_SUCCESS)
        throw std::runtime_error("the write failed");
}

inline void copy_input(const clgraft::op_call& call) { write_output(call, 0, read_input(call, 0)); }

/// A node with one output, which is like its first input.
inline clgraft::custom_op host_node(const std::string& id, const std::vector<std::string>& inputs,
                                    const std::string& op_id) {
    return {id, inputs, op_id, {clgraft::layout::like(0)}, {}, clgraft::data_type::i32};
}

} // namespace test
