#include "backends/opencl/objects.hpp"
#include "ir/ceil_div.hpp"
#include "ir/fill.hpp"

#include <deque>
#include <mutex>

namespace clgraft::driver::opencl {
namespace {

/// A multiple of every pattern's size.
constexpr size_t bytes_in_share = size_t{1} << 17U;

/// Gathers a run of launches, fills and copies into a chain. All else goes to the plain stream, behind that chain.
class chained_stream final : public stream {
public:
    chained_stream(std::shared_ptr<stream> plain, chain_crew crew)
        : plain_(std::move(plain)), queue_(static_cast<cl_command_queue>(plain_->native.queue), true),
          crew_(std::move(crew)) {
        native = plain_->native;
    }
    ~chained_stream() override { forget_ended(); }

    std::shared_ptr<event> launch(kernel& code, const launch_size& size, bool timed) override {
        if (std::optional<direct_call>& call = static_cast<opencl_kernel&>(code).direct; call && !timed) {
            const std::lock_guard lock(mutex_);
            if (call->add_to(held_, size)) return nullptr;
        }
        return behind_chain().launch(code, size, timed);
    }

    void fill(buffer& target, std::string_view pattern, size_t bytes) override {
        if (target.host == nullptr) return behind_chain().fill(target, pattern, bytes);
        add_in_shares({&target}, bytes, [to = target.host, own = std::string(pattern)](size_t first, size_t count) {
            core::fill_with(own, static_cast<char*>(to) + first, count);
        });
    }

    void copy(buffer& target, buffer& source, size_t bytes) override {
        if (target.host == nullptr || source.host == nullptr) return behind_chain().copy(target, source, bytes);
        add_in_shares({&target, &source}, bytes, [to = target.host, from = source.host](size_t first, size_t count) {
            std::copy_n(static_cast<const char*>(from) + first, count, static_cast<char*>(to) + first);
        });
    }

    void write(buffer& target, const void* data, size_t bytes) override { behind_chain().write(target, data, bytes); }
    void* map(buffer& target, size_t bytes, bool for_writing) override {
        return behind_chain().map(target, bytes, for_writing);
    }
    void unmap(buffer& target, void* mapped) override { behind_chain().unmap(target, mapped); }
    std::shared_ptr<event> record(bool timed) override { return behind_chain().record(timed); }
    void wait(event& earlier) override { behind_chain().wait(earlier); }
    void finish() override { behind_chain().finish(); }

    void release_held() override {
        const std::lock_guard lock(mutex_);
        if (!held_.steps.empty()) sent_.push_back(enqueue_chain(queue_, crew_, std::exchange(held_, {})));
        forget_ended();
    }

private:
    void forget_ended() {
        for (; !sent_.empty(); sent_.pop_front()) {
            cl_int state = CL_QUEUED;
            const cl_int code = sent_.front().command.getInfo(CL_EVENT_COMMAND_EXECUTION_STATUS, &state);
            if (code != CL_SUCCESS || state > CL_COMPLETE) return;
            if (state < CL_COMPLETE) sent_.front().discard();
        }
    }

    stream& behind_chain() {
        release_held();
        return *plain_;
    }

    template <class Work>
    void add_in_shares(std::initializer_list<const buffer*> used, size_t bytes, Work work) {
        const std::lock_guard lock(mutex_);
        for (const buffer* item : used) held_.buffers.emplace_back(static_cast<cl_mem>(item->native), true);
        const auto run = [work, bytes](size_t share) {
            work(share * bytes_in_share, std::min(bytes_in_share, bytes - share * bytes_in_share));
        };
        held_.steps.push_back({static_cast<size_t>(core::ceil_div(static_cast<int64_t>(bytes), bytes_in_share)), run});
    }

    std::shared_ptr<stream> plain_;
    cl::CommandQueue queue_;
    chain_crew crew_;
    std::mutex mutex_;
    chain held_;
    std::deque<sent_chain> sent_;
};

} // namespace

std::shared_ptr<stream> with_chains(std::shared_ptr<stream> plain, const device_context& owner) {
    chain_crew crew{create<cl::CommandQueue>("clCreateCommandQueue", owner.context, owner.device,
                                             cl_command_queue_properties{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}),
                    info<CL_DEVICE_MAX_COMPUTE_UNITS>(owner.device)};
    return std::make_shared<chained_stream>(std::move(plain), std::move(crew));
}

} // namespace clgraft::driver::opencl
