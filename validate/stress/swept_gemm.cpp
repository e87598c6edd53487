#include "validate/stress/swept_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <span>

#include "kernels/checksums.h"
#include "step/reals.h"
#include "step/sm_tally.h"
#include "step/swept_sum.h"
#include "validate/stress/gemm_call.h"
#include "validate/stress/pipeline.h"

namespace gpuproof::validate {
namespace {

constexpr u32 kMostRepeats = 63;
/// The host works out the elements where so many rows meet as many columns.
constexpr u32 kSampledLines = 16;

u32 choose_side(const Gpu& gpu, const GemmFormat& format) {
  constexpr double kMostSeconds = 0.004;
  const double most = kMostSeconds * rate_for_sizing(format.operation, gpu.device());
  const auto memory = static_cast<double>(gpu.free_memory()) / 2;
  double side = 4096;
  while (side > kSampledLines &&
         (2 * side * side * side > most ||
          side * side * (2 * format.input.bytes + format.output.bytes) > memory)) {
    side /= 2;
  }
  return static_cast<u32>(side);
}

/// A batch is one GEMM on fresh operands, and `size` repeats of it.
class RepeatedGemm : public Batches {
 public:
  RepeatedGemm(StepContext& context, const GemmCall& multiply, std::string phase)
      : gpu_(context.gpu),
        check_(context.outcome.check),
        multiply_(multiply),
        format_(multiply.format),
        side_(multiply.side),
        phase_(std::move(phase)),
        a_(gpu_, side_ * quads_per_line(format_.input)),
        b_(gpu_, a_.size()),
        c_(gpu_, side_ * quads_per_line(format_.output)),
        digests_(gpu_, std::size_t{kMostRepeats + 1} * side_),
        finite_(gpu_, 1),
        slots_{make_slot(), make_slot()} {}

  std::string phase() const override { return phase_; }
  u32 largest_size() const override { return kMostRepeats; }

  void prepare(int slot, Batch batch) override {
    Slot& own = slots_.at(slot);
    own.batch = batch;
    for (const std::span<u32> words : {digests_in(own), own.columns.words(), own.finite.words()})
      std::ranges::fill(words, kPoison);
  }

  double enqueue(int slot) override {
    const Slot& own = slots_.at(slot);
    const Driver& driver = gpu_.driver;
    const auto fill = gpu_.load(kernels::fill_swept_numbers);
    const Grid grid = Grid::covering(a_.size(), kernels::kChecksumThreads);
    fill.launch(grid, {a_.data(), side_, sweep_in(own), kernels::Side::a});
    fill.launch(grid, {b_.data(), side_, sweep_in(own), kernels::Side::b});
    digests_.fill(kPoison);
    const auto digest = gpu_.load(kernels::digest_columns);
    const auto quads = static_cast<u32>(quads_per_line(format_.output));
    for (u32 gemm = 0; gemm <= own.batch.size; ++gemm) {
      // Another NaN each time, so that whole numbers which are never written disagree too.
      c_.fill(kPoison + gemm);
      multiply_(a_.data(), b_.data(), c_.data());
      digest.launch(Grid::covering(32ULL * side_, kernels::kChecksumThreads),
                    {c_.data(), digests_.data() + gemm * side_, quads});
    }
    if (is_floating_point()) count_finite(own);
    driver.copy_to_host(digests_in(own).data(), digests_.address(), digests_in(own).size_bytes(),
                        gpu_.stream());
    for (u32 sample = 0; sample < kSampledLines; ++sample) {
      driver.copy_to_host(column_in(own, sample).data(),
                          device_address(c_.data() + sampled_column(own, sample) * quads),
                          quads * sizeof(Quad), gpu_.stream());
    }
    return (own.batch.size + 1) * 2.0 * side_ * side_ * side_;
  }

