/* Finding what is worth a kernel, and judging that kernel. docs/grafts.md is the manual, and lists the reports' keys.
 *
 * A report is a JSON object, to be freed with clgraft_string_free. Its key "text" has the same for a person to read.
 * Each call that takes a network needs all its inputs set, and uses them and its parameters. */
#ifndef CLGRAFT_STUDY_H
#define CLGRAFT_STUDY_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/onnx.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A JSON list with the "binding" and the number of "sites" for each binding whose originals the topology keeps. */
CLGRAFT_API clgraft_status clgraft_topology_describe_grafts(const clgraft_topology* topology, char** json);

/* Where the time goes: by launch, by operator type and by repeated group, beside what the device can reach. */
CLGRAFT_API clgraft_status clgraft_network_survey(clgraft_network* network, char** report);

/* The error and the time of each site and of the whole model, against the originals; and the smallest generated inputs
 * on which a site fails. A difference is no failure of the call. Load the model with keep_originals. */
CLGRAFT_API clgraft_status clgraft_network_compare(clgraft_network* network, char** report);

/* Writes a group of the model at `path` into a folder: as a small model, with inputs, expected outputs, a binding and
 * the skeleton of a kernel. The network must be of that model, with all the group's inputs and outputs as taps. It is
 * run once. If a file is there already with other contents, the call fails and writes nothing. */
CLGRAFT_API clgraft_status clgraft_network_extract(clgraft_network* network, const char* path,
                                                   const clgraft_onnx_group* group, const char* folder, char** report);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
