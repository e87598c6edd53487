// All the good nodes together. That uses what pairs of rails do not, such as the links within a
// node, so if it fails, the nodes do the same two at a time until the one at fault is found.
#include <algorithm>

#include "record/metric.h"
#include "verdict/network/findings.h"

namespace gpuproof::verdict {
namespace {

std::size_t count_outcome(const GroupRun& run, TrialOutcome outcome) {
  return static_cast<std::size_t>(std::ranges::count_if(
      run.results, [&](const auto& it) { return it.second.outcome == outcome; }));
}

bool has_passed(const GroupRun& run) {
  return count_outcome(run, TrialOutcome::measured) == run.ranks.size();
}

bool has_wrong_data(const GroupRun& run) {
  return count_outcome(run, TrialOutcome::wrong_data) > 0;
}

/// A node that was lost in it explains any error.
bool has_failed(const GroupRun& run) {
  return has_wrong_data(run) || (run.results.size() == run.ranks.size() && !has_passed(run));
}

class GroupLedger {
 public:
  explicit GroupLedger(const ClusterEvidence& evidence) {
    for (const GroupRun& run : evidence.groups) {
      if (run.is_whole) wholes.push_back(&run);
      if (has_passed(run)) passed.insert(run.ranks.begin(), run.ranks.end());
    }
    std::map<int, std::vector<const GroupRun*>> against;
    for (const GroupRun& run : evidence.groups) {
      for (std::size_t end = 0; end < 2 && !run.is_whole; ++end) {
        const int rank = run.ranks[end];
        const int partner = run.ranks[1 - end];
        met[rank].insert(partner);
        if (has_failed(run) && passed.contains(partner) && !passed.contains(rank))
          against[rank].push_back(&run);
      }
    }
    std::erase_if(against, [](const auto& it) { return it.second.size() < 2; });
    blamed = against;
  }

