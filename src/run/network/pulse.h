// Signs of life through a shared directory. No machine's clock is held against another's: a node is
// alive if its file keeps changing, and silent for as long as the watcher itself has seen no
// change.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "util/time.h"

namespace gpuproof::run {

/// Rewrites this node's file from a thread of its own.
class Pulse {
 public:
  /// It falls silent while `touch` has not been called for `stuck_seconds`.
  Pulse(std::string host, double lobby_interval, double interval, double stuck_seconds);
  Pulse(const Pulse&) = delete;
  ~Pulse();

  /// Tells this process from any other that has had its rank.
  const std::string token;

  /// In the lobby, which any run may use, the directory is made again if it goes. Removes the last
  /// file. Throws std::system_error.
  void beat_at(const std::string& path, bool is_lobby);
  void touch() { is_touched_ = true; }
  /// Whether another process has written the same file in the lobby.
  bool is_displaced() const { return is_displaced_; }
  /// Says so in the file, so that nobody waits for this node.
  void leave();

 private:
  void keep_beating(double lobby_interval, double interval, double stuck_seconds);
  void write(bool has_left);

  std::string host_;
  std::string path_;
  bool is_lobby_ = true;
  bool is_over_ = false;
  std::uint64_t count_ = 0;
  std::atomic<bool> is_touched_ = true;
  std::atomic<bool> is_displaced_ = false;
  std::mutex mutex_;
  std::condition_variable ended_;
  std::thread thread_;
};

struct Vitals {
  std::string token{};  ///< empty while there is no file
  std::string host{};
  bool has_beaten = false;  ///< while it was watched, so it is not left from an earlier run
  bool has_left = false;
  double silence = 0;  ///< in seconds
};

/// Reads the files in one directory, each at most once in an interval.
class PulseWatch {
 public:
  PulseWatch(std::string directory, double interval)
      : directory_(std::move(directory)), interval_(interval) {}

  Vitals of(int rank);

 private:
  struct Entry {
    std::string text{};
    Vitals vitals{};
    double changed_at = 0;
    double read_at = 0;
  };

  std::string directory_;
  double interval_;
  Stopwatch watch_;  // a job that was suspended has heard no silence
  std::map<int, Entry> entries_;
};

/// Sixteen hexadecimal digits.
std::string random_token();

}  // namespace gpuproof::run
