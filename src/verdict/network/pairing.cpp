// Who meets whom next: neighbours at first, and then each suspect with nodes that are proved.
#include <algorithm>
#include <numeric>

#include "verdict/network/ledger.h"

namespace gpuproof::verdict {
namespace {

constexpr int kMostRounds = 12;
/// Where no partner is known to be good, so many are tried before the fabric is taken to be at
/// fault.
constexpr std::size_t kBlindPartners = 3;
constexpr std::size_t kMostPartners = 6;

bool was_slow(const RailLedger& rail) {
  return std::ranges::count(rail.encounters, Showing::slow, &Encounter::showing) > 0;
}

/// Whether meeting that node again could tell nothing new.
bool is_done_with(const RailLedger& rail, int partner) {
  constexpr int kMostTries = 2;
  int tries = 0;
  for (const Encounter& it : rail.encounters) {
    if (it.partner != partner) continue;
    const bool is_open = it.showing <= Showing::unable || it.showing == Showing::slow;
    if (!is_open || it.own->alone || ++tries == kMostTries) return true;
  }
  return false;
}

bool share_a_nic(const RailLedger& one, const RailLedger& other) {
  return one.nics() == other.nics() ||
         std::ranges::any_of(one.nics(), [&](auto& nic) { return contains(other.nics(), nic); });
}

class Planner {
 public:
  explicit Planner(const ClusterEvidence& evidence) : ledger_(evidence), nodes_(size()) {
    for (int rank = 0; rank < size(); ++rank) {
      for (const RailLedger& rail : ledger_.rails[rank]) take_stock(rail);
    }
    for (const PathFault& fault : ledger_.path_faults) {
      for (const RailLedger* end : {fault.a, fault.b}) {
        // Wrong data may come only now and then, so one clean transfer is not enough.
        if (fault.worst->showing == Showing::wrong_data && fault.was_retried &&
            end->partners().size() <= kBlindPartners)
          nodes_[end->rank].open.push_back(end);
      }
    }
    // Retests that crowd a fabric with too few uplinks would slow each other.
    retests_left_ = std::max(4, size() / 8);
  }

  std::vector<Pairing> plan() {
    for (int rank = 0; rank < size(); ++rank) find_good_partner(rank);
    for (const PathFault& fault : ledger_.path_faults) retry(fault);
    pair_blindly();
    return pairings_;
  }

 private:
  struct Node {
    bool is_free = false;
    bool is_clean = true;  ///< it has had no part in any fault
    bool wants_variety = false;
    std::vector<const RailLedger*> open{};  ///< neither proved nor blamed
    std::set<int> met{};
    std::set<int> rounds{};
  };

  int size() const { return static_cast<int>(ledger_.rails.size()); }

  void take_stock(const RailLedger& rail) {
    Node& node = nodes_[rail.rank];
    for (const Encounter& it : rail.encounters) {
      node.met.insert(it.partner);
      node.rounds.insert(it.own->round);
      node.is_clean &= !it.is_fault();
    }
    if (!rail.is_usable() || !ledger_.is_present(rail.rank)) return;
    node.is_free = true;
    if (!rail.is_proved && rail.state == RailState::unproven &&
        rail.partners().size() < kMostPartners)
      node.open.push_back(&rail);
    // Every pair may have had one bad node in it. Among a few, that is not even unlikely.
    const bool are_few = ledger_.rails.size() <= kBlindPartners + 1;
    node.wants_variety |= rail.is_low || (are_few && !rail.facts->expected);
  }

  /// NCCL refuses to join different versions.
  bool can_meet(int one, int other) const {
    const std::vector<ClusterNode>& nodes = ledger_.evidence.nodes;
    return one != other && nodes_[one].is_free && nodes_[other].is_free &&
           nodes[one].facts->nccl_version == nodes[other].facts->nccl_version;
  }

  /// The rail of that node with the same number, or else one to stand in for it.
  const RailLedger* counterpart(const RailLedger& rail, int rank) const {
    const std::vector<RailLedger>& others = ledger_.rails[rank];
    for (std::size_t step = 0; step < others.size(); ++step) {
      const RailLedger& other = others[(rail.number + step) % others.size()];
      if (other.is_usable()) return &other;
    }
    return nullptr;
  }

  /// Zero if that node can tell nothing about the suspect.
  int worth_of(int partner, int suspect) const {
    bool tells = false;
    bool suits_all = true;
    for (const RailLedger* rail : nodes_[suspect].open) {
      const RailLedger* other = counterpart(*rail, partner);
      const bool suits = other->state == RailState::good && !is_done_with(*rail, partner);
      tells |= suits;
      suits_all &= suits && other->number == rail->number;
    }
    if (!tells) return 0;
    return 1 + (suits_all ? 8 : 0) + (ledger_.kinds[partner] == ledger_.kinds[suspect] ? 4 : 0) +
           (nodes_[partner].is_clean ? 2 : 0) + (nodes_[suspect].met.contains(partner) ? 0 : 1);
  }

