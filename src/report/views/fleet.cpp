#include <algorithm>
#include <unordered_map>

#include "record/metric.h"
#include "report/views/acceptance.h"
#include "report/views/hashes.h"
#include "report/views/phrases.h"
#include "report/views/views.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

constexpr std::size_t kMostMachinesListed = 40;

std::string describe_loss(const analysis::SlowMetric& measurement) {
  return fmt::format("{} slower in {} ({} against {})", format_share(measurement.loss),
                     measurement.id, format_value(measurement.value),
                     with_unit(measurement.median, measurement.unit));
}

/// One machine takes one entry, however many of its GPUs have the trouble.
template <class Item>
std::vector<std::vector<const Item*>> by_machine(const std::vector<Item>& items,
                                                 const analysis::Fleet& fleet) {
  std::unordered_map<std::string_view, const void*> machine_of;
  for (const analysis::MachineState& machine : fleet.machines) {
    for (const std::string& uuid : machine.uuids) machine_of[uuid] = &machine;
  }
  machine_of.erase("");
  std::unordered_map<const void*, std::size_t> positions;
  std::vector<std::vector<const Item*>> groups;
  for (const Item& item : items) {
    const void* key = machine_of.contains(item.gpu.uuid) ? machine_of[item.gpu.uuid] : &item;
    const auto [at, is_new] = positions.emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    groups[at->second].push_back(&item);
  }
  return groups;
}

/// "node17 GPU 3", "node17 GPUs 1 and 3", "node17, 8 GPUs".
template <class Item>
std::string name_together(const std::vector<const Item*>& items) {
  constexpr std::size_t kMostNamed = 3;
  Strings numbers;
  for (const Item* item : items) add_once(numbers, replace_all(item->gpu.label, "GPU ", ""));
  const analysis::GpuName& first = items.front()->gpu;
  if (numbers.size() == 1) return full_name(first);
  if (numbers.size() > kMostNamed) return fmt::format("{} ({} GPUs)", first.host, numbers.size());
  std::ranges::sort(numbers);
  return first.host + " GPUs " + join_as_prose(numbers);
}

Notice problem_notice(const std::vector<const analysis::GpuProblem*>& problems, bool has_failed) {
  Strings checks;
  Strings gpus;
  Grouped<std::string, Strings> by_detail;
  for (const analysis::GpuProblem* problem : problems) {
    for (const std::string& id : problem->checks) add_once(checks, id);
    add_once(gpus, problem->gpu.uuid);
    add_once(by_detail[problem->detail], problem->gpu.label);
  }
  Notice notice{
      has_failed ? Tone::bad : Tone::warning, name_together(problems),
      has_failed ? "failed " + name_some(checks, 4) : name_some(checks, 3) + " did not run"};
  for (const auto& [detail, labels] : by_detail)
    notice.details.push_back(gpus.size() > 1 ? join_as_prose(labels) + ": " + detail : detail);
  if (has_failed && gpus.size() == 1) notice.details.push_back(gpus.front());
  return notice;
}

Section failures(const analysis::Fleet& fleet) {
  Section section{"Failures and findings"};
  for (const auto& problems : by_machine(fleet.failures, fleet))
    section.notices.push_back(problem_notice(problems, true));
  cut_short(section.notices, kMostMachinesListed);
  for (const analysis::HostFinding& found : fleet.findings)
    section.notices.push_back(finding_notice(found.finding, name_some(found.hosts)));
  cut_short(section.notices, 2 * kMostMachinesListed);
  if (!fleet.missing_hosts.empty()) {
    section.notices.push_back(
        {Tone::bad, "Never reported", name_some(fleet.missing_hosts, kMostMachinesListed)});
  }
  return section;
}

Section uncleared_runs(const analysis::Fleet& fleet) {
  Section section{"Failed earlier, and not cleared by the later runs"};
  for (const analysis::UnclearedRun& run : fleet.uncleared) {
    section.notices.push_back({Tone::bad, run.host,
                               fmt::format("repeat its {} of {}, with the same flags and GPUs",
                                           run.command, format_time(run.started_at)),
                               run.record.empty() ? Strings{} : Strings{run.record}});
  }
  cut_short(section.notices, kMostMachinesListed);
  return section;
}

