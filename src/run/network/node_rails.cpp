#include "run/network/node_rails.h"

#include <algorithm>

#include "record/metric.h"
#include "record/rails.h"
#include "run/steps.h"
#include "util/collections.h"
#include "verdict/verdict.h"

namespace gpuproof::run {
namespace {

constexpr double kMicroseconds = 1e6;
constexpr int kRepeats = 3;
/// Stands in a note for a rank that has nothing to offer.
constexpr const char* kDroppedOut = "-";

TrialOutcome outcome_of(const RankResult& result) {
  if (result.collective.wrong_words > 0) return TrialOutcome::wrong_data;
  if (result.status == RankStatus::done) return TrialOutcome::measured;
  if (result.status == RankStatus::cancelled) return TrialOutcome::abandoned;
  // gpuproof's own defect is not the rail's.
  const bool is_unable =
      result.status == RankStatus::unable || result.check.status == Status::error;
  return is_unable ? TrialOutcome::unable : TrialOutcome::failed;
}

void note_result(const RankResult& result, RailTrial& trial) {
  const NcclPath& path = result.path;
  if (result.phase >= RankPhase::joining && !path.network.empty()) {
    trial.transport = path.network;
    trial.rdma = path.rdma;
    trial.gpudirect = path.gpudirect;
    trial.nics = path.nics;
  }
  if (result.status == RankStatus::done && result.phase != RankPhase::measuring) return;
  trial.outcome = outcome_of(result);
  trial.detail = trial.outcome == TrialOutcome::measured ? "" : result.check.detail;
}

/// `sizes` are those that were asked for, before they were rounded to suit the ranks.
void add_collective(const std::string& id, const std::vector<std::uint64_t>& sizes,
                    const CollectiveResult& sweep, const Repeats& repeats, Collectives& to) {
  const auto add = [&](Metric metric, std::uint64_t bytes) {
    metric.workload = fmt::format("{} on {} of {}", byte_size(bytes), counted(to.gpus, "GPU"),
                                  counted(to.nodes, "node"));
    to.metrics.push_back(std::move(metric));
  };
  add(repeats.bandwidth(id, "bus bandwidth, as nccl-tests counts it"),
      sizes.at(sweep.points.size() - 1));
  if (to.curves.empty())
    add(repeats.latency(id + "_latency", "one all-reduce, on the slowest rank"), sizes.front());
  Curve& curve = to.curves.emplace_back(Curve{id, "GB/s"});
  for (const CollectivePoint& point : sweep.points)
    curve.points.push_back({point.bytes, point.bus_bandwidth});
}

/// The smallest and the largest of those that ran, which are the same on every rank.
std::vector<std::uint64_t> ends_of(const CollectiveResult& result) {
  std::vector sizes = {result.points.front().bytes};
  if (result.points.size() > 1) sizes.push_back(result.points.back().bytes);
  return sizes;
}

Metric of_rounds(Metric metric, const std::vector<double>& rounds) {
  metric.rounds = rounds;
  return metric;
}

/// All the GPUs of this node in one communicator. The first trouble is the one that is reported.
class GroupRanks {
 public:
  GroupRanks(Supervisor& supervisor, std::function<bool()> is_cancelled)
      : is_cancelled_(std::move(is_cancelled)) {
    Group all;
    for (Device& device : supervisor.record.devices) all.push_back(&device);
    for (Device* device : all) {
      ranks.push_back(
          std::make_unique<NcclRank>(supervisor, *device, all, NcclRank::Algorithm::users));
    }
  }

  std::vector<std::unique_ptr<NcclRank>> ranks;
  verdict::GroupResult result{.outcome = TrialOutcome::measured};

  /// The first GPU's result, if all are done.
  std::optional<RankResult> ask_all(const std::function<void(NcclRank&, int)>& request) {
    for (int index = 0; const auto& rank : ranks) request(*rank, index++);
    std::vector<RankResult> results;
    bool are_done = true;
    for (const auto& rank : ranks) {
      results.push_back(rank->await(is_cancelled_));
      are_done &= note(results.back());
    }
    return are_done ? std::optional(results.front()) : std::nullopt;
  }

