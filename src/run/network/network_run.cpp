// Each step's plan says what every node does, and follows from the reports of the steps before it.
#include "run/network/network_run.h"

#include <algorithm>

#include "record/metric.h"
#include "record/reflection.h"
#include "run/network/node_rails.h"
#include "run/runs.h"
#include "run/steps.h"

namespace gpuproof::run {
namespace {

enum class Stage { survey, pairs, group, closing, verdict };

constexpr auto names_of(Stage) {
  return std::array{"survey", "pairs", "group", "closing", "verdict"};
}

struct Plan {
  Stage stage = Stage::survey;
  std::vector<int> ranks{};             ///< that are still there
  std::vector<Departure> departures{};  ///< in the step before
  Workload work{};
  std::vector<verdict::Pairing> pairings{};
  std::vector<std::vector<GroupSeat>> groups{};
  bool is_whole = false;  ///< its one group is all the good nodes
  std::optional<Cluster> cluster{};
};

struct Report {
  std::optional<verdict::NodeFacts> facts{};
  std::vector<RailTrial> trials{};
  std::optional<verdict::GroupResult> group{};
  std::optional<std::vector<Finding>> findings{};
};

}  // namespace
}  // namespace gpuproof::run

namespace gpuproof {

#define F GPUPROOF_FIELD
GPUPROOF_FIELDS(verdict::RailFacts, F(gpu), F(model), F(nics), F(expected), F(obstacle), F(is_busy))
GPUPROOF_FIELDS(verdict::NodeFacts, F(host), F(nccl_version), F(largest_bytes), F(simulated),
                F(rails))
GPUPROOF_FIELDS(verdict::RailPair, F(a), F(b))
GPUPROOF_FIELDS(verdict::Turn, F(alone), F(rails))
GPUPROOF_FIELDS(verdict::Pairing, F(a), F(b), F(turns))
GPUPROOF_FIELDS(verdict::GroupResult, F(outcome), F(detail), F(is_own_error), F(collectives))
GPUPROOF_FIELDS(run::Departure, F(rank), F(attendance))
GPUPROOF_FIELDS(run::Workload, F(step), F(round), F(largest_bytes), F(seed))
GPUPROOF_FIELDS(run::GroupSeat, F(rank), F(gpus))
GPUPROOF_FIELDS(run::Plan, F(stage), F(ranks), F(departures), F(work), F(pairings), F(groups),
                F(is_whole), F(cluster))
GPUPROOF_FIELDS(run::Report, F(facts), F(trials), F(group), F(findings))
#undef F

}  // namespace gpuproof

namespace gpuproof::run {
namespace {

constexpr const char* kRailCheck = "network.rail";

template <class Message>
Message parsed(const std::string& text) {
  Message message;
  codec::read(text, message);
  return message;
}

bool has_rank(const std::vector<int>& ranks, int rank) {
  return std::ranges::binary_search(ranks, rank);
}

void add_reports(const Plan& plan, std::map<int, Report>& reports,
                 verdict::ClusterEvidence& evidence) {
  for (auto& [rank, report] : reports) {
    verdict::ClusterNode& node = evidence.nodes[rank];
    if (report.facts) node.facts = std::move(report.facts);
    if (report.findings) node.findings = std::move(report.findings);
  }
  evidence.rounds = plan.work.round;
  for (const verdict::Pairing& it : plan.pairings)
    verdict::add_transfers(it, reports[it.a].trials, reports[it.b].trials, evidence);
  for (const std::vector<GroupSeat>& group : plan.groups) {
    verdict::GroupRun& run =
        evidence.groups.emplace_back(verdict::GroupRun{.is_whole = plan.is_whole});
    for (const GroupSeat& seat : group) {
      run.ranks.push_back(seat.rank);
      if (const auto& result = reports[seat.rank].group) run.results[seat.rank] = *result;
    }
  }
}

/// A rail that is to blame leaves its GPU unproven: the fault may as well be the NIC's or the
/// cable's.
Check check_of(const NetworkRail& rail) {
  if (rail.state > RailState::slow_under_load) {
    return skipped_check(kRailCheck, SkipReason::blocked,
                         rail.state == RailState::unproven
                             ? "no transfer with another machine has proved it"
                             : "its path to the other machines is at fault");
  }
  return {.id = kRailCheck,
          .status = rail.state == RailState::good ? Status::pass : Status::warn,
          .detail = fmt::format("{} GB/s with another machine, and the right sums",
                                format_value(rail.bandwidth.value_or(0)))};
}

void add_rail_metrics(const NetworkRail& rail, const Repeats& repeats, Device& device) {
  device.metrics.push_back(repeats.bandwidth(
      kRailCheck, "bus bandwidth of a ring all-reduce with one GPU of another machine"));
  set_peak(device.metrics.back(), rail.expected_bandwidth);
  device.metrics.push_back(repeats.latency(
      "network.latency", "an all-reduce of 8 bytes with one GPU of another machine"));
}

}  // namespace

std::vector<Step> network_measurements() {
  return {
      {.id = kRailCheck,
       .summary = "Each GPU and its NIC with another machine's, and then all good nodes together",
       .metrics = {kRailCheck, "network.latency", "network.all_reduce", "network.all_gather",
                   "network.all_to_all", "network.all_reduce_latency"}}};
}

class NetworkSession::State {
 public:
  State(NetworkOptions options, const worker::Limits& limits)
      : options_(std::move(options)), limits_(limits), rank_(options_.seat.rank) {}

