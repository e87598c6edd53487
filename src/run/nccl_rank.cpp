#include "run/nccl_rank.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "cuda/nccl.h"
#include "platform/files.h"
#include "platform/program.h"
#include "run/steps.h"
#include "step/collective.h"

namespace gpuproof::run {
namespace {

/// The worker keeps the deadline itself where NCCL lets it, and can then say what it waited for.
double with_grace(double seconds) {
  return seconds + std::min(seconds / 4, 2.);
}

/// Before 2.13 NCCL has no remote error, and calls the same a system error.
bool tells_of_lost_peer(int status, const std::string& warning) {
  return status == Nccl::kRemoteError || contains(warning, "closed by remote peer") ||
         contains(warning, "reset by peer");
}

RankStatus status_of(const RankResult& result, const worker::WorkerResult& answer) {
  const Check& check = result.check;
  if (answer.ending == worker::Ending::stopped) return RankStatus::cancelled;
  if (check.status == Status::pass) return RankStatus::done;
  if (check.status != Status::fail || check.cause == FailureCause::library_load)
    return RankStatus::unable;
  if (check.cause == FailureCause::timeout && answer.message.phase == Phase::running)
    return RankStatus::timed_out;
  if (!result.nccl_status) return RankStatus::gpu_failed;
  return tells_of_lost_peer(*result.nccl_status, result.nccl_message) ? RankStatus::peer_lost
                                                                      : RankStatus::nccl_failed;
}

}  // namespace

struct NcclRank::State {
  State(Supervisor& run_supervisor, Device& own_gpu, platform::EnvironmentChanges changes)
      : supervisor(run_supervisor),
        gpu(own_gpu),
        environment(std::move(changes)),
        limits(run_supervisor.limits) {}

  /// Without a place for its log NCCL is kept quiet, and its path stays unknown.
  void start_worker() {
    log_start = 0;
    try {
      scratch.emplace();
      environment["NCCL_DEBUG"] = "INFO";
      // NCCL would take a % for the start of %h or %p.
      environment["NCCL_DEBUG_FILE"] = replace_all(scratch->path(), "%", "%%") + "/nccl.log";
    } catch (const std::system_error&) {
      environment["NCCL_DEBUG"] = "WARN";
      environment["NCCL_DEBUG_FILE"] = std::nullopt;
    }
    worker.emplace(limits, environment);
  }

  std::string read_log() const {
    constexpr std::size_t kLongest = 64 << 20;
    return scratch ? platform::read_file(scratch->path() + "/nccl.log", kLongest).value_or("") : "";
  }

  void send(const worker::RankRequest& request, std::uint32_t seed = 0) {
    if (!worker) start_worker();
    if (request.phase == RankPhase::joining) log_start = read_log().size();
    phase = request.phase;
    seconds = request.seconds;
    sent_at = Clock::now();
    worker->send({.task = worker::Task::serve_as_rank,
                  .uuid = gpu.uuid,
                  .seed = seed,
                  .libraries = supervisor.libraries().paths,
                  .rank = request});
  }

  Supervisor& supervisor;
  Device& gpu;
  platform::EnvironmentChanges environment;
  worker::Limits limits;
  std::optional<platform::ScratchDirectory> scratch;
  std::optional<worker::Worker> worker;
  std::size_t log_start = 0;  // of the communicator
  // Of the last request.
  RankPhase phase = RankPhase::starting;
  double seconds = 0;
  Instant sent_at;
};

NcclRank::NcclRank(Supervisor& supervisor, Device& gpu, Group visible, Algorithm algorithm)
    : state_(std::make_unique<State>(supervisor, gpu,
                                     worker_environment(supervisor, std::move(visible)))) {
  platform::EnvironmentChanges& environment = state_->environment;
  environment["NCCL_DEBUG_SUBSYS"] = "INIT,NET";
  // It would make every id the same address.
  environment["NCCL_COMM_ID"] = std::nullopt;
  // NCCL reads it for each communicator, but its threads make it unsafe to change later.
  if (algorithm == Algorithm::ring) environment["NCCL_ALGO"] = "Ring";
}

NcclRank::~NcclRank() = default;

void NcclRank::start(double seconds) {
  state_->send({.phase = RankPhase::starting, .seconds = seconds});
}

void NcclRank::make_id(double seconds) {
  state_->send({.phase = RankPhase::making_id, .seconds = seconds});
}

void NcclRank::join(const std::string& id, int rank, int size, double seconds) {
  state_->send(
      {.phase = RankPhase::joining, .seconds = seconds, .id = id, .rank = rank, .size = size});
}

void NcclRank::measure(Collective collective, const std::vector<std::uint64_t>& sizes,
                       std::uint32_t seed, double seconds) {
  state_->send(
      {.phase = RankPhase::measuring, .seconds = seconds, .collective = collective, .sizes = sizes},
      seed);
}

void NcclRank::leave(double seconds) {
  state_->send({.phase = RankPhase::leaving, .seconds = seconds});
}

RankResult NcclRank::await(const std::function<bool()>& is_cancelled) {
  // What a worker has said while another was awaited is read at once, but it must be read.
  constexpr double kLeastSeconds = 0.2;
  State& state = *state_;
  state.limits.step_seconds =
      std::max(with_grace(state.seconds) - seconds_since(state.sent_at), kLeastSeconds);
  state.limits.is_cancelled = is_cancelled;
  const worker::WorkerResult answer = state.worker.value().await();
  state.limits.is_cancelled = nullptr;
  state.supervisor.absorb(answer.message);
  if (!answer.message.cuda_devices.empty())
    learn_about_device(state.gpu, answer.message.cuda_devices.front());

  const worker::RankReport report = answer.message.rank.value_or(worker::RankReport{});
  RankResult result{.phase = state.phase,
                    .check = check_from(answer, false),
                    .nccl_status = report.nccl_status,
                    .largest_bytes = report.largest_bytes,
                    .id = report.id,
                    .collective = report.collective};
  Check& check = result.check;
  check.seconds = seconds_since(state.sent_at);
  if (answer.ending == worker::Ending::timed_out) {
    check.detail =
        fmt::format("no answer within {:g} s while {}", state.seconds,
                    answer.message.activity.empty() ? "starting" : answer.message.activity);
  }
  if (const auto& libraries = answer.message.outcome.libraries; libraries.contains("nccl"))
    result.nccl_version = libraries.at("nccl").version.value_or("");
  const std::string log = state.read_log();
  result.path = read_nccl_path(log, state.log_start);
  result.nccl_message =
      last_nccl_warning(std::string_view(log).substr(std::min(state.log_start, log.size())));
  // Before 2.13 the log alone has it.
  if (result.nccl_status && !contains(check.detail, result.nccl_message))
    check.detail += ": " + result.nccl_message;

  result.status = status_of(result, answer);
  if (result.status != RankStatus::done) state.worker.reset();
  if (result.collective.wrong_words > 0) {
    check.status = Status::fail;
    check.cause = FailureCause::wrong_answer;
    check.wrong_results = result.collective.wrong_words;
    check.detail = describe_wrong_words(result.collective);
  }
  return result;
}

}  // namespace gpuproof::run
