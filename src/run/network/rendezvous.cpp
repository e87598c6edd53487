// Under the base directory:
//
//   lobby/RANK            the pulse of a node that has no run yet
//   rosters/N/json        who is in a run, each by a token that its process drew at random
//   RUN/pulses/RANK       where RUN is the roster's random id, so no two runs share a file
//   RUN/reports/STEP-RANK
//   RUN/decisions/STEP/json
//   RUN/notes/NAME
#include "run/network/rendezvous.h"

#include <algorithm>
#include <numeric>
#include <system_error>

#include "platform/files.h"
#include "platform/shared_directory.h"
#include "record/reflection.h"
#include "util/usage_error.h"

namespace gpuproof {

GPUPROOF_FIELDS(run::Member, GPUPROOF_FIELD(rank), GPUPROOF_FIELD(host), GPUPROOF_FIELD(token))
GPUPROOF_FIELDS(run::Roster, GPUPROOF_FIELD(run_id), GPUPROOF_FIELD(members))

}  // namespace gpuproof

namespace gpuproof::run {
namespace {

constexpr const char* kContent = "json";
/// After this share of the timeout in silence, a node is no longer counted on.
constexpr double kDoubtShare = 1. / 3;

std::optional<std::string> read_shared(const std::string& directory, const std::string& name) {
  constexpr std::size_t kLargestMessage = 1 << 30;
  platform::refresh_directory(directory);
  return platform::read_file(directory + "/" + name, kLargestMessage);
}

/// All the nodes together write no more than 200 pulses a second. A run cannot begin before each
/// has been seen to beat, so in the lobby they are quicker.
double pulse_interval(int size, double timeout, bool in_lobby) {
  return std::min(std::max(in_lobby ? 0.1 : 1, size / 200.), timeout / 10);
}

std::string base_name(const Seat& seat) {
  // The hash keeps whatever the launcher calls a job out of the path.
  return fmt::format(".gpuproof-network-{}-{:08x}", seat.size, stable_hash(seat.job) >> 32);
}

std::vector<int> roster_numbers(const std::string& base) {
  std::vector<int> numbers;
  for (const std::string& name : platform::list_directory(base + "/rosters").value_or(Strings{})) {
    if (const auto number = parse_integer(name)) numbers.push_back(static_cast<int>(*number));
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<Roster> read_roster(const std::string& base, int number, int size) {
  const auto text = read_shared(base + "/rosters", fmt::format("{}/{}", number, kContent));
  Roster roster;
  try {
    codec::read(text.value_or(""), roster);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
  const auto is_seated = [&](const Member& it) { return it.rank >= 0 && it.rank < size; };
  const bool is_whole = !roster.run_id.empty() && !roster.members.empty() &&
                        roster.run_id.find_first_not_of("0123456789abcdef") == std::string::npos &&
                        std::ranges::all_of(roster.members, is_seated);
  return is_whole ? std::optional(roster) : std::nullopt;
}

}  // namespace

Rendezvous::Rendezvous(const std::string& directory, Seat seat, const std::string& host,
                       double timeout, const worker::Limits& limits, Waiting waiting)
    : seat_(std::move(seat)),
      host_(host),
      base_(directory + base_name(seat_)),
      timeout_(timeout),
      interval_(pulse_interval(seat_.size, timeout, false)),
      limits_(limits),
      waiting_(std::move(waiting)),
      // Between two touches lie at most a few steps of the supervisor's.
      pulse_(host, pulse_interval(seat_.size, timeout, true), interval_, 10 * limits.step_seconds),
      watch_(base_ + "/lobby", pulse_interval(seat_.size, timeout, true) / 2) {
  platform::refresh_directory(directory);
  for (const int number : roster_numbers(base_)) {
    if (const auto roster = read_roster(base_, number, seat_.size))
      earlier_runs_.push_back(roster->run_id);
  }
  try {
    pulse_.beat_at(fmt::format("{}/lobby/{}", base_, seat_.rank), true);
  } catch (const std::system_error& error) {
    throw UsageError(
        fmt::format("the nodes cannot meet in {}: {}.", directory, error.code().message()));
  }
}

std::optional<Roster> Rendezvous::latest_roster(int& number) const {
  platform::refresh_directory(base_);
  const std::vector<int> numbers = roster_numbers(base_);
  number = numbers.empty() ? 0 : numbers.back();
  return numbers.empty() ? std::nullopt : read_roster(base_, number, seat_.size);
}

Attendance Rendezvous::join() {
  std::vector<int> everyone(seat_.size);
  std::iota(everyone.begin(), everyone.end(), 0);
  const Instant began = Clock::now();
  do {
    const std::optional<Roster> latest = latest_roster(roster_number_);
    const bool is_ours =
        latest && std::ranges::count(latest->members, pulse_.token, &Member::token) > 0;
    if (is_ours || (latest && is_late_for(*latest))) {
      roster_ = *latest;
      run_ = base_ + "/" + roster_.run_id;
      watch_ = PulseWatch(run_ + "/pulses", interval_ / 2);
      if (!is_ours) return Attendance::late;
      write([&] { pulse_.beat_at(fmt::format("{}/pulses/{}", run_, seat_.rank), false); });
      return Attendance::present;
    }
    if (pulse_.is_displaced()) {
      throw UsageError(fmt::format(
          "another process in the same directory has rank {} too. Give each node its own rank, "
          "and each run its own --rendezvous.",
          seat_.rank));
    }
    if (!is_deciding(everyone)) continue;
    if (const auto members = count_heads()) open_run(*members, roster_number_ + 1);
  } while (pause(began));
  pulse_.leave();
  for (const char* folder : {"/lobby", ""}) platform::remove_entry(base_ + folder);
  return Attendance::stopped;
}

bool Rendezvous::is_late_for(const Roster& roster) {
  if (!contains(earlier_runs_, roster.run_id)) return true;
  if (std::ranges::count(roster.members, seat_.rank, &Member::rank) > 0) return false;
  // It was there before this process, so it is either under way or left from one that was killed.
  if (!earlier_watch_) earlier_watch_.emplace(base_ + "/" + roster.run_id + "/pulses", interval_);
  return earlier_watch_->of(roster.members.front().rank).has_beaten;
}

std::optional<std::vector<Member>> Rendezvous::count_heads() {
  std::vector<Member> members;
  std::vector<int> awaited;
  const double age = age_.seconds();
  for (int rank = 0; rank < seat_.size; ++rank) {
    const Vitals it = rank == seat_.rank ? Vitals{pulse_.token, host_, true} : watch_.of(rank);
    if (it.has_beaten && !it.token.empty() && it.silence < timeout_) {
      members.push_back({rank, it.host, it.token});
    } else if (age < timeout_ || (!it.token.empty() && it.silence < kDoubtShare * timeout_)) {
      awaited.push_back(rank);
    }
  }
  if (awaited.empty()) return members;
  waiting_(awaited, age);
  return std::nullopt;
}

void Rendezvous::open_run(const std::vector<Member>& members, int number) {
  const Roster roster{random_token(), members};
  const std::string run = base_ + "/" + roster.run_id;
  try {
    for (const char* folder : {"/pulses", "/reports", "/decisions", "/notes"})
      platform::make_directories(run + folder);
    platform::make_directories(base_ + "/rosters");
    platform::create_once(fmt::format("{}/rosters/{}", base_, number), kContent,
                          codec::write(roster));
  } catch (const std::system_error& error) {
    platform::remove_tree(run);
    throw UsageError(fmt::format("the nodes cannot meet: {}.", error.what()));
  }
  const std::optional<Roster> winner = read_roster(base_, number, seat_.size);
  if (winner && winner->run_id != roster.run_id) platform::remove_tree(run);
}

/// Each node watches the one before it, and the others only while that one is silent.
bool Rendezvous::is_deciding(const std::vector<int>& ranks) {
  const auto own = std::ranges::lower_bound(ranks, seat_.rank);
  bool are_all_gone = true;
  for (auto at = own; at != ranks.begin();) {
    const bool is_nearest = at-- == own;
    const Vitals it = watch_.of(*at);
    if (it.has_left) continue;
    if ((is_nearest || it.has_beaten) && it.silence < kDoubtShare * timeout_) return false;
    are_all_gone &= it.silence >= timeout_;
  }
  return are_all_gone;
}

std::optional<std::string> Rendezvous::settle(
    int step, const std::vector<int>& ranks, const std::string& report,
    const std::function<std::string(const std::vector<Departure>&)>& decide) {
  // Work that was cut short is no evidence.
  if (limits_.stopped()) return std::nullopt;
  reports_[{step, seat_.rank}] = report;
  write([&] {
    platform::replace_file(fmt::format("{}/reports/{}-{}", run_, step, seat_.rank), report);
  });
  const std::string decisions = run_ + "/decisions";
  const Instant began = Clock::now();
  bool has_decided = false;
  do {
    if (!has_decided && is_deciding(ranks)) {
      if (const auto departures = gather(step, ranks)) {
        write([&] {
          platform::create_once(fmt::format("{}/{}", decisions, step), kContent,
                                decide(*departures));
        });
        has_decided = true;
      }
    }
    if (auto decision = read_shared(decisions, fmt::format("{}/{}", step, kContent)))
      return decision;
  } while (platform::refresh_directory(decisions) && !trouble_ && pause(began));
  return std::nullopt;
}

std::optional<std::vector<Departure>> Rendezvous::gather(int step, const std::vector<int>& ranks) {
  const Strings names = platform::list_directory(run_ + "/reports").value_or(Strings{});
  std::vector<Departure> departures;
  bool is_whole = true;
  for (const int rank : ranks) {
    const bool has_reported =
        reports_.contains({step, rank}) ||
        (std::ranges::binary_search(names, fmt::format("{}-{}", step, rank)) &&
         fetch_report(step, rank));
    // The lower ranks are gone, or this node would not be deciding.
    if (has_reported && rank >= seat_.rank) continue;
    if (is_gone(rank)) {
      departures.push_back(
          {rank, watch_.of(rank).has_left ? Attendance::stopped : Attendance::lost});
    } else {
      is_whole = false;
    }
  }
  return is_whole ? std::optional(departures) : std::nullopt;
}

bool Rendezvous::fetch_report(int step, int rank) {
  if (reports_.contains({step, rank})) return true;
  const auto text = read_shared(run_ + "/reports", fmt::format("{}-{}", step, rank));
  if (text) reports_[{step, rank}] = *text;
  return text.has_value();
}

void Rendezvous::post(const std::string& name, const std::string& text) {
  write([&] { platform::replace_file(run_ + "/notes/" + name, text); });
}

std::optional<std::string> Rendezvous::await(const std::string& name, int rank) {
  const Instant began = Clock::now();
  do {
    if (auto text = read_shared(run_ + "/notes", name)) return text;
  } while (!is_gone(rank) && !trouble_ && platform::refresh_directory(run_ + "/notes") &&
           pause(began));
  return std::nullopt;
}

bool Rendezvous::is_gone(int rank) {
  pulse_.touch();
  const Vitals it = watch_.of(rank);
  return it.has_left || it.silence >= timeout_;
}

void Rendezvous::outlast() {
  pulse_.leave();
  const Instant began = Clock::now();
  const auto is_alive = [&](const Member& it) { return !is_gone(it.rank); };
  while (platform::refresh_directory(run_ + "/decisions") &&
         std::ranges::any_of(roster_.members, is_alive) && pause(began)) {
  }
}

bool Rendezvous::is_left_to_speak(const std::vector<int>& ranks, double seconds) {
  if (run_.empty()) return true;
  const double missed_beats = 3 * interval_;
  const Instant limit = seconds_from_now(seconds + missed_beats);
  const auto goes_on = [&](int rank) {
    const Vitals it = watch_.of(rank);
    return rank != seat_.rank && !it.has_left && it.silence < missed_beats;
  };
  while (std::ranges::count_if(ranks, goes_on) > 0) {
    if (Clock::now() > limit || !platform::refresh_directory(run_)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  write([&] { platform::create_once(run_ + "/speaker", kContent, pulse_.token); });
  return read_shared(run_, fmt::format("speaker/{}", kContent)) == pulse_.token;
}

/// The pulse must go on until the directory has gone, or the next node would take over and speak
/// too.
void Rendezvous::dissolve() {
  if (run_.empty()) return;
  platform::remove_tree(fmt::format("{}/rosters/{}", base_, roster_number_));
  for (const char* folder : {"/notes", ""}) platform::remove_tree(run_ + folder);
  for (const char* folder : {"/rosters", "/lobby", ""}) platform::remove_entry(base_ + folder);
}

/// A node that cannot write must fall silent, or the others would wait for it for ever.
void Rendezvous::write(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::system_error& error) {
    if (!trouble_) trouble_ = error.what();
    pulse_.leave();
  }
}

/// False if the run was stopped. Many nodes, or a long wait, ask the file server less often.
bool Rendezvous::pause(Instant since) {
  const double least = std::min(std::max(0.01, seat_.size / 2000.), 1.);
  const double seconds = std::max(least, std::min({seconds_since(since) / 10, 0.25, interval_}));
  pulse_.touch();
  age_.seconds();
  if (!limits_.stopped()) std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return !limits_.stopped();
}

}  // namespace gpuproof::run
