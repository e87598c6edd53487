// Collectives on 32-bit integers, out of place: in one process with a rank on each of several GPUs,
// or between processes with one rank each.
#include <nccl.h>

#include <algorithm>
#include <thread>

#include "driver/flaws.h"
#include "libraries/nccl_exchange.h"

namespace sim {
namespace {

/// What a rank has asked for in one group. An all-to-all is a send and a receive for every peer.
struct Operation {
  Pattern pattern = Pattern::all_reduce;
  ncclRedOp_t reduction = ncclSum;
  std::size_t count = 0;  ///< from each rank
  CUstream stream = nullptr;
  std::map<int, const unsigned*> from{};  ///< by peer, or at 0 for all
  std::map<int, unsigned*> to{};

  bool operator==(const Operation&) const = default;
  bool is_personal() const { return pattern == Pattern::all_to_all; }
  const char* name() const {
    return is_personal() ? "all_to_all"
                         : (pattern == Pattern::all_reduce ? "all_reduce" : "all_gather");
  }
  double bytes(int ranks) const {
    return static_cast<double>(count * sizeof(unsigned)) *
           (pattern == Pattern::all_reduce ? 1 : ranks);
  }
};

/// It outlives its handle in the work that waits in a stream.
struct Rank {
  CUctx_st* context = nullptr;
  int rank = 0;
  int size = 0;
  std::unique_ptr<Exchange> exchange{};
  bool is_blocking = true;
  bool is_joining = false;
  bool is_aborted = false;
  ncclResult_t error = ncclSuccess;
  std::optional<Operation> posted{};
  std::optional<Operation> last{};
  /// A non-blocking communicator launches only when it has been asked about that twice.
  int polls_until_launch = 0;
};

}  // namespace
}  // namespace sim

struct ncclComm {
  std::shared_ptr<void> rank;
};