  void check(int slot) override {
    const Slot& own = slots_.at(slot);
    expect_agreement(own);
    if (const u32 finite = own.finite.words().front(); is_floating_point() && finite != c_.size()) {
      fail(finite > c_.size()
               ? "the count of its finite results was never written"
               : fmt::format("{} of {} 16-byte words were never written or are not finite",
                             c_.size() - finite, c_.size()));
    }
    std::vector<std::vector<double>> rows;
    for (u32 sample = 0; sample < kSampledLines; ++sample)
      rows.push_back(line_of(own, kernels::Side::a, sampled_row(own, sample)));
    for (u32 sample = 0; sample < kSampledLines; ++sample) {
      expect_digest(own, sample);
      expect_within_bound(own, sample, rows);
    }
  }

 private:
  struct Slot {
    PinnedWords digests;
    PinnedWords columns;  // the sampled ones, of the last GEMM
    PinnedWords finite;
    Batch batch{};
  };

  Slot make_slot() const {
    return {{gpu_, digests_.size()},
            {gpu_, 4 * quads_per_line(format_.output) * kSampledLines},
            {gpu_, 2}};
  }
  std::size_t quads_per_line(kernels::Format format) const {
    return std::size_t{side_} * format.bytes / sizeof(Quad);
  }
  bool is_floating_point() const { return format_.output.exponent_bits != 0; }
  kernels::Sweep sweep_in(const Slot& own) const {
    return sweep_of(format_.operation, format_.input, own.batch.seed);
  }
  std::span<u32> digests_in(const Slot& own) const {
    return own.digests.words().first(std::size_t{own.batch.size + 1} * side_);
  }
  std::span<u32> column_in(const Slot& own, u32 sample) const {
    const std::size_t words = 4 * quads_per_line(format_.output);
    return own.columns.words().subspan(sample * words, words);
  }

  /// One from each stripe of the matrix. Every fourth is a kNormalLine.
  u32 sampled_line(u32 seed, u32 sample) const {
    const u32 stripe = side_ / kSampledLines;
    return (sample * stripe + pattern_word(seed, sample) % stripe) / 4 * 4 + sample % 4;
  }
  u32 sampled_row(const Slot& own, u32 sample) const {
    return sampled_line(~own.batch.seed, sample);
  }
  u32 sampled_column(const Slot& own, u32 sample) const {
    return sampled_line(scramble(own.batch.seed), sample);
  }

  std::vector<double> line_of(const Slot& own, kernels::Side side, u32 line) const {
    const kernels::Sweep sweep = sweep_in(own);
    std::vector<double> values(side_);
    for (u32 k = 0; k < side_; ++k)
      values[k] = value_of(sweep.format, kernels::swept_code(sweep, side, line, k));
    return values;
  }

  void count_finite(const Slot& own) const {
    finite_.fill(0);
    gpu_.load(kernels::count_finite)
        .launch(Grid::covering(c_.size(), kernels::kNumberThreads),
                {c_.data(), finite_.data(), static_cast<u32>(c_.size()), format_.output, 0});
    gpu_.driver.copy_to_host(own.finite.words().data(), finite_.address(), finite_.bytes(),
                             gpu_.stream());
  }

  [[noreturn]] void fail(const std::string& how) const {
    throw Failure(fmt::format("wrong answers from cuBLAS's {} GEMM on swept operands: {}",
                              format_.name, how));
  }

  void expect_agreement(const Slot& own) const {
    const std::span first = digests_in(own).first(side_);
    for (u32 repeat = 1; repeat <= own.batch.size; ++repeat) {
      const std::span again = digests_in(own).subspan(std::size_t{repeat} * side_, side_);
      const auto differs = std::ranges::mismatch(first, again).in1;
      if (differs == first.end()) continue;
      check_.wrong_results = std::inner_product(first.begin(), first.end(), again.begin(), 0U,
                                                std::plus{}, std::not_equal_to{});
      fail(fmt::format("repeat {} differs from the first GEMM in {} of {} columns, from column {}",
                       repeat, *check_.wrong_results, side_, differs - first.begin()));
    }
  }

  /// Digests that were never made would agree too.
  void expect_digest(const Slot& own, u32 sample) const {
    const std::span words = column_in(own, sample);
    u32 digest = 0;
    for (u32 i = 0; i < words.size(); i += 4)
      digest += kernels::digest_of({words[i], words[i + 1], words[i + 2], words[i + 3]}, i / 4);
    const u32 column = sampled_column(own, sample);
    if (const u32 made = digests_in(own)[column]; made != digest) {
      fail(fmt::format("the digest of column {} should be {:#010x} and is {:#010x}", column, digest,
                       made));
    }
  }

