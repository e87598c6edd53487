#include "analysis/fleet_network.h"

#include <algorithm>
#include <map>
#include <set>

namespace gpuproof::analysis {
namespace {

/// Each machine as its latest record that looked has it.
void compare_machines_ports(const std::vector<Digest>& digests,
                            const std::vector<MachineRecords>& machines, Fleet& fleet) {
  std::vector<doctor::NodeNics> nodes;
  std::vector<MachineState*> states;
  for (std::size_t at = 0; at < machines.size(); ++at) {
    const auto latest = std::ranges::find_if(
        machines[at], [&](std::size_t record) { return digests[record].network != nullptr; });
    if (latest == machines[at].end()) continue;
    nodes.push_back(digests[*latest].network->nics);
    states.push_back(&fleet.machines[at]);
  }
  for (const doctor::NodeFinding& found : doctor::compare_ports(nodes)) {
    MachineState& machine = *states[found.node];
    add_finding(fleet.findings, found.finding, machine.host);
    machine.verdict = std::max(machine.verdict, found.finding.verdict.value_or(Verdict::pass));
  }
}

struct Absence {
  const Digest* witness = nullptr;  ///< the latest record that tells of it
  bool was_lost = false;
};

std::map<std::string, Absence> find_absences(const std::vector<Digest>& digests,
                                             const std::vector<MachineRecords>& machines) {
  std::map<std::string, Absence> absences;
  for (const MachineRecords& records : machines) {
    bool is_latest = true;
    for (const std::size_t at : records) {
      const Digest& digest = digests[at];
      if (!digest.is_network() || !digest.network) continue;
      for (const NetworkDigest::Absentee& node : digest.network->absentees) {
        // No record can answer for a mere rank, so a later run of the others does.
        if (!node.is_named && !is_latest) continue;
        Absence& known = absences[node.host];
        if (known.witness == nullptr || known.witness->identity.time < digest.identity.time)
          known = {&digest, node.was_lost};
      }
      is_latest = false;
    }
  }
  return absences;
}

Finding absence_finding(const Absence& absence) {
  return {.id = absence.was_lost ? "node-lost" : "node-absent",
          .severity = Severity::error,
          .summary = fmt::format("it {} the `network` run of {}, and has been in none since",
                                 absence.was_lost ? "fell silent in" : "never joined",
                                 absence.witness->started_at),
          .fix = "Read the launcher's log for that node, and run `gpuproof network` with it again.",
          .verdict = Verdict::fail};
}

/// Such a node has no record of the run. Its older ones, and those of other commands, may pass.
void add_absences(const std::vector<Digest>& digests, const std::vector<MachineRecords>& machines,
                  Fleet& fleet) {
  const std::map<std::string, Absence> absences = find_absences(digests, machines);
  if (absences.empty()) return;
  // A launcher may know a node by its short name, or by a name of its own, which is then its label.
  std::map<std::string, std::set<std::size_t>> by_name;
  for (std::size_t at = 0; at < machines.size(); ++at) {
    for (const std::size_t record : machines[at]) {
      const std::string host = lower_case(digests[record].identity.host);
      for (const std::string& name :
           {host, split(host, '.').front(), lower_case(digests[record].label.value_or(host))})
        by_name[name].insert(at);
    }
  }
  for (const auto& [host, absence] : absences) {
    const std::set<std::size_t>& named = by_name[lower_case(host)];
    const auto answers = [&, witness = absence.witness](std::size_t record) {
      const Digest& digest = digests[record];
      return digest.is_network() &&
             (digest.identity.time > witness->identity.time ||
              (digest.network && digest.network->run_id == witness->network->run_id));
    };
    if (std::ranges::any_of(
            named, [&](std::size_t at) { return std::ranges::any_of(machines[at], answers); }))
      continue;
    // Of several machines with one name, none can be blamed.
    if (named.size() != 1) {
      add_once(fleet.missing_hosts, host);
      continue;
    }
    MachineState& machine = fleet.machines[*named.begin()];
    add_finding(fleet.findings, absence_finding(absence), machine.host);
    machine.verdict = Verdict::fail;
  }
}

}  // namespace

std::shared_ptr<const NetworkDigest> digest_of_network(const Record& record) {
  if (!record.host.network) return nullptr;
  NetworkDigest digest{doctor::nics_of(record.host, std::nullopt)};
  if (record.network) {
    digest.run_id = record.network->cluster.run_id;
    for (const NetworkNode& node : record.network->cluster.nodes) {
      const bool was_lost = node.attendance == Attendance::lost;
      if (node.rank == record.network->rank || (!was_lost && node.attendance != Attendance::absent))
        continue;
      digest.absentees.push_back(
          {node.host, node.host != fmt::format("rank {}", node.rank), was_lost});
    }
  }
  return std::make_shared<const NetworkDigest>(std::move(digest));
}

void judge_networks(const std::vector<Digest>& digests, const std::vector<MachineRecords>& machines,
                    Fleet& fleet) {
  compare_machines_ports(digests, machines, fleet);
  add_absences(digests, machines, fleet);
}

}  // namespace gpuproof::analysis
