// The files that the command has read. No flag may replace one, by any spelling of its path or through any link.
#pragma once

#include "commands.hpp"

namespace cli {

/// Notes the files that the flags name, and from now on each that the library reads.
void watch_reads(const options& given);

/// Call it once the program is made: by then its weights, kernels and headers have been read.
void refuse_replacing(const std::string& written);

} // namespace cli
