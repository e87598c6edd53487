// The worker's end: it carries out the supervisor's requests.
#include <algorithm>
#include <future>

#include "catalog/library_names.h"
#include "catalog/other_libraries.h"
#include "cuda/gpu.h"
#include "cuda/nccl.h"
#include "platform/files.h"
#include "platform/process.h"
#include "step/context.h"
#include "util/time.h"
#include "worker/messages.h"
#include "worker/rank_server.h"
#include "worker/registry.h"
#include "worker/step_errors.h"
#include "worker/worker.h"

namespace gpuproof::worker {
namespace {

Strings mapped_nvidia_libraries() {
  Strings paths;
  for (const std::string& path : platform::loaded_libraries()) {
    const std::string stem = library_stem(platform::file_name(path));
    for (const char* family : {"cuda", "cublas", "cudnn", "nv", "nccl"}) {
      if (stem.starts_with(family)) add_once(paths, path);
    }
    if (other_library(stem) != nullptr) add_once(paths, path);
  }
  return paths;
}

/// CUDA started, and the worker's GPU is not in its list.
class NotListed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Server : StepObserver {
 public:
  void serve() {
    while (const auto line = channel_.receive()) {
      message_ = {.stack = message_.stack};
      carry_out(parse_request(*line));
      settle_heartbeat();
      send(MessageKind::done);
    }
  }

 private:
  void carry_out(const WorkerRequest& request) {
    try {
      if (request.task == Task::list_nvml) list_nvml();
      if (nvml_) read_nvml(request);
      if (request.task == Task::describe_nccl)
        message_.outcome.libraries["nccl"] = Nccl(request.libraries.at("nccl")).facts();
      if (request.task == Task::load_driver) load_driver();
      if (request.task == Task::list_cuda) list_cuda();
      if (request.task == Task::run_step || request.task == Task::serve_as_rank) run_step(request);
    } catch (const platform::LibraryLoadError& error) {
      message_.failure = {message_.activity, std::nullopt, error.what(),
                          FailureCause::library_load};
    } catch (const CallError& error) {
      message_.failure = {error.function, error.code, error.what(), FailureCause::call_failed};
    } catch (const NotListed& error) {
      message_.failure = {"cuDeviceGet", std::nullopt, error.what(), FailureCause::gpu_not_listed};
    }
    if (!message_.failure) return;
    message_.failure->phase = message_.phase;
    allow_for_host_limit(*message_.failure);
  }

  void list_nvml() {
    announce(Phase::starting_nvml, "starting NVML");
    message_.activity = "loading NVML";  // which is the step at fault if that throws
    nvml_.emplace();
    message_.stack.driver_version = nvml_->driver_version();
    message_.stack.libraries["nvml"] = {.path = nvml_->api().path()};
    announce(Phase::reading_nvml, "listing GPUs with NVML");
    message_.nvml_devices = nvml_->list_devices();
  }

  void read_nvml(const WorkerRequest& request) {
    if (request.task == Task::read_health) {
      announce(Phase::reading_nvml, "reading NVML's health counters");
      message_.health = nvml_->read_health(request.uuid);
    }
    if (request.task == Task::read_nvml) message_.readings = nvml_->read(request.uuid);
    if (request.task == Task::read_topology)
      message_.topology = nvml_->topology(request.uuid, request.peers.front());
    message_.xids = nvml_->take_xids();
  }

  void load_driver() {
    if (driver_) return;
    announce(Phase::loading_driver, "loading " + Driver::default_name());
    driver_.emplace();
    message_.phase = Phase::starting_cuda;
    message_.stack.libraries["driver"] = {.path = driver_->path()};
    int number = 0;
    // Where even this fails, as in the stub, cuInit is the call to report.
    if (!driver_->get_version.succeeds(&number)) driver_->init(0);
    message_.stack.driver_cuda_version = driver_->cuda_version().text();
  }

  void list_cuda() {
    load_driver();
    announce(Phase::starting_cuda, "in cuInit");
    message_.cuda_devices = list_cuda_devices(*driver_);
  }

