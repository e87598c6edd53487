// The product declares cudart, cuBLAS and cuDNN for itself. Here they meet NVIDIA's headers.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <gtest/gtest.h>

#include "abi.h"
#include "cuda/cublas.h"
#include "cuda/cudart.h"
#include "cuda/cudnn.h"

namespace gpuproof {
namespace {

TEST(Abi, TheComparisonCanFail) {
  EXPECT_FALSE((kAlike<decltype(Cudart::allocate), decltype(&cudaHostAlloc)>));
  EXPECT_FALSE((kAlike<Call<int (*)(void**, int)>, decltype(&cudaMalloc)>));
}

TEST(Abi, Cudart) {
  EXPECT_ALIKE(Cudart::get_version, cudaRuntimeGetVersion);
  EXPECT_ALIKE(Cudart::get_error_name, cudaGetErrorName);
  EXPECT_ALIKE(Cudart::device_count, cudaGetDeviceCount);
  EXPECT_ALIKE(Cudart::set_device, cudaSetDevice);
  EXPECT_ALIKE(Cudart::allocate, cudaMalloc);
  EXPECT_ALIKE(Cudart::free, cudaFree);
  EXPECT_ALIKE(Cudart::allocate_pinned, cudaHostAlloc);
  EXPECT_ALIKE(Cudart::free_pinned, cudaFreeHost);
  EXPECT_ALIKE(Cudart::copy, cudaMemcpyAsync);
  EXPECT_ALIKE(Cudart::stream_create, cudaStreamCreateWithFlags);
  EXPECT_ALIKE(Cudart::stream_destroy, cudaStreamDestroy);
  EXPECT_ALIKE(Cudart::event_create, cudaEventCreate);
  EXPECT_ALIKE(Cudart::event_destroy, cudaEventDestroy);
  EXPECT_ALIKE(Cudart::event_record, cudaEventRecord);
  EXPECT_ALIKE(Cudart::event_query, cudaEventQuery);
  EXPECT_ALIKE(Cudart::event_elapsed, cudaEventElapsedTime);
  EXPECT_EQ(Cudart::kHostToDevice, cudaMemcpyHostToDevice);
  EXPECT_EQ(Cudart::kDeviceToHost, cudaMemcpyDeviceToHost);
  EXPECT_EQ(Cudart::kNonBlockingStream, cudaStreamNonBlocking);
  EXPECT_EQ(Cudart::not_ready(Version::from_cuda(CUDART_VERSION)), cudaErrorNotReady);
  EXPECT_EQ(int{CUDA_ERROR_OUT_OF_MEMORY}, cudaErrorMemoryAllocation);
}

TEST(Abi, Cublas) {
  using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, const void*,
                                    cudaDataType, int, const void*, void*, cudaDataType, int,
                                    cublasComputeType_t, cublasGemmAlgo_t);
  // The header overloads this one, so the cast is what checks the type above.
  EXPECT_TRUE((kAlike<decltype(Cublas::gemm_ex), decltype(static_cast<GemmEx>(&cublasGemmEx))>));
  EXPECT_ALIKE(Cublas::create, cublasCreate_v2);
  EXPECT_ALIKE(Cublas::destroy, cublasDestroy_v2);
  EXPECT_ALIKE(Cublas::set_stream, cublasSetStream_v2);
  EXPECT_ALIKE(Cublas::set_workspace, cublasSetWorkspace_v2);
  EXPECT_ALIKE(Cublas::sgemm, cublasSgemm_v2);
  EXPECT_ALIKE(Cublas::dgemm, cublasDgemm_v2);
  EXPECT_EQ(Cublas::kNoTranspose, CUBLAS_OP_N);
  EXPECT_EQ(Cublas::kTranspose, CUBLAS_OP_T);
  EXPECT_EQ(Cublas::kFp64, CUDA_R_64F);
  EXPECT_EQ(Cublas::kInt8, CUDA_R_8I);
  EXPECT_EQ(Cublas::kInt32, CUDA_R_32I);
  EXPECT_EQ(Cublas::int32_compute_type({13, 0}), CUBLAS_COMPUTE_32I);
  EXPECT_EQ(Cublas::kBf16, CUDA_R_16BF);
  EXPECT_EQ(Cublas::kFp8, CUDA_R_8F_E4M3);
  EXPECT_EQ(Cublas::kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32);
  EXPECT_EQ(Cublas::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(Cublas::fp64_compute_type({13, 0}), CUBLAS_COMPUTE_64F);
  EXPECT_EQ(Cublas::kFp32, CUDA_R_32F);
  EXPECT_EQ(Cublas::kFp16, CUDA_R_16F);
  EXPECT_EQ(Cublas::kArchitectureMismatch, CUBLAS_STATUS_ARCH_MISMATCH);
  EXPECT_EQ(Cublas::fp32_compute_type({13, 0}), CUBLAS_COMPUTE_32F);
  EXPECT_EQ(Cublas::tensor_algorithm({13, 0}), CUBLAS_GEMM_DEFAULT);
  EXPECT_EQ(Cublas::tensor_algorithm({10, 2}), CUBLAS_GEMM_DEFAULT_TENSOR_OP);
  EXPECT_TRUE(Cublas::may_mean_no_memory(CUBLAS_STATUS_ALLOC_FAILED));
  EXPECT_TRUE(Cublas::may_mean_no_memory(CUBLAS_STATUS_EXECUTION_FAILED));
  EXPECT_FALSE(Cublas::may_mean_no_memory(CUBLAS_STATUS_INVALID_VALUE));
}

TEST(Abi, CublasLt) {
  EXPECT_ALIKE(CublasLt::create, cublasLtCreate);
  EXPECT_ALIKE(CublasLt::destroy, cublasLtDestroy);
  EXPECT_ALIKE(CublasLt::product_create, cublasLtMatmulDescCreate);
  EXPECT_ALIKE(CublasLt::product_set, cublasLtMatmulDescSetAttribute);
  EXPECT_ALIKE(CublasLt::layout_create, cublasLtMatrixLayoutCreate);
  EXPECT_ALIKE(CublasLt::preference_create, cublasLtMatmulPreferenceCreate);
  EXPECT_ALIKE(CublasLt::preference_set, cublasLtMatmulPreferenceSetAttribute);
  EXPECT_ALIKE(CublasLt::suggest, cublasLtMatmulAlgoGetHeuristic);
  EXPECT_ALIKE(CublasLt::multiply, cublasLtMatmul);
  EXPECT_EQ(CublasLt::kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
  EXPECT_EQ(CublasLt::kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  EXPECT_EQ(sizeof(CublasLt::Candidate), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(CublasLt::Candidate, workspace_bytes),
            offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize));
}

TEST(Abi, CudnnGraphCalls) {
  using B = CudnnBackend;
  EXPECT_ALIKE(B::create, cudnnBackendCreateDescriptor);
  EXPECT_ALIKE(B::destroy, cudnnBackendDestroyDescriptor);
  EXPECT_ALIKE(B::set, cudnnBackendSetAttribute);
  EXPECT_ALIKE(B::get, cudnnBackendGetAttribute);
  EXPECT_ALIKE(B::finalize, cudnnBackendFinalize);
  EXPECT_ALIKE(B::execute, cudnnBackendExecute);
}

template <class Ours, class Theirs>
constexpr bool same(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

template <class Element>
constexpr bool is_attribute(CudnnBackend::Attribute<Element> ours, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type) {
  return same(ours.name, name) && same(ours.type, type);
}

#define IS_OPERATION(ours, its_kind, prefix, X, W, Y)                               \
  same(ours.kind, CUDNN_BACKEND_OPERATION_CONVOLUTION_##its_kind##_DESCRIPTOR) &&   \
      ours.alpha == prefix##ALPHA&& ours.beta == prefix##BETA&& ours.convolution == \
          prefix##CONV_DESC&& ours.x == prefix##X&& ours.w == prefix##W&& ours.y == prefix##Y

TEST(Abi, CudnnGraphConstants) {
  using B = CudnnBackend;
  EXPECT_TRUE(same(B::Kind::convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::engine, CUDNN_BACKEND_ENGINE_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::engine_config, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::variant_pack, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR));
  EXPECT_TRUE(same(B::Kind::tensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR));
  EXPECT_TRUE(same(B::Heuristic::instant, CUDNN_HEUR_MODE_INSTANT));
  EXPECT_TRUE(same(B::Heuristic::fallback, CUDNN_HEUR_MODE_FALLBACK));
  EXPECT_TRUE(same(B::Heuristic::mode_a, CUDNN_HEUR_MODE_A));
  EXPECT_TRUE(same(B::Type::fp32, CUDNN_TYPE_FLOAT));
  EXPECT_TRUE(
      is_attribute(B::kComputeType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE));
  EXPECT_TRUE(is_attribute(B::kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE,
                           CUDNN_TYPE_CONVOLUTION_MODE));
  EXPECT_TRUE(is_attribute(B::kDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(
      is_attribute(B::kFilterStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64));
  EXPECT_TRUE(
      is_attribute(B::kPostPaddings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kPrePaddings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(
      is_attribute(B::kSpatialDimensions, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kHeuristicsMode, CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE));
  EXPECT_TRUE(is_attribute(B::kHeuristicsGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR));
  EXPECT_TRUE(is_attribute(B::kHeuristicsResults, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR));
  EXPECT_TRUE(
      is_attribute(B::kConfigEngine, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR));
  EXPECT_TRUE(is_attribute(B::kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE));
  EXPECT_TRUE(is_attribute(B::kPlanConfig, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR));
  EXPECT_TRUE(is_attribute(B::kPlanWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                           CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE));
  EXPECT_TRUE(is_attribute(B::kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS,
                           CUDNN_TYPE_BACKEND_DESCRIPTOR));
  EXPECT_TRUE(
      is_attribute(B::kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kTensorType, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE));
  EXPECT_TRUE(is_attribute(B::kTensorDimensions, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64));
  EXPECT_TRUE(is_attribute(B::kPackIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64));
  EXPECT_TRUE(
      is_attribute(B::kPackPointers, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR));
  EXPECT_TRUE(
      is_attribute(B::kPackWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR));
  EXPECT_TRUE(is_attribute(B::kNumericalNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                           CUDNN_TYPE_NUMERICAL_NOTE));
  EXPECT_TRUE(
      is_attribute(B::kBehaviorNotes, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE));
  EXPECT_TRUE(
      IS_OPERATION(B::kForward, FORWARD, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_, X, W, Y));
  EXPECT_TRUE(IS_OPERATION(B::kBackwardData, BACKWARD_DATA,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_, DX, W, DY));
  EXPECT_TRUE(IS_OPERATION(B::kBackwardFilter, BACKWARD_FILTER,
                           CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_, X, DW, DY));
  EXPECT_EQ(B::kTensorCore, 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  EXPECT_EQ(B::kDownConvertsInputs, 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  EXPECT_EQ(B::kNondeterministic, 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  EXPECT_EQ(B::kPropagatesNan, 1U << CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP);
  EXPECT_EQ(B::kCompilesAtRunTime, 1U << CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION);
}

TEST(Abi, Cudnn) {
  EXPECT_ALIKE(Cudnn::convolution_set_math, cudnnSetConvolutionMathType);
  EXPECT_ALIKE(Cudnn::forward.suggest, cudnnGetConvolutionForwardAlgorithm_v7);
  EXPECT_ALIKE(Cudnn::backward_data.suggest, cudnnGetConvolutionBackwardDataAlgorithm_v7);
  EXPECT_ALIKE(Cudnn::backward_filter.suggest, cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  EXPECT_EQ(sizeof(Cudnn::Candidate), sizeof(cudnnConvolutionBwdFilterAlgoPerf_t));
  EXPECT_EQ(offsetof(Cudnn::Candidate, math), offsetof(cudnnConvolutionFwdAlgoPerf_t, mathType));
  EXPECT_EQ(Cudnn::kNhwc, CUDNN_TENSOR_NHWC);
  EXPECT_EQ(Cudnn::kFp16, CUDNN_DATA_HALF);
  EXPECT_EQ(Cudnn::kDefaultMath, CUDNN_DEFAULT_MATH);
  EXPECT_EQ(Cudnn::kTensorMath, CUDNN_TENSOR_OP_MATH);
  EXPECT_EQ(Cudnn::kTensorMathWithConversion, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION);
  EXPECT_ALIKE(Cudnn::create, cudnnCreate);
  EXPECT_ALIKE(Cudnn::destroy, cudnnDestroy);
  EXPECT_ALIKE(Cudnn::set_stream, cudnnSetStream);
  EXPECT_ALIKE(Cudnn::tensor_create, cudnnCreateTensorDescriptor);
  EXPECT_ALIKE(Cudnn::tensor_set, cudnnSetTensor4dDescriptor);
  EXPECT_ALIKE(Cudnn::filter_create, cudnnCreateFilterDescriptor);
  EXPECT_ALIKE(Cudnn::filter_set, cudnnSetFilter4dDescriptor);
  EXPECT_ALIKE(Cudnn::convolution_create, cudnnCreateConvolutionDescriptor);
  EXPECT_ALIKE(Cudnn::convolution_set, cudnnSetConvolution2dDescriptor);
  EXPECT_ALIKE(Cudnn::forward.workspace_size, cudnnGetConvolutionForwardWorkspaceSize);
  EXPECT_ALIKE(Cudnn::forward.run, cudnnConvolutionForward);
  EXPECT_ALIKE(Cudnn::backward_data.workspace_size, cudnnGetConvolutionBackwardDataWorkspaceSize);
  EXPECT_ALIKE(Cudnn::backward_data.run, cudnnConvolutionBackwardData);
  EXPECT_ALIKE(Cudnn::backward_filter.workspace_size,
               cudnnGetConvolutionBackwardFilterWorkspaceSize);
  EXPECT_ALIKE(Cudnn::backward_filter.run, cudnnConvolutionBackwardFilter);
  EXPECT_EQ(Cudnn::kNchw, CUDNN_TENSOR_NCHW);
  EXPECT_EQ(Cudnn::kFp32, CUDNN_DATA_FLOAT);
  EXPECT_EQ(Cudnn::kCrossCorrelation, CUDNN_CROSS_CORRELATION);
  EXPECT_EQ(Cudnn::architecture_mismatch({9, 0}), CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH);
  EXPECT_TRUE(Cudnn::is_unsuited({9, 0}, CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER));
  EXPECT_TRUE(Cudnn::is_unsuited({9, 0}, CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART));
  EXPECT_TRUE(Cudnn::is_not_supported({9, 0}, CUDNN_STATUS_NOT_SUPPORTED));
  EXPECT_TRUE(Cudnn::may_mean_no_memory(CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED));
}

}  // namespace
}  // namespace gpuproof
