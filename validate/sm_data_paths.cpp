// Known answers from the ways in which modern kernels bring data to each SM.
#include <algorithm>

#include "cuda/driver_features.h"
#include "kernels/features.h"
#include "step/image_use.h"
#include "validate/every_sm.h"
#include "validate/refusals.h"

namespace gpuproof::validate {
namespace {

using kernels::kUnitThreads;
using kernels::UnitArguments;

void skip_before(const Gpu& gpu, Version capability, std::string_view feature) {
  if (gpu.capability() >= capability) return;
  throw Skip(SkipReason::not_applicable,
             fmt::format("{} came with compute capability {}", feature, capability.text()));
}

KnownAnswer make_all_shared_problem(u32 seed, u32 words) {
  KnownAnswer known{.input = {seed, words}, .answer = std::vector<u32>(kUnitThreads)};
  for (const u32 inversion : {0U, ~0U}) {
    for (u32 index = 0; index < words; ++index) {
      u32& state = known.answer[index % kUnitThreads];
      state = scramble(state + (pattern_word(seed, words - 1 - index) ^ inversion));
    }
  }
  return known;
}

std::string check_all_shared(StepContext& context) {
  Gpu& gpu = context.gpu;
  const auto function = gpu.load(kernels::unit_all_shared);
  int most = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  if (gpu.capability() >= Version{7, 0}) {
    most = std::max(most, gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
    unless_refused(gpu, "a block all its shared memory", [&] {
      gpu.driver.function_set(function.handle, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                              most);
    });
  }
  const auto bytes = static_cast<u32>(most);
  return check_every_sm(
      context, byte_size(bytes) + " of shared memory",
      [&](u32 blocks, const UnitArguments& arguments) {
        function.launch({blocks, kUnitThreads, bytes}, arguments);
      },
      [&](u32 seed) { return make_all_shared_problem(seed, bytes / u32{sizeof(u32)}); });
}

KnownAnswer make_texture_problem(u32 seed) {
  KnownAnswer known{.input = pattern_words(4 * std::size_t{kernels::kTexels}, seed),
                    .answer = std::vector<u32>(kUnitThreads)};
  for (u32 texel = 0; texel < kernels::kTexels; ++texel) {
    u32& state = known.answer[texel % kUnitThreads];
    state = kernels::fold_quad(scramble(state), pattern_quad(seed, texel));
  }
  return known;
}

Owned<CUtexObject> make_texture(const Textures& api, const u32* texels) {
  CUDA_RESOURCE_DESC resource{};
  resource.resType = CU_RESOURCE_TYPE_LINEAR;
  resource.res.linear = {device_address(texels), CU_AD_FORMAT_UNSIGNED_INT32, 4,
                         kernels::kTexels * sizeof(Quad)};
  CUDA_TEXTURE_DESC sampling{};
  sampling.flags = CU_TRSF_READ_AS_INTEGER;
  return make_owned<CUtexObject>(api.create, api.destroy, &resource, &sampling, nullptr);
}

std::string check_textures(StepContext& context) {
  Gpu& gpu = context.gpu;
  const Textures api(gpu.driver);
  const auto function = gpu.load(kernels::unit_texture);
  const auto launch = [&](u32 blocks, const UnitArguments& arguments) {
    const Owned<CUtexObject> texture =
        unless_refused(gpu, "a texture", [&] { return make_texture(api, arguments.input); });
    function.launch({blocks, kUnitThreads}, {arguments, texture.get()});
    gpu.synchronize();
  };
  return check_every_sm(context, "texture reads", launch, make_texture_problem);
}

KnownAnswer make_async_copy_problem(u32 seed) {
  KnownAnswer known{.input =
                        pattern_words(4 * std::size_t{kernels::kCopyStages} * kUnitThreads, seed)};
  for (u32 reader = 0; reader < kUnitThreads; ++reader) {
    const u32 copier = kUnitThreads - 1 - reader;
    const auto padded = [&](u32 word) {
      return word < copier % 5 ? known.input[4 * (kUnitThreads + copier) + word] : 0;
    };
    const u32 state = scramble(kernels::fold_quad(0, pattern_quad(seed, copier)));
    known.answer.push_back(kernels::fold_quad(state, {padded(0), padded(1), padded(2), padded(3)}));
  }
  return known;
}

std::string check_async_copies(StepContext& context) {
  skip_before(context.gpu, {8, 0}, "cp.async");
  skip_if_only_fallback_ptx_loads(context.gpu, kernels::unit_async_copy.family);
  return check_every_sm(context, "cp.async", kernels::unit_async_copy, make_async_copy_problem);
}

std::string check_bulk_copies(StepContext& context) {
  Gpu& gpu = context.gpu;
  skip_before(gpu, {9, 0}, "bulk copies");
  // The PTX has Hopper's form of the copy, which for some later GPUs becomes a call to the driver.
  const std::string_view family = kernels::unit_bulk_copy.family;
  if (!gpu.find_image(family, ImageKind::cubin) && gpu.has_image(kernels::identify.family))
    throw Skip(SkipReason::build_limit, gpu.explain_missing_image(ImageKind::cubin));
  return check_every_sm(context, "bulk copies", kernels::unit_bulk_copy, [](u32 seed) {
    const std::vector<u32> words = pattern_words(4 * std::size_t{kernels::kBulkUnitQuads}, seed);
    return KnownAnswer{words, words};
  });
}

KnownAnswer make_cluster_problem(u32 seed) {
  KnownAnswer known = word_for_word(seed, scramble);
  std::ranges::reverse(known.answer);
  return known;
}

void launch_clusters(const Clusters& api, const Function<UnitArguments>& function, u32 blocks,
                     UnitArguments arguments) {
  CUlaunchAttribute size{};
  size.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  size.value.clusterDim = {kernels::kClusterBlocks, 1, 1};
  CUlaunchConfig launch{};
  launch.gridDimX = blocks;
  launch.blockDimX = kUnitThreads;
  launch.gridDimY = launch.gridDimZ = launch.blockDimY = launch.blockDimZ = 1;
  launch.sharedMemBytes = kernels::kClusterSharedBytes;
  launch.hStream = function.default_stream;
  launch.attrs = &size;
  launch.numAttrs = 1;
  void* parameters[] = {&arguments};
  api.launch(&launch, function.handle, parameters, nullptr);
}

std::string check_clusters(StepContext& context) {
  Gpu& gpu = context.gpu;
  skip_before(gpu, {9, 0}, "clusters");
  skip_unless_offered(gpu, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, "clusters");
  skip_if_only_fallback_ptx_loads(gpu, kernels::unit_cluster.family);
  const Clusters api(gpu.driver);
  const auto function = gpu.load(kernels::unit_cluster);
  const auto launch = [&](u32 blocks, const UnitArguments& arguments) {
    unless_refused(gpu, "clusters", [&] { launch_clusters(api, function, blocks, arguments); });
  };
  return check_every_sm(context, "distributed shared memory", launch, make_cluster_problem);
}

}  // namespace

std::vector<Step> data_path_checks() {
  return {{.id = "sm.shared_max",
           .summary = "The most shared memory that a block can have, on every SM",
           .run = check_all_shared},
          {.id = "sm.texture", .summary = "Texture reads on every SM", .run = check_textures},
          {.id = "sm.bulk_copy",
           .summary = "Bulk copies with an mbarrier on every SM",
           .run = check_bulk_copies},
          {.id = "sm.async_copy",
           .summary = "A two-stage cp.async pipeline on every SM",
           .run = check_async_copies,
           .experimental = true},
          {.id = "sm.cluster",
           .summary = "Thread-block clusters and distributed shared memory on every SM",
           .run = check_clusters,
           .experimental = true}};
}

}  // namespace gpuproof::validate
