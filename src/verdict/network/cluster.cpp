// The verdict on a cluster: who came, what each host says of itself, and the collectives.
#include <algorithm>

#include "doctor/rules/nic_peers.h"
#include "record/fix.h"
#include "record/queries.h"
#include "util/collections.h"
#include "verdict/network/findings.h"
#include "verdict/verdict.h"

namespace gpuproof::verdict {
namespace {

std::vector<int> ranks_that_are(Attendance attendance, const ClusterEvidence& evidence) {
  std::vector<int> ranks;
  for (int rank = 0; const ClusterNode& node : evidence.nodes) {
    if (node.attendance == attendance) ranks.push_back(rank);
    ++rank;
  }
  return ranks;
}

void add_attendance(ClusterFindings& findings) {
  const ClusterEvidence& evidence = findings.ledger.evidence;
  const auto add = [&](const std::vector<int>& ranks, const char* id, const char* summary,
                       Verdict verdict, const std::string& fix) {
    if (ranks.empty()) return;
    findings.add({id,
                  verdict == Verdict::fail ? Severity::error : Severity::warning,
                  fmt::format(fmt::runtime(summary), findings.names(ranks)),
                  {},
                  fix,
                  verdict},
                 ranks, verdict);
  };
  const std::vector<int> absent = ranks_that_are(Attendance::absent, evidence);
  const std::vector<int> late = ranks_that_are(Attendance::late, evidence);
  if (absent.size() > 1 && absent.size() + 1 == evidence.nodes.size() && late.empty()) {
    add(absent, "no-other-node", "no other node arrived: {} were not heard from", Verdict::unproven,
        "Give every node the same --out, on a file system that they all share, and the same size.");
  } else {
    add(absent, "node-absent", "no word ever came from {}", Verdict::fail,
        "Look in the launcher's output for why gpuproof did not start there, and see that the "
        "shared directory is mounted. If nodes are only slow to start, raise --timeout.");
  }
  add(ranks_that_are(Attendance::lost, evidence), "node-lost", "the run lost {}, which fell silent",
      Verdict::fail,
      "See whether it crashed, froze, or lost the shared directory, and read its kernel log.");
  add(late, "node-late", "the others had begun without {}", Verdict::unproven,
      "Find out why it was slow to start, or raise --timeout.");
  if (!evidence.is_cut_short) {
    add(ranks_that_are(Attendance::stopped, evidence), "node-stopped",
        "a signal or a deadline stopped gpuproof on {}", Verdict::unproven, "Run it again.");
  }
  if (evidence.nodes.size() > 1) return;
  findings.add({"one-node",
                Severity::info,
                "with one node, nothing between machines was tested",
                {},
                Fix("Start one task on each of two or more nodes:")
                    .run("srun --nodes=4 --ntasks-per-node=1 gpuproof network --out /shared/run"),
                Verdict::unproven},
               {0}, Verdict::unproven);
}

/// GPUs that took no part. Nodes with the same story share a finding.
void add_obstacles(ClusterFindings& findings) {
  std::map<std::pair<Verdict, std::string>, std::vector<int>> stories;
  for (int rank = 0; const ClusterNode& node : findings.ledger.evidence.nodes) {
    Grouped<std::pair<Verdict, std::string>, Strings> gpus;
    for (const RailLedger& rail : findings.ledger.rails[rank]) {
      if (const std::optional<Check>& check = rail.facts->obstacle) {
        const Verdict verdict = std::max(verdict_of(*check, false), Verdict::unproven);
        gpus[{verdict, check->detail}].push_back(rail.facts->gpu);
      }
    }
    for (const auto& [story, labels] : gpus)
      stories[{story.first, join_as_prose(labels) + ": " + story.second}].push_back(rank);
    if (node.facts && node.facts->rails.empty())
      stories[{Verdict::unproven, "no GPU is accessible"}].push_back(rank);
    ++rank;
  }
  for (const auto& [story, ranks] : stories) {
    const auto& [verdict, line] = story;
    findings.add({"node-not-ready",
                  verdict == Verdict::fail ? Severity::error : Severity::warning,
                  fmt::format("NCCL could not be started on {}", findings.names(ranks)),
                  {line},
                  Fix("Give the job the node's GPUs, and --env a place that has NCCL. To find any "
                      "other cause, run there:")
                      .run("gpuproof doctor"),
                  verdict},
                 ranks, verdict);
  }
}

void add_comparisons(ClusterFindings& findings) {
  std::vector<doctor::NodeNics> nodes;
  std::vector<int> ranks;
  std::map<std::string, std::vector<int>> by_version;
  for (int rank = 0; const ClusterNode& node : findings.ledger.evidence.nodes) {
    if (node.facts) {
      nodes.push_back(doctor::nics_of(node.facts->host, node.facts->nccl_version));
      nodes.back().host = findings.name(rank);
      ranks.push_back(rank);
      if (node.facts->nccl_version) by_version[*node.facts->nccl_version].push_back(rank);
    }
    ++rank;
  }
  for (const doctor::NodeFinding& it : doctor::compare_ports(nodes))
    findings.add(it.finding, {ranks[it.node]}, it.finding.verdict.value_or(Verdict::pass),
                 it.ports);
  // Where most agree, the others are the odd ones.
  std::vector<int> odd;
  bool most_agree = false;
  for (const auto& [version, users] : by_version) {
    const bool is_usual = 2 * users.size() > nodes.size();
    most_agree |= is_usual;
    if (!is_usual) odd.insert(odd.end(), users.begin(), users.end());
  }
  std::ranges::sort(odd);
  for (Finding finding : doctor::compare_versions(nodes)) {
    if (!finding.verdict) {
      findings.add(finding, {}, Verdict::pass);
      continue;
    }
    if (most_agree)
      finding.summary += fmt::format(", and the odd one is on {}", findings.names(odd));
    findings.add(finding, odd, most_agree ? Verdict::fail : Verdict::unproven);
  }
}

/// What each host's own rules found, such as counters that rose.
void add_host_findings(ClusterFindings& findings) {
  const ClusterEvidence& evidence = findings.ledger.evidence;
  std::map<std::pair<std::string, std::string>, std::pair<Finding, std::vector<int>>> alike;
  for (int rank = 0; const ClusterNode& node : evidence.nodes) {
    for (const Finding& finding : node.findings.value_or(std::vector<Finding>{})) {
      if (finding.severity == Severity::info && !finding.verdict && evidence.nodes.size() > 1)
        continue;
      alike.try_emplace({finding.id, finding.summary}, finding, std::vector<int>{})
          .first->second.second.push_back(rank);
    }
    // Its counters were not read again.
    if (!node.findings)
      findings.verdicts[rank] = std::max(findings.verdicts[rank], Verdict::unproven);
    ++rank;
  }
  for (auto& [key, found] : alike) {
    auto& [finding, ranks] = found;
    finding.devices.reset();
    finding.summary = fmt::format("on {}, {}", findings.names(ranks), finding.summary);
    findings.add(finding, ranks, finding.verdict.value_or(Verdict::pass));
  }
}

NetworkRail summary_of(const RailLedger& rail) {
  NetworkRail summary{.gpu = rail.facts->gpu,
                      .nics = rail.nics(),
                      .state = rail.state,
                      .expected_bandwidth = rail.facts->expected};
  if (const Encounter* best = rail.best()) {
    summary.bandwidth = best->bandwidth;
    summary.peer_bandwidth = rail.peer_bandwidth;
    summary.latency_us = best->own->latency_us;
    summary.transport = best->own->transport;
    summary.rdma = best->own->rdma;
    summary.gpudirect = best->own->gpudirect;
  }
  return summary;
}

}  // namespace

Cluster judge_cluster(const ClusterEvidence& evidence) {
  const Ledger ledger(evidence);
  ClusterFindings findings(ledger);
  Cluster cluster{.size = static_cast<int>(evidence.nodes.size()), .rounds = evidence.rounds};
  add_attendance(findings);
  if (ranks_that_are(Attendance::late, evidence).empty()) {
    add_comparisons(findings);
    add_host_findings(findings);
    add_obstacles(findings);
    add_transport_findings(findings);
    add_rail_findings(findings);
    cluster.collectives = judge_groups(findings);
  }
  if (evidence.is_cut_short) {
    findings.add({"run-stopped",
                  Severity::warning,
                  "the run was stopped before its end",
                  {},
                  "Run it again.",
                  Verdict::unproven},
                 {}, Verdict::unproven);
  }

  cluster.verdict = Verdict::pass;
  for (int rank = 0; const ClusterNode& node : evidence.nodes) {
    NetworkNode& summary = cluster.nodes.emplace_back(
        NetworkNode{rank, node.name, findings.verdicts[rank], node.attendance});
    bool is_proved = !ledger.rails[rank].empty() && node.attendance == Attendance::present;
    for (const RailLedger& rail : ledger.rails[rank++]) {
      summary.rails.push_back(summary_of(rail));
      is_proved &= rail.state <= RailState::slow_under_load;
    }
    if (!is_proved) summary.verdict = std::max(summary.verdict, Verdict::unproven);
    cluster.verdict = std::max(cluster.verdict, summary.verdict);
    cluster.simulated |= node.facts && node.facts->simulated;
  }
  cluster.findings = std::move(findings.all);
  std::ranges::stable_sort(cluster.findings, {}, [](auto& it) { return it.finding.severity; });
  for (const NetworkFinding& it : cluster.findings)
    cluster.verdict = std::max(cluster.verdict, it.finding.verdict.value_or(Verdict::pass));
  return cluster;
}

void add_network_findings(Record& record) {
  const NetworkRun& run = *record.network;
  const auto own = std::ranges::find(run.cluster.nodes, run.rank, &NetworkNode::rank);
  const Verdict verdict = own != run.cluster.nodes.end() ? own->verdict : Verdict::unproven;
  std::vector<Finding> findings;
  for (const NetworkFinding& it : run.cluster.findings) {
    if (!it.ranks.empty() && std::ranges::count(it.ranks, run.rank) == 0) continue;
    const auto is_same = [&](const Finding& local) { return local.id == it.finding.id; };
    const auto local = std::ranges::find_if(record.findings, is_same);
    if (local != record.findings.end() && local->severity <= it.finding.severity) continue;
    std::erase_if(record.findings, is_same);
    // What fails the cluster need not be this node's fault.
    Finding& finding = findings.emplace_back(it.finding);
    if (finding.verdict) finding.verdict = std::min(*finding.verdict, verdict);
    if (verdict != Verdict::fail) finding.severity = std::max(finding.severity, Severity::warning);
  }
  record.findings.insert(record.findings.end(), findings.begin(), findings.end());
  std::ranges::stable_sort(record.findings, {}, &Finding::severity);
  decide_verdicts(record);
  record.verdict = std::max(record.verdict, verdict);
}

Cluster part_of(const Cluster& cluster, int rank) {
  const auto belongs = [&](int other) {
    const Attendance attendance = cluster.nodes[other].attendance;
    return other == rank || attendance != Attendance::present;
  };
  Cluster part = cluster;
  for (NetworkNode& node : part.nodes) {
    if (!belongs(node.rank)) node.rails.clear();
  }
  std::erase_if(part.findings, [&](const NetworkFinding& it) {
    return !it.ranks.empty() && std::ranges::none_of(it.ranks, belongs);
  });
  return part;
}

}  // namespace gpuproof::verdict