Section odd_machines(const analysis::Fleet& fleet) {
  Section section{"Machines that differ"};
  Grouped<std::pair<std::string, bool>, Strings> hosts_by_detail;
  for (const analysis::OddMachine& odd : fleet.odd_machines)
    hosts_by_detail[{odd.detail, odd.fails}].push_back(odd.host);
  for (const auto& [odd, hosts] : hosts_by_detail)
    section.notices.push_back(
        {odd.second ? Tone::bad : Tone::warning, name_some(hosts), odd.first});
  cut_short(section.notices, kMostMachinesListed);
  return section;
}

/// Of one machine, the worst first.
Notice outlier_notice(const std::vector<const analysis::Outlier*>& outliers, Tone tone) {
  Strings others;
  Grouped<std::string, Strings> by_reason;
  for (const analysis::Outlier* outlier : outliers) {
    for (const analysis::SlowMetric& metric : outlier->metrics) add_once(others, metric.id);
    by_reason[outlier->reason].push_back(outlier->gpu.label);
  }
  others.erase(others.begin());
  const analysis::Outlier& worst = *outliers.front();
  const bool is_one = outliers.size() == 1;
  Notice notice{tone, name_together(outliers),
                (is_one ? "" : "up to ") + describe_loss(worst.metrics.front()) +
                    (others.empty() ? "" : ", and slow in " + name_some(others, 3))};
  const bool has_one_reason = by_reason.begin()->second.size() == outliers.size();
  notice.details = {fmt::format("likely reason{}: {}",
                                has_one_reason ? "" : " on " + worst.gpu.label, worst.reason)};
  if (is_one) notice.details.push_back(worst.gpu.uuid);
  return notice;
}

bool has_warning(const analysis::Fleet& fleet) {
  const auto is_slow = [](const analysis::ModelGroup& group) {
    return std::ranges::any_of(group.metrics, &analysis::Spread::slow);
  };
  return std::ranges::any_of(fleet.groups, is_slow) || !fleet.odd_outputs.empty() ||
         std::ranges::any_of(fleet.findings, [](const analysis::HostFinding& it) {
           return it.finding.severity == Severity::warning;
         });
}

Section slow_gpus(const analysis::Fleet& fleet) {
  Section section{"Slow GPUs"};
  for (const analysis::ModelGroup& group : fleet.groups) {
    Strings measurements;
    Strings reasons;
    Tone tone = Tone::warning;
    for (const analysis::Spread& spread : group.metrics) {
      if (!spread.slow) continue;
      if (!spread.capped) tone = Tone::bad;
      measurements.push_back(spread.id + " at " +
                             (spread.share_of_peak
                                  ? format_share(*spread.share_of_peak) + " of peak"
                                  : with_unit(spread.median, spread.unit)));
      if (spread.reason && reasons.empty()) reasons.push_back("likely reason: " + *spread.reason);
    }
    if (measurements.empty()) continue;
    section.notices.push_back({tone, fmt::format("{} x {}", group.uuids.size(), group.model),
                               "slow as a whole, with " + name_some(measurements, 4), reasons});
  }
  for (const auto& outliers : by_machine(fleet.outliers, fleet))
    section.notices.push_back(outlier_notice(outliers, Tone::bad));
  cut_short(section.notices, kMostMachinesListed);
  return section;
}

Section odd_outputs(const analysis::Fleet& fleet) {
  Section section{"GPUs whose output differs"};
  for (const auto& gpus : by_machine(fleet.odd_outputs, fleet)) {
    Notice& notice = section.notices.emplace_back(
        Notice{Tone::warning, name_together(gpus), describe_odd_outputs(*gpus.front())});
    if (gpus.size() == 1) notice.details = {gpus.front()->gpu.uuid};
    if (gpus.size() > 1) notice.text = "as on " + gpus.front()->gpu.label + ", " + notice.text;
  }
  cut_short(section.notices, kMostMachinesListed);
  if (!section.notices.empty()) {
    section.notices.push_back(
        {Tone::faint, "",
         "A GPU that computes correctly gives the same bits as its peers. Run `gpuproof stress` on "
         "these, and compare their libraries' files with those of the others."});
  }
  return section;
}

