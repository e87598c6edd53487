#include "step/library_hashes.h"

#include <array>

#include "step/number_buffer.h"
#include "step/output_hash.h"

namespace gpuproof {
namespace {

struct HashedType {
  const char* name;
  kernels::Format format;
  int cublas_type;
};

const HashedType& hashed_type(HashedFormat format) {
  static constexpr std::array<HashedType, 6> kTypes = {{{"fp64", kFp64Format, Cublas::kFp64},
                                                        {"fp32", kFp32Format, Cublas::kFp32},
                                                        {"tf32", kFp32Format, Cublas::kFp32},
                                                        {"fp16", kFp16Format, Cublas::kFp16},
                                                        {"bf16", kBf16Format, Cublas::kBf16},
                                                        {"fp8", kFp8Format, Cublas::kFp8}}};
  return kTypes.at(static_cast<std::size_t>(format));
}

// cuBLAS chooses its kernel by the workspace, whose default follows the release and the
// environment.
constexpr std::size_t kHashWorkspaceBytes = 4 << 20;

/// The output is as wide as the accumulators, so that no rounding of it hides a change.
class HashedGemm : SmallGemm {
 public:
  HashedGemm(const Gpu& gpu, const CublasSession& cublas, HashedFormat format)
      : gpu_(gpu),
        cublas_(cublas),
        format_(format),
        type_(hashed_type(format)),
        a_(gpu, hash_operand_words(type_.format, kM * kK, 0)),
        b_(gpu, hash_operand_words(type_.format, kK * kN, 1)),
        c_(gpu, kM * kN * (format == HashedFormat::fp64 ? 2 : 1)),
        workspace_(gpu, kHashWorkspaceBytes / sizeof(u32)) {}
  HashedGemm(const HashedGemm&) = delete;
  /// Setting the stream gives the handle its own workspace back.
  ~HashedGemm() { cublas_.api.set_stream.succeeds(cublas_.handle(), gpu_.stream()); }

  void hash(OutputHasher& hasher) const {
    const Cublas& api = cublas_.api;
    if (format_ == HashedFormat::fp8) return hash_matmul(hasher);
    if (api.set_workspace)
      api.set_workspace(cublas_.handle(), workspace_.data(), workspace_.bytes());
    hasher.run(c_, [&] {
      if (format_ == HashedFormat::fp64) return multiply(api.dgemm, 1.0);
      if (format_ == HashedFormat::fp32) return multiply(api.sgemm, kOne);
      api.gemm_ex(cublas_.handle(), Cublas::kNoTranspose, Cublas::kNoTranspose, kM, kN, kK, &kOne,
                  a_.data(), type_.cublas_type, kM, b_.data(), type_.cublas_type, kK, &kZero,
                  c_.data(), Cublas::kFp32, kM,
                  format_ == HashedFormat::tf32 ? Cublas::kComputeTf32
                                                : Cublas::fp32_compute_type(api.version()),
                  Cublas::tensor_algorithm(api.version()));
    });
  }

 private:
  static constexpr float kOne = 1;
  static constexpr float kZero = 0;

  template <class Function, class Real>
  void multiply(const Function& gemm, Real one) const {
    const Real zero = 0;
    const auto data = [](const DeviceBuffer<u32>& it) {
      return reinterpret_cast<Real*>(it.data());
    };
    gemm(cublas_.handle(), Cublas::kNoTranspose, Cublas::kNoTranspose, kM, kN, kK, &one, data(a_),
         kM, data(b_), kK, &zero, data(c_), kM);
  }

  /// FP8 needs cuBLASLt, and A transposed.
  void hash_matmul(OutputHasher& hasher) const {
    const CublasLt& lt = cublas_.api.lt;
    const auto handle = make_owned<CublasLt::Handle>(lt.create, lt.destroy);
    const auto product = make_owned<CublasLt::Product>(
        lt.product_create, lt.product_destroy, Cublas::fp32_compute_type(cublas_.api.version()),
        Cublas::kFp32);
    lt.product_set(product.get(), CublasLt::kTransposeA, &Cublas::kTranspose,
                   sizeof Cublas::kTranspose);
    const auto layout = [&](int type, int rows, int columns) {
      return make_owned<CublasLt::Layout>(lt.layout_create, lt.layout_destroy, type, rows, columns,
                                          rows);
    };
    const auto a = layout(type_.cublas_type, kK, kM);
    const auto b = layout(type_.cublas_type, kK, kN);
    const auto c = layout(Cublas::kFp32, kM, kN);
    const auto preference =
        make_owned<CublasLt::Preference>(lt.preference_create, lt.preference_destroy);
    lt.preference_set(preference.get(), CublasLt::kMostWorkspace, &kHashWorkspaceBytes,
                      sizeof kHashWorkspaceBytes);
    CublasLt::Candidate first{};
    int count = 0;
    lt.suggest(handle.get(), product.get(), a.get(), b.get(), c.get(), c.get(), preference.get(), 1,
               &first, &count);
    if (count == 0) throw Skip(SkipReason::library_unsupported, "cuBLASLt suggests no algorithm");
    hasher.run(c_, [&] {
      lt.multiply(handle.get(), product.get(), &kOne, a_.data(), a.get(), b_.data(), b.get(),
                  &kZero, c_.data(), c.get(), c_.data(), c.get(), &first.algorithm,
                  workspace_.data(), workspace_.bytes(), gpu_.stream());
    });
  }