namespace sim {
namespace {

Handles<ncclComm> communicators;
int open_groups = 0;
std::vector<std::shared_ptr<Rank>> grouped;

std::shared_ptr<Rank> rank_of(ncclComm_t communicator) {
  return std::static_pointer_cast<Rank>(communicators.at(communicator).rank);
}

void require_version(int minor) {
  if (nccl_version_code() < NCCL_VERSION(2, minor, 0)) throw Error{ncclInvalidUsage};
}

/// `receive` gives what a rank has sent to this one, or nothing if that was lost.
void combine(const Rank& own, const Operation& operation,
             const std::function<std::vector<unsigned>(int)>& receive) {
  const Gpu* gpu = &own.context->gpu;
  if (fault_at(operation.name(), "do-nothing", gpu) != nullptr) return;
  const std::size_t count = operation.count;
  unsigned* to = operation.to.begin()->second;
  if (operation.pattern == Pattern::all_reduce) std::fill_n(to, count, 0);
  for (int peer = 0; peer < own.size; ++peer) {
    const std::vector<unsigned> words = receive(peer);
    if (operation.pattern != Pattern::all_reduce) {
      std::ranges::copy(words, operation.is_personal() ? operation.to.at(peer) : to + peer * count);
    } else if (operation.reduction == ncclSum) {
      for (std::size_t i = 0; i < words.size(); ++i) to[i] += words[i];
    } else {
      for (std::size_t i = 0; i < words.size(); ++i) to[i] = std::max(to[i], words[i]);
    }
  }
  if (fault_at(operation.name(), "flip-bit", gpu) != nullptr) to[count / 2] ^= 4;
}

/// Whether the last work that waits in the stream has that name.
bool ends_with(CUctx_st& context, CUstream stream, const std::string& name) {
  const std::deque<Entry>& queue = context.streams.at(stream).queue;
  const auto last = std::find_if(queue.rbegin(), queue.rend(),
                                 [](const Entry& it) { return it.work.has_value(); });
  return last != queue.rend() && last->work->name == name;
}

// Within one process.

void start_all(ncclComm_t* made, int size, const int* devices) {
  for (int rank = 0; rank < size; ++rank) {
    CUcontext context = nullptr;
    if (cuDevicePrimaryCtxRetain(&context, devices[rank]) != CUDA_SUCCESS)
      throw Error{ncclUnhandledCudaError};
    made[rank] = communicators.add({std::make_shared<Rank>(Rank{context, rank, size})});
  }
}

using Parts = std::map<int, std::pair<std::shared_ptr<Rank>, Operation>>;

/// A ring goes at the pace of its slowest link.
double run_locally(const Rank& own, const Parts& parts) {
  const Gpu& gpu = own.context->gpu;
  const Operation& operation = parts.at(own.rank).second;
  double slowdown = 1;
  combine(own, operation, [&](int peer) -> std::vector<unsigned> {
    const auto& [other, theirs] = parts.at(peer);
    const OpenMemory open(other->context->memory);
    if (peer != own.rank && link_fault("lose-writes", other->context->gpu, gpu) != nullptr)
      return {};
    if (const Fault* slow = link_fault("slow", other->context->gpu, gpu)) slowdown = slow->factor;
    const unsigned* from = theirs.from.at(operation.is_personal() ? own.rank : 0);
    return {from, from + operation.count};
  });
  return slowdown * bytes_on_each_link(operation.pattern, operation.bytes(own.size), own.size) /
         (1e9 * gpu.speed.at(gpu.peer_access ? "peer" : "peer_staged"));
}

/// As the real one does, it waits for ever for a rank that has not joined in.
void launch_locally(const std::vector<std::shared_ptr<Rank>>& ranks) {
  Parts parts;
  for (const auto& rank : ranks) parts[rank->rank] = {rank, *std::exchange(rank->posted, {})};
  const Operation& first = parts.begin()->second.second;
  const auto is_alike = [&](const auto& part) {
    return part.second.second.pattern == first.pattern && part.second.second.count == first.count;
  };
  while (std::ssize(parts) != ranks.front()->size || !std::ranges::all_of(parts, is_alike))
    std::this_thread::sleep_for(std::chrono::hours(1));
  // The others will read its input, which a collective leaves alone.
  for (const auto& rank : ranks) {
    CUstream stream = parts[rank->rank].second.stream;
    if (!ends_with(*rank->context, stream, first.name())) rank->context->wait_for(stream);
  }
  for (const auto& rank : ranks) {
    const Operation& operation = parts[rank->rank].second;
    rank->context->enqueue(operation.stream,
                           {.name = operation.name(),
                            .run = [rank, parts] { return run_locally(*rank, parts); },
                            .arguments = std::to_string(operation.count),
                            .only_overwrites = true});
  }
}

// Between processes.

/// Lets the rank's work in the stream go on if it can. After an error it never does, until the
/// abort.
bool is_ready(Rank& rank, const Operation& operation, bool& has_published) {
  if (rank.is_aborted) return true;
  if (!std::exchange(has_published, true)) {
    pass_through(operation.name(), &rank.context->gpu);
    std::vector<unsigned> words;
    for (const auto& [peer, from] : operation.from)
      words.insert(words.end(), from, from + operation.count);
    rank.exchange->publish(operation.name() + std::to_string(operation.count), words);
  }
  if (rank.error != ncclSuccess) return false;
  const ncclResult_t status = rank.exchange->operation_status();
  if (status != ncclInProgress) rank.error = status;
  return status == ncclSuccess;
}

/// An operation that follows the same in the stream would change nothing, so only its time passes.
void launch_across(const std::shared_ptr<Rank>& rank) {
  const Operation operation = *std::exchange(rank->posted, {});
  rank->error = rank->exchange->connect();
  if (rank->error != ncclSuccess) return;
  const double seconds =
      seconds_across(rank->exchange->ranks(), operation.pattern, operation.bytes(rank->size));
  Work work{.name = "collective", .run = [seconds] { return seconds; }};

  if (std::exchange(rank->last, operation) != operation ||
      !ends_with(*rank->context, operation.stream, work.name)) {
    work.is_ready = [rank, operation, has_published = false]() mutable {
      return is_ready(*rank, operation, has_published);
    };
    work.run = [rank, operation, seconds] {
      if (rank->is_aborted) return 0.0;
      const std::size_t first = operation.is_personal() ? rank->rank * operation.count : 0;
      combine(*rank, operation,
              [&](int peer) { return rank->exchange->read(peer, first, operation.count); });
      return seconds;
    };
  }
  rank->context->enqueue(operation.stream, std::move(work));
}

ncclResult_t status_of(const std::shared_ptr<Rank>& rank) {
  if (rank->is_joining) {
    const ncclResult_t status = rank->exchange->join_status();
    if (status == ncclInProgress) return status;
    rank->is_joining = false;
    rank->error = status;
  }
  if (rank->polls_until_launch > 0) {
    if (--rank->polls_until_launch > 0) return ncclInProgress;
    launch_across(rank);
  }
  return rank->error;
}

void start_rank(ncclComm_t* made, int size, const ncclUniqueId& id, int number, bool is_blocking) {
  if (number < 0 || number >= size) throw Error{ncclInvalidArgument};
  const auto rank = std::make_shared<Rank>(Rank{&context(), number, size});
  rank->exchange = std::make_unique<Exchange>(id, number, size, start_network(context().gpu));
  rank->is_blocking = is_blocking;
  rank->is_joining = true;
  while (is_blocking && status_of(rank) == ncclInProgress)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  if (rank->error != ncclSuccess) throw Error{rank->error};
  *made = communicators.add({rank});
  if (!is_blocking) throw Error{ncclInProgress};
}

bool is_blocking(const ncclConfig_t* config) {
  require_version(14);
  if (config->magic != 0xcafebeef || config->version < NCCL_VERSION(2, 14, 0) ||
      config->size < offsetof(ncclConfig_t, cgaClusterSize))
    throw Error{ncclInvalidArgument};
  return config->blocking != 0 || environment("NCCL_COMM_BLOCKING") == "1";
}

void end(ncclComm_t communicator) {
  const auto rank = rank_of(communicator);
  rank->is_aborted = true;
  if (rank->exchange) rank->exchange->leave();
  communicators.remove(communicator);
}

// Either way.

void launch_group() {
  const auto ranks = std::exchange(grouped, {});
  for (const auto& rank : ranks) {
    const std::size_t peers = rank->posted->is_personal() ? rank->size : 1;
    if (rank->posted->from.size() != peers || rank->posted->to.size() != peers)
      throw Error{ncclInvalidUsage};
  }
  if (ranks.empty()) return;
  Rank& first = *ranks.front();
  if (!first.exchange) return launch_locally(ranks);
  if (!first.is_blocking) {
    first.polls_until_launch = 2;
    throw Error{ncclInProgress};
  }
  launch_across(ranks.front());
  if (first.error != ncclSuccess) throw Error{first.error};
}

void post(ncclComm_t communicator, Operation more, ncclDataType_t type) {
  const auto rank = rank_of(communicator);
  if (rank->is_joining || rank->polls_until_launch > 0 || rank->error != ncclSuccess) {
    warn("Attempt to use communicator before the previous operation returned ncclSuccess");
    throw Error{ncclInvalidArgument};
  }
  if (type != ncclUint32 || (more.reduction != ncclSum && more.reduction != ncclMax))
    throw Error{ncclInvalidArgument};
  if (more.is_personal()) require_version(7);
  const Memory& memory = rank->context->memory;
  const std::size_t bytes = more.count * sizeof(unsigned);
  for (const auto& [peer, from] : more.from) memory.require_device(from, bytes);
  for (const auto& [peer, to] : more.to)
    memory.require_device(to, more.pattern == Pattern::all_gather ? bytes * rank->size : bytes);

  if (!rank->posted) {
    rank->posted = more;
    grouped.push_back(rank);
  } else if (more.is_personal() && rank->posted->is_personal() &&
             more.count == rank->posted->count) {
    rank->posted->from.merge(more.from);
    rank->posted->to.merge(more.to);
  } else {
    throw Error{ncclInvalidUsage};
  }
  if (open_groups == 0) launch_group();
}

const unsigned* words(const void* buffer) {
  return static_cast<const unsigned*>(buffer);
}

unsigned* words(void* buffer) {
  return static_cast<unsigned*>(buffer);
}

}  // namespace
}  // namespace sim

