// The path that NCCL really took, against the one that the ports allow.
#include <algorithm>

#include "record/fix.h"
#include "record/rails.h"
#include "verdict/network/findings.h"

namespace gpuproof::verdict {
namespace {

/// Whether every transfer that the rail completed was of that sort, and there was one.
template <class Test>
bool always(const RailLedger& rail, const Test& test) {
  return rail.best() != nullptr && std::ranges::all_of(rail.encounters, [&](const Encounter& it) {
           return it.bandwidth == 0 || test(*it.own);
         });
}

Finding sockets_finding(const ClusterFindings& findings, const std::vector<int>& ranks,
                        bool is_odd) {
  Strings settings;
  const auto& network = findings.ledger.evidence.nodes[ranks[0]].facts->host.network;
  for (const char* name : {"NCCL_IB_DISABLE", "NCCL_IB_HCA", "NCCL_NET", "NCCL_NET_PLUGIN"}) {
    if (!network || !network->nccl_settings.contains(name)) continue;
    settings.push_back(fmt::format("{} has {}={}", findings.name(ranks[0]), name,
                                   network->nccl_settings.at(name)));
  }
  return {.id = "nccl-uses-sockets",
          .severity = is_odd ? Severity::error : Severity::warning,
          .summary = fmt::format("NCCL fell back to TCP sockets on {}, {}", findings.names(ranks),
                                 is_odd ? "while its partners use RDMA" : "despite RDMA ports"),
          .evidence = settings,
          .fix = Fix("Look at NCCL_IB_DISABLE, NCCL_IB_HCA and NCCL_NET there, and see that the "
                     "job has rdma-core (for EFA, aws-ofi-nccl) and /dev/infiniband:")
                     .run("ibv_devinfo"),
          .verdict = is_odd ? std::optional(Verdict::fail) : std::nullopt};
}

/// Each rank picks its network by itself, so its own log is evidence against it.
void add_sockets(ClusterFindings& findings) {
  const Ledger& ledger = findings.ledger;
  std::vector<int> rest;
  for (const std::vector<RailLedger>& node : ledger.rails) {
    const Rails rails = rails_where(node, is_on_sockets);
    if (rails.empty()) continue;
    const int rank = rails[0]->rank;
    Strings unused;
    bool is_odd = false;
    for (const RailLedger* rail : rails) {
      for (const std::string& nic : rail->facts->nics) add_once(unused, nic);
      for (const Encounter& it : rail->encounters) is_odd |= it.other->rdma == true;
    }
    if (is_odd) {
      findings.add(sockets_finding(findings, {rank}, true), {rank}, Verdict::fail, unused);
    } else if (has_rdma_ports(*ledger.evidence.nodes[rank].facts)) {
      rest.push_back(rank);
    }
  }
  if (!rest.empty()) findings.add(sockets_finding(findings, rest, false), rest, Verdict::pass);
}

void add_unused_paths(ClusterFindings& findings) {
  const Ledger& ledger = findings.ledger;
  const Rails staged = all_rails_where(ledger, [](const RailLedger& rail) {
    return always(rail, [](auto& it) { return it.rdma == true && it.gpudirect == false; });
  });
  if (!staged.empty()) {
    findings.add({.id = "gpudirect-not-used",
                  .severity = Severity::warning,
                  .summary = fmt::format("NCCL copies through host memory on {}, without GPUDirect",
                                         findings.names(ranks_of(staged))),
                  .evidence = list_rails(findings, staged),
                  .fix = Fix("Look at NCCL_NET_GDR_LEVEL there, and use NVIDIA's open kernel "
                             "modules, which have DMA-BUF, or load this one:")
                             .run("sudo modprobe nvidia-peermem")},
                 ranks_of(staged), Verdict::pass, nics_of_rails(staged));
  }
  const Rails inside = all_rails_where(ledger, [](const RailLedger& rail) {
    return always(rail, [](const RailTrial& it) { return it.nics.empty(); });
  });
  if (inside.empty()) return;
  findings.add({.id = "nic-not-used",
                .severity = Severity::warning,
                .summary = fmt::format("NCCL's log shows no NIC that carried the data of {}",
                                       findings.names(ranks_of(inside))),
                .evidence = list_rails(findings, inside),
                .fix = "Start one task on each node. Between nodes that NVLink joins, set "
                       "NCCL_MNNVL_ENABLE=0 to test their NICs.",
                .verdict = Verdict::unproven},
               ranks_of(inside), Verdict::unproven);
}

/// The active ports that NCCL's log names in no transfer, each with whether a rail should have used
/// it.
std::vector<std::pair<std::string, bool>> idle_ports(const std::vector<RailLedger>& node,
                                                     const HostNetwork& network) {
  Strings used;
  Strings meant;
  bool used_rdma = false;
  for (const RailLedger& rail : node) {
    for (const Encounter& it : rail.encounters) {
      for (const std::string& nic : it.own->nics) add_once(used, nic);
      used_rdma |= it.own->rdma == true && !it.own->nics.empty();
    }
    // What became of any other rail has a finding of its own.
    Strings& nics = rail.state == RailState::good ? meant : used;
    for (const std::string& nic : rail.facts->nics) add_once(nics, nic);
  }
  std::vector<std::pair<std::string, bool>> idle;
  for (const RdmaPort& port : network.ports) {
    const std::string name = port_name(port);
    if (used_rdma && port.state == PortState::active && !contains(used, name))
      idle.emplace_back(name, contains(meant, name));
  }
  return idle;
}

void add_idle_ports(ClusterFindings& findings, bool were_meant) {
  std::vector<int> ranks;
  Strings lines;
  Strings nics;
  for (const std::vector<RailLedger>& node : findings.ledger.rails) {
    if (node.empty()) continue;
    const auto& network = findings.ledger.evidence.nodes[node[0].rank].facts->host.network;
    Strings own;
    for (const auto& [name, was_meant] : idle_ports(node, network.value_or(HostNetwork{}))) {
      if (was_meant != were_meant) continue;
      own.push_back(name);
      add_once(nics, name);
    }
    if (own.empty()) continue;
    ranks.push_back(node[0].rank);
    lines.push_back(fmt::format("{} of {}", join_as_prose(own), findings.name(node[0].rank)));
  }
  if (ranks.empty()) return;
  findings.add(
      {.id = "nic-untested",
       .severity = were_meant ? Severity::warning : Severity::info,
       .summary = fmt::format(
           "no transfer tested {}",
           ranks.size() == 1 ? lines[0] : "some active ports of " + findings.names(ranks)),
       .evidence = ranks.size() == 1 ? Strings{} : first_lines(lines),
       .fix = were_meant ? "NCCL chose other NICs. Run it again with only these in NCCL_IB_HCA."
                         : "NCCL_IB_HCA leaves them out, or no GPU of this job is nearest to them. "
                           "To test them, run it again with only these in NCCL_IB_HCA."},
      ranks, Verdict::pass, nics);
}

}  // namespace

bool is_on_sockets(const RailLedger& rail) {
  const auto ever = [&](bool rdma) {
    return std::ranges::any_of(rail.encounters, [&](auto& it) { return it.own->rdma == rdma; });
  };
  return ever(false) && !ever(true);
}

void add_transport_findings(ClusterFindings& findings) {
  add_sockets(findings);
  add_unused_paths(findings);
  for (const bool were_meant : {true, false}) add_idle_ports(findings, were_meant);
}

}  // namespace gpuproof::verdict
