#include <algorithm>

#include "analysis/stack_facts.h"
#include "catalog/other_libraries.h"
#include "report/views/acceptance.h"
#include "report/views/evidence.h"
#include "report/views/hashes.h"
#include "report/views/health.h"
#include "report/views/run_sections.h"
#include "report/views/views.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

std::string describe_stack(const Stack& stack) {
  Strings parts;
  if (stack.driver_version || stack.driver_cuda_version) {
    parts.push_back(
        "driver" + (stack.driver_version ? " " + *stack.driver_version : "") +
        (stack.driver_cuda_version ? " (CUDA " + *stack.driver_cuda_version + ")" : ""));
  }
  std::vector<std::pair<const char*, const char*>> titles = {
      {"cudart", "cudart"}, {"cublas", "cuBLAS"}, {"cudnn", "cuDNN"}, {"nccl", "NCCL"}};
  for (const OtherLibrary& other : kOtherLibraries) titles.emplace_back(other.name, other.title);
  for (const auto& [name, title] : titles) {
    const auto library = stack.libraries.find(name);
    if (library == stack.libraries.end()) continue;
    parts.push_back(fmt::format("{} {}", title, library->second.version.value_or("")));
  }
  return join(parts, ", ");
}

std::string describe_model(const Device& device) {
  Strings parts = {device.name.empty() ? "unknown model" : device.name};
  if (device.attributes) {
    parts.push_back(counted(device.attributes->sm_count, "SM"));
    parts.push_back(byte_size(device.attributes->memory_bytes));
  }
  if (device.image) parts.push_back(device.image->arch + " " + device.image->kind);
  if (device.sharing == Sharing::mig) parts.emplace_back("timed as a MIG slice");
  if (device.sharing == Sharing::shared) parts.emplace_back("timed as shared");
  if (device.sharing == Sharing::virtual_gpu) parts.emplace_back("timed as a virtual GPU");
  return join(parts, ", ");
}

std::vector<Notice> machine_facts(const Record& record) {
  std::vector<Notice> facts;
  if (const std::string stack = describe_stack(record.stack); !stack.empty())
    facts.push_back({Tone::plain, "", stack});
  Grouped<std::string, std::vector<const Device*>> models;
  for (const Device& device : record.devices) models[describe_model(device)].push_back(&device);
  for (const auto& [model, devices] : models)
    facts.push_back({Tone::plain, device_labels(devices), model});
  Strings others;
  for (const auto& [reason, words] : {std::pair(LeftOut::not_accessible, " not accessible"),
                                      {LeftOut::not_selected, " not selected"}}) {
    const auto count = std::ranges::count(record.other_devices, reason, &OtherDevice::reason);
    if (count > 0) others.push_back(counted(count, "GPU") + words);
  }
  if (!others.empty()) facts.push_back({Tone::faint, "Left alone", join(others, ", ")});
  return facts;
}

/// Which of the health counters were read, so that silence is not taken for health.
std::string describe_health_coverage(const Record& record) {
  Strings read;
  Strings unread;
  const auto sort = [&](const char* name, bool (*is_known)(const Health&)) {
    std::size_t unknown = 0;
    for (const Device& device : record.devices)
      unknown += device.health && is_known(*device.health) ? 0 : 1;
    const bool is_partly_known = unknown > 0 && unknown < record.devices.size();
    (unknown == 0 ? read : unread)
        .push_back(name + (is_partly_known ? " on " + counted(unknown, "GPU") : ""));
  };
  sort("ECC", [](const Health& it) { return it.before.ecc_uncorrected.has_value(); });
  sort("memory repairs",
       [](const Health& it) { return it.before.remap_pending || it.before.retirement_pending; });
  const bool reads_log = record.host.kernel_log_readable == true;
  sort(
      "new Xids", reads_log ? +[](const Health&) { return true; }
                            : +[](const Health& it) { return it.hears_xids; });
  (reads_log ? read : unread).emplace_back("earlier Xids");
  sort("throttling", [](const Health& it) { return it.before.throttle_reasons.has_value(); });
  sort("the PCIe link",
       [](const Health& it) { return it.load.best_link && it.load.host_bandwidth; });
  const auto is_on_any = [&](auto counter) {
    return std::ranges::any_of(record.devices, [&](const Device& device) {
      return device.health && device.health->before.*counter;
    });
  };
  // Only some drivers and boards have these.
  if (is_on_any(&HealthCounters::recovery_action)) read.emplace_back("the recovery action");
  if (is_on_any(&HealthCounters::fabric)) read.emplace_back("the fabric");
  if (is_on_any(&HealthCounters::nvlinks)) read.emplace_back("NVLink");
  Strings parts;
  if (!read.empty()) parts.push_back("checked " + join_as_prose(read));
  if (!unread.empty()) parts.push_back("not checked: " + join_as_prose(unread));
  return join(parts, "; ");
}

