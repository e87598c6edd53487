#include "verdict/network/ledger.h"

#include <algorithm>

#include "record/rails.h"

namespace gpuproof::verdict {
namespace {

// Healthy RDMA rails lie within a few percent of each other. TCP streams share a link unevenly.
constexpr double kLeastOfPeers = 0.8;
constexpr double kLeastOfPeersOnSockets = 0.5;
// NCCL's maintainers expect 92 to 96% of the line rate.
constexpr double kLeastOfExpected = 0.7;
constexpr std::size_t kWitnesses = 2;

/// Every bad rail slows a good one too, so the median would be a slow one too soon.
double upper_quartile(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() * 3 / 4];
}

std::string kind_of(const ClusterNode& node) {
  if (!node.facts || node.facts->rails.empty()) return "";
  std::set<std::string> models;
  if (node.facts->host.network) {
    for (const RdmaPort* port : gpu_ports(*node.facts->host.network))
      models.insert(port->model.value_or(""));
  }
  return fmt::format("{} x {} {}", node.facts->rails.size(), node.facts->rails.front().model,
                     join({models.begin(), models.end()}, " "));
}

/// `fast` stands for any speed, until the references are known.
Showing showing_of(const RailTrial& own, const RailTrial& other) {
  const auto either = [&](TrialOutcome it) { return own.outcome == it || other.outcome == it; };
  if (either(TrialOutcome::wrong_data)) return Showing::wrong_data;
  if (own.outcome == TrialOutcome::unable) return Showing::unable;
  if (either(TrialOutcome::unable)) return Showing::nothing;
  // A rank on RDMA cannot speak to one on sockets, which says nothing of the first.
  if (own.rdma == true && other.rdma == false && either(TrialOutcome::failed))
    return Showing::nothing;
  if (either(TrialOutcome::failed)) return Showing::failed;
  const bool has_speed = own.bandwidth > 0.0 && other.bandwidth > 0.0;
  return either(TrialOutcome::abandoned) || !has_speed ? Showing::nothing : Showing::fast;
}

/// Rails that should be as fast as each other.
struct PeerRails {
  std::vector<RailLedger*> rails{};

  /// GPUs that share a NIC are faster while some of them rest, so full loads count first.
  std::vector<double> bests() const {
    std::vector<double> full;
    std::vector<double> any;
    for (const RailLedger* rail : rails) {
      double best = 0;
      for (const Encounter& it : rail->encounters) {
        if (it.is_full_load) best = std::max(best, it.bandwidth);
      }
      if (best > 0) full.push_back(best);
      if (const Encounter* loaded = rail->best()) any.push_back(loaded->bandwidth);
    }
    return full.empty() ? any : full;
  }

  void set_reference(double least_share) const {
    const double reference = upper_quartile(bests());
    for (RailLedger* rail : rails) {
      rail->peer_bandwidth = reference;
      rail->least_bandwidth = least_share * reference;
    }
  }
};

void set_references_of(const PeerRails& peers) {
  constexpr std::size_t kEverywhere = 3;
  const bool uses_rdma = std::ranges::any_of(peers.rails, [](const RailLedger* rail) {
    return rail->best() != nullptr && rail->best()->own->rdma != false;
  });
  const double least_share = uses_rdma ? kLeastOfPeers : kLeastOfPeersOnSockets;
  peers.set_reference(least_share);
  // One number that is slow on every node points at its switches.
  std::map<int, PeerRails> by_number;
  for (RailLedger* rail : peers.rails) by_number[rail->number].rails.push_back(rail);
  for (const auto& [number, same] : by_number) {
    const std::vector<double> bests = same.bests();
    if (bests.size() < kEverywhere || std::ranges::max(bests) >= same.rails[0]->least_bandwidth)
      continue;
    same.set_reference(least_share);
    for (RailLedger* rail : same.rails) rail->is_low = true;
  }
}

std::size_t count_partners(const std::vector<const Encounter*>& encounters) {
  std::set<int> partners;
  for (const Encounter* it : encounters) partners.insert(it->partner);
  return partners.size();
}

RailState state_for(const std::vector<const Encounter*>& proof) {
  const Showing worst = (*std::ranges::max_element(proof, {}, &Encounter::showing))->showing;
  return worst == Showing::wrong_data ? RailState::corrupts
         : worst == Showing::failed   ? RailState::fails
                                      : RailState::slow;
}

bool fails_only_with(const RailLedger& rail, int rank) {
  return std::ranges::all_of(rail.encounters, [&](const Encounter& it) {
    return it.showing < Showing::failed || it.partner == rank;
  });
}

}  // namespace

