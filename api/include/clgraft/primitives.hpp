// All primitives but custom_gpu_primitive. docs/primitives.md is made from the descriptions in their `fields`.
#pragma once

#include <clgraft/primitives/basic.hpp>
#include <clgraft/primitives/language.hpp>
#include <clgraft/primitives/linear.hpp>
#include <clgraft/primitives/movement.hpp>
#include <clgraft/primitives/reductions.hpp>
