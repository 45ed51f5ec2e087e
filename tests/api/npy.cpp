#include "support.hpp"

using namespace clgraft;
using namespace test;

namespace {

std::string npy(const std::string& type, const std::string& shape, std::string_view elements, bool fortran = false,
                char version = 1) {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': " + (fortran ? "True" : "False") + ", 'shape': " + shape + ", }\n";
    return std::string("\x93NUMPY") + version + '\0' + static_cast<char>(header.size()) +
           std::string(version == 1 ? 1 : 3, '\0') + header + std::string(elements);
}

host_array load(const std::string& bytes, data_type type = data_type::unset) {
    const scratch_folder folder;
    return load_npy(folder.write("in.npy", bytes), type);
}

} // namespace

TEST_CASE("every version, order and byte order is read") {
    const blob rows = blob::copy_of(ints{1, 2, 3, 4, 5, 6});
    for (const int version : {1, 2, 3})
        CHECK(load(npy("<i4", "(2, 3)", rows.text(), false, static_cast<char>(version))).values == rows);
    const host_array columns = load(npy("<i4", "(2L, 3L)", blob::copy_of(ints{1, 4, 2, 5, 3, 6}).text(), true));
    CHECK(columns.layout == i32({2, 3}));
    CHECK(columns.values == rows);
    CHECK(load(npy(">f4", "()", std::string("\x3f\xc0\0\0", 4))).values == blob::copy_of(floats{1.5}));
    CHECK(load(npy("|b1", "(2,)", std::string("\0\7", 2))).values == blob::copy_of(std::vector<uint8_t>{0, 1}));
    CHECK(load(npy("<f2", "(0, 5)", "")).layout == layout(data_type::f16, {0, 5}));
}

TEST_CASE("values are converted on request, if the type holds them") {
    const std::string doubles = npy("<f8", "(2,)", blob::copy_of(std::vector{0.1, 3.0}).text());
    CHECK(load(doubles, data_type::f32).values == blob::copy_of(floats{0.1F, 3}));
    CHECK(load(doubles).layout == layout(data_type::f64, {2}));
    check_fails([&] { load(doubles, data_type::i32); }, {"i32", "0.1"}, status::file_error);
}

TEST_CASE("a structured array is bytes, and keeps its description") {
    const scratch_folder folder;
    const std::string record = "[('it\\'s (a)', '<i2'), ('', '|V2'), (('x', 's0'), [('v', '>f4', (2,))])]";
    const host_array saved{layout(data_type::u8, {1, 12}), blob::copy_of(std::string("twelve bytes")), record};
    save_npy(folder.path("r.npy"), saved);
    const host_array loaded = load_npy(folder.path("r.npy"));
    CHECK(std::tie(loaded.layout, loaded.values, loaded.record) == std::tie(saved.layout, saved.values, saved.record));
    check_fails([&] { load_npy(folder.path("r.npy"), data_type::f32); }, {"structured"}, status::file_error);
    for (const char* bad : {"[('a', '<i2')]", "[('a', '|O')]", "[('a', '<f4', (99999, 99999))]", "[('a',)]", "[", "[]"})
        CHECK_THROWS_AS(save_npy(folder.path("r.npy"), {saved.layout, saved.values, bad}), error);
}

TEST_CASE("a damaged file is refused with its cause") {
    const auto fails = [](const std::string& bytes, const std::string& word) {
        check_fails([&] { load(bytes); }, {"in.npy", word}, status::file_error);
    };
    fails(npy("<f4", "(3,)", "12345678"), "8 bytes");
    fails(npy("<f4", "(1,)", "12345678"), "8 bytes");
    fails(npy("<f4", "(4611686018427387904, 4)", ""), "overflows");
    fails(npy("<f4", "(-1,)", ""), "shape");
    fails(npy("<c8", "(1,)", "12345678"), "c8");
    fails(npy("<f4", "(1,)", "1234").substr(0, 20), "cut short");
    fails("1, 2, 3", "not a .npy file");
    fails("PK\3\4 and so on", ".npz");
}

TEST_CASE("a saved array has NumPy's header") {
    const scratch_folder folder;
    save_npy(folder.path("out.npy"), {{data_type::u8, {3}}, blob::copy_of(std::string("abc"))});
    const std::string header = "{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }";
    CHECK(read_text(folder.path("out.npy")) ==
          std::string("\x93NUMPY\1\0\x76\0", 10) + header + std::string(117 - header.size(), ' ') + "\nabc");
    check_fails([&] { save_npy(folder.path("no/out.npy"), {f32({0}), {}}); }, {"no/out.npy"}, status::file_error);
}
