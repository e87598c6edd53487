// The rails that are to blame, and the faults that no rail explains.
#include <algorithm>

#include "record/metric.h"
#include "util/collections.h"
#include "verdict/network/findings.h"

namespace gpuproof::verdict {
namespace {

std::string describe_encounter(const ClusterFindings& findings, const RailLedger& rail,
                               const Encounter& it) {
  const std::string who =
      fmt::format("{} {} with {}{}, round {}", findings.name(rail.rank), rail.facts->gpu,
                  findings.name(it.partner), it.own->alone ? ", alone" : "", it.own->round);
  if (it.bandwidth > 0) {
    return fmt::format("{}: {} GB/s, where its peers reach {}", who, format_value(it.bandwidth),
                       format_value(rail.peer_bandwidth));
  }
  const TrialOutcome wanted =
      it.showing == Showing::wrong_data ? TrialOutcome::wrong_data : TrialOutcome::failed;
  const bool is_here = it.own->outcome == wanted || it.other->outcome != wanted;
  return fmt::format("{}: {}{}", who, is_here ? "" : "at the partner, ",
                     (is_here ? it.own : it.other)->detail);
}

Strings describe_proof(const ClusterFindings& findings, const Rails& rails) {
  Strings lines;
  for (const RailLedger* rail : rails) {
    for (const Encounter* it : rail->proof)
      lines.push_back(describe_encounter(findings, *rail, *it));
  }
  return first_lines(lines);
}

struct Blame {
  RailState state;
  const char* id;
  const char* summary;
  const char* fix;
};

constexpr Blame kBlames[] = {
    {RailState::corrupts, "rail-corrupts", "data is corrupted on its way through {}",
     "Drain the node. Run `gpuproof stress` there: if the GPU passes, replace the NIC."},
    {RailState::fails, "rail-fails", "NCCL fails or stalls on {}, with two good partners",
     "Drain the node. Run `gpuproof doctor` there, and look at the NIC's cable, its address and "
     "any firewall."},
    {RailState::slow, "rail-slow", "traffic is slow through {}, even alone with two good partners",
     "Reseat or replace that NIC's cable, and read the error counters of its switch port. If it "
     "stays slow, reseat or replace the NIC."},
    {RailState::slow_under_load, "rail-slow-under-load",
     "traffic is slow through {} while the node's other NICs are busy",
     "Look at what they share: a PCIe switch's uplink, ACS, or the uplinks of the leaf switch."}};

/// The error about this node that makes it slow or keeps it from its partners, if there is one.
Finding* known_cause(ClusterFindings& findings, int rank) {
  for (NetworkFinding& it : findings.all) {
    if (it.ranks == std::vector{rank} && it.finding.verdict == Verdict::fail &&
        (it.finding.id == "nic-port-down" || it.finding.id == "nccl-uses-sockets"))
      return &it.finding;
  }
  return nullptr;
}

void add_blame(ClusterFindings& findings, const Blame& blame, const Rails& rails) {
  const int rank = rails[0]->rank;
  const Strings proof = describe_proof(findings, rails);
  Finding* cause = blame.state != RailState::corrupts ? known_cause(findings, rank) : nullptr;
  if (cause != nullptr) {
    for (const std::string& line : proof) cause->evidence.push_back("as a result, " + line);
    return;
  }
  const bool fails = rails[0]->is_blamed();
  findings.add({.id = blame.id,
                .severity = fails ? Severity::error : Severity::warning,
                .summary = fmt::format(fmt::runtime(blame.summary), name_rails(findings, rails)),
                .evidence = proof,
                .fix = blame.fix,
                .verdict = fails ? std::optional(Verdict::fail) : std::nullopt},
               {rank}, fails ? Verdict::fail : Verdict::pass, nics_of_rails(rails));
}

/// Faults of one sort, wherever they were.
struct Faults {
  Rails rails{};
  Strings lines{};

