// Compiles with NVRTC, and learns each entry point's parameters from the mangled name of a template over its type.
#include "backends/cuda/objects.hpp"
#include "backends/type_samples.hpp"
#include "ir/build_options.hpp"
#include "ir/errors.hpp"
#include "ir/kernel_types.hpp"
#include "ir/text.hpp"

#include <cxxabi.h>
#include <embedded_files.hpp>

#include <set>

namespace clgraft::driver::cuda {
namespace {

std::string_view prelude() { return embedded_file("cuda_prelude.h").value(); }

class program {
public:
    program(const nvrtc_api& api, const std::string& source) : api_(api) {
        api_.create(&handle_, (std::string(prelude()) + source).c_str(), "clgraft", 0, nullptr, nullptr);
    }
    program(const program&) = delete;
    program& operator=(const program&) = delete;
    ~program() { api_.destroy.unchecked(&handle_); }

    void add_name(const std::string& expression) { api_.add_name(handle_, expression.c_str()); }

    /// Returns NVRTC's status.
    int compile(const std::vector<std::string>& options) {
        std::vector<const char*> pointers(options.size());
        std::transform(options.begin(), options.end(), pointers.begin(), [](const auto& item) { return item.c_str(); });
        return api_.compile.unchecked(handle_, static_cast<int>(pointers.size()), pointers.data());
    }

    std::string lowered_name(const std::string& expression) const {
        const char* name = nullptr;
        api_.lowered_name(handle_, expression.c_str(), &name);
        return name;
    }

    std::string log() const { return read(api_.log_size, api_.log).c_str(); }
    std::string ptx() const { return read(api_.ptx_size, api_.ptx).c_str(); }
    /// Empty if the architecture was a virtual one.
    std::string cubin() const { return read(api_.cubin_size, api_.cubin); }

private:
    std::string read(const function<void*, size_t*>& get_size, const function<void*, char*>& get) const {
        size_t size = 0;
        get_size(handle_, &size);
        std::string bytes(size, '\0');
        if (size != 0) get(handle_, bytes.data());
        return bytes;
    }