  /// A sweep, and then its ends again. False if the ranks cannot go on.
  bool measure(Collective collective, const std::string& id, const Workload& work, double seconds) {
    const std::vector<std::uint64_t> sizes = sweep_sizes(work.largest_bytes);
    CollectiveResult sweep;
    Repeats repeats;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      const auto answer = ask_all([&](NcclRank& rank, int) {
        rank.measure(collective, repeat == 0 ? sizes : ends_of(sweep),
                     work.seed + static_cast<std::uint32_t>(repeat), seconds);
      });
      if (!answer) return false;
      if (repeat == 0) sweep = answer->collective;
      repeats.add(answer->collective);
    }
    add_collective(id, sizes, sweep, repeats, result.collectives);
    return true;
  }

  bool note(const RankResult& answer) {
    const TrialOutcome outcome = outcome_of(answer);
    const bool is_own =
        answer.status != RankStatus::timed_out && answer.status != RankStatus::peer_lost;
    const bool says_more = result.outcome == TrialOutcome::measured ||
                           outcome == TrialOutcome::wrong_data || (is_own && !result.is_own_error);
    if (outcome != TrialOutcome::measured && says_more) {
      result.outcome = outcome;
      result.detail = answer.check.detail;
      result.is_own_error = is_own;
    }
    return answer.status == RankStatus::done;
  }

 private:
  std::function<bool()> is_cancelled_;
};

}  // namespace

void Repeats::add(const CollectiveResult& result) {
  bandwidths.push_back(result.bus_bandwidth());
  latencies.push_back(kMicroseconds * result.latency());
}

Metric Repeats::bandwidth(const std::string& id, const std::string& counting) const {
  return of_rounds(measured(id, "GB/s", Better::higher, median(bandwidths), counting), bandwidths);
}

Metric Repeats::latency(const std::string& id, const std::string& counting) const {
  return of_rounds(measured(id, "us", Better::lower, median(latencies), counting), latencies);
}

/// One turn of a pairing. The two nodes exchange notes before each part, so that neither's deadline
/// runs while the other still waits for some other rail.
class NodeRails::PairTurn {
 public:
  PairTurn(NodeRails& node, const verdict::Pairing& pairing, int turn, const Workload& work,
           Rendezvous& rendezvous)
      : node_(node),
        work_(work),
        rendezvous_(rendezvous),
        is_first_(pairing.a == node.rank_),
        partner_(is_first_ ? pairing.b : pairing.a),
        turn_(turn) {
    const auto& members = rendezvous.roster().members;
    const std::string host = std::ranges::find(members, partner_, &Member::rank)->host;
    for (const verdict::RailPair& pair : pairing.turns[turn].rails) {
      ends_.push_back({{.round = work.round,
                        .turn = turn,
                        .rail = is_first_ ? pair.a : pair.b,
                        .partner = host,
                        .partner_rail = is_first_ ? pair.b : pair.a,
                        .alone = pairing.turns[turn].alone,
                        .detail = "the partner dropped out"}});
    }
  }

