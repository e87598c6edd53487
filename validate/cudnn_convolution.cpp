#include <algorithm>
#include <cmath>

#include "step/convolution_plans.h"
#include "step/library_hashes.h"
#include "step/reals.h"

namespace gpuproof::validate {
namespace {

constexpr int kImages = SmallConvolution::kImages;
constexpr int kChannels = SmallConvolution::kChannels;
constexpr int kFilters = SmallConvolution::kFilters;
constexpr int kHeight = SmallConvolution::kHeight;
constexpr int kWidth = SmallConvolution::kWidth;
constexpr int kWindow = SmallConvolution::kWindow;
constexpr int kPixels = kHeight * kWidth;
constexpr int kTaps = kWindow * kWindow;

// In each direction these two are plain sums of products. The others, FFT and Winograd, add errors
// that the tolerance does not cover.
constexpr int kDirectAlgorithms[] = {1, 0};

// Of the graph API's engines, any with another note is left out: FFT, Winograd, accumulation in
// FP16, and whatever a later cuDNN adds.
constexpr unsigned kHarmlessNotes =
    CudnnBackend::kTensorCore | CudnnBackend::kNondeterministic | CudnnBackend::kPropagatesNan;

struct ConvolutionFormat {
  const char* name;
  int type;
  bool channels_last;
  int bits;  ///< of the inputs
};
// cuDNN may round FP32 inputs to TF32, so they are made exact in it.
constexpr ConvolutionFormat kFp32Nchw = {"FP32", Cudnn::kFp32, false, kHalfBits};
// Products are multiples of 1/4, so every partial sum is exact in FP16, in any order.
constexpr ConvolutionFormat kFp16Nhwc = {"FP16", Cudnn::kFp16, true, 1};
static_assert(4 * std::max(kImages * kPixels, kFilters* kTaps) <= 1 << kHalfBits);

struct Problem {
  ConvolutionFormat format;
  std::vector<float> x;
  std::vector<float> w;
  std::vector<float> dy;
  std::vector<DotProduct> y{dy.size()};
  std::vector<DotProduct> dx{x.size()};
  std::vector<DotProduct> dw{w.size()};

  Problem(StepContext& context, const ConvolutionFormat& problem_format)
      : format(problem_format),
        x(random_reals(kImages * kChannels * kPixels, context.fresh_seed(), format.bits)),
        w(random_reals(kFilters * kChannels * kTaps, context.fresh_seed(), format.bits)),
        dy(random_reals(kImages * kFilters * kPixels, context.fresh_seed(), format.bits)) {
    for (int out = 0; out < std::ssize(dy); ++out) {
      for (int tap = 0; tap < kChannels * kTaps; ++tap) connect(out, tap);
    }
  }

  /// All three directions sum over the same links between an input, a weight and an output.
  /// `out` and `tap` count in NCHW order.
  void connect(int out, int tap) {
    const int row = out % kPixels / kWidth + tap % kTaps / kWindow - 1;
    const int column = out % kWidth + tap % kWindow - 1;
    if (row < 0 || row >= kHeight || column < 0 || column >= kWidth) return;
    const int image = out / kPixels / kFilters;
    const int filter = out / kPixels % kFilters;
    const int input = index(image, tap / kTaps, kChannels, row * kWidth + column, kPixels);
    const int weight = index(filter, tap / kTaps, kChannels, tap % kTaps, kTaps);
    const int output = index(image, filter, kFilters, out % kPixels, kPixels);
    y[output].add(x[input], w[weight]);
    dx[input].add(dy[output], w[weight]);
    dw[weight].add(x[input], dy[output]);
  }

