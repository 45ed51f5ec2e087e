// A layer for the OpenCL loader, which $OPENCL_LAYERS puts between clgraft and the driver.
#pragma once

#include <string>

namespace failing_layer {

/// Whether the loader uses it, once a device has been listed.
[[gnu::visibility("default")]] bool is_active();

/// Makes one call fail: the next for 1, the one after it for 2, and none for 0.
[[gnu::visibility("default")]] void fail_call(long number);

/// The name of the call that has failed since, or empty.
[[gnu::visibility("default")]] std::string failed_call();

/// Makes devices say that they do not share the host's memory.
[[gnu::visibility("default")]] void claim_own_memory(bool claims);

/// The references to contexts, queues, buffers, programs, kernels and events that have not been released.
[[gnu::visibility("default")]] long references();

} // namespace failing_layer
