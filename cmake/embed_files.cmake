# cmake -DOUTPUT=x.cpp -DFILES=a;b -P embed_files.cmake writes the source of clgraft::embedded_file.
set(rows "")
foreach(path IN LISTS FILES)
  get_filename_component(name "${path}" NAME)
  file(READ "${path}" text)
  string(APPEND rows "    if (name == \"${name}\") return R\"clgraft_file(${text})clgraft_file\";\n")
endforeach()
file(WRITE "${OUTPUT}" "#include <embedded_files.hpp>

std::optional<std::string_view> clgraft::embedded_file(std::string_view name) {
${rows}    return std::nullopt;
}
")
