// What the transfers so far show of each rail. A transfer that went well proves both of its ends;
// one that went badly counts against an end only once the other has been proved.
#pragma once

#include <set>

#include "verdict/network/evidence.h"

namespace gpuproof::verdict {

/// The last three are faults, in rising order.
enum class Showing {
  nothing,  ///< the partner was unable, or had gone
  unable,
  limited,  ///< by a partner of a slower kind, or by a route between rails that may not exist
  fast,
  slow,
  failed,
  wrong_data,
};

/// A transfer as one of its ends sees it.
struct Encounter {
  int partner = 0;
  int partner_rail = 0;
  const RailTrial* own = nullptr;
  const RailTrial* other = nullptr;
  bool is_full_load = false;
  Showing showing = Showing::nothing;
  double bandwidth = 0;  ///< zero if it was not measured

  bool is_fault() const { return showing >= Showing::slow; }
};

struct RailLedger {
  int rank = 0;
  int number = 0;
  const RailFacts* facts = nullptr;
  std::vector<Encounter> encounters{};

  double peer_bandwidth = 0;
  double least_bandwidth = 0;  ///< under which it is slow
  bool was_fast = false;       ///< if only alone
  bool is_proved = false;      ///< fast beside the node's other rails
  bool is_low = false;         ///< against what is expected, or its number is slow on every node
  bool is_excused = false;     ///< slow, while others used its GPU
  RailState state = RailState::unproven;
  std::vector<const Encounter*> proof{};  ///< of a fault of its own

  bool is_blamed() const { return state >= RailState::slow; }
  /// Whether it can be given more work.
  bool is_usable() const;
  /// Its best beside the node's other rails, or null.
  const Encounter* best() const;
  /// As NCCL's log names them, or else as the PCI tree suggests.
  const Strings& nics() const;
  std::set<int> partners() const;
};

/// A fault between two rails, each of which is proved with another partner.
struct PathFault {
  const RailLedger* a = nullptr;
  const RailLedger* b = nullptr;
  const Encounter* worst = nullptr;
  bool was_retried = false;
  bool persists = false;
};

/// The evidence must outlive it.
class Ledger {
 public:
  explicit Ledger(const ClusterEvidence& of);
  Ledger(const Ledger&) = delete;

  const ClusterEvidence& evidence;
  std::vector<std::vector<RailLedger>> rails;  ///< by rank and number
  Strings kinds;                               ///< by rank; the same for nodes that are built alike
  std::vector<PathFault> path_faults;

  const RailLedger& partner_of(const Encounter& it) const {
    return rails[it.partner][it.partner_rail];
  }
  bool is_present(int rank) const { return evidence.nodes[rank].attendance == Attendance::present; }

 private:
  void set_references();
  void read_speeds();
  void decide(RailLedger& rail) const;
  void find_path_faults(const RailLedger& rail);
};

/// The RDMA ports through which the node's GPUs should be reached.
bool has_rdma_ports(const NodeFacts& facts);

}  // namespace gpuproof::verdict
