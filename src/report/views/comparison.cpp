#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/judge.h"
#include "record/metric.h"
#include "record/names.h"
#include "report/views/hashes.h"
#include "report/views/phrases.h"
#include "report/views/views.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

constexpr std::size_t kMostListed = 25;

/// A few GPUs by name, and many by their number.
std::string name_gpus(const std::vector<analysis::GpuName>& gpus,
                      const analysis::Comparison& comparison) {
  constexpr std::size_t kMostNamed = 4;
  if (gpus.size() > 1 && gpus.size() == comparison.base.gpus)
    return fmt::format("all {} GPUs", gpus.size());
  const bool one_machine = comparison.base.machines == 1 && comparison.next.machines == 1;
  Strings names;
  Strings hosts;
  for (const analysis::GpuName& gpu : gpus) {
    names.push_back(one_machine ? gpu.label : full_name(gpu));
    add_once(hosts, gpu.host);
  }
  if (one_machine || gpus.size() <= kMostNamed) return name_some(names, 2 * kMostNamed);
  return fmt::format("{} GPUs of {}", gpus.size(), name_some(hosts, kMostNamed));
}

Tone tone_of_change(analysis::Trend status) {
  constexpr std::array kTones = {Tone::bad,  Tone::bad,   Tone::warning,
                                 Tone::good, Tone::faint, Tone::faint};
  return kTones.at(static_cast<std::size_t>(status));
}

std::string describe_side(const analysis::SideSummary& side) {
  Strings parts;
  if (side.label) parts.push_back(*side.label);
  parts.push_back(side.host.value_or(counted(side.machines, "machine")));
  parts.push_back(counted(side.gpus, "GPU"));
  if (side.records > side.machines) parts.push_back(counted(side.records, "record"));
  parts.push_back(format_time(side.started_at));
  return fmt::format("{} ({})", name_some(side.paths, 3), join(parts, ", "));
}

Section stack_section(const analysis::Comparison& comparison) {
  Section section{.title = "What changed in the stack",
                  .table = {heading_of({"", "before", "after", "on"})}};
  // Clocks under load differ from GPU to GPU, and would take a row each.
  constexpr std::size_t kMostOfOneName = 4;
  Grouped<std::string, std::vector<const analysis::StackChange*>> by_name;
  for (const analysis::StackChange& change : comparison.stack_changes)
    by_name[change.name].push_back(&change);
  for (const auto& [name, changes] : by_name) {
    for (std::size_t i = 0; i < std::min(changes.size(), kMostOfOneName); ++i) {
      section.table.push_back({{name},
                               {changes[i]->before},
                               {changes[i]->after, Tone::strong},
                               {name_gpus(changes[i]->gpus, comparison), Tone::faint}});
    }
    if (changes.size() > kMostOfOneName) {
      section.table.push_back(
          {{name}, {}, {}, {counted(changes.size() - kMostOfOneName, "more change"), Tone::faint}});
    }
  }
  if (by_name.empty()) section.notices = {{Tone::faint, "", "Nothing that the records show."}};
  return section;
}

Section gone_section(const analysis::Comparison& comparison) {
  Section section{"Findings, and what has gone"};
  for (const analysis::HostFinding& found : comparison.new_findings) {
    section.notices.push_back(
        finding_notice(found.finding, comparison.next.machines > 1 ? name_some(found.hosts) : ""));
  }
  for (const analysis::HostFinding& found : comparison.old_findings) {
    section.notices.push_back(
        {Tone::warning, found.finding.id,
         "as before, " + found.finding.summary +
             (comparison.next.machines > 1 ? " (on " + name_some(found.hosts) + ")" : "")});
  }
  for (const analysis::MissingMachine& machine : comparison.missing_machines) {
    section.notices.push_back(
        {Tone::bad, "missing " + machine.host,
         "no new record of this machine, which had " + counted(machine.uuids.size(), "GPU")});
  }
  for (const analysis::GpuName& gpu : comparison.missing_gpus) {
    section.notices.push_back({Tone::bad, "missing " + full_name(gpu), gpu.uuid + " has gone"});
  }
  cut_short(section.notices, kMostListed);
  return section;
}

