#include "verdict/network/findings.h"

namespace gpuproof::verdict {

ClusterFindings::ClusterFindings(const Ledger& of)
    : ledger(of), verdicts(of.rails.size(), Verdict::pass) {
  std::map<std::string, int> namesakes;
  for (const ClusterNode& node : ledger.evidence.nodes) ++namesakes[node.name];
  for (const ClusterNode& node : ledger.evidence.nodes) {
    names_.push_back(namesakes[node.name] > 1 ? fmt::format("{} rank {}", node.name, names_.size())
                                              : node.name);
  }
}

Finding& ClusterFindings::add(Finding finding, const std::vector<int>& ranks, Verdict theirs,
                              Strings nics) {
  if (ledger.evidence.strict && finding.severity == Severity::warning && !finding.verdict) {
    finding.verdict = Verdict::fail;
    if (ranks.size() == 1) theirs = Verdict::fail;
  }
  Strings hosts;
  for (const int rank : ranks) {
    verdicts[rank] = std::max(verdicts[rank], theirs);
    hosts.push_back(ledger.evidence.nodes[rank].name);
  }
  return all.emplace_back(NetworkFinding{std::move(finding), ranks, hosts, std::move(nics)})
      .finding;
}

std::string ClusterFindings::names(const std::vector<int>& ranks) const {
  constexpr std::size_t kMostNamed = 6;
  const std::size_t named = ranks.size() > kMostNamed ? kMostNamed - 2 : ranks.size();
  Strings parts;
  for (std::size_t at = 0; at < named; ++at) parts.push_back(name(ranks[at]));
  if (named < ranks.size()) parts.push_back(fmt::format("{} more", ranks.size() - named));
  return join_as_prose(parts);
}

Strings first_lines(Strings lines) {
  constexpr std::size_t kMostLines = 8;
  if (lines.size() <= kMostLines) return lines;
  const std::size_t more = lines.size() - (kMostLines - 1);
  lines.resize(kMostLines - 1);
  lines.push_back(fmt::format("and {} more like these", more));
  return lines;
}

Strings nics_of_rails(const Rails& rails) {
  Strings nics;
  for (const RailLedger* rail : rails) {
    for (const std::string& nic : rail->nics()) add_once(nics, nic);
  }
  return nics;
}

std::vector<int> ranks_of(const Rails& rails) {
  std::set<int> ranks;
  for (const RailLedger* rail : rails) ranks.insert(rail->rank);
  return {ranks.begin(), ranks.end()};
}

std::string name_rails(const ClusterFindings& findings, const Rails& rails) {
  Strings gpus;
  for (const RailLedger* rail : rails) gpus.push_back(replace_all(rail->facts->gpu, "GPU ", ""));
  const std::string which = (gpus.size() > 1 ? "GPUs " : "GPU ") + join_as_prose(gpus);
  const Strings nics = nics_of_rails(rails);
  return fmt::format("{} of {}",
                     nics.empty() ? which : fmt::format("{} ({})", join_as_prose(nics), which),
                     findings.name(rails[0]->rank));
}

Strings list_rails(const ClusterFindings& findings, const Rails& rails) {
  std::map<int, Rails> by_rank;
  for (const RailLedger* rail : rails) by_rank[rail->rank].push_back(rail);
  Strings lines;
  for (const auto& [rank, own] : by_rank) lines.push_back(name_rails(findings, own));
  return first_lines(lines);
}

}  // namespace gpuproof::verdict
