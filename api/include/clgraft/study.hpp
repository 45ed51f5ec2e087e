// <clgraft/study.h> gives the contracts. Each function returns JSON.
#pragma once

#include <clgraft/network.hpp>
#include <clgraft/onnx.hpp>
#include <clgraft/study.h>

namespace clgraft {

inline std::string describe_grafts(const topology& graph) {
    return detail::query_text(clgraft_topology_describe_grafts, graph.get());
}

inline std::string survey_network(const network& loaded) {
    return detail::query_text(clgraft_network_survey, loaded.get());
}

inline std::string compare_grafts(const network& loaded) {
    return detail::query_text(clgraft_network_compare, loaded.get());
}

inline std::string extract_group(const network& tapped, const std::string& path, const onnx_group& group,
                                 const std::string& folder) {
    dto_storage storage;
    return detail::query_text(clgraft_network_extract, tapped.get(), storage.text(path), to_dto(group, storage),
                              storage.text(folder));
}

} // namespace clgraft
