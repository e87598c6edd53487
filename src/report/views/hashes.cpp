#include "report/views/hashes.h"

#include <algorithm>

#include "record/names.h"
#include "report/views/phrases.h"
#include "report/views/run_sections.h"
#include "util/collections.h"

namespace gpuproof::report {
namespace {

using analysis::HashTrend;

constexpr std::size_t kMostOutputsNamed = 20;

Notice hash_notice(HashTrend status, const std::string& reason, const Strings& ids,
                   const std::string& where, bool stack_changed) {
  const std::string names = name_some(ids, kMostOutputsNamed);
  if (status == HashTrend::changed) {
    Notice notice{Tone::strong, "changed", fmt::format("{}, on {}", names, where)};
    if (!stack_changed) {
      notice.details = {
          "The records show no change in the stack that explains it. Repeat the run, and try "
          "`gpuproof stress`."};
    }
    return notice;
  }
  return {Tone::faint, replace_all(name_of(status), "-", " "),
          fmt::format("{}, on {}{}", names, where, reason.empty() ? "" : ": " + reason)};
}

}  // namespace

Section hashes_section(const Record& record) {
  Grouped<std::string, Row> rows;
  for (const Device& device : record.devices) {
    if (!device.hashes) continue;
    for (const OutputHash& it : *device.hashes) {
      Row& row = rows[it.id];
      row.resize(1 + record.devices.size(), status_cell(nullptr));
      row[0] = {it.id};
      if (!it.hash) continue;
      // Eight digits tell them apart, and eight GPUs fit.
      row[1 + (&device - record.devices.data())] =
          it.repeats == true ? Cell{it.hash->substr(0, 8)} : Cell{"varies", Tone::warning};
    }
  }
  Section section{"Hashes of the libraries' output"};
  if (!rows.empty()) section.table = {gpu_heading(record)};
  for (const auto& [id, row] : rows) section.table.push_back(row);
  return section;
}

void add_hash_notices(const Record& record, std::vector<Notice>& notices) {
  Grouped<std::string, std::pair<std::vector<const Device*>, Strings>> stories;
  for (const Device& device : record.devices) {
    if (!device.hashes) continue;
    for (const OutputHash& it : *device.hashes) {
      if (it.hash && it.repeats == true) continue;
      auto& [devices, ids] = stories[it.hash ? "the same call gave other bits when it was repeated"
                                             : "no hash: " + it.problem.value_or("")];
      if (devices.empty() || devices.back() != &device) devices.push_back(&device);
      add_once(ids, it.id);
    }
  }
  for (const auto& [story, subject] : stories) {
    notices.push_back({Tone::faint, "Output",
                       fmt::format("{}, {}: {}", device_labels(subject.first),
                                   join(subject.second, ", "), story)});
  }
}

Section hash_changes_section(const analysis::Comparison& comparison, const GpuNamer& name_gpus) {
  constexpr std::size_t kMostNotices = 25;
  Section section{"The libraries' output, bit for bit"};
  for (const HashTrend status :
       {HashTrend::changed, HashTrend::varies, HashTrend::not_compared, HashTrend::same}) {
    for (const analysis::HashChanges& alike : comparison.output_hashes) {
      Grouped<std::string, Strings> by_reason;
      for (const analysis::HashChange& it : alike.results) {
        if (it.status == status) by_reason[it.reason.value_or("")].push_back(it.id);
      }
      for (const auto& [reason, ids] : by_reason) {
        section.notices.push_back(hash_notice(
            status, reason, ids, fmt::format("{} ({})", name_gpus(alike.gpus), alike.command),
            alike.stack_changed));
      }
    }
  }
  cut_short(section.notices, kMostNotices);
  return section;
}

void add_hash_sentence(const analysis::Comparison& comparison, Strings& sentences) {
  Strings ids;
  for (const analysis::HashCount& it : analysis::count_hash_changes(comparison.output_hashes)) {
    if (it.status == HashTrend::changed) add_once(ids, it.id);
  }
  if (!ids.empty())
    sentences.push_back(fmt::format("The output of {} changed.", name_some(ids, 3)));
}

std::string describe_odd_outputs(const analysis::OddOutputs& odd) {
  Strings ids;
  for (const analysis::OddHash& it : odd.hashes) add_once(ids, it.id);
  return fmt::format(
      "its output of {} differs from that of {} of the {} GPUs with its model and stack",
      name_some(ids, 4), odd.hashes.front().agreeing, odd.hashes.front().gpus);
}

}  // namespace gpuproof::report
