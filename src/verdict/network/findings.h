// The findings of a run of `network`, and what they mean for each node.
#pragma once

#include "verdict/network/ledger.h"

namespace gpuproof::verdict {

class ClusterFindings {
 public:
  explicit ClusterFindings(const Ledger& of);

  const Ledger& ledger;
  std::vector<NetworkFinding> all;
  std::vector<Verdict> verdicts;  ///< by rank

  /// Those nodes get no better than `theirs`. The result is good until the next is added.
  Finding& add(Finding finding, const std::vector<int>& ranks, Verdict theirs, Strings nics = {});

  /// With its rank, if another has the same host name.
  const std::string& name(int rank) const { return names_[rank]; }
  /// The first few, and how many more.
  std::string names(const std::vector<int>& ranks) const;

 private:
  Strings names_;
};

/// Keeps the first lines, and says how many more there were.
Strings first_lines(Strings lines);

/// The path that NCCL took, the rails that are to blame, and the faults that no rail explains.
/// Findings about a node's ports must be there already, since they explain its slowness.
void add_rail_findings(ClusterFindings& findings);

}  // namespace gpuproof::verdict
