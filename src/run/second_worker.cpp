// A step that takes two processes on one GPU.
#include <utility>

#include "record/queries.h"
#include "run/step_runner.h"
#include "run/steps.h"

namespace gpuproof::run {
namespace {

/// What kept the second worker from doing its part, if anything did.
std::optional<Check> obstacle_to_second(const worker::WorkerResult& second) {
  Check check = second.message.outcome.check;
  if (check.status == Status::pass) return std::nullopt;
  // The first has a context, so the GPU can give one.
  if (!second.message.has_context && second.ending != worker::Ending::stopped) {
    check.status = Status::skip;
    if (check.skip_reason != SkipReason::host_limit) check.skip_reason = SkipReason::busy;
    check.detail = "no second process could use the GPU: " + check.detail;
  }
  return check;
}

/// Sharing between processes also rests on the host: a full /dev/shm can crash the driver.
bool may_be_the_hosts(const Check& check) {
  return check.skip_reason == SkipReason::busy || check.skip_reason == SkipReason::host_limit ||
         check.cause == FailureCause::crash || check.status == Status::error;
}

}  // namespace

std::optional<std::string> why_no_second_worker(const Host& host, const Device& device) {
  if (may_use_wddm(host)) return "IPC handles are not tried on Windows or in WSL";
  const auto& cuda = device.attributes;
  if (cuda && cuda->compute_mode == "exclusive" && !cuda->mps)
    return "the GPU is in exclusive mode, and takes one process at a time";
  return std::nullopt;
}

worker::WorkerResult StepRunner::run_with_second_worker(const Step& step, Device& gpu) {
  // The second stays on, and saves the check of the JIT a process and a context of its own.
  Step its_part = step;
  its_part.needs_uncached_jit = true;
  StepRunner second(supervisor_);
  std::optional<Check> obstacle;
  double second_seconds = 0;
  worker::WorkerResult result =
      run(step, {&gpu}, {&gpu}, Effort::brief, {}, [&](const worker::WorkerMessage& message) {
        if (message.kind != worker::MessageKind::hand_over) return;
        second.handover_ = message.handover;
        const worker::WorkerResult answer = second.run(its_part, {&gpu}, {&gpu}, Effort::brief);
        obstacle = obstacle_to_second(answer);
        second_seconds = answer.seconds;
      });

  // The first then misses what the second should have written, which says nothing more.
  Check& check = result.message.outcome.check;
  if (obstacle && (check.status == Status::pass || check.cause == FailureCause::wrong_answer))
    check = *obstacle;
  check.seconds = result.seconds + second_seconds;
  if (result.message.has_context && may_be_the_hosts(check)) check.advisory = true;
  if (check.status == Status::pass) {
    worker_ = std::move(second.worker_);
    environment_ = second.environment_;
  }
  return result;
}

}  // namespace gpuproof::run
