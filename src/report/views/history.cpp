// Each GPU over time.
#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "analysis/trends.h"
#include "record/metric.h"
#include "record/names.h"
#include "report/formats/history.h"
#include "report/views/phrases.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

using analysis::CounterHistory;
using analysis::Course;
using analysis::GpuHistory;
using analysis::LevelShift;
using analysis::MetricHistory;

/// With more GPUs than these, only what moved is shown.
constexpr std::size_t kMostGpusInTables = 2;
constexpr std::size_t kMostGpusInPlots = 16;
/// A picture spans at least this many minimum effect sizes, so that noise looks flat.
constexpr double kEffectsInPicture = 4;

std::string sparkline(const std::vector<double>& values, double least_span) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::ptrdiff_t kMostBars = 26;
  const std::ptrdiff_t runs = std::ssize(values);
  const std::ptrdiff_t bars = std::min(runs, kMostBars);
  std::vector<double> heights;
  for (std::ptrdiff_t bar = 0; bar < bars; ++bar) {
    heights.push_back(
        median({values.begin() + bar * runs / bars, values.begin() + (bar + 1) * runs / bars}));
  }
  heights.back() = values.back();
  const auto [least, most] = std::ranges::minmax(heights);
  const double span = std::max(most - least, least_span * most);
  const double bottom = least_span > 0 ? (least + most) / 2 - span * 9 / 16 : least;
  std::string line;
  for (const double height : heights) {
    const double place = span > 0 ? 8 * (height - bottom) / span : 0;
    line += kBars.at(place > 0 ? static_cast<std::size_t>(std::min(place, 7.0)) : 0);
  }
  return line;
}

std::string date_of_run(const GpuHistory& gpu, std::size_t run) {
  return gpu.runs[run].started_at.substr(0, 10);
}

double day_of_run(const GpuHistory& gpu, std::size_t run) {
  return static_cast<double>(gpu.runs[run].time) / 86400;
}

/// The id, with whatever sets it apart from the GPU's other series of that id.
std::string series_label(const GpuHistory& gpu, const MetricHistory& metric) {
  Strings marks;
  for (const MetricHistory& other : gpu.metrics) {
    if (other.id != metric.id || &other == &metric) continue;
    if (other.command != metric.command) {
      add_once(marks, metric.command);
    } else if (other.quick != metric.quick) {
      if (metric.quick) add_once(marks, "quick");
    } else {
      add_once(marks, other.method != metric.method ? metric.method : metric.workload);
    }
  }
  return marks.empty() ? metric.id : fmt::format("{} ({})", metric.id, join(marks, ", "));
}

bool has_moved(const MetricHistory& metric) {
  return metric.status < Course::steady;
}

Cell course_cell(const MetricHistory& metric) {
  constexpr std::array kTones = {Tone::bad, Tone::good, Tone::warning, Tone::faint, Tone::faint};
  std::string text = replace_all(name_of(metric.status), "-", " ");
  if (has_moved(metric)) text += " " + format_change(metric.change);
  return {text, kTones.at(static_cast<std::size_t>(metric.status))};
}

Section gpu_history_section(const GpuHistory& gpu, bool in_full) {
  Section section{.title = fmt::format("{}, {}", full_name(gpu.gpu), gpu.model),
                  .table = {heading_of({"", "runs", "oldest to latest", "now", ""})}};
  for (const MetricHistory& metric : gpu.metrics) {
    if (!in_full && !has_moved(metric)) continue;
    section.table.push_back({{series_label(gpu, metric)},
                             {std::to_string(metric.values.size())},
                             {sparkline(metric.values, kEffectsInPicture * metric.threshold)},
                             {with_unit(metric.level, metric.unit)},
                             course_cell(metric)});
  }
  for (const CounterHistory& counter : gpu.counters) {
    if (!in_full && !counter.last_rise) continue;
    section.table.push_back({{counter.id},
                             {std::to_string(counter.values.size())},
                             {sparkline(counter.values, 0)},
                             {fmt::format("{:.0f}", counter.values.back())},
                             counter.last_rise
                                 ? Cell{fmt::format("+{:.0f}, last on {}", counter.increase,
                                                    date_of_run(gpu, *counter.last_rise)),
                                        Tone::warning}
                                 : Cell{"no rise", Tone::faint}});
  }
  return section;
}

