// The worker's end of run/nccl_rank.h.
#pragma once

#include <memory>

#include "worker/messages.h"

namespace gpuproof::worker {

/// Keeps NCCL, the buffers and the communicator from one request to the next.
class RankServer {
 public:
  RankServer();
  RankServer(const RankServer&) = delete;
  ~RankServer();

  /// Returns or throws as a step does.
  std::string serve(StepContext& context, const RankRequest& request, RankReport& report);

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace gpuproof::worker