  /// CUDA's number for the GPU.
  int find_gpu(const std::string& uuid) {
    if (listed_.empty()) {
      list_cuda();
      listed_ = std::exchange(message_.cuda_devices, {});
    }
    auto found = std::find_if(listed_.begin(), listed_.end(),
                              [&](const Device& device) { return same_uuid(device.uuid, uuid); });
    // Before R470 a MIG instance has no UUID of its own, so only the mask identifies it.
    if (uuid.starts_with("MIG-GPU-") && listed_.size() == 1) found = listed_.begin();
    if (found == listed_.end()) {
      throw NotListed(
          fmt::format("CUDA lists {}, but not this one", counted(listed_.size(), "GPU")));
    }
    return static_cast<int>(found - listed_.begin());
  }

  Gpu& gpu_at(int ordinal) {
    if (!gpus_.contains(ordinal)) {
      announce(Phase::making_context, "making a context");
      gpus_.try_emplace(ordinal, *driver_, ordinal, listed_[ordinal]);
    }
    return gpus_.at(ordinal);
  }

  void run_step(const WorkerRequest& request) {
    const int ordinal = find_gpu(request.uuid);
    if (!gpus_.contains(ordinal)) message_.cuda_devices = {listed_[ordinal]};
    std::vector<int> peers;
    for (const std::string& uuid : request.peers) peers.push_back(find_gpu(uuid));
    Check& check = message_.outcome.check;
    check.id = request.step;
    const Gpu* entered = nullptr;
    try {
      const LibrarySet libraries{.paths = request.libraries};
      StepContext context(gpu_at(ordinal), libraries,
                          {request.seed, request.effort, request.time_slice, request.handover},
                          message_.outcome, *this);
      for (const int peer : peers) context.peers.push_back(&gpu_at(peer));
      if (!peers.empty()) context.gpu.make_current();
      entered = &context.gpu;
      announce(Phase::running, "");
      check.detail = request.rank ? rank_.serve(context, *request.rank, message_.rank.emplace())
                                  : step_named(request.step).run(context);
    } catch (const std::exception&) {
      message_.needs_restart = explain_current_exception(check, entered);
      message_.outcome.metrics.clear();
      message_.outcome.curves.clear();
    }
  }

  void claim_host_link() override { send_and_wait(MessageKind::claim_host_link); }
  void take_readings() override { send_and_wait(MessageKind::under_load); }
  void release_host_link() override { send(MessageKind::release_host_link); }

  void hand_over(const std::vector<u32>& words) override {
    message_.handover = words;
    send_and_wait(MessageKind::hand_over);
  }

  bool report(const Heartbeat& heartbeat, std::optional<double> patience) override {
    if (patience && heartbeat_answered_.valid() &&
        heartbeat_answered_.wait_for(std::chrono::duration<double>(
            *patience - seconds_since(heartbeat_sent_))) != std::future_status::ready) {
      return false;
    }
    settle_heartbeat();
    message_.heartbeat = heartbeat;
    send(MessageKind::heartbeat);
    heartbeat_sent_ = Clock::now();
    heartbeat_answered_ = std::async(std::launch::async, [this] { await_answer(); });
    return true;
  }

  void settle_heartbeat() {
    if (heartbeat_answered_.valid()) heartbeat_answered_.get();
  }

  void await_answer() {
    if (!channel_.receive()) throw std::runtime_error("the supervisor has gone");
  }

  void announce(Phase phase, const std::string& activity) override {
    message_.phase = phase;
    message_.activity = activity;
    send(MessageKind::progress);
  }

  void send_and_wait(MessageKind kind) {
    send(kind);
    await_answer();
  }

  void send(MessageKind kind) {
    message_.kind = kind;
    message_.has_context = !gpus_.empty();
    message_.simulated = Api::any_simulated();
    message_.stack.mapped_libraries = mapped_nvidia_libraries();
    channel_.send(to_line(message_));
  }

  platform::ParentChannel channel_;
  WorkerMessage message_;
  std::optional<Nvml> nvml_;
  std::optional<Driver> driver_;
  std::vector<Device> listed_;
  std::map<int, Gpu> gpus_;  // by ordinal
  RankServer rank_;
  Instant heartbeat_sent_;
  std::future<void> heartbeat_answered_;
};

}  // namespace

void serve_supervisor() {
  Server().serve();
}

}  // namespace gpuproof::worker
