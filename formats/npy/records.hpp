// The records of NumPy's structured arrays.
#pragma once

#include <clgraft/data_type.hpp>

#include <vector>

namespace clgraft::formats {

struct record_layout {
    struct field {
        size_t offset = 0;
        data_type type = data_type::unset;
        bool big_endian = false;
    };

    size_t bytes = 0;
    /// Every number in a record, however it is nested.
    std::vector<field> fields;
};

/// Takes a dtype's `descr`, such as "[('id', '<i4'), ('at', '<f4', (2,))]".
record_layout parse_record(std::string_view descr);
/// The reverse, with the names f0, f1 and so on.
std::string describe_record(const record_layout& record);

/// NumPy's code of a type, such as "f4".
std::string numpy_code(data_type type);
/// Unset if no type has it.
data_type type_with_numpy_code(std::string_view code);

} // namespace clgraft::formats