  void run(std::vector<RailTrial>& trials) {
    const double seconds = node_.seconds_;
    ask([](Rail& rail) { return !rail.is_started; },
        [&](NcclRank& rank, End&) { rank.start(node_.supervisor_.limits.step_seconds); });
    ask([&](Rail&) { return is_first_; }, [&](NcclRank& rank, End&) { rank.make_id(seconds); });
    exchange("ready");
    const auto all = [](Rail&) { return true; };
    ask(all, [&](NcclRank& rank, End& end) { rank.join(end.id, is_first_ ? 0 : 1, 2, seconds); });
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      exchange(std::to_string(repeat));
      ask(all, [&](NcclRank& rank, End& end) {
        rank.measure(
            Collective::all_reduce, repeat == 0 ? brief_sizes(work_.largest_bytes) : end.sizes,
            work_.seed + static_cast<std::uint32_t>(kRepeats * (work_.step + turn_) + repeat),
            seconds);
      });
    }
    for (End& end : ends_) {
      conclude(end);
      trials.push_back(end.trial);
      end.goes_on = end.has_joined;
    }
    ask([](Rail& rail) { return rail.is_started; },
        [&](NcclRank& rank, End&) { rank.leave(seconds); });
  }

 private:
  struct End {
    RailTrial trial{};
    std::string id = "ready";
    bool goes_on = true;
    bool has_joined = false;
    std::vector<std::uint64_t> sizes{};
    Repeats repeats{};
  };

  void conclude(End& end) {
    RailTrial& trial = end.trial;
    if (trial.outcome != TrialOutcome::measured || end.repeats.bandwidths.empty()) return;
    trial.bandwidth = median(end.repeats.bandwidths);
    trial.latency_us = median(end.repeats.latencies);
    if (trial.alone) return;
    Repeats& best = node_.best_repeats.try_emplace(trial.rail, end.repeats).first->second;
    if (median(best.bandwidths) < trial.bandwidth) best = end.repeats;
  }

  void ask(const std::function<bool(Rail&)>& is_asked,
           const std::function<void(NcclRank&, End&)>& request) {
    std::vector<End*> asked;
    for (End& end : ends_) {
      Rail& rail = node_.rails_.at(end.trial.rail);
      if (!end.goes_on || !is_asked(rail)) continue;
      request(*rail.rank, end);
      asked.push_back(&end);
    }
    for (End* end : asked) {
      Rail& rail = node_.rails_[end->trial.rail];
      const RankResult result = rail.rank->await([&] { return rendezvous_.is_gone(partner_); });
      end->goes_on = rail.is_started = result.status == RankStatus::done;
      end->has_joined |= end->goes_on && result.phase == RankPhase::joining;
      if (!result.id.empty()) end->id = result.id;
      note_result(result, end->trial);
      end->goes_on &= end->trial.outcome != TrialOutcome::wrong_data;
      if (result.collective.points.empty()) continue;
      end->sizes = ends_of(result.collective);
      end->repeats.add(result.collective);
    }
  }

  /// A line for each rail, which from the first node is the communicator's id.
  void exchange(const std::string& what) {
    const auto name = [&](int rank) {
      return fmt::format("{}-{}-{}-{}", work_.step, turn_, what, rank);
    };
    Strings own;
    for (const End& end : ends_) own.push_back(end.goes_on ? end.id : kDroppedOut);
    rendezvous_.post(name(node_.rank_), join(own, "\n"));
    Strings theirs = split(rendezvous_.await(name(partner_), partner_).value_or(kDroppedOut), '\n');
    theirs.resize(ends_.size(), kDroppedOut);
    for (std::size_t at = 0; at < ends_.size(); ++at) {
      ends_[at].goes_on &= theirs[at] != kDroppedOut;
      if (!is_first_ && !ends_[at].has_joined) ends_[at].id = theirs[at];
    }
  }

  NodeRails& node_;
  const Workload& work_;
  Rendezvous& rendezvous_;
  bool is_first_;
  int partner_;
  int turn_;
  std::vector<End> ends_;
};

