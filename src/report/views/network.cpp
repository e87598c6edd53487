// A cluster's nodes by their rails, the collectives, and the findings.
#include "report/formats/network.h"

#include <algorithm>
#include <array>

#include "record/metric.h"
#include "record/names.h"
#include "report/views/phrases.h"
#include "util/collections.h"
#include "util/version.h"

namespace gpuproof::report {
namespace {

/// A terminal lists only the nodes with something to tell, past this many.
constexpr std::size_t kMostNodesListed = 32;

Cell rail_cell(const NetworkRail& rail) {
  constexpr std::array kWords = {"", "slow under load", "unproven", "SLOW", "FAILS", "CORRUPTS"};
  Cell cell{rail.bandwidth ? format_value(*rail.bandwidth) : ""};
  if (rail.state != RailState::good) {
    cell.text = trim(cell.text + " " + kWords.at(static_cast<std::size_t>(rail.state)));
    cell.tone = rail.state >= RailState::slow ? Tone::bad : Tone::warning;
  }
  const double best = std::max(rail.expected_bandwidth, rail.peer_bandwidth).value_or(0);
  if (rail.bandwidth && best > 0) cell.heat = std::clamp(*rail.bandwidth / best, 0.0, 1.0);
  return cell;
}

bool is_odd(const NetworkNode& node) {
  return node.verdict != Verdict::pass || std::ranges::any_of(node.rails, [](const auto& rail) {
           return rail.state != RailState::good;
         });
}

/// With its NICs, where most nodes have the same.
std::string rail_title(const Cluster& cluster, std::size_t number) {
  std::map<std::string, std::size_t> votes;
  std::size_t voters = 0;
  for (const NetworkNode& node : cluster.nodes) {
    if (number >= node.rails.size()) continue;
    ++votes[join(node.rails[number].nics, "+")];
    ++voters;
  }
  for (const auto& [nics, count] : votes) {
    if (!nics.empty() && 2 * count > voters) return fmt::format("{}: {}", number, nics);
  }
  return fmt::format("rail {}", number);
}

Section rails_section(const Cluster& cluster, bool only_odd) {
  std::size_t width = 0;
  for (const NetworkNode& node : cluster.nodes) width = std::max(width, node.rails.size());
  Section section{.title = only_odd ? "Nodes that stand out, in GB/s" : "Nodes by rails, in GB/s",
                  .table = {heading_of({"node", "verdict"})},
                  .layout = Layout::matrix};
  for (std::size_t rail = 0; rail < width; ++rail)
    section.table[0].push_back({rail_title(cluster, rail), Tone::strong});
  const Strings labels = node_labels(cluster);
  for (std::size_t at = 0; at < cluster.nodes.size(); ++at) {
    const NetworkNode& node = cluster.nodes[at];
    if (only_odd && (!is_odd(node) || section.table.size() > kMostNodesListed)) continue;
    Row& row =
        section.table.emplace_back(Row{{labels[at], Tone::strong}, verdict_cell(node.verdict)});
    if (node.attendance != Attendance::present) row[1].text += ", " + name_of(node.attendance);
    for (const NetworkRail& rail : node.rails) row.push_back(rail_cell(rail));
    row.resize(2 + width, status_cell(nullptr));
  }
  return section;
}

/// "47.0", or "45.1 to 47.0".
std::string format_span(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  const std::string from = format_value(least);
  return from == format_value(most) ? from : from + " to " + format_value(most);
}

/// A line for the rails of each path that NCCL took.
void add_path_facts(const Cluster& cluster, std::vector<Notice>& facts) {
  struct Values {
    std::vector<double> reached, expected, latency;
  };
  Grouped<std::string, Values> paths;
  for (const NetworkNode& node : cluster.nodes) {
    for (const NetworkRail& rail : node.rails) {
      if (!rail.bandwidth) continue;
      std::string path = rail.transport.value_or("a path that NCCL did not name");
      if (rail.gpudirect && rail.rdma != false)
        path += *rail.gpudirect ? " with GPUDirect" : " without GPUDirect";
      Values& values = paths[path];
      values.reached.push_back(*rail.bandwidth);
      if (rail.expected_bandwidth) values.expected.push_back(*rail.expected_bandwidth);
      if (rail.latency_us) values.latency.push_back(*rail.latency_us);
    }
  }
  for (const auto& [path, values] : paths) {
    std::string text = fmt::format("a median of {} GB/s", format_value(median(values.reached)));
    if (!values.expected.empty()) text += ", of an expected " + format_span(values.expected);
    if (!values.latency.empty())
      text += fmt::format("; latency {} us", format_value(median(values.latency)));
    facts.push_back({Tone::plain,
                     fmt::format("{} over {}", counted(values.reached.size(), "rail"), path),
                     text});
  }
}

void add_collective_sections(const Collectives& collectives, std::vector<Section>& sections) {
  Section totals{.title = fmt::format("{} of {} together", counted(collectives.gpus, "GPU"),
                                      counted(collectives.nodes, "node")),
                 .table = {heading_of({"", "result", "size"})}};
  for (const Metric& metric : collectives.metrics) {
    totals.table.push_back({{metric.id},
                            {with_unit(metric.value, metric.unit)},
                            {metric.workload.value_or(""), Tone::faint}});
  }
  sections.push_back(totals);

  Section sweep{.title = "Bus bandwidth by size, in GB/s",
                .table = {heading_of({"size"})},
                .is_detail = true};
  LinePlot plot{"bus bandwidth in GB/s"};
  for (const Curve& curve : collectives.curves) {
    Line& line = plot.lines.emplace_back(Line{curve.id});
    sweep.table[0].push_back({curve.id});
    for (std::size_t at = 0; at < curve.points.size(); ++at) {
      const CurvePoint& point = curve.points[at];
      line.points.push_back({static_cast<double>(point.bytes), point.value});
      if (sweep.table.size() == at + 1) sweep.table.push_back({{byte_size(point.bytes)}});
      sweep.table[at + 1].resize(sweep.table[0].size() - 1);
      sweep.table[at + 1].push_back({format_value(point.value)});
    }
  }
  if (!plot.lines.empty()) sweep.curves = {plot};
  sections.push_back(sweep);
}

Section nics_section(const Cluster& cluster) {
  Grouped<std::string, Strings> layouts;
  const Strings labels = node_labels(cluster);
  for (std::size_t at = 0; at < cluster.nodes.size(); ++at) {
    Strings parts;
    for (const NetworkRail& rail : cluster.nodes[at].rails) {
      if (rail.nics.empty()) continue;
      parts.push_back(fmt::format("{} by {}", rail.gpu, join(rail.nics, "+")));
      if (cluster.size == 1 && rail.expected_bandwidth)
        parts.back() += fmt::format(" (expect {} GB/s)", format_value(*rail.expected_bandwidth));
    }
    if (!parts.empty()) layouts[join(parts, ", ")].push_back(labels[at]);
  }
  Section section{.title = "The NICs of each rail", .is_detail = cluster.size > 1};
  for (const auto& [layout, hosts] : layouts)
    section.notices.push_back({Tone::plain, name_some(hosts), layout});
  if (layouts.empty())
    section.notices.push_back({Tone::faint, "", "No GPU has a usable RDMA port."});
  return section;
}

/// The first few of those that decide the verdict, or else of the warnings.
void add_finding_sentences(const std::vector<const Finding*>& findings, Strings& sentences) {
  constexpr std::size_t kMostSaid = 3;
  std::vector<const Finding*> said;
  for (const auto worst :
       {std::optional(Verdict::fail), std::optional(Verdict::unproven), std::optional<Verdict>()}) {
    for (const Finding* finding : findings) {
      if (finding->verdict == worst && (worst || finding->severity != Severity::info))
        said.push_back(finding);
    }
    if (!said.empty()) break;
  }
  for (std::size_t at = 0; at < std::min(said.size(), kMostSaid); ++at) {
    // A host's name and a NIC's keep their case, which a digit or a hyphen gives away.
    const std::string& summary = said[at]->summary;
    const bool is_name = summary.find_first_of("0123456789-") < summary.find(' ');
    sentences.push_back(is_name ? fmt::format("{} ({}).", summary, said[at]->id)
                                : as_sentence(*said[at]));
  }
  if (said.size() > kMostSaid)
    sentences.push_back(fmt::format("And {}.", counted(said.size() - kMostSaid, "more finding")));
}

std::string count_passes(const Cluster& cluster) {
  if (cluster.size == 1) return "";
  const auto passed = std::ranges::count(cluster.nodes, Verdict::pass, &NetworkNode::verdict);
  const std::string who = passed == cluster.size
                              ? fmt::format("All {} nodes", cluster.size)
                              : fmt::format("{} of {} nodes", passed, cluster.size);
  if (passed == 0) return "No node was proved.";
  if (!cluster.collectives) return who + " passed in pairs.";
  return cluster.collectives->nodes == passed
             ? who + " passed, in pairs and together."
             : fmt::format("{} passed, and {} ran together.", who, cluster.collectives->nodes);
}

}  // namespace

Strings node_labels(const Cluster& cluster) {
  std::map<std::string, int> namesakes;
  for (const NetworkNode& node : cluster.nodes) ++namesakes[node.host];
  Strings labels;
  for (const NetworkNode& node : cluster.nodes) {
    labels.push_back(namesakes[node.host] > 1 ? fmt::format("{} rank {}", node.host, node.rank)
                                              : node.host);
  }
  return labels;
}

std::string summarise(const Cluster& cluster) {
  std::vector<const Finding*> findings;
  for (const NetworkFinding& it : cluster.findings) findings.push_back(&it.finding);
  Strings sentences;
  add_finding_sentences(findings, sentences);
  sentences.push_back(count_passes(cluster));
  for (const Finding* finding : findings) {
    if (finding->id == "nic-untested" && finding->severity == Severity::info)
      sentences.push_back(as_sentence(*finding));
  }
  return trim(join(sentences, " "));
}

std::string summarise(const NetworkRun& run) {
  std::vector<const Finding*> findings;
  for (const NetworkFinding& it : run.cluster.findings) {
    if (it.ranks.empty() || std::ranges::count(it.ranks, run.rank) > 0)
      findings.push_back(&it.finding);
  }
  Strings sentences;
  add_finding_sentences(findings, sentences);
  if (run.cluster.size > 1)
    sentences.push_back(
        fmt::format("This node was rank {}. {}", run.rank, count_passes(run.cluster)));
  return join(sentences, " ");
}

Document describe(const Cluster& cluster) {
  Document document{fmt::format("gpuproof {} network on {}", tool_version(),
                                cluster.nodes.size() == 1 ? cluster.nodes[0].host
                                                          : counted(cluster.size, "node")),
                    cluster.simulated, verdict_cell(cluster.verdict), summarise(cluster)};
  add_path_facts(cluster, document.facts);
  if (cluster.size > 1) {
    document.facts.push_back(
        {Tone::faint, "Run",
         fmt::format("{} of pairs, {} in all, from {}", counted(cluster.rounds, "round"),
                     format_duration(cluster.seconds), format_time(cluster.started_at))});
    const bool is_large = cluster.nodes.size() > kMostNodesListed;
    if (is_large) document.sections.push_back(rails_section(cluster, true));
    document.sections.push_back(rails_section(cluster, false));
    document.sections.back().is_detail = is_large;
  }
  if (cluster.collectives) add_collective_sections(*cluster.collectives, document.sections);
  document.sections.push_back(nics_section(cluster));
  std::vector<Finding> findings;
  for (const NetworkFinding& it : cluster.findings) {
    findings.push_back(it.finding);
    if (it.finding.severity == Severity::warning && cluster.verdict == Verdict::pass)
      document.verdict.tone = Tone::warning;
  }
  document.sections.push_back(findings_section(findings));
  return document;
}

}  // namespace gpuproof::report
