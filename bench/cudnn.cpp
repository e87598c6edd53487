#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "bench/convolution_shape.h"
#include "step/convolution_plans.h"
#include "step/library_hashes.h"
#include "step/metrics.h"
#include "step/pattern_buffer.h"
#include "step/timer.h"

namespace gpuproof::bench {
namespace {

struct ConvolutionPrecision {
  kernels::Format format;
  int type;
  bool channels_last;
  double tolerance;  ///< wide enough for Winograd and FFT, which cuDNN is free to choose here
};
// FP32 runs as in the frameworks: through TF32 where the GPU has it.
constexpr ConvolutionPrecision kFp32Convolution = {kFp32Format, Cudnn::kFp32, false, 0x1p-4};
constexpr ConvolutionPrecision kFp16Convolution = {kFp16Format, Cudnn::kFp16, true, 0x1p-3};

constexpr std::size_t kMostCandidates = 3;

/// One direction of one layer, with random numbers in its two inputs.
struct Layer {
  StepContext& context;
  const ConvolutionPrecision& precision;
  ConvolutionShape shape;
  Direction direction;
  NumberBuffer x{context, precision.format, shape.inputs()};
  NumberBuffer w{context, precision.format, shape.weights()};
  NumberBuffer y{context, precision.format, shape.outputs()};

  Layer(StepContext& step_context, const ConvolutionPrecision& layer_precision,
        const ConvolutionShape& layer_shape, Direction layer_direction)
      : context(step_context),
        precision(layer_precision),
        shape(layer_shape),
        direction(layer_direction) {
    for (const NumberBuffer* operand : {&x, &w, &y}) {
      if (operand != &result()) operand->fill_with_random_numbers();
    }
  }

  const NumberBuffer& result() const {
    if (direction == Direction::forward) return y;
    return direction == Direction::backward_data ? x : w;
  }

  /// Times the fastest of several ways to compute the result, and checks what it wrote.
  Timing time(const std::vector<Work>& ways) const {
    const DeviceTimer timer(context);
    const Work& best = timer.fastest_of(ways);
    result().fill(kPoison);
    const Timing timing = timer.bursts(best);
    result().expect("the convolution", precision.tolerance, [&](std::size_t index) {
      return convolution_reference(shape, direction, x, w, y, index);
    });
    return timing;
  }
};

/// Nothing if cuDNN has no plan for the layer.
std::optional<Timing> time_graph_api(const CudnnSession& cudnn, const Layer& layer) {
  const ConvolutionShape& shape = layer.shape;
  // Conversion would run an FP32 layer in FP16. TF32 does not count as one.
  const ConvolutionPlans plans(
      layer.context, cudnn,
      {layer.direction, layer.precision.type, shape.channels_last, shape.images, shape.channels,
       shape.filters, shape.side, shape.side, shape.window},
      {layer.x.data(), layer.w.data(), layer.y.data()},
      {.most_plans = kMostCandidates, .barred_notes = CudnnBackend::kDownConvertsInputs});
  if (plans.ways().empty()) return std::nullopt;
  return layer.time(plans.ways());
}

template <class Descriptor>
struct Operand {
  Owned<Descriptor> descriptor;
  const NumberBuffer& numbers;
};

/// A layer as the legacy API takes it.
class LegacyLayer {
 public:
  LegacyLayer(const CudnnSession& cudnn, const Layer& layer)
      : cudnn_(cudnn),
        layer_(layer),
        x_{make_owned<Cudnn::Tensor>(cudnn.api.tensor_create, cudnn.api.tensor_destroy), layer.x},
        w_{make_owned<Cudnn::Filter>(cudnn.api.filter_create, cudnn.api.filter_destroy), layer.w},
        y_{make_owned<Cudnn::Tensor>(cudnn.api.tensor_create, cudnn.api.tensor_destroy), layer.y},
        convolution_(make_owned<Cudnn::Convolution>(cudnn.api.convolution_create,
                                                    cudnn.api.convolution_destroy)) {
    const ConvolutionPrecision& precision = layer.precision;
    const ConvolutionShape& shape = layer.shape;
    const Cudnn& api = cudnn.api;
    const int layout = precision.channels_last ? Cudnn::kNhwc : Cudnn::kNchw;
    api.tensor_set(x_.descriptor.get(), layout, precision.type, shape.images, shape.channels,
                   shape.side, shape.side);
    api.tensor_set(y_.descriptor.get(), layout, precision.type, shape.images, shape.filters,
                   shape.side, shape.side);
    api.filter_set(w_.descriptor.get(), precision.type, layout, shape.filters, shape.channels,
                   shape.window, shape.window);
    api.convolution_set(convolution_.get(), shape.window / 2, shape.window / 2, 1, 1, 1, 1,
                        Cudnn::kCrossCorrelation, Cudnn::kFp32);
    if (&precision == &kFp16Convolution)
      api.convolution_set_math(convolution_.get(), Cudnn::kTensorMath);
  }