/// What kept the checks that count from running is said of those.
bool is_advisory_without_context(const Check& check, const Device& device) {
  return is_advisory(check) && device.checks.front().status != Status::pass;
}

/// A few by id, and more by their number and families.
std::string name_checks(const Strings& ids, const Device& device) {
  constexpr std::size_t kMostNamed = 3;
  if (ids.size() <= kMostNamed) return join(ids, ", ");
  const auto is_covered = [&](const Check& check) {
    return check.skip_reason == SkipReason::excluded ||
           check.skip_reason == SkipReason::not_applicable || contains(ids, check.id) ||
           is_advisory_without_context(check, device);
  };
  if (std::ranges::all_of(device.checks, is_covered)) return "every check";
  Strings families;
  for (const std::string& id : ids) add_once(families, check_family(id));
  return fmt::format("{} of {}", counted(ids.size(), "check"), join_as_prose(families));
}

/// Why each check did not pass. GPUs and checks with the same story share a notice.
void add_check_notices(const Record& record, std::vector<Notice>& notices) {
  struct Story {
    std::vector<const Device*> devices;
    Strings ids;
  };
  Grouped<std::pair<Cell, std::string>, Story> stories;
  for (const Status status : {Status::fail, Status::error, Status::warn, Status::skip}) {
    for (const Device& device : record.devices) {
      for (const Check& check : device.checks) {
        if (check.status != status || check.skip_reason == SkipReason::excluded ||
            is_absent_and_optional(check) || is_advisory_without_context(check, device))
          continue;
        Story& story = stories[{status_cell(&check), check.detail}];
        if (story.devices.empty() || story.devices.back() != &device)
          story.devices.push_back(&device);
        add_once(story.ids, check.id);
      }
    }
  }
  for (const auto& [outcome, story] : stories) {
    const std::string ids = name_checks(story.ids, *story.devices.front());
    notices.push_back(
        {outcome.first.tone, outcome.first.text + " ",
         fmt::format("{}, {}: {}", device_labels(story.devices), ids, outcome.second)});
  }
}

void add_absent_libraries(const Record& record, std::vector<Notice>& notices) {
  Strings titles;
  for (const Device& device : record.devices) {
    for (const Check& check : device.checks) {
      const OtherLibrary* library = other_library(check_family(check.id));
      if (library != nullptr && is_absent_and_optional(check)) add_once(titles, library->title);
    }
  }
  if (!titles.empty())
    notices.push_back(
        {Tone::faint, "skip ", "not found, and not required: " + join_as_prose(titles)});
}

/// The low metrics that no warning already explains.
void add_low_notices(const Device& device, std::vector<Notice>& notices) {
  Grouped<std::string, Strings> by_reason;
  for (const Metric& metric : device.metrics) {
    const auto explains = [&](const Check& check) {
      return check.status != Status::pass &&
             (check.id == metric.id || contains(check.low_metrics.value_or(Strings{}), metric.id));
    };
    if (metric.rating == Rating::low &&
        std::none_of(device.checks.begin(), device.checks.end(), explains))
      by_reason[metric.low_reason.value_or("below the healthy range")].push_back(metric.id);
  }
  for (const auto& [reason, ids] : by_reason) {
    notices.push_back({Tone::warning, "low ",
                       fmt::format("{}, {}: {}", device_label(device), join(ids, ", "), reason)});
  }
}

Section notes_of_run(const Record& record, bool in_full) {
  Section section{.title = "Notes", .hides_title = true, .is_alert = true};
  if (!record.devices.empty())
    section.notices.push_back({Tone::faint, "Health", describe_health_coverage(record)});
  if (in_full || record.command != "doctor") {
    add_check_notices(record, section.notices);
    add_absent_libraries(record, section.notices);
  }
  if (in_full || record.command == "bench") {
    for (const Device& device : record.devices) add_low_notices(device, section.notices);
  }
  add_hash_notices(record, section.notices);
  return section;
}