  Cluster cluster;
  Attendance attendance = Attendance::present;
  std::optional<Rendezvous> rendezvous;

  void run(Record& record, const Assess& assess) {
    record_ = &record;
    if (options_.seat.size > 1) {
      rendezvous.emplace(options_.directory, options_.seat, record.host.name, options_.timeout,
                         limits_, [&](auto& ranks, double seconds) { tell_of(ranks, seconds); });
      attendance = rendezvous->join();
      roster_ = rendezvous->roster();
    } else {
      roster_ = {random_token(), {{rank_, record.host.name}}};
    }
    plans_.push_back({.work = {.seed = record.request.seed}});
    for (const Member& member : roster_.members) plans_[0].ranks.push_back(member.rank);
    if (attendance == Attendance::present) take_part(assess);
    if (attendance != Attendance::present) drop_out();
    fill_in_record();
  }

  void finish(const std::function<void()>& speak) {
    if (!rendezvous || speaks_early_) {
      speak();
      if (rendezvous) rendezvous->dissolve();
    } else if (attendance == Attendance::present) {
      choose_speaker(speak);
    } else if (attendance != Attendance::stopped) {
      rendezvous->outlast();
    }
  }

 private:
  int step() const { return static_cast<int>(plans_.size()) - 1; }

  void take_part(const Assess& assess) {
    Supervisor supervisor(*record_, limits_);
    std::optional<NodeRails> rails(std::in_place, supervisor, rank_, options_.nccl_seconds);
    while (plans_.back().stage != Stage::verdict && attendance == Attendance::present) {
      Report report;
      if (plans_.back().stage == Stage::closing) {
        rails.reset();
        supervisor.finish();
        report.findings = assess(*record_);
      } else {
        report = work_on(plans_.back(), *rails);
      }
      own_reports_.push_back(codec::write(report));
      advance();
    }
    if (plans_.back().cluster) cluster = *plans_.back().cluster;
    if (!rails) return;
    if (rendezvous) rendezvous->leave();
    rails.reset();
    supervisor.finish();
  }

  Report work_on(const Plan& plan, NodeRails& rails) {
    Report report;
    if (plan.stage == Stage::survey) report.facts = facts_ = rails.survey();
    for (const verdict::Pairing& pairing : plan.pairings) {
      if (pairing.a == rank_ || pairing.b == rank_)
        report.trials = rails.meet(pairing, plan.work, *rendezvous);
    }
    repeats_ = rails.best_repeats;
    trials_.insert(trials_.end(), report.trials.begin(), report.trials.end());
    for (const std::vector<GroupSeat>& group : plan.groups) {
      if (std::ranges::count(group, rank_, &GroupSeat::rank) > 0)
        report.group = rails.join_group(group, plan.work, *rendezvous);
    }
    if (plan.is_whole) was_in_group_ = report.group.has_value();
    return report;
  }

  void advance() {
    const auto decide = [&](const std::vector<Departure>& departures) {
      return codec::write(next_plan(departures));
    };
    std::optional<std::string> decision;
    if (rendezvous) {
      decision = rendezvous->settle(step(), plans_.back().ranks, own_reports_.back(), decide);
    } else if (!limits_.stopped()) {
      decision = decide({});
    }
    if (decision) plans_.push_back(parsed<Plan>(*decision));
    if (!decision || !has_rank(plans_.back().ranks, rank_))
      attendance = limits_.stopped() ? Attendance::stopped : Attendance::lost;
  }

