// The last line of each command that writes a record.
#include <algorithm>

#include "catalog/frameworks.h"
#include "catalog/other_libraries.h"
#include "record/metric.h"
#include "record/queries.h"
#include "report/formats/network.h"
#include "report/views/acceptance.h"
#include "report/views/evidence.h"
#include "report/views/run_sections.h"
#include "report/views/views.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

std::vector<const Device*> gpus_with(Verdict verdict, const Record& record) {
  std::vector<const Device*> gpus;
  for (const Device& device : record.devices) {
    if (device.verdict == verdict) gpus.push_back(&device);
  }
  return gpus;
}

/// The first error, and any other that fails a GPU.
std::vector<const Finding*> findings_to_say(const Record& record) {
  constexpr std::size_t kMostSaid = 3;
  std::vector<const Finding*> said;
  for (const Finding& finding : record.findings) {
    const bool counts = finding.severity == Severity::error ||
                        (record.request.strict && finding.severity == Severity::warning);
    const bool fails_a_gpu = finding.devices && finding.verdict == Verdict::fail;
    if (counts && (said.empty() || fails_a_gpu) && said.size() < kMostSaid)
      said.push_back(&finding);
  }
  return said;
}

/// What the findings that were `said` leave to say of the GPUs that failed.
void add_failures(const Record& record, const std::vector<const Finding*>& said,
                  Strings& sentences) {
  constexpr std::size_t kMostNamed = 4;
  Strings ids;
  std::vector<const Device*> failed;
  std::vector<const Device*> warned;
  for (const Device* device : gpus_with(Verdict::fail, record)) {
    Strings own;
    for (const Check& check : device->checks) {
      if (fails_gpu(check)) own.push_back(check.id);
    }
    bool is_explained = false;
    for (const Finding& finding : record.findings) {
      if (finding.verdict != Verdict::fail ||
          !contains(finding.devices.value_or(Strings{}), device->uuid))
        continue;
      const bool was_said = std::ranges::count(said, &finding) > 0;
      is_explained |= was_said;
      if (!was_said) own.push_back(finding.id);
    }
    for (const std::string& id : own) add_once(ids, id);
    if (!own.empty() || !is_explained) (own.empty() ? warned : failed).push_back(device);
  }
  if (!failed.empty()) {
    sentences.push_back(
        fmt::format("{} failed {}.", device_labels(failed),
                    ids.size() > kMostNamed ? counted(ids.size(), "check") : join_as_prose(ids)));
  }
  if (!warned.empty())
    sentences.push_back(device_labels(warned) + " had a warning, under --strict.");
}

void add_advisory_failures(const Record& record, Strings& sentences) {
  Strings ids;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      if (is_advisory(check) && (check.status == Status::fail || check.status == Status::error))
        add_once(ids, check.id);
    }
  }
  if (!ids.empty())
    sentences.push_back(
        fmt::format("Failed, but left out of the verdict: {}.", join_as_prose(ids)));
}

/// A sentence each on what stopped the run, the errors, and the GPUs that did not pass.
Strings describe_problems(const Record& record) {
  Strings sentences;
  if (record.unfinished == true)
    sentences.push_back(
        fmt::format("Saved {} into a run that had not ended.", format_duration(record.seconds)));
  if (record.stopped_by) sentences.push_back(fmt::format("Stopped by a {}.", *record.stopped_by));
  const auto said = findings_to_say(record);
  for (const Finding* finding : said) sentences.push_back(as_sentence(*finding));
  // With no error to tell of, what left the run unproven or spoiled its results comes first.
  const bool is_of_speed = record.command == "bench" || record.command == "stress";
  const auto caveat = std::ranges::find_if(record.findings, [&](const Finding& finding) {
    return finding.verdict == Verdict::unproven ||
           (is_of_speed && finding.severity == Severity::warning);
  });
  if (said.empty() && caveat != record.findings.end()) sentences.push_back(as_sentence(*caveat));
  add_failures(record, said, sentences);
  const auto unproven = gpus_with(Verdict::unproven, record);
  if (!unproven.empty()) sentences.push_back(device_labels(unproven) + " could not be proved.");
  add_advisory_failures(record, sentences);
  return sentences;
}

