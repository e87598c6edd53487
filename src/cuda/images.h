// Which of the embedded fatbins to load on a GPU and driver.
#pragma once

#include <optional>
#include <span>

#include "binary/fatbin.h"
#include "cuda/embedded_fatbins.h"
#include "record/record.h"

namespace gpuproof {

struct ImageChoice {
  const EmbeddedFatbin* fatbin = nullptr;
  ImageKind kind = ImageKind::cubin;
  std::vector<Target> targets;  ///< those in it that run on the GPU; the driver picks one
};

class ImageCatalog {
 public:
  explicit ImageCatalog(std::span<const EmbeddedFatbin> fatbins = embedded_fatbins())
      : fatbins_(fatbins) {}

  /// The first that fits, in the build's order. That order puts the toolkit with the widest reach
  /// first, so a driver upgrade does not change the choice.
  std::optional<ImageChoice> choose(std::string_view family, ImageKind kind, Version gpu,
                                    Version driver) const;
  /// Why `choose` found nothing, and which build would do.
  std::string explain_absence(ImageKind kind, Version gpu, Version driver) const;

  Strings toolkits() const;
  /// The targets that a toolkit built, in any family.
  Strings target_names(std::string_view toolkit, ImageKind kind) const;
  /// The hash covers all the toolkit's code of that kind that runs on that target.
  Image describe(std::string_view toolkit, ImageKind kind, const Target& target) const;

 private:
  std::vector<FatbinImage> images_of(std::string_view toolkit, ImageKind kind) const;

  std::span<const EmbeddedFatbin> fatbins_;
};

}  // namespace gpuproof
