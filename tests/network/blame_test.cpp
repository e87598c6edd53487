// The planner and the rules of blame, on clusters that are only numbers.
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <random>
#include <set>
#include <utility>

#include "verdict/network/evidence.h"

namespace gpuproof::verdict {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr double kLineRate = 50;

struct Flaw {
  double speed = 1;
  TrialOutcome outcome = TrialOutcome::measured;
  bool only_under_load = false;
  int every = 1;  ///< it shows in one round of so many, from the first
};

struct World {
  World(int size, int rails, unsigned seed = 1) : random(seed) {
    for (int rank = 0; rank < size; ++rank) {
      evidence.nodes.push_back({fmt::format("n{}", rank), Attendance::present,
                                NodeFacts{.nccl_version = "2.28"}, std::vector<Finding>{}});
      set_rails(rank, rails);
    }
  }

  void set_rails(int rank, int count, double rate = kLineRate, const char* model = "H100") {
    std::vector<RailFacts>& rails = evidence.nodes[rank].facts->rails;
    rails.clear();
    for (int at = 0; at < count; ++at)
      rails.push_back({fmt::format("GPU {}", at), model, {fmt::format("mlx5_{}", at)}, rate});
  }

  RailTrial transfer(const Pairing& pairing, const Turn& turn, RailPair pair) {
    RailTrial trial{.round = evidence.rounds, .alone = turn.alone, .rdma = true};
    trial.outcome = TrialOutcome::measured;
    double speed = 1e9;
    const Flaw path = path_flaw(pairing, pair);
    for (const auto& [rank, rail] : {std::pair(pairing.a, pair.a), {pairing.b, pair.b}}) {
      for (const Flaw& flaw : {flaws.contains({rank, rail}) ? flaws[{rank, rail}] : Flaw{}, path}) {
        const bool shows =
            !(flaw.only_under_load && turn.alone) && (evidence.rounds - 1) % flaw.every == 0;
        speed = std::min(
            speed, *evidence.nodes[rank].facts->rails[rail].expected * (shows ? flaw.speed : 1));
        if (shows) trial.outcome = std::max(trial.outcome, flaw.outcome);
      }
    }
    if (trial.outcome == TrialOutcome::measured)
      trial.bandwidth = speed * std::uniform_real_distribution(0.88, 0.97)(random);
    return trial;
  }

  void meet(const Pairing& pairing) {
    std::array<std::vector<RailTrial>, 2> ends;
    for (int number = 0; const Turn& turn : pairing.turns) {
      std::array<std::set<int>, 2> busy;
      for (const RailPair& pair : turn.rails) {
        RailTrial trial = transfer(pairing, turn, pair);
        trial.turn = number;
        for (const std::size_t end : {0U, 1U}) {
          trial.rail = end == 0 ? pair.a : pair.b;
          trial.nics = {fmt::format("mlx5_{}", trial.rail)};
          ends.at(end).push_back(trial);
          EXPECT_TRUE(busy.at(end).insert(trial.rail).second);
        }
      }
      ++number;
    }
    add_transfers(pairing, ends[0], ends[1], evidence);
  }

  Cluster run() {
    for (auto plan = plan_round(evidence); !plan.empty(); plan = plan_round(evidence)) {
      ++evidence.rounds;
      std::set<int> busy;
      for (const Pairing& pairing : plan) {
        EXPECT_TRUE(busy.insert(pairing.a).second && busy.insert(pairing.b).second);
        meet(pairing);
      }
    }
    return judge_cluster(evidence);
  }

