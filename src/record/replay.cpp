#include "record/replay.h"

#include "record/fix.h"
#include "record/queries.h"

namespace gpuproof {

std::string devices_argument(const std::vector<const Device*>& gpus) {
  Strings names;
  for (const Device* gpu : gpus)
    names.push_back(gpu->index && !gpu->mig_index ? std::to_string(*gpu->index) : gpu->uuid);
  return join(names, ",");
}

std::string describe_reruns(const Replay& replay) {
  return replay.wrong_reruns == 0
             ? fmt::format("the same input was right in all {} reruns", replay.reruns)
             : fmt::format("the same input was wrong again in {} of {} reruns", replay.wrong_reruns,
                           replay.reruns);
}

void explain_replay(const Record& record, const std::vector<const Device*>& gpus, Check& check) {
  if (!check.replay) return;
  Replay& replay = *check.replay;
  Strings words = {"gpuproof", "stress",    "--devices", devices_argument(gpus),
                   "--replay", replay.input};
  if (record.request.env) words.insert(words.end(), {"--env", *record.request.env});
  replay.command = shell_command(words, is_windows(record.host));
  check.detail += "; " + describe_reruns(replay);
}

void explain_replays_of_links(Record& record) {
  if (!record.links) return;
  for (GpuLink& link : *record.links) {
    const std::vector ends = {device_with_uuid(record, link.from),
                              device_with_uuid(record, link.to)};
    for (Check& check : link.checks) {
      if (!check.replay) continue;
      explain_replay(record, ends, check);
      for (Device& device : record.devices) {
        Check* sum = find_by_id(device.checks, check.id);
        const bool is_an_end = device.uuid == link.from || device.uuid == link.to;
        if (is_an_end && sum != nullptr && sum->replay && sum->replay->command.empty() &&
            sum->replay->input == check.replay->input) {
          explain_replay(record, ends, *sum);
        }
      }
    }
  }
}

}  // namespace gpuproof
