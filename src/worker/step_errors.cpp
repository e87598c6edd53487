#include "worker/step_errors.h"

#include "cuda/cublas.h"
#include "cuda/cudnn.h"
#include "cuda/other_libraries.h"
#include "platform/system.h"
#include "step/step.h"
#include "worker/host_limits.h"

namespace gpuproof::worker {
namespace {

// Well above what any step allocates, and what cuDNN 8 needs to load its kernels.
constexpr std::size_t kEnoughForOurSteps = 512 << 20;
constexpr std::size_t kEnoughForLibraries = 1 << 30;

void mark(Check& check, Status status, const std::string& detail) {
  check.status = status;
  check.detail = detail;
}

void mark_skipped(Check& check, SkipReason reason, const std::string& detail) {
  mark(check, Status::skip, detail);
  check.skip_reason = reason;
}

bool is_from_cuda(const CallError& error) {
  return error.component == Component::driver || error.component == Component::cudart;
}

bool may_mean_no_memory(const CallError& error) {
  if (error.component == Component::cublas) return Cublas::may_mean_no_memory(error.code);
  if (error.component == Component::cudnn) return Cudnn::may_mean_no_memory(error.code);
  if (error.component == Component::cufft) return Cufft::may_mean_no_memory(error.code);
  if (error.component == Component::curand) return Curand::may_mean_no_memory(error.code);
  if (error.component == Component::cusparse) return Cusparse::may_mean_no_memory(error.code);
  if (error.component == Component::cusolver) return Cusolver::may_mean_no_memory(error.code);
  if (error.component == Component::nvrtc) return false;  // it never touches the GPU
  return error.code == CUDA_ERROR_OUT_OF_MEMORY;          // cudart's number is the same
}

void explain_lack_of_memory(Check& check, const CallError& error, const Gpu& gpu) {
  if (contains(error.function, "HostAlloc")) {
    check.cause = FailureCause::locked_memory;
    mark_skipped(check, SkipReason::host_limit,
                 fmt::format("the host would not lock the memory: {}", error.what()));
    return;
  }
  std::size_t free = 0;
  std::size_t total = 0;
  if (!gpu.driver.memory_info.succeeds(&free, &total)) return;
  check.detail += fmt::format(", with {} of {} free", byte_size(free), byte_size(total));
  if (free < (is_from_cuda(error) ? kEnoughForOurSteps : kEnoughForLibraries)) {
    check.cause = FailureCause::gpu_memory;
    mark_skipped(check, SkipReason::busy, "too little GPU memory is free: " + check.detail);
  } else if (platform::is_windows() && is_from_cuda(error)) {
    check.cause = FailureCause::host_memory;
    mark_skipped(
        check, SkipReason::host_limit,
        "Windows backs GPU memory with the page file, which may be too small: " + check.detail);
  }
}

void explain_call(Check& check, const CallError& error, const Gpu* gpu) {
  mark(check, Status::fail, error.what());
  check.cause = FailureCause::call_failed;
  if (is_from_cuda(error) && error.code != CallError::kMissing) check.cuda_status = error.code;
  const auto driver_gave = [&](CUresult status) {
    return error.component == Component::driver && error.code == status;
  };
  if (gpu == nullptr) {
    if (driver_gave(CUDA_ERROR_OUT_OF_MEMORY) || driver_gave(CUDA_ERROR_DEVICE_UNAVAILABLE)) {
      mark_skipped(check, SkipReason::busy, "the GPU takes no further context: " + check.detail);
    }
  } else if (may_mean_no_memory(error)) {
    explain_lack_of_memory(check, error, *gpu);
  } else if (driver_gave(CUDA_ERROR_NO_BINARY_FOR_GPU)) {
    mark_skipped(check, SkipReason::no_image,
                 "the driver takes none of this build's images for the GPU: " + check.detail);
  } else if (driver_gave(CUDA_ERROR_INVALID_VALUE) ||
             driver_gave(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)) {
    check.status = Status::error;  // only our own arguments can cause these
  }
}

/// An ECC error or a bad address is the GPU's whatever the host lacks.
bool may_come_from_a_limit(std::optional<int> cuda_status) {
  return !cuda_status || *cuda_status == CUDA_ERROR_OUT_OF_MEMORY ||
         *cuda_status == CUDA_ERROR_NOT_INITIALIZED || *cuda_status == CUDA_ERROR_NO_DEVICE ||
         *cuda_status == CUDA_ERROR_OPERATING_SYSTEM || *cuda_status == CUDA_ERROR_UNKNOWN;
}

bool explain_exception(Check& check, const Gpu* gpu) {
  try {
    throw;
  } catch (const Skip& skip) {
    mark_skipped(check, skip.reason, skip.what());
    check.cause = skip.cause;
    return false;
  } catch (const NoImage& absence) {
    mark_skipped(check, SkipReason::no_image, absence.what());
    return false;
  } catch (const Failure& failure) {
    mark(check, Status::fail, failure.what());
    check.cause = failure.cause;
    return false;
  } catch (const platform::LibraryLoadError& error) {
    mark(check, Status::fail,
         fmt::format("the library is there but does not load: {}", error.what()));
    check.cause = FailureCause::library_load;
    return false;
  } catch (const CallError& error) {
    explain_call(check, error, gpu);
  } catch (const std::bad_alloc&) {
    mark_skipped(check, SkipReason::host_limit, "the host ran out of memory");
    check.cause = FailureCause::host_memory;
  } catch (const std::exception& error) {
    mark(check, Status::error, error.what());
  }
  return true;
}

}  // namespace

bool explain_current_exception(Check& check, const Gpu* gpu) {
  const bool needs_restart = explain_exception(check, gpu);
  const bool is_in_doubt = check.status == Status::error ||
                           check.cause == FailureCause::call_failed ||
                           check.cause == FailureCause::library_load;
  if (!is_in_doubt || !may_come_from_a_limit(check.cuda_status)) return needs_restart;
  if (const auto limit = limit_in_reach()) {
    mark_skipped(check, SkipReason::host_limit, check.detail + ", " + limit->words);
    check.cause = limit->cause;
  }
  return needs_restart;
}

void allow_for_host_limit(FailedStep& failure) {
  if (failure.cause == FailureCause::gpu_not_listed || !may_come_from_a_limit(failure.code)) return;
  if (const auto limit = limit_in_reach()) {
    failure.message += std::string(", ") + limit->words;
    failure.cause = limit->cause;
  }
}

}  // namespace gpuproof::worker