  ClusterEvidence evidence;
  std::map<std::pair<int, int>, Flaw> flaws;  ///< by rank and rail
  std::function<Flaw(const Pairing&, RailPair)> path_flaw = [](auto&, auto) { return Flaw{}; };
  std::mt19937 random;
};

std::vector<int> ranks_with(Verdict verdict, const Cluster& cluster) {
  std::vector<int> ranks;
  for (const NetworkNode& node : cluster.nodes) {
    if (node.verdict == verdict) ranks.push_back(node.rank);
  }
  return ranks;
}

Strings ids_in(const Cluster& cluster) {
  Strings ids;
  for (const NetworkFinding& it : cluster.findings) ids.push_back(it.finding.id);
  return ids;
}

/// Returns the rounds that it took.
int expect_all_found(int size, int rails, int bad, unsigned seed) {
  SCOPED_TRACE(fmt::format("{} nodes, {} bad, seed {}", size, bad, seed));
  World world(size, rails, seed);
  std::set<int> guilty;
  // The last node of an odd number has no partner at first.
  if (size % 2 == 1 && bad > 0) guilty.insert(size - 1);
  while (std::cmp_less(guilty.size(), bad))
    guilty.insert(std::uniform_int_distribution(0, size - 1)(world.random));
  const std::array<Flaw, 4> kinds = {
      {{0.25}, {0.65}, {1, TrialOutcome::wrong_data}, {1, TrialOutcome::failed}}};
  for (const int rank : guilty) {
    const int rail = std::uniform_int_distribution(0, rails - 1)(world.random);
    world.flaws[{rank, rail}] = kinds.at(world.random() % kinds.size());
  }
  const Cluster cluster = world.run();
  EXPECT_THAT(ranks_with(Verdict::fail, cluster), testing::ElementsAreArray(guilty));
  EXPECT_THAT(ranks_with(Verdict::unproven, cluster), IsEmpty());
  EXPECT_EQ(cluster.findings.size(), guilty.size());
  for (const auto& [place, flaw] : world.flaws) {
    const auto found =
        std::ranges::find(cluster.findings, std::vector{place.first}, &NetworkFinding::ranks);
    if (found == cluster.findings.end()) continue;
    EXPECT_THAT(found->nics, ElementsAre(fmt::format("mlx5_{}", place.second)));
  }
  return cluster.rounds;
}

TEST(NetworkBlame, FindsAllAmongAThousandNodesInFourRounds) {
  EXPECT_EQ(expect_all_found(1024, 8, 0, 1), 1);
  EXPECT_LE(expect_all_found(1024, 8, 51, 2), 4);
  for (unsigned seed = 3; seed < 9; ++seed)
    EXPECT_LE(expect_all_found(1024 - static_cast<int>(seed % 2), 1, 51, seed), 4);
}

TEST(NetworkBlame, FindsTheBadNodeOfAFew) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    EXPECT_LE(expect_all_found(3, 1 + static_cast<int>(seed % 2), 1, seed), 5);
    for (int size = 4; size < 10; ++size)
      EXPECT_LE(expect_all_found(size, 1 + static_cast<int>(seed % 2), 1, seed), 4);
    expect_all_found(8, 2, 3, seed);
  }
}

TEST(NetworkBlame, TwoNodesCannotTellWhichEnd) {
  for (const auto& [flaw, id, verdict] :
       {std::tuple(Flaw{0.3}, "slow-rail-not-located", Verdict::unproven),
        {{1, TrialOutcome::wrong_data}, "data-corrupted", Verdict::fail},
        {{1, TrialOutcome::failed}, "nodes-cannot-connect", Verdict::fail}}) {
    World world(2, 4);
    world.flaws[{1, 2}] = flaw;
    const Cluster cluster = world.run();
    EXPECT_THAT(ids_in(cluster), ElementsAre(id));
    EXPECT_THAT(ranks_with(Verdict::unproven, cluster), ElementsAre(0, 1));
    EXPECT_EQ(cluster.verdict, verdict);
    EXPECT_EQ(cluster.rounds, 2);
  }
  EXPECT_EQ(World(2, 4).run().verdict, Verdict::pass);
}

TEST(NetworkBlame, ABadNodeInEveryPairIsNotASlowFabric) {
  World world(4, 1);
  world.flaws[{1, 0}] = world.flaws[{2, 0}] = {0.4};
  EXPECT_THAT(ranks_with(Verdict::fail, world.run()), ElementsAre(1, 2));
}

TEST(NetworkBlame, SlownessEverywhereBlamesNoNode) {
  for (const bool on_one_rail : {false, true}) {
    World world(8, 4);
    world.path_flaw = [&](auto&, RailPair pair) {
      return Flaw{!on_one_rail || pair.a == 2 ? 0.4 : 1};
    };
    const Cluster cluster = world.run();
    EXPECT_THAT(ids_in(cluster), ElementsAre("fabric-slow"));
    EXPECT_EQ(cluster.findings.at(0).finding.evidence.size(), on_one_rail ? 1U : 4U);
    EXPECT_EQ(cluster.verdict, Verdict::pass);
    world.evidence.strict = true;
    EXPECT_EQ(judge_cluster(world.evidence).verdict, Verdict::fail);
  }
}

