// One node's part in a run of `network`.
#pragma once

#include <memory>

#include "run/network/rendezvous.h"
#include "run/recorder.h"

namespace gpuproof::run {

struct NetworkOptions {
  Seat seat{};
  std::string directory{};  ///< in which the nodes meet; one node alone needs none
  double timeout = 120;     ///< NFS may take 60 s to show a new file
  double nccl_seconds = 60;
  std::function<void(const std::string&)> tell{};  ///< how a long run is getting on
};

class NetworkSession {
 public:
  NetworkSession(NetworkOptions options, const worker::Limits& limits);
  NetworkSession(const NetworkSession&) = delete;
  ~NetworkSession();

  /// Meets the others, does its part of every round, and fills in the record. Throws UsageError.
  void run(Record& record, const Assess& assess);

  /// The whole result, which is the same on every node that saw the run to its end.
  const Cluster& cluster() const;
  /// Why this node dropped out of a run that went on or may have, if it did.
  std::optional<std::string> dropped_out() const;

  /// Calls `speak` on one node, the lowest that is left, once all have come this far. The others
  /// return only after that, since a launcher may end every task when the first one fails.
  void finish(const std::function<void()>& speak);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuproof::run
