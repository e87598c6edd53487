// All that the nodes of a run of `network` have reported. A rail's number is its GPU's position.
#pragma once

#include <array>

#include "record/record.h"

namespace gpuproof::verdict {

struct RailFacts {
  std::string gpu{};  ///< "GPU 3"
  std::string model{};
  Strings nics{};  ///< that NCCL should pick
  std::optional<double> expected{};
  std::optional<Check> obstacle{};  ///< why it cannot take part
  bool is_busy = false;             ///< others were at work on the GPU
};

struct NodeFacts {
  Host host{};
  std::optional<std::string> nccl_version{};
  std::uint64_t largest_bytes = 0;
  bool simulated = false;
  std::vector<RailFacts> rails{};
};

struct ClusterNode {
  std::string name{};
  Attendance attendance = Attendance::present;
  std::optional<NodeFacts> facts{};
  std::optional<std::vector<Finding>> findings{};  ///< of the host alone, at the end
};

struct RailPair {
  int a = 0;
  int b = 0;
};

/// Rails that work at the same time, each pair in a communicator of its own.
struct Turn {
  bool alone = false;  ///< they share one NIC, and the node's others are idle
  std::vector<RailPair> rails{};
};

struct Pairing {
  int a = 0;  ///< the lower rank
  int b = 0;
  std::vector<Turn> turns{};
};

/// Both ends of one all-reduce between two rails.
struct Transfer {
  std::array<int, 2> ranks{};
  std::array<RailTrial, 2> ends{};
  std::size_t width = 0;  ///< how many rails had that turn
};

/// One node's part in the collectives of all the good ones.
struct GroupResult {
  TrialOutcome outcome = TrialOutcome::abandoned;
  std::string detail{};
  bool is_own_error = false;  ///< not only a peer that left, or no answer
  Collectives collectives{};
};

struct GroupRun {
  std::vector<int> ranks{};
  bool is_whole = true;  ///< and not two of them, in search of the one that makes the whole fail
  std::map<int, GroupResult> results{};
};

struct ClusterEvidence {
  std::vector<ClusterNode> nodes{};  ///< by rank
  int rounds = 0;
  std::vector<Transfer> transfers{};  ///< in the order of time
  std::vector<GroupRun> groups{};
  bool strict = false;
  bool is_cut_short = false;
};

/// Joins what the two nodes of a pairing report. What only one of them reports is left out.
void add_transfers(const Pairing& pairing, const std::vector<RailTrial>& of_a,
                   const std::vector<RailTrial>& of_b, ClusterEvidence& evidence);

/// Who should meet in the next round. Nobody, once no further pair could tell anything.
std::vector<Pairing> plan_round(const ClusterEvidence& evidence);

/// Who should now run collectives on all their GPUs, as yet with no results. Nobody once that is
/// done.
std::vector<GroupRun> plan_groups(const ClusterEvidence& evidence);

/// The nodes, the findings and the verdict.
Cluster judge_cluster(const ClusterEvidence& evidence);

/// What belongs in that rank's record: every node's verdict, and the rails and findings of its own
/// and of those that may have saved no record.
Cluster part_of(const Cluster& cluster, int rank);

/// Adds to a node's record, which has been judged by itself, what the cluster found about it.
void add_network_findings(Record& record);

}  // namespace gpuproof::verdict
