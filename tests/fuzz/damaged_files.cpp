// A quick, seeded round of what scripts/fuzz does at length.
#include "support.hpp"
#include "targets.hpp"

#include <random>

namespace {

std::string damaged(std::string bytes, std::mt19937& random) {
    static const std::vector<std::string> odd{
        "0",    "-1", "9223372036854775807",  "2147483648",        "1e999", "\"\"", "[]", "{}",
        "null", "(",  "\xff\xff\xff\xff\x0f", std::string(1, '\0')};
    for (auto changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
        const size_t at = random() % bytes.size();
        const size_t digit = std::min(bytes.find_first_of("0123456789", at), bytes.size() - 1);
        switch (random() % 6) {
        case 0: bytes[at] = static_cast<char>(bytes[at] ^ (1 << random() % 8)); break;
        case 1: bytes.erase(at, random() % 16); break;
        case 2: bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 32)); break;
        case 3: bytes[at] = static_cast<char>(random() % 10); break;
        default: bytes.replace(digit, 1, odd[random() % odd.size()]);
        }
    }
    return bytes;
}

} // namespace

TEST_CASE("damaged input is read, or refused with a clear error") {
    for (const auto& [name, parser] : fuzz::targets()) {
        INFO(name);
        const std::vector<std::string> seeds = parser.seeds();
        REQUIRE(!seeds.empty());
        std::mt19937 random(1);
        std::map<bool, int> outcomes;
        for (size_t round = 0; round < 3000; ++round) {
            INFO("round " << round);
            ++outcomes[fuzz::accepts(parser, damaged(seeds[round % seeds.size()], random))];
        }
        CHECK(outcomes[true] > 0);
        CHECK(outcomes[false] > 0);
    }
}
