// libFuzzer's entry points, for the target that $CLGRAFT_FUZZ_TARGET names. It seeds the corpus, its last argument.
#include "ir/files.hpp"
#include "targets.hpp"

namespace {
const fuzz::target* chosen = nullptr;
}

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    chosen = &fuzz::targets().at(clgraft::core::environment("CLGRAFT_FUZZ_TARGET"));
    const std::filesystem::path corpus = (*arguments)[*count - 1];
    if (!std::filesystem::is_directory(corpus)) return 0;
    size_t number = 0;
    for (const std::string& seed : chosen->seeds())
        clgraft::core::replace_file(corpus / ("seed-" + std::to_string(number++)), {seed});
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
    fuzz::accepts(*chosen, std::string(data, size));
    return 0;
}