verdict::NodeFacts NodeRails::survey() {
  Record& record = supervisor_.record;
  Strings addresses;
  for (Device& device : record.devices) {
    rails_.push_back({std::make_unique<NcclRank>(supervisor_, device, Group{&device},
                                                 NcclRank::Algorithm::ring)});
    if (!record.stack.cuda_failure && !supervisor_.nvml_failure_of(device))
      rails_.back().rank->start(supervisor_.limits.step_seconds);
    addresses.push_back(device.pci_bus_id);
  }
  verdict::NodeFacts facts{.host = record.host};
  for (std::size_t at = 0; at < rails_.size(); ++at) {
    const Device& device = record.devices[at];
    verdict::RailFacts& rail = facts.rails.emplace_back();
    if (record.stack.cuda_failure) {
      rail.obstacle = check_not_started("");
    } else if (const auto failure = supervisor_.nvml_failure_of(device)) {
      rail.obstacle = {.status = Status::fail,
                       .detail = "NVML counts this GPU but cannot reach it: " + failure->message,
                       .cause = FailureCause::gpu_unreachable};
    } else if (const RankResult result = rails_[at].rank->await();
               result.status != RankStatus::done) {
      rail.obstacle = result.check;
    } else {
      rails_[at].is_started = true;
      facts.nccl_version = result.nccl_version;
      if (facts.largest_bytes == 0 || result.largest_bytes < facts.largest_bytes)
        facts.largest_bytes = result.largest_bytes;
    }
    rail.gpu = device_label(device);
    rail.model = device.name;
    rail.is_busy = verdict::was_busy(device);
    if (!record.host.network) continue;
    rail.nics = port_names(rail_ports(*record.host.network, device.pci_bus_id));
    rail.expected = expected_rail_bandwidth(*record.host.network, device.pci_bus_id, addresses);
  }
  facts.simulated = record.simulated;
  return facts;
}

std::vector<RailTrial> NodeRails::meet(const verdict::Pairing& pairing, const Workload& work,
                                       Rendezvous& rendezvous) {
  std::vector<RailTrial> trials;
  for (std::size_t turn = 0; turn < pairing.turns.size() && !supervisor_.limits.stopped(); ++turn)
    PairTurn(*this, pairing, static_cast<int>(turn), work, rendezvous).run(trials);
  return trials;
}

verdict::GroupResult NodeRails::join_group(const std::vector<GroupSeat>& group,
                                           const Workload& work, Rendezvous& rendezvous) {
  rails_.clear();
  int first = 0;
  int size = 0;
  int neighbour = group.back().rank;
  for (const GroupSeat& seat : group) {
    first += seat.rank < rank_ ? seat.gpus : 0;
    size += seat.gpus;
    if (seat.rank < rank_) neighbour = seat.rank;
  }
  GroupRanks ranks(supervisor_, [&] { return rendezvous.is_gone(neighbour); });
  ranks.result.collectives = {static_cast<int>(group.size()), size};
  const bool is_started =
      ranks.ask_all([&](NcclRank& rank, int) { rank.start(supervisor_.limits.step_seconds); })
          .has_value();
  const std::string note = fmt::format("{}-group-{}", work.step, group.front().rank);
  if (rank_ == group.front().rank) {
    RankResult made;
    if (is_started) {
      ranks.ranks.front()->make_id(seconds_);
      made = ranks.ranks.front()->await();
      ranks.note(made);
    }
    rendezvous.post(note, made.id.empty() ? kDroppedOut : made.id);
  }
  const std::string id = rendezvous.await(note, group.front().rank).value_or(kDroppedOut);
  if (ranks.result.outcome != TrialOutcome::measured) return ranks.result;
  if (id == kDroppedOut) return {.detail = "the first node dropped out"};

  // Many ranks take longer to connect than two, and the others may still be starting.
  const double seconds = group.size() > 2 ? 3 * seconds_ : seconds_;
  if (!ranks.ask_all([&](NcclRank& rank, int at) { rank.join(id, first + at, size, seconds); }))
    return ranks.result;
  if (!ranks.measure(Collective::all_reduce, "network.all_reduce", work, seconds) ||
      !ranks.measure(Collective::all_gather, "network.all_gather", work, seconds))
    return ranks.result;
  const verdict::GroupResult before = ranks.result;
  ranks.measure(Collective::all_to_all, "network.all_to_all", work, seconds);
  // An NCCL before 2.7 has no send and receive.
  return ranks.result.outcome == TrialOutcome::unable ? before : ranks.result;
}

}  // namespace gpuproof::run
