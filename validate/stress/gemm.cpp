// cuBLAS's FP16 GEMM, which is the work that draws the most power. Every element of every result
// is in a checksum that the host has worked out from the inputs alone. Then every format, swept.
#include <algorithm>
#include <array>
#include <bit>
#include <future>
#include <optional>
#include <span>

#include "kernels/checksums.h"
#include "record/metric.h"
#include "step/library_use.h"
#include "step/metrics.h"
#include "step/timer.h"
#include "validate/stress/loads.h"
#include "validate/stress/swept_gemm.h"

namespace gpuproof::validate {
namespace {

using kernels::kChecksumThreads;

/// Each GEMM takes another window of B's columns, so a result that was left over is wrong.
constexpr u32 kWindows = 8;
constexpr u32 kMostGemms = 64;

/// A deep GEMM makes the result, which is what must be read to check it, small against the work.
struct GemmShape {
  u32 side = 4096;

  std::string phase() const { return fmt::format("fp16.exact.{}", side); }
  u32 depth() const { return 4 * side; }
  u32 columns_of_b() const { return side + kWindows; }
  double operations() const { return 2.0 * side * side * depth(); }
  double bytes() const { return 2.0 * (side + columns_of_b()) * depth() + 4.0 * side * side; }

  /// Between them as many as keep every partial sum under 2^23, and so exact.
  u32 bits_of_a() const { return std::min((bits_of_product() + 1) / 2, 7U); }
  u32 bits_of_b() const { return std::min(bits_of_product() / 2, 7U); }
  u32 bits_of_product() const { return 23 - static_cast<u32>(std::countr_zero(depth())); }
};

GemmShape choose_shape(const Gpu& gpu) {
  constexpr double kMostSeconds = 0.01;
  const double most = kMostSeconds * rate_for_sizing(Operation::tensor_fp16, gpu.device());
  const auto memory = static_cast<double>(gpu.free_memory()) / 2;
  GemmShape shape;
  while (shape.side > 64 && (shape.operations() > most || shape.bytes() > memory)) shape.side /= 2;
  return shape;
}

struct GemmInputs {
  u32 seed;  ///< a multiple of kWindows. A batch's seed adds its first window
  u32 seed_of_a = pattern_word(seed, 1);
  u32 seed_of_b = pattern_word(seed, 2);
  u32 seed_of_weights = pattern_word(seed, 3);
  std::vector<u32> checksums{};  ///< for each column of B
};

/// The weighted sum of a column of A'B is that of A's columns times the column of B.
GemmInputs with_checksums(GemmInputs inputs, GemmShape shape) {
  const u32 depth = shape.depth();
  const auto for_each_number = [&](u32 seed, u32 bits, u32 column, const auto& visit) {
    for (u32 k = 0; k < depth; k += 4) {
      const u32 random = pattern_word(seed, (u64{column} * depth + k) / 4);
      for (u32 place = 0; place < 4; ++place)
        visit(k + place, static_cast<u32>(kernels::small_number(random, place, bits)));
    }
  };
  std::vector<u32> weighted(depth);
  for (u32 row = 0; row < shape.side; ++row) {
    const u32 weight = kernels::row_weight(inputs.seed_of_weights, row);
    for_each_number(inputs.seed_of_a, shape.bits_of_a(), row,
                    [&](u32 k, u32 number) { weighted[k] += weight * number; });
  }
  for (u32 column = 0; column < shape.columns_of_b(); ++column) {
    u32 sum = 0;
    for_each_number(inputs.seed_of_b, shape.bits_of_b(), column,
                    [&](u32 k, u32 number) { sum += weighted[k] * number; });
    inputs.checksums.push_back(sum);
  }
  return inputs;
}

class Gemms : public Batches {
 public:
  Gemms(StepContext& context, const CublasSession& cublas, GemmShape shape)
      : context_(context),
        gpu_(context.gpu),
        cublas_(cublas),
        shape_(shape),
        sum_columns_(gpu_.load(kernels::sum_columns)),
        a_(gpu_, std::size_t{shape.side} * shape.depth()),
        b_(gpu_, std::size_t{shape.columns_of_b()} * shape.depth()),
        c_(gpu_, std::size_t{shape.side} * shape.side / 4),
        sums_(gpu_, std::size_t{kMostGemms} * shape.side),
        slots_{{{{gpu_, sums_.size()}}, {{gpu_, sums_.size()}}}} {}