TEST(NetworkBlame, AFaultOnTheRouteIsInNeitherNode) {
  for (const auto& [flaw, id, verdict] :
       {std::tuple(Flaw{0.3}, "path-slow", Verdict::pass),
        {{.speed = 0.3, .every = 99}, "path-congested", Verdict::pass},
        {{1, TrialOutcome::failed}, "path-fails", Verdict::fail},
        {{1, TrialOutcome::failed, false, 99}, "path-failed-once", Verdict::pass},
        {{1, TrialOutcome::wrong_data, false, 99}, "path-corrupts", Verdict::fail}}) {
    World world(8, 2);
    const Flaw on_route = flaw;
    world.path_flaw = [&](const Pairing& it, RailPair pair) {
      return it.a == 2 && it.b == 3 && pair.a == 1 ? on_route : Flaw{};
    };
    const Cluster cluster = world.run();
    ASSERT_THAT(ids_in(cluster), ElementsAre(id));
    EXPECT_THAT(cluster.findings[0].ranks, ElementsAre(2, 3));
    EXPECT_THAT(ranks_with(Verdict::fail, cluster), IsEmpty());
    EXPECT_EQ(cluster.verdict, verdict);
  }
}

TEST(NetworkBlame, WrongDataThatComesAndGoesIsStillTraced) {
  World world(8, 2);
  world.flaws[{5, 0}] = {1, TrialOutcome::wrong_data, false, 3};
  const Cluster cluster = world.run();
  EXPECT_THAT(ids_in(cluster), ElementsAre("rail-corrupts"));
  EXPECT_THAT(ranks_with(Verdict::fail, cluster), ElementsAre(5));
}

TEST(NetworkBlame, ARailThatIsFastAloneIsOnlyAWarning) {
  World world(6, 4);
  world.flaws[{3, 1}] = {.speed = 0.5, .only_under_load = true};
  const Cluster cluster = world.run();
  EXPECT_THAT(ids_in(cluster), ElementsAre("rail-slow-under-load"));
  EXPECT_EQ(cluster.verdict, Verdict::pass);
}

TEST(NetworkBlame, ASlowRailOnABusyGpuIsUnproven) {
  World world(6, 2);
  world.flaws[{3, 1}] = {0.5};
  world.evidence.nodes[3].facts->rails[1].is_busy = true;
  const Cluster cluster = world.run();
  EXPECT_THAT(ids_in(cluster), ElementsAre("rail-slow-while-busy"));
  EXPECT_THAT(ranks_with(Verdict::unproven, cluster), ElementsAre(3));
}

TEST(NetworkBlame, ASlowerKindOfNodeIsNeitherBlamedNorACover) {
  World world(10, 2);
  for (const int rank : {0, 1, 2}) world.set_rails(rank, 2, kLineRate / 2, "A100");
  EXPECT_EQ(World(world).run().verdict, Verdict::pass);
  world.flaws[{3, 0}] = {0.5};  // the one whose first partner is of the slower kind
  EXPECT_THAT(ranks_with(Verdict::fail, world.run()), ElementsAre(3));
}

TEST(NetworkBlame, APortAtHalfItsRateIsHeldToItsPeers) {
  World world(6, 2);
  world.evidence.nodes[4].facts->rails[1].expected = kLineRate / 2;
  EXPECT_THAT(ranks_with(Verdict::fail, world.run()), ElementsAre(4));
}

TEST(NetworkBlame, ExtraRailsAreTestedAcrossButNotBlamedWithoutARoute) {
  World world(4, 2);
  world.set_rails(1, 5);
  EXPECT_EQ(World(world).run().verdict, Verdict::pass);
  world.path_flaw = [](auto&, RailPair pair) {
    return pair.a == pair.b ? Flaw{} : Flaw{1, TrialOutcome::failed};
  };
  const Cluster cluster = world.run();
  EXPECT_THAT(ids_in(cluster), ElementsAre("rail-untested"));
  EXPECT_THAT(ranks_with(Verdict::unproven, cluster), ElementsAre(1));
}

