#include "targets.hpp"

#include "binder/by_value.hpp"
#include "compile/cache_entry.hpp"
#include "compile/macro_stack.hpp"
#include "compile/snippet_text.hpp"
#include "compile/source_library.hpp"
#include "compile/source_lines.hpp"
#include "compile/work_item_use.hpp"
#include "flag_values.hpp"
#include "ir/build_options.hpp"
#include "ir/errors.hpp"
#include "ir/files.hpp"
#include "ir/layouts.hpp"
#include "ir/sampler.hpp"
#include "npy/npy.hpp"
#include "onnx/binding.hpp"
#include "onnx/import.hpp"
#include "passes/infer.hpp"
#include "passes/passes.hpp"
#include "plan/tuning_file.hpp"

#include <regex>
#include <sys/mman.h>
#include <unistd.h>

namespace fuzz {
namespace {

using namespace clgraft;
namespace fs = std::filesystem;
using byte_strings = std::vector<std::string>;

void require(bool holds, const char* property) {
    if (!holds) throw std::logic_error(property);
}

byte_strings files_under(const fs::path& folder, std::string_view extension, size_t most_bytes = 20000) {
    std::set<fs::path> paths;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.path().extension() == extension && entry.file_size() <= most_bytes) paths.insert(entry.path());
    }
    byte_strings contents;
    for (const fs::path& path : paths) contents.push_back(core::read_file(path));
    return contents;
}

fs::path in_checkout(const char* path) { return fs::path(core::environment("CLGRAFT_SOURCE_DIR")) / path; }

/// As far as a graph goes with no device: through every primitive's checks and arithmetic on shapes.
void lower_document(const formats::document& source, device_type type) {
    const core::checked_topology topology = source.validated();
    std::vector<layout> inputs;
    for (const size_t index : topology.inputs) {
        layout described = *topology.nodes[index].declared_input;
        for (expr& size : described.shape) size = size.is_number() ? size : expr(3);
        inputs.push_back(core::fixed_layout(described));
    }
    device_info device;
    device.type = type;
    device.compute_units = 2;
    device.max_buffer_bytes = 1 << 24;
    device.local_memory_bytes = 32768;
    device.max_work_group_size = 256;
    const core::operator_registry operators;
    core::lowering_setup setup{{device}, core::bind_dimensions(topology, inputs), topology.defaults, &operators};
    setup.trace = std::make_shared<core::trace>();
    for (auto& [name, size] : setup.dimensions) size = setup.trace->dimension(name, size.value());
    core::infer(topology);
    const auto ones = [&](size_t index) {
        const std::string one = core::encode_element(inputs[index].data_type, int64_t{1});
        std::vector<char> bytes;
        for (int64_t i = 0; i < inputs[index].count(); ++i) bytes.insert(bytes.end(), one.begin(), one.end());
        return blob::copy_of(bytes);
    };
    core::graph lowered = core::lower(topology, ones, std::vector<size_t>(topology.nodes.size()), setup);
    core::drop_dead_operations(lowered);
    core::mark_folded_operations(lowered);
    core::fuse(lowered);
}

device_type style_for(const std::string& bytes) { return bytes.size() % 2 == 0 ? device_type::cpu : device_type::gpu; }

void read_array(const std::string& bytes) {
    const auto convert_to = bytes.size() % 3 == 0 ? data_type::f16 : data_type::unset;
    const host_array array = formats::parse_npy(std::make_shared<const std::string>(bytes), convert_to);
    require(array.values.size() == core::dense_bytes(array.layout), "an array has the bytes of its layout");
}

void read_expression(const std::string& text) {
    const core::named_integers names{{"N", 7}, {"big", std::numeric_limits<int64_t>::max()}};
    const core::named_sizes sizes(names.begin(), names.end());
    const std::array inputs{core::tensor_layout(data_type::f32, {2, 0, 5})};
    const device_info device;
    const core::expression_scope scope{&sizes, inputs, &names, &device};
    const int64_t value = core::evaluate(text, scope).value();
    require(core::evaluate(text, scope) == value, "an expression has one value");
}

void read_topology(const std::string& text) {
    // The folder does not exist, so a relative path reads nothing.
    const formats::document source = formats::read_topology_json(text, "/nonexistent");
    const std::string written = formats::write_topology_json(source);
    std::string again;
    try {
        again = formats::write_topology_json(formats::read_topology_json(written, {}));
    } catch (const error& failure) {
        throw std::logic_error(std::string("what was written can be read: ") + failure.what());
    }
    require(again == written, "a topology survives being written");
    lower_document(source, style_for(text));
}

void read_layers(const std::string& text) { formats::onnx::read_custom_layers(text, "layers", "/nonexistent", {}); }

