// Each thread has a seat, and each seat a range of every step's shares, so that a core meets the same part of a tensor
// from step to step. A thread that has finished its range takes from the others'. Seat 0 is the chain's own command.
// Each seat calls helpers to two more when a step is wide enough, and a helper leaves when it has long had no work.
#include "backends/opencl/chain.hpp"

#include "backends/opencl/objects.hpp"

#include <cfenv>
#include <chrono>
#include <thread>

namespace clgraft::driver::opencl {
namespace {

constexpr size_t cache_line = 64;
constexpr auto helper_patience = std::chrono::microseconds(500);

class running_chain : public std::enable_shared_from_this<running_chain> {
public:
    running_chain(chain work, chain_crew crew) : work_(std::move(work)), crew_(std::move(crew)), seats_(crew_.threads) {
        for (const chain_step& step : work_.steps) starts_.push_back(starts_.back() + step.shares);
    }

    cl_int enqueue(const cl::CommandQueue& queue, size_t seat, sent_chain* watch = nullptr) {
        auto sent = std::make_unique<ticket>(ticket{shared_from_this(), seat});
        ticket* address = sent.get();
        if (watch != nullptr) watch->discard = [address] { const std::unique_ptr<ticket> unused(address); };
        const cl_int code = clEnqueueNativeKernel(queue(), enter, &address, sizeof(void*), 0, nullptr, nullptr, 0,
                                                  nullptr, watch != nullptr ? &watch->command() : nullptr);
        if (code == CL_SUCCESS) static_cast<void>(sent.release());
        return code;
    }

private:
    struct ticket {
        std::shared_ptr<running_chain> owner;
        size_t seat = 0;
    };
    /// Shares are numbered through the whole chain.
    struct alignas(cache_line) seat_state {
        /// Those of its ranges that lie before this one have been taken.
        std::atomic<size_t> next = 0;
        std::atomic<bool> is_taken = false;
    };

    static void CL_CALLBACK enter(void* argument) noexcept {
        const std::unique_ptr<ticket> given(*static_cast<ticket**>(argument));
        // The driver's threads inherit the program's mode, which may flush subnormal numbers to zero.
        std::fenv_t earlier;
        std::fegetenv(&earlier);
        std::fesetenv(FE_DFL_ENV);
        given->seat == 0 ? given->owner->lead() : given->owner->help(given->seat);
        std::fesetenv(&earlier);
    }

    void lead() {
        for (size_t step = 0; step < work_.steps.size(); ++step) {
            take_part(step, 0);
            await(starts_[step + 1], std::chrono::nanoseconds::max());
        }
        // A late helper may keep this object after the command has ended, even into the program's exit.
        for (chain_step& step : work_.steps) step.run = nullptr;
        work_.buffers.clear();
    }

    void help(size_t seat) {
        for (size_t step = 0; step < work_.steps.size(); ++step) {
            if (work_.steps[step].shares <= seat) continue;
            if (!await(starts_[step], helper_patience)) {
                seats_[seat].is_taken = false;
                // If the step has begun meanwhile, its caller may have found the seat taken.
                if (finished_ < starts_[step] || seats_[seat].is_taken.exchange(true)) return;
            }
            if (finished_ < starts_[step + 1]) take_part(step, seat);
        }
    }

    bool await(size_t shares, std::chrono::nanoseconds patience) const {
        if (finished_ >= shares) return true;
        const auto began = std::chrono::steady_clock::now();
        while (finished_ < shares) {
            const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - began;
            if (waited > patience) return false;
            // The thread that is awaited may need this core.
            if (waited > std::chrono::microseconds(2)) std::this_thread::yield();
        }
        return true;
    }

    void take_part(size_t step, size_t seat) {
        const size_t shares = work_.steps[step].shares;
        const size_t used = std::min(seats_.size(), shares);
        for (size_t other = 2 * seat + 1; other < std::min(2 * seat + 3, used); ++other) {
            if (seats_[other].is_taken || seats_[other].is_taken.exchange(true)) continue;
            // Without the helper, others take its shares.
            if (enqueue(crew_.queue, other) == CL_SUCCESS) crew_.queue.flush();
        }
        size_t done = 0;
        for (size_t turn = 0; turn < used; ++turn) {
            const size_t owner = (seat + turn) % used;
            const size_t first = starts_[step] + shares * owner / used;
            const size_t end = starts_[step] + shares * (owner + 1) / used;
            for (size_t seen = seats_[owner].next; std::max(seen, first) < end;) {
                const size_t share = std::max(seen, first);
                if (!seats_[owner].next.compare_exchange_weak(seen, share + 1)) continue;
                work_.steps[step].run(share - starts_[step]);
                ++done;
                seen = share + 1;
            }
        }
        finished_ += done;
    }

    alignas(cache_line) std::atomic<size_t> finished_ = 0;
    alignas(cache_line) chain work_;
    chain_crew crew_;
    std::vector<seat_state> seats_;
    /// The first share of each step, and then the number of all.
    std::vector<size_t> starts_{0};
};

} // namespace

sent_chain enqueue_chain(const cl::CommandQueue& queue, const chain_crew& crew, chain work) {
    sent_chain sent;
    check(std::make_shared<running_chain>(std::move(work), crew)->enqueue(queue, 0, &sent), "clEnqueueNativeKernel");
    return sent;
}

} // namespace clgraft::driver::opencl
