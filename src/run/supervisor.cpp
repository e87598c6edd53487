#include "run/supervisor.h"

#include <nvml.h>

#include <algorithm>
#include <future>
#include <list>
#include <utility>

#include "cuda/gpu.h"
#include "cuda/images.h"
#include "cuda/visible_devices.h"
#include "doctor/python/frameworks.h"
#include "run/access.h"
#include "run/gpu_runner.h"
#include "run/steps.h"
#include "verdict/verdict.h"

namespace gpuproof::run {

void HostLink::claim(const void* claimant, const worker::Limits& limits) {
  // The longest turn takes about half of this on one lane of PCIe 1, as in a mining riser.
  constexpr double kLeaseSeconds = 8;
  std::unique_lock lock(mutex_);
  while (holder_ != nullptr && Clock::now() < lease_end_ && !limits.stopped()) {
    released_.wait_for(lock, std::chrono::milliseconds(50));
  }
  holder_ = claimant;
  lease_end_ = seconds_from_now(kLeaseSeconds);
}

void HostLink::release(const void* claimant) {
  const std::scoped_lock lock(mutex_);
  if (holder_ != claimant) return;
  holder_ = nullptr;
  released_.notify_one();
}

Supervisor::Supervisor(Record& run_record, const worker::Limits& run_limits)
    : record(run_record), limits(run_limits), nvml(run_limits) {
  record.stack.toolkits = ImageCatalog().toolkits();
  find_devices();
  const auto& driver = record.stack.driver_cuda_version;
  libraries_ = find_libraries(doctor::library_prefix(record.request.env),
                              driver ? std::optional(Version::parse(*driver)) : std::nullopt);
  if (libraries_.paths.contains("nccl") && !record.devices.empty() && !record.stack.cuda_failure) {
    nccl_.emplace(limits).send(
        {.task = worker::Task::describe_nccl, .libraries = libraries_.paths});
  }
}

void Supervisor::find_devices() {
  worker::Worker probe(limits);
  worker::WorkerResult cuda = probe.ask({.task = worker::Task::load_driver});
  const worker::WorkerResult listing = nvml.await_list();

  // CUDA's start-up is slow and touches every GPU that it sees, so it is avoided where it can be.
  const auto mask = platform::environment_variable(kVisibleDevices);
  if (!cuda.failure() && needs_cuda_list(listing.message.nvml_devices, mask)) {
    cuda = probe.ask({.task = worker::Task::list_cuda});
    if (!cuda.failure() && cuda.message.cuda_devices.empty()) {
      cuda.message.failure = {"cuDeviceGetCount", std::nullopt, "cuDeviceGetCount counted no GPU",
                              FailureCause::gpu_not_listed, Phase::starting_cuda};
    }
  }
  absorb(listing.message);
  absorb(cuda.message);
  if (listing.ending != worker::Ending::stopped) record.stack.nvml_failure = listing.failure();
  if (cuda.ending != worker::Ending::stopped) record.stack.cuda_failure = cuda.failure();

  GpuAccess access = work_out_access(listing.message.nvml_devices, mask, cuda.message.cuda_devices);
  if (!access.devices.empty()) select_devices(access, record.request.devices);
  if (access.missing_from_cuda > 0) record.stack.gpus_missing_from_cuda = access.missing_from_cuda;
  if (!access.unmatched_mask_entries.empty())
    record.stack.unmatched_mask_entries = access.unmatched_mask_entries;
  record.other_devices = access.others;
  for (auto& [device, permitted, mig_without_instances, failure] : access.devices) {
    if (failure) unreachable_[device.index] = *failure;
    if (device.sharing == Sharing::unknown && device.readings_before) {
      device.sharing = verdict::judge_sharing(*device.readings_before);
    }
    if (failure && failure->code == NVML_ERROR_GPU_IS_LOST) device.health = {.lost = true};
    if (!failure) nvml.update_health(device);
    record.devices.push_back(device);
  }
}

void Supervisor::run_on_each_gpu(const std::function<void(GpuRunner&)>& work,
                                 const ProgressListener& listener) {
  published_ = record;
  std::list<GpuRunner> runners;
  std::vector<std::future<void>> threads;
  for (Device& device : record.devices) runners.emplace_back(*this, device);
  for (GpuRunner& runner : runners) {
    // Where the host allows no further thread, the work is done in this one.
    threads.push_back(std::async(std::launch::async | std::launch::deferred, [&work, &runner] {
      work(runner);
      runner.finish();
    }));
  }
  for (std::future<void>& thread : threads) {
    do {
      std::vector<Progress> progress;
      for (const GpuRunner& runner : runners) progress.push_back(runner.progress());
      listener(progress);
    } while (thread.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout);
  }
  for (std::future<void>& thread : threads) thread.get();

  std::vector<std::optional<FailedStep>> failures;
  for (const GpuRunner& runner : runners) failures.push_back(runner.start_failure());
  settle_start_failures(failures);
}

Record Supervisor::snapshot() {
  const std::scoped_lock lock(record_mutex_);
  published_.stack = record.stack;
  published_.simulated = record.simulated;
  nvml.add_news_to(published_);
  return published_;
}

void Supervisor::publish(const Device& device) {
  const std::scoped_lock lock(record_mutex_);
  published_.devices.at(&device - record.devices.data()) = device;
}

void Supervisor::finish() {
  for (Device& device : record.devices) {
    if (device.health) nvml.update_health(device);
    verdict::mark_shared_metrics(device);
  }
  nvml.add_news_to(record);
  if (nccl_) absorb(nccl_->await().message);
  std::sort(record.stack.mapped_libraries.begin(), record.stack.mapped_libraries.end());
}

/// A GPU on which CUDA does not start is at fault only if CUDA starts on another.
void Supervisor::settle_start_failures(const std::vector<std::optional<FailedStep>>& failures) {
  const auto has_failed = [](const auto& failure) { return failure.has_value(); };
  if (failures.empty() || !std::all_of(failures.begin(), failures.end(), has_failed)) return;
  const bool others_are_accessible =
      std::any_of(record.other_devices.begin(), record.other_devices.end(),
                  [](const OtherDevice& other) { return other.reason == LeftOut::not_selected; });
  if (others_are_accessible &&
      !worker::Worker(limits).ask({.task = worker::Task::list_cuda}).failure())
    return;

  record.stack.cuda_failure = failures.front();
  for (Device& device : record.devices) {
    for (Check& check : device.checks) {
      if (check.skip_reason == SkipReason::excluded) continue;
      const Check was = std::exchange(check, check_not_started(check.id));
      check.advisory = was.advisory;
      check.also = was.also;
    }
  }
}

std::optional<FailedStep> Supervisor::nvml_failure_of(const Device& device) const {
  const auto found = unreachable_.find(device.index);
  return found == unreachable_.end() ? std::nullopt : std::optional(found->second);
}

void Supervisor::absorb(const worker::WorkerMessage& message) {
  const std::scoped_lock lock(record_mutex_);
  Stack& stack = record.stack;
  record.simulated |= message.simulated;
  if (!stack.driver_version) stack.driver_version = message.stack.driver_version;
  if (!stack.driver_cuda_version) stack.driver_cuda_version = message.stack.driver_cuda_version;
  for (const auto& [name, library] : message.stack.libraries) stack.libraries[name] = library;
  for (const auto& [name, library] : message.outcome.libraries) stack.libraries[name] = library;
  for (const std::string& path : message.stack.mapped_libraries)
    add_once(stack.mapped_libraries, path);
}

}  // namespace gpuproof::run
