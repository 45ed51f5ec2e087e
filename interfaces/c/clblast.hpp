#pragma once

#include "ir/host_operator.hpp"

namespace clgraft::api {

/// Registers CLBlast's matrix product. The library is loaded when a plan first needs it.
void register_clblast(core::operator_registry& operators);

} // namespace clgraft::api