  Timing time() const {
    const Cudnn& api = cudnn_.api;
    if (layer_.direction == Direction::forward) return time(api.forward, x_, w_, y_);
    if (layer_.direction == Direction::backward_data) return time(api.backward_data, w_, y_, x_);
    return time(api.backward_filter, x_, y_, w_);
  }

 private:
  /// cuDNN's first few suggestions that work and fit. Its own search would try them all, and the
  /// slow ones take seconds.
  template <class A, class B, class Out>
  std::vector<Cudnn::Candidate> shortlist(const Cudnn::Direction<A, B, Out>& calls, A a, B b,
                                          Out out) const {
    constexpr int kMostSuggestions = 20;
    Cudnn::Candidate suggested[kMostSuggestions] = {};
    int count = 0;
    calls.suggest(cudnn_.handle(), a, b, convolution_.get(), out, kMostSuggestions, &count,
                  suggested);
    const std::size_t room = memory_budget(layer_.context.gpu.free_memory()) / 2;
    std::vector<Cudnn::Candidate> candidates;
    bool lacks_room = false;
    int trouble = 0;
    for (Cudnn::Candidate& candidate : std::span(suggested, count)) {
      if (candidates.size() == kMostCandidates) break;
      // Conversion would run an FP32 layer in FP16.
      if (&layer_.precision == &kFp32Convolution &&
          candidate.math == Cudnn::kTensorMathWithConversion)
        candidate.math = Cudnn::kDefaultMath;
      if (candidate.status == 0) {
        cudnn_.api.convolution_set_math(convolution_.get(), candidate.math);
        candidate.status =
            calls.workspace_size.unchecked(cudnn_.handle(), a, b, convolution_.get(), out,
                                           candidate.algorithm, &candidate.workspace_bytes);
      }
      const auto is_same = [&](const Cudnn::Candidate& other) {
        return other.algorithm == candidate.algorithm && other.math == candidate.math;
      };
      if (candidate.status != 0) {
        if (!Cudnn::is_not_supported(cudnn_.api.version(), candidate.status))
          trouble = candidate.status;
      } else if (candidate.workspace_bytes > room) {
        lacks_room = true;
      } else if (std::none_of(candidates.begin(), candidates.end(), is_same)) {
        candidates.push_back(candidate);
      }
    }
    if (!candidates.empty()) return candidates;
    if (lacks_room)
      throw Skip(SkipReason::busy, "too little GPU memory is free for cuDNN's workspace",
                 FailureCause::gpu_memory);
    calls.workspace_size.check(trouble);
    throw Skip(SkipReason::library_unsupported,
               "cuDNN has no algorithm for a ResNet layer on this GPU");
  }

  template <class A, class B, class Out>
  Timing time(const Cudnn::Direction<A, B, Out>& calls, const Operand<A>& a, const Operand<B>& b,
              const Operand<Out>& out) const {
    const auto candidates =
        shortlist(calls, a.descriptor.get(), b.descriptor.get(), out.descriptor.get());
    std::size_t bytes = 0;
    for (const Cudnn::Candidate& candidate : candidates)
      bytes = std::max(bytes, candidate.workspace_bytes);
    const DeviceBuffer<u32> workspace(layer_.context.gpu, bytes / sizeof(u32) + 1);
    const float one = 1;
    const float zero = 0;

    std::vector<Work> ways;
    for (const Cudnn::Candidate& candidate : candidates) {
      ways.emplace_back([&] {
        cudnn_.api.convolution_set_math(convolution_.get(), candidate.math);
        calls.run(cudnn_.handle(), &one, a.descriptor.get(), a.numbers.data(), b.descriptor.get(),
                  b.numbers.data(), convolution_.get(), candidate.algorithm, workspace.data(),
                  bytes, &zero, out.descriptor.get(), out.numbers.data());
      });
    }
    // A suggestion may still be refused when it is run.
    for (auto way = ways.begin(); way != ways.end();) {
      way = ways.size() > 1 && cudnn_refuses(cudnn_.api, *way) ? ways.erase(way) : way + 1;
    }
    return layer_.time(ways);
  }

