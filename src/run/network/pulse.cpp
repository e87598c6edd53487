#include "run/network/pulse.h"

#include <random>
#include <system_error>

#include "platform/files.h"
#include "platform/shared_directory.h"

namespace gpuproof::run {
namespace {

constexpr const char* kHasLeft = "left";

}  // namespace

std::string random_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

Pulse::Pulse(std::string host, double lobby_interval, double interval, double stuck_seconds)
    : token(random_token()),
      host_(std::move(host)),
      thread_(&Pulse::keep_beating, this, lobby_interval, interval, stuck_seconds) {}

Pulse::~Pulse() {
  leave();
  thread_.join();
}

void Pulse::beat_at(const std::string& path, bool is_lobby) {
  const std::scoped_lock lock(mutex_);
  if (!path_.empty() && !is_displaced_) platform::remove_entry(path_);
  path_ = path;
  is_lobby_ = is_lobby;
  write(false);
}

void Pulse::leave() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(is_over_, true)) return;
  ended_.notify_one();
  if (path_.empty()) return;
  if (is_lobby_) {
    if (!is_displaced_) platform::remove_entry(path_);
    return;
  }
  try {
    write(true);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): silence says the same
  }
}

void Pulse::keep_beating(double lobby_interval, double interval, double stuck_seconds) {
  Instant touched = Clock::now();
  std::unique_lock lock(mutex_);
  while (!ended_.wait_until(lock, seconds_from_now(is_lobby_ ? lobby_interval : interval),
                            [&] { return is_over_; })) {
    if (is_touched_.exchange(false)) touched = Clock::now();
    if (path_.empty() || seconds_since(touched) > stuck_seconds) continue;
    if (is_lobby_ && !platform::read_file(path_).value_or(token).starts_with(token))
      is_displaced_ = true;
    try {
      if (!is_lobby_ || !is_displaced_) write(false);
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the next may succeed
    }
  }
}

void Pulse::write(bool has_left) {
  if (is_lobby_) platform::make_directories(platform::parent_path(path_));
  platform::replace_file(
      path_, join({token, has_left ? kHasLeft : std::to_string(++count_), host_}, "\n"));
}

Vitals PulseWatch::of(int rank) {
  const double now = watch_.seconds();
  const auto [at, is_new] = entries_.try_emplace(rank, Entry{.changed_at = now});
  Entry& entry = at->second;
  if (is_new || now - entry.read_at >= interval_) {
    entry.read_at = now;
    platform::refresh_directory(directory_);
    const std::string text =
        platform::read_file(fmt::format("{}/{}", directory_, rank)).value_or("");
    if (const Strings lines = split(text, '\n'); lines.size() < 3) {
      entry.vitals.token.clear();
    } else {
      if (text != entry.text) entry.changed_at = now;
      const bool has_beaten =
          entry.vitals.has_beaten || (!entry.text.empty() && text != entry.text);
      entry.vitals = {lines[0], lines[2], has_beaten, lines[1] == kHasLeft};
      entry.text = text;
    }
  }
  entry.vitals.silence = entry.read_at - entry.changed_at;
  return entry.vitals;
}

}  // namespace gpuproof::run