  int index(int image, int channel, int channels, int pixel, int pixels) const {
    return image * channels * pixels +
           (format.channels_last ? pixel * channels + channel : channel * pixels + pixel);
  }
};

template <class Descriptor>
struct Operand {
  Descriptor descriptor;
  const std::vector<float>& values;
};

class Convolver {
 public:
  Convolver(StepContext& context, const CudnnSession& cudnn)
      : context_(context),
        cudnn_(cudnn),
        convolution_(make_owned<Cudnn::Convolution>(cudnn.api.convolution_create,
                                                    cudnn.api.convolution_destroy)) {
    cudnn.api.convolution_set(convolution_.get(), 1, 1, 1, 1, 1, 1, Cudnn::kCrossCorrelation,
                              Cudnn::kFp32);
  }

  /// Returns the worst error as a share of the tolerance.
  template <class A, class B, class Out>
  double check(const std::string& what, const Cudnn::Direction<A, B, Out>& direction, Operand<A> a,
               Operand<B> b, Out out, const std::vector<DotProduct>& sums) const {
    context_.doing("in cuDNN's " + what);
    const DeviceBuffer<float> a_data(context_.gpu, a.values);
    const DeviceBuffer<float> b_data(context_.gpu, b.values);
    const DeviceBuffer<float> result(context_.gpu, sums.size());
    const float one = 1;
    const float zero = 0;
    for (const int& algorithm : kDirectAlgorithms) {
      try {
        std::size_t bytes = 0;
        direction.workspace_size(cudnn_.handle(), a.descriptor, b.descriptor, convolution_.get(),
                                 out, algorithm, &bytes);
        const DeviceBuffer<u32> workspace(context_.gpu, bytes / sizeof(u32) + 1);
        direction.run(cudnn_.handle(), &one, a.descriptor, a_data.data(), b.descriptor,
                      b_data.data(), convolution_.get(), algorithm, workspace.data(), bytes, &zero,
                      out, result.data());
        context_.gpu.synchronize();
        break;
      } catch (const CallError& error) {
        skip_if_cudnn_is_unsuited(cudnn_.api, error);
        const bool another_may_do = error.component == Component::cudnn &&
                                    Cudnn::is_not_supported(cudnn_.api.version(), error.code);
        if (!another_may_do || &algorithm == std::end(kDirectAlgorithms) - 1) throw;
      }
    }
    return expect_sums(what, result.download(), sums, Accumulation::truncated);
  }