  std::vector<const GroupRun*> wholes;
  std::set<int> passed;
  std::map<int, std::set<int>> met;
  std::map<int, std::vector<const GroupRun*>> blamed;  ///< each with its proof
};

/// Of the NCCL that most of them have.
std::vector<int> good_nodes(const ClusterEvidence& evidence, const GroupLedger& groups) {
  const Ledger ledger(evidence);
  const auto is_good = [](const RailLedger& it) { return it.state <= RailState::slow_under_load; };
  std::map<std::optional<std::string>, std::vector<int>> by_version;
  for (const std::vector<RailLedger>& node : ledger.rails) {
    if (node.empty() || !std::ranges::all_of(node, is_good)) continue;
    const int rank = node[0].rank;
    if (ledger.is_present(rank) && !groups.blamed.contains(rank))
      by_version[evidence.nodes[rank].facts->nccl_version].push_back(rank);
  }
  std::vector<int> most;
  for (const auto& [version, ranks] : by_version) {
    if (ranks.size() > most.size()) most = ranks;
  }
  return most;
}

/// Each node that has not passed meets one that has, or else another like itself.
std::vector<GroupRun> plan_search(const std::vector<int>& ranks, GroupLedger& groups) {
  constexpr std::size_t kMostBlind = 2;
  constexpr std::size_t kMostMet = 4;
  std::vector<GroupRun> runs;
  std::set<int> free(ranks.begin(), ranks.end());
  for (const bool is_blind : {false, true}) {
    const std::size_t most = is_blind ? kMostBlind : kMostMet;
    for (const int rank : ranks) {
      const std::set<int>& met = groups.met[rank];
      if (!free.contains(rank) || groups.passed.contains(rank) || met.size() >= most) continue;
      const auto partner = std::ranges::find_if(free, [&](int other) {
        return other != rank && !met.contains(other) &&
               (groups.passed.contains(other) || (is_blind && groups.met[other].size() < most));
      });
      if (partner == free.end()) continue;
      runs.push_back({{std::min(rank, *partner), std::max(rank, *partner)}, false});
      free.erase(partner);
      free.erase(rank);
    }
  }
  return runs;
}

/// A node that has an error of its own comes before those that only waited for it.
Strings describe_errors(const ClusterFindings& findings, const std::vector<const GroupRun*>& runs) {
  Strings lines;
  for (const bool own : {true, false}) {
    for (const GroupRun* run : runs) {
      for (const auto& [rank, result] : run->results) {
        if (result.is_own_error != own || result.outcome == TrialOutcome::measured) continue;
        lines.push_back(fmt::format("among {}, {} says: {}", findings.names(run->ranks),
                                    findings.name(rank), result.detail));
      }
    }
  }
  return first_lines(lines);
}

void add_group_blame(int rank, const std::vector<const GroupRun*>& proof,
                     ClusterFindings& findings) {
  const bool is_unable = std::ranges::all_of(proof, [&](const GroupRun* run) {
    return !has_wrong_data(*run) && run->results.at(rank).outcome == TrialOutcome::unable;
  });
  const bool corrupts = std::ranges::any_of(proof, [](auto* run) { return has_wrong_data(*run); });
  const Verdict verdict = is_unable ? Verdict::unproven : Verdict::fail;
  findings.add(
      {"node-fails-collectives", is_unable ? Severity::warning : Severity::error,
       fmt::format("collectives on all the GPUs of {} {}, though each of its rails passes",
                   findings.name(rank),
                   is_unable  ? "cannot be run"
                   : corrupts ? "give wrong data"
                              : "fail or stall"),
       describe_errors(findings, proof),
       "Run `gpuproof verify` there, which tests the links between its own GPUs.", verdict},
      {rank}, verdict);
}

/// A ring has every rail to use, so it should not be far slower than the slowest of them alone.
void add_slow_group(const GroupRun& run, ClusterFindings& findings) {
  constexpr double kLeastOfOneRail = 0.5;
  const Metric* metric =
      find_by_id(run.results.begin()->second.collectives.metrics, "network.all_reduce");
  std::vector<double> rails;
  for (const int rank : run.ranks) {
    for (const RailLedger& rail : findings.ledger.rails[rank]) {
      if (rail.best() == nullptr || rail.best()->own->rdma != true) return;
      rails.push_back(rail.best()->bandwidth);
    }
  }
  const double slowest = std::ranges::min(rails);
  if (metric == nullptr || metric->value >= kLeastOfOneRail * slowest) return;
  findings.add({"collective-slow",
                Severity::warning,
                "all the good nodes together are far slower than any two of them",
                {fmt::format("all-reduce reaches {} GB/s, and the slowest single rail {}",
                             format_value(metric->value), format_value(slowest))},
                "Look at the uplinks between the switches, and run `gpuproof bench` for the links "
                "within each node."},
               {}, Verdict::pass);
}

}  // namespace

std::vector<GroupRun> plan_groups(const ClusterEvidence& evidence) {
  constexpr std::size_t kMostWholes = 4;
  GroupLedger groups(evidence);
  const std::vector<int> ranks = good_nodes(evidence, groups);
  if (ranks.size() < 2 || groups.wholes.size() == kMostWholes) return {};
  if (groups.wholes.empty()) return {{ranks}};
  const GroupRun& last = *groups.wholes.back();
  if (has_passed(last)) return {};
  if (!has_failed(last)) return {{ranks}};
  if (last.ranks.size() > 2) {
    if (std::vector<GroupRun> search = plan_search(ranks, groups); !search.empty()) return search;
  }
  const auto tries = std::ranges::count(groups.wholes, ranks, &GroupRun::ranks);
  if (tries == 0 || (tries == 1 && !has_wrong_data(last))) return {{ranks}};
  return {};
}

std::optional<Collectives> judge_groups(ClusterFindings& findings) {
  const ClusterEvidence& evidence = findings.ledger.evidence;
  const GroupLedger groups(evidence);
  if (groups.wholes.empty()) return std::nullopt;
  for (const auto& [rank, proof] : groups.blamed) add_group_blame(rank, proof, findings);
  std::vector<const GroupRun*> unexplained;
  for (const GroupRun& run : evidence.groups) {
    const auto is_blamed = [&](int rank) { return groups.blamed.contains(rank); };
    if (has_failed(run) && std::ranges::none_of(run.ranks, is_blamed)) unexplained.push_back(&run);
  }
  const GroupRun& last = *groups.wholes.back();
  const std::string who = counted(last.ranks.size(), "node") + " whose rails pass";
  const auto add = [&](const char* id, const std::string& summary, Verdict verdict) {
    findings.add({id, verdict == Verdict::fail ? Severity::error : Severity::warning, summary,
                  describe_errors(findings, unexplained),
                  "Run `gpuproof verify` on the nodes, which tests the links between their own "
                  "GPUs, and then this on each half of them.",
                  verdict},
                 last.ranks, Verdict::unproven);
  };
  if (std::ranges::any_of(unexplained, [](auto* run) { return has_wrong_data(*run); })) {
    add("collective-corrupts", "data was corrupted among " + who, Verdict::fail);
  } else if (has_passed(last)) {
    if (!unexplained.empty()) {
      findings.add(
          {"collective-failed-once", Severity::warning,
           fmt::format("the collectives of {} did not work at the first try", who),
           describe_errors(findings, unexplained), "Run it again, and look for links that flap."},
          {}, Verdict::pass);
    }
    add_slow_group(last, findings);
    return last.results.begin()->second.collectives;
  } else if (std::ranges::count(unexplained, &last) == 0 || evidence.is_cut_short ||
             count_outcome(last, TrialOutcome::unable) > 0) {
    add("collective-untested", fmt::format("the collectives of {} were not completed", who),
        Verdict::unproven);
  } else {
    add("collective-fails", "NCCL fails or stalls among " + who, Verdict::fail);
  }
  return std::nullopt;
}

}  // namespace gpuproof::verdict