  const Gpu& gpu_;
  const CublasSession& cublas_;
  HashedFormat format_;
  const HashedType& type_;
  DeviceBuffer<u32> a_, b_, c_, workspace_;
};

// In each direction cuDNN documents this one as deterministic. The graph API is not used: it has no
// name for an engine that holds from one release to the next.
constexpr int kHashedAlgorithm = 1;

class HashedConvolution : SmallConvolution {
 public:
  HashedConvolution(const Gpu& gpu, const CudnnSession& cudnn, HashedFormat format)
      : gpu_(gpu),
        cudnn_(cudnn),
        is_half_(format == HashedFormat::fp16),
        convolution_(make_owned<Cudnn::Convolution>(cudnn.api.convolution_create,
                                                    cudnn.api.convolution_destroy)) {
    cudnn.api.convolution_set(convolution_.get(), 1, 1, 1, 1, 1, 1, Cudnn::kCrossCorrelation,
                              Cudnn::kFp32);
    if (is_half_) cudnn.api.convolution_set_math(convolution_.get(), Cudnn::kTensorMath);
  }

  void hash(OutputHasher& hasher, Direction direction) const {
    const Cudnn& api = cudnn_.api;
    const Operand<Cudnn::Tensor> x = images(kChannels);
    const Operand<Cudnn::Tensor> y = images(kFilters);
    const Operand<Cudnn::Filter> w{make_owned<Cudnn::Filter>(api.filter_create, api.filter_destroy),
                                   kFilters * kChannels * kWindow * kWindow};
    api.filter_set(w.descriptor.get(), type(), layout(), kFilters, kChannels, kWindow, kWindow);
    if (direction == Direction::forward) run(hasher, api.forward, x, w, y);
    if (direction == Direction::backward_data) run(hasher, api.backward_data, w, y, x);
    if (direction == Direction::backward_filter) run(hasher, api.backward_filter, x, y, w);
  }

 private:
  template <class Descriptor>
  struct Operand {
    Owned<Descriptor> descriptor;
    int count;
  };

  int type() const { return is_half_ ? Cudnn::kFp16 : Cudnn::kFp32; }
  int layout() const { return is_half_ ? Cudnn::kNhwc : Cudnn::kNchw; }

  Operand<Cudnn::Tensor> images(int channels) const {
    const Cudnn& api = cudnn_.api;
    Operand<Cudnn::Tensor> operand{make_owned<Cudnn::Tensor>(api.tensor_create, api.tensor_destroy),
                                   kImages * channels * kHeight * kWidth};
    api.tensor_set(operand.descriptor.get(), layout(), type(), kImages, channels, kHeight, kWidth);
    return operand;
  }

  template <class A, class B, class Out>
  void run(OutputHasher& hasher, const Cudnn::Direction<A, B, Out>& calls, const Operand<A>& a,
           const Operand<B>& b, const Operand<Out>& out) const {
    const kernels::Format format = is_half_ ? kFp16Format : kFp32Format;
    const DeviceBuffer<u32> a_data(gpu_, hash_operand_words(format, a.count, 0));
    const DeviceBuffer<u32> b_data(gpu_, hash_operand_words(format, b.count, 1));
    std::size_t bytes = 0;
    calls.workspace_size(cudnn_.handle(), a.descriptor.get(), b.descriptor.get(),
                         convolution_.get(), out.descriptor.get(), kHashedAlgorithm, &bytes);
    const DeviceBuffer<u32> workspace(gpu_, bytes / sizeof(u32) + 1);
    const float one = 1;
    const float zero = 0;
    const auto hash_into = [&](const auto& result) {
      hasher.run(result, [&] {
        calls.run(cudnn_.handle(), &one, a.descriptor.get(), a_data.data(), b.descriptor.get(),
                  b_data.data(), convolution_.get(), kHashedAlgorithm, workspace.data(), bytes,
                  &zero, out.descriptor.get(), result.data());
      });
    };
    const auto count = static_cast<std::size_t>(out.count);
    is_half_ ? hash_into(DeviceBuffer<u16>(gpu_, count))
             : hash_into(DeviceBuffer<u32>(gpu_, count));
  }

  const Gpu& gpu_;
  const CudnnSession& cudnn_;
  bool is_half_;
  Owned<Cudnn::Convolution> convolution_;
};

}  // namespace

void hash_gemm(StepContext& context, const CublasSession& cublas, HashedFormat format) {
  keep_hash(context, fmt::format("cublas.{}", hashed_type(format).name),
            fmt::format("{}x{}x{}, default algorithm", SmallGemm::kM, SmallGemm::kN, SmallGemm::kK),
            [&](OutputHasher& hasher) { HashedGemm(context.gpu, cublas, format).hash(hasher); });
}

void hash_convolution(StepContext& context, const CudnnSession& cudnn, HashedFormat format,
                      Direction direction) {
  using Shape = SmallConvolution;
  const char* pass = direction == Direction::forward         ? "fwd"
                     : direction == Direction::backward_data ? "dgrad"
                                                             : "wgrad";
  keep_hash(
      context, fmt::format("cudnn.{}_{}", hashed_type(format).name, pass),
      fmt::format("n{} c{} k{} h{} w{} r{}, algorithm {}", Shape::kImages, Shape::kChannels,
                  Shape::kFilters, Shape::kHeight, Shape::kWidth, Shape::kWindow, kHashedAlgorithm),
      [&](OutputHasher& hasher) {
        HashedConvolution(context.gpu, cudnn, format).hash(hasher, direction);
      });
}

}  // namespace gpuproof