Section not_judged(const analysis::Fleet& fleet) {
  Section section{"Not proved"};
  for (const auto& problems : by_machine(fleet.unproven, fleet))
    section.notices.push_back(problem_notice(problems, false));
  for (const auto& outliers : by_machine(fleet.excused, fleet))
    section.notices.push_back(outlier_notice(outliers, Tone::warning));
  cut_short(section.notices, kMostMachinesListed);
  return section;
}

Section drift(const analysis::Fleet& fleet) {
  Section section{.title = "Version drift", .table = {heading_of({"", "version", "machines", ""})}};
  for (const analysis::Drift& item : fleet.drift) {
    for (const analysis::VersionUse& use : item.versions) {
      const bool is_usual = &use == item.versions.data();
      section.table.push_back({{is_usual ? item.name : ""},
                               {use.version, is_usual ? Tone::plain : Tone::warning},
                               {std::to_string(use.hosts.size())},
                               {is_usual ? "" : name_some(use.hosts, 5)}});
    }
  }
  return section;
}

PlotRow spread_row(const analysis::Spread& spread, const std::string& label,
                   const analysis::ModelGroup& group, const analysis::Fleet& fleet) {
  const auto speed = [&](double value) {
    if (value <= 0 || spread.median <= 0) return -1.0;
    return (spread.better == Better::higher ? value / spread.median : spread.median / value) - 1;
  };
  PlotRow row{
      .label = label,
      .measurement = {with_unit(spread.median, spread.unit), spread.slow ? Tone::bad : Tone::plain},
      .bar = Range{speed(spread.low), speed(spread.high)},
      .whisker = Range{speed(spread.minimum), speed(spread.maximum)},
      .tone = spread.slow ? Tone::bad : Tone::plain};
  if (spread.share_of_peak)
    row.measurement.text += ", " + format_share(*spread.share_of_peak) + " of peak";
  for (const analysis::Outlier& outlier : fleet.outliers) {
    if (outlier.model != group.model || row.marks.size() == kMostMachinesListed) continue;
    for (const analysis::SlowMetric& measurement : outlier.metrics) {
      if (measurement.id != spread.id || measurement.command != spread.command) continue;
      row.marks.push_back({speed(measurement.value), Tone::bad, full_name(outlier.gpu), true});
    }
  }
  return row;
}

Section spreads(const analysis::ModelGroup& group, const analysis::Fleet& fleet) {
  Section section{.title = fmt::format("{} x {}", group.uuids.size(), group.model),
                  .table = {heading_of({"", "median", "of peak", "least", "most", "GPUs"})},
                  .plot = {"Speed against the median. The bar holds the middle 90% of the GPUs, "
                           "the line all of them, and each dot is an outlier.",
                           {-0.05, 0.05},
                           true}};
  const bool has_one_command =
      group.metrics.empty() || group.metrics.front().command == group.metrics.back().command;
  for (const analysis::Spread& spread : group.metrics) {
    std::string label = spread.id + (has_one_command ? "" : " (" + spread.command + ")");
    const auto is_other_method = [&](const analysis::Spread& it) {
      return it.id == spread.id && it.command == spread.command && it.method != spread.method;
    };
    if (std::ranges::any_of(group.metrics, is_other_method)) label += ", " + spread.method;
    section.table.push_back({{label},
                             {with_unit(spread.median, spread.unit)},
                             {spread.share_of_peak ? format_share(*spread.share_of_peak) : "",
                              spread.slow ? Tone::bad : Tone::plain},
                             {format_value(spread.minimum)},
                             {format_value(spread.maximum)},
                             {std::to_string(spread.gpus)}});
    const PlotRow& row = section.plot.rows.emplace_back(spread_row(spread, label, group, fleet));
    Range& axis = section.plot.axis;
    for (const Mark& mark : row.marks)
      axis.from = std::min(axis.from, std::max(1.05 * mark.at, -1.0));
    if (spread.share_of_peak) axis.to = std::clamp(row.whisker->to, axis.to, 0.5);
  }
  return section;
}

Section machine_tiles(const analysis::Fleet& fleet) {
  Section section{"Machines"};
  Row passed;
  for (const analysis::MachineState& machine : fleet.machines) {
    (machine.verdict == Verdict::pass ? passed : section.tiles)
        .push_back({machine.host, verdict_cell(machine.verdict).tone});
  }
  for (const std::string& host : fleet.missing_hosts)
    section.tiles.push_back({host + " (no report)", Tone::faint});
  section.tiles.insert(section.tiles.end(), passed.begin(), passed.end());
  return section;
}

}  // namespace