using namespace sim;

#define NCCL_CALL(...) return entry_point<ncclResult_t>(__func__, [&] { __VA_ARGS__; })

ncclResult_t ncclGetVersion(int* version) {
  NCCL_CALL(*version = nccl_version_code());
}
const char* ncclGetErrorString(ncclResult_t /*result*/) {
  return "simulated error";
}
const char* ncclGetLastError(ncclComm_t /*communicator*/) {
  if (const Fault* fault = fault_at("ncclGetLastError", "say", nullptr))
    return fault->reading.c_str();
  return nccl_version_code() >= NCCL_VERSION(2, 13, 0) ? last_warning().c_str() : "";
}
ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  NCCL_CALL(*id = make_unique_id());
}
ncclResult_t ncclCommInitAll(ncclComm_t* made, int ranks, const int* devices) {
  NCCL_CALL(start_all(made, ranks, devices));
}
ncclResult_t ncclCommInitRank(ncclComm_t* made, int ranks, ncclUniqueId id, int rank) {
  NCCL_CALL(start_rank(made, ranks, id, rank, true));
}
ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  NCCL_CALL(start_rank(made, ranks, id, rank, is_blocking(config)));
}
ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t* status) {
  NCCL_CALL(*status = status_of(rank_of(communicator)));
}
ncclResult_t ncclCommAbort(ncclComm_t communicator) {
  NCCL_CALL(end(communicator));
}
ncclResult_t ncclCommDestroy(ncclComm_t communicator) {
  NCCL_CALL(rank_of(communicator)->context->wait_for_all(); end(communicator));
}
ncclResult_t ncclGroupStart() {
  NCCL_CALL(++open_groups);
}
ncclResult_t ncclGroupEnd() {
  NCCL_CALL(if (--open_groups == 0) launch_group());
}
ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t communicator, cudaStream_t stream) {
  NCCL_CALL(post(
      communicator,
      {Pattern::all_reduce, reduction, count, stream, {{0, words(from)}}, {{0, words(to)}}}, type));
}
ncclResult_t ncclAllGather(const void* from, void* to, size_t count, ncclDataType_t type,
                           ncclComm_t communicator, cudaStream_t stream) {
  NCCL_CALL(post(
      communicator,
      {Pattern::all_gather, ncclSum, count, stream, {{0, words(from)}}, {{0, words(to)}}}, type));
}
ncclResult_t ncclSend(const void* from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  NCCL_CALL(post(communicator, {Pattern::all_to_all, ncclSum, count, stream, {{peer, words(from)}}},
                 type));
}
ncclResult_t ncclRecv(void* to, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t communicator, cudaStream_t stream) {
  NCCL_CALL(post(communicator,
                 {Pattern::all_to_all, ncclSum, count, stream, {}, {{peer, words(to)}}}, type));
}
