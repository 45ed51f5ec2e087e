// Sides that NVIDIA's libraries and PyTorch run. Where one is missing, its benchmark is skipped.
#pragma once

#include "compare.hpp"

namespace bench {

/// On a GPU it queues ten passes before it waits, so that the wait's own cost does not count. It costs one pass.
side per_pass(const std::string& name, const clgraft::engine& device, const std::function<void(int passes)>& work);
side network_side(const std::string& name, const clgraft::engine& device, clgraft::network net);

/// One of the works of pytorch.py, on the same device. Starting PyTorch takes seconds, so its turns all come first.
side pytorch(const clgraft::engine& device, const std::string& work, int64_t size);

/// These need a CUDA engine.
side cuda_copy(const clgraft::engine& device, const clgraft::memory& from, const clgraft::memory& to);
/// Square matrices, in cuBLAS's default mode, which has TF32 off.
side cublas_product(const clgraft::engine& device, const clgraft::memory& a, const clgraft::memory& b,
                    const clgraft::memory& product);

/// As open_engine, but it skips the benchmark on another backend.
clgraft::engine open_engine(clgraft::backend needed);

} // namespace bench
