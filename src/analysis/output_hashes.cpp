#include "analysis/output_hashes.h"

#include <algorithm>
#include <charconv>

#include "analysis/digest.h"
#include "analysis/judge.h"
#include "analysis/stack_facts.h"
#include "record/queries.h"

namespace gpuproof::analysis {
namespace {

const OutputHash* hash_in(const GpuRun& run, const std::string& id) {
  return run.device->hashes ? find_by_id(*run.device->hashes, id) : nullptr;
}

/// The latest hash of a side's runs. It repeats only if every run of the same call gave it.
std::optional<OutputHash> pooled_hash(const Repeats& repeats, const std::string& id) {
  std::optional<OutputHash> pooled;
  for (const GpuRun& run : repeats) {
    if (const OutputHash* hash = hash_in(run, id))
      pooled = pooled ? with_earlier(*pooled, *hash) : *hash;
  }
  return pooled;
}

HashChange change_of_hash(const OutputHash& before, const OutputHash& after) {
  HashChange change{after.id, HashTrend::not_compared};
  if (!before.hash || !after.hash) {
    change.reason = fmt::format("no hash {}: {}", before.hash ? "after" : "before",
                                (before.hash ? after : before).problem.value_or("not said why"));
  } else if (before.call != after.call) {
    change.reason = "gpuproof's call changed";
  } else if (before.repeats != true || after.repeats != true) {
    change.status = HashTrend::varies;
    change.reason = fmt::format("the call did not repeat exactly {}",
                                before.repeats == true  ? "after"
                                : after.repeats == true ? "before"
                                                        : "on either side");
  } else {
    change = {after.id, before.hash == after.hash ? HashTrend::same : HashTrend::changed,
              before.hash, after.hash};
  }
  return change;
}

/// All that NVIDIA's promise of equal bits depends on. One library may call another, and a release
/// of one is built for each system, processor and CUDA.
std::uint64_t kind_and_stack_of(const Record& record, const Device& device) {
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}\n{}", record.command, device.name,
                                 device.attributes->sm_count, *record.stack.driver_version,
                                 record.host.architecture, is_windows(record.host));
  for (const auto& [name, library] : record.stack.libraries) {
    if (name == "nccl" || !library.version) continue;
    text += fmt::format("\n{} {} {}", name, *library.version, library.cuda_version.value_or(""));
  }
  return stable_hash(text);
}

/// Boyer and Moore's vote, and then a count of its winner.
struct HashVote {
  std::uint64_t leader = 0;
  std::size_t lead = 0;
  std::size_t agreeing = 0;
  std::size_t gpus = 0;

  void add(std::uint64_t hash) {
    ++gpus;
    if (lead == 0) leader = hash;
    lead = leader == hash ? lead + 1 : lead - 1;
  }

  /// GPUs on which the call did not repeat count against it: where many vary, the rest may agree
  /// by chance.
  bool is_clear() const {
    constexpr std::size_t kFewest = 3;
    return leader != 0 && agreeing >= kFewest && 4 * agreeing >= 3 * gpus;
  }
};

}  // namespace

HashChanges compare_hashes(const GpuPair& pair) {
  const auto& [base, old] = pair.before.front();
  const auto& [next, now] = pair.after.front();
  HashChanges changes{next->command};
  for (const GpuRun& run : pair.after) {
    if (!run.device->hashes) continue;
    for (const OutputHash& hash : *run.device->hashes) {
      if (find_by_id(changes.results, hash.id) != nullptr) continue;
      const auto before = pooled_hash(pair.before, hash.id);
      const auto after = pooled_hash(pair.after, hash.id);
      if (before && after) changes.results.push_back(change_of_hash(*before, *after));
    }
  }
  changes.stack_changed =
      std::ranges::count(changes.results, HashTrend::changed, &HashChange::status) > 0 &&
      !setup_changes(*base, old, *next, now).empty();
  return changes;
}

std::vector<HashCount> count_hash_changes(const std::vector<HashChanges>& changes) {
  std::vector<HashCount> counts;
  for (const HashChanges& alike : changes) {
    for (const HashChange& change : alike.results) {
      auto count = std::ranges::find_if(counts, [&](const HashCount& it) {
        return it.id == change.id && it.status == change.status && it.command == alike.command;
      });
      if (count == counts.end())
        count = counts.insert(count, HashCount{alike.command, change.id, change.status});
      count->gpus += alike.gpus.size();
    }
  }
  return counts;
}

std::vector<HashSample> sample_hashes(const Record& record, const Device& device,
                                      HashSeriesPool& pool) {
  if (!device.hashes || !device.attributes || !record.stack.driver_version) return {};
  const std::uint64_t setup = kind_and_stack_of(record, device);
  std::vector<HashSample> samples;
  samples.reserve(device.hashes->size());
  for (const OutputHash& it : *device.hashes) {
    if (!it.hash) continue;
    const auto [at, is_new] = pool.try_emplace(stable_hash(it.call, stable_hash(it.id, setup)));
    if (is_new) at->second = {record.command, it.id};
    HashSample& sample = samples.emplace_back(HashSample{&at->second});
    if (it.repeats == true)
      std::from_chars(it.hash->data(), it.hash->data() + it.hash->size(), sample.hash, 16);
  }
  return samples;
}

std::vector<OddOutputs> find_odd_outputs(const std::vector<const GpuDigest*>& gpus) {
  std::unordered_map<const HashSeries*, HashVote> votes;
  const auto for_each_sample = [&](const auto& visit) {
    for (const GpuDigest* gpu : gpus) {
      for (const HashSample& sample : gpu->hashes) visit(*gpu, sample, votes[sample.series]);
    }
  };
  for_each_sample([](auto&, const HashSample& sample, HashVote& vote) { vote.add(sample.hash); });
  for_each_sample([](auto&, const HashSample& sample, HashVote& vote) {
    if (sample.hash == vote.leader) ++vote.agreeing;
  });
  std::vector<OddOutputs> odd;
  std::unordered_map<std::string_view, std::size_t> positions;
  for_each_sample([&](const GpuDigest& gpu, const HashSample& sample, const HashVote& vote) {
    if (sample.hash == 0 || sample.hash == vote.leader || !vote.is_clear()) return;
    const auto [at, is_new] = positions.emplace(gpu.name.uuid, odd.size());
    if (is_new) odd.push_back({gpu.name, gpu.model});
    odd[at->second].hashes.push_back(
        {sample.series->id, sample.series->command, fmt::format("{:016x}", sample.hash),
         fmt::format("{:016x}", vote.leader), vote.agreeing, vote.gpus});
  });
  return odd;
}

}  // namespace gpuproof::analysis
