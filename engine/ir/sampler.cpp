#include "ir/sampler.hpp"

#include <array>

#include "ir/errors.hpp"
#include "ir/text.hpp"

#include <optional>

namespace clgraft::core {

sampler_mode parse_sampler(std::string_view flags) {
    struct flag {
        std::string_view name;
        size_t group;
        int value;
    };
    static constexpr std::array known{flag{"CLK_NORMALIZED_COORDS_FALSE", 0, 0},
                                      flag{"CLK_NORMALIZED_COORDS_TRUE", 0, 1},
                                      flag{"CLK_ADDRESS_NONE", 1, 0},
                                      flag{"CLK_ADDRESS_CLAMP_TO_EDGE", 1, 1},
                                      flag{"CLK_ADDRESS_CLAMP", 1, 2},
                                      flag{"CLK_ADDRESS_REPEAT", 1, 3},
                                      flag{"CLK_ADDRESS_MIRRORED_REPEAT", 1, 4},
                                      flag{"CLK_FILTER_NEAREST", 2, 0},
                                      flag{"CLK_FILTER_LINEAR", 2, 1}};
    std::array<std::optional<int>, 3> chosen;
    for (size_t start = 0; start <= flags.size();) {
        const size_t end = std::min(flags.find('|', start), flags.size());
        const std::string_view name = trimmed(flags.substr(start, end - start));
        const auto* found = std::ranges::find(known, name, &flag::name);
        if (found == known.end()) {
            refuse("a sampler has no flag \"{}\"; join some of these with |: {}", name,
                   quoted_list(known, [](const flag& item) { return item.name; }));
        }
        if (std::exchange(chosen.at(found->group), found->value)) refuse("the sampler has two flags like {}", name);
        start = end + 1;
    }
    const sampler_mode mode{chosen[0] == 1, static_cast<sampler_mode::addressing>(chosen[1].value_or(0)),
                            chosen[2] == 1};
    if (mode.address >= sampler_mode::addressing::repeat && !mode.normalised)
        refuse("a sampler that repeats needs CLK_NORMALIZED_COORDS_TRUE");
    return mode;
}

} // namespace clgraft::core
