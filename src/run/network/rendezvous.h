// How the nodes of a run meet and agree, through nothing but files in a shared directory.
//
// The lowest rank that is alive decides each step. A decision is created once and never replaced,
// so all nodes follow the same one even if two of them think that it is theirs to make. A node
// reads each decision, its partner's files and one other node's pulse; the one that decides reads a
// report from every node.
#pragma once

#include <functional>
#include <optional>

#include "run/network/pulse.h"
#include "worker/worker.h"

namespace gpuproof::run {

struct Seat {
  int rank = 0;
  int size = 1;
  std::string launcher{};
  std::string job{};  ///< keeps apart the runs that use one directory at the same time
  Strings hosts{};    ///< by rank, if the launcher tells
};

struct Member {
  int rank = 0;
  std::string host{};
  std::string token{};
};

struct Roster {
  std::string run_id{};
  std::vector<Member> members{};  ///< by rising rank
};

struct Departure {
  int rank = 0;
  Attendance attendance = Attendance::lost;
};

class Rendezvous {
 public:
  /// Told now and then of the ranks that this node, as the one that decides, is waiting for.
  using Waiting = std::function<void(const std::vector<int>& ranks, double seconds)>;

  /// `directory` ends in a slash. A node is gone after `timeout` seconds of silence. Throws
  /// UsageError.
  Rendezvous(const std::string& directory, Seat seat, const std::string& host, double timeout,
             const worker::Limits& limits, Waiting waiting);

  /// Waits for the others. The result is `present`, `late` or `stopped`. Throws UsageError.
  Attendance join();
  const Roster& roster() const { return roster_; }

  /// Gives the report of a step, and returns the decision that ends it. `decide` is called if that
  /// falls to this node, once each of `ranks` has reported or departed. Nothing if the run has
  /// ended or was stopped, or if the directory has failed.
  std::optional<std::string> settle(
      int step, const std::vector<int>& ranks, const std::string& report,
      const std::function<std::string(const std::vector<Departure>&)>& decide);
  /// Of a step that is being settled, or has been.
  const std::string& report_of(int step, int rank) const { return reports_.at({step, rank}); }
  /// Reads it if it has not been read. False if it cannot be.
  bool fetch_report(int step, int rank);

  /// Notes between nodes. A name serves once.
  void post(const std::string& name, const std::string& text);
  /// Nothing if that rank is gone first.
  std::optional<std::string> await(const std::string& name, int rank);
  /// Also shows that this node is not stuck, so it must be called during long work.
  bool is_gone(int rank);

  /// Why this node could not go on writing, if it could not.
  const std::optional<std::string>& trouble() const { return trouble_; }

  /// For a node that has no part in the run: returns when that has ended.
  void outlast();
  /// Tells the others not to wait for this node.
  void leave() { pulse_.leave(); }
  /// After `leave`: whether all of them leave or fall silent within so many seconds. True on one
  /// node at most.
  bool is_left_to_speak(const std::vector<int>& ranks, double seconds);
  /// Removes the run's files, which ends it for every node.
  void dissolve();

 private:
  std::optional<Roster> latest_roster(int& number) const;
  std::optional<std::vector<Member>> count_heads();
  void open_run(const std::vector<Member>& members, int number);
  bool is_late_for(const Roster& roster);
  bool is_deciding(const std::vector<int>& ranks);
  std::optional<std::vector<Departure>> gather(int step, const std::vector<int>& ranks);
  void write(const std::function<void()>& action);
  bool pause(Instant since);

  const Seat seat_;
  const std::string host_;
  const std::string base_;
  const double timeout_;
  const double interval_;
  const worker::Limits& limits_;
  Waiting waiting_;
  Stopwatch age_;
  Pulse pulse_;
  PulseWatch watch_;
  Strings earlier_runs_;
  std::optional<PulseWatch> earlier_watch_;
  Roster roster_;
  int roster_number_ = 0;
  std::string run_;  // its directory
  std::map<std::pair<int, int>, std::string> reports_;
  std::optional<std::string> trouble_;
};

}  // namespace gpuproof::run
