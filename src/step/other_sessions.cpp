#include "step/other_sessions.h"

#include <algorithm>
#include <memory>

#include "catalog/releases.h"
#include "step/library_use.h"
#include "step/other_references.h"
#include "step/output_hash.h"

namespace gpuproof {
namespace {

template <class Library, class... Arguments>
Owned<typename Library::Handle> start_on_stream(StepContext& context, const Library& api,
                                                Arguments... arguments) {
  const std::string title = other_library(Library::kName)->title;
  context.doing("starting " + title);
  try {
    auto handle = make_owned<typename Library::Handle>(api.create, api.destroy, arguments...);
    api.set_stream(handle.get(), context.gpu.stream());
    return handle;
  } catch (const CallError& error) {
    if (error.code != Library::kArchitectureMismatch) throw;
    throw Skip(SkipReason::library_unsupported,
               fmt::format("{} does not support this GPU: {}", title, error.what()));
  }
}

Owned<Cufft::Plan> make_fft_plan(StepContext& context, const Cufft& api, int batches) {
  context.doing("in cufftPlan1d");
  return make_owned<Cufft::Plan>(api.plan_1d, api.destroy, FftPlan::kPoints,
                                 Cufft::kComplexToComplex, batches);
}

/// So that a std::function can hold it.
template <class T>
std::shared_ptr<T> shared_copy(T owner) {
  return std::make_shared<T>(std::move(owner));
}

}  // namespace

Step other_library_step(const char* library, Step step) {
  step.library = library;
  step.advisory_unless_required = true;
  return step;
}

std::string other_library_path(StepContext& context, const char* name) {
  const auto path = context.library_path(name);
  if (!path) {
    throw Skip(SkipReason::library_absent,
               fmt::format("{} was not found", other_library(name)->title));
  }
  context.loading(*path);
  return *path;
}

Version note_other_library(StepContext& context, const char* name, const Api& api,
                           LibraryVersion version) {
  std::string text = Version{version[0], version[1]}.text();
  if (std::string_view(name) != Nvrtc::kName) text += fmt::format(".{}", version[2]);
  context.outcome.libraries[name] = {.path = api.path(), .version = text};
  return cuda_of_other_library(name, version);
}

void admit_other_library(StepContext& context, const char* name, const VersionedApi& api) {
  const Version cuda = note_other_library(context, name, api, api.version());
  const std::string title = fmt::format("{} {}", other_library(name)->title,
                                        context.outcome.libraries[name].version.value_or(""));
  require_driver_for(context, title, cuda);
  const Version gpu = context.gpu.capability();
  if (gpu < oldest_gpu_of_cuda(cuda)) {
    throw Skip(SkipReason::library_unsupported,
               fmt::format("{} needs compute capability {} or later, and this GPU has {}", title,
                           oldest_gpu_of_cuda(cuda).text(), gpu.text()));
  }
  // Such a library fails, or first spends minutes compiling its PTX.
  if (const auto first = first_cuda_for(gpu); first && cuda < *first) {
    throw Skip(SkipReason::library_unsupported,
               fmt::format("{} is from before CUDA {}, which compute capability {} needs", title,
                           first->text(), gpu.text()));
  }
}

FftPlan::FftPlan(StepContext& context, const Cufft& api, int batches)
    : api_(api), plan_(make_fft_plan(context, api, batches)) {
  api.set_stream(plan_.get(), context.gpu.stream());
  context.doing("in cufftExecC2C");
}

void FftPlan::transform(void* input, void* output, int direction) const {
  api_.execute(plan_.get(), static_cast<Cufft::Complex*>(input),
               static_cast<Cufft::Complex*>(output), direction);
}

PhiloxGenerator::PhiloxGenerator(StepContext& context, const Curand& api, u64 seed)
    : api_(api), handle_(start_on_stream(context, api, Curand::kPhilox)) {
  api.set_seed(handle_.get(), seed);
  context.doing("in curandGenerate");
}

void PhiloxGenerator::generate(const DeviceBuffer<u32>& words) const {
  api_.generate(handle_.get(), words.data(), words.size());
}

std::function<void()> prepare_spmv(StepContext& context, const Cusparse& api,
                                   const SparseProduct& product, int algorithm) {
  static constexpr float kAlpha = 1;
  static constexpr float kBeta = 0;
  const auto handle = shared_copy(start_on_stream(context, api));
  context.doing("in cuSPARSE's SpMV");
  if (api.version()[0] < 11) {
    const auto general = shared_copy(
        make_owned<Cusparse::Description>(api.description_create, api.description_destroy));
    return [=, &api] {
      api.csrmv(handle->get(), Cusparse::kNoTranspose, product.rows, product.columns,
                product.entries, &kAlpha, general->get(), static_cast<float*>(product.values),
                product.row_starts, product.entry_columns, static_cast<float*>(product.x), &kBeta,
                static_cast<float*>(product.y));
    };
  }
  const auto matrix = shared_copy(make_owned<Cusparse::Matrix>(
      api.csr_create, api.matrix_destroy, product.rows, product.columns, product.entries,
      product.row_starts, product.entry_columns, product.values, Cusparse::kIndex32,
      Cusparse::kIndex32, Cusparse::kFromZero, Cusparse::kFp32));
  const auto vector_of = [&](int size, void* values) {
    return shared_copy(make_owned<Cusparse::Vector>(api.vector_create, api.vector_destroy, size,
                                                    values, Cusparse::kFp32));
  };
  const auto x = vector_of(product.columns, product.x);
  const auto y = vector_of(product.rows, product.y);
  std::size_t bytes = 0;
  api.spmv_workspace(handle->get(), Cusparse::kNoTranspose, &kAlpha, matrix->get(), x->get(),
                     &kBeta, y->get(), Cusparse::kFp32, algorithm, &bytes);
  const auto workspace =
      std::make_shared<DeviceBuffer<Quad>>(context.gpu, bytes / sizeof(Quad) + 1);
  return [=, &api] {
    api.spmv(handle->get(), Cusparse::kNoTranspose, &kAlpha, matrix->get(), x->get(), &kBeta,
             y->get(), Cusparse::kFp32, algorithm, workspace->data());
  };
}

LuSolver::LuSolver(StepContext& context, const Cusolver& api, int order, void* matrix)
    : context_(context),
      api_(api),
      order_(order),
      matrix_(static_cast<double*>(matrix)),
      handle_(start_on_stream(context, api)),
      workspace_(context.gpu, workspace_size()),
      pivots_(context.gpu, order),
      info_(context.gpu, 1) {
  context.doing("in cusolverDnDgetrf");
}

std::size_t LuSolver::workspace_size() const {
  int numbers = 0;
  api_.getrf_workspace(handle_.get(), order_, order_, matrix_, order_, &numbers);
  return std::max(numbers, 1);
}

void LuSolver::factorize() const {
  api_.getrf(handle_.get(), order_, order_, matrix_, order_, workspace_.data(), pivots_.data(),
             info_.data());
}

void LuSolver::expect_success(const char* function) const {
  const int info = info_.download().front();
  if (info == 0) return;
  throw Failure(static_cast<u32>(info) == kPoison
                    ? fmt::format("{}'s status was never written", function)
                    : fmt::format("{} reports {} for a regular matrix", function, info));
}

std::vector<double> LuSolver::solve(const std::vector<double>& b) const {
  expect_success("getrf");
  // getrs would follow a wild pivot out of bounds.
  const std::vector<int> pivots = pivots_.download();
  for (int row = 0; row < order_; ++row) {
    if (pivots[row] > row && pivots[row] <= order_) continue;
    throw Failure(
        fmt::format("getrf swaps row {} of {} with row {}", row + 1, order_, pivots[row]));
  }
  const DeviceBuffer<double> x(context_.gpu, b);
  context_.doing("in cusolverDnDgetrs");
  api_.getrs(handle_.get(), Cusolver::kNoTranspose, order_, 1, matrix_, order_, pivots_.data(),
             x.data(), order_, info_.data());
  expect_success("getrs");
  return x.download();
}

void keep_output_hash(StepContext& context, const Cufft& api) {
  keep_hash(context, "cufft.c2c", "8 forward FP32 transforms of 1024 points",
            [&](OutputHasher& hasher) {
              constexpr int kBatches = 8;
              const DeviceBuffer<float> in(
                  context.gpu, hash_operands<float>(2 * FftPlan::kPoints * kBatches, 0));
              const DeviceBuffer<float> out(context.gpu, in.size());
              const FftPlan plan(context, api, kBatches);
              hasher.run(out, [&] { plan.transform(in.data(), out.data(), Cufft::kForward); });
            });
}

void keep_output_hash(StepContext& context, const Curand& api) {
  keep_hash(context, "curand.philox", "16384 words of Philox4x32-10", [&](OutputHasher& hasher) {
    const DeviceBuffer<u32> words(context.gpu, 16384);
    hasher.run(words, [&] {
      const PhiloxGenerator generator(context, api, kHashSeed);
      generator.generate(words);
      context.gpu.synchronize();
    });
  });
}

void keep_output_hash(StepContext& context, const Cusparse& api) {
  keep_hash(context, "cusparse.csr", "FP32 SpMV of a ragged 2000x1500 CSR matrix, CSR_ALG2",
            [&](OutputHasher& hasher) {
              const Gpu& gpu = context.gpu;
              const RaggedRows shape(kHashSeed);
              const DeviceBuffer<int> starts(gpu, shape.starts);
              const DeviceBuffer<int> columns(gpu, shape.columns);
              const DeviceBuffer<float> values(gpu, hash_operands<float>(columns.size(), 0));
              const DeviceBuffer<float> x(gpu, hash_operands<float>(RaggedRows::kColumns, 1));
              const DeviceBuffer<float> y(gpu, RaggedRows::kRows);
              hasher.run(y, prepare_spmv(
                                context, api,
                                {RaggedRows::kRows, RaggedRows::kColumns, shape.starts.back(),
                                 starts.data(), columns.data(), values.data(), x.data(), y.data()},
                                Cusparse::kRepeatableAlgorithm));
            });
}

void keep_output_hash(StepContext& context, const Cusolver& api) {
  keep_hash(context, "cusolver.getrf", "FP64 LU factors of order 200, with pivoting",
            [&](OutputHasher& hasher) {
              constexpr int kOrder = 200;
              const DeviceBuffer<double> a(context.gpu, kOrder * kOrder);
              const LuSolver solver(context, api, kOrder, a.data());
              hasher.run_in_place(a, hash_operands<double>(a.size(), 0),
                                  [&] { solver.factorize(); });
            });
}

}  // namespace gpuproof