TEST(NetworkBlame, WhereNothingConnectsNoNodeIsBlamed) {
  World world(64, 1);
  world.path_flaw = [](auto&, auto) { return Flaw{1, TrialOutcome::failed}; };
  const Cluster cluster = world.run();
  EXPECT_THAT(ids_in(cluster), ElementsAre("nodes-cannot-connect"));
  EXPECT_THAT(ranks_with(Verdict::fail, cluster), IsEmpty());
  EXPECT_EQ(cluster.rounds, 3);
}

TEST(NetworkBlame, ANodeThatWasNeverTestedIsUnproven) {
  World world(5, 1);
  world.set_rails(0, 0);
  world.evidence.nodes[3].facts->rails[0].obstacle =
      Check{.status = Status::skip, .skip_reason = SkipReason::library_absent};
  const Cluster cluster = world.run();
  EXPECT_THAT(ranks_with(Verdict::unproven, cluster), ElementsAre(0, 3));
  EXPECT_THAT(plan_groups(world.evidence).at(0).ranks, ElementsAre(1, 2, 4));
  EXPECT_EQ(cluster.verdict, Verdict::unproven);
}

/// After healthy pairs. `outcome_of` gives each node's, or nothing if the node is lost.
Cluster run_groups(
    int size, const std::function<std::optional<TrialOutcome>(const GroupRun&, int)>& outcome_of) {
  World world(size, 1);
  world.run();
  ClusterEvidence& evidence = world.evidence;
  for (auto plan = plan_groups(evidence); !plan.empty(); plan = plan_groups(evidence)) {
    for (GroupRun& run : plan) {
      for (const int rank : run.ranks) {
        if (const auto outcome = outcome_of(run, rank)) {
          run.results[rank] = {.outcome = *outcome,
                               .collectives = {static_cast<int>(run.ranks.size())}};
        } else {
          evidence.nodes[rank].attendance = Attendance::lost;
        }
      }
      evidence.groups.push_back(run);
    }
  }
  return judge_cluster(evidence);
}

TEST(NetworkGroups, TheNodeThatSpoilsThemIsFoundAndLeftOut) {
  for (const TrialOutcome fault : {TrialOutcome::failed, TrialOutcome::wrong_data}) {
    for (int size = 3; size < 8; ++size) {
      for (int bad = 0; bad < size; ++bad) {
        const Cluster cluster = run_groups(size, [&](const GroupRun& run, int) {
          return std::ranges::count(run.ranks, bad) > 0 ? fault : TrialOutcome::measured;
        });
        EXPECT_THAT(ids_in(cluster), ElementsAre("node-fails-collectives")) << size << " " << bad;
        EXPECT_THAT(ranks_with(Verdict::fail, cluster), ElementsAre(bad));
        EXPECT_EQ(cluster.collectives.value_or(Collectives{}).nodes, size - 1);
      }
    }
  }
}

TEST(NetworkGroups, WhatFailsOnlyAtScaleOrEverywhereBlamesNoNode) {
  for (const bool everywhere : {false, true}) {
    const Cluster cluster = run_groups(6, [&](const GroupRun& run, int) {
      return run.is_whole || everywhere ? TrialOutcome::failed : TrialOutcome::measured;
    });
    EXPECT_THAT(ids_in(cluster), ElementsAre("collective-fails"));
    EXPECT_THAT(ranks_with(Verdict::fail, cluster), IsEmpty());
    EXPECT_EQ(cluster.verdict, Verdict::fail);
  }
}

TEST(NetworkGroups, WrongDataOnceIsNeverForgotten) {
  bool is_first = true;
  const Cluster cluster = run_groups(4, [&](const GroupRun&, int) {
    return std::exchange(is_first, false) ? TrialOutcome::wrong_data : TrialOutcome::measured;
  });
  EXPECT_THAT(ids_in(cluster), ElementsAre("collective-corrupts"));
}

TEST(NetworkGroups, TheRestStartAgainWithoutALostNode) {
  const Cluster cluster = run_groups(4, [](const GroupRun& run, int rank) {
    const auto outcome = run.ranks.size() == 4 ? TrialOutcome::failed : TrialOutcome::measured;
    return rank == 3 ? std::nullopt : std::optional(outcome);
  });
  EXPECT_THAT(ids_in(cluster), ElementsAre("node-lost"));
  EXPECT_THAT(ranks_with(Verdict::pass, cluster), ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace gpuproof::verdict