std::string area_of(const std::string& id) {
  constexpr std::pair<const char*, const char*> kAreas[] = {
      {"cuda", "the context"},    {"copy", "copies"},
      {"kernel", "kernels"},      {"sm", "the SMs"},
      {"runtime", "the runtime"}, {"cublas", "cuBLAS"},
      {"cudnn", "cuDNN"},         {"peer", "the links between them"}};
  for (const auto& [family, area] : kAreas) {
    if (check_family(id) == family) return area;
  }
  const OtherLibrary* library = other_library(check_family(id));
  return library != nullptr ? library->title : check_family(id);
}

/// Whole areas by name, and single checks by id where the rest of their area passed.
void sort_areas(const std::vector<const Device*>& devices, Strings& proved, Strings& unproved) {
  Grouped<std::string, std::pair<Strings, Strings>> passed_and_not;
  for (const Device* device : devices) {
    for (const Check& check : device->checks) {
      if (check.also || check.id == kContextCheck ||
          check.skip_reason == SkipReason::not_applicable)
        continue;
      if (is_advisory(check) && check.skip_reason == SkipReason::excluded) continue;
      if (is_absent_and_optional(check)) continue;
      auto& [passed, not_passed] = passed_and_not[area_of(check.id)];
      add_once(check.status == Status::pass ? passed : not_passed, check.id);
    }
  }
  for (const auto& [area, ids] : passed_and_not) {
    Strings passed = ids.first;
    const Strings& not_passed = ids.second;
    std::erase_if(passed, [&](const std::string& id) { return contains(not_passed, id); });
    const auto append = [](Strings& to, const Strings& more) {
      to.insert(to.end(), more.begin(), more.end());
    };
    if (passed.empty() || not_passed.empty()) {
      (passed.empty() ? unproved : proved).push_back(area);
    } else if (passed.size() < not_passed.size()) {
      append(proved, passed);
      unproved.push_back("the rest of " + area);
    } else {
      append(proved, passed.size() == 1 ? passed : Strings{"most of " + area});
      append(unproved, not_passed);
    }
  }
}

void add_proof(const Record& record, Strings& sentences) {
  if (record.devices.empty()) sentences.emplace_back("Nothing was proved.");
  const auto passed = gpus_with(Verdict::pass, record);
  Strings proved;
  Strings unproved;
  sort_areas(passed, proved, unproved);
  if (!proved.empty())
    sentences.push_back(
        fmt::format("Proved on {}: {}.", device_labels(passed), join_as_prose(proved)));
  if (!unproved.empty())
    sentences.push_back(fmt::format("Not proved: {}.", join_as_prose(unproved)));
}

void add_ratings(const Record& record, Strings& sentences) {
  std::map<Rating, std::size_t> ratings;
  std::vector<const Device*> measured_on;
  std::size_t rounds = 0;
  for (const Device& device : record.devices) {
    if (!device.metrics.empty() || device.curves) measured_on.push_back(&device);
    for (const Metric& metric : device.metrics) {
      ++ratings[metric.rating.value_or(Rating::no_reference)];
      rounds = std::max(rounds, metric.rounds.size());
    }
  }
  if (measured_on.empty()) {
    sentences.emplace_back("Nothing was measured.");
  } else {
    std::string counts =
        fmt::format("{} normal, {} low", ratings[Rating::normal], ratings[Rating::low]);
    if (const std::size_t count = ratings[Rating::host_limited])
      counts += fmt::format(", {} host-limited", count);
    if (const std::size_t count = ratings[Rating::no_reference])
      counts += fmt::format(", {} with no reference", count);
    sentences.push_back(fmt::format("Measured on {} in {}: {}.", device_labels(measured_on),
                                    counted(std::max<std::size_t>(rounds, 1), "round"), counts));
  }
}