Section check_section(const analysis::Comparison& comparison) {
  Section section{"Checks"};
  for (const analysis::CheckChange& change : comparison.check_changes) {
    const Tone tone = change.regressed         ? Tone::bad
                      : change.after == "pass" ? Tone::good
                                               : Tone::warning;
    const std::string story =
        change.before == change.after ? "still fails" : change.before + " -> " + change.after;
    section.notices.push_back({tone, change.id,
                               fmt::format("{} on {}", story, name_gpus(change.gpus, comparison)),
                               change.detail.empty() ? Strings{} : Strings{change.detail}});
  }
  cut_short(section.notices, kMostListed);
  return section;
}

std::string describe_status(const analysis::MetricChange& change) {
  return name_of(change.status) + (change.reason ? ": " + *change.reason : "");
}

void add_change(Section& section, const std::string& label, const analysis::MetricChange& change) {
  constexpr double kWidestAxis = 0.6;
  if (section.table.empty()) {
    section.table = {heading_of({"", "before", "after", "unit", "change", "90% interval", ""})};
    section.plot = {
        "The change in speed, with its 90% interval: left is slower. Grey is too small to matter.",
        {-0.05, 0.05},
        true};
  }
  const auto measurement = [](const auto& value) {
    return Cell{value ? format_value(*value) : "-"};
  };
  const Tone tone = tone_of_change(change.status);
  const std::string amount = change.change ? format_change(*change.change) : "";
  section.table.push_back(
      {{label},
       measurement(change.before),
       measurement(change.after),
       {change.unit, Tone::faint},
       {amount},
       {change.low ? format_change(*change.low) + " to " + format_change(*change.high) : "",
        Tone::faint},
       {describe_status(change), tone}});

  const auto speed = [&](double ratio) {
    return change.better == Better::higher ? ratio : 1 / std::max(1 + ratio, 1e-9) - 1;
  };
  const bool is_time = change.better == Better::lower && change.change;
  PlotRow row{
      .label = label,
      .measurement = {trim(amount + (is_time ? " time, " : " ") + describe_status(change)), tone},
      .tone = tone};
  if (change.change) {
    row.band = {speed(-change.threshold), speed(change.threshold)};
    const double at = speed(*change.change);
    row.marks = {{at, tone,
                  fmt::format("{} to {} {}", measurement(change.before).text,
                              measurement(change.after).text, change.unit)}};
    if (change.low) row.whisker = {speed(*change.low), speed(*change.high)};
    Range& axis = section.plot.axis;
    for (const double end : {at, row.band->from, row.band->to}) {
      axis = {std::clamp(1.1 * end, -1.0, axis.from), std::clamp(1.1 * end, axis.to, kWidestAxis)};
    }
  }
  section.plot.rows.push_back(std::move(row));
}

/// Those whose status is not that of their model as a whole.
Section single_gpus(const analysis::Comparison& comparison) {
  std::vector<std::pair<const analysis::GpuName*, const analysis::MetricChange*>> odd;
  for (const analysis::ModelChanges& model : comparison.models) {
    for (const analysis::GpuChanges& gpu : model.gpus) {
      for (const analysis::MetricChange& change : gpu.metrics) {
        if (change.status == analysis::Trend::same ||
            change.status == analysis::Trend::inconclusive)
          continue;
        const analysis::MetricChange& shift = *find_by_id(model.shift, change.id);
        const bool is_far = change.change && shift.change &&
                            std::abs(*change.change - *shift.change) > 3 * change.threshold;
        if (change.status != shift.status || is_far) odd.emplace_back(&gpu.gpu, &change);
      }
    }
  }
  std::stable_sort(odd.begin(), odd.end(),
                   [](auto& a, auto& b) { return analysis::is_worse(*a.second, *b.second); });
  // Every GPU is named before any takes many rows.
  std::map<std::string_view, std::size_t> rows_of;
  for (const auto& [gpu, change] : odd) rows_of[gpu->uuid] = 0;
  const std::size_t most_of_one =
      std::max<std::size_t>(kMostListed / std::max<std::size_t>(rows_of.size(), 1), 1);
  Section section{"Single GPUs that differ"};
  std::size_t listed = 0;
  for (const auto& [gpu, change] : odd) {
    if (listed == kMostListed || ++rows_of[gpu->uuid] > most_of_one) continue;
    add_change(section, name_gpus({*gpu}, comparison) + " " + change->id, *change);
    ++listed;
  }
  if (listed < odd.size()) {
    section.notices = {
        {Tone::faint, "", fmt::format("{} more; --json lists them all.", odd.size() - listed)}};
  }
  return section;
}

