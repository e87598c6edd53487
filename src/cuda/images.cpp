#include "cuda/images.h"

#include <algorithm>
#include <set>

#include "catalog/releases.h"

namespace gpuproof {
namespace {

bool driver_accepts(ImageKind kind, Version driver, std::string_view toolkit) {
  const Version release = Version::parse(toolkit);
  return kind == ImageKind::ptx ? driver_compiles_ptx_of(driver, release)
                                : driver_runs_binaries_of(driver, release);
}

Version least_driver_for(ImageKind kind, std::string_view toolkit) {
  const Version release = Version::parse(toolkit);
  return kind == ImageKind::ptx ? release : least_driver_for_binaries_of(release);
}

}  // namespace

std::optional<ImageChoice> ImageCatalog::choose(std::string_view family, ImageKind kind,
                                                Version gpu, Version driver) const {
  for (const EmbeddedFatbin& fatbin : fatbins_) {
    if (fatbin.family != family || !driver_accepts(kind, driver, fatbin.toolkit)) continue;
    ImageChoice choice{&fatbin, kind, {}};
    for (const FatbinImage& image : read_fatbin(fatbin.bytes)) {
      if (image.kind == kind && runs_on(image, gpu)) choice.targets.push_back(image.target);
    }
    if (!choice.targets.empty()) return choice;
  }
  return std::nullopt;
}

std::string ImageCatalog::explain_absence(ImageKind kind, Version gpu, Version driver) const {
  Strings built_with = toolkits();
  std::erase_if(built_with,
                [&](const std::string& toolkit) { return images_of(toolkit, kind).empty(); });
  const std::string ours =
      fmt::format("this build of gpuproof (CUDA {})", join_as_prose(built_with));
  const char* code = kind == ImageKind::ptx ? "PTX" : "machine code";
  if (std::none_of(built_with.begin(), built_with.end(), [&](const std::string& toolkit) {
        return driver_accepts(kind, driver, toolkit);
      })) {
    std::string upgrade;
    for (const std::string& toolkit : built_with) {
      const auto fits = [&](const FatbinImage& image) { return runs_on(image, gpu); };
      if (std::ranges::none_of(images_of(toolkit, kind), fits)) continue;
      upgrade = ", as would the driver " + describe_driver_for(least_driver_for(kind, toolkit));
    }
    return fmt::format(
        "the {} in {} is too new for the driver; a build with CUDA {} or older would do{}", code,
        ours, driver.text(), upgrade);
  }
  std::string remedy = "a newer CUDA";
  if (gpu < oldest_gpu_of_cuda({13, 0})) {
    remedy = gpu < oldest_gpu_of_cuda({12, 0}) ? "CUDA 11 or older" : "CUDA 12";
  }
  return fmt::format("{} has no {} for {}; a build with {} would do", ours, code,
                     Target{gpu}.name(), remedy);
}

Strings ImageCatalog::toolkits() const {
  Strings versions;
  for (const EmbeddedFatbin& fatbin : fatbins_) add_once(versions, std::string(fatbin.toolkit));
  return versions;
}

std::vector<FatbinImage> ImageCatalog::images_of(std::string_view toolkit, ImageKind kind) const {
  std::vector<FatbinImage> images;
  for (const EmbeddedFatbin& fatbin : fatbins_) {
    if (fatbin.toolkit != toolkit) continue;
    for (const FatbinImage& image : read_fatbin(fatbin.bytes)) {
      if (image.kind == kind) images.push_back(image);
    }
  }
  return images;
}

Strings ImageCatalog::target_names(std::string_view toolkit, ImageKind kind) const {
  std::set<Target> targets;
  for (const FatbinImage& image : images_of(toolkit, kind)) targets.insert(image.target);
  Strings names;
  for (const Target& target : targets) names.push_back(target.name());
  return names;
}

Image ImageCatalog::describe(std::string_view toolkit, ImageKind kind, const Target& target) const {
  std::uint64_t hash = stable_hash(toolkit);
  for (const FatbinImage& image : images_of(toolkit, kind)) {
    // Each family has one PTX, whose target may be later than the basic family's. Some have a cubin
    // only with an `a`, or only for the first of a generation.
    if (kind == ImageKind::cubin && !runs_on(image, target.capability)) continue;
    hash = stable_hash({reinterpret_cast<const char*>(image.payload.data()), image.payload.size()},
                       hash);
  }
  return {.arch = target.name(),
          .kind = kind == ImageKind::ptx ? "ptx" : "cubin",
          .toolkit = std::string(toolkit),
          .hash = fmt::format("{:016x}", hash)};
}

}  // namespace gpuproof