bool RailLedger::is_usable() const {
  constexpr int kMostTries = 2;
  return !facts->obstacle && !is_blamed() && !is_excused &&
         std::ranges::count(encounters, Showing::unable, &Encounter::showing) < kMostTries;
}

const Encounter* RailLedger::best() const {
  const Encounter* found = nullptr;
  for (const Encounter& it : encounters) {
    if (!it.own->alone && it.bandwidth > (found != nullptr ? found->bandwidth : 0)) found = &it;
  }
  return found;
}

const Strings& RailLedger::nics() const {
  if (const Encounter* it = best(); it != nullptr && !it->own->nics.empty()) return it->own->nics;
  return facts->nics;
}

std::set<int> RailLedger::partners() const {
  std::set<int> ranks;
  for (const Encounter& it : encounters) ranks.insert(it.partner);
  return ranks;
}

Ledger::Ledger(const ClusterEvidence& of) : evidence(of), rails(of.nodes.size()) {
  for (std::size_t rank = 0; rank < rails.size(); ++rank) {
    const ClusterNode& node = evidence.nodes[rank];
    kinds.push_back(kind_of(node));
    if (!node.facts) continue;
    for (const RailFacts& rail : node.facts->rails)
      rails[rank].push_back({static_cast<int>(rank), static_cast<int>(rails[rank].size()), &rail});
  }
  for (const Transfer& transfer : evidence.transfers) {
    for (const std::size_t end : {0U, 1U}) {
      const RailTrial& own = transfer.ends.at(end);
      const RailTrial& other = transfer.ends.at(1 - end);
      std::vector<RailLedger>& node = rails[transfer.ranks.at(end)];
      const Showing showing = showing_of(own, other);
      node[own.rail].encounters.push_back(
          {transfer.ranks.at(1 - end), other.rail, &own, &other,
           !own.alone && transfer.width == node.size(), showing,
           showing == Showing::fast ? *std::min(own.bandwidth, other.bandwidth) : 0});
    }
  }
  set_references();
  read_speeds();
  for (std::vector<RailLedger>& node : rails) {
    for (RailLedger& rail : node) decide(rail);
  }
  for (const std::vector<RailLedger>& node : rails) {
    for (const RailLedger& rail : node) find_path_faults(rail);
  }
  for (const PathFault& fault : path_faults) {
    if (fault.worst->showing != Showing::wrong_data) continue;
    for (const RailLedger* end : {fault.a, fault.b})
      rails[end->rank][end->number].state = RailState::unproven;
  }
}

/// A rail's peers follow from what its kind of node has in that place, and not from its own port,
/// which may have come up at half the rate.
void Ledger::set_references() {
  std::map<std::pair<std::string, int>, PeerRails> places;
  for (std::vector<RailLedger>& node : rails) {
    for (RailLedger& rail : node) places[{kinds[rail.rank], rail.number}].rails.push_back(&rail);
  }
  std::map<std::string, PeerRails> groups;
  for (const auto& [place, same] : places) {
    std::vector<double> expected;
    for (const RailLedger* rail : same.rails) expected.push_back(rail->facts->expected.value_or(0));
    const double usual = upper_quartile(expected);
    std::vector<RailLedger*>& group =
        groups[usual > 0 ? fmt::format("{} at {:.2f}", same.rails[0]->facts->model, usual)
                         : place.first]
            .rails;
    group.insert(group.end(), same.rails.begin(), same.rails.end());
  }
  for (const auto& [name, peers] : groups) set_references_of(peers);
}

