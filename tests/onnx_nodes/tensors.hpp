#pragma once

#include "support.hpp"

#include <cstring>

namespace test {

/// A tensor on the host.
struct values {
    clgraft::layout layout;
    clgraft::blob bytes;

    /// A long double holds every i64 and every float.
    template <class Number = long double>
    static values of(clgraft::data_type type, const clgraft::expr_list& shape, const std::vector<Number>& numbers) {
        std::string stored;
        clgraft::with_element_type(type, [&](auto element) {
            for (const Number number : numbers) {
                element = static_cast<decltype(element)>(number);
                stored.append(reinterpret_cast<const char*>(&element), sizeof element);
            }
        });
        return {{type, shape}, clgraft::blob::copy_of(stored)};
    }

    static values of(const clgraft::memory& held) { return {held.get_layout(), held.read_bytes()}; }

    std::vector<long double> numbers() const {
        std::vector<long double> result;
        clgraft::with_element_type(layout.data_type, [&](auto element) {
            for (size_t at = 0; at < bytes.size(); at += sizeof element) {
                std::memcpy(static_cast<void*>(&element), bytes.data() + at, sizeof element);
                result.push_back(element);
            }
        });
        return result;
    }

    clgraft::memory on_device(const clgraft::engine& owner = shared_engine()) const {
        clgraft::memory result = clgraft::memory::allocate(owner, layout);
        result.write_bytes(bytes.data(), bytes.size());
        return result;
    }
};

/// Layouts and integers must be equal, and floats close.
inline void check_values(const values& actual, const values& expected, double atol, double rtol) {
    CHECK(to_string(actual.layout) == to_string(expected.layout));
    if (actual.layout != expected.layout) return;
    const std::vector<long double> got = actual.numbers();
    const std::vector<long double> wanted = expected.numbers();
    if (is_floating(expected.layout.data_type)) {
        check_close({got.begin(), got.end()}, {wanted.begin(), wanted.end()}, atol, rtol);
    } else {
        CHECK(got == wanted);
    }
}

} // namespace test
