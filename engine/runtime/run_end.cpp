#include "runtime/run_end.hpp"

namespace clgraft::core {
namespace {

void store_programs(const plan& ran, const std::vector<device_slot*>& devices) {
    if (devices.empty()) return;
    std::set<const driver::module*> modules;
    for (const std::vector<task>* tasks : {&ran.tasks, &ran.folded_tasks}) {
        for (const task& item : *tasks) {
            if (const auto* launch = std::get_if<kernel_launch>(&item.work)) modules.insert(launch->module.get());
        }
    }
    for (device_slot* slot : devices)
        slot->kernels.store([&](const driver::module* module) { return modules.contains(module); });
}

} // namespace

run_end::run_end(std::shared_ptr<driver::event> done, duties left) : done_(std::move(done)), left_(std::move(left)) {
    native = done_->native;
}

void run_end::wait() {
    done_->wait();
    const std::exception_ptr fault = settle();
    if (!fault) return;
    was_thrown_ = true;
    std::rethrow_exception(fault);
}

bool run_end::may_have_fault() const {
    const std::lock_guard lock(mutex_);
    return left_ ? left_->records || !left_->sources.empty() : fault_ != nullptr;
}

std::exception_ptr run_end::settle() {
    // Without recursion, since a chain of runs that feed each other may be long.
    std::vector<std::shared_ptr<run_end>> earlier;
    while (true) {
        if (std::shared_ptr<run_end> source = (earlier.empty() ? *this : *earlier.back()).try_to_settle()) {
            earlier.push_back(std::move(source));
        } else if (earlier.empty()) {
            return fault_;
        } else {
            earlier.pop_back();
        }
    }
}

std::shared_ptr<run_end> run_end::try_to_settle() {
    const std::lock_guard lock(mutex_);
    if (!left_) return nullptr;
    for (const std::shared_ptr<run_end>& source : left_->sources) {
        const std::lock_guard of_source(source->mutex_);
        if (source->left_) return source;
        if (!fault_) fault_ = source->fault_;
    }
    store_programs(*left_->plan, left_->stores);
    try {
        if (left_->records) left_->records->collect();
    } catch (const error&) {
        if (!fault_) fault_ = std::current_exception();
    }
    has_overwrite_ = left_->records && left_->records->has_overwrite();
    left_.reset();
    return nullptr;
}

} // namespace clgraft::core
