#include "cli/launcher.h"

#include "cli/host_list.h"
#include "platform/system.h"
#include "util/usage_error.h"

namespace gpuproof::cli {
namespace {

constexpr int kMostNodes = 16384;

struct Launcher {
  const char* name;
  const char* rank;
  const char* size;
  const char* job;   ///< variables that tell one of its runs from another, between spaces
  const char* mark;  ///< a variable that must be set too
};

constexpr Launcher kSlurm = {"Slurm", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_JOB_ID SLURM_STEP_ID",
                             "SLURM_PROCID"};

/// The innermost first, since Slurm may have started any of the others. RANK is a name that
/// anything may have left behind, so without torchrun's own mark it comes after Slurm.
constexpr Launcher kLaunchers[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RUN_ID"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE",
     "OMPI_COMM_WORLD_RANK"},
    {"MPICH", "PMI_RANK", "PMI_SIZE", "", "PMI_RANK"},
    kSlurm,
    {"torchrun", "RANK", "WORLD_SIZE", "", "WORLD_SIZE"},
    {"an indexed Job", "JOB_COMPLETION_INDEX", "", "", "JOB_COMPLETION_INDEX"}};

std::string value_of(const std::string& variable) {
  return variable.empty() ? "" : platform::environment_variable(variable).value_or("");
}

const Launcher* find_launcher() {
  // `srun --mpi=pmi2` sets MPICH's variables too.
  const bool is_srun = value_of("PMI_RANK") == value_of(kSlurm.rank) &&
                       value_of("PMI_SIZE") == value_of(kSlurm.size) &&
                       !value_of("PMI_JOBID").empty();
  for (const Launcher& it : kLaunchers) {
    if (is_srun && std::string_view(it.rank) == "PMI_RANK") continue;
    if (!value_of(it.rank).empty() && !value_of(it.mark).empty()) return &it;
  }
  return nullptr;
}

std::optional<std::int64_t> number_in(const std::string& variable, int least, int most) {
  const std::string text = value_of(variable);
  if (text.empty()) return std::nullopt;
  const auto number = parse_integer(trim(text));
  if (number && *number >= least && *number <= most) return number;
  throw UsageError(fmt::format("{} is '{}', and should be a whole number from {} to {}.", variable,
                               text, least, most));
}

/// With one task on each node, the ranks follow the list.
Strings slurm_hosts(int size) {
  if (value_of("SLURM_DISTRIBUTION") == "arbitrary") return {};
  const Strings hosts = hosts_in_line(value_of("SLURM_STEP_NODELIST"));
  return hosts.size() == static_cast<std::size_t>(size) ? hosts : Strings{};
}

}  // namespace

run::Seat read_seat(const Arguments& arguments) {
  auto rank = arguments.integer("--rank", 0, kMostNodes - 1);
  auto size = arguments.integer("--size", 1, kMostNodes);
  const Launcher* launcher = rank ? nullptr : find_launcher();
  const bool is_slurm = launcher != nullptr && std::string_view(launcher->name) == kSlurm.name;
  if (rank && !size) throw UsageError("--rank needs --size, the number of nodes.");
  if (launcher != nullptr) {
    rank = number_in(launcher->rank, 0, kMostNodes - 1);
    if (!size && is_slurm) size = number_in("SLURM_STEP_NUM_TASKS", 1, kMostNodes);
    if (!size) size = number_in(launcher->size, 1, kMostNodes);
    if (!size) {
      throw UsageError(fmt::format("{} gives the rank, but not the number of nodes. Give --size.",
                                   launcher->rank));
    }
  }
  if (!rank && size > 1)
    throw UsageError("--size needs --rank, since no launcher has set one for this process.");
  run::Seat seat{static_cast<int>(rank.value_or(0)), static_cast<int>(size.value_or(1))};
  if (seat.rank >= seat.size) {
    throw UsageError(fmt::format("the rank is {}, but with a size of {} it must be from 0 to {}.",
                                 seat.rank, seat.size, seat.size - 1));
  }
  seat.launcher = launcher != nullptr ? launcher->name : rank ? "--rank" : "none";
  if (launcher == nullptr) return seat;
  for (const std::string& variable : split(launcher->job, ' '))
    seat.job += value_of(variable) + " ";
  if (!is_slurm) return seat;
  if (seat.size > 1 && value_of("ENVIRONMENT") == "BATCH" && value_of("SLURM_STEP_ID").empty()) {
    throw UsageError(
        "a batch script runs on the job's first node alone. Use `srun gpuproof network`.");
  }
  seat.hosts = slurm_hosts(seat.size);
  return seat;
}

}  // namespace gpuproof::cli
