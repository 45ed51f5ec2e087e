#pragma once

#include "support.hpp"

#include <sys/types.h>

namespace test {

struct process_result {
    /// 128 plus the signal, if one ended it.
    int code = 0;
    std::string out;
    std::string err;
};

/// A child process whose output goes to files. No shell is involved.
class process {
public:
    /// `environment` holds NAME=VALUE, on top of this process's own. The child starts in `folder`, if one is given.
    explicit process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {},
                     const std::string& folder = {});

    pid_t id() const { return id_; }
    process_result wait();

private:
    scratch_folder logs_;
    pid_t id_ = 0;
};

/// A file beside the test program, such as "clgraft" or "../lib/libclgraft.so".
std::string built_path(const std::string& name);

} // namespace test
