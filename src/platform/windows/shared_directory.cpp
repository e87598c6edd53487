// NCCL does not exist on Windows, so no run there meets other machines.
#include "platform/shared_directory.h"

#include <system_error>

namespace gpuproof::platform {
namespace {

[[noreturn]] void refuse_sharing(const std::string& path) {
  throw std::system_error(std::make_error_code(std::errc::function_not_supported), path);
}

}  // namespace

void make_directories(const std::string& path) {
  refuse_sharing(path);
}

bool refresh_directory(const std::string& /*path*/) {
  return false;
}

void replace_file(const std::string& path, std::string_view /*content*/) {
  refuse_sharing(path);
}

void create_once(const std::string& directory, const std::string& /*file*/,
                 std::string_view /*content*/) {
  refuse_sharing(directory);
}

void remove_entry(const std::string& /*path*/) {}

void remove_tree(const std::string& /*path*/) {}

}  // namespace gpuproof::platform
