#include "doctor/rules/answer_rules.h"

#include <algorithm>

#include "catalog/other_libraries.h"
#include "record/fix.h"
#include "record/queries.h"
#include "record/replay.h"

namespace gpuproof::doctor {
namespace {

bool is_library_check(const Check& check) {
  const std::string family = check_family(check.id);
  return family == "cublas" || family == "cudnn" || other_library(family) != nullptr;
}

std::string describe_wrong_answer(const Device& device, const Check& check) {
  std::string text =
      fmt::format("{}: {} {}", device_label(device), check.id,
                  check.wrong_results > 0u ? "gave " + counted(*check.wrong_results, "wrong result")
                                           : "did not give the expected result");
  if (!check.sms || check.sms->faulty.empty()) return text;
  const std::vector<int>& faulty = check.sms->faulty;
  if (faulty.size() > 1)
    return text +
           fmt::format(" on {} of the {} SMs that ran it", faulty.size(), check.sms->reached);
  return text +
         fmt::format(" on SM {} alone, of the {} that ran it", faulty[0], check.sms->reached);
}

/// The run again, on these GPUs and with the same inputs.
std::string command_to_repeat(const Record& record, const std::vector<const Device*>& devices) {
  const bool is_stress = record.command == "stress";
  Strings words = {"gpuproof",  is_stress || record.command == "bench" ? record.command : "verify",
                   "--devices", devices_argument(devices),
                   "--seed",    std::to_string(record.request.seed),
                   "--out",     "wrong-answers.json"};
  if (is_stress && record.request.duration_seconds)
    words.insert(words.end(),
                 {"--duration", fmt::format("{:.0f}s", *record.request.duration_seconds)});
  if (record.request.replay) words.insert(words.end(), {"--replay", *record.request.replay});
  if (!record.request.require.empty())
    words.insert(words.end(), {"--require", join(record.request.require, ",")});
  return shell_command(words, is_windows(record.host));
}

/// Of each GPU's first wrong answer that has one, unless the run was itself a replay.
Strings replay_commands(const Record& record, const std::vector<const Device*>& devices) {
  Strings commands;
  for (const Device* device : devices) {
    const auto first = std::ranges::find_if(
        device->checks, [](const Check& check) { return is_wrong_answer(check) && check.replay; });
    if (first != device->checks.end() && !record.request.replay)
      commands.push_back(first->replay->command);
  }
  return commands;
}

std::string what_to_do(const Record& record, const std::vector<const Device*>& devices,
                       bool only_in_libraries) {
  Fix fix(
      only_in_libraries
          ? "Only a library's results were wrong, so the library may be at fault. Repeat the run "
            "with another release of it (--env):"
          : "Take it out of service, and distrust what it has computed. Undo any overclock or "
            "undervolt, reboot, and repeat the run:");
  fix.run(command_to_repeat(record, devices));
  if (const Strings replays = replay_commands(record, devices); !replays.empty())
    fix.say("Or go straight to the input that went wrong:").run_all(replays);
  if (is_windows(record.host) || record.host.wsl) {
    return fix.say("If it fails again, send the vendor wrong-answers.json and this report:")
        .run("nvidia-smi -q -f nvidia-smi-report.txt");
  }
  return fix
      .say(
          "If it fails again, ask the vendor or cloud provider for another GPU. Send them "
          "wrong-answers.json, and the log with serial numbers that this writes:")
      .run("sudo nvidia-bug-report.sh");
}

}  // namespace

bool is_wrong_answer(const Check& check) {
  // What goes wrong between two GPUs is for the rules about links.
  return check.status == Status::fail && check.cause == FailureCause::wrong_answer &&
         !contains(Strings{"peer", "nccl", "network"}, check_family(check.id));
}

void add_wrong_answers(const Record& record, Findings& findings) {
  constexpr std::size_t kMostChecksOfAGpu = 3;
  Finding finding{.id = "wrong-answers", .severity = Severity::error, .verdict = Verdict::fail};
  std::vector<const Device*> devices;
  Strings uuids;
  bool only_in_libraries = true;
  for (const Device& device : record.devices) {
    const auto is_known_cause = [&](const Finding& it) {
      return it.id == "memory-failing" && it.severity == Severity::error &&
             contains(it.devices.value_or(Strings{}), device.uuid);
    };
    if (std::ranges::any_of(findings, is_known_cause)) continue;
    std::size_t count = 0;
    for (const Check& check : device.checks) {
      if (!is_wrong_answer(check)) continue;
      only_in_libraries &= is_library_check(check);
      if (++count <= kMostChecksOfAGpu)
        finding.evidence.push_back(describe_wrong_answer(device, check) +
                                   (check.replay ? "; " + describe_reruns(*check.replay) : ""));
    }
    if (count == 0) continue;
    if (count > kMostChecksOfAGpu) {
      finding.evidence.push_back(fmt::format("{}: so did {}", device_label(device),
                                             counted(count - kMostChecksOfAGpu, "other check")));
    }
    devices.push_back(&device);
    uuids.push_back(device.uuid);
  }
  if (devices.empty()) return;
  finding.summary = fmt::format("{} {} wrong answers", device_labels(devices),
                                devices.size() == 1 ? "gives" : "give");
  finding.fix = what_to_do(record, devices, only_in_libraries);
  finding.devices = uuids;
  findings.push_back(finding);
}

}  // namespace gpuproof::doctor