 private:
  StepContext& context_;
  const CudnnSession& cudnn_;
  Owned<Cudnn::Convolution> convolution_;
};

Owned<Cudnn::Tensor> make_images(const Cudnn& api, int channels) {
  auto tensor = make_owned<Cudnn::Tensor>(api.tensor_create, api.tensor_destroy);
  api.tensor_set(tensor.get(), Cudnn::kNchw, Cudnn::kFp32, kImages, channels, kHeight, kWidth);
  return tensor;
}

double check_legacy_api(StepContext& context, const CudnnSession& cudnn, const Problem& problem) {
  const Cudnn& api = cudnn.api;
  const auto input = make_images(api, kChannels);
  const auto output = make_images(api, kFilters);
  const auto filter = make_owned<Cudnn::Filter>(api.filter_create, api.filter_destroy);
  api.filter_set(filter.get(), Cudnn::kFp32, Cudnn::kNchw, kFilters, kChannels, kWindow, kWindow);

  const Convolver convolver(context, cudnn);
  const Operand<Cudnn::Tensor> x{input.get(), problem.x};
  const Operand<Cudnn::Filter> w{filter.get(), problem.w};
  const Operand<Cudnn::Tensor> dy{output.get(), problem.dy};
  return std::max(
      {convolver.check("forward convolution", api.forward, x, w, output.get(), problem.y),
       convolver.check("backward data convolution", api.backward_data, w, dy, input.get(),
                       problem.dx),
       convolver.check("backward filter convolution", api.backward_filter, x, dy, filter.get(),
                       problem.dw)});
}

std::vector<float> decode_results(const std::vector<float>& results) {
  return results;
}

std::vector<float> decode_results(const std::vector<u16>& results) {
  constexpr u16 kExponent = 0x7c00;
  std::vector<float> values(results.size());
  std::transform(results.begin(), results.end(), values.begin(), [](u16 code) {
    return (code & kExponent) == kExponent ? NAN : static_cast<float>(from_half(code));
  });
  return values;
}

/// `x`, `w` and `dy` are the problem's, in its format. Returns the worst error as a share of the
/// tolerance, and adds to `unplanned` each direction for which cuDNN has no plan.
template <class Element>
double check_graph_api(StepContext& context, const CudnnSession& cudnn, const Problem& problem,
                       const std::vector<Element>& x, const std::vector<Element>& w,
                       const std::vector<Element>& dy, Strings& unplanned) {
  const DeviceBuffer<Element> x_data(context.gpu, x);
  const DeviceBuffer<Element> w_data(context.gpu, w);
  const DeviceBuffer<Element> dy_data(context.gpu, dy);
  const auto check = [&](const char* name, Direction direction,
                         void* ConvolutionPlans::Operands::* written,
                         const std::vector<DotProduct>& sums) {
    const std::string what = fmt::format("{} convolution in {}", name, problem.format.name);
    context.doing("in the graph API's " + what);
    const DeviceBuffer<Element> result(context.gpu, sums.size());
    ConvolutionPlans::Operands operands = {x_data.data(), w_data.data(), dy_data.data()};
    operands.*written = result.data();
    const ConvolutionPlans plans(context, cudnn,
                                 {direction, problem.format.type, problem.format.channels_last,
                                  kImages, kChannels, kFilters, kHeight, kWidth, kWindow},
                                 operands, {.most_plans = 1, .barred_notes = ~kHarmlessNotes});
    if (plans.ways().empty()) {
      unplanned.push_back(what);
      return 0.0;
    }
    return expect_sums("the graph API's " + what, decode_results(result.download()), sums,
                       Accumulation::truncated);
  };
  using Operands = ConvolutionPlans::Operands;
  return std::max({check("forward", Direction::forward, &Operands::y, problem.y),
                   check("backward data", Direction::backward_data, &Operands::x, problem.dx),
                   check("backward filter", Direction::backward_filter, &Operands::w, problem.dw)});
}

std::string check_both_apis(StepContext& context, const CudnnSession& cudnn) {
  const Problem fp32(context, kFp32Nchw);
  double margin = check_legacy_api(context, cudnn, fp32);
  if (cudnn.api.version() < kFirstGraphCudnn)
    return "forward and both gradients by the legacy API: " + describe_margin(margin);

  const Problem fp16(context, kFp16Nhwc);
  Strings unplanned;
  try {
    margin =
        std::max(margin, check_graph_api(context, cudnn, fp32, fp32.x, fp32.w, fp32.dy, unplanned));
    if (context.gpu.capability() >= Version{7, 0}) {
      margin = std::max(margin, check_graph_api(context, cudnn, fp16, to_halves(fp16.x),
                                                to_halves(fp16.w), to_halves(fp16.dy), unplanned));
    }
  } catch (const CallError& error) {
    skip_if_cudnn_is_unsuited(cudnn.api, error);
    throw;
  }
  // The frameworks would have nothing to run either, so the legacy API alone is no pass.
  if (!unplanned.empty()) {
    throw Skip(SkipReason::library_unsupported,
               fmt::format("cuDNN {} computes correctly by its legacy API, but on this GPU its "
                           "graph API has no plan for the {}",
                           cudnn.api.version().text(), unplanned.front()));
  }
  return "forward and both gradients by the graph and legacy APIs: " + describe_margin(margin);
}

std::string check_cudnn_convolution(StepContext& context) {
  const CudnnSession cudnn(context);
  std::string detail = check_both_apis(context, cudnn);
  for (const Direction direction :
       {Direction::forward, Direction::backward_data, Direction::backward_filter})
    hash_convolution(context, cudnn, HashedFormat::fp32, direction);
  return detail;
}

}  // namespace

Step convolution_check() {
  return {.id = "cudnn.conv",
          .summary = "A convolution and both its gradients through cuDNN",
          .run = check_cudnn_convolution,
          .library = "cudnn"};
}

}  // namespace gpuproof::validate