  std::string name_of_rank(int rank) const {
    const Strings& hosts = options_.seat.hosts;
    return hosts.empty() ? fmt::format("rank {}", rank) : hosts[rank];
  }

  verdict::ClusterEvidence roll_call() const {
    verdict::ClusterEvidence evidence{.strict = record_->request.strict};
    for (int rank = 0; rank < options_.seat.size; ++rank)
      evidence.nodes.push_back({name_of_rank(rank), Attendance::absent});
    for (const Member& member : roster_.members) evidence.nodes[member.rank] = {member.host};
    evidence.nodes[rank_].name = record_->host.name;
    return evidence;
  }

  /// From the reports of so many steps. Those of a node that departed in a step do not count, so
  /// whoever takes over comes to the same evidence.
  verdict::ClusterEvidence gather_evidence(int steps, const std::vector<Departure>& latest) {
    verdict::ClusterEvidence evidence = roll_call();
    for (int at = 0; at < steps; ++at) {
      for (const Departure& it : at < step() ? plans_[at + 1].departures : latest)
        evidence.nodes[it.rank].attendance = it.attendance;
      std::map<int, Report> reports;
      for (const int rank : plans_[at].ranks) {
        if (evidence.nodes[rank].attendance != Attendance::present) continue;
        if (rank == rank_) {
          reports[rank] = parsed<Report>(own_reports_[at]);
        } else if (rendezvous->fetch_report(at, rank)) {
          reports[rank] = parsed<Report>(rendezvous->report_of(at, rank));
        }
      }
      add_reports(plans_[at], reports, evidence);
    }
    return evidence;
  }

  Cluster judge(const verdict::ClusterEvidence& evidence) const {
    Cluster judged = verdict::judge_cluster(evidence);
    judged.run_id = roster_.run_id;
    judged.simulated |= record_->simulated;
    judged.started_at = record_->started_at;
    judged.seconds = seconds_since(began_);
    return judged;
  }

  Plan next_plan(const std::vector<Departure>& departures) {
    const verdict::ClusterEvidence evidence = gather_evidence(step() + 1, departures);
    const Plan& last = plans_.back();
    Plan plan{.departures = departures, .work = {step() + 1, last.work.round}};
    plan.work.seed = last.work.seed;
    for (const int rank : last.ranks) {
      const verdict::ClusterNode& node = evidence.nodes[rank];
      if (node.attendance == Attendance::present) plan.ranks.push_back(rank);
      const std::uint64_t own = node.facts ? node.facts->largest_bytes : 0;
      if (own > 0 && (plan.work.largest_bytes == 0 || own < plan.work.largest_bytes))
        plan.work.largest_bytes = own;
    }
    if (last.stage == Stage::closing) {
      plan.stage = Stage::verdict;
      plan.cluster = judge(evidence);
    } else if (plan.pairings = verdict::plan_round(evidence); !plan.pairings.empty()) {
      plan.stage = Stage::pairs;
      tell(fmt::format("round {}: {}", ++plan.work.round, counted(plan.pairings.size(), "pair")));
    } else {
      for (const verdict::GroupRun& run : verdict::plan_groups(evidence)) {
        std::vector<GroupSeat>& group = plan.groups.emplace_back();
        for (const int rank : run.ranks)
          group.push_back({rank, static_cast<int>(evidence.nodes[rank].facts->rails.size())});
        plan.is_whole = run.is_whole;
      }
      plan.stage = plan.groups.empty() ? Stage::closing : Stage::group;
      if (!plan.groups.empty()) {
        tell(plan.is_whole ? counted(plan.groups[0].size(), "good node") + " together"
                           : "collectives of two nodes at a time, to find which fails");
      }
    }
    return plan;
  }

  /// If all were stopped, the lowest says what is known by then. Any other knows only of itself.
  void drop_out() {
    const std::vector<int>& ranks = plans_.back().ranks;
    // A signal reaches all the nodes at once, but each has a deadline of its own.
    const double seconds = platform::stop_signal() != 0 ? 1 : 15;
    if (attendance == Attendance::stopped && rank_ == (ranks.empty() ? 0 : ranks.front()))
      speaks_early_ = !rendezvous || rendezvous->is_left_to_speak(ranks, seconds);
    verdict::ClusterEvidence evidence = speaks_early_ ? gather_evidence(step(), {}) : roll_call();
    evidence.is_cut_short = attendance == Attendance::stopped;
    for (verdict::ClusterNode& node : evidence.nodes) {
      if (roster_.members.empty()) node.attendance = Attendance::stopped;
    }
    evidence.nodes[rank_].facts = facts_;
    if (!speaks_early_) evidence.nodes[rank_].attendance = attendance;
    cluster = judge(evidence);
  }

