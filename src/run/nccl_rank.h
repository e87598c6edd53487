// One GPU's worker as one rank of a communicator between machines.
#pragma once

#include <functional>
#include <memory>

#include "run/nccl_log.h"
#include "run/step_runner.h"
#include "step/collective_types.h"

namespace gpuproof::run {

enum class RankStatus {
  done,  ///< which a collective with wrong words is too
  /// No error and no end: some rank is absent or has stalled, and it may be this one.
  timed_out,
  peer_lost,    ///< NCCL's remote error: a peer died or gave up, or the network to it failed
  nccl_failed,  ///< any other error of NCCL's, such as versions that differ
  gpu_failed,   ///< CUDA failed here, or the worker crashed
  /// NCCL is absent or does not suit, or the host or the GPU's memory is short: nobody's fault.
  unable,
  cancelled,  ///< by the caller, a signal or the run's deadline
};

using worker::RankPhase;

struct RankResult {
  RankStatus status = RankStatus::done;
  RankPhase phase = RankPhase::starting;
  /// The same as a check without an id: status, detail, skip_reason, cause and seconds. Wrong words
  /// make it fail.
  Check check{};
  std::optional<int> nccl_status{};  ///< the ncclResult_t
  std::string nccl_message{};        ///< its last warning

  std::string nccl_version{};       ///< once it is loaded
  std::uint64_t largest_bytes = 0;  ///< from `start`: the most that this GPU should be asked for
  std::string id{};                 ///< from `make_id`, in hexadecimal
  CollectiveResult collective{};    ///< from `measure`
  NcclPath path{};                  ///< whole only after `measure`, since NCCL connects late
};

/// Each request only sends, and `await` gives its result, so one thread drives all the ranks of a
/// machine: send to each, then await each. That thread must outlive them. A request's `seconds`
/// count from when it is sent.
///
/// After any status but `done` the worker is gone, and with it the communicator and its ids. The
/// next `start`, `make_id` or `join` has a new one; otherwise a worker serves round after round.
class NcclRank {
 public:
  /// NCCL_ALGO is set when the worker starts, so another choice takes another NcclRank.
  enum class Algorithm { users, ring };

  /// The worker sees `visible`, which should be all the machine's GPUs in the communicator.
  NcclRank(Supervisor& supervisor, Device& gpu, Group visible, Algorithm algorithm);
  NcclRank(const NcclRank&) = delete;
  ~NcclRank();

  /// Makes a context and loads NCCL, which `make_id` and `join` would otherwise do in their time.
  void start(double seconds);
  /// This worker must then live until all have joined. An id serves one communicator.
  void make_id(double seconds);
  /// Leaves the last communicator first.
  void join(const std::string& id, int rank, int size, double seconds);
  /// All ranks give the same arguments. Each size is rounded to what the ranks can share evenly.
  void measure(Collective collective, const std::vector<std::uint64_t>& sizes, std::uint32_t seed,
               double seconds);
  /// A rank that leaves while its peers still measure is `peer_lost` to them; `measure` ends with
  /// an exchange among all, so leaving after it is safe.
  void leave(double seconds);

  /// Asks `is_cancelled` twenty times a second.
  RankResult await(const std::function<bool()>& is_cancelled = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gpuproof::run
