// A step is what a worker runs on its GPU: one check, or one benchmark. It returns if all was well,
// and throws if not.
#pragma once

#include <map>
#include <optional>
#include <stdexcept>

#include "record/record.h"
#include "step/time_slice.h"

namespace gpuproof {

class StepContext;

/// How long a step may spend on its timings.
enum class Effort {
  brief,
  quick,     ///< as brief, but the GPU's readings are taken under load, as in all that follow
  patient,   ///< a first try was slow, so the clocks get longer to rise
  thorough,  ///< a full round of `bench`
};

/// The GPUs that a step has to itself.
enum class Reach { gpu, pair, all };

struct Step {
  std::string id{};
  std::string summary{};
  /// Returns what was shown, for the check's detail.
  std::string (*run)(StepContext&) = nullptr;
  Strings metrics{};
  /// Which of the optional libraries it uses.
  std::string library{};
  /// The JIT cache can only be switched off for a whole process.
  bool needs_uncached_jit = false;
  /// It calls `hand_over`.
  bool needs_second_worker = false;
  /// Its metrics are held against the GPU's rated speed.
  bool judged_by_speed = false;
  /// For hand-written tensor assembly: the step in which NVIDIA's own code does the same.
  std::string reference_check{};
  /// Even when it is brief, the GPU's readings are taken while it works.
  bool reads_under_load = false;
  Reach reach = Reach::gpu;
  /// For a benchmark that heats the GPU: it runs only in so many of the last rounds.
  std::optional<int> most_rounds{};
  /// For a load of `stress`: its share of the time, against the others'.
  int weight = 0;
  /// It has an instruction that no hardware has run. It needs --experimental, and is advisory.
  bool experimental = false;
  /// Its check is advisory unless --require names its library.
  bool advisory_unless_required = false;
};

/// All that a step has learnt.
struct Outcome {
  Check check{};
  std::vector<Metric> metrics{};
  std::vector<Curve> curves{};
  std::optional<Image> image{};
  std::map<std::string, Library> libraries{};
  std::optional<bool> peer_access{};
  /// Of the load that ran beside this step, if it went wrong.
  std::optional<Check> companion_check{};
  /// Of a step on all GPUs, where each has results of its own: the step's GPU, then its peers.
  std::vector<std::vector<Metric>> metrics_by_gpu{};
  std::vector<OutputHash> hashes{};
};

/// The GPU, or the stack above it, gave a wrong answer.
class Failure : public std::runtime_error {
 public:
  explicit Failure(const std::string& detail, FailureCause why = FailureCause::wrong_answer)
      : std::runtime_error(detail), cause(why) {}
  FailureCause cause;
};

/// Data that should only have been moved has changed.
class WrongWords : public Failure {
 public:
  WrongWords(const std::string& detail, std::uint64_t wrong) : Failure(detail), count(wrong) {}
  std::uint64_t count;
};

class Skip : public std::runtime_error {
 public:
  Skip(SkipReason why, const std::string& detail, std::optional<FailureCause> limit = {})
      : std::runtime_error(detail), reason(why), cause(limit) {}
  SkipReason reason;
  std::optional<FailureCause> cause;
};

}  // namespace gpuproof
