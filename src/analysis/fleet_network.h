// What a fleet learns of its machines' NICs, and of the nodes that `network` waited for in vain.
#pragma once

#include <memory>

#include "analysis/fleet.h"
#include "analysis/standing.h"
#include "doctor/rules/nic_peers.h"

namespace gpuproof::analysis {

struct NetworkDigest {
  struct Absentee {
    std::string host{};
    bool is_named = false;  ///< and not just known by its rank
    bool was_lost = false;
  };

  doctor::NodeNics nics{};
  std::string run_id{};
  std::vector<Absentee> absentees{};
};

/// Null for a record with no facts about NICs.
std::shared_ptr<const NetworkDigest> digest_of_network(const Record& record);

/// Adds findings and missing hosts, and fails machines. `machines` are in the fleet's order.
void judge_networks(const std::vector<Digest>& digests, const std::vector<MachineRecords>& machines,
                    Fleet& fleet);

}  // namespace gpuproof::analysis
