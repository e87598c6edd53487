#pragma once

#include <functional>

#include "platform/process.h"
#include "platform/system.h"
#include "util/time.h"
#include "worker/messages.h"

namespace gpuproof::worker {

/// The argument that makes the executable a worker. It is no part of the user's interface.
constexpr const char* kWorkerArgument = "internal-worker";

/// Carries out the supervisor's requests until it closes the channel. Only here are NVIDIA's
/// libraries ever loaded.
void serve_supervisor();

struct Limits {
  /// Generous, because a cold cuDNN on a network file system can take half of it.
  double step_seconds = 60;
  std::optional<Instant> deadline{};
  std::function<bool()> is_cancelled{};

  /// Whether a signal, the deadline or the caller has ended the run.
  bool stopped() const {
    return platform::stop_signal() != 0 || (deadline && Clock::now() >= *deadline) ||
           (is_cancelled && is_cancelled());
  }
};

enum class Ending {
  answered,
  not_started,
  crashed,
  killed,  ///< from outside, as when the host runs out of memory
  timed_out,
  stopped,  ///< by a signal or the run's deadline
};

struct WorkerResult {
  Ending ending = Ending::answered;
  WorkerMessage message{};     ///< the last that came
  std::string worker_error{};  ///< what became of a worker that did not answer
  double seconds = 0;          ///< without the time that it waited for the supervisor
  std::optional<FailureCause>
      limit{};           ///< of the host, that ended the worker or kept it from starting
  bool lingers = false;  ///< it could not be killed

  /// The failure that the worker reported, or its own error as one.
  std::optional<FailedStep> failure() const;
  /// Whether the worker is gone, or of no further use.
  bool has_broken_down() const { return failure() || message.needs_restart; }
};

/// Sees to what a worker asks for in the middle of a step.
using Attendant = std::function<void(const WorkerMessage&)>;

/// The supervisor's end of a worker process. The process dies with the thread that made it.
class Worker {
 public:
  /// If the process cannot be started, that is the result of each request.
  explicit Worker(const Limits& limits, const platform::EnvironmentChanges& environment = {});
  Worker(const Worker&) = delete;
  ~Worker();

  void send(const WorkerRequest& request);
  /// Waits within the limits. Unless the worker answers, it is killed.
  WorkerResult await(const Attendant& attend = {});

  WorkerResult ask(const WorkerRequest& request, const Attendant& attend = {}) {
    send(request);
    return await(attend);
  }

 private:
  void listen(WorkerResult& result, const Attendant& attend);
  void describe_error(WorkerResult& result);

  const Limits& limits_;
  std::optional<platform::ChildProcess> process_;
  WorkerResult not_started_{.ending = Ending::not_started};
  bool idle_ = true;
};

}  // namespace gpuproof::worker
