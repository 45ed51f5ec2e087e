#include "document.hpp"
#include "ir/errors.hpp"
#include "ir/paged_store.hpp"
#include "ir/text.hpp"
#include "onnx/parse_model.hpp"
#include "onnx/read_tensor.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <fcntl.h>
#include <set>

namespace clgraft::formats::onnx {
namespace {

namespace fs = std::filesystem;
namespace schema = onnx_schema;
using core::refuse;
using google::protobuf::RepeatedPtrField;
using schema::AttributeProto;
using opset_table = std::map<std::string, int64_t>;

std::string domain_of(const std::string& written) { return written == "ai.onnx" ? "" : written; }

opset_table read_opsets(const RepeatedPtrField<schema::OperatorSetIdProto>& imports, opset_table outer = {}) {
    for (const auto& item : imports) outer[domain_of(item.domain())] = item.version();
    return outer;
}

template <class Item, class List>
std::vector<Item> as_vector(const List& items) {
    return {items.begin(), items.end()};
}

std::vector<std::string> present_names(const RepeatedPtrField<std::string>& names) {
    std::vector<std::string> result = as_vector<std::string>(names);
    while (!result.empty() && result.back().empty()) result.pop_back();
    return result;
}

/// The text with an underscore for each run of characters that an expression's name cannot have.
std::string as_identifier(std::string_view text) {
    if (core::is_identifier(text)) return std::string(text);
    std::string name = text.empty() || core::is_digit(text.front()) ? "_" : "";
    for (const char c : text) {
        if (core::is_word_character(c)) {
            name += c;
        } else if (!name.ends_with('_')) {
            name += '_';
        }
    }
    return name;
}

/// Gives each dimension of the inputs a name that expressions can use.
class dimension_names {
public:
    explicit dimension_names(const schema::GraphProto& graph) {
        for (const auto& input : graph.input()) {
            for (const auto& size : input.type().tensor_type().shape().dim()) taken_.insert(size.dim_param());
        }
    }

    expr of_input(const schema::TensorShapeProto::Dimension& size, const std::string& input, size_t axis) {
        if (const auto known = find(size)) return *known;
        const std::string& written = size.dim_param();
        // Converters write these for a size that is unknown, with no promise that two are equal.
        if (written.empty() || written == "?" || written == "*" || written == "None" || written == "-1")
            return claim(fmt::format("{}_{}", input, axis));
        return names_[written] = core::is_identifier(written) ? written : claim(written);
    }

    std::optional<expr> find(const schema::TensorShapeProto::Dimension& size) const {
        if (size.has_dim_value() && size.dim_value() >= 0) return size.dim_value();
        const auto found = names_.find(size.dim_param());
        return found != names_.end() ? std::optional<expr>(found->second) : std::nullopt;
    }

private:
    std::string claim(const std::string& text) { return numbers_.claim(taken_, as_identifier(text), "_"); }

    std::map<std::string, std::string> names_;
    std::set<std::string> taken_;
    name_numbers numbers_;
};

layout read_input(const schema::ValueInfoProto& input, dimension_names& dimensions) {
    const auto& described = input.type().tensor_type();
    const auto unsupported = [&](std::string_view cause) {
        core::fail(status::unsupported, "the input \"{}\" {}", input.name(), cause);
    };
    if (!input.type().has_tensor_type()) unsupported("is not a tensor, and only tensors are supported");
    layout result(type_from_code(described.elem_type()), {});
    if (result.data_type == data_type::unset) unsupported(describe_missing_type(described.elem_type()));
    if (!described.has_shape()) unsupported("has no shape. Give it one; its sizes may be names, or unknown");
    for (const auto& size : described.shape().dim())
        result.shape.push_back(dimensions.of_input(size, input.name(), result.rank()));
    return result;
}

declaration read_declaration(const schema::TypeProto::Tensor& described, const dimension_names& dimensions) {
    declaration result{type_from_code(described.elem_type())};
    if (!described.has_shape()) return result;
    auto& shape = result.shape.emplace();
    for (const auto& size : described.shape().dim()) shape.push_back(dimensions.find(size));
    return result;
}

class model_reader {
public:
    explicit model_reader(external_sources external) : external_(std::move(external)) {}

