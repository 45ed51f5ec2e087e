// The commands compare and extract.
#include "loaded_model.hpp"
#include "onnx_file.hpp"

namespace cli {
namespace {

/// Returns the report, without its text.
json print_study(const console& out, const std::string& made) {
    json report = json::parse(made);
    const std::string text = take_text(report);
    out.report(report, text);
    return report;
}

} // namespace

exit_code compare(const options& given) {
    const console out(given.json);
    const loaded_model model(given, true);
    return print_study(out, clgraft::compare_grafts(model.make_network()))["matches"].get<bool>() ? success : mismatch;
}

exit_code extract(const options& given) {
    const console out(given.json);
    if (!is_onnx_file(given.model)) refuse("extract is for an .onnx model");
    options tapped = given;
    for (const auto* names : {&given.from, &given.to})
        tapped.taps.insert(tapped.taps.end(), names->begin(), names->end());
    const loaded_model model(tapped, true);
    print_study(out,
                clgraft::extract_group(model.make_network(), given.model, {given.from, given.to}, given.output_dir));
    return success;
}

} // namespace cli