/// The user's own commands prove nothing that we can vouch for, so they are named apart.
void add_user_commands(const Record& record, Strings& sentences) {
  if (!record.request.also || record.devices.empty()) return;
  Strings passed;
  for (const UserCommand& command : *record.request.also) {
    const auto has_passed = [&](const Device& device) {
      const Check* check = find_by_id(device.checks, command.id);
      return check != nullptr && check->status == Status::pass;
    };
    if (std::ranges::all_of(record.devices, has_passed)) passed.push_back(command.id);
  }
  if (!passed.empty()) sentences.push_back(fmt::format("Passed: {}.", name_some(passed)));
}

void add_endurance(const Record& record, Strings& sentences) {
  const auto passed = gpus_with(Verdict::pass, record);
  Strings untested;
  std::optional<double> least_share;
  for (const Device* device : passed) {
    for (const Check& check : device->checks) {
      if (check.status == Status::skip && check.skip_reason != SkipReason::not_applicable)
        add_once(untested, check.id);
      if (check.memory)
        least_share = std::min(least_share.value_or(1), share_tested(*check.memory));
    }
  }
  if (record.devices.empty()) sentences.emplace_back("Nothing was tested.");
  if (!passed.empty()) {
    sentences.push_back(fmt::format(
        "No wrong result on {} in {} of load{}.", device_labels(passed),
        format_duration(record.request.duration_seconds.value_or(0)),
        least_share ? fmt::format(", with {} of the free memory tested", format_share(*least_share))
                    : ""));
  }
  if (!untested.empty())
    sentences.push_back(fmt::format("Not tested: {}.", join_as_prose(untested)));
}

std::string summarise_diagnosis(const Record& record) {
  const std::string stop =
      record.stopped_by ? fmt::format("Stopped by a {}. ", *record.stopped_by) : "";
  if (!record.findings.empty() && record.findings.front().severity != Severity::info) {
    const Finding& first = record.findings.front();
    const bool only_warns = first.severity == Severity::warning && record.verdict == Verdict::pass;
    return stop + (only_warns ? fmt::format("CUDA works, but {} ({}).", first.summary, first.id)
                              : as_sentence(first));
  }
  if (record.verdict != Verdict::pass)
    return stop + "Nothing wrong was found, but not every link of the chain could be proved.";
  Strings proved;
  Strings unrun;
  if (record.facts && record.facts->python) {
    for (const Framework& framework : record.facts->python->frameworks) {
      (framework.runs.empty() ? unrun : proved).push_back(framework_title(framework.name));
    }
  }
  Strings advisory;
  add_advisory_failures(record, advisory);
  std::string text = advisory.empty() ? "Nothing wrong was found." : "CUDA works. " + advisory[0];
  if (!proved.empty()) text += fmt::format(" Proved on the GPU: {}.", join_as_prose(proved));
  if (!unrun.empty()) {
    text += fmt::format(" Judged from the files only: {}{}.", join_as_prose(unrun),
                        record.facts->frameworks_run ? "" : "; see --run-frameworks");
  }
  return text;
}

}  // namespace

std::string summarise(const Record& record) {
  if (record.text) return summarise_evidence(record);
  if (record.command == "doctor") return summarise_diagnosis(record);
  if (record.network) return summarise(*record.network);
  Strings sentences = describe_problems(record);
  const auto add = record.command == "bench"    ? add_ratings
                   : record.command == "stress" ? add_endurance
                                                : add_proof;
  add_acceptance_sentence(record, sentences);
  add(record, sentences);
  add_user_commands(record, sentences);
  if (record.links)
    sentences.emplace_back("Links between machines were not tested; see `gpuproof network`.");
  return join(sentences, " ");
}

}  // namespace gpuproof::report
