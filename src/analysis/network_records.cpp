#include "analysis/network_records.h"

#include <algorithm>

namespace gpuproof::analysis {

void ClusterAssembler::add(const Record& record) {
  has_others_ |= !record.network;
  if (!record.network) return;
  const Cluster& part = record.network->cluster;
  const auto own = std::ranges::find(part.nodes, record.network->rank, &NetworkNode::rank);
  has_others_ |= own == part.nodes.end();
  if (has_others_) return;
  add_once(hosts_, own->host);
  const bool is_whole = own->attendance == Attendance::present;
  const auto [at, is_new] = runs_.try_emplace(part.run_id);
  Run& run = at->second;
  if (is_new || (is_whole && !run.is_whole)) {
    run = {part, is_whole};
    return;
  }
  if (!is_whole) return;
  const auto node = std::ranges::find(run.cluster.nodes, own->rank, &NetworkNode::rank);
  if (node != run.cluster.nodes.end()) *node = *own;
  for (const NetworkFinding& it : part.findings) {
    const auto is_same = [&](const NetworkFinding& known) {
      return known.finding.id == it.finding.id && known.ranks == it.ranks &&
             known.finding.summary == it.finding.summary;
    };
    if (std::ranges::none_of(run.cluster.findings, is_same)) run.cluster.findings.push_back(it);
  }
}

std::optional<Cluster> ClusterAssembler::latest() const {
  if (has_others_ || runs_.empty()) return std::nullopt;
  Cluster cluster = std::ranges::max_element(runs_, {}, [](const auto& it) {
                      return it.second.cluster.started_at;
                    })->second.cluster;
  for (const std::string& host : hosts_) {
    if (std::ranges::count(cluster.nodes, host, &NetworkNode::host) == 0) return std::nullopt;
  }
  std::ranges::stable_sort(cluster.findings, {}, [](const NetworkFinding& it) {
    return std::pair(it.finding.severity, it.ranks);
  });
  return cluster;
}

}  // namespace gpuproof::analysis