  /// Near in rank is mostly near in the fabric, which leaves fewer switches to suspect.
  void find_good_partner(int rank) {
    constexpr int kBestWorth = 16;
    Node& node = nodes_[rank];
    if (node.open.empty() || !node.is_free || ledger_.evidence.rounds == 0) return;
    int best = rank;
    int best_worth = 0;
    for (int step = 1; step < size() && best_worth < kBestWorth; ++step) {
      const int other = (rank + step) % size();
      const int worth = can_meet(rank, other) ? worth_of(other, rank) : 0;
      if (worth <= best_worth) continue;
      best = other;
      best_worth = worth;
    }
    if (best_worth == 0) return;
    if (std::ranges::any_of(node.open, [](auto* rail) { return was_slow(*rail); }) &&
        retests_left_-- <= 0) {
      node.is_free = false;
      return;
    }
    pair(rank, best);
  }

  void retry(const PathFault& fault) {
    if (fault.was_retried || !can_meet(fault.a->rank, fault.b->rank) || retests_left_-- <= 0)
      return;
    for (const PathFault& same : ledger_.path_faults) {
      if (same.a->rank == fault.a->rank && same.b->rank == fault.b->rank)
        nodes_[same.a->rank].open.push_back(same.a);
    }
    pair(fault.a->rank, fault.b->rank);
  }

  void pair_blindly() {
    std::vector<int> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    const auto is_waiting = [&](int rank) {
      const Node& node = nodes_[rank];
      return node.is_free && node.met.size() < kBlindPartners &&
             (!node.open.empty() || node.wants_variety);
    };
    std::ranges::stable_sort(order, [&](int one, int other) {
      return is_waiting(one) != is_waiting(other) ? is_waiting(one)
                                                  : ledger_.kinds[one] < ledger_.kinds[other];
    });
    for (auto at = order.begin(); at != order.end(); ++at) {
      const int rank = *at;
      if (!is_waiting(rank)) continue;
      const Node& node = nodes_[rank];
      const auto stranger = std::find_if(at, order.end(), [&](int other) {
        return can_meet(rank, other) && !node.met.contains(other);
      });
      if (stranger != order.end()) {
        pair(rank, *stranger);
      } else if (!node.open.empty() && node.rounds.size() == 1 && pairings_.empty() &&
                 can_meet(rank, *node.met.begin())) {
        pair(rank, *node.met.begin());  // with nobody else to ask, at least once more
      }
    }
  }

  /// All the rails that both have. Then the open ones that the other lacks, and then, a NIC at a
  /// time, those that were slow.
  void pair(int one, int other) {
    Pairing pairing{std::min(one, other), std::max(one, other), {Turn{}}};
    const auto pair_of = [&](const RailLedger& rail) {
      const bool is_a = rail.rank == pairing.a;
      const int far = counterpart(rail, is_a ? pairing.b : pairing.a)->number;
      return is_a ? RailPair{rail.number, far} : RailPair{far, rail.number};
    };
    for (const RailLedger& rail : ledger_.rails[pairing.a]) {
      if (rail.is_usable() && pair_of(rail).b == rail.number)
        pairing.turns[0].rails.push_back(pair_of(rail));
    }
    std::vector<const RailLedger*> open = nodes_[one].open;
    open.insert(open.end(), nodes_[other].open.begin(), nodes_[other].open.end());
    std::erase_if(open, [](const RailLedger* rail) { return !rail->is_usable(); });
    for (const RailLedger* rail : open) {
      const RailPair ends = pair_of(*rail);
      if (ends.a != ends.b && !has(pairing, ends, false) && !add(ends, pairing.turns.back()))
        pairing.turns.push_back({false, {ends}});
    }
    for (const RailLedger* rail : open) {
      if (!was_slow(*rail) || has(pairing, pair_of(*rail), true)) continue;
      Turn& turn = pairing.turns.emplace_back(Turn{true, {pair_of(*rail)}});
      for (const RailLedger& sharer : ledger_.rails[rail->rank]) {
        if (sharer.is_usable() && share_a_nic(sharer, *rail)) add(pair_of(sharer), turn);
      }
    }
    if (pairing.turns[0].rails.empty())
      pairing.turns[0].rails = {pair_of(*counterpart(ledger_.rails[other][0], one))};
    pairings_.push_back(pairing);
    nodes_[one].is_free = nodes_[other].is_free = false;
  }

  static bool has(const Pairing& pairing, RailPair ends, bool alone) {
    return std::ranges::any_of(pairing.turns, [&](const Turn& turn) {
      return turn.alone == alone && std::ranges::any_of(turn.rails, [&](RailPair it) {
               return it.a == ends.a && it.b == ends.b;
             });
    });
  }

  /// False if either end is busy in that turn.
  static bool add(RailPair ends, Turn& turn) {
    if (std::ranges::any_of(turn.rails, [&](auto it) { return it.a == ends.a || it.b == ends.b; }))
      return false;
    turn.rails.push_back(ends);
    return true;
  }

  Ledger ledger_;
  std::vector<Node> nodes_;
  int retests_left_ = 0;
  std::vector<Pairing> pairings_;
};

}  // namespace

std::vector<Pairing> plan_round(const ClusterEvidence& evidence) {
  if (evidence.rounds >= kMostRounds || !evidence.groups.empty()) return {};
  return Planner(evidence).plan();
}

}  // namespace gpuproof::verdict
