#include "record/record.h"

#include <algorithm>

#include "record/queries.h"

namespace gpuproof {

std::string check_family(const std::string& id) {
  return id.substr(0, id.find('.'));
}

std::string device_label(const Device& device) {
  constexpr std::size_t kShortUuid = 12;
  if (!device.index) return device.uuid.substr(0, kShortUuid);
  if (device.mig_index) return fmt::format("GPU {}:{}", *device.index, *device.mig_index);
  return fmt::format("GPU {}", *device.index);
}

std::string device_labels(const std::vector<const Device*>& devices) {
  if (devices.size() == 1) return device_label(*devices.front());
  const auto follows = [&](std::size_t at) {
    const Device& before = *devices[at - 1];
    const Device& device = *devices[at];
    return before.index && device.index == *before.index + 1 && !before.mig_index &&
           !device.mig_index;
  };
  const auto name = [&](std::size_t at) {
    return replace_all(device_label(*devices[at]), "GPU ", "");
  };
  Strings runs;
  for (std::size_t first = 0, last = 0; first < devices.size(); first = ++last) {
    while (last + 1 < devices.size() && follows(last + 1)) ++last;
    runs.push_back(first == last ? name(first) : name(first) + "-" + name(last));
  }
  return "GPUs " + join_as_prose(runs);
}

const Device* device_with_uuid(const Record& record, const std::string& uuid) {
  const auto found = std::ranges::find(record.devices, uuid, &Device::uuid);
  return found == record.devices.end() ? nullptr : &*found;
}

std::string link_label(const Record& record, const GpuLink& link) {
  const auto label = [&](const std::string& uuid) {
    const Device* device = device_with_uuid(record, uuid);
    return device != nullptr ? device_label(*device) : uuid;
  };
  return label(link.from) + " to " + label(link.to);
}

Verdict verdict_of(const Check& check, bool strict) {
  if (is_advisory(check)) return Verdict::pass;
  switch (check.status) {
    case Status::pass:
      return Verdict::pass;
    case Status::warn:
      return strict ? Verdict::fail : Verdict::pass;
    case Status::fail:
      return Verdict::fail;
    case Status::skip:
      if (check.skip_reason && !leaves_unproven(*check.skip_reason)) return Verdict::pass;
      break;
    case Status::error:
      break;
  }
  return Verdict::unproven;
}

Verdict verdict_of(const Device& device, bool strict) {
  const bool did_work = std::any_of(device.checks.begin(), device.checks.end(), [](auto& check) {
    return check.id != kContextCheck && !check.also &&
           (check.status == Status::pass || check.status == Status::warn);
  });
  Verdict verdict = did_work ? Verdict::pass : Verdict::unproven;
  for (const Check& check : device.checks) verdict = std::max(verdict, verdict_of(check, strict));
  return verdict;
}

bool leaves_unproven(SkipReason reason) {
  return reason >= SkipReason::no_image;
}

}  // namespace gpuproof
