// What the supervisor and a worker say to each other, one line of JSON at a time.
#pragma once

#include "cuda/nvml.h"
#include "step/collective_types.h"
#include "step/step.h"

namespace gpuproof::worker {

enum class Task {
  list_nvml,  ///< start NVML and list the GPUs
  read_nvml,  ///< one GPU's readings now
  read_health,
  read_topology,  ///< between the GPU and its peer
  describe_nccl,
  load_driver,  ///< its path and version, without starting it
  list_cuda,
  run_step,
  serve_as_rank,
  proceed,  ///< after a claim of the host link, a note of load, a heartbeat or a handover
};

enum class RankPhase { starting, making_id, joining, measuring, leaving };

/// For a worker that is one rank of a communicator between machines.
struct RankRequest {
  RankPhase phase = RankPhase::starting;
  double seconds = 0;
  std::string id{};
  int rank = 0;
  int size = 0;
  Collective collective = Collective::all_reduce;
  std::vector<std::uint64_t> sizes{};
};

struct RankReport {
  std::uint64_t largest_bytes = 0;
  std::string id{};
  CollectiveResult collective{};
  std::optional<int> nccl_status{};
};

struct WorkerRequest {
  Task task = Task::proceed;
  std::string uuid{};
  Strings peers{};  ///< the UUIDs of the further GPUs
  std::string step{};
  std::uint32_t seed = 0;
  Effort effort = Effort::brief;
  TimeSlice time_slice{};
  std::vector<std::uint32_t> handover{};
  std::map<std::string, std::string> libraries{};
  std::optional<RankRequest> rank{};
};

enum class MessageKind {
  progress,
  claim_host_link,
  release_host_link,
  under_load,
  heartbeat,
  hand_over,
  done
};

/// Each message holds all that is known so far, so the last one before a crash loses nothing.
struct WorkerMessage {
  MessageKind kind = MessageKind::done;
  std::optional<Phase> phase{};
  std::string activity{};  ///< the same in words
  Stack stack{};
  bool simulated = false;
  /// Why the task could not be done; for a step, why CUDA did not start or list the GPU.
  std::optional<FailedStep> failure{};

  std::vector<NvmlDevice> nvml_devices{};
  std::vector<Device> cuda_devices{};  ///< for a step, its own GPU
  std::optional<Readings> readings{};
  std::optional<Health> health{};
  std::vector<Xid> xids{};
  std::optional<std::string> topology{};

  Outcome outcome{};
  std::optional<RankReport> rank{};
  Heartbeat heartbeat{};
  std::vector<std::uint32_t> handover{};
  bool has_context = false;
  /// A call failed, and may have left an error that only a new process is free of.
  bool needs_restart = false;
};

std::string to_line(const WorkerRequest& request);
std::string to_line(const WorkerMessage& message);
WorkerRequest parse_request(const std::string& line);
WorkerMessage parse_message(const std::string& line);

}  // namespace gpuproof::worker