void read_onnx(const std::string& bytes) {
    lower_document(formats::onnx::import_bytes(std::as_bytes(std::span(bytes)), {}), style_for(bytes));
}

/// The bytes get a sound checksum, or they would never reach the parser.
void read_entry(const std::string& payload) {
    const core::digest key;
    require(!core::decode_entry(key, payload), "an entry without its checksum is a miss");
    const core::digest checksum = core::hasher().add(key).add(core::digest::of(payload)).result();
    if (!core::decode_entry(key, std::string(checksum.bytes()) + payload)) core::refuse("a miss");
}

/// Runs every reader, and then throws the last refusal.
void read_with_each(std::initializer_list<std::function<void()>> readers) {
    std::optional<error> refusal;
    for (const std::function<void()>& read : readers) {
        try {
            read();
        } catch (const error& failure) {
            if (failure.code() == status::internal_error) throw;
            refusal = failure;
        }
    }
    if (refusal) throw error(*refusal);
}

/// All that scans a kernel or a snippet.
void read_source(const std::string& bytes) {
    const std::string text = core::normalise_source(bytes, "source");
    const auto lines = [](const std::string& code) { return std::ranges::count(code, '\n'); };
    const auto scan = [&] {
        const core::kernel_text scanned(text);
        scanned.lacks_type("T");
        for (const core::kernel_heading& heading : scanned.headings()) {
            const core::token_list code = scanned.reachable_from(heading.name);
            core::find_work_item_use(code, text.size() % 2 == 0 ? backend::cuda : backend::opencl);
            core::dynamic_shared_array(code);
            for (size_t i = 0; i < heading.parameters.size(); ++i) core::image_calls(code, heading.parameter_name(i));
        }
    };
    const auto expand = [&] {
        // It would read this machine's files.
        if (text.find('/') != std::string::npos && text.find("include") != std::string::npos) return;
        custom_gpu_primitive kernel;
        kernel.kernels_code = {text};
        core::source_library().expand(kernel, backend::opencl);
    };
    const auto pop_macros = [&] {
        require(lines(core::without_macro_pragmas(text, "-DA=1")) - lines(text) <= 1, "lines keep their numbers");
    };
    read_with_each({scan, expand, pop_macros, [&] {
                        core::prepare_snippet(text, {true, true}, text.size() % 3 == 0);
                    }});
}

void read_tuning(const std::string& text) {
    static const int file = memfd_create("tuning", 0);
    require(ftruncate(file, 0) == 0 && pwrite(file, text.data(), text.size(), 0) == std::ssize(text),
            "a file is written");
    core::tuning_file stored(fmt::format("/proc/self/fd/{}", file));
    stored.results();
    stored.describe();
}

/// Bindings, tuning results, choices, samplers and build options.
void read_settings(const std::string& text) {
    core::defines_of(text);
    core::relaxes_math(text);
    if (text.find("\"check\"") != std::string::npos) {
        read_tuning(text);
    } else if (text.starts_with('{')) {
        formats::onnx::read_bindings_json(text, "bindings", "/nonexistent");
    } else if (text.starts_with("CLK")) {
        core::parse_sampler(text);
    } else {
        core::parse_selection({text});
    }
}

void read_expression_of_flag(const expr& given) {
    const expr placed = binder::by_position(given, {"x"});
    require(binder::by_position(placed, {"x"}) == placed, "positions stay as they are");
    binder::by_position_or_one(given, {"", "y"});
    if (!placed.is_number()) read_expression(placed.text());
}

/// For a parameter of each form: the last two are opaque.
void read_argument(const std::string& text) {
    static const std::array<driver::type_facts, 7> types{{{"long", 8, {{0, "long"}}},
                                                          {"half", 2, {{0, "half"}}},
                                                          {"enum", 4, {}},
                                                          {"float2", 8, {{0, "float"}, {4, "float"}}},
                                                          {"struct", 8, {{0, "bool"}, {4, "float"}}},
                                                          {"union", 4, {}},
                                                          {}}};
    binder::parameter declared("value");
    declared.underlying = types.at(text.size() % types.size());
    const std::optional<kernel_argument> value = binder::parse_value(declared, text, {"x"});
    if (!value) return;
    for (const kernel_argument& scalar : value->has_members() ? value->members : std::vector{*value})
        read_expression_of_flag(scalar.integer);
}

