#include "analysis/acceptance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <tuple>

#include "record/metric.h"
#include "record/queries.h"

namespace gpuproof::analysis {
namespace {

using verdict::GpuEvidence;
using verdict::GpuRuns;
using verdict::NodeEvidence;
using TextSet = std::set<std::string>;

verdict::Runs runs_of(const MachineState& machine) {
  verdict::Runs runs;
  for (const auto& run : machine.evidence) runs.push_back(run.get());
  return runs;
}

/// What machines must share for one spec to be drafted from them.
struct NodeShape {
  std::size_t gpus = 0;
  Strings commands{};
  TextSet models{};
  TextSet skipped{};

  auto operator<=>(const NodeShape&) const = default;
};

/// The checks that even the fullest run of the command left out, on some GPU.
TextSet never_run(const NodeEvidence& node, const std::string& command) {
  TextSet skipped;
  for (const GpuRuns& gpu : node.gpus) {
    const Strings* fewest = nullptr;
    for (const GpuRuns::Entry& entry : gpu.entries) {
      if (entry.run->command == command && entry.run->ended &&
          (fewest == nullptr || entry.gpu->excluded.size() < fewest->size()))
        fewest = &entry.gpu->excluded;
    }
    if (fewest != nullptr) skipped.insert(fewest->begin(), fewest->end());
  }
  return skipped;
}

NodeShape shape_of(const NodeEvidence& node) {
  NodeShape shape{node.boards};
  for (const GpuRuns& gpu : node.gpus) shape.models.insert(gpu.text(&GpuEvidence::model));
  for (const std::string command : {"verify", "bench", "stress", "network"}) {
    TextSet skipped = never_run(node, command);
    const Strings ids(skipped.begin(), skipped.end());
    if (std::ranges::any_of(node.gpus, [&](auto& gpu) { return gpu.passes(command, ids).empty(); }))
      continue;
    shape.commands.push_back(command);
    shape.skipped.merge(skipped);
  }
  return shape;
}

/// A record's text as a TOML string and a glob that matches it, whatever it holds.
std::string as_glob(std::string text) {
  std::ranges::replace_if(
      text, [](char it) { return it < ' ' || it > '~' || contains("\"\\`*", {&it, 1}); }, '?');
  return '"' + text + '"';
}

template <class Texts>
std::string list_line(const char* key, const Texts& texts) {
  constexpr std::size_t kWidest = 80;
  Strings rows = {""};
  for (const std::string& text : texts) {
    if (rows.back().size() > kWidest - std::min(text.size(), kWidest - 1)) rows.emplace_back();
    rows.back() += (rows.back().empty() ? "" : ", ") + as_glob(text);
  }
  return rows.size() > 1 ? fmt::format("{} = [\n  {},\n]\n", key, join(rows, ",\n  "))
                         : fmt::format("{} = [{}]\n", key, rows.front());
}

/// Nothing if some machine could not read it.
std::string glob_line(const char* key, const TextSet& texts) {
  if (texts.contains("")) return "";
  return texts.size() == 1 ? fmt::format("{} = {}\n", key, as_glob(*texts.begin()))
                           : list_line(key, texts);
}

std::string duration_line(double seconds) {
  const auto whole = static_cast<std::int64_t>(seconds);
  if (whole == 0) return "";
  const auto [size, unit] = whole % 3600 == 0 ? std::pair(3600, 'h')
                            : whole % 60 == 0 ? std::pair(60, 'm')
                                              : std::pair(1, 's');
  return fmt::format("stress_duration = \"{}{}\"\n", whole / size, unit);
}

/// The least that any of the machines has.
std::string rdma_lines(const std::vector<NodeEvidence>& nodes) {
  verdict::NicEvidence least = nodes.front().nics.value_or(verdict::NicEvidence{});
  for (const NodeEvidence& node : nodes) {
    const verdict::NicEvidence own = node.nics.value_or(verdict::NicEvidence{});
    least.active_ports = std::min(least.active_ports, own.active_ports);
    least.least_gbps = std::min(least.least_gbps, own.least_gbps);
  }
  if (least.active_ports == 0) return "";
  return fmt::format("rdma_ports = {}\n", least.active_ports) +
         (least.least_gbps >= 1 ? fmt::format("rdma_gbps = {}\n", std::floor(least.least_gbps))
                                : "");
}

std::string node_table(const NodeShape& shape, const std::vector<NodeEvidence>& nodes) {
  const Strings may_skip(shape.skipped.begin(), shape.skipped.end());
  TextSet drivers;
  TextSet vbioses;
  double seconds = nodes.front().gpus.front().stress_seconds(may_skip);
  for (const NodeEvidence& node : nodes) {
    drivers.insert(node.driver);
    for (const GpuRuns& gpu : node.gpus) {
      vbioses.insert(gpu.text(&GpuEvidence::vbios));
      seconds = std::min(seconds, gpu.stress_seconds(may_skip));
    }
  }
  double memory = 1;
  for (const NodeEvidence& node : nodes) {
    for (const GpuRuns& gpu : node.gpus)
      memory = std::min(memory, gpu.stress_memory_share(may_skip, std::floor(seconds)));
  }
  // Free memory is never quite the same twice.
  const int percent = 5 * static_cast<int>(20 * memory - 0.2);
  return fmt::format("\n[node]\ngpus = {}\n", shape.gpus) + glob_line("model", shape.models) +
         glob_line("driver", drivers) + glob_line("vbios", vbioses) + rdma_lines(nodes) +
         list_line("commands", shape.commands) + duration_line(seconds) +
         (percent > 0 ? fmt::format("stress_memory = \"{}%\"\n", percent) : "") +
         (may_skip.empty() ? ""
                           : "# What their runs left out.\n" + list_line("may_skip", may_skip));
}

/// A user's benchmark may have any name, and a spec is plain ASCII.
std::string as_toml_key(const std::string& id) {
  std::string key = "\"";
  const std::string text = valid_utf8(id);
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int bytes = std::countl_one(lead);
    unsigned code = lead & (0x7fU >> bytes);
    for (int i = 1; i < bytes; ++i)
      code = code << 6 | (static_cast<unsigned char>(text[at++]) & 0x3fU);
    if (code == '"' || code == '\\') key += '\\';
    key += code >= ' ' && code <= '~' ? std::string(1, static_cast<char>(code))
                                      : fmt::format("\\U{:08x}", code);
  }
  return key + '"';
}

/// The worst result, less the loss that would make a GPU an outlier. Nothing if a GPU lacks it.
std::string limit_line(const verdict::MetricKind& kind, const std::vector<NodeEvidence>& nodes) {
  const MetricClass* limits = class_of({.id = kind.id, .better = kind.better, .also = kind.also});
  if (limits == nullptr || contains(kind.id, "`")) return "";  // which no spec may hold
  std::vector<double> values;
  for (const NodeEvidence& node : nodes) {
    for (const GpuRuns& gpu : node.gpus) {
      const auto results = gpu.results(kind.id);
      if (results.empty()) return "";
      for (const GpuRuns::Result& result : results) values.push_back(result.metric->value);
    }
  }
  const auto [least, most] = std::ranges::minmax(values);
  const double kept = 1 - limits->least_outlier.value_or(limits->gross);
  const double limit = kind.better == Better::higher ? least * kept : most / kept;
  if (least < 1e-6 || limit > 1e15) return "";
  Strings ends = {format_value(least)};
  add_once(ends, format_value(most));
  return fmt::format("{:<36} # {} {}\n", as_toml_key(kind.id) + " = " + format_value(limit),
                     join(ends, " to "), printable(kind.unit));
}

std::string limit_tables(const std::vector<NodeEvidence>& nodes, Strings known_metrics) {
  std::map<std::string, const verdict::MetricKind*> kinds;
  for (const GpuRuns::Entry& entry : nodes.front().gpus.front().entries) {
    for (const verdict::MetricKind& kind : entry.run->kinds) {
      const bool is_new = kinds.emplace(kind.id, &kind).second;
      if (is_new && kind.also && check_family(kind.id) == kAlsoFamily)
        known_metrics.push_back(kind.id);
    }
  }
  std::string minima;
  std::string maxima;
  for (const std::string& id : known_metrics) {
    if (kinds.contains(id))
      (kinds[id]->better == Better::higher ? minima : maxima) += limit_line(*kinds[id], nodes);
  }
  return (minima.empty() ? "" : "\n[min]\n" + minima) +
         (maxima.empty() ? "" : "\n[max]\n" + maxima);
}

}  // namespace

