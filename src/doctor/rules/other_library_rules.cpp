#include "doctor/rules/other_library_rules.h"

#include "catalog/library_names.h"
#include "catalog/other_libraries.h"
#include "record/fix.h"
#include "record/queries.h"

namespace gpuproof::doctor {
namespace {

/// The checks of those libraries that pass a test.
struct Troubled {
  Strings names{};
  Strings titles{};
  Strings evidence{};
  bool is_required = false;

  template <class Test>
  Troubled(const Record& record, const Test& test) {
    for (const Device& device : record.devices) {
      for (const Check& check : device.checks) {
        const OtherLibrary* library = other_library(check_family(check.id));
        if (library == nullptr || !test(check)) continue;
        add_once(names, library->name);
        add_once(titles, library->title);
        add_once(evidence, fmt::format("{}: {}", check.id, check.detail));
        is_required |= !is_advisory(check);
      }
    }
  }
};

void add_unloadable_others(const Record& record, Findings& findings) {
  const Troubled unloadable(record, [](const Check& check) {
    return check.status == Status::fail && check.cause == FailureCause::library_load;
  });
  if (unloadable.names.empty()) return;
  const std::string titles = join_as_prose(unloadable.titles);
  std::vector<Dependency> needs;
  if (record.facts) needs = record.facts->dependencies;
  std::erase_if(needs, [](const Dependency& it) { return !is_need_of_other_library(it); });

  Findings causes = dependency_findings(needs, titles, "");
  if (causes.empty()) {
    causes.push_back({.id = "library-unloadable",
                      .summary = "a CUDA library is installed, but does not load: " + titles,
                      .evidence = unloadable.evidence,
                      .fix = "Install that library again, in a build for this system. The GPU and "
                             "its driver are not the cause."});
  }
  for (Finding& cause : causes) {
    cause.severity = unloadable.is_required ? Severity::error : Severity::info;
    findings.push_back(cause);
  }
}

/// `verify` and `bench` show these in their notes.
void add_failed_others(const Record& record, Findings& findings) {
  const Troubled failed(record, [](const Check& check) {
    return is_advisory(check) && check.cause != FailureCause::library_load &&
           (check.status == Status::fail || check.status == Status::error);
  });
  if (record.command != "doctor" || failed.names.empty()) return;
  Strings command = {"gpuproof", "verify", "--require", join(failed.names, ",")};
  if (record.request.env) command.insert(command.end(), {"--env", *record.request.env});
  findings.push_back(
      {.id = "optional-library-failed",
       .severity = Severity::info,
       .summary = join_as_prose(failed.titles) + " failed, which the verdict leaves out",
       .evidence = failed.evidence,
       .fix = Fix("If your programs use that, try another release of it. To see whether the GPU "
                  "is at fault, and have the failure count:")
                  .run(shell_command(command, is_windows(record.host)))});
}

}  // namespace

bool is_need_of_other_library(const Dependency& dependency) {
  const std::string& path = dependency.needed_by;
  return other_library(library_stem(path.substr(path.find_last_of("/\\") + 1))) != nullptr;
}

void add_other_library_findings(const Record& whole_record, Findings& findings) {
  add_unloadable_others(whole_record, findings);
  add_failed_others(whole_record, findings);
}

}  // namespace gpuproof::doctor
