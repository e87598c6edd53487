#include "record/record_files.h"

#include <algorithm>
#include <set>

#include "platform/files.h"
#include "record/io.h"
#include "util/usage_error.h"

namespace gpuproof {
namespace {

bool ends_with_any(std::string_view name, std::initializer_list<const char*> endings) {
  return std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

bool mentions_a_record(std::string_view text) {
  return contains(text, "\"schema_version\":") || contains(text, "\"started_at\":");
}

/// For a file whose name does not say. What cannot be read is left for the reader to complain of.
bool may_hold_records(const std::string& path, const std::string& name) {
  constexpr std::size_t kHead = 4096;
  if (!ends_with_any(name, {".log", ".out", ".txt", ".gz"})) {
    const auto head = platform::read_file(path, kHead);
    if (!head) return true;
    const std::string text = decode_text(*head);
    // A page may quote a record.
    return mentions_a_record(text) &&
           (text.starts_with('{') || !ends_with_any(name, {".md", ".html"}));
  }
  try {
    return mentions_a_record(load_text(path));
  } catch (const UsageError&) {
    return true;
  }
}

class RecordSearch {
 public:
  explicit RecordSearch(Strings& problems) : problems_(problems) {}

  void add_path(const std::string& path) {
    if (!platform::is_directory(path)) {
      files_.push_back(path);
      return;
    }
    const std::size_t known = files_.size() + problems_.size();
    add_directory(path, 0);
    if (files_.size() + problems_.size() == known)
      problems_.push_back(fmt::format("there is no .json file in {}.", path));
  }

  Strings oldest_first() const {
    std::set<std::string> seen;
    std::multimap<std::int64_t, std::string> by_age;
    for (const std::string& file : files_) {
      if (seen.insert(platform::real_path(file)).second)
        by_age.emplace(platform::file_status(file).value_or(platform::FileStatus{}).modified, file);
    }
    Strings files;
    for (const auto& [time, file] : by_age) files.push_back(file);
    return files;
  }

 private:
  void refuse(const std::string& path, std::string_view cause) {
    problems_.push_back(fmt::format("cannot read {}: {}.", path, cause));
  }

  void add_directory(const std::string& directory, int depth) {
    constexpr int kDeepestDirectory = 8;
    const auto names = platform::list_directory(directory);
    if (!names || depth > kDeepestDirectory) {
      refuse(directory, names
                            ? fmt::format("it is more than {} directories deep", kDeepestDirectory)
                            : "the directory cannot be listed");
      return;
    }
    const std::size_t known = files_.size();
    const std::string prefix = directory.ends_with('/') ? directory : directory + '/';
    bool has_simulated = false;
    for (const std::string& name : *names) {
      // A draft that is still being written, an editor's copy, or a file server's snapshots.
      if (name.starts_with('.') || name == "lost+found") continue;
      const std::string path = prefix + name;
      const auto status = platform::file_status(path);
      if (!status) {
        const std::string target = platform::link_target(path);
        refuse(path, target != path ? "it is a link to " + target + ", which cannot be reached"
                                    : "its directory cannot be entered");
      } else if (!status->directory) {
        add_file(path, lower_case(name), status->regular);
      } else if (name == "simulated") {
        has_simulated = true;
      } else if (!(platform::real_path(prefix) + '/')
                      .starts_with(platform::real_path(path) + '/')) {
        add_directory(path, depth + 1);
      }
    }
    if (has_simulated && files_.size() == known) add_directory(prefix + "simulated", depth + 1);
  }

  void add_file(const std::string& path, const std::string& name, bool is_regular) {
    const bool is_named_so =
        ends_with_any(name, {".json", ".jsonl", ".ndjson", ".json.gz", ".jsonl.gz", ".ndjson.gz"});
    if (!is_regular) {
      if (is_named_so) refuse(path, "it is not a regular file");
    } else if (ends_with_any(name, {".tar", ".tar.gz", ".tgz", ".zip", ".7z", ".zst", ".xz", ".bz2",
                                    ".lz4"})) {
      refuse(path, "it may hold records, so unpack it or move it away");
    } else if (is_named_so || may_hold_records(path, name)) {
      files_.push_back(path);
    }
  }

  Strings files_;
  Strings& problems_;
};

/// By its beginning, since it may be larger than any record.
bool is_own_report(std::string_view text) {
  constexpr std::size_t kBeginning = 1024;
  std::string head(text.substr(0, kBeginning));
  std::erase_if(head,
                [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; });
  for (const char* kind : {"comparison", "side-by-side", "fleet", "history", "network"}) {
    if (head.starts_with(fmt::format(R"({{"kind":"{}",)", kind))) return true;
  }
  return head.starts_with(R"({"context":{)") && contains(head, R"("executable":"gpuproof")");
}

Strings read_log(const LogContent& log, const std::string& path,
                 const std::function<void(Record&&, const std::string&)>& take) {
  constexpr std::size_t kMostProblems = 10;
  Strings problems;
  if (log.stray_line) {
    problems.push_back(
        fmt::format("cannot read {}: line {}, '{}', is part of no whole record. Remove its prefix "
                    "if it has one; "
                    "those of Slurm, pdsh and kubectl may stay.",
                    path, log.stray_line->line, valid_utf8(log.stray_line->text)));
  }
  std::size_t unnamed = 0;
  for (const auto& [line, text] : log.documents) {
    if (is_own_report(text)) continue;
    const std::string name = log.documents.size() > 1 ? fmt::format("{}:{}", path, line) : path;
    try {
      take(parse_record(text, name), name);
    } catch (const UsageError& error) {
      if (problems.size() == kMostProblems) ++unnamed;
      if (unnamed == 0) problems.emplace_back(error.what());
    }
  }
  if (unnamed > 0)
    problems.push_back(fmt::format("cannot read {} of {}.", counted(unnamed, "more part"), path));
  return problems;
}

}  // namespace

Strings find_record_files(const Strings& paths, Strings& problems) {
  RecordSearch search(problems);
  for (const std::string& path : paths) search.add_path(path);
  return search.oldest_first();
}

Strings read_records(const std::string& path,
                     const std::function<void(Record&&, const std::string& name)>& take) {
  std::string text;
  Record record;
  try {
    text = load_text(path);
    record = parse_record(text, path);
  } catch (const UsageError& error) {
    if (text.empty() && platform::file_status(path).value_or(platform::FileStatus{}).regular) {
      text = decode_text(platform::read_file(path).value_or(""));
      return is_own_report(text) ? Strings{} : Strings{error.what()};
    }
    const LogContent log = split_log(text);
    if (log.documents.size() == 1 && is_own_report(log.documents.front().text) && !log.stray_line)
      return {};
    // What is wrong with a lone document is best said of the file as it is.
    const bool is_lone = log.documents.size() == 1 && text.starts_with('{') && log.stray_line;
    if (log.documents.empty() && !log.stray_line) return {error.what()};
    if (is_lone || trim(text).starts_with("[\n") || text.starts_with("[{")) return {error.what()};
    return read_log(log, path, take);
  }
  take(std::move(record), path);
  return {};
}

}  // namespace gpuproof