  void report(ClusterFindings& findings, Finding finding, Verdict theirs) const {
    constexpr std::size_t kMostNamed = 2;
    if (rails.empty()) return;
    const std::vector<int> ranks = ranks_of(rails);
    finding.summary =
        fmt::format(fmt::runtime(finding.summary),
                    ranks.size() > kMostNamed ? findings.names(ranks)
                                              : join_as_prose(list_rails(findings, rails)));
    finding.evidence = first_lines(lines);
    findings.add(finding, ranks, theirs, nics_of_rails(rails));
  }
};

void add_path_faults(ClusterFindings& findings) {
  std::map<std::pair<Showing, bool>, Faults> sorts;
  for (const PathFault& fault : findings.ledger.path_faults) {
    const Showing showing = fault.worst->showing;
    Faults& sort = sorts[{showing, fault.persists || showing == Showing::wrong_data}];
    for (const RailLedger* end : {fault.a, fault.b}) {
      if (std::ranges::count(sort.rails, end) == 0) sort.rails.push_back(end);
    }
    sort.lines.push_back(describe_encounter(findings, *fault.a, *fault.worst));
  }
  const std::string fix = "Look at the switches and cables on the route between them.";
  sorts[{Showing::wrong_data, true}].report(
      findings,
      {"path-corrupts",
       Severity::error,
       "data was corrupted between {}, and no node alone does it",
       {},
       fix + " Run `gpuproof stress` on those nodes too.",
       Verdict::fail},
      Verdict::unproven);
  sorts[{Showing::failed, true}].report(
      findings,
      {"path-fails",
       Severity::error,
       "NCCL fails between {}, though each works with other nodes",
       {},
       fix,
       Verdict::fail},
      Verdict::pass);
  sorts[{Showing::slow, true}].report(
      findings,
      {"path-slow",
       Severity::warning,
       "traffic is slow between {}, though each is fast with other nodes",
       {},
       fix},
      Verdict::pass);
  sorts[{Showing::failed, false}].report(findings,
                                         {"path-failed-once",
                                          Severity::warning,
                                          "NCCL failed once between {}",
                                          {},
                                          "Run it again, and look for links that flap."},
                                         Verdict::pass);
  sorts[{Showing::slow, false}].report(
      findings,
      {"path-congested",
       Severity::info,
       "traffic between {} was slow only at times",
       {},
       "Other jobs or the other pairs may have shared an uplink with them."},
      Verdict::pass);
}

/// Rails that are neither proved nor blamed.
void add_open_rails(ClusterFindings& findings) {
  const Ledger& ledger = findings.ledger;
  std::map<Showing, Faults> sorts;
  for (const RailLedger* rail : all_rails_where(ledger, [&](const RailLedger& it) {
         return it.state == RailState::unproven && !it.is_proved && !it.facts->obstacle &&
                !it.is_excused;
       })) {
    const Encounter* worst = nullptr;
    for (const Encounter& it : rail->encounters) {
      const bool is_excused = it.showing != Showing::wrong_data && !ledger.is_present(it.partner);
      const bool counts = it.is_fault() && !is_excused && !ledger.partner_of(it).is_blamed();
      if ((counts || it.showing == Showing::unable) && (!worst || it.showing >= worst->showing))
        worst = &it;
    }
    const Showing showing = worst != nullptr ? worst->showing : Showing::nothing;
    const bool is_known =
        !ledger.is_present(rail->rank) || findings.verdicts[rail->rank] == Verdict::fail;
    if (is_known && showing != Showing::wrong_data) continue;
    Faults& sort = sorts[std::max(showing, Showing::unable)];
    sort.rails.push_back(rail);
    if (worst != nullptr) sort.lines.push_back(describe_encounter(findings, *rail, *worst));
  }
  const std::string fix = "To tell which end it is, run it with two more nodes that work.";
  const bool is_cut_short = ledger.evidence.is_cut_short;
  sorts[Showing::wrong_data].report(findings,
                                    {"data-corrupted",
                                     Severity::error,
                                     "data was corrupted, at one end or another, on {}",
                                     {},
                                     fix,
                                     Verdict::fail},
                                    Verdict::unproven);
  sorts[Showing::failed].report(
      findings,
      {"nodes-cannot-connect",
       is_cut_short ? Severity::warning : Severity::error,
       "NCCL fails or stalls, at one end or another, on {}",
       {},
       "See that one task runs on each node, that NCCL_SOCKET_IFNAME names an interface over which "
       "they reach each other, and that no firewall is between them. " +
           fix,
       is_cut_short ? Verdict::unproven : Verdict::fail},
      Verdict::unproven);
  sorts[Showing::slow].report(findings,
                              {"slow-rail-not-located",
                               Severity::warning,
                               "traffic is slow, at one end or another, through {}",
                               {},
                               fix,
                               Verdict::unproven},
                              Verdict::unproven);
  if (ledger.rails.size() == 1 || is_cut_short) return;
  sorts[Showing::unable].report(findings,
                                {"rail-untested",
                                 Severity::warning,
                                 "no transfer with a good partner tested {}",
                                 {},
                                 "Mend what else is wrong, and run it again.",
                                 Verdict::unproven},
                                Verdict::unproven);
}

void add_busy_rails(ClusterFindings& findings) {
  const Rails rails = all_rails_where(findings.ledger, [](auto& it) { return it.is_excused; });
  Faults{rails, describe_proof(findings, rails)}.report(
      findings,
      {"rail-slow-while-busy",
       Severity::warning,
       "traffic is slow through {}, where other processes were using the GPU",
       {},
       "Run it again when the node is idle.",
       Verdict::unproven},
      Verdict::unproven);
}

void add_slow_fabric(ClusterFindings& findings) {
  std::map<int, Rails> by_number;
  for (const RailLedger* rail : all_rails_where(findings.ledger, [](const RailLedger& it) {
         return it.state == RailState::good && !is_on_sockets(it);
       }))
    by_number[rail->number].push_back(rail);
  Strings lines;
  Rails slow;
  for (auto& [number, rails] : by_number) {
    const std::size_t proved = rails.size();
    std::erase_if(rails, [](const RailLedger* rail) { return !rail->is_low; });
    if (2 * rails.size() < proved) continue;
    std::vector<double> reached;
    std::vector<double> expected;
    for (const RailLedger* rail : rails) {
      reached.push_back(rail->best()->bandwidth);
      if (rail->facts->expected) expected.push_back(*rail->facts->expected);
      slow.push_back(rail);
    }
    lines.push_back(fmt::format(
        "rail {} reaches {} GB/s on {}{}", number, format_value(median(reached)),
        counted(rails.size(), "node"),
        expected.empty() ? ""
                         : fmt::format(", of an expected {}", format_value(median(expected)))));
  }
  if (slow.empty()) return;
  findings.add({.id = "fabric-slow",
                .severity = Severity::warning,
                .summary = fmt::format("{} slow between all the nodes alike",
                                       lines.size() == by_number.size() ? "every rail is"
                                       : lines.size() == 1              ? "one rail is"
                                                                        : "some rails are"),
                .evidence = lines,
                .fix = "Look at what they share: NCCL's settings, ACS and the IOMMU, GPUDirect, "
                       "the switches' uplinks, and other traffic on the fabric."},
               {}, Verdict::pass, nics_of_rails(slow));
}

}  // namespace

void add_rail_findings(ClusterFindings& findings) {
  for (const Blame& blame : kBlames) {
    for (const std::vector<RailLedger>& node : findings.ledger.rails) {
      const Rails rails = rails_where(node, [&](auto& it) { return it.state == blame.state; });
      if (!rails.empty()) add_blame(findings, blame, rails);
    }
  }
  add_path_faults(findings);
  add_open_rails(findings);
  add_busy_rails(findings);
  add_slow_fabric(findings);
}

}  // namespace gpuproof::verdict
