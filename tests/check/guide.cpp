// Follows docs/guide.md. A block of C or JSON is saved under the name in the comment that starts it, or else under the
// last name in backquotes before it. In a console block, each command runs, and must print the lines below it; "..."
// stands for any text.
#include "job.hpp"

#include <regex>
#include <sstream>

using namespace clgraft;
using namespace test;

namespace {

void check_printed(const std::string& printed, const std::string& shown) {
    size_t at = 0;
    for (size_t start = 0; start < shown.size() && at != std::string::npos;) {
        const size_t end = std::min(shown.find("...", start), shown.size());
        at = printed.find(shown.substr(start, end - start), at);
        start = end + 3;
    }
    INFO(shown << "\nis not in\n" << printed);
    CHECK(at != std::string::npos);
}

/// Returns how many commands the block has.
int run_block(const job& work, const std::string& block) {
    const bool has_oclgrind = process({"oclgrind", "--version"}).wait().code == 0;
    int commands = 0;
    for (size_t start = 0; start < block.size(); ++commands) {
        const size_t end = std::min(block.find("\n$ ", start), block.size());
        std::istringstream lines(block.substr(start, end - start));
        const std::string shown = lines.str();
        start = end + 1;
        std::string command;
        std::getline(lines, command);
        INFO(command);
        if (!has_oclgrind && command.find("--check=deep") != std::string::npos) {
            skip("Oclgrind is not installed");
            continue;
        }
        const words environment{"CLGRAFT_CACHE_DIR=" + work.path("cache"), "CLGRAFT_TUNING=" + work.path("tuning"),
                                "PATH=" + built_path("") + ':' + std::getenv("PATH")};
        const process_result result = process({"sh", "-c", command.substr(2)}, environment, work.path()).wait();
        INFO(result.err);
        const auto shows = [&](const char* text) { return shown.find(text) != std::string::npos; };
        CHECK(result.code == (shows("finding:") ? 1 : shows("needs:") ? 2 : 0));
        for (std::string line; std::getline(lines, line);) check_printed(result.err + result.out, line);
    }
    return commands;
}

} // namespace

TEST_CASE("the guide's commands print what it shows") {
    const job work;
    const floats x = random_floats(48);
    floats blurred(x.size());
    for (size_t i = 0; i < x.size(); ++i) blurred[i] = (x[i % 8 > 0 ? i - 1 : i] + x[i] + x[i % 8 < 7 ? i + 1 : i]) / 4;
    save_npy(work.path("in.npy"), {f32({6, 8}), blob::copy_of(x)});
    save_npy(work.path("reference.npy"), {f32({6, 8}), blob::copy_of(blurred)});

    std::istringstream page(read_text(source_path("docs/guide.md")));
    const std::regex file_name(R"(.*(?:^// |`)(\w+\.(?:cl|json))(?:`.*)?)");
    std::string name;
    int commands = 0;
    for (std::string line; std::getline(page, line);) {
        std::smatch found;
        if (std::regex_match(line, found, file_name)) name = found[1];
        if (!line.starts_with("```")) continue;
        std::string block;
        for (std::string inner; std::getline(page, inner) && inner != "```"; block += inner + '\n') {
            if (block.empty() && std::regex_match(inner, found, file_name)) name = found[1];
        }
        if (line == "```console") commands += run_block(work, block);
        if (line == "```c" || line == "```json") work.write(name, block);
    }
    CHECK(commands >= 6);
}