void add_metric_line(const GpuHistory& gpu, const MetricHistory& metric, LinePlot& plot) {
  Line& line = plot.lines.emplace_back(Line{gpu.gpu.label});
  plot.least_span_of_history = kEffectsInPicture * metric.threshold;
  for (std::size_t at = 0; at < metric.runs.size(); ++at)
    line.points.push_back({day_of_run(gpu, metric.runs[at]), metric.values[at]});
  for (const LevelShift& shift : metric.shifts) {
    plot.spots.push_back({{day_of_run(gpu, shift.to_run), shift.after},
                          shift.change < 0 ? Tone::bad : Tone::good,
                          fmt::format("{}, {}: {}", gpu.gpu.label, date_of_run(gpu, shift.to_run),
                                      format_change(shift.change))});
  }
}

/// Those in which something moved come first.
Section host_plots_section(const std::string& host, const std::vector<const GpuHistory*>& gpus,
                           bool in_full) {
  Grouped<std::string, LinePlot> plots;
  for (const GpuHistory* gpu : gpus) {
    for (const CounterHistory& counter : gpu->counters) {
      if (!counter.last_rise || counter.runs.size() < 2) continue;
      plots[counter.id].least_span_of_history = 0;
      Line& line = plots[counter.id].lines.emplace_back(Line{gpu->gpu.label});
      for (std::size_t at = 0; at < counter.runs.size(); ++at)
        line.points.push_back({day_of_run(*gpu, counter.runs[at]), counter.values[at]});
    }
    for (const MetricHistory& metric : gpu->metrics) {
      if (metric.runs.size() > 1 && (in_full || has_moved(metric)))
        add_metric_line(*gpu, metric, plots[series_label(*gpu, metric) + " in " + metric.unit]);
    }
  }
  Section section{host + " over time"};
  for (const auto& [title, plot] : plots) section.curves.emplace_back(plot).title = title;
  std::ranges::stable_partition(section.curves, [](const LinePlot& plot) {
    return !plot.spots.empty() || plot.least_span_of_history == 0.0;
  });
  return section;
}

std::string describe_stack_changes(const LevelShift& shift) {
  Strings changes;
  for (const analysis::FactChange& it : shift.stack_changes)
    changes.push_back(fmt::format("{} {} -> {}", it.name, it.before, it.after));
  if (changes.empty()) return "the records show no change in the stack";
  return (shift.kind == analysis::ShiftKind::step ? "" : "meanwhile, ") + join(changes, "; ");
}

std::string describe_when(const GpuHistory& gpu, const LevelShift& shift) {
  const std::string to = date_of_run(gpu, shift.to_run);
  if (shift.kind == analysis::ShiftKind::step) return "Step on " + to;
  return fmt::format("Slow {} from {} to {}", shift.change < 0 ? "decline" : "rise",
                     date_of_run(gpu, shift.from_run), to);
}

/// One notice for all that moved at one time for one reason.
Section shifts_section(const analysis::History& history) {
  constexpr std::size_t kMostLines = 8;
  constexpr std::size_t kMostNotices = 30;
  std::map<Strings, Notice> events;
  for (const GpuHistory& gpu : history.gpus) {
    for (const MetricHistory& metric : gpu.metrics) {
      for (const LevelShift& shift : metric.shifts) {
        const std::string to = date_of_run(gpu, shift.to_run);
        const std::string lead = describe_when(gpu, shift);
        const std::string text = describe_stack_changes(shift);
        Notice& notice =
            events.try_emplace({to, lead, text}, Notice{Tone::good, lead, text}).first->second;
        if (shift.change < 0)
          notice.tone =
              std::max(notice.tone, metric.status == Course::regressed ? Tone::bad : Tone::warning);
        notice.details.push_back(fmt::format("{}, {}: {} to {}, {} {}", full_name(gpu.gpu),
                                             series_label(gpu, metric), format_value(shift.before),
                                             with_unit(shift.after, metric.unit),
                                             format_change(std::abs(shift.change)).substr(1),
                                             shift.change < 0 ? "slower" : "faster"));
      }
    }
  }
  Section section{.title = "Changes, the latest first", .is_alert = true};
  for (const auto& [key, event] : std::views::reverse(events)) {
    Strings& lines = section.notices.emplace_back(event).details;
    if (lines.size() <= kMostLines) continue;
    lines[kMostLines - 1] = fmt::format("and {} more", lines.size() - kMostLines + 1);
    lines.resize(kMostLines);
  }
  cut_short(section.notices, kMostNotices);
  return section;
}

