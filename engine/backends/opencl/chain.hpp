// Many steps in one command of a CPU's driver. Between two commands, PoCL's threads fall asleep, and waking them takes
// longer than a small kernel does. Within a chain they stay awake.
#pragma once

#include <CL/opencl.hpp>

#include <functional>

namespace clgraft::driver::opencl {

struct chain_step {
    /// Above zero. The shares may run in any order, and at once.
    size_t shares = 1;
    std::function<void(size_t share)> run;
};

/// Each step starts when the one before it has ended.
struct chain {
    std::vector<chain_step> steps;
    /// What the steps read and write.
    std::vector<cl::Memory> buffers;
};

/// The driver's own threads, as helpers of the one that runs a chain.
struct chain_crew {
    /// Out of order.
    cl::CommandQueue queue;
    size_t threads = 1;
};

/// A chain on a queue.
struct sent_chain {
    cl::Event command;
    /// Frees the chain. Call it once if the command has failed, and so never ran: PoCL calls no event's callback then.
    std::function<void()> discard;
};

/// Puts one native kernel on the queue. It ends even if no helper ever gets a thread.
sent_chain enqueue_chain(const cl::CommandQueue& queue, const chain_crew& crew, chain work);

} // namespace clgraft::driver::opencl
