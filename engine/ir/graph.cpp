#include "ir/graph.hpp"

namespace clgraft::core {

std::string parameter_binding::as_passed(const std::string& bytes) const {
    if (!is_widened) return bytes;
    kernel_argument given = arg::f16(0);
    decode_scalar(bytes, given);
    return encode_scalar(argument_kind::f32, given.real);
}

number call_argument::sample() const {
    if (is_floating(scalar_type(kind)) || fill == fill_kind::real) return real;
    const std::optional<uint64_t> large = unsigned_literal(integer);
    return large ? number(*large) : number(size.sample());
}

} // namespace clgraft::core
