// The findings of a run of `network`, and what they mean for each node.
#pragma once

#include <algorithm>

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

using Rails = std::vector<const RailLedger*>;

template <class Test>
Rails rails_where(const std::vector<RailLedger>& node, const Test& test) {
  Rails found;
  for (const RailLedger& rail : node) {
    if (test(rail)) found.push_back(&rail);
  }
  return found;
}

template <class Test>
Rails all_rails_where(const Ledger& ledger, const Test& test) {
  Rails found;
  for (const std::vector<RailLedger>& node : ledger.rails)
    std::ranges::copy(rails_where(node, test), std::back_inserter(found));
  return found;
}

Strings nics_of_rails(const Rails& rails);
std::vector<int> ranks_of(const Rails& rails);
/// "mlx5_1 (GPU 1) of node5", for rails of one node.
std::string name_rails(const ClusterFindings& findings, const Rails& rails);
/// The same, a line for each node.
Strings list_rails(const ClusterFindings& findings, const Rails& rails);

bool is_on_sockets(const RailLedger& rail);
void add_transport_findings(ClusterFindings& findings);
/// Findings about ports and transports must be there already, since they explain a rail's trouble.
void add_rail_findings(ClusterFindings& findings);
/// The results of all the good nodes together, if they have any.
std::optional<Collectives> judge_groups(ClusterFindings& findings);

}  // namespace gpuproof::verdict
