// Writing, saving, reading and redacting records.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/record.h"

namespace gpuproof {

/// One indented JSON document, with a final newline.
std::string to_json(const Record& record);

/// Writes the record atomically and returns its path. `destination` is a file, or a directory (one
/// that exists, or that ends in a slash) to add a uniquely named file to. The default is the user's
/// state directory. Throws std::runtime_error with the cause.
std::string save_record(const Record& record, const std::optional<std::string>& destination);

/// Where records go by default. Throws std::runtime_error if the user has no such place.
std::string store_directory(bool simulated);

/// A file that the user names, unpacked if it is gzip, as plain UTF-8. Throws UsageError naming the
/// file and the cause.
std::string load_text(const std::string& path);

/// Ignores keys that it does not know. Throws UsageError naming the file and the cause.
Record load_record(const std::string& path);

/// The same for the text of a file called `name`.
Record parse_record(const std::string& text, const std::string& name);

/// Gives a record of an earlier schema revision the typed fields that it lacks, from its text.
/// Nothing else may decide by the wording of our messages.
void upgrade(Record& record);

/// What a host is called in redacted records.
std::string stand_in_host(const std::string& name);

/// Without GUIDs, GIDs, and MAC and IP addresses.
std::string without_addresses(const std::string& text);

/// Replaces hosts' names, the user's name and home, and all UUIDs. A host or a GPU always gets the
/// same stand-in, so redacted records can still be compared with each other.
Record redacted(const Record& record, const std::string& user, const std::string& home);

}  // namespace gpuproof
