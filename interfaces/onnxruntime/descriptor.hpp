// What a CustomKernel node's attribute means. Nothing here needs a device, and nothing opens a file.
#pragma once

#include <clgraft/topology.hpp>

#include <string>
#include <vector>

namespace clgraft::ort {

inline constexpr const char* descriptor_attribute = "descriptor";

/// Reads a custom_gpu_primitive node of a topology file, whose id, type and inputs may be left out. The result has
/// this id, and inputs named by input_name.
custom_gpu_primitive read_descriptor(const std::string& text, const std::string& id, size_t input_count);

/// Makes the kernel's paths relative to `folder`, and refuses those that lead out of it, or all if it is empty.
void place_files(custom_gpu_primitive& kernel, const std::string& folder);

std::string input_name(size_t index);

/// Adds the kernel to `graph` and makes its outputs the graph's, dense and in logical order as ONNX tensors are.
void add_with_dense_outputs(topology& graph, const custom_gpu_primitive& kernel);

} // namespace clgraft::ort