    /// `bytes` is zero where the stream's length is unknown.
    model read(google::protobuf::io::ZeroCopyInputStream& stream, uint64_t bytes) const {
        schema::ModelProto source;
        refuse_other_formats(stream);
        check_size(bytes, "");
        model result;
        const bool is_parsed = core::with_memory("reading it", bytes, [&] {
            core::paged_store store(bytes);
            return parse_model(stream, static_cast<int>(bytes), source, [&](schema::TensorProto& item) {
                // These wait until it is known that all of them fit.
                if (item.data_location() == schema::TensorProto::EXTERNAL) return false;
                add_constant(item, result, store);
                return true;
            });
        });
        check_size(static_cast<uint64_t>(stream.ByteCount()), "at least ");
        if (!is_parsed) refuse("it is not an ONNX model, or it is damaged or cut short");
        if (!source.has_graph()) refuse("it is not an ONNX model: it has no graph");
        const opset_table opsets = read_opsets(source.opset_import());
        dimension_names dimensions(source.graph());
        read_graph(*source.mutable_graph(), opsets, dimensions, result);
        for (auto& item : *source.mutable_functions()) {
            const std::tuple key(domain_of(item.domain()), item.name(), item.overload());
            if (!result.functions.emplace(key, read_function(item, opsets, dimensions)).second)
                refuse("the function \"{}\" is defined twice", item.name());
        }
        return result;
    }

private:
    static void check_size(uint64_t bytes, std::string_view bound) {
        if (bytes < std::numeric_limits<int>::max()) return;
        refuse("it has {}{} bytes, and an ONNX model holds under 2 GiB: save its weights as external data", bound,
               bytes);
    }

    static void refuse_other_formats(google::protobuf::io::ZeroCopyInputStream& stream) {
        const void* first = nullptr;
        int size = 0;
        if (!stream.Next(&first, &size)) refuse("it is empty");
        const std::string_view start(static_cast<const char*>(first), static_cast<size_t>(size));
        if (start.starts_with("version https://git-lfs"))
            refuse("it is a Git LFS pointer, not the model itself; `git lfs pull` fetches that");
        if (start.starts_with("PK\3\4")) refuse("it is a zip archive, as torch.save writes, and not an ONNX model");
        stream.BackUp(size);
    }

    node_attribute read_attribute(AttributeProto& source, const opset_table& opsets,
                                  const dimension_names& dimensions) const {
        if (!source.ref_attr_name().empty()) return {{}, {}, source.ref_attr_name()};
        switch (source.type()) {
        case AttributeProto::INT: return {source.i()};
        case AttributeProto::FLOAT: return {double{source.f()}};
        case AttributeProto::STRING: return {source.s()};
        case AttributeProto::INTS: return {as_vector<int64_t>(source.ints())};
        case AttributeProto::FLOATS: return {as_vector<double>(source.floats())};
        case AttributeProto::STRINGS: return {as_vector<std::string>(source.strings())};
        case AttributeProto::TENSOR: {
            const tensor held = read_tensor(*source.mutable_t(), external_);
            return {held.values, held.layout, {}, held.problem};
        }
        case AttributeProto::GRAPH:
            return {{},
                    {},
                    {},
                    "is a graph, which only If, Loop and Scan take",
                    read_body(*source.mutable_g(), opsets, dimensions)};
        default:
            const std::string& kind = AttributeProto::AttributeType_Name(source.type());
            return {{}, {}, {}, fmt::format("is of the kind {}, which is not supported", kind)};
        }
    }

    std::vector<node> read_nodes(RepeatedPtrField<schema::NodeProto>& sources, const opset_table& opsets,
                                 const dimension_names& dimensions) const {
        check_node_count(static_cast<size_t>(sources.size()));
        std::vector<node> nodes;
        for (auto& source : sources) {
            node& made = nodes.emplace_back(
                node{source.name(), source.op_type(), present_names(source.input()), present_names(source.output())});
            for (size_t i = 0; i < made.outputs.size() && made.name.empty(); ++i) made.name = made.outputs[i];
            made.domain = domain_of(source.domain());
            // The number of its outputs decides their sizes.
            if (made.is("Split") && std::ssize(made.outputs) != source.output_size())
                core::with_node(made.name, [] { refuse("a Split must name its last output"); });
            made.overload = source.overload();
            if (opsets.contains(made.domain)) made.opset = opsets.at(made.domain);
            for (auto& item : *source.mutable_attribute()) {
                if (!made.attributes.emplace(item.name(), read_attribute(item, opsets, dimensions)).second)
                    core::with_node(made.name, [&] { refuse("it has the attribute \"{}\" twice", item.name()); });
            }
        }
        return nodes;
    }

    function read_function(schema::FunctionProto& source, const opset_table& outer,
                           const dimension_names& dimensions) const {
        function result{as_vector<std::string>(source.input()),
                        as_vector<std::string>(source.output()),
                        {},
                        read_nodes(*source.mutable_node(), read_opsets(source.opset_import(), outer), dimensions)};
        for (const std::string& name : source.attribute()) result.attributes[name] = std::nullopt;
        for (auto& item : *source.mutable_attribute_proto())
            result.attributes[item.name()] = read_attribute(item, outer, dimensions);
        for (const auto& item : source.value_info())
            result.declared[item.name()] = read_declaration(item.type().tensor_type(), dimensions);
        return result;
    }