/// A flag of the command's, a space and its value, as far as the binder of lone kernels takes that.
void read_flag(const std::string& bytes) {
    const std::string flag = bytes.substr(0, bytes.find(' '));
    const std::string item = bytes.substr(std::min(flag.size() + 1, bytes.size()));
    const auto parts = cli::split_assignment(item);
    require(!parts || parts->first + '=' + parts->second == item, "an assignment is split without loss");
    const std::string text = parts ? parts->second : item;
    if (flag == "--arg") {
        read_argument(text);
    } else if (flag == "--shape") {
        for (const expr& size : cli::parse_shape(text).shape) read_expression_of_flag(size);
    } else if (flag == "--tunable") {
        cli::parse_sizes(text).values();
    } else if (flag == "--fill") {
        if (!binder::parse_real(text)) read_expression_of_flag(binder::parse_integer(text));
    } else if (flag == "--input") {
        const auto [name, file] = *cli::assign_files({item}, {"x", "x=y"}, flag).begin();
        require(name + '=' + file == item, "a file's name is kept whole");
    } else {
        read_with_each({[&] { cli::split_number<int64_t>(item, flag); },
                        [&] { cli::split_number<uint64_t>(item, flag); },
                        [&] { cli::split_number<double>(item, flag); }});
    }
}

byte_strings flag_seeds() {
    return {"--arg n=dim( x, -1) * count(0)",
            "--arg seed=0xfffffffffffffffe",
            "--arg v={1.5f, -inf}",
            "--arg s=[u8:true, f32:+2e3]",
            "--arg n=i64:4.0",
            "--shape y=f16:[rank(x),ceil_div(N, 4)]",
            "--shape y=2x30x4",
            "--tunable TILE=4,8,16",
            "--fill y=-0.5f",
            "--fill y=4 * count(x)",
            "--input x=y=in 1.npy",
            "--dim N=17",
            "--set scale.gain=-2.5e3"};
}

byte_strings source_seeds() {
    byte_strings seeds = files_under(in_checkout("samples"), ".cl", 3000);
    for (const std::string& cuda : files_under(in_checkout("samples"), ".cu", 3000)) seeds.push_back(cuda);
    seeds.emplace_back(
        "float a = x0 / (1 + exp(-x1)); a /= -sqrt(x0++) * 2.0 / (int)b[1].c; return a > 0 ? a / 'c' : 0;");
    seeds.emplace_back("#define A 2\n#pragma push_macro(\"A\")\n#undef A\n#pragma pop_macro(\"A\")\nx0 / A /* half */");
    return seeds;
}

byte_strings settings_seeds() {
    byte_strings seeds = files_under(in_checkout("tests/frozen"), ".jsonl");
    const std::string bindings = core::read_file(in_checkout("samples/graft/bindings.json"));
    seeds.push_back(std::regex_replace(bindings, std::regex("kernel_files"), "kernels_code"));
    seeds.emplace_back("CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR");
    seeds.emplace_back("gemm=clblast y:TILE=4 '-DF(x)=\"a b\"' -cl-fast-relaxed-math=1");
    return seeds;
}

byte_strings entry_seeds() {
    const driver::kernel_signature signature{
        "k", {{"x", driver::parameter_kind::global_pointer, "float", true, false, {}}}, 256};
    byte_strings entries{core::encode_entry({}, {{}, {{"k", signature}}, "binary"}),
                         core::encode_entry({}, {core::digest::of("other"), {}, {}})};
    for (std::string& entry : entries) entry.erase(0, sizeof(core::digest));
    return entries;
}

byte_strings expression_seeds() {
    return {"ceil_div(N, 4) * round_up(dim(0, -1), 8) % 3",
            "count(0) == 0 || 9 / count(0) > attr(N) ? -big : min(1, rank(0))",
            "!(device(is_cpu) && big - 1 <= max(N, 2))"};
}

} // namespace

const std::map<std::string, target>& targets() {
    static const std::map<std::string, target> all{
        {"npy", {read_array, [] { return files_under(in_checkout("samples"), ".npy"); }}},
        {"expression", {read_expression, expression_seeds}},
        {"topology", {read_topology, [] { return files_under(in_checkout("tests/frozen"), ".json"); }}},
        {"layers", {read_layers, [] { return files_under(in_checkout("tests/fuzz"), ".xml"); }}},
        {"onnx", {read_onnx, [] { return files_under("/usr/share/libonnx-testdata/data/node", ".onnx", 2000); }}},
        {"source", {read_source, source_seeds}},
        {"settings", {read_settings, settings_seeds}},
        {"flags", {read_flag, flag_seeds}},
        {"cache", {read_entry, entry_seeds}}};
    return all;
}

bool accepts(const target& parser, const std::string& bytes) {
    try {
        parser.read(bytes);
        return true;
    } catch (const core::cut_needed&) {
        // Only a run could go on from here.
        return true;
    } catch (const error& failure) {
        require(failure.code() != status::internal_error, failure.what());
        return false;
    }
}

} // namespace fuzz
