#include "worker/command_keeper.h"

#include <future>
#include <system_error>

#include "platform/lines.h"
#include "platform/program.h"
#include "record/google_benchmark.h"
#include "worker/messages.h"

namespace gpuproof::worker {
namespace {

/// The last two lines, which is where a program that fails says why.
std::string last_lines_of(const std::string& output) {
  constexpr std::size_t kLongest = 300;
  Strings lines = split(trim(output), '\n');
  if (lines.size() > 2) lines.erase(lines.begin(), lines.end() - 2);
  const std::string text = trim(printable(join(lines, " ")));
  return valid_utf8(text.substr(text.size() - std::min(text.size(), kLongest)));
}

std::string first_and_count(const Strings& items) {
  return items.front() + (items.size() > 1 ? fmt::format(" (and {} more)", items.size() - 1) : "");
}

void fail_command(Check& check, const std::string& detail) {
  check.status = Status::fail;
  check.cause = FailureCause::command_failed;
  check.detail = detail;
}

/// Google Benchmark exits with 0 whatever became of its benchmarks.
void judge_results(const BenchmarkResults& results, Outcome& outcome) {
  Check& check = outcome.check;
  if (!results.errors.empty())
    return fail_command(check, "an error in " + first_and_count(results.errors));
  if (results.unreadable) {
    check.status = Status::warn;
    check.detail += ", but its JSON cannot be read: " + *results.unreadable;
    return;
  }
  outcome.metrics = results.metrics;
  check.detail += ", with " + counted(results.metrics.size(), "result");
  if (!results.skips.empty()) check.detail += "; skipped " + first_and_count(results.skips);
  if (!results.left_out.empty())
    check.detail += "; no usable number for " + first_and_count(results.left_out);
  if (!results.metrics.empty()) return;
  const bool all_skipped = !results.skips.empty() && results.left_out.empty();
  check.status = all_skipped ? Status::skip : Status::warn;
  if (all_skipped) check.skip_reason = SkipReason::not_applicable;
}

Outcome outcome_of_command(const platform::ProgramEnding& ending,
                           const std::optional<BenchmarkResults>& results,
                           const std::string& last_output) {
  Outcome outcome{{.detail = ending.signal ? "the command was ended by " + *ending.signal
                                           : fmt::format("the command exited with status {}",
                                                         ending.exit_status.value_or(-1)),
                   .exit_status = ending.exit_status}};
  Check& check = outcome.check;
  if (ending.from_outside) {
    check.status = Status::skip;
    check.skip_reason = SkipReason::host_limit;
    check.cause = FailureCause::killed;
  } else if (ending.exit_status != 0) {
    fail_command(check, check.detail);
    if (results && !results->errors.empty()) {
      check.detail += ", after an error in " + first_and_count(results->errors);
    } else if (!last_output.empty()) {
      check.detail += "; last output: " + last_output;
    }
  } else if (results) {
    judge_results(*results, outcome);
  }
  return outcome;
}

WorkerMessage await_command(platform::Program& program, const std::string& id) {
  BenchmarkReader reader;
  std::map<platform::Output, std::string> ends;
  const platform::ProgramEnding ending = program.wait(
      [&](platform::Output stream, std::string_view bytes) {
        if (stream != platform::Output::error) reader.feed(bytes);
        platform::keep_only_the_end(ends[stream] += bytes);
        return true;
      },
      std::nullopt);
  program.end_all(kSecondsToRelease);
  const std::optional<BenchmarkResults> results = reader.finish(id);
  // Standard error comes last, and the end of JSON says nothing.
  std::string said;
  for (const auto& [stream, text] : ends) {
    if (!trim(text).empty() && (stream == platform::Output::error || !results))
      said = last_lines_of(text);
  }
  return {.activity = said, .outcome = outcome_of_command(ending, results, said)};
}

}  // namespace

void keep_command(const std::string& id, const Strings& words) {
  platform::ParentChannel channel;
  platform::answer_for_descendants();
  // A script may signal its whole process group as it ends.
  platform::catch_stop_signals();
  std::optional<platform::Program> program;
  try {
    program.emplace(platform::find_program(words.front()), words, platform::EnvironmentChanges{},
                    false);
  } catch (const std::system_error& error) {
    const Check check{.status = Status::skip,
                      .detail = "the command could not be started: " + error.code().message(),
                      .skip_reason = SkipReason::not_started};
    return channel.send(to_line(WorkerMessage{.outcome = {check}}));
  }
  const auto watching = std::async(std::launch::async, [&] {
    channel.receive();
    program->kill_all();
  });
  channel.send(to_line(await_command(*program, id)));
  watching.wait();
}

}  // namespace gpuproof::worker
