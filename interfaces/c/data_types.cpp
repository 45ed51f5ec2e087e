#include <clgraft/data_type.hpp>
#include <clgraft/data_types.h>

const clgraft_data_type_info* clgraft_describe_data_type(clgraft_data_type type) {
    using clgraft::detail::type_rows;
    static constexpr auto described = [] {
        std::array<clgraft_data_type_info, type_rows.size()> all{};
        for (size_t code = 0; code < all.size(); ++code) {
            // The names are literals, so they end in a NUL.
            all[code] = {sizeof(clgraft_data_type_info), type_rows[code].name.data(), type_rows[code].family,
                         type_rows[code].bytes};
        }
        return all;
    }();
    return type > 0 && type < std::ssize(described) ? &described[static_cast<size_t>(type)] : nullptr;
}