  const CudnnSession& cudnn_;
  const Layer& layer_;
  Operand<Cudnn::Tensor> x_;
  Operand<Cudnn::Filter> w_;
  Operand<Cudnn::Tensor> y_;
  Owned<Cudnn::Convolution> convolution_;
};

/// The layers' total time and mean clock. Nothing if the graph API has no plan for one of them.
std::optional<Timing> time_layers(StepContext& context, const CudnnSession& cudnn,
                                  const ConvolutionPrecision& precision,
                                  const std::vector<ConvolutionShape>& shapes, Direction direction,
                                  bool by_graph_api) {
  context.doing(by_graph_api ? "in the graph API's convolution" : "in cuDNN's convolution");
  Timing total;
  double megacycles = 0;  // NaN once a layer's clock is unknown
  for (const ConvolutionShape& shape : shapes) {
    const Layer layer(context, precision, shape, direction);
    const std::optional<Timing> timing =
        by_graph_api ? time_graph_api(cudnn, layer) : LegacyLayer(cudnn, layer).time();
    if (!timing) return std::nullopt;
    total.seconds += timing->seconds;
    megacycles += timing->seconds * timing->megahertz.value_or(NAN);
    total.is_time_sliced |= timing->is_time_sliced;
    total.method = by_graph_api ? kGraphBurstsMethod : timing->method;
  }
  if (!std::isnan(megacycles)) total.megahertz = megacycles / total.seconds;
  return total;
}

std::string measure_layers(StepContext& context, const ConvolutionPrecision& precision,
                           Direction direction) {
  if (&precision == &kFp16Convolution && context.gpu.capability() < Version{7, 0}) {
    throw Skip(SkipReason::not_applicable, "this GPU has no tensor cores");
  }
  const CudnnSession cudnn(context);
  const std::vector<ConvolutionShape> shapes = resnet_layers(context.gpu, precision.channels_last);
  // A metric has one method, so all its layers go through the same API.
  std::optional<Timing> timing;
  try {
    for (bool by_graph_api = cudnn.api.version() >= kFirstGraphCudnn; !timing; by_graph_api = false)
      timing = time_layers(context, cudnn, precision, shapes, direction, by_graph_api);
  } catch (const CallError& error) {
    skip_if_cudnn_is_unsuited(cudnn.api, error);
    throw;
  }

  double operations = 0;
  Strings layers;
  for (const ConvolutionShape& shape : shapes) {
    operations += shape.operations();
    layers.push_back(fmt::format("n{} c{} k{} h{} r{}", shape.images, shape.channels, shape.filters,
                                 shape.side, shape.window));
  }
  Metric metric =
      timed_metric(context.outcome.check.id, "TFLOP/s", operations / timing->seconds / 1e12,
                   "2 N K H W C R S, over the four layers' total time", *timing);
  metric.workload = join(layers, ", ");
  hash_convolution(context, cudnn,
                   &precision == &kFp16Convolution ? HashedFormat::fp16 : HashedFormat::fp32,
                   direction);
  return report_metrics(context, {metric});
}

template <const ConvolutionPrecision& kPrecision, Direction kDirection>
std::string measure_convolution(StepContext& context) {
  return measure_layers(context, kPrecision, kDirection);
}

}  // namespace

std::vector<Step> cudnn_benchmarks() {
  using enum Direction;
  return {benchmark_step("cudnn.fp32_fwd", "ResNet layers through cuDNN in FP32 NCHW",
                         measure_convolution<kFp32Convolution, forward>, "cudnn"),
          benchmark_step("cudnn.fp32_dgrad", "The gradient of their data",
                         measure_convolution<kFp32Convolution, backward_data>, "cudnn"),
          benchmark_step("cudnn.fp32_wgrad", "The gradient of their filters",
                         measure_convolution<kFp32Convolution, backward_filter>, "cudnn"),
          benchmark_step("cudnn.fp16_fwd", "The same layers in FP16 NHWC",
                         measure_convolution<kFp16Convolution, forward>, "cudnn"),
          benchmark_step("cudnn.fp16_dgrad", "The gradient of their data",
                         measure_convolution<kFp16Convolution, backward_data>, "cudnn"),
          benchmark_step("cudnn.fp16_wgrad", "The gradient of their filters",
                         measure_convolution<kFp16Convolution, backward_filter>, "cudnn")};
}

}  // namespace gpuproof::bench
