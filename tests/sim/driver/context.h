// A primary context: its memory, and the work that waits in its streams. Work runs as late as it
// can, so a missing synchronisation gives a wrong answer.
#pragma once

#include <cuda.h>

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "driver/clock.h"
#include "driver/memory.h"
#include "driver/power_meter.h"
#include "machine/faults.h"

namespace sim {

struct Work {
  std::string name;
  /// Returns the virtual seconds that it took.
  std::function<double()> run;
  /// Its arguments, if it reads and writes nothing but device memory.
  std::optional<std::string> arguments{};
  bool only_overwrites = false;  ///< it reads nothing that it writes
  bool only_looks = false;       ///< it writes no device memory that other work reads
  /// For work that waits for another process. The stream stands still until it says yes.
  std::function<bool()> is_ready{};
};

/// A point in a stream, which an event stands for.
struct Moment {
  CUstream stream = nullptr;
  std::optional<double> time{};
  int polls = 0;
};

struct Entry {
  std::optional<Work> work{};
  std::shared_ptr<Moment> records{};
  std::shared_ptr<Moment> awaits{};
  double queued_at = 0;  ///< by the host's virtual time, before which it cannot start
};

}  // namespace sim

struct CUstream_st {
  std::deque<sim::Entry> queue;
  double time = 0;
  std::optional<std::vector<sim::Work>> captured;
};

struct CUevent_st {
  std::shared_ptr<sim::Moment> moment;
};

struct CUgraph_st {
  std::vector<sim::Work> nodes;
};

struct CUgraphExec_st : CUgraph_st {};

namespace sim {

/// Owns the objects behind one kind of handle, and knows a stale or foreign one.
template <class Object>
class Handles {
 public:
  Object* add(Object object = {}) { return &objects_.emplace_back(std::move(object)); }

  Object& at(const Object* handle) {
    for (Object& object : objects_) {
      if (&object == handle) return object;
    }
    throw Error{CUDA_ERROR_INVALID_HANDLE};
  }

  void remove(const Object* handle) {
    const Object* known = &at(handle);
    objects_.remove_if([&](const Object& object) { return &object == known; });
  }

  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::list<Object> objects_;
};

}  // namespace sim

struct CUctx_st {
  explicit CUctx_st(const sim::Gpu& context_gpu)
      : gpu(context_gpu), memory(context_gpu), clock(context_gpu) {}

  const sim::Gpu& gpu;
  sim::Memory memory;
  sim::Clock clock;
  std::set<CUctx_st*> peers;  ///< whose memory this one may reach
  int references = 0;
  int sticky_error = 0;
  double slowdown = 1;
  sim::Handles<CUstream_st> streams;
  sim::Handles<CUevent_st> events;
  sim::Handles<CUgraph_st> graphs;
  sim::Handles<CUgraphExec_st> executable_graphs;

  void enqueue(CUstream stream, sim::Work work);
  void enqueue_entry(CUstream stream, sim::Entry entry);
  /// Runs the stream up to that moment, or to its end. A poll throws Error at work that is not
  /// ready.
  void wait_for(CUstream stream, const sim::Moment* moment = nullptr, bool is_poll = false);
  void wait_for_all();

 private:
  void advance(CUstream_st& stream, const sim::Moment* moment, bool is_poll = false);
  /// Both return virtual seconds; `carry_out`, those at the full clock with the GPU to itself.
  double run(const sim::Work& work);
  double carry_out(const sim::Work& work);
  double test_for_settling(const sim::Work& work, const std::string& identity);

  sim::PowerMeter power_meter_{gpu};
  double host_time_ = 0;
  // The work that ran last, and its time if running it again is known to change nothing.
  std::string last_work_;
  std::optional<double> settled_seconds_;
  sim::Additions settled_additions_;  // all that it then does change
  bool worth_testing_ = false;
  std::map<std::pair<std::string, std::uint64_t>, double> settled_;  // by work and memory
};

namespace sim {

constexpr int kSharedBytesWithoutOptIn = 48 << 10;

/// Throws Error if there is no current context, or it has a sticky error.
CUctx_st& context();
/// Throws Error.
const Gpu& gpu_of(CUdevice device);
/// Null if there is none.
CUctx_st*& current_context();
/// The GPU that a fault on this call would be on; null if that is not clear.
const Gpu* gpu_in_use();

/// Calls from several threads take turns.
std::recursive_mutex& call_mutex();

/// The body of an exported function: faults first, and an Error becomes the status.
template <class Status, class Body>
Status entry_point(const char* name, Body body) {
  const std::scoped_lock lock(call_mutex());
  try {
    pass_through(name, gpu_in_use());
    body();
    return Status{};
  } catch (const Error& error) {
    if (error.sticky && current_context() != nullptr) current_context()->sticky_error = error.code;
    return static_cast<Status>(error.code);
  }
}

/// Flips one bit in the middle of the range, if a fault at that place says so.
void maybe_flip_bit(std::string_view place, void* bytes, std::size_t size);

}  // namespace sim
