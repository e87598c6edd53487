#include "step/communicator.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "step/step.h"

namespace gpuproof {
namespace {

/// NCCL's status codes say little, so only its own words show what it ran out of. Its allocators
/// warn last, in words of their own, and do so too when the GPU has failed.
void skip_if_starved(const std::vector<Gpu*>& gpus, const std::string& reason) {
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* it) { return contains(reason, it); });
  };
  const auto host_lacks = [&](const char* what, FailureCause cause) {
    throw Skip(SkipReason::host_limit, fmt::format("NCCL needs more {}: {}", what, reason), cause);
  };
  if (says({"Too many open files"})) host_lacks("open files", FailureCause::open_files);
  if (says({"/dev/shm", "shared memory"}))
    host_lacks("room in /dev/shm", FailureCause::shared_memory);
  if (says({"ibv_reg_", "ibv_create_"}) && says({"Cannot allocate memory"}))
    host_lacks("locked memory", FailureCause::locked_memory);
  if (says({"Failed to malloc", "Failed to realloc", "Cannot allocate memory"}))
    host_lacks("host memory", FailureCause::host_memory);
  const auto still_works = [](const Gpu* gpu) {
    return gpu->driver.context_set_current.succeeds(gpu->context()) &&
           gpu->driver.context_synchronize.succeeds();
  };
  if (!says({"out of memory", "Failed to CUDA"}) || !std::ranges::all_of(gpus, still_works)) return;
  if (says({"Failed to CUDA host alloc"})) host_lacks("locked memory", FailureCause::locked_memory);
  throw Skip(SkipReason::busy, "too little GPU memory is free: " + reason,
             FailureCause::gpu_memory);
}

}  // namespace

Communicator::~Communicator() {
  for (const Member& member : members_) {
    if (member.handle != nullptr) nccl.abort.succeeds(member.handle);
  }
}

void Communicator::set_deadline(double seconds) {
  deadline_ = seconds_from_now(seconds);
  allowed_seconds_ = seconds;
}

void Communicator::join_all(const std::vector<Gpu*>& gpus) {
  size_ = static_cast<int>(gpus.size());
  std::vector<int> ordinals(gpus.size());
  std::ranges::transform(gpus, ordinals.begin(), &Gpu::ordinal);
  std::vector<Nccl::Communicator> handles(gpus.size());
  nccl.start_all(handles.data(), size_, ordinals.data());
  for (int rank = 0; rank < size_; ++rank) members_.push_back({gpus[rank], rank, handles[rank]});
}

void Communicator::join(Gpu& gpu, const Nccl::UniqueId& id, int rank, int size) {
  size_ = size;
  gpu.make_current();
  Nccl::Communicator handle = nullptr;
  Nccl::Config config;
  if (nccl.version_code() >= Nccl::kFirstWithConfig) {
    Nccl::begin(nccl.start_rank_with, &handle, size, id, rank, &config);
  } else {
    nccl.start_rank(&handle, size, id, rank);
  }
  members_ = {{&gpu, rank, handle}};
  wait_until([&] { return !check_status(); }, "not all ranks had joined");
}

void Communicator::leave() {
  for (const Member& member : std::exchange(members_, {})) Nccl::begin(nccl.destroy, member.handle);
}

void Communicator::launch(const std::function<void(const Member&)>& post) const {
  nccl.group_start();
  for (const Member& member : members_) post(member);
  Nccl::begin(nccl.group_end);
  wait_until([&] { return !check_status(); }, "NCCL had not connected to its peers");
}

void Communicator::synchronize() const {
  for (const Member& member : members_) {
    const Gpu& gpu = *member.gpu;
    gpu.make_current();
    const Owned<CUevent> end = gpu.make_event();
    gpu.driver.event_record(end.get(), gpu.stream());
    // The stream comes first, since a peer that has finished may already have left.
    const auto has_ended = [&] {
      const CUresult status = gpu.driver.event_query.unchecked(end.get());
      if (status == CUDA_SUCCESS) return true;
      if (status != CUDA_ERROR_NOT_READY) gpu.driver.event_query.check(status);
      check_status();
      return false;
    };
    wait_until(has_ended, "the collective had not ended, and NCCL reported no error,");
  }
}

bool Communicator::check_status() const {
  return std::ranges::any_of(members_, [&](const Member& member) {
    int status = 0;
    nccl.async_error(member.handle, &status);
    if (status != Nccl::kInProgress) nccl.async_error.check(status);
    return status == Nccl::kInProgress;
  });
}

void Communicator::wait_until(const std::function<bool()>& is_done, const char* what) const {
  for (const Instant start = Clock::now(); !is_done();) {
    if (deadline_ && Clock::now() >= *deadline_)
      throw Failure(fmt::format("{} after {:g} s", what, allowed_seconds_), FailureCause::timeout);
    // A short wait stays short, and a long one leaves the CPU to NCCL's threads.
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::clamp(seconds_since(start) / 2, 10e-6, 20e-3)));
  }
}

void explain_nccl_error(const Nccl& nccl, const CallError& error, const std::vector<Gpu*>& gpus) {
  // NCCL does not say which CUDA it was built for, so only its own words show a misfit.
  const std::string reason = trim(nccl.last_error());
  for (const char* misfit :
       {"driver version is insufficient", "no kernel image", "invalid device function",
        "named symbol not found", "not supported in the installed CUDA driver"}) {
    if (contains(reason, misfit))
      throw Skip(SkipReason::library_unsupported,
                 "this NCCL does not suit the GPUs or the driver: " + reason);
  }
  skip_if_starved(gpus, reason);
  throw Failure(error.what() + (reason.empty() ? "" : ": " + reason), FailureCause::call_failed);
}

}  // namespace gpuproof