Section history_notes_section(const analysis::History& history) {
  constexpr std::size_t kMostNotices = 30;
  Section section{.title = "Notes", .hides_title = true, .is_alert = true};
  std::ptrdiff_t shared = 0;
  for (const GpuHistory& gpu : history.gpus) {
    shared += std::ranges::count(gpu.runs, true, &analysis::PastRun::shared);
    if (gpu.standing_failures.empty()) continue;
    const analysis::PastRun& run = gpu.runs[gpu.standing_failures.back()];
    section.notices.push_back(
        {Tone::bad,
         "FAIL ",
         fmt::format("{} failed {} at {}, and has not passed that again", full_name(gpu.gpu),
                     run.command, format_time(run.started_at)),
         {run.record}});
  }
  for (const analysis::NetworkFailure& it : history.network_failures) {
    section.notices.push_back({Tone::bad,
                               "FAIL ",
                               fmt::format("{} failed network at {}, and has not passed that again",
                                           it.host, format_time(it.started_at)),
                               {it.summary, it.record}});
  }
  cut_short(section.notices, kMostNotices);
  if (shared > 0) {
    section.notices.push_back({Tone::faint, "Left out",
                               fmt::format("the results of {} in which others were using the GPU",
                                           counted(static_cast<std::size_t>(shared), "run"))});
  }
  return section;
}

}  // namespace

std::string summarise(const analysis::History& history) {
  Strings regressed, failed, unjudged, sentences;
  std::size_t judged = 0;
  for (const GpuHistory& gpu : history.gpus) {
    for (const MetricHistory& metric : gpu.metrics) {
      judged += metric.status == Course::one_run ? 0 : 1;
      if (metric.status != Course::regressed) continue;
      regressed.push_back(fmt::format("{} on {} ({})", metric.id, full_name(gpu.gpu),
                                      format_change(metric.change)));
    }
    if (!gpu.standing_failures.empty()) failed.push_back(full_name(gpu.gpu));
    if (gpu.verdict == Verdict::unproven) unjudged.push_back(full_name(gpu.gpu));
  }
  for (const analysis::NetworkFailure& it : history.network_failures)
    failed.push_back(fmt::format("{} ({})", it.host, it.id));
  if (!failed.empty())
    sentences.push_back(fmt::format("A failure stands on {}.", name_some(failed)));
  if (!regressed.empty()) {
    sentences.push_back(fmt::format("Worse than before: {}.", name_some(regressed, 4)));
  } else if (judged > 0) {
    sentences.push_back(
        fmt::format("No metric is worse than before, of {} with two runs or more.", judged));
  }
  if (!unjudged.empty()) {
    const bool is_of_network = std::ranges::all_of(
        history.gpus, [](const GpuHistory& gpu) { return gpu.runs.back().command == "network"; });
    sentences.push_back(fmt::format("No metric was measured twice on {}; run `gpuproof {}` again.",
                                    name_some(unjudged), is_of_network ? "network" : "bench"));
  }
  if (!history.hosts_without_gpus.empty()) {
    sentences.push_back(
        fmt::format("The latest run on {} found no GPU.", name_some(history.hosts_without_gpus)));
  }
  if (!history.unreadable.empty())
    sentences.push_back(counted(history.unreadable.size(), "input") + " could not be read.");
  return join(sentences, " ");
}

Document describe(const analysis::History& history) {
  Document document{fmt::format("gpuproof history of {} in {}", counted(history.gpus.size(), "GPU"),
                                counted(history.records, "record")),
                    history.simulated, verdict_cell(history.verdict), summarise(history)};
  Grouped<std::string, std::vector<const GpuHistory*>> by_host;
  Strings dates;
  for (const GpuHistory& gpu : history.gpus) {
    by_host[gpu.gpu.host].push_back(&gpu);
    dates.insert(dates.end(), {date_of_run(gpu, 0), date_of_run(gpu, gpu.runs.size() - 1)});
  }
  if (!dates.empty()) {
    const auto [first, last] = std::ranges::minmax(dates);
    document.facts.push_back({Tone::faint, "Runs", first == last ? first : first + " to " + last});
  }
  const bool shows_all = history.is_selection || history.gpus.size() <= kMostGpusInTables;
  if (!shows_all) {
    document.facts.push_back(
        {Tone::faint, "Shown", "what has moved; --only names metrics to show for every GPU"});
  }
  for (const auto& [host, gpus] : by_host) {
    for (const GpuHistory* gpu : gpus)
      document.sections.push_back(gpu_history_section(*gpu, shows_all));
    document.sections.push_back(
        host_plots_section(host, gpus, shows_all || history.gpus.size() <= kMostGpusInPlots));
  }
  document.sections.push_back(shifts_section(history));
  document.sections.push_back(history_notes_section(history));
  document.sections.push_back(unreadable_section(history.unreadable));
  return document;
}

}  // namespace gpuproof::report
