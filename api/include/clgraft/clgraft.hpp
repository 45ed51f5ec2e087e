// The whole C++ API. It is header-only, above the C API in <clgraft/clgraft.h>.
#pragma once

#include <clgraft/inference.hpp>
#include <clgraft/lone_kernel.hpp>
#include <clgraft/network.hpp>
#include <clgraft/npy.hpp>
#include <clgraft/onnx.hpp>
#include <clgraft/primitives.hpp>
#include <clgraft/signature.hpp>
#include <clgraft/study.hpp>
#include <clgraft/tuning.hpp>
