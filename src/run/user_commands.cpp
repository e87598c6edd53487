#include "run/user_commands.h"

#include <algorithm>
#include <system_error>

#include "cuda/visible_devices.h"
#include "record/queries.h"
#include "run/rounds.h"
#include "worker/command_keeper.h"

namespace gpuproof::run {
namespace {

/// One run of a command on one GPU.
class CommandRun {
 public:
  CommandRun(GpuRunner& runner, const UserCommand& command)
      : runner_(runner), limits_(runner.supervisor.limits), command_(command) {}

  Outcome run() {
    Strings arguments = {worker::kKeeperArgument, command_.id};
    arguments.insert(arguments.end(), command_.words.begin(), command_.words.end());
    Outcome outcome;
    try {
      platform::ChildProcess keeper(arguments, environment());
      outcome = await(keeper);
      keeper.dismiss(1);
    } catch (const std::system_error& error) {
      outcome.check = lost_to_host(FailureCause::worker_not_started, error.what());
    }
    outcome.check.seconds = seconds_;
    for (Metric& metric : outcome.metrics) metric.readings = load_;
    return outcome;
  }

 private:
  /// Only the mask changes: the libraries and settings are the user's own.
  platform::EnvironmentChanges environment() const {
    platform::EnvironmentChanges changes =
        worker_environment(runner_.supervisor, {&runner_.device});
    std::erase_if(changes, [](const auto& change) { return change.first != kVisibleDevices; });
    return changes;
  }

  static Check lost_to_host(FailureCause cause, const std::string& detail) {
    Check check = skipped_check("", SkipReason::host_limit, detail);
    check.cause = cause;
    return check;
  }

  Outcome await(platform::ChildProcess& keeper) {
    constexpr double kSecondsPerLook = 0.05;
    constexpr int kLooksPerReading = 5;
    const Stopwatch watch;
    for (int look = 1; !limits_.stopped() && seconds_ < limits_.step_seconds; ++look) {
      const std::optional<std::string> line = keeper.receive(kSecondsPerLook);
      seconds_ = watch.seconds();
      // A scheduler's SIGTERM reaches the command too.
      if (platform::stop_signal() != 0) break;
      if (line) return worker::parse_message(*line).outcome;
      if (const auto ending = keeper.ending())
        return {lost_to_host(FailureCause::killed, "the command's parent " + ending->description)};
      if (look % kLooksPerReading == 0) take_readings();
    }
    return {cut_short(keeper)};
  }

  /// Much of a command's time may go on the host, and an idle GPU's clocks and link say nothing.
  void take_readings() {
    const std::optional<Readings> readings = runner_.supervisor.nvml.read(runner_.device);
    if (!readings || !is_working(*readings)) return;
    load_ = readings;
    if (runner_.device.health) add_sample(runner_.device.health->load, *readings);
  }

  Check cut_short(platform::ChildProcess& keeper) const {
    const bool was_stopped = limits_.stopped();
    keeper.send("");
    const std::optional<std::string> line =
        keeper.receive(was_stopped ? 1 : worker::kSecondsToRelease + 1);
    if (was_stopped) return stopped_check("");
    Check check{.status = Status::fail,
                .detail = fmt::format("the command did not end within {:g} s, which --timeout sets",
                                      limits_.step_seconds),
                .cause = FailureCause::timeout};
    if (runner_.device.sharing == Sharing::shared) {
      check.status = Status::skip;
      check.skip_reason = SkipReason::busy;
      check.detail += ", on a GPU that others are using";
    }
    if (!line) check.detail += "; it could not be killed";
    const std::string output = line ? worker::parse_message(*line).activity : "";
    if (!output.empty()) check.detail += "; last output: " + output;
    return check;
  }

  GpuRunner& runner_;
  const worker::Limits& limits_;
  const UserCommand& command_;
  double seconds_ = 0;
  std::optional<Readings> load_;  // the latest
};

/// A command's exit code proves nothing of a GPU, so some kernel of ours must run beside it.
void prove_if_nothing_else_does(GpuRunner& runner) {
  std::vector<Check>& checks = runner.device.checks;
  const auto was_selected = [](const Check& check) {
    return check.id != kContextCheck && check.skip_reason != SkipReason::excluded;
  };
  if (std::ranges::any_of(checks, was_selected)) return;
  for (const char* id : {"kernel.native", "kernel.jit"}) {
    const Check check = runner.run(worker::step_named(id), Effort::brief).check;
    Check* excluded = find_by_id(checks, id);
    (excluded != nullptr ? *excluded : checks.emplace_back()) = check;
    if (check.skip_reason != SkipReason::build_limit) return;
  }
}

}  // namespace

void run_user_commands(GpuRunner& runner) {
  const Request& request = runner.supervisor.record.request;
  if (!request.also) return;
  prove_if_nothing_else_does(runner);
  // Our context would hold memory, and in exclusive mode the whole GPU.
  runner.retire_worker();
  Device& device = runner.device;
  const int count = request.rounds.value_or(1);
  const int total = count * static_cast<int>(request.also->size());
  int done = 0;
  std::map<std::string, Rounds> rounds;
  for (int round = 1; round <= count; ++round) {
    for (const UserCommand& command : *request.also) {
      runner.set_progress(count > 1 ? fmt::format("round {}: {}", round, command.id) : command.id,
                          done++, total);
      if (!rounds[command.id].wants_more()) continue;
      const std::optional<Check> obstacle = runner.obstacle();
      rounds[command.id].add(obstacle ? Outcome{*obstacle} : CommandRun(runner, command).run());
    }
  }
  for (const UserCommand& command : *request.also) {
    Outcome outcome = rounds.at(command.id).combined();
    outcome.check.id = command.id;
    outcome.check.also = true;
    device.checks.push_back(outcome.check);
    device.metrics.insert(device.metrics.end(), outcome.metrics.begin(), outcome.metrics.end());
  }
}

}  // namespace gpuproof::run
