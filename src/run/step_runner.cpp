#include "run/step_runner.h"

#include <algorithm>
#include <span>
#include <utility>

#include "catalog/other_libraries.h"
#include "cuda/visible_devices.h"
#include "record/host_limits.h"
#include "record/queries.h"
#include "run/steps.h"

namespace gpuproof::run {
namespace {

// Each would make a check prove something other than it says. The record still shows them.
const Strings kVariablesRemoved = {"CUDA_FORCE_PTX_JIT",
                                   "CUDA_FORCE_JIT",
                                   "CUDA_LAUNCH_BLOCKING",
                                   "NVIDIA_TF32_OVERRIDE",
                                   "CUBLAS_EMULATE_SINGLE_PRECISION",
                                   "CUBLAS_EMULATE_DOUBLE_PRECISION"};

// NCCL then opens no socket but on the loopback, and cannot fail on the cluster's network settings.
const platform::EnvironmentChanges kWithinThisMachine = {
    {"NCCL_SOCKET_IFNAME", "lo"},  {"NCCL_IB_DISABLE", "1"}, {"NCCL_NET", "Socket"},
    {"NCCL_NET_PLUGIN", "none"},   {"NCCL_RAS_ENABLE", "0"}, {"NCCL_MNNVL_ENABLE", "0"},
    {"NCCL_COMM_ID", std::nullopt}};

void search_first_in(Strings directories, platform::EnvironmentChanges& changes) {
  if (directories.empty()) return;
  const auto inherited = platform::environment_variable(platform::kLibraryPathVariable);
  if (inherited && !inherited->empty()) directories.push_back(*inherited);
  changes[platform::kLibraryPathVariable] = join(directories, {&platform::kPathSeparator, 1});
}

/// Makes a failure of doing without a library that --require or --strict asks for.
void enforce_required_library(const Supervisor& supervisor, const Step& step, Check& check) {
  const Request& asked = supervisor.record.request;
  if (step.library.empty() || is_advisory(step, asked)) return;
  if (!asked.strict && !contains(asked.require, step.library)) return;
  // A step may do without its library, and then it passes or warns.
  const bool did_without =
      check.status == Status::warn ||
      (check.status == Status::pass && !supervisor.libraries().paths.contains(step.library));
  if (did_without || check.skip_reason == SkipReason::library_absent ||
      check.skip_reason == SkipReason::library_unsupported) {
    check.status = Status::fail;
    check.cause = FailureCause::library_required;
    check.skip_reason.reset();
    check.detail = fmt::format("{} is required: {}", step.library, check.detail);
  }
}

}  // namespace

platform::EnvironmentChanges worker_environment(const Supervisor& supervisor, Group visible) {
  platform::EnvironmentChanges changes;
  for (const std::string& name : kVariablesRemoved) changes[name] = std::nullopt;
  std::ranges::sort(visible, std::less());
  // Without NVML it is not known whether a UUID is a MIG instance's, which the mask spells
  // otherwise.
  const Record& record = supervisor.record;
  if (visible.front()->index || record.devices.size() + record.other_devices.size() > 1) {
    Strings uuids;
    for (const Device* device : visible) uuids.push_back(device->uuid);
    changes[kVisibleDevices] = join(uuids, ",");
  }
  search_first_in(supervisor.libraries().search_first, changes);
  return changes;
}

void learn_about_device(Device& device, const Device& seen) {
  device.attributes = seen.attributes;
  device.compute_capability = seen.compute_capability;
  if (device.name.empty()) device.name = seen.name;
  if (device.pci_bus_id.empty()) device.pci_bus_id = seen.pci_bus_id;
  if (seen.attributes->mps && device.sharing != Sharing::mig) device.sharing = Sharing::shared;
}

Check check_from(const worker::WorkerResult& result, bool gpu_is_shared) {
  if (result.ending == worker::Ending::stopped) return stopped_check("");
  const auto failure = result.failure();
  if (!failure) return result.message.outcome.check;
  Check check{.detail = failure->message, .cause = failure->cause, .phase = failure->phase};
  if (failure->code != CallError::kMissing) check.cuda_status = failure->code;
  // A slow disk and another user's long kernel look like a hang, and are no fault of the GPU.
  const bool hung = result.ending == worker::Ending::timed_out;
  if (comes_from_host(failure)) {
    check.skip_reason = SkipReason::host_limit;
  } else if (hung && check.phase == Phase::loading_library) {
    check.skip_reason = SkipReason::out_of_time;
  } else if (hung && gpu_is_shared) {
    check.skip_reason = SkipReason::busy;
    check.detail += ", on a GPU that others are using";
  }
  check.status = check.skip_reason ? Status::skip : Status::fail;
  return check;
}

worker::WorkerResult StepRunner::run(const Step& step, const Group& gpus, const Group& visible,
                                     Effort effort, const TimeSlice& time_slice,
                                     const worker::Attendant& attend) {
  worker::WorkerRequest request{.task = worker::Task::run_step,
                                .uuid = gpus.front()->uuid,
                                .step = step.id,
                                .seed = supervisor_.record.request.seed,
                                .effort = effort,
                                .time_slice = time_slice,
                                .handover = handover_,
                                .libraries = supervisor_.libraries().paths};
  for (const Device* peer : std::span(gpus).subspan(1)) request.peers.push_back(peer->uuid);
  platform::EnvironmentChanges environment = worker_environment(supervisor_, visible);
  if (step.library == "nccl")
    environment.insert(kWithinThisMachine.begin(), kWithinThisMachine.end());
  if (other_library(step.library) != nullptr)
    search_first_in(supervisor_.libraries().search_first_for_others, environment);
  // It uses no library, so whichever worker is there will do for its first.
  if (step.needs_second_worker && worker_) environment = environment_;
  if (step.needs_uncached_jit) environment["CUDA_CACHE_DISABLE"] = "1";
  worker::WorkerResult result = ask(request, environment, attend);
  supervisor_.absorb(result.message);
  if (!result.message.cuda_devices.empty()) {
    has_started_ = true;
    learn_about_device(*gpus.front(), result.message.cuda_devices.front());
  }
  if (result.has_broken_down()) retire_worker();

  // Other users explain a hang only on a GPU where CUDA has started, as it has on all of a group.
  const bool is_shared =
      result.ending == worker::Ending::timed_out && (has_started_ || gpus.size() > 1) &&
      std::ranges::any_of(gpus, [&](Device* gpu) {
        return gpu->sharing == Sharing::shared || (!result.lingers && has_company(*gpu));
      });
  Outcome& outcome = result.message.outcome;
  if (result.ending != worker::Ending::answered) outcome = {};
  outcome.check = check_from(result, is_shared);
  outcome.check.id = step.id;
  outcome.check.seconds = result.seconds;
  enforce_required_library(supervisor_, step, outcome.check);
  return result;
}

/// Whether a job has come since the run began. A GPU that has hung can read as busy with no process
/// on it, so utilisation alone is no sign of one.
bool StepRunner::has_company(Device& device) {
  const auto shows_company = [](const std::optional<Readings>& now) {
    return now && is_working(*now) && now->compute_processes > 0U;
  };
  if (!shows_company(supervisor_.nvml.read(device)) ||
      !shows_company(supervisor_.nvml.read_once_settled(device)))
    return false;
  if (device.sharing == Sharing::idle) device.sharing = Sharing::shared;
  return true;
}

worker::WorkerResult StepRunner::ask(const worker::WorkerRequest& request,
                                     const platform::EnvironmentChanges& environment,
                                     const worker::Attendant& attend) {
  if (std::exchange(environment_, environment) != environment) retire_worker();
  if (!worker_) worker_ = std::make_unique<worker::Worker>(supervisor_.limits, environment);
  HostLink& host_link = supervisor_.host_link;
  worker::WorkerResult result = worker_->ask(request, [&](const worker::WorkerMessage& message) {
    if (message.kind == worker::MessageKind::claim_host_link)
      host_link.claim(this, supervisor_.limits);
    if (message.kind == worker::MessageKind::release_host_link) host_link.release(this);
    if (attend) attend(message);
  });
  host_link.release(this);
  return result;
}

}  // namespace gpuproof::run