  void use(GemmInputs inputs) {
    inputs_ = std::move(inputs);
    fill(a_, inputs_.seed_of_a, shape_.bits_of_a());
    fill(b_, inputs_.seed_of_b, shape_.bits_of_b());
  }

  std::string phase() const override { return shape_.phase(); }
  u32 draw_seed(StepContext& /*context*/) const override { return inputs_.seed + made_ % kWindows; }

  void prepare(int slot, Batch batch) override {
    Slot& own = slots_.at(slot);
    own.first = std::exchange(made_, made_ + batch.size);
    own.window = batch.seed % kWindows;
    own.gemms = batch.size;
    std::ranges::fill(own.sums.words().first(own.gemms * shape_.side), kPoison);
  }

  double enqueue(int slot) override {
    const Slot& own = slots_.at(slot);
    sums_.fill(kPoison);
    c_.fill(kPoison);  // a rerun's first window may be the last one's
    for (u32 i = 0; i < own.gemms; ++i) {
      multiply((own.window + i) % kWindows);
      sum_up(i);
    }
    gpu_.driver.copy_to_host(own.sums.words().data(), sums_.address(),
                             own.gemms * shape_.side * sizeof(u32), gpu_.stream());
    return own.gemms * shape_.operations();
  }

  void check(int slot) override {
    const Slot& own = slots_.at(slot);
    for (u32 i = 0; i < own.gemms; ++i) {
      const std::span sums = own.sums.words().subspan(i * shape_.side, shape_.side);
      const std::span expected = std::span(inputs_.checksums).subspan((own.window + i) % kWindows);
      std::vector<u32> wrong;
      for (u32 column = 0; column < shape_.side; ++column) {
        if (sums[column] != expected[column]) wrong.push_back(column);
      }
      if (wrong.empty()) continue;
      context_.outcome.check.wrong_results = wrong.size();
      throw Failure(
          fmt::format("wrong answers from the tensor cores (cuBLAS's FP16 GEMM) in {} of {} "
                      "columns of product {}: the "
                      "checksum of column {} should be {:#010x} and is {:#010x}",
                      wrong.size(), shape_.side, own.first + i + 1, wrong.front(),
                      expected[wrong.front()], sums[wrong.front()]));
    }
  }

  u32 largest_size() const override { return kMostGemms; }
  u32 made() const { return made_; }

  /// The share of the GPU's time that goes into the checksums.
  double cost_of_checking() const {
    const DeviceTimer timer(context_);
    const double checking = timer.time([&] { sum_up(0); });
    return checking / (checking + timer.time([&] { multiply(made_ % kWindows); }));
  }

 private:
  struct Slot {
    PinnedWords sums;
    u32 first = 0;
    u32 window = 0;
    u32 gemms = 0;
  };

  void fill(const DeviceBuffer<u16>& matrix, u32 seed, u32 bits) const {
    gpu_.load(kernels::fill_small_numbers)
        .launch(Grid::covering(matrix.bytes() / sizeof(Quad), kChecksumThreads),
                {reinterpret_cast<Quad*>(matrix.data()), seed, bits});
  }

  void multiply(u32 window) const {
    const Version version = cublas_.api.version();
    const auto side = static_cast<int>(shape_.side);
    const auto depth = static_cast<int>(shape_.depth());
    const float one = 1;
    const float zero = 0;
    cublas_.api.gemm_ex(cublas_.handle(), Cublas::kTranspose, Cublas::kNoTranspose, side, side,
                        depth, &one, a_.data(), Cublas::kFp16, depth, b_.data() + window * depth,
                        Cublas::kFp16, depth, &zero, c_.data(), Cublas::kFp32, side,
                        Cublas::fp32_compute_type(version), Cublas::tensor_algorithm(version));
  }

  void sum_up(u32 product) const {
    sum_columns_.launch(
        Grid::covering(32 * shape_.side, kChecksumThreads),
        {c_.data(), sums_.data() + product * shape_.side, shape_.side, inputs_.seed_of_weights});
  }