Section methods_section(const Record& record) {
  Grouped<std::string, Strings> by_method;
  for (const Device& device : record.devices) {
    for (const Metric& metric : device.metrics) add_once(by_method[metric.method], metric.id);
  }
  if (record.links) {
    for (const GpuLink& link : *record.links) {
      for (const Metric& metric : link.metrics) add_once(by_method[metric.method], metric.id);
    }
  }
  Section section{"Method of each metric"};
  for (const auto& [method, ids] : by_method)
    section.notices.push_back({Tone::strong, method, join(ids, ", ")});
  return section;
}

Section gpus_section(const Record& record) {
  Section section{.title = "GPUs", .table = {heading_of({"", "verdict", "model", "bus", "UUID"})}};
  for (const Device& device : record.devices) {
    section.table.push_back({{device_label(device)},
                             verdict_cell(device.verdict),
                             {device.name},
                             {device.pci_bus_id},
                             {device.uuid}});
  }
  return section;
}

std::vector<Section> sections_of(const Record& record, bool in_full) {
  // A pasted text shows no machine to go through.
  if (record.text && !record.program) return {findings_section(record.findings)};
  const bool is_bench = record.command == "bench";
  const bool is_doctor = record.command == "doctor";
  const bool ran = !record.stack.cuda_failure;
  std::vector<Section> sections;
  if (in_full) add_ticket_sections(record, sections);
  if (is_doctor) add_doctor_sections(record, in_full, sections);
  if (in_full || (ran && !is_bench && !is_doctor))
    sections.push_back(results_section(record, !is_bench));
  sections.push_back(timeline_section(record));
  add_reference_sections(record, in_full, sections);
  add_curve_sections(record, sections);
  if (is_bench) sections.push_back(bench_section(record));
  add_link_sections(record, in_full, sections);
  if (in_full) sections.push_back(hashes_section(record));
  if (in_full) sections.push_back(methods_section(record));
  if (in_full || ran) sections.push_back(notes_of_run(record, in_full));
  sections.push_back(findings_section(record.findings));
  return sections;
}

/// A pass with a warning is not green.
Cell headline_of(const Record& record) {
  const auto warns = [](const Device& device) {
    return std::ranges::any_of(device.checks, [](const Check& check) {
      return check.status != Status::pass && check.status != Status::skip;
    });
  };
  Cell cell = verdict_cell(record.verdict);
  if (record.verdict == Verdict::pass &&
      (std::ranges::any_of(record.devices, warns) ||
       std::ranges::count(record.findings, Severity::warning, &Finding::severity) > 0))
    cell.tone = Tone::warning;
  return cell;
}

Document outline_of(const Record& record, const std::string& commands) {
  return {fmt::format("gpuproof {} {} on {}{}", record.tool.version, commands, record.host.name,
                      record.label ? " (" + *record.label + ")" : ""),
          record.simulated, headline_of(record), summarise(record), machine_facts(record)};
}

}  // namespace

Document describe(const Record& record) {
  if (record.text) return describe_evidence(record);
  Document document = outline_of(record, record.command);
  document.sections = sections_of(record, false);
  add_acceptance_sections(record, document.sections);
  return document;
}

Document describe(const Records& records) {
  const Record* worst = records.data();
  Strings commands;
  for (const Record& record : records) {
    if (record.verdict > worst->verdict) worst = &record;
    commands.push_back(record.command);
  }
  if (records.size() == 1 && worst->text && !worst->program) return describe_evidence(*worst);
  Document document = outline_of(*worst, join_as_prose(commands));
  document.simulated = analysis::is_simulated(records);
  Strings stack;
  for (const analysis::StackFact& fact : analysis::software_facts(*worst))
    stack.push_back(fact.name + " " + fact.value);
  document.facts.push_back({Tone::faint, "Stack", join(stack, ", ")});
  for (const Record& record : records) {
    Notice& run = document.facts.emplace_back(
        Notice{Tone::faint, record.command, format_time(record.started_at)});
    if (record.label) run.text += ", " + *record.label;
    if (&record != worst)
      run.text += ", " + verdict_cell(record.verdict).text + ": " + summarise(record);
    if (record.text)
      std::ranges::copy(describe_evidence(record).facts, std::back_inserter(document.facts));
    for (Section& section : sections_of(record, true)) {
      if (records.size() > 1) section.title += " (" + record.command + ")";
      section.hides_title = false;
      document.sections.push_back(std::move(section));
    }
  }
  document.sections.push_back(gpus_section(*worst));
  add_acceptance_sections(records, document.sections);
  return document;
}

}  // namespace gpuproof::report