void Ledger::read_speeds() {
  bool rails_are_joined = false;
  const auto read = [&](RailLedger& rail, Encounter& it) {
    if (it.showing != Showing::fast) return;
    if (it.bandwidth < rail.least_bandwidth) {
      it.showing = it.bandwidth < partner_of(it).least_bandwidth ? Showing::slow : Showing::limited;
      return;
    }
    rail.was_fast = true;
    rail.is_proved |= !it.own->alone;
    rails_are_joined |= it.partner_rail != rail.number;
  };
  for (std::vector<RailLedger>& node : rails) {
    for (RailLedger& rail : node) {
      for (Encounter& it : rail.encounters) read(rail, it);
      const Encounter* best = rail.best();
      if (best == nullptr) continue;
      const auto expected = std::min(rail.facts->expected, partner_of(*best).facts->expected);
      rail.is_low |= best->bandwidth < kLeastOfExpected * expected.value_or(0);
    }
  }
  if (rails_are_joined) return;
  // Some fabrics have no route, or a slow one, from one rail's switches to another's.
  for (std::vector<RailLedger>& node : rails) {
    for (RailLedger& rail : node) {
      for (Encounter& it : rail.encounters) {
        if (it.partner_rail != rail.number && it.is_fault() && it.showing != Showing::wrong_data)
          it.showing = Showing::limited;
      }
    }
  }
}

void Ledger::decide(RailLedger& rail) const {
  std::vector<const Encounter*> lasting;
  std::vector<const Encounter*> under_load;
  for (const Encounter& it : rail.encounters) {
    const RailLedger& partner = partner_of(it);
    if (!it.is_fault() || !partner.is_proved) continue;
    if (it.showing != Showing::slow) {
      // A fault that comes and goes needs partners that have had no other.
      if (!rail.is_proved || fails_only_with(partner, rail.rank)) lasting.push_back(&it);
    } else if (!it.own->alone) {
      under_load.push_back(&it);
    } else if (!rail.was_fast) {
      lasting.push_back(&it);
    }
  }
  if (count_partners(lasting) >= kWitnesses) {
    rail.is_excused = rail.facts->is_busy && state_for(lasting) == RailState::slow;
    if (!rail.is_excused) rail.state = state_for(lasting);
    rail.proof = lasting;
  } else if (rail.is_proved) {
    rail.state = RailState::good;
  } else if (rail.was_fast && count_partners(under_load) >= kWitnesses) {
    rail.state = RailState::slow_under_load;
    rail.proof = under_load;
  }
}

void Ledger::find_path_faults(const RailLedger& rail) {
  if (rail.state > RailState::slow_under_load) return;
  std::map<std::pair<int, int>, PathFault> faults;
  for (const Encounter& it : rail.encounters) {
    const RailLedger& partner = partner_of(it);
    if (it.partner < rail.rank || partner.state > RailState::slow_under_load) continue;
    const bool is_explained = it.showing == Showing::slow && !(rail.is_proved && partner.is_proved);
    const bool is_fault = it.is_fault() && !is_explained;
    if (!is_fault && !faults.contains({it.partner, it.partner_rail})) continue;
    PathFault& fault =
        faults.try_emplace({it.partner, it.partner_rail}, PathFault{&rail, &partner, &it})
            .first->second;
    fault.was_retried |= it.own->round > fault.worst->own->round;
    fault.persists = fault.was_retried && is_fault;
    if (is_fault && it.showing > fault.worst->showing) fault.worst = &it;
  }
  for (const auto& [partner, fault] : faults) path_faults.push_back(fault);
}

bool has_rdma_ports(const NodeFacts& facts) {
  return facts.host.network &&
         std::ranges::any_of(gpu_ports(*facts.host.network),
                             [](const RdmaPort* port) { return port->state == PortState::active; });
}

void add_transfers(const Pairing& pairing, const std::vector<RailTrial>& of_a,
                   const std::vector<RailTrial>& of_b, ClusterEvidence& evidence) {
  for (int number = 0; const Turn& turn : pairing.turns) {
    const auto find = [&](const std::vector<RailTrial>& trials, int rail) {
      return std::ranges::find_if(
          trials, [&](const RailTrial& it) { return it.turn == number && it.rail == rail; });
    };
    for (const RailPair& pair : turn.rails) {
      const auto a = find(of_a, pair.a);
      const auto b = find(of_b, pair.b);
      if (a != of_a.end() && b != of_b.end())
        evidence.transfers.push_back({{pairing.a, pairing.b}, {*a, *b}, turn.rails.size()});
    }
    ++number;
  }
}

}  // namespace gpuproof::verdict