    /// The parser limits how deep these nest.
    std::shared_ptr<const function> read_body(schema::GraphProto& graph, const opset_table& opsets,
                                              const dimension_names& dimensions) const {
        function result;
        for (auto& item : *graph.mutable_initializer()) {
            const tensor held = read_tensor(item, external_);
            result.nodes.push_back(
                added_node(item.name(), "Constant", {}, {{"value", {held.values, held.layout, {}, held.problem}}}));
        }
        std::ranges::move(read_nodes(*graph.mutable_node(), opsets, dimensions), std::back_inserter(result.nodes));
        for (const auto& item : graph.input()) {
            // Early versions of ONNX list the initializers there too.
            const auto is_its_own = [&](const schema::TensorProto& held) { return held.name() == item.name(); };
            if (std::none_of(graph.initializer().begin(), graph.initializer().end(), is_its_own))
                result.inputs.push_back(item.name());
        }
        for (const auto& item : graph.output()) result.outputs.push_back(item.name());
        for (const auto* list : {&graph.input(), &graph.value_info(), &graph.output()}) {
            for (const auto& item : *list)
                result.declared[item.name()] = read_declaration(item.type().tensor_type(), dimensions);
        }
        return std::make_shared<const function>(std::move(result));
    }

    void add_constant(schema::TensorProto& item, model& target, core::paged_store& store) const {
        const auto [added, is_new] = target.constants.emplace(item.name(), read_tensor(item, external_));
        if (!is_new) refuse("two initializers are named \"{}\"", item.name());
        store.take(added->second.values);
    }

    void add_external_constants(schema::GraphProto& graph, model& target) const {
        uint64_t bytes = 0;
        for (const auto& item : graph.initializer()) bytes += external_bytes(item, external_);
        core::check_host_memory("its external data", bytes);
        core::paged_store store(bytes);
        for (auto& item : *graph.mutable_initializer()) add_constant(item, target, store);
    }

    void read_graph(schema::GraphProto& graph, const opset_table& opsets, dimension_names& dimensions,
                    model& result) const {
        add_external_constants(graph, result);
        for (const auto& item : graph.sparse_initializer())
            result.constants[item.values().name()].problem = "is sparse, which is not supported";
        for (const auto& input : graph.input()) {
            if (!result.constants.contains(input.name()))
                result.inputs.emplace_back(input.name(), read_input(input, dimensions));
        }
        for (const auto* list : {&graph.value_info(), &graph.output()}) {
            for (const auto& item : *list) {
                const declaration given = read_declaration(item.type().tensor_type(), dimensions);
                declaration& known = result.declared[item.name()];
                if (given.type != data_type::unset) known.type = given.type;
                if (given.shape) known.shape = given.shape;
            }
        }
        for (const auto& output : graph.output()) {
            if (std::find(result.outputs.begin(), result.outputs.end(), output.name()) == result.outputs.end())
                result.outputs.push_back(output.name());
        }
        if (result.outputs.empty()) refuse("the graph has no outputs");
        result.nodes = read_nodes(*graph.mutable_node(), opsets, dimensions);
    }

    external_sources external_;
};

} // namespace

model read_model(const fs::path& path) {
    const auto unreadable = [](int cause) {
        core::fail(status::file_error, "it cannot be read: {}", std::generic_category().message(cause));
    };
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) unreadable(errno);
    // The file passes through one block, small enough to stay in the processor's cache.
    google::protobuf::io::FileInputStream stream(descriptor, 1 << 17);
    stream.SetCloseOnDelete(true);
    // In a download cache such as Hugging Face's, the model and its data are links into one other folder.
    std::vector<fs::path> folders{fs::canonical(fs::absolute(path).parent_path())};
    if (fs::is_regular_file(path)) folders.push_back(fs::canonical(path).parent_path());
    try {
        model result = model_reader({folders}).read(stream, fs::is_regular_file(path) ? fs::file_size(path) : 0);
        if (stream.GetErrno() == 0) return result;
    } catch (const error&) {
        if (stream.GetErrno() == 0) throw;
    }
    unreadable(stream.GetErrno());
    return {};
}

model read_model(std::span<const std::byte> bytes, const fs::path& folder, const lent_weights& lent) {
    const size_t readable = std::min<size_t>(bytes.size(), std::numeric_limits<int>::max());
    google::protobuf::io::ArrayInputStream stream(bytes.data(), static_cast<int>(readable));
    std::vector<fs::path> folders;
    if (!folder.empty()) folders.push_back(fs::weakly_canonical(fs::absolute(folder) / "model").parent_path());
    return model_reader({folders, lent}).read(stream, bytes.size());
}

} // namespace clgraft::formats::onnx