Digest digest_with_evidence(Digester& digester, const Record& record, const std::string& name) {
  Digest digest = digester.digest(record, name);
  digest.evidence = std::make_shared<const verdict::RunEvidence>(verdict::evidence_of(record));
  return digest;
}

void hold_to_spec(Fleet& fleet, const verdict::Spec& spec) {
  fleet.spec = spec.name;
  for (MachineState& machine : fleet.machines) {
    machine.acceptance = verdict::judge_machine(spec, runs_of(machine));
    if (!machine.acceptance->met) machine.verdict = fleet.verdict = Verdict::fail;
  }
}

void hold_to_spec(std::vector<Record>& records, const verdict::Spec& spec) {
  std::vector<Identity> identities;
  std::vector<verdict::RunEvidence> evidence;
  for (Record& record : records) {
    verdict::set_acceptance(record, std::nullopt);
    identities.push_back(identify(record));
    evidence.push_back(verdict::evidence_of(record));
  }
  for (const auto& positions : group_by_machine(identities)) {
    verdict::Runs runs;
    for (const std::size_t at : positions) runs.push_back(&evidence[at]);
    verdict::set_acceptance(records[positions.front()], verdict::judge_machine(spec, runs));
  }
}

SpecDraft draft_spec(const Fleet& fleet, const Strings& known_metrics) {
  std::map<NodeShape, std::vector<const MachineState*>> groups;
  for (const MachineState& machine : fleet.machines) {
    const NodeEvidence node(runs_of(machine));
    if (machine.verdict != Verdict::pass || node.gpus.empty()) continue;
    const NodeShape shape = shape_of(node);
    if (!shape.commands.empty()) groups[shape].push_back(&machine);
  }
  if (groups.empty()) return {};
  // A tie goes to the stricter spec.
  const auto& [shape, machines] = *std::ranges::max_element(groups, {}, [](const auto& group) {
    return std::tuple(group.second.size(), group.first.gpus, group.first.commands.size(),
                      -std::ssize(group.first.skipped));
  });

  SpecDraft draft{.machines = machines.size()};
  std::vector<NodeEvidence> nodes;
  for (const MachineState& machine : fleet.machines) {
    if (std::ranges::binary_search(machines, &machine)) {
      nodes.emplace_back(runs_of(machine));
    } else {
      draft.left_out.push_back(machine.host);
    }
  }
  draft.text = fmt::format(
      "# Drafted by `gpuproof fleet --write-spec` from {} that passed.{}\n"
      "# Each limit leaves room for noise beyond the results beside it. Keep the lines that your\n"
      "# contract has.\n{}{}",
      counted(machines.size(), "machine"), fleet.simulated ? " SIMULATED: no GPU took part." : "",
      node_table(shape, nodes), limit_tables(nodes, known_metrics));
  return draft;
}

}  // namespace gpuproof::analysis
