// How the table's tensors reach the device and come back.
#pragma once

#include "table.hpp"

namespace test {

/// The same values for the same seed.
host_tensor make_values(const input_spec& spec, unsigned seed);

/// Dense, in logical order.
std::vector<std::byte> encode(const host_tensor& values);

/// Empty if the memory holds what is expected; otherwise what is wrong.
std::string compare(const clgraft::memory& actual, const host_tensor& expected, const tolerance& allowed);

/// A tensor whose bytes start out as 0xff, inside a larger buffer of them.
class guarded_memory {
public:
    explicit guarded_memory(const clgraft::layout& described);

    const clgraft::memory& get() const { return inner_; }
    bool guards_are_intact() const;

private:
    size_t guard_bytes_;
    clgraft::memory whole_;
    clgraft::memory inner_;
};

/// Oclgrind finds a stray access only if it leaves its buffer, so there tensors get neither guards nor shared buffers.
bool checks_accesses(const clgraft::engine& engine);

} // namespace test
