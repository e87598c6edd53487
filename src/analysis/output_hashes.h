// The hashes of the libraries' output, from one run to another and from one GPU to its peers.
// docs/output-hashes.md has the rules.
#pragma once

#include <array>
#include <unordered_map>

#include "analysis/machines.h"

namespace gpuproof::analysis {

struct GpuPair;
struct GpuDigest;

enum class HashTrend { changed, varies, not_compared, same };

constexpr auto names_of(HashTrend) {
  return std::array{"changed", "varies", "not-compared", "same"};
}

struct HashChange {
  std::string id{};
  HashTrend status = HashTrend::same;
  std::optional<std::string> before{};  ///< where both sides have one that repeats
  std::optional<std::string> after{};
  std::optional<std::string> reason{};  ///< where they do not
};

/// GPUs whose outputs all fared alike, as most of a fleet's do.
struct HashChanges {
  std::string command{};
  bool stack_changed = false;
  std::vector<HashChange> results{};
  std::vector<GpuName> gpus{};
};

/// Of each output that both sides tried to hash. It names no GPU.
HashChanges compare_hashes(const GpuPair& pair);

/// How many GPUs' outputs of that id have that status, in the order of first appearance.
struct HashCount {
  std::string command{};
  std::string id{};
  HashTrend status = HashTrend::same;
  std::size_t gpus = 0;
};
std::vector<HashCount> count_hash_changes(const std::vector<HashChanges>& changes);

/// One call, under one command, on one kind of GPU with one stack. Its hashes should all be equal.
struct HashSeries {
  std::string command{};
  std::string id{};
};

struct HashSample {
  const HashSeries* series = nullptr;
  std::uint64_t hash = 0;  ///< zero if the call did not repeat exactly
};

/// Owns the series, each under a hash of all that defines it.
using HashSeriesPool = std::unordered_map<std::uint64_t, HashSeries>;

/// Nothing where the record does not show the GPU's kind or the driver.
std::vector<HashSample> sample_hashes(const Record& record, const Device& device,
                                      HashSeriesPool& pool);

struct OddHash {
  std::string id{};
  std::string command{};
  std::string hash{};
  std::string usual{};
  std::size_t agreeing = 0;  ///< the GPUs that have the usual one
  std::size_t gpus = 0;      ///< all that made the call, this one too
};

struct OddOutputs {
  GpuName gpu{};
  std::string model{};
  std::vector<OddHash> hashes{};
};

/// The GPUs whose hashes differ from those of a clear majority. A GPU gives each hash once.
std::vector<OddOutputs> find_odd_outputs(const std::vector<const GpuDigest*>& gpus);

}  // namespace gpuproof::analysis
