// What diagnosis asks of the system beyond the contents of files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/text.h"

namespace gpuproof::platform {

enum class Access { accessible, denied_by_mode, denied_by_policy, unknown };

/// Whether this process may open it for reading and writing. It is not opened.
Access access_to(const std::string& path);

/// Which driver a character device leads to; nothing for any other file. Follows links.
std::optional<unsigned> device_major(const std::string& path);

/// The records waiting in a kernel log device, or nothing if it may not be read.
std::optional<std::string> read_kernel_log(const std::string& path);

/// Of all the variables in this process's environment.
Strings variable_names();

std::optional<std::string> name_of_user(unsigned id);
std::optional<std::string> name_of_group(unsigned id);
/// "glibc 2.36".
std::optional<std::string> c_library_version();
/// The units of /proc/PID/stat.
double clock_ticks_per_second();
std::uint64_t page_bytes();

/// The paths in the loader's cache, and the system's own directories of libraries.
Strings loader_cache();
Strings default_library_directories();

}  // namespace gpuproof::platform