Section notes_section(const analysis::Comparison& comparison) {
  Section section{"Notes"};
  const auto add = [&](const std::vector<analysis::GpuName>& gpus, const char* what) {
    if (!gpus.empty()) section.notices.push_back({Tone::faint, what, name_gpus(gpus, comparison)});
  };
  add(comparison.new_gpus, "New, with nothing to compare");
  add(comparison.left_out_gpus, "Not selected or not accessible this time");
  add(comparison.unjudged_gpus, "No memory or arithmetic metric judged");
  Strings absent;
  for (const analysis::MissingMachine& machine : comparison.absent_machines)
    absent.push_back(machine.host);
  if (!absent.empty()) section.notices.push_back({Tone::faint, "No new record", name_some(absent)});
  for (const std::string& note : comparison.notes)
    section.notices.push_back({Tone::faint, "", note});
  const auto lacks_rounds = [](const analysis::ModelChanges& model) {
    return std::ranges::any_of(model.shift, &analysis::MetricChange::lacks_rounds);
  };
  if (std::ranges::any_of(comparison.models, lacks_rounds)) {
    section.notices.push_back(
        {Tone::faint, "",
         "Only a gross drop shows in fewer than 3 rounds. `gpuproof bench` takes 7, and "
         "repeated runs in a directory are pooled."});
  }
  return section;
}

Strings name_first_error(const analysis::Comparison& comparison) {
  for (const auto& [finding, hosts] : comparison.new_findings) {
    if (finding.severity == Severity::error) return {as_sentence(finding)};
  }
  return {};
}

struct ChangedChecks {
  Strings failing{}, stopped{}, still_failing{}, advisory{};
};

ChangedChecks sort_check_changes(const analysis::Comparison& comparison) {
  ChangedChecks ids;
  for (const analysis::CheckChange& change : comparison.check_changes) {
    if (change.regressed) add_once(change.after == "fail" ? ids.failing : ids.stopped, change.id);
    if (!change.regressed && change.after == "fail")
      add_once(change.before == "fail" ? ids.still_failing : ids.advisory, change.id);
  }
  return ids;
}

Strings name_faults(const analysis::Comparison& comparison) {
  Strings faults = name_first_error(comparison);
  const auto add = [&](const Strings& names, const std::string& what) {
    if (!names.empty()) faults.push_back(name_some(names, 3) + what + ".");
  };
  Strings hosts;
  for (const analysis::MissingMachine& machine : comparison.missing_machines)
    hosts.push_back(machine.host);
  add(hosts, " did not report");
  if (!comparison.missing_gpus.empty())
    add({name_gpus(comparison.missing_gpus, comparison)}, " went missing");
  auto [failing, stopped, still_failing, advisory] = sort_check_changes(comparison);
  add(failing, " began to fail");
  add(advisory, " began to fail, which is advisory");
  add(stopped, " stopped running");
  for (const analysis::HostFinding& found : comparison.old_findings)
    add_once(still_failing, found.finding.id);
  add(still_failing, " failed before too");
  Strings shifted;
  std::vector<analysis::GpuName> single;
  for (const analysis::ModelChanges& model : comparison.models) {
    Strings own;
    for (const analysis::MetricChange& change : model.shift) {
      if (change.status != analysis::Trend::regressed) continue;
      own.push_back(change.id);
      shifted.push_back(change.id +
                        (change.change ? " (" + format_change(*change.change) + ")" : ""));
    }
    const auto is_own = [&](auto& change) {
      return change.status == analysis::Trend::regressed && !contains(own, change.id);
    };
    for (const analysis::GpuChanges& gpu : model.gpus) {
      if (std::ranges::any_of(gpu.metrics, is_own)) single.push_back(gpu.gpu);
    }
  }
  add(shifted, " regressed");
  if (!single.empty()) add({name_gpus(single, comparison)}, " regressed");
  return faults;
}

