// cuFFT, cuRAND, cuSPARSE, cuSOLVER and NVRTC: their headers, their real files, and which are
// chosen.
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <gmock/gmock.h>
#include <nvrtc.h>

#include <cstdlib>
#include <numbers>

#include "abi.h"
#include "other_library_trials.h"

namespace gpuproof {
namespace {

using testing::ElementsAre;

TEST(Abi, CufftAndCurand) {
  EXPECT_ALIKE(Cufft::plan_1d, cufftPlan1d);
  EXPECT_ALIKE(Cufft::destroy, cufftDestroy);
  EXPECT_ALIKE(Cufft::set_stream, cufftSetStream);
  EXPECT_ALIKE(Cufft::execute, cufftExecC2C);
  EXPECT_EQ(sizeof(Cufft::Complex), sizeof(cufftComplex));
  EXPECT_EQ(Cufft::kComplexToComplex, CUFFT_C2C);
  EXPECT_EQ(Cufft::kForward, CUFFT_FORWARD);
  EXPECT_EQ(Cufft::kInverse, CUFFT_INVERSE);
  EXPECT_TRUE(Cufft::may_mean_no_memory(CUFFT_ALLOC_FAILED));

  EXPECT_ALIKE(Curand::create, curandCreateGenerator);
  EXPECT_ALIKE(Curand::destroy, curandDestroyGenerator);
  EXPECT_ALIKE(Curand::set_stream, curandSetStream);
  EXPECT_ALIKE(Curand::set_seed, curandSetPseudoRandomGeneratorSeed);
  EXPECT_ALIKE(Curand::generate, curandGenerate);
  EXPECT_EQ(Curand::kPhilox, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  EXPECT_EQ(Curand::kArchitectureMismatch, CURAND_STATUS_ARCH_MISMATCH);
  EXPECT_TRUE(Curand::may_mean_no_memory(CURAND_STATUS_ALLOCATION_FAILED));
}

TEST(Abi, CusparseAndCusolver) {
  EXPECT_ALIKE(Cusparse::create, cusparseCreate);
  EXPECT_ALIKE(Cusparse::destroy, cusparseDestroy);
  EXPECT_ALIKE(Cusparse::set_stream, cusparseSetStream);
  EXPECT_ALIKE(Cusparse::csr_create, cusparseCreateCsr);
  EXPECT_ALIKE(Cusparse::matrix_destroy, cusparseDestroySpMat);
  EXPECT_ALIKE(Cusparse::vector_create, cusparseCreateDnVec);
  EXPECT_ALIKE(Cusparse::vector_destroy, cusparseDestroyDnVec);
  EXPECT_ALIKE(Cusparse::spmv_workspace, cusparseSpMV_bufferSize);
  EXPECT_ALIKE(Cusparse::spmv, cusparseSpMV);
  EXPECT_ALIKE(Cusparse::description_create, cusparseCreateMatDescr);
  EXPECT_ALIKE(Cusparse::description_destroy, cusparseDestroyMatDescr);
  EXPECT_EQ(Cusparse::kNoTranspose, CUSPARSE_OPERATION_NON_TRANSPOSE);
  EXPECT_EQ(Cusparse::kFp32, CUDA_R_32F);
  EXPECT_EQ(Cusparse::kIndex32, CUSPARSE_INDEX_32I);
  EXPECT_EQ(Cusparse::kFromZero, CUSPARSE_INDEX_BASE_ZERO);
  EXPECT_EQ(Cusparse::kDefaultAlgorithm, CUSPARSE_SPMV_ALG_DEFAULT);
  EXPECT_EQ(Cusparse::kRepeatableAlgorithm, CUSPARSE_SPMV_CSR_ALG2);
  EXPECT_EQ(Cusparse::kArchitectureMismatch, CUSPARSE_STATUS_ARCH_MISMATCH);
  EXPECT_TRUE(Cusparse::may_mean_no_memory(CUSPARSE_STATUS_ALLOC_FAILED));

  EXPECT_ALIKE(Cusolver::create, cusolverDnCreate);
  EXPECT_ALIKE(Cusolver::destroy, cusolverDnDestroy);
  EXPECT_ALIKE(Cusolver::set_stream, cusolverDnSetStream);
  EXPECT_ALIKE(Cusolver::getrf_workspace, cusolverDnDgetrf_bufferSize);
  EXPECT_ALIKE(Cusolver::getrf, cusolverDnDgetrf);
  EXPECT_ALIKE(Cusolver::getrs, cusolverDnDgetrs);
  EXPECT_EQ(Cusolver::kNoTranspose, CUBLAS_OP_N);
  EXPECT_EQ(Cusolver::kArchitectureMismatch, CUSOLVER_STATUS_ARCH_MISMATCH);
  EXPECT_TRUE(Cusolver::may_mean_no_memory(CUSOLVER_STATUS_ALLOC_FAILED));
}

TEST(Abi, Nvrtc) {
  EXPECT_ALIKE(Nvrtc::get_version, nvrtcVersion);
  EXPECT_ALIKE(Nvrtc::create, nvrtcCreateProgram);
  EXPECT_ALIKE(Nvrtc::destroy, nvrtcDestroyProgram);
  EXPECT_ALIKE(Nvrtc::compile, nvrtcCompileProgram);
  EXPECT_ALIKE(Nvrtc::log_size, nvrtcGetProgramLogSize);
  EXPECT_ALIKE(Nvrtc::get_log, nvrtcGetProgramLog);
  EXPECT_ALIKE(Nvrtc::ptx_size, nvrtcGetPTXSize);
  EXPECT_ALIKE(Nvrtc::get_ptx, nvrtcGetPTX);
  EXPECT_ALIKE(Nvrtc::cubin_size, nvrtcGetCUBINSize);
  EXPECT_ALIKE(Nvrtc::get_cubin, nvrtcGetCUBIN);
  EXPECT_ALIKE(Nvrtc::architecture_count, nvrtcGetNumSupportedArchs);
  EXPECT_ALIKE(Nvrtc::get_architectures, nvrtcGetSupportedArchs);
  EXPECT_EQ(Nvrtc::kOutOfHostMemory, NVRTC_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(Nvrtc::kBuiltinsFailed, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
}

template <class Library>
void expect_of_cuda_13(const Library& api, const Strings& missing = {}) {
  EXPECT_EQ(cuda_of_other_library(Library::kName, api.version()).major, 13) << Library::kName;
  EXPECT_EQ(api.missing(), missing);
}

void try_the_real_libraries() {
  const auto paths = find_libraries(GPUPROOF_DEPS "/libraries", std::nullopt).paths;
  const Curand curand(paths.at("curand"));
  const Nvrtc nvrtc(paths.at("nvrtc"));
  expect_of_cuda_13(Cufft(paths.at("cufft")));
  expect_of_cuda_13(curand);
  expect_of_cuda_13(Cusparse(paths.at("cusparse")), {"cusparseScsrmv"});
  expect_of_cuda_13(Cusolver(paths.at("cusolver")));
  expect_of_cuda_13(nvrtc);
  EXPECT_TRUE(host_generator_agrees(curand));

  // A worker has this folder on its search path.
  const std::string& path = paths.at("nvrtc");
  const platform::SharedLibrary builtins(fmt::format(
      "{}/libnvrtc-builtins.so.13.{}", path.substr(0, path.rfind('/')), nvrtc.version()[1]));
  EXPECT_THAT(nvrtc.architectures(), testing::IsSupersetOf({75, 90, 120}));
  EXPECT_TRUE(compiles_our_kernel(nvrtc, {90, false}));
  EXPECT_TRUE(compiles_our_kernel(nvrtc, {75, true}));
  EXPECT_THAT([&] { compile_run_time_kernel(nvrtc, {35, false}, 1); },
              testing::ThrowsMessage<Failure>(testing::HasSubstr(
                  "returned 5 (NVRTC_ERROR_INVALID_OPTION): nvrtc: error: invalid value")));
}

TEST(OtherLibraries, TheRealOnesHaveOurSymbolsCompileOurKernelAndShareOurPhilox) {
  EXPECT_EXIT((try_the_real_libraries(), std::_Exit(testing::Test::HasFailure() ? 1 : 0)),
              testing::ExitedWithCode(0), "");
}

TEST(OtherLibraries, PhiloxBeginsAsOnAnH200) {
  EXPECT_THAT(philox_words(1234, 0, 2), ElementsAre(0x2090b348, 0xda7cf0ab));
  EXPECT_THAT(philox_words(1234, 1, 1), ElementsAre(0xda7cf0ab));
}

TEST(OtherLibraries, TheHostsTransformFollowsTheDefinition) {
  constexpr int kPoints = 64;
  std::vector<std::complex<double>> points;
  for (int i = 0; i < kPoints; ++i) points.emplace_back(std::sin(i * i), std::cos(3 * i));
  for (const int sign : {-1, 1}) {
    const auto fast = fourier_transform(points, sign);
    for (int k = 0; k < kPoints; ++k) {
      std::complex<double> sum;
      for (int i = 0; i < kPoints; ++i)
        sum += points[i] * std::polar(1.0, sign * 2 * std::numbers::pi * k * i / kPoints);
      EXPECT_LT(std::abs(fast[k] - sum), 1e-11);
    }
  }
}

TEST(OtherLibraries, NoSolutionPassesByBeingHugeOrNoNumber) {
  const auto identity = [](std::size_t index) { return index % 3 == 0 ? 1.0 : 0.0; };
  const std::vector<double> b = {1, 2};
  EXPECT_EQ(expect_solution(identity, b, b), 0);
  for (const double wrong : {1 + 1e-12, 1e308, HUGE_VAL, std::nan("")})
    EXPECT_THROW(expect_solution(identity, std::vector{wrong, 2.0}, b), Failure) << wrong;
}

TEST(OtherLibraries, NvrtcWritesACubinWhereItCanAndPtxWhereTheDriverTakesIt) {
  const std::vector<int> known = {50, 75, 80, 86};
  const auto target = [&](Version nvrtc, Version gpu, Version driver) {
    return choose_compile_target(nvrtc, known, gpu, driver).name();
  };
  EXPECT_EQ(target({11, 4}, {8, 9}, {11, 0}), "sm_86");
  EXPECT_EQ(target({11, 0}, {8, 0}, {11, 0}), "compute_80");
  EXPECT_EQ(target({11, 4}, {9, 0}, {12, 0}), "compute_86");
  EXPECT_THROW(target({11, 4}, {9, 0}, {11, 2}), Skip);
  EXPECT_THROW(target({11, 4}, {3, 7}, {11, 4}), Skip);
}

TEST(OtherLibraries, TheirVersionsTellTheirCuda) {
  EXPECT_EQ(cuda_of_other_library("cufft", {11, 3, 0}), (Version{12, 0}));
  EXPECT_EQ(cuda_of_other_library("cufft", {11, 3, 3}), (Version{12, 8}));
  EXPECT_EQ(cuda_of_other_library("cusparse", {12, 5, 10}), (Version{12, 8}));
  EXPECT_EQ(cuda_of_other_library("cusolver", {9, 2, 0}), (Version{9, 2}));
}

TEST(OtherLibraries, OnlyNamesThatAProgramWouldLoadCount) {
  EXPECT_EQ(version_in_file_name("libnvrtc-672ee683.so.11.2", "nvrtc"), (Version{11, 2}));
  EXPECT_EQ(version_in_file_name("C:/x/nvrtc64_120_0.dll", "nvrtc"), (Version{12, 0}));
  EXPECT_EQ(version_in_file_name("cufft64_100.dll", "cufft"), (Version{10, 0}));
  EXPECT_EQ(version_in_file_name("cusolver64_11.dll", "cusolver"), (Version{11, 0}));
  for (const char* name :
       {"libnvrtc-builtins.so.13.0", "libnvrtc.alt.so.13", "nvrtc-builtins64_130.dll",
        "nvrtc64_130_0.alt.dll", "libcufftw.so.12", "cusolverMg64_11.dll", "libcusparseLt.so.0"}) {
    for (const OtherLibrary& library : kOtherLibraries)
      EXPECT_FALSE(version_in_file_name(name, library.name)) << name;
  }
}

TEST(OtherLibraries, TheyFollowTheMainLibrariesAndHaveNoSayInThem) {
  const Strings twelve = {"/cublas/libcublas.so.12",     "/cufft/libcufft.so.11",
                          "/curand/libcurand.so.10",     "/cusolver/libcusolver.so.11",
                          "/cusparse/libcusparse.so.12", "/nvrtc/libnvrtc.so.12"};
  const Strings thirteen = {"/cu13/libcublas.so.13",   "/cu13/libcufft.so.12",
                            "/cu13/libcurand.so.10",   "/cu13/libcusolver.so.12",
                            "/cu13/libcusparse.so.12", "/cu13/libnvrtc.so.13"};
  const auto chosen = [](Strings first, const Strings& second, Version driver) {
    first.insert(first.end(), second.begin(), second.end());
    Strings paths;
    for (const auto& [name, path] : choose_libraries(first, driver).paths) paths.push_back(path);
    return paths;
  };
  EXPECT_EQ(chosen(thirteen, twelve, {13, 0}), thirteen);
  EXPECT_EQ(chosen(thirteen, twelve, {12, 8}), twelve);
  const Strings no_cublas(thirteen.begin() + 1, thirteen.end());
  EXPECT_EQ(chosen(no_cublas, twelve, {13, 0}), twelve);
  EXPECT_EQ(chosen(no_cublas, {twelve.begin() + 1, twelve.end()}, {12, 8}),
            Strings(twelve.begin() + 1, twelve.end()));
}

}  // namespace
}  // namespace gpuproof
