#include "json/json_values.hpp"

#include "ir/layouts.hpp"
#include "ir/text.hpp"

#include <set>

namespace clgraft::formats {
namespace {

using core::refuse;

constexpr size_t max_nesting = 64;
/// Each takes a hundred times the two bytes that spell it.
constexpr size_t max_containers = 10000000;

/// Finds what the library's own parser lets pass: a repeated key, and nesting deep enough to overflow the stack.
class structure_check final : public json::json_sax_t {
public:
    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool start_array(size_t size) override { return start_object(size); }
    bool end_array() override { return end_object(); }

    bool start_object(size_t /*size*/) override {
        if (++containers_ > max_containers) refuse("the JSON has more than {} objects and lists", max_containers);
        if (keys_.size() == max_nesting) refuse("the JSON is nested more than {} deep", max_nesting);
        keys_.emplace_back();
        return true;
    }
    bool key(string_t& name) override {
        if (!keys_.back().insert(name).second) refuse("the key \"{}\" appears twice in one object", name);
        return true;
    }
    bool end_object() override {
        keys_.pop_back();
        return true;
    }
    bool parse_error(size_t /*position*/, const std::string& /*token*/, const json::exception& cause) override {
        const std::string_view message = cause.what();
        refuse("it is not valid JSON: {}", message.substr(message.find("] ") + 2));
    }

private:
    std::vector<std::set<std::string>> keys_;
    size_t containers_ = 0;
};

axis_order as_order(const json& value) {
    if (value.is_array()) return list_of(as_integer)(value);
    for (const format named : all_formats) {
        if (value.is_string() && core::lower_case(value) == to_string(named)) return named;
    }
    refuse_value(value, R"("bfyx", "byxf", "yxfb", "fyxb" or a list of axes)");
}

padding as_padding(const json& value) {
    padding result;
    object_reader object(value);
    object.read("lower", result.lower, list_of(as_integer));
    object.read("upper", result.upper, list_of(as_integer));
    object.finish();
    return result;
}

} // namespace

json parse_json(std::string_view text) {
    if (text.find('\0') != std::string_view::npos)
        refuse("it holds NUL bytes: it is UTF-16 or binary. Save it as UTF-8");
    structure_check check;
    json::sax_parse(text, &check, json::input_format_t::json, true, true);
    return json::parse(text, nullptr, true, true);
}

void refuse_value(const json& value, std::string_view expected) {
    refuse("expected {}, got {}", expected,
           value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump());
}

std::string as_text(const json& value) {
    if (!value.is_string()) refuse_value(value, "a string");
    std::string text = value;
    if (text.find('\0') != std::string::npos) refuse("a string holds a NUL character");
    return text;
}

bool as_flag(const json& value) {
    if (!value.is_boolean()) refuse_value(value, "true or false");
    return value;
}

int64_t as_integer(const json& value) {
    std::optional<int64_t> result;
    if (value.is_number_unsigned()) {
        result = core::checked_cast<int64_t>(value.get<uint64_t>());
    } else if (value.is_number_integer()) {
        result = value.get<int64_t>();
    } else if (value.is_number_float() && std::fabs(value.get<double>()) <= 0x1p53) {
        result = core::checked_cast<int64_t>(value.get<double>());
    }
    if (!result) refuse_value(value, "an integer that fits in 64 bits");
    return *result;
}

size_t as_index(const json& value) {
    if (as_integer(value) < 0) refuse_value(value, "an index from 0 up");
    return static_cast<size_t>(as_integer(value));
}

double as_real(const json& value) {
    if (value.is_number()) return value;
    if (value == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (value != "inf" && value != "-inf") refuse_value(value, R"(a number, "inf", "-inf" or "nan")");
    return (value == "inf" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

expr as_expr(const json& value) {
    if (!value.is_string() && !value.is_number()) refuse_value(value, "an integer, or an expression in quotes");
    return value.is_string() ? expr(as_text(value)) : expr(as_integer(value));
}

expr_list as_expr_list(const json& value) {
    expr_list result;
    static_cast<std::vector<expr>&>(result) = list_of(as_expr)(value);
    return result;
}

data_type as_data_type(const json& value) { return parse_data_type(as_text(value)); }

layout as_layout(const json& value) {
    layout result;
    object_reader object(value);
    object.read("data_type", result.data_type, as_data_type);
    const bool has_shape = object.read("shape", result.shape, as_expr_list);
    const bool is_like = object.read("like", result.like_input, as_index);
    object.read("order", result.order, as_order);
    object.read("padding", result.padding, as_padding);
    object.finish();
    if (has_shape && is_like) refuse(R"(a layout has "shape" or "like", not both)");
    if (has_shape) result.source = shape_source::given;
    if (is_like) result.source = shape_source::like_input;
    return result;
}

std::vector<layout> as_layouts(const json& value, std::string_view what) {
    for (size_t i = 0; value.is_array() && i < value.size(); ++i) {
        if (value[i].is_null()) refuse("{} {} is null", what, i);
    }
    return list_of(as_layout)(value);
}

object_reader::object_reader(const json& object) : object_(object) {
    if (!object.is_object()) refuse_value(object, "an object");
}

const json* object_reader::find(const std::string& key) {
    if (std::find(known_.begin(), known_.end(), key) == known_.end()) known_.push_back(key);
    const auto found = object_.find(key);
    return found != object_.end() && !found->is_null() ? &*found : nullptr;
}

void object_reader::require_version(int64_t supported) {
    int64_t version = supported;
    require("version", version, as_integer);
    if (version != supported)
        core::fail(status::unsupported, "it has version {}, and this release reads version {}", version, supported);
}

void object_reader::finish() const {
    for (const auto& item : object_.items()) {
        if (std::find(known_.begin(), known_.end(), item.key()) != known_.end()) continue;
        refuse("unknown key \"{}\"; the keys are: {}", item.key(), core::quoted_list(known_));
    }
    if (!missing_.empty()) core::fail(status::attribute_not_set, "the key \"{}\" is missing", missing_.front());
}

} // namespace clgraft::formats
