#define CATCH_CONFIG_RUNNER
// PoCL handles some signals itself.
#define CATCH_CONFIG_NO_POSIX_SIGNALS
#include "catch.hpp"

namespace test {
int skipped_count();
} // namespace test

int main(int argc, char** argv) {
    constexpr int skipped_exit_code = 77;
    if (Catch::Session().run(argc, argv) != 0) return 1;
    return test::skipped_count() > 0 ? skipped_exit_code : 0;
}
