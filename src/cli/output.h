// Where a result goes, and in which format.
#pragma once

#include <functional>

#include "cli/command.h"
#include "report/formats/formats.h"
#include "report/formats/history.h"
#include "report/formats/network.h"

namespace gpuproof::cli {

/// One line on standard error.
void complain(std::string_view message);

/// Prints to standard output and returns `exit_code`, which is never 0 if the text was lost.
int print_result(std::string_view text, int exit_code);
/// As it suits that output.
std::string as_text(const report::Document& document,
                    platform::Output output = platform::Output::standard);

enum class Format { text, html, markdown, junit, csv, prometheus, json };
/// Records are JSON already, so their JSON export has the name `benchmark-json`.
enum class Subject { records, analysis };

std::vector<Flag> format_flags(Subject subject);
Flag report_flag();

/// What --out takes for standard output.
constexpr const char* kStandardOutput = "-";

std::optional<Format> format_of_extension(const std::string& path);

/// Throws UsageError if the file that `flag` names is a directory, or one that the command reads or
/// writes for another flag.
void check_destination(const Arguments& arguments, const std::string& flag,
                       const std::string& path);
/// Atomically. If it cannot, says so of `what` and returns false.
bool save_file(const std::string& path, std::string_view text, std::string_view what);
bool save_file(const std::string& path, const Pieces& text, std::string_view what);

/// `describe` gives the result's Document, and is called only for the formats that need one.
template <class Result, class Describe>
std::string render(const Result& result, Format format, const Describe& describe) {
  if (format == Format::junit) return report::to_junit(result);
  if (format == Format::csv) return report::to_csv(result);
  if (format == Format::prometheus) return report::to_prometheus(result);
  if (format == Format::json) return report::to_json(result);
  if (format == Format::html) return report::to_html(describe());
  return format == Format::markdown ? report::to_markdown(describe())
                                    : report::to_text(describe(), {});
}

/// The files that --report names.
class ReportFiles {
 public:
  /// Throws UsageError.
  explicit ReportFiles(const Arguments& arguments);

  /// Returns `exit_code`, which is never 0 if a file was lost.
  int write(const std::function<std::string(Format)>& text_in, int exit_code) const;

 private:
  std::map<std::string, Format> files_;
};

/// The output of compare, fleet or report.
class Presenter {
 public:
  /// Throws UsageError.
  Presenter(const Arguments& arguments, Subject subject);

  /// Returns `exit_code`, which is never 0 if the result was lost. `pieces`, if given, are the
  /// result in the format.
  template <class Result>
  int present(const Result& result, int exit_code, const Pieces& pieces = {}) const {
    const auto describe = [&] { return report::describe(result); };
    const auto text_in = [&](Format format) { return render(result, format, describe); };
    exit_code = reports_.write(text_in, exit_code);
    const bool is_screen_text = format_ == Format::text && !destination_;
    const Pieces whole = [&](const TextSink& sink) { sink(text_in(format_)); };
    if (!is_screen_text) exit_code = deliver(pieces ? pieces : whole, exit_code);
    return is_screen_text || also_prints_ ? print_result(as_text(describe()), exit_code)
                                          : exit_code;
  }

  Format format() const { return format_; }

  /// To --out or to standard output, and nowhere else.
  int deliver(const Pieces& text, int exit_code) const;

 private:
  ReportFiles reports_;
  std::optional<std::string> destination_;
  Format format_ = Format::text;
  bool also_prints_ = false;
};

}  // namespace gpuproof::cli
