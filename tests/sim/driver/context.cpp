#include "driver/context.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "machine/condition.h"

using sim::Error;

namespace {

/// Such a fault waits for a later run of the work, so every run must take place.
bool drops_a_later_run(const sim::Work& work) {
  return std::ranges::any_of(sim::scenario().faults, [&](const sim::Fault& fault) {
    return fault.at == work.name && fault.effect == "do-nothing" && fault.after > 1;
  });
}

}  // namespace

void CUctx_st::enqueue(CUstream stream, sim::Work work) {
  CUstream_st& known = streams.at(stream);
  if (known.captured) {
    known.captured->push_back(std::move(work));
  } else {
    enqueue_entry(stream, {.work = std::move(work)});
  }
}

void CUctx_st::enqueue_entry(CUstream stream, sim::Entry entry) {
  entry.queued_at = host_time_;
  streams.at(stream).queue.push_back(std::move(entry));
}

void CUctx_st::wait_for(CUstream stream, const sim::Moment* moment, bool is_poll) {
  CUstream_st& known = streams.at(stream);
  if (known.captured) throw Error{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
  if (known.queue.empty()) return;
  std::list<sim::OpenMemory> open;
  open.emplace_back(memory);
  for (CUctx_st* peer : peers) open.emplace_back(peer->memory);
  advance(known, moment, is_poll);
  host_time_ = std::max(host_time_, known.time);

  // Work that still waits in another stream may belong to a time that has passed.
  double settled = host_time_;
  for (const CUstream_st& other : streams) {
    if (!other.queue.empty())
      settled = std::min(settled, std::max(other.time, other.queue.front().queued_at));
  }
  power_meter_.publish(settled);
}

void CUctx_st::wait_for_all() {
  for (CUstream_st& stream : streams) wait_for(&stream);
}

void CUctx_st::advance(CUstream_st& stream, const sim::Moment* moment, bool is_poll) {
  while (!stream.queue.empty() && (moment == nullptr || !moment->time)) {
    const std::optional<sim::Work>& next = stream.queue.front().work;
    while (next && next->is_ready && !next->is_ready()) {
      if (is_poll) throw Error{CUDA_ERROR_NOT_READY};
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    const sim::Entry entry = std::move(stream.queue.front());
    stream.queue.pop_front();
    stream.time = std::max(stream.time, entry.queued_at);
    if (entry.work) {
      const double seconds = run(*entry.work);
      power_meter_.add(entry.work->name, stream.time, stream.time + seconds);
      stream.time += seconds;
      sim::add_work(gpu, seconds);
    }
    if (entry.records) entry.records->time = stream.time;
    if (entry.awaits) {
      if (!entry.awaits->time) advance(streams.at(entry.awaits->stream), entry.awaits.get());
      stream.time = std::max(stream.time, *entry.awaits->time);
    }
  }
}

double CUctx_st::run(const sim::Work& work) {
  sim::pass_through(work.name, &gpu);
  const sim::Fault* slow = sim::fault_at(work.name, "slow", &gpu);
  const double factor = slowdown * (slow != nullptr ? slow->factor : 1);
  // A kernel that reads the clocks cannot be slow by them.
  const bool reads_clocks = work.only_looks && work.arguments;
  return clock.advance(work.name, carry_out(work) * (reads_clocks ? 1 : factor));
}

// Execution is deterministic, so work that has once left memory as it found it, but for its atomic
// additions, will do so again. A benchmark's many repeats then cost two runs.
double CUctx_st::carry_out(const sim::Work& work) {
  if (work.only_looks) return work.run();
  if (drops_a_later_run(work)) last_work_.clear();
  const std::string identity = work.arguments ? work.name + *work.arguments : "";
  if (!work.arguments || identity != last_work_) {
    last_work_ = identity;
    const double seconds = work.run();
    settled_seconds_ = work.only_overwrites ? std::optional(seconds) : std::nullopt;
    settled_additions_.clear();
    worth_testing_ = true;
    return seconds;
  }
  if (!settled_seconds_)
    return std::exchange(worth_testing_, false) ? test_for_settling(work, identity) : work.run();
  for (const auto& [cell, value] : settled_additions_) *cell += value;
  return *settled_seconds_;
}

double CUctx_st::test_for_settling(const sim::Work& work, const std::string& identity) {
  const std::uint64_t before = memory.fingerprint();
  if (const auto known = settled_.find({identity, before}); known != settled_.end())
    return settled_seconds_.emplace(known->second);

  static sim::Additions noted;  // which outlives a launch that throws
  noted.clear();
  sim::additions = &noted;
  const double seconds = work.run();
  sim::additions = nullptr;

  std::map<unsigned*, unsigned> totals;
  for (const auto& [cell, value] : noted) totals[cell] += value;
  std::erase_if(totals, [&](const auto& total) { return !memory.holds(total.first); });
  for (const auto& [cell, value] : totals) *cell -= value;
  if (memory.fingerprint() == before) {
    settled_seconds_ = seconds;
    settled_additions_.assign(totals.begin(), totals.end());
    if (totals.empty()) settled_[{identity, before}] = seconds;
  }
  for (const auto& [cell, value] : totals) *cell += value;
  return seconds;
}

namespace sim {

std::recursive_mutex& call_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

CUctx_st*& current_context() {
  static thread_local CUctx_st* current = nullptr;
  return current;
}

CUctx_st& context() {
  CUctx_st* current = current_context();
  if (current == nullptr) throw Error{CUDA_ERROR_INVALID_CONTEXT};
  if (current->sticky_error != 0) throw Error{current->sticky_error};
  return *current;
}

void maybe_flip_bit(std::string_view place, void* bytes, std::size_t size) {
  if (fault_at(place, "flip-bit", gpu_in_use()) != nullptr)
    static_cast<char*>(bytes)[size / 2] ^= 4;
}

}  // namespace sim
