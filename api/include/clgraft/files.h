/* Which files the library reads, for a program that must not replace them, or that watches them for changes. */
#ifndef CLGRAFT_FILES_H
#define CLGRAFT_FILES_H

/* NOLINTBEGIN(modernize-*) */
#include <clgraft/clgraft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The path is spelled as it was opened, and is valid during the call. Any thread may call it, and several at once. It
 * must not throw, or call the library. */
typedef void (*clgraft_read_callback)(const char* path);

/* From now on the callback hears of each model, array, external data, binding, layer file, source, header, tuning file
 * and cache entry that the library reads. A process has one callback; null removes it. */
CLGRAFT_API void clgraft_observe_reads(clgraft_read_callback callback);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
