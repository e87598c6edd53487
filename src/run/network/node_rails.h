// This node's GPUs as ranks of NCCL: in pairs with another node's, and with all the good nodes'.
#pragma once

#include <memory>

#include "run/nccl_rank.h"
#include "run/network/rendezvous.h"
#include "verdict/network/evidence.h"

namespace gpuproof::run {

/// What all the nodes must do alike in one step.
struct Workload {
  int step = 0;
  int round = 0;
  std::uint64_t largest_bytes = 0;
  std::uint32_t seed = 0;
};

struct GroupSeat {
  int rank = 0;
  int gpus = 0;
};

/// One measurement, made several times.
struct Repeats {
  std::vector<double> bandwidths{};
  std::vector<double> latencies{};

  void add(const CollectiveResult& result);
  Metric bandwidth(const std::string& id, const std::string& counting) const;
  Metric latency(const std::string& id, const std::string& counting) const;
};

class NodeRails {
 public:
  /// `seconds` is the deadline of each request to NCCL.
  NodeRails(Supervisor& supervisor, int rank, double seconds)
      : supervisor_(supervisor), rank_(rank), seconds_(seconds) {}

  /// By rail, those of its best trial beside the other rails.
  std::map<int, Repeats> best_repeats;

  /// Starts a worker on each GPU.
  verdict::NodeFacts survey();
  std::vector<RailTrial> meet(const verdict::Pairing& pairing, const Workload& work,
                              Rendezvous& rendezvous);
  /// No pair of rails can follow it.
  verdict::GroupResult join_group(const std::vector<GroupSeat>& group, const Workload& work,
                                  Rendezvous& rendezvous);

 private:
  struct Rail {
    std::unique_ptr<NcclRank> rank;
    bool is_started = false;
  };
  class PairTurn;

  Supervisor& supervisor_;
  int rank_;
  double seconds_;
  std::vector<Rail> rails_;
};

}  // namespace gpuproof::run
