#include "report/formats/network.h"

#include <algorithm>

#include "record/reflection.h"
#include "report/formats/formats.h"
#include "util/time.h"

namespace gpuproof::report {
namespace {

struct ClusterJson {
  std::string kind = "network";
  Cluster cluster{};
};

}  // namespace
}  // namespace gpuproof::report

namespace gpuproof {
GPUPROOF_FIELDS(report::ClusterJson, GPUPROOF_FIELD(kind), visit_fields(self.cluster, visit))
}

namespace gpuproof::report {
namespace {

std::string number_text(std::optional<double> value) {
  return value ? fmt::format("{}", *value) : "";
}

/// What the findings say of each node, by its rank.
std::map<int, Strings> stories_by_rank(const Cluster& cluster) {
  std::map<int, Strings> stories;
  for (const NetworkFinding& it : cluster.findings) {
    for (const int rank : it.ranks)
      stories[rank].push_back(fmt::format("{} ({})", it.finding.summary, it.finding.id));
  }
  return stories;
}

class GaugeText {
 public:
  explicit GaugeText(bool simulated) : simulated_(simulated) {}

  std::string text;

  void begin(const char* name, const char* help) {
    name_ = fmt::format("gpuproof_network_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
  }

  /// Each of `labels` ends in a comma.
  void add(const std::string& labels, std::optional<double> value) {
    if (value)
      text += fmt::format("{}{{{}simulated=\"{}\"}} {}\n", name_, labels, simulated_, *value);
  }

 private:
  bool simulated_;
  std::string name_;
};

std::string labels_of_node(const NetworkNode& node) {
  return fmt::format(R"(host="{}",rank="{}",)", escape_label(node.host), node.rank);
}

void add_rail_gauge(const Cluster& cluster, GaugeText& out,
                    std::optional<double> (*value_of)(const NetworkRail&)) {
  for (const NetworkNode& node : cluster.nodes) {
    for (int number = 0; const NetworkRail& rail : node.rails) {
      out.add(fmt::format(R"({}rail="{}",nic="{}",)", labels_of_node(node), number++,
                          escape_label(join(rail.nics, "+"))),
              value_of(rail));
    }
  }
}

}  // namespace

std::string to_json(const Cluster& cluster) {
  return codec::write(ClusterJson{.cluster = cluster}, 2) + '\n';
}

std::string to_csv(const Cluster& cluster) {
  std::string text = "kind,host,gpu,nics,id,status,value,expected,unit,detail,simulated\n";
  const auto add = [&](const Strings& fields) {
    for (const std::string& field : fields) text += escape_csv(field) + ',';
    text += fmt::format("{}\n", cluster.simulated);
  };
  add({"verdict", "", "", "", "", name_of(cluster.verdict), "", "", "", summarise(cluster)});
  for (const NetworkNode& node : cluster.nodes) {
    add({"node", node.host, "", "", "", name_of(node.verdict), "", "", "",
         name_of(node.attendance)});
    for (const NetworkRail& rail : node.rails) {
      add({"rail", node.host, rail.gpu, join(rail.nics, " "), "network.rail", name_of(rail.state),
           number_text(rail.bandwidth), number_text(rail.expected_bandwidth), "GB/s",
           rail.transport.value_or("")});
    }
  }
  for (const NetworkFinding& it : cluster.findings) {
    add({"finding", join(it.hosts, " "), "", join(it.nics, " "), it.finding.id,
         name_of(it.finding.severity), "", "", "", it.finding.summary});
  }
  for (const Metric& it : cluster.collectives.value_or(Collectives{}).metrics) {
    add({"metric", "", "", "", it.id, "", number_text(it.value), "", it.unit,
         it.workload.value_or("")});
  }
  return text;
}

/// A CI system shows a skip as green, so what is unproven is an error.
std::string to_junit(const Cluster& cluster) {
  const char* suite = cluster.simulated ? "SIMULATED network" : "network";
  std::string cases;
  std::map<Verdict, int> counts;
  const auto add = [&](const std::string& name, Verdict verdict, const std::string& message) {
    ++counts[verdict];
    cases += fmt::format(R"(    <testcase classname="{}" name="{}" time="0.000">)", suite,
                         escape_markup(name));
    cases +=
        verdict == Verdict::pass
            ? fmt::format("<system-out>{}</system-out>", escape_markup(message))
            : fmt::format(R"(<{0} message="{1}">{1}</{0}>)",
                          verdict == Verdict::fail ? "failure" : "error", escape_markup(message));
    cases += "</testcase>\n";
  };
  add("verdict", cluster.verdict, summarise(cluster));
  std::map<int, Strings> stories = stories_by_rank(cluster);
  const Strings labels = node_labels(cluster);
  for (std::size_t at = 0; at < labels.size(); ++at) {
    const NetworkNode& node = cluster.nodes[at];
    add(labels[at], node.verdict,
        stories.contains(node.rank) ? join(stories[node.rank], "; ") : name_of(node.verdict));
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="gpuproof">
  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="0">
{}  </testsuite>
</testsuites>
)",
                     suite, labels.size() + 1, counts[Verdict::fail], counts[Verdict::unproven],
                     cases);
}

std::string to_prometheus(const Cluster& cluster) {
  GaugeText out(cluster.simulated);
  out.begin("passed", "1 if the cluster's verdict was pass.");
  out.add("", cluster.verdict == Verdict::pass ? 1 : 0);
  out.begin("start_time_seconds", "When the run began.");
  out.add("", static_cast<double>(parse_timestamp(cluster.started_at).value_or(0)));
  out.begin("node_passed", "1 if the node was proved.");
  for (const NetworkNode& node : cluster.nodes)
    out.add(labels_of_node(node), node.verdict == Verdict::pass ? 1 : 0);
  out.begin("rail_passed", "1 if the rail was proved, 0 if it is to blame; absent if neither.");
  add_rail_gauge(cluster, out, [](const NetworkRail& rail) -> std::optional<double> {
    if (rail.state == RailState::unproven) return std::nullopt;
    return rail.state < RailState::unproven ? 1 : 0;
  });
  out.begin("rail_bandwidth", "The bus bandwidth with another node, in GB/s.");
  add_rail_gauge(cluster, out, [](const NetworkRail& rail) { return rail.bandwidth; });
  out.begin("rail_expected_bandwidth", "The rail's share of its port or PCIe link, in GB/s.");
  add_rail_gauge(cluster, out, [](const NetworkRail& rail) { return rail.expected_bandwidth; });
  out.begin("collective", "A result of all the good nodes together, in the unit of its label.");
  for (const Metric& it : cluster.collectives.value_or(Collectives{}).metrics) {
    out.add(fmt::format(R"(metric="{}",unit="{}",)", escape_label(it.id), escape_label(it.unit)),
            it.value);
  }
  out.begin("findings", "How many findings have the id.");
  std::map<std::string, double> counts;
  for (const NetworkFinding& it : cluster.findings) {
    ++counts[fmt::format(R"(id="{}",severity="{}",)", escape_label(it.finding.id),
                         name_of(it.finding.severity))];
  }
  for (const auto& [labels, count] : counts) out.add(labels, count);
  return out.text;
}

}  // namespace gpuproof::report
