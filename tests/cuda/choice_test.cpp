// Which kernel image and which libraries are chosen.
#include <gmock/gmock.h>

#include "cuda/images.h"
#include "cuda/library_search.h"

namespace gpuproof {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

/// The build's own fatbins, as if each of these toolkits had made them.
std::vector<EmbeddedFatbin> built_by(std::initializer_list<std::string_view> toolkits) {
  std::vector<EmbeddedFatbin> fatbins;
  for (const std::string_view toolkit : toolkits) {
    for (const EmbeddedFatbin& fatbin : embedded_fatbins())
      fatbins.push_back({toolkit, fatbin.family, fatbin.bytes});
  }
  return fatbins;
}

TEST(Images, ADriverUpgradeDoesNotChangeTheChoice) {
  const auto fatbins = built_by({"12.9.86", "13.0.88"});
  for (const Version driver : {Version{12, 0}, {12, 9}, {13, 2}}) {
    EXPECT_EQ(
        ImageCatalog(fatbins).choose("basic", ImageKind::cubin, {9, 0}, driver)->fatbin->toolkit,
        "12.9.86");
  }
}

TEST(Images, PtxNeedsADriverAsNewAsItsToolkit) {
  const auto fatbins = built_by({"12.9.86", "10.1.243"});
  const ImageCatalog catalog(fatbins);
  EXPECT_EQ(catalog.choose("basic", ImageKind::ptx, {9, 0}, {12, 4})->fatbin->toolkit, "10.1.243");
  EXPECT_FALSE(catalog.choose("basic", ImageKind::ptx, {9, 0}, {10, 0}));
  EXPECT_THAT(catalog.explain_absence(ImageKind::ptx, {9, 0}, {10, 0}),
              HasSubstr("CUDA 10.0 or older"));
}

TEST(Images, AToolkitThatMadeOnlyPtxDoesNotExplainAMissingCubin) {
  auto fatbins = built_by({"12.9.86", "10.1.243"});
  std::erase_if(fatbins, [](const EmbeddedFatbin& it) {
    return it.toolkit == "10.1.243" && read_fatbin(it.bytes).front().kind == ImageKind::cubin;
  });
  const ImageCatalog catalog(fatbins);
  EXPECT_THAT(catalog.explain_absence(ImageKind::cubin, {8, 0}, {11, 3}),
              AllOf(HasSubstr("(CUDA 12.9.86) is too new for the driver"), HasSubstr("R525")));
  // No driver would give Kepler a cubin.
  EXPECT_THAT(catalog.explain_absence(ImageKind::cubin, {3, 7}, {11, 3}), Not(HasSubstr("R525")));
}

TEST(Images, EachTargetHasItsOwnHash) {
  const ImageCatalog catalog;
  const std::string toolkit = catalog.toolkits().front();
  EXPECT_NE(catalog.describe(toolkit, ImageKind::cubin, {{8, 0}}).hash,
            catalog.describe(toolkit, ImageKind::cubin, {{8, 6}}).hash);
}

TEST(Images, AnArchitectureSpecificOneServesNoOtherGpu) {
  const auto chosen = [](std::string_view family, Version gpu) {
    Strings names;
    for (const ImageKind kind : {ImageKind::cubin, ImageKind::ptx}) {
      if (const auto choice = ImageCatalog().choose(family, kind, gpu, {99, 0})) {
        for (const Target& target : choice->targets) names.push_back(target.name());
      }
    }
    return names;
  };
  EXPECT_THAT(chosen("tensor_sm100a", {10, 0}), ElementsAre("sm_100a"));
  EXPECT_THAT(chosen("tensor_sm100a", {10, 3}), ElementsAre("sm_103a"));
  EXPECT_THAT(chosen("tensor_sm120a", {12, 0}), ElementsAre("sm_120a"));
  EXPECT_THAT(chosen("tensor_sm120a", {12, 1}), ElementsAre("sm_121a"));
  for (const Version gpu : {Version{9, 0}, {10, 7}, {11, 0}, {12, 2}, {13, 0}}) {
    EXPECT_THAT(chosen("tensor_sm100a", gpu), ElementsAre()) << gpu.text();
    EXPECT_THAT(chosen("tensor_sm120a", gpu), ElementsAre()) << gpu.text();
  }
}

TEST(Images, TheHashCoversTheArchitectureSpecificOnes) {
  std::vector<EmbeddedFatbin> fatbins = built_by({"13.0.88"});
  const auto hash = [&](Version gpu) {
    return ImageCatalog(fatbins).describe("13.0.88", ImageKind::cubin, {gpu}).hash;
  };
  const std::string b200 = hash({10, 0});
  const std::string a100 = hash({8, 0});
  std::erase_if(fatbins, [](const EmbeddedFatbin& it) { return it.family == "tensor_sm100a"; });
  EXPECT_NE(hash({10, 0}), b200);
  EXPECT_EQ(hash({8, 0}), a100);
}

TEST(Libraries, TheSetIsOfOneMajorThatTheDriverRuns) {
  const Strings found = {"/a/libcudart.so.13", "/a/libcublas.so.13", "/b/libcudart.so.11.0",
                         "/c/libcudart.so.12", "/c/libcublas.so.12", "/c/libcublasLt.so.12"};
  EXPECT_THAT(
      choose_libraries(found, Version{12, 4}).paths,
      ElementsAre(Pair("cublas", "/c/libcublas.so.12"), Pair("cudart", "/c/libcudart.so.12")));
  EXPECT_EQ(choose_libraries(found, Version{13, 0}).paths.at("cudart"), "/a/libcudart.so.13");
}

TEST(Libraries, OnlyNamesThatAProgramWouldLoadCount) {
  EXPECT_EQ(version_in_file_name("/x/libcudart-a7b20f20.so.11.0", "cudart"), (Version{11, 0}));
  for (const char* name :
       {"libcudnn.so", "libcudnn.so.9.19.0", "libcudnn_ops.so.9", "libcudnn.so.9.bak"}) {
    EXPECT_FALSE(version_in_file_name(name, "cudnn")) << name;
  }
}

}  // namespace
}  // namespace gpuproof
