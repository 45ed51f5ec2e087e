// The parsers that we wrote, each behind one function of bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace fuzz {

struct target {
    /// Throws clgraft::error to refuse. Any other exception is a fault: a broken property, or an unclear error.
    void (*read)(const std::string& bytes);
    /// Sound inputs, from the checkout in $CLGRAFT_SOURCE_DIR and ONNX's test data.
    std::vector<std::string> (*seeds)();
};

const std::map<std::string, target>& targets();

/// Whether the target took the bytes.
bool accepts(const target& parser, const std::string& bytes);

} // namespace fuzz
