#include "worker/messages.h"

#include <array>

#include "record/reflection.h"

namespace gpuproof::worker {

constexpr auto names_of(Task) {
  return std::array{"list-nvml",   "read-nvml", "read-health", "read-topology", "describe-nccl",
                    "load-driver", "list-cuda", "run-step",    "serve-as-rank", "proceed"};
}
constexpr auto names_of(RankPhase) {
  return std::array{"starting", "making-id", "joining", "measuring", "leaving"};
}
constexpr auto names_of(MessageKind) {
  return std::array{"progress",   "claim-host-link", "release-host-link",
                    "under-load", "heartbeat",       "hand-over",
                    "done"};
}

}  // namespace gpuproof::worker

namespace gpuproof {

constexpr auto names_of(Effort) {
  return std::array{"brief", "quick", "patient", "thorough"};
}

constexpr auto names_of(Collective) {
  return std::array{"all-reduce", "all-gather", "all-to-all"};
}

#define F GPUPROOF_FIELD
GPUPROOF_FIELDS(CollectivePoint, F(bytes), F(seconds), F(bus_bandwidth))
GPUPROOF_FIELDS(CollectiveResult, F(points), F(checked_words), F(wrong_words), F(wrong_at),
                F(wrong_from))
GPUPROOF_FIELDS(worker::RankRequest, F(phase), F(seconds), F(id), F(rank), F(size), F(collective),
                F(sizes))
GPUPROOF_FIELDS(worker::RankReport, F(largest_bytes), F(id), F(collective), F(nccl_status))
GPUPROOF_FIELDS(NvmlDevice, F(device), F(permitted), F(mig_without_instances), F(failure))
GPUPROOF_FIELDS(Outcome, F(check), F(metrics), F(curves), F(image), F(libraries), F(peer_access),
                F(companion_check), F(metrics_by_gpu), F(hashes))
GPUPROOF_FIELDS(TimeSlice, F(seconds), F(seconds_per_heartbeat), F(cycle), F(memory_share),
                F(memory_bytes), F(resident_bytes), F(companion), F(replay))
GPUPROOF_FIELDS(Heartbeat, F(seconds), F(rate), F(unit), F(is_steady), F(is_measured))
GPUPROOF_FIELDS(worker::WorkerRequest, F(task), F(uuid), F(peers), F(step), F(seed), F(effort),
                F(time_slice), F(handover), F(libraries), F(rank))
GPUPROOF_FIELDS(worker::WorkerMessage, F(kind), F(phase), F(activity), F(stack), F(simulated),
                F(failure), F(nvml_devices), F(cuda_devices), F(readings), F(health), F(xids),
                F(topology), F(outcome), F(rank), F(heartbeat), F(handover), F(has_context),
                F(needs_restart))
#undef F

}  // namespace gpuproof

namespace gpuproof::worker {

namespace {

template <class Message>
Message parse(const std::string& line) {
  Message message;
  codec::read(line, message);
  return message;
}

}  // namespace

std::string to_line(const WorkerRequest& request) {
  return codec::write(request);
}

std::string to_line(const WorkerMessage& message) {
  return codec::write(message);
}

WorkerRequest parse_request(const std::string& line) {
  return parse<WorkerRequest>(line);
}

WorkerMessage parse_message(const std::string& line) {
  return parse<WorkerMessage>(line);
}

}  // namespace gpuproof::worker