  /// The steps go on, with nothing to do, until a node has lived long enough to speak.
  void choose_speaker(const std::function<void()>& speak) {
    std::vector<int> ranks = plans_.back().ranks;
    for (int at = step();; ++at) {
      const auto decision = rendezvous->settle(at, ranks, "", [&](const auto& departures) {
        Plan plan{.stage = Stage::verdict, .ranks = ranks};
        for (const Departure& it : departures) std::erase(plan.ranks, it.rank);
        return codec::write(plan);
      });
      if (decision) ranks = parsed<Plan>(*decision).ranks;
      if (ranks.front() == rank_) break;
      if (!decision || !has_rank(ranks, rank_)) return;
    }
    speak();
    rendezvous->dissolve();
  }

  void fill_in_record() {
    Record& record = *record_;
    record.simulated |= record.devices.empty() && cluster.simulated;
    record.request.seed = plans_.back().work.seed;
    record.network = {rank_, options_.seat.launcher, verdict::part_of(cluster, rank_), trials_};
    if (!facts_) return;
    for (std::size_t at = 0; at < record.devices.size(); ++at) {
      Device& device = record.devices[at];
      if (const std::optional<Check>& obstacle = facts_->rails[at].obstacle) {
        device.checks.emplace_back(*obstacle).id = kRailCheck;
        continue;
      }
      const std::vector<NetworkRail>& rails = cluster.nodes[rank_].rails;
      const NetworkRail rail = at < rails.size() ? rails[at] : NetworkRail{};
      device.checks.push_back(check_of(rail));
      if (const auto own = repeats_.find(static_cast<int>(at));
          rail.bandwidth && own != repeats_.end())
        add_rail_metrics(rail, own->second, device);
      if (!was_in_group_ || !cluster.collectives) continue;
      std::ranges::copy(cluster.collectives->metrics, std::back_inserter(device.metrics));
    }
  }

  /// A short run says nothing until its verdict.
  void tell(const std::string& news) const {
    if (seconds_since(began_) >= kQuietSeconds) options_.tell(news);
  }

  void tell_of(const std::vector<int>& awaited, double seconds) {
    constexpr std::size_t kMostNamed = 4;
    if (seconds < next_news_) return;
    next_news_ = seconds + 3 * kQuietSeconds;
    Strings names;
    for (const int rank : awaited) names.push_back(name_of_rank(rank));
    tell(fmt::format(
        "waiting up to {} for {}", format_duration(options_.timeout),
        names.size() > kMostNamed ? counted(names.size(), "node") : join_as_prose(names)));
  }

  static constexpr double kQuietSeconds = 10;

  NetworkOptions options_;
  const worker::Limits& limits_;
  int rank_;
  Instant began_ = Clock::now();
  double next_news_ = kQuietSeconds;
  Record* record_ = nullptr;
  Roster roster_;
  std::vector<Plan> plans_;  // by step
  Strings own_reports_;
  std::optional<verdict::NodeFacts> facts_;
  std::vector<RailTrial> trials_;
  std::map<int, Repeats> repeats_;
  bool was_in_group_ = false;
  bool speaks_early_ = false;
};

NetworkSession::NetworkSession(NetworkOptions options, const worker::Limits& limits)
    : state_(std::make_unique<State>(std::move(options), limits)) {}

NetworkSession::~NetworkSession() = default;

void NetworkSession::run(Record& record, const Assess& assess) {
  state_->run(record, assess);
}

const Cluster& NetworkSession::cluster() const {
  return state_->cluster;
}

std::optional<std::string> NetworkSession::dropped_out() const {
  if (state_->attendance == Attendance::late) return "the others had begun without this node";
  if (state_->attendance != Attendance::lost) return std::nullopt;
  if (const auto& trouble = state_->rendezvous->trouble())
    return "this node could no longer write to the shared directory: " + *trouble;
  return "the others have taken this node for lost, or the run's files were removed";
}

void NetworkSession::finish(const std::function<void()>& speak) {
  state_->finish(speak);
}

}  // namespace gpuproof::run
