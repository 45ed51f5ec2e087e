#include "onnx/read_tensor.hpp"

#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/layouts.hpp"

#include <charconv>
#include <fstream>

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;
using core::refuse;
using onnx_schema::TensorProto;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is used as it lies in the file");

template <class Container>
blob adopt(Container&& items) {
    const auto owner = std::make_shared<const std::remove_cvref_t<Container>>(std::forward<Container>(items));
    return {owner, std::as_bytes(std::span(owner->data(), static_cast<size_t>(owner->size())))};
}

/// ONNX has lists of a few wide types alone.
template <class Element, class List>
blob narrowed(const List& listed) {
    std::vector<Element> elements;
    for (const auto value : listed) elements.push_back(static_cast<Element>(value));
    return adopt(std::move(elements));
}

blob listed_values(TensorProto& source, data_type type) {
    switch (type) {
    case data_type::f32: return adopt(std::move(*source.mutable_float_data()));
    case data_type::f64: return adopt(std::move(*source.mutable_double_data()));
    case data_type::i64: return adopt(std::move(*source.mutable_int64_data()));
    case data_type::i32: return adopt(std::move(*source.mutable_int32_data()));
    case data_type::u64: return adopt(std::move(*source.mutable_uint64_data()));
    case data_type::u32: return narrowed<uint32_t>(source.uint64_data());
    default:
        return size_of(type) == 2 ? narrowed<uint16_t>(source.int32_data()) : narrowed<uint8_t>(source.int32_data());
    }
}

uint64_t as_byte_count(const std::string& key, const std::string& text) {
    uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) refuse("has the external {} \"{}\", not a number", key, text);
    return value;
}

/// Links are followed, so one cannot lead out.
fs::path confined_path(const std::string& location, const std::vector<fs::path>& folders) {
    if (folders.empty())
        refuse("has its values in the file \"{}\", and a model that is given as bytes needs base_dir", location);
    const fs::path relative = fs::path(location).lexically_normal();
    const auto refuse_outside = [&] {
        refuse("has its values in \"{}\", which is outside the model's folder {}", location, folders.front().string());
    };
    if (relative.empty() || location.find('\0') != std::string::npos) refuse("has external data with no location");
    if (relative.is_absolute() || *relative.begin() == "..") refuse_outside();
    std::error_code cause;
    fs::path found = fs::canonical(folders.front() / relative, cause);
    if (cause || !fs::is_regular_file(found)) {
        refuse("has its values in {}, which cannot be read: {}", (folders.front() / relative).string(),
               cause ? cause.message() : "it is not a regular file");
    }
    const auto holds = [&](const fs::path& folder) {
        return std::mismatch(folder.begin(), folder.end(), found.begin(), found.end()).first == folder.end();
    };
    if (std::none_of(folders.begin(), folders.end(), holds)) refuse_outside();
    return found;
}

/// The file and the offset.
std::pair<fs::path, uint64_t> locate_external(const TensorProto& source, size_t bytes,
                                              const std::vector<fs::path>& folders) {
    std::string location;
    uint64_t offset = 0;
    uint64_t length = bytes;
    for (const auto& entry : source.external_data()) {
        if (entry.key() == "location") location = entry.value();
        if (entry.key() == "offset") offset = as_byte_count(entry.key(), entry.value());
        if (entry.key() == "length") length = as_byte_count(entry.key(), entry.value());
    }
    if (length != bytes) refuse("takes {} bytes, but its external data has the length {}", bytes, length);
    const fs::path path = confined_path(location, folders);
    const uintmax_t size = fs::file_size(path);
    if (offset > size || length > size - offset)
        refuse("takes {} bytes at offset {} of {}, which has only {} bytes", length, offset, path.string(), size);
    return {path, offset};
}

blob external_values(const TensorProto& source, size_t bytes, const std::vector<fs::path>& folders) {
    const auto [path, offset] = locate_external(source, bytes, folders);
    const std::shared_ptr<void> buffer(core::with_memory(fmt::format("the tensor \"{}\"", source.name()), bytes,
                                                         [&] { return ::operator new(bytes); }),
                                       [](void* memory) { ::operator delete(memory); });
    core::note_read(path);
    std::ifstream file(path, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    if (!file.read(static_cast<char*>(buffer.get()), static_cast<std::streamsize>(bytes)))
        refuse("has its values in {}, which cannot be read: {}", path.string(), std::generic_category().message(errno));
    return {buffer, {static_cast<const std::byte*>(buffer.get()), bytes}};
}

layout checked_layout(const TensorProto& source) {
    const data_type type = type_from_code(source.data_type());
    if (type == data_type::unset) refuse("{}", describe_missing_type(source.data_type()));
    if (source.has_segment()) refuse("is stored in segments, which are not supported");
    layout result{type, std::vector<int64_t>(source.dims().begin(), source.dims().end())};
    try {
        core::fixed_layout(result).bytes();
    } catch (const error& failure) {
        refuse("has a bad shape: {}", failure.what());
    }
    return result;
}

std::optional<blob> lent_values(const TensorProto& source, const lent_weights& lent) {
    for (const auto& entry : source.external_data()) {
        if (entry.key() == "location" && lent.contains(entry.value())) return blob(nullptr, lent.at(entry.value()));
    }
    return {};
}

tensor read_or_refuse(TensorProto& source, const external_sources& external) {
    tensor result{checked_layout(source)};
    const size_t bytes = result.layout.bytes();
    if (source.data_location() == TensorProto::EXTERNAL) {
        const std::optional<blob> lent = lent_values(source, external.lent);
        result.values = lent ? *lent : external_values(source, bytes, external.folders);
    } else {
        result.values = source.has_raw_data() ? adopt(std::move(*source.mutable_raw_data()))
                                              : listed_values(source, result.layout.data_type);
    }
    if (result.values.size() != bytes)
        refuse("is {}, which takes {} bytes, but it has {}", to_string(result.layout), bytes, result.values.size());
    return result;
}

} // namespace

data_type type_from_code(int64_t code) {
    return detail::find_data_type([&](const detail::type_row& row) { return row.onnx_code == code; });
}

std::string describe_missing_type(int32_t code) {
    const auto name_of = [](int known) {
        return TensorProto::DataType_IsValid(known) ? TensorProto::DataType_Name(known) : std::to_string(known);
    };
    std::vector<std::string> names;
    for (const detail::type_row& row : std::span(detail::type_rows).subspan(1)) names.push_back(name_of(row.onnx_code));
    return fmt::format("has the element type {}, which is not supported; the types are {}", name_of(code),
                       fmt::join(names, ", "));
}

tensor read_tensor(TensorProto& source, const external_sources& external) {
    try {
        return read_or_refuse(source, external);
    } catch (const error& failure) {
        if (failure.code() == status::out_of_memory) throw;
        return {{}, {}, failure.what()};
    }
}

size_t external_bytes(const TensorProto& source, const external_sources& external) {
    if (source.data_location() != TensorProto::EXTERNAL || lent_values(source, external.lent)) return 0;
    try {
        const size_t bytes = checked_layout(source).bytes();
        locate_external(source, bytes, external.folders);
        return bytes;
    } catch (const error&) {
        return 0;
    }
}

} // namespace clgraft::formats::onnx