/// Empty if there is none.
std::string name_suspects(const analysis::Comparison& comparison) {
  Strings suspects;
  for (const analysis::ModelChanges& model : comparison.models) {
    for (const analysis::MetricChange& change : model.shift) {
      if (change.suspect)
        suspects.push_back(fmt::format("{} ({})", change.id, format_change(*change.change)));
    }
  }
  if (suspects.empty()) return "";
  return fmt::format(
      "Since the stack changed, every round of {} is slower. A busy host can do as much, so repeat "
      "the run on an idle one.",
      name_some(suspects, 3));
}

}  // namespace

std::string summarise(const analysis::Comparison& comparison) {
  Strings sentences = name_faults(comparison);
  const std::string suspects = name_suspects(comparison);
  if (!suspects.empty()) sentences.push_back(suspects);
  if (!comparison.unreadable.empty()) {
    sentences.push_back(counted(comparison.unreadable.size(), "input") + " could not be read.");
  } else if (comparison.verdict == Verdict::unproven) {
    sentences.insert(sentences.begin(), "No memory or arithmetic metric could be judged.");
  } else if (comparison.verdict == Verdict::pass) {
    sentences.insert(sentences.begin(), suspects.empty() ? "No regression." : "Look closer.");
    if (!comparison.unjudged_gpus.empty()) {
      sentences.push_back("No speed was judged on " +
                          name_gpus(comparison.unjudged_gpus, comparison) + ".");
    }
  }
  add_hash_sentence(comparison, sentences);
  if (!comparison.absent_machines.empty()) {
    sentences.push_back(fmt::format("{} of {} had no new record.",
                                    comparison.absent_machines.size(),
                                    counted(comparison.base.machines, "machine")));
  }
  Strings counts;
  for (const std::string status : names_of(analysis::Trend{})) {
    const std::size_t count = comparison.counts.at(status);
    if (count > 0 || status == "inconclusive")
      counts.push_back(fmt::format("{} {}", count, status));
  }
  sentences.push_back(fmt::format("{}: {}.",
                                  comparison.next.gpus > 1 ? "Metrics of single GPUs" : "Metrics",
                                  join(counts, ", ")));
  return join(sentences, " ");
}

Document describe(const analysis::Comparison& comparison) {
  Document document{
      "gpuproof compare" + (comparison.next.host ? " on " + *comparison.next.host : ""),
      comparison.simulated,
      verdict_cell(comparison.verdict),
      summarise(comparison),
      {{Tone::faint, "Before", describe_side(comparison.base)},
       {Tone::faint, "After", describe_side(comparison.next)}},
      {unreadable_section(comparison.unreadable), stack_section(comparison),
       hash_changes_section(comparison, [&](auto& gpus) { return name_gpus(gpus, comparison); }),
       gone_section(comparison), check_section(comparison), single_gpus(comparison)}};
  for (const analysis::ModelChanges& model : comparison.models) {
    Section section{
        model.gpus.size() > 1
            ? fmt::format("Shift across {} x {} ({})", model.gpus.size(), model.name, model.command)
            : fmt::format("{}, {} ({})", name_gpus({model.gpus.front().gpu}, comparison),
                          model.name, model.command)};
    for (const analysis::MetricChange& change : model.shift) add_change(section, change.id, change);
    document.sections.push_back(std::move(section));
  }
  document.sections.push_back(notes_section(comparison));
  return document;
}

}  // namespace gpuproof::report
