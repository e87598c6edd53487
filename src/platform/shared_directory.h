// Files that other machines read while they are being made, as on NFS. Windows has none of this:
// there, what can throw does.
#pragma once

#include <string>
#include <string_view>

namespace gpuproof::platform {

/// With its parents. Throws std::system_error.
void make_directories(const std::string& path);

/// Makes an NFS client forget which names it has found in the directory, and which not, if the
/// directory has changed. False if it is gone.
bool refresh_directory(const std::string& path);

/// A reader sees the old content or the whole new one. It makes no directory, so it cannot bring
/// back one that was removed. Throws std::system_error.
void replace_file(const std::string& path, std::string_view content);

/// Makes `directory` with that one file in it, unless it exists: of all who try, one succeeds, and
/// only reading it tells who. Throws std::system_error.
void create_once(const std::string& directory, const std::string& file, std::string_view content);

// These do what they can.

/// A file, or a directory if it is empty.
void remove_entry(const std::string& path);
/// The name goes at once, and the content after it.
void remove_tree(const std::string& path);

}  // namespace gpuproof::platform