    const nvrtc_api& api_;
    void* handle_ = nullptr;
};

std::vector<std::string> make_options(const std::string& given, int architecture) {
    std::vector<std::string> options{"--device-as-default-execution-space"};
    bool has_target = false;
    bool has_standard = false;
    for (const std::string& token : core::split_options(given)) {
        options.push_back(core::without_quotes(token));
        has_target = has_target || token.starts_with("-arch") || token.starts_with("--gpu-architecture");
        has_standard = has_standard || token.starts_with("-std") || token.starts_with("--std");
    }
    const nvrtc_api& api = nvrtc(architecture);
    // The driver finishes the PTX of an earlier architecture itself.
    if (!has_target)
        options.push_back(
            fmt::format("--gpu-architecture={}_{}", api.target == architecture ? "sm" : "compute", api.target));
    // Before release 12 the default is C++03.
    if (!has_standard && api.release < 12000) options.emplace_back("--std=c++17");
    return options;
}

std::string demangled(const std::string& symbol) {
    // A plain name such as "f" would be read as a type.
    if (!symbol.starts_with("_Z")) return symbol;
    const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                      std::free);
    return text ? text.get() : symbol;
}

/// As OpenCL C spells it, so that one check serves both backends.
std::string type_name(std::string_view type) {
    static const std::map<std::string_view, std::string_view> names{
        {"signed char", "char"},  {"unsigned char", "uchar"}, {"unsigned short", "ushort"},
        {"unsigned int", "uint"}, {"unsigned long", "ulong"}, {"unsigned long long", "ulong"},
        {"long long", "long"},    {"longlong2", "long2"},     {"ulonglong2", "ulong2"},
        {"longlong4", "long4"},   {"ulonglong4", "ulong4"},   {"__half", "half"},
        {"__half2", "half2"}};
    const auto found = names.find(type);
    return std::string(found != names.end() ? found->second : type);
}

/// Takes the last number off a list such as "float, 4ul".
size_t take_number(std::string_view& list) {
    const size_t comma = list.rfind(',');
    const size_t number = std::stoul(std::string(list.substr(comma + 1)));
    list = list.substr(0, comma);
    return number;
}

/// From the numbers of a clgraft_parameter.
type_facts describe_type(const std::string& name, size_t bytes, size_t kind) {
    if (bytes == 0 && name != "void") return {};
    type_facts result = built_in_type(name).value_or(
        type_facts{name == "void" ? name : std::array{"struct", "enum", "union"}.at(kind), 0, {}});
    result.bytes = bytes;
    if (result.name == "enum")
        result.fields = {{0, bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long"}};
    return result;
}

/// Takes the arguments of a clgraft_parameter as the demangler writes them, such as "float const*, 4ul, 0".
parameter describe_parameter(std::string_view type) {
    const size_t kind = take_number(type);
    const size_t bytes = take_number(type);
    const auto strip = [&](std::string_view suffix) {
        const bool present = type.ends_with(suffix);
        if (present) type = core::trimmed(type.substr(0, type.size() - suffix.size()));
        return present;
    };
    parameter result;
    if (constexpr std::string_view local = "clgraft_local<"; type.starts_with(local) && strip(">")) {
        result.kind = parameter_kind::local_pointer;
        type.remove_prefix(local.size());
    } else if (strip("*")) {
        result.kind = parameter_kind::global_pointer;
    }
    strip(" volatile");
    result.points_to_const = strip(" const");
    result.type = type_name(type);
    result.underlying = describe_type(result.type, bytes, kind);
    return result;
}

std::string probe_of(const std::string& entry_point) {
    return fmt::format("&clgraft_probe<decltype(clgraft_parameters_of({}))>", entry_point);
}

std::vector<parameter> parameters_in(const std::string& probe_symbol) {
    constexpr std::string_view marker = "clgraft_parameter<";
    const std::string text = demangled(probe_symbol);
    if (text == probe_symbol)
        core::fail(status::unsupported, "the types of the kernel's parameters cannot be read from {}", text);
    std::vector<parameter> parameters;
    for (size_t start = text.find(marker); start != std::string::npos; start = text.find(marker, start)) {
        start += marker.size();
        size_t end = start;
        for (int depth = 0; text.at(end) != '>' || depth > 0; ++end) depth += (text[end] == '<') - (text[end] == '>');
        parameters.push_back(describe_parameter(core::trimmed(std::string_view(text).substr(start, end - start))));
    }
    return parameters;
}

/// Takes the initial bytes of a variable from a line such as ".global .align 4 .b8 NAME[8] = {1, 2};".
std::string variable_in(const std::string& ptx, const std::string& name, size_t bytes) {
    std::string values;
    const size_t start = std::min(ptx.find(fmt::format(".b8 {}[", name)), ptx.size());
    const std::string line = ptx.substr(start, ptx.find(';', start) - start);
    for (size_t at = line.find('{'); at != std::string::npos; at = line.find(',', at + 1))
        values += static_cast<char>(std::strtol(&line[at + 1], nullptr, 10));
    values.resize(bytes);
    return values;
}

std::vector<type_facts::field> sample_fields(const nvrtc_api& api, const std::string& source,
                                             const std::vector<std::string>& options, const parameter& declared) {
    program sampled(
        api, fmt::format("{0}\n{1}\nCLGRAFT_SAMPLE(clgraft_marks, {3}L, {2})\nCLGRAFT_SAMPLE(clgraft_signs, -1, {2})\n",
                         source, embedded_file("cuda_samples.h").value(), declared.type, sample_mark));
    sampled.add_name("&clgraft_marks");
    sampled.add_name("&clgraft_signs");
    if (sampled.compile(options) != 0) return {};
    const std::string ptx = sampled.ptx();
    const size_t bytes = declared.underlying.bytes;
    return fields_in(variable_in(ptx, "clgraft_marks", bytes), variable_in(ptx, "clgraft_signs", bytes));
}

/// As an entry point would name them.
std::set<std::string> kernels_in(const std::string& ptx) {
    constexpr std::string_view marker = ".entry ";
    std::set<std::string> names;
    for (size_t start = ptx.find(marker); start != std::string::npos; start = ptx.find(marker, start)) {
        start += marker.size();
        const std::string declared = demangled(ptx.substr(start, ptx.find_first_of("(\n", start) - start));
        const size_t first = declared.starts_with("void ") ? 5 : 0;
        names.insert(declared.substr(first, declared.rfind('(') - first));
    }
    return names;
}

/// NVRTC reports a missing or ambiguous entry point as an error in a file of its own making.
void explain_entry_points(const nvrtc_api& api, const std::string& source, const std::vector<std::string>& options,
                          const std::vector<std::string>& entry_points) {
    program plain(api, source);
    if (plain.compile(options) != 0) throw error(status::build_failed, "the kernel does not compile", {}, plain.log());
    const std::set<std::string> names = kernels_in(plain.ptx());
    for (const std::string& wanted : entry_points) {
        if (wanted.find('<') != std::string::npos) continue;
        if (names.contains(wanted)) {
            core::refuse("the name \"{}\" is overloaded, perhaps by one of CUDA's own functions; rename the kernel",
                         wanted);
        }
        core::refuse("the source has no kernel named \"{}\"; its kernels are: {}. Name a template with its arguments",
                     wanted, core::quoted_list(names));
    }
}

} // namespace

std::string compiler_identity(int architecture) {
    return fmt::format("NVRTC {} for sm_{}\n{}", nvrtc(architecture).release, architecture, prelude());
}

compiled_code compile(const std::string& source, const std::string& options,
                      const std::vector<std::string>& entry_points, int architecture) {
    const nvrtc_api& api = nvrtc(architecture);
    if (!api.problem.empty()) throw error(status::unsupported, api.problem);
    const std::vector<std::string> all_options = make_options(options, architecture);
    program built(api, source);
    for (const std::string& entry_point : entry_points) {
        built.add_name(entry_point);
        built.add_name(probe_of(entry_point));
    }
    if (const int code = built.compile(all_options); code != 0) {
        const std::string log = built.log();
        if (log.find("__nv_name_map") != std::string::npos)
            explain_entry_points(api, source, all_options, entry_points);
        const std::string cause = code == error_invalid_option
                                      ? fmt::format("the compiler rejects the build options \"{}\"", options)
                                      : "the kernel does not compile";
        throw error(status::build_failed, cause, {}, log);
    }
    compiled_code result{built.cubin(), {}, built.ptx(), built.log()};
    if (result.binary.empty()) result.binary = result.ptx;
    std::map<std::string, std::vector<type_facts::field>> sampled;
    for (const std::string& entry_point : entry_points) {
        kernel_signature& signature = result.kernels[entry_point];
        signature.symbol = built.lowered_name(entry_point);
        signature.parameters = parameters_in(built.lowered_name(probe_of(entry_point)));
        for (parameter& item : signature.parameters) {
            if (item.underlying.name != "struct") continue;
            if (!sampled.contains(item.type)) sampled[item.type] = sample_fields(api, source, all_options, item);
            item.underlying.fields = sampled[item.type];
        }
    }
    return result;
}

} // namespace clgraft::driver::cuda
