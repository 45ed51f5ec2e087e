#include "npy/records.hpp"

#include "ir/expression.hpp"
#include "ir/text.hpp"
#include "json/json_values.hpp"

namespace clgraft::formats {
namespace {

using core::refuse;

constexpr size_t max_record_bytes = size_t{1} << 16U;

/// Python's lists, tuples and strings. Of a string, only the characters that a type can have are kept.
json parse_literal(std::string_view text) {
    std::string converted;
    char quote = 0;
    for (size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
            quote = quote == 0 ? c : '\0';
            converted += '"';
        } else if (quote != 0) {
            if (c == '\\') ++at;
            converted += core::is_word_character(c) || c == '<' || c == '>' || c == '|' ? c : '?';
        } else if (c == ')' || c == ']') {
            if (converted.ends_with(',')) converted.pop_back();
            converted += ']';
        } else if (c != ' ') {
            converted += c == '(' ? '[' : c;
        }
    }
    return parse_json(converted);
}

void grow(record_layout& record, size_t bytes) {
    if (bytes > max_record_bytes - record.bytes) refuse("a record has at most {} bytes", max_record_bytes);
    record.bytes += bytes;
}

void append_number(record_layout& record, const std::string& spelled, bool has_name) {
    const std::string code = spelled.substr(spelled.empty() ? 0 : 1);
    if (!has_name && code.starts_with('V') && core::is_whole_number(code.substr(1)))
        return grow(record, static_cast<size_t>(core::evaluate(code.substr(1), {}).value()));
    // A complex number is two floats.
    const bool is_complex = code == "c8" || code == "c16";
    const data_type type = type_with_numpy_code(!is_complex ? code : code == "c8" ? "f4" : "f8");
    if (type == data_type::unset) refuse("a field has the NumPy type '{}', which is no number", spelled);
    for (int part = 0; part < (is_complex ? 2 : 1); ++part) {
        record.fields.push_back({record.bytes, type, spelled.starts_with('>')});
        grow(record, size_of(type));
    }
}

void append_fields(record_layout& record, const json& fields) {
    if (!fields.is_array() || fields.empty()) refuse_value(fields, "a list of fields");
    for (const json& field : fields) {
        if (!field.is_array() || field.size() < 2) refuse_value(field, "a name and a type");
        size_t count = 1;
        for (const size_t size : field.size() > 2 ? list_of(as_index)(field[2]) : std::vector<size_t>())
            count = std::min(count * std::min(size, max_record_bytes + 1), max_record_bytes + 1);
        for (size_t i = 0; i < count; ++i) {
            const size_t before = record.bytes;
            field[1].is_string() ? append_number(record, field[1],
                                                 !field[0].is_string() || !field[0].template get<std::string>().empty())
                                 : append_fields(record, field[1]);
            if (record.bytes == before) break;
        }
    }
}

} // namespace

record_layout parse_record(std::string_view descr) {
    record_layout record;
    inside("its structured dtype", [&] { append_fields(record, parse_literal(descr)); });
    if (record.fields.empty()) refuse("its structured dtype holds no number");
    return record;
}

std::string describe_record(const record_layout& record) {
    std::vector<std::string> items;
    size_t end = 0;
    const auto pad_to = [&](size_t offset) {
        if (offset > end) items.push_back(fmt::format("('', '|V{}')", offset - end));
    };
    for (const record_layout::field& field : record.fields) {
        pad_to(field.offset);
        items.push_back(fmt::format("('f{}', '<{}')", &field - record.fields.data(), numpy_code(field.type)));
        end = field.offset + size_of(field.type);
    }
    pad_to(record.bytes);
    return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string numpy_code(data_type type) { return detail::row_of(type).family + std::to_string(size_of(type)); }

data_type type_with_numpy_code(std::string_view code) {
    return detail::find_data_type(
        [&](const detail::type_row& row) { return row.family + std::to_string(row.bytes) == code; });
}

} // namespace clgraft::formats