  StepContext& context_;
  Gpu& gpu_;
  const CublasSession& cublas_;
  GemmShape shape_;
  Function<kernels::ChecksumArguments> sum_columns_;
  DeviceBuffer<u16> a_, b_;
  DeviceBuffer<Quad> c_;
  DeviceBuffer<u32> sums_;
  std::array<Slot, kSlots> slots_;
  GemmInputs inputs_{0};
  u32 made_ = 0;
};

/// Until that share of the time slice has passed.
void run_exact_gemms(StepContext& context, Gemms& gemms, GemmShape shape, Pacer& pacer,
                     double until) {
  constexpr double kSecondsOnSameInputs = 2;
  const auto work_out_inputs = [&] {
    const auto replayed = replayed_input(context);
    const u32 seed = replayed ? replayed->seed : context.fresh_seed();
    return std::async(std::launch::async, with_checksums, GemmInputs{seed - seed % kWindows},
                      shape);
  };
  std::future<GemmInputs> next = work_out_inputs();
  Pipeline pipeline(context, gemms);
  context.doing("in cuBLAS's GEMM");
  do {
    gemms.use(next.get());
    const bool is_last = pacer.is_past(until, kSecondsOnSameInputs);
    if (!is_last) next = work_out_inputs();
    const double stale_at = pacer.elapsed() + kSecondsOnSameInputs;
    pipeline.run(pacer, [&](double seconds) {
      return pacer.is_past(until, seconds) ||
             (!is_last && pacer.elapsed() >= stale_at &&
              next.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
    });
  } while (next.valid() && !pacer.is_past(until));
}

bool has_tensor_cores(const Gpu& gpu) {
  return gpu.capability() >= Version{7, 0};
}

std::string describe_exact(const Gemms& gemms) {
  return fmt::format("every element of {} was right", counted(gemms.made(), "exact GEMM"));
}

std::string replay_gemm(StepContext& context, const CublasSession& cublas, const LoadInput& input) {
  const GemmShape shape = choose_shape(context.gpu);
  SweptGemms swept(context, cublas);
  Strings phases = swept.phases();
  if (has_tensor_cores(context.gpu)) phases.push_back(shape.phase());
  const std::size_t phase = find_replayed_phase(input, phases);
  Pacer pacer(context, "TFLOP/s", false);
  if (input.phase != shape.phase()) {
    swept.run(phase, pacer, 1);
    pacer.finish();
    return swept.describe();
  }
  Gemms gemms(context, cublas, shape);
  run_exact_gemms(context, gemms, shape, pacer, 1);
  pacer.finish();
  return describe_exact(gemms);
}

/// Only FP32 and FP64, which such a GPU's own loads cover too. So it does without cuBLAS.
std::string load_gemm_without_tensor_cores(StepContext& context) {
  try {
    const CublasSession cublas(context);
    if (const auto input = replayed_input(context)) return replay_gemm(context, cublas, *input);
    SweptGemms swept(context, cublas);
    Pacer pacer(context, "TFLOP/s", false);
    swept.take_turns(pacer, 0);
    pacer.finish();
    return swept.describe();
  } catch (const Skip& skip) {
    if (skip.reason == SkipReason::blocked) throw;
    throw Skip(SkipReason::not_applicable,
               fmt::format("this GPU has no tensor cores, and {}", skip.what()));
  }
}

std::string load_gemm(StepContext& context) {
  constexpr double kShareExact = 0.65;
  if (!has_tensor_cores(context.gpu)) return load_gemm_without_tensor_cores(context);
  const CublasSession cublas(context);
  if (const auto input = replayed_input(context)) return replay_gemm(context, cublas, *input);
  const GemmShape shape = choose_shape(context.gpu);
  Pacer pacer(context, "TFLOP/s", true);
  std::optional<Gemms> gemms(std::in_place, context, cublas, shape);
  run_exact_gemms(context, *gemms, shape, pacer, kShareExact);
  pacer.stop_measuring();
  const double cost = gemms->cost_of_checking();
  const std::string exact = describe_exact(*gemms);
  gemms.reset();  // for its memory

  SweptGemms swept(context, cublas);
  swept.take_turns(pacer, kShareExact);
  report_metrics(context, {pacer.finish("gemm", Operation::tensor_fp16)});
  context.outcome.metrics.front().workload = fmt::format("{0}x{0}x{1}", shape.side, shape.depth());
  context.outcome.metrics.push_back(
      measured("sustained.checking", "%", Better::neither, 100 * cost,
               "of the GPU's time in compute.gemm's exact phase, for the checksums"));
  return exact + "; " + swept.describe();
}

}  // namespace

Step gemm_stress() {
  return {.id = "compute.gemm",
          .summary = "GEMMs through cuBLAS: exact ones in FP16, then each format on swept operands",
          .run = load_gemm,
          .metrics = {"sustained.gemm", "sustained.checking"},
          .library = "cublas",
          .weight = 14};
}

}  // namespace gpuproof::validate
