#include "npy/npy.hpp"

#include "npy/records.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/layouts.hpp"

#include <cstring>
#include <regex>

namespace clgraft::formats {
namespace {

using core::refuse;

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_header_bytes = 10000;
constexpr size_t max_file_bytes = size_t{64} << 30U;

static_assert(std::endian::native == std::endian::little);

struct header {
    std::string type_code;
    /// Set for a structured array, which is read as bytes.
    std::string record;
    bool big_endian = false;
    bool fortran_order = false;
    std::vector<int64_t> shape;
    size_t data_start = 0;
};

/// A key of the header's dictionary, and the pattern of its value.
struct header_field {
    std::string key;
    std::regex pattern;

    header_field(const std::string& name, const std::string& value)
        : key(name), pattern("['\"]" + name + "['\"] {0,99}: {0,99}" + value) {}

    std::smatch in(const std::string& dictionary) const {
        std::smatch found;
        if (std::regex_search(dictionary, found, pattern)) return found;
        refuse("its header has no plain \"{}\"; only arrays of numbers can be read", key);
    }
};

header read_header(std::string_view bytes) {
    if (bytes.starts_with("PK")) refuse("it is a zip archive, perhaps an .npz; save one array with numpy.save");
    if (!bytes.starts_with(magic) || bytes.size() < 12) refuse("it is not a .npy file; save the array with numpy.save");
    const int version = static_cast<unsigned char>(bytes[magic.size()]);
    if (version < 1 || version > 3) refuse("it has the unknown .npy version {}", version);
    const size_t length_bytes = version == 1 ? 2 : 4;
    uint32_t length = 0;
    std::memcpy(&length, bytes.data() + 8, length_bytes);
    header result;
    result.data_start = 8 + length_bytes + length;
    if (length > max_header_bytes || result.data_start > bytes.size()) refuse("its header is cut short or too long");

    static const header_field descr_field("descr", "['\"]([<>|=]?)([^'\"]{1,16})['\"]");
    static const header_field fortran_order_field("fortran_order", "(True|False)");
    static const header_field shape_field("shape", R"(\(([0-9L, ]{0,400})\))");
    const std::string dictionary(bytes.substr(8 + length_bytes, length));
    static const std::regex record_start(R"(['"]descr['"] {0,99}: {0,99}\[)");
    if (std::smatch start; std::regex_search(dictionary, start, record_start)) {
        const auto first = static_cast<size_t>(start.position() + start.length() - 1);
        result.record = dictionary.substr(first, dictionary.rfind(']') + 1 - first);
        result.type_code = "u1";
    } else {
        const std::smatch type = descr_field.in(dictionary);
        result.big_endian = type[1] == ">";
        result.type_code = type[2];
    }
    result.fortran_order = fortran_order_field.in(dictionary)[1] == "True";
    const std::string shape = shape_field.in(dictionary)[1];
    static const std::regex number("[0-9]+");
    for (std::sregex_iterator size(shape.begin(), shape.end(), number), end; size != end; ++size) {
        result.shape.push_back(core::evaluate(size->str(), {}).value());
    }
    if (!result.record.empty()) result.shape.push_back(static_cast<int64_t>(parse_record(result.record).bytes));
    return result;
}

template <class Action>
void with_file_type(const std::string& code, Action action) {
    // Any byte may be in a file of booleans, so it is not read as a bool.
    if (code == "b1") return action(uint8_t{});
    if (const data_type own = type_with_numpy_code(code); own != data_type::unset)
        return with_element_type(own, action);
    refuse("it holds the NumPy type '{}', and only real numbers and booleans can be read", code);
}

template <class From>
std::vector<std::byte> convert(std::string_view elements, const header& head, data_type target) {
    const size_t count = elements.size() / sizeof(From);
    const size_t size = size_of(target);
    std::vector<std::byte> result(count * size);
    for (size_t i = 0; i < count; ++i) {
        std::array<char, sizeof(From)> raw{};
        std::memcpy(raw.data(), elements.data() + i * sizeof(From), sizeof(From));
        if (head.big_endian) std::reverse(raw.begin(), raw.end());
        if (head.type_code == "b1") raw[0] = raw[0] != 0 ? 1 : 0;
        // A long double holds every value of every type exactly.
        const auto value = static_cast<long double>(std::bit_cast<From>(raw));
        with_element_type(target, [&](auto zero) {
            const auto held = core::checked_cast<decltype(zero)>(value);
            if (!held) refuse("{} cannot hold its value {}", to_string(target), static_cast<double>(value));
            std::memcpy(result.data() + i * size, &*held, sizeof zero);
        });
    }
    return result;
}

} // namespace

host_array parse_npy(const std::shared_ptr<const std::string>& file, data_type convert_to) {
    const header head = read_header(*file);
    const std::string_view elements = std::string_view(*file).substr(head.data_start);
    const data_type stored = type_with_numpy_code(head.type_code);
    if (!head.record.empty() && convert_to != data_type::unset && convert_to != stored)
        refuse("it is a structured array, which cannot be read as {}", to_string(convert_to));
    host_array result{{}, {}, head.record};
    with_file_type(head.type_code, [&](auto element) {
        result.layout = core::fixed_layout({convert_to != data_type::unset ? convert_to : stored, head.shape});
        if (elements.size() % sizeof element != 0 ||
            static_cast<int64_t>(elements.size() / sizeof element) != result.layout.count()) {
            refuse("its shape {} has {} elements of {} bytes, but it holds {} bytes of data",
                   to_string(result.layout.shape), result.layout.count(), sizeof element, elements.size());
        }
        const bool as_it_is = result.layout.data_type == stored && stored != data_type::boolean && !head.big_endian &&
                              head.data_start % 16 == 0;
        result.values = as_it_is ? blob(file, std::as_bytes(std::span(elements)))
                                 : blob(convert<decltype(element)>(elements, head, result.layout.data_type));
    });
    if (head.fortran_order) {
        layout reversed = result.layout;
        reversed.order = reversed.memory_order();
        std::reverse(reversed.order.begin(), reversed.order.end() - (head.record.empty() ? 0 : 1));
        std::vector<std::byte> logical(result.values.size());
        core::gather(reversed, result.values.data(), logical.data());
        result.values = std::move(logical);
    }
    return result;
}

host_array read_npy(const std::filesystem::path& path, data_type convert_to) {
    const auto file = std::make_shared<const std::string>(core::read_file(path, max_file_bytes));
    try {
        return parse_npy(file, convert_to);
    } catch (const error& failure) {
        core::fail(status::file_error, "{}: {}", path.string(), failure.what());
    }
}

std::string npy_header(const layout& described, const std::string& record) {
    std::vector<int64_t> shape = described.dims();
    std::string descr =
        fmt::format("'{}{}'", size_of(described.data_type) == 1 ? '|' : '<', numpy_code(described.data_type));
    if (!record.empty()) {
        const auto bytes = static_cast<int64_t>(parse_record(record).bytes);
        if (described.data_type != data_type::u8 || shape.empty() || shape.back() != bytes)
            refuse("these records need u8 with a last axis of {}, got {}", bytes, to_string(described));
        if (record.size() > max_header_bytes / 2) refuse("the description of the records is too long for a .npy file");
        shape.pop_back();
        descr = record;
    }
    std::string dictionary = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': ({}{}), }}", descr,
                                         fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    // With the ten bytes before it and a newline, the header is a multiple of 64 bytes.
    dictionary.append(63 - (dictionary.size() + 10) % 64, ' ') += '\n';
    const std::array<char, 4> preamble{1, 0, static_cast<char>(dictionary.size() % 256),
                                       static_cast<char>(dictionary.size() / 256)};
    return std::string(magic).append(preamble.data(), preamble.size()).append(dictionary);
}

void write_npy(const std::filesystem::path& path, const layout& described, std::string_view dense,
               const std::string& record) {
    if (dense.size() != core::dense_bytes(described)) {
        refuse("{} takes {} bytes, got {}", to_string(described), core::dense_bytes(described), dense.size());
    }
    core::replace_file(path, {npy_header(described, record), dense});
}

} // namespace clgraft::formats
