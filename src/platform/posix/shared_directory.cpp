#include "platform/shared_directory.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "platform/files.h"
#include "platform/posix/descriptor.h"

namespace gpuproof::platform {
namespace {

std::string draft_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}/.{:08x}{:08x}.tmp", parent_path(path), random(), random());
}

/// NFS sends the content when the file is closed, and only then reports a full disk.
bool write_new_file(const std::string& path, std::string_view content) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return false;
  survive_file_size_limit();
  const bool is_written = write_all(file, content);
  return ::close(file) == 0 && is_written;
}

/// Returns the error that made it necessary.
int discard(const std::string& draft) {
  const int cause = errno;
  std::error_code ignored;
  std::filesystem::remove_all(draft, ignored);
  return cause;
}

}  // namespace

void make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  // Another machine may have made it since this one looked.
  if (error && !refresh_directory(path)) throw std::system_error(error, path);
}

// Opening is what NFS's close-to-open consistency hangs on.
bool refresh_directory(const std::string& path) {
  const Descriptor directory(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  return directory || (errno != ENOENT && errno != ESTALE && errno != ENOTDIR && errno != EACCES);
}

void replace_file(const std::string& path, std::string_view content) {
  const std::string draft = draft_beside(path);
  if (!write_new_file(draft, content) || ::rename(draft.c_str(), path.c_str()) != 0)
    throw std::system_error(discard(draft), std::generic_category(), path);
}

// A directory cannot be renamed onto one that has content. Unlike a hard link, SMB has that too.
void create_once(const std::string& directory, const std::string& file, std::string_view content) {
  const std::string draft = draft_beside(directory);
  if (::mkdir(draft.c_str(), 0777) == 0 && write_new_file(draft + "/" + file, content) &&
      ::rename(draft.c_str(), directory.c_str()) == 0)
    return;
  const int cause = discard(draft);
  if (cause != EEXIST && cause != ENOTEMPTY && !is_directory(directory))
    throw std::system_error(cause, std::generic_category(), directory);
}

void remove_entry(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

void remove_tree(const std::string& path) {
  const std::string draft = draft_beside(path);
  discard(::rename(path.c_str(), draft.c_str()) == 0 ? draft : path);
  // A file that was being written into it may have been in the way.
  discard(draft);
}

}  // namespace gpuproof::platform
