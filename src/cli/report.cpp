#include <algorithm>

#include "analysis/network_records.h"
#include "analysis/saved_records.h"
#include "analysis/standing.h"
#include "cli/acceptance.h"
#include "cli/output.h"
#include "cli/record_index.h"
#include "platform/system.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

/// A spec asks about several commands, so it gets the machine's earlier records too.
void add_latest_saved(Inputs& inputs, bool with_earlier, RecordIndex& index) {
  const Loaded saved = inputs.load_saved();
  const auto latest = analysis::latest_of_host(saved.records, platform::host_name());
  if (!latest) throw UsageError("no record is saved yet. Run `gpuproof` first, or name a record.");
  const Record& last = saved.records[*latest];
  for (std::size_t at = 0; at < saved.records.size(); ++at) {
    const Record& record = saved.records[at];
    if (at == latest || (with_earlier && record.simulated == last.simulated &&
                         analysis::is_same_machine(record, last))) {
      index.add(saved.files[at], record);
    }
  }
}

int present_as_fleet(const Presenter& presenter, const RecordIndex& index,
                     const std::optional<verdict::Spec>& spec, const Strings& unreadable) {
  analysis::Digester digester;
  std::vector<analysis::Digest> digests;
  for (const RecordIndex::Positions& batch : index.batches()) {
    for (Record& record : index.load(batch)) {
      if (spec) verdict::set_acceptance(record, std::nullopt);
      digests.push_back(spec ? analysis::digest_with_evidence(digester, record, "")
                             : digester.digest(record, ""));
    }
  }
  analysis::Fleet fleet = analysis::survey_fleet(std::move(digests), {});
  if (spec) analysis::hold_to_spec(fleet, *spec);
  fleet.unreadable = unreadable;
  const int judged = settle_verdict(fleet.verdict, unreadable);
  return presenter.present(fleet, spec ? judged : unreadable.empty() ? kExitOk : kExitUsage);
}

/// The latest run, if the records are all of `network` on one cluster.
std::optional<Cluster> cluster_in(const RecordIndex& index) {
  const auto is_other = [](const analysis::RunOutline& run) { return run.command != "network"; };
  if (std::ranges::any_of(index.outlines(), is_other)) return std::nullopt;
  analysis::ClusterAssembler assembler;
  for (const RecordIndex::Positions& batch : index.batches()) {
    for (const Record& record : index.load(batch)) assembler.add(record);
  }
  return assembler.latest();
}

int report_main(const Arguments& arguments) {
  const Presenter presenter(arguments, Subject::records);
  const std::optional<verdict::Spec> spec = read_spec(arguments);
  Inputs inputs;
  RecordIndex index(inputs);
  if (arguments.operands.empty()) {
    add_latest_saved(inputs, spec.has_value(), index);
  } else {
    index.add(arguments.operands);
  }
  const Format format = presenter.format();
  if (auto cluster = spec || format == Format::json ? std::nullopt : cluster_in(index)) {
    settle_verdict(cluster->verdict, inputs.problems);
    return presenter.present(*cluster, inputs.problems.empty() ? kExitOk : kExitUsage);
  }
  if (format < Format::junit && analysis::count_machines(index.outlines()) > 1)
    return present_as_fleet(presenter, index, spec, inputs.problems);

  // Only a spec makes a gate of this command.
  Verdict worst = Verdict::pass;
  const auto read = [&](const report::TakeEach& take) {
    for (const RecordIndex::Positions& batch : index.batches()) {
      report::Records records = index.load(batch);
      if (spec) analysis::hold_to_spec(records, *spec);
      const report::Records current = analysis::current_records(records);
      for (const Record& record : current) worst = spec ? std::max(worst, record.verdict) : worst;
      const bool lists_all = format == Format::csv || format == Format::junit;
      for (const Record& record : lists_all ? records : current) take(record);
    }
  };
  if (format == Format::prometheus) {
    const Pieces gauges = report::prometheus_in_pieces(
        std::ranges::any_of(index.outlines(), &analysis::RunOutline::simulated), read);
    return presenter.deliver(gauges, settle_verdict(worst, inputs.problems));
  }
  report::Records records;
  read([&](const Record& record) { records.push_back(record); });
  return presenter.present(records, settle_verdict(worst, inputs.problems));
}

}  // namespace

Command report_command() {
  std::vector<Flag> flags = format_flags(Subject::records);
  flags.push_back(spec_flag());
  return {.name = "report",
          .summary = "Turn records into a page to forward, or a file for another tool",
          .flags = flags,
          .operands =
              Flag{"PATH", "", "Records or directories; with none, this machine's latest record"},
          .run = report_main};
}

}  // namespace gpuproof::cli
