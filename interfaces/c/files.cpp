#include "ir/files.hpp"

#include <clgraft/files.h>

void clgraft_observe_reads(clgraft_read_callback callback) { clgraft::core::observe_reads(callback); }
