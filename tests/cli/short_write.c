/* Preloaded, it cuts every fwrite in half whose file has $SHORT_WRITE_TO in its path, by default a cache entry. Then
 * the disk is full, or, with $SHORT_WRITE_KILLS, the process is killed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((visibility("default"))) size_t fwrite(const void* data, size_t size, size_t count, FILE* file) {
    size_t (*real)(const void*, size_t, size_t, FILE*) = NULL;
    *(void**)&real = dlsym(RTLD_NEXT, "fwrite");
    char link[64];
    char path[4096] = "";
    const char* wanted = getenv("SHORT_WRITE_TO");
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(file));
    if (readlink(link, path, sizeof path - 1) < 0 || strstr(path, wanted != NULL ? wanted : ".clgraft") == NULL)
        return real(data, size, count, file);
    real(data, 1, size * count / 2, file);
    (void)fflush(file);
    if (getenv("SHORT_WRITE_KILLS") != NULL) (void)raise(SIGKILL);
    errno = ENOSPC;
    return 0;
}