std::string summarise(const analysis::Fleet& fleet) {
  const auto passed =
      std::ranges::count(fleet.machines, Verdict::pass, &analysis::MachineState::verdict);
  Strings sentences = {
      fleet.machines.empty()
          ? "No machine has a record to judge."
          : fmt::format("{} of {} passed.", passed, counted(fleet.machines.size(), "machine"))};
  const auto add = [&](const char* lead, const Strings& names) {
    if (!names.empty()) sentences.push_back(fmt::format("{}: {}.", lead, name_some(names, 3)));
  };
  const auto names_in = [&](const auto& items) {
    Strings names;
    for (const auto& own : by_machine(items, fleet)) names.push_back(name_together(own));
    return names;
  };
  add_acceptance_sentence(fleet, sentences);
  add("Failed", names_in(fleet.failures));
  Strings errors;
  for (const analysis::HostFinding& found : fleet.findings) {
    if (found.finding.severity != Severity::error) continue;
    for (const std::string& host : found.hosts)
      errors.push_back(host + " (" + found.finding.id + ")");
  }
  add("Errors", errors);
  Strings uncleared;
  for (const analysis::UnclearedRun& run : fleet.uncleared) add_once(uncleared, run.host);
  add("Not retested", uncleared);
  Strings slow = names_in(fleet.outliers);
  for (const analysis::ModelGroup& group : fleet.groups) {
    if (std::ranges::any_of(group.metrics, &analysis::Spread::slow))
      slow.insert(slow.begin(), group.model + " as a whole");
  }
  add("Slow", slow);
  add("Output differs", names_in(fleet.odd_outputs));
  add("Not proved", names_in(fleet.unproven));
  add("Slow for a known reason", names_in(fleet.excused));
  add("Never reported", fleet.missing_hosts);
  Grouped<analysis::Oddity, Strings> odd;
  for (const analysis::OddMachine& it : fleet.odd_machines) {
    Strings& hosts = odd[it.kind];
    if (hosts.empty() || hosts.back() != it.host) hosts.push_back(it.host);
  }
  add("Wrong number of GPUs", odd[analysis::Oddity::gpu_count]);
  add("Lost a GPU", odd[analysis::Oddity::gpu_vanished]);
  add("Ran less than others", odd[analysis::Oddity::no_record]);
  if (!fleet.unreadable.empty())
    sentences.push_back(counted(fleet.unreadable.size(), "input") + " could not be read.");
  return join(sentences, " ");
}

Document describe(const analysis::Fleet& fleet) {
  Document document{"gpuproof fleet",
                    fleet.simulated,
                    verdict_cell(fleet.verdict),
                    summarise(fleet),
                    {},
                    {unreadable_section(fleet.unreadable), failures(fleet), uncleared_runs(fleet),
                     slow_gpus(fleet), odd_outputs(fleet), odd_machines(fleet), not_judged(fleet),
                     drift(fleet), machine_tiles(fleet)}};
  if (fleet.verdict == Verdict::pass && has_warning(fleet)) document.verdict.tone = Tone::warning;
  Strings models;
  for (const analysis::ModelGroup& group : fleet.groups) {
    models.push_back(fmt::format("{} x {}", group.uuids.size(), group.model));
    document.sections.push_back(spreads(group, fleet));
  }
  add_acceptance_sections(fleet, document.sections);
  if (!models.empty()) document.facts.push_back({Tone::faint, "GPUs", join(models, ", ")});
  if (!fleet.machines.empty()) {
    const auto [first, last] =
        std::ranges::minmax_element(fleet.machines, {}, &analysis::MachineState::started_at);
    Strings times = {format_time(first->started_at)};
    add_once(times, format_time(last->started_at));
    document.facts.push_back({Tone::faint, "Records", join(times, " to ")});
  }
  if (fleet.records_too_old > 0)
    document.facts.push_back(
        {Tone::faint, "Older than --since", counted(fleet.records_too_old, "record")});
  return document;
}

}  // namespace gpuproof::report