  void expect_within_bound(const Slot& own, u32 sample,
                           const std::vector<std::vector<double>>& rows) const {
    const u32 column = sampled_column(own, sample);
    const std::vector<double> b = line_of(own, kernels::Side::b, column);
    const std::span results = std::as_bytes(column_in(own, sample));
    for (u32 i = 0; i < kSampledLines; ++i) {
      const u32 row = sampled_row(own, i);
      u64 code = 0;
      std::memcpy(&code, &results[std::size_t{row} * format_.output.bytes], format_.output.bytes);
      const double result = value_of(format_.output, code);
      const SweptSum sum = swept_sum(format_.operation, format_.input, rows[i], b);
      const double tolerance = sum.tolerance + format_.output_roundoff * std::abs(sum.value);
      if (within(result, sum.value, tolerance)) continue;
      const std::string how =
          fmt::format("row {} of column {} should be {:.9g} within {:.1e} and is {:.9g}", row,
                      column, sum.value, tolerance, result);
      if (format_.has_known_rounding) fail(how);
      throw OutsideBound(fmt::format(
          "cuBLAS's {} GEMM repeats exactly on swept operands, but {}, so gpuproof's error bound "
          "may be at fault",
          format_.name, how));
    }
  }

  Gpu& gpu_;
  Check& check_;
  const GemmCall& multiply_;
  const GemmFormat& format_;
  u32 side_;
  std::string phase_;
  DeviceBuffer<Quad> a_, b_, c_;
  DeviceBuffer<u32> digests_;
  DeviceBuffer<u64> finite_;
  std::array<Slot, kSlots> slots_;
};

}  // namespace

std::string SweptGemms::Phase::name() const {
  return fmt::format("{}.swept.{}", lower_case(format->name), side);
}

SweptGemms::SweptGemms(StepContext& context, const CublasSession& cublas)
    : context_(context), cublas_(cublas) {
  for (const GemmFormat& format : gemm_formats()) {
    if (context.gpu.capability() < format.first_gpu) continue;
    if (cublas.api.version() < format.first_cublas) {
      refused_.emplace_back(format.name);
    } else {
      phases_.push_back({&format, choose_side(context.gpu, format)});
    }
  }
}

Strings SweptGemms::phases() const {
  Strings names;
  for (const Phase& phase : phases_) names.push_back(phase.name());
  return names;
}

void SweptGemms::run(std::size_t phase, Pacer& pacer, double until) {
  const Phase& own = phases_.at(phase);
  context_.doing(fmt::format("in cuBLAS's {} GEMM", own.format->name));
  try {
    const GemmCall multiply(context_.gpu, cublas_, *own.format, own.side);
    RepeatedGemm batches(context_, multiply, own.name());
    Pipeline(context_, batches).run_until(pacer, until);
    agreed_.emplace_back(own.format->name);
  } catch (const CallError& error) {
    const bool is_refused =
        error.component == Component::cublas &&
        (error.code == Cublas::kNotSupported || error.code == Cublas::kArchitectureMismatch);
    if (!is_refused) throw;
    refused_.emplace_back(own.format->name);
  }
}

void SweptGemms::take_turns(Pacer& pacer, double from) {
  const double share = (1 - from) / static_cast<double>(phases_.size());
  for (std::size_t phase = 0; phase < phases_.size(); ++phase)
    run(phase, pacer, from + share * static_cast<double>(phase + 1));
}

std::string SweptGemms::describe() const {
  const std::string lacks = "this cuBLAS has no GEMM for this GPU in " + join_as_prose(refused_);
  if (agreed_.empty()) throw Skip(SkipReason::library_unsupported, lacks);
  return fmt::format("swept operands gave the same bits on each repeat in {}{}",
                     join_as_prose(agreed_), refused_.empty() ? "" : "; " + lacks);
}

}  // namespace gpuproof::validate
