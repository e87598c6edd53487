#include <algorithm>
#include <array>

#include "record/json_codec.h"
#include "report/formats/formats.h"

namespace gpuproof {

#define F GPUPROOF_FIELD
GPUPROOF_FIELDS(analysis::GpuName, F(uuid), F(host), F(label))
GPUPROOF_FIELDS(analysis::MetricChange, F(id), F(unit), F(better), F(status), F(before), F(after),
                F(change), F(low), F(high), F(threshold), F(reason), F(suspect))
GPUPROOF_FIELDS(analysis::GpuChanges, visit_fields(self.gpu, visit), F(metrics))
// json_in_pieces adds its GPUs.
GPUPROOF_FIELDS(analysis::ModelChanges, F(name), F(command), F(shift))
GPUPROOF_FIELDS(analysis::StackChange, F(name), F(before), F(after), F(gpus))
GPUPROOF_FIELDS(analysis::CheckChange, F(id), F(before), F(after), F(regressed), F(detail), F(gpus))
GPUPROOF_FIELDS(analysis::HostFinding, visit_fields(self.finding, visit), F(hosts))
GPUPROOF_FIELDS(analysis::MissingMachine, F(host), F(uuids))
GPUPROOF_FIELDS(analysis::SideSummary, F(paths), F(records), F(machines), F(gpus), F(started_at),
                F(label), F(host))
GPUPROOF_FIELDS(analysis::HashChange, F(id), F(status), F(before), F(after), F(reason))
GPUPROOF_FIELDS(analysis::HashChanges, F(command), F(results), F(gpus))
GPUPROOF_FIELDS(analysis::Comparison, F(verdict), F(simulated), F(base), visit("new", self.next),
                F(counts), F(stack_changes), F(new_findings), F(check_changes), F(missing_machines),
                F(missing_gpus), F(new_gpus), F(left_out_gpus), F(unjudged_gpus), F(models),
                F(notes), F(unreadable), F(old_findings), F(absent_machines), F(output_hashes))

GPUPROOF_FIELDS(analysis::LineupMetric, F(id), F(unit), F(better), F(value), F(share_of_peak),
                F(ratio), F(method), F(other_method), F(speed))
GPUPROOF_FIELDS(analysis::LineupAnswer, F(topic), F(id), F(speed), F(differs), F(reason))
GPUPROOF_FIELDS(analysis::LineupColumn, F(label), F(model), F(gpus), F(verdict), F(failed_checks),
                F(stack), F(metrics), F(answers))
GPUPROOF_FIELDS(analysis::Lineup, F(simulated), F(columns), F(unreadable))

GPUPROOF_FIELDS(analysis::MachineState, F(host), F(label), F(verdict), F(started_at), F(uuids),
                F(records), F(gpus), F(commands), F(acceptance))
GPUPROOF_FIELDS(analysis::UnclearedRun, F(host), F(command), F(started_at), F(record))
GPUPROOF_FIELDS(analysis::OddMachine, F(host), F(kind), F(detail), F(fails))
GPUPROOF_FIELDS(analysis::GpuProblem, visit_fields(self.gpu, visit), F(command), F(checks),
                F(detail))
GPUPROOF_FIELDS(analysis::SlowMetric, F(id), F(command), F(unit), F(value), F(median), F(loss))
GPUPROOF_FIELDS(analysis::Outlier, visit_fields(self.gpu, visit), F(model), F(reason), F(metrics))
GPUPROOF_FIELDS(analysis::Spread, F(id), F(command), F(unit), F(better), F(gpus), F(median), F(low),
                F(high), F(minimum), F(maximum), F(share_of_peak), F(slow), F(reason), F(method))
GPUPROOF_FIELDS(analysis::ModelGroup, F(model), F(uuids), F(metrics))
GPUPROOF_FIELDS(analysis::VersionUse, F(version), F(hosts))
GPUPROOF_FIELDS(analysis::Drift, F(name), F(versions))
GPUPROOF_FIELDS(analysis::OddHash, F(id), F(command), F(hash), F(usual), F(agreeing), F(gpus))
GPUPROOF_FIELDS(analysis::OddOutputs, visit_fields(self.gpu, visit), F(model), F(hashes))
GPUPROOF_FIELDS(analysis::Fleet, F(verdict), F(simulated), F(failures), F(outliers),
                F(missing_hosts), F(findings), F(unproven), F(excused), F(drift), F(groups),
                F(machines), F(records_too_old), F(unreadable), F(uncleared), F(odd_machines),
                F(odd_outputs))

GPUPROOF_FIELDS(report::Listing::Entry, F(id), F(summary), F(metrics), F(experimental))
#undef F

}  // namespace gpuproof

namespace gpuproof::report {
namespace {

using codec::encode;

Json json_of_kind(const char* kind, codec::Slot result) {
  Json json = {{"kind", kind}};
  Json members = encode(result);
  for (auto& [key, value] : members.items()) json[key] = std::move(value);
  return json;
}

std::string json_document(const char* kind, codec::Slot result) {
  return codec::dump(json_of_kind(kind, result), 2) + '\n';
}

/// compare.py looks only at times, so a rate becomes the time of one unit of its work.
double nanoseconds_of(const Metric& metric, double value) {
  static const std::map<std::string, double> units = {{"us", 1e3}, {"ms", 1e6}, {"s", 1e9}};
  if (metric.better == Better::higher) return 1e9 / value;
  return units.contains(metric.unit) ? value * units.at(metric.unit) : value;
}

void add_repetitions(Json& benchmarks, const std::string& name, std::size_t family,
                     const Metric& metric) {
  const std::vector<double> rounds =
      metric.rounds.empty() ? std::vector{metric.value} : metric.rounds;
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    if (rounds[round] <= 0) continue;
    const double time = nanoseconds_of(metric, rounds[round]);
    Json& entry = benchmarks.emplace_back();
    entry["name"] = entry["run_name"] = name;
    entry["family_index"] = family;
    entry["per_family_instance_index"] = 0;
    entry["run_type"] = "iteration";
    entry["repetitions"] = rounds.size();
    entry["repetition_index"] = round;
    entry["threads"] = entry["iterations"] = 1;
    entry["real_time"] = entry["cpu_time"] = time;
    entry["time_unit"] = "ns";
    entry["value"] = rounds[round];
    entry["label"] = metric.unit;
  }
}

Json file_as_json(const doctor::InspectedFile& file, const doctor::Inspection& inspection) {
  constexpr std::array kRuns = {"natively", "by-jit", "in-part", "not-at-all"};
  const Inventory& inventory = file.inventory;
  Json images = Json::array();
  for (const auto& [image, count] : inventory.images) {
    images.push_back({{"arch", image.first.name()},
                      {"kind", image.second == ImageKind::ptx ? "ptx" : "cubin"},
                      {"count", count}});
  }
  Strings versions;
  for (const Version isa : inventory.ptx_versions) versions.push_back(isa.text());
  Json fits = Json::array();
  for (std::size_t i = 0; i < file.fits.size(); ++i) {
    fits.push_back({{"arch", Target{inspection.gpus[i]}.name()},
                    {"runs", kRuns.at(static_cast<std::size_t>(file.fits[i].runs))},
                    {"why", file.fits[i].why}});
  }
  return {{"path", inventory.path},
          {"format", inventory.format},
          {"images", images},
          {"ptx_versions", versions},
          {"cuda_libraries", inventory.cuda_libraries},
          {"fits", fits}};
}

// In what `devices` prints, a reading that is not known is null.
#define PUT(owner, member) json[#member] = encode(owner.member)

Json process_as_json(const GpuProcess& it) {
  Json json;
  PUT(it, pid), PUT(it, kind), PUT(it, user), PUT(it, cpu_percent), PUT(it, host_memory_bytes);
  PUT(it, running_seconds), PUT(it, gpu_memory_bytes), PUT(it, sm_percent);
  json["command"] = encode(it.command_line);
  return json;
}

Json gpu_as_json(const SurveyedGpu& gpu) {
  const Device& device = gpu.device;
  const Readings now = device.readings_before.value_or(Readings{});
  const DeviceFacts facts = device.facts.value_or(DeviceFacts{});
  Json json;
  PUT(device, index), PUT(gpu, cuda_index), PUT(device, uuid), PUT(device, name);
  PUT(device, compute_capability), PUT(device, pci_bus_id);
  for (Json& value : json) {
    if (value.is_string() && value.get<std::string>().empty()) value = nullptr;
  }
  PUT(gpu, problem), PUT(facts, fan_percent), PUT(now, temperature_c), PUT(now, power_w);
  PUT(now, power_limit_w), PUT(now, utilization_percent), PUT(now, memory_total_bytes);
  PUT(now, memory_used_bytes), PUT(facts, memory_free_bytes), PUT(now, pcie_generation);
  PUT(now, pcie_width), PUT(now, pcie_max_generation), PUT(now, pcie_max_width);
  PUT(facts, driver_model), PUT(facts, compute_mode), PUT(facts, mig_enabled),
      PUT(device, mig_index);
  json["processes"] = facts.processes ? Json::array() : Json();
  if (!facts.processes) return json;
  for (const GpuProcess& it : *facts.processes) json["processes"].push_back(process_as_json(it));
  return json;
}
#undef PUT

/// The JSON library escapes the C0 controls, and a terminal obeys DEL and the C1 controls too.
std::string for_a_terminal(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

Pieces json_in_pieces(const analysis::Comparison& comparison) {
  return [&comparison](const TextSink& sink) {
    // No other member is null, and a string has its quotes escaped.
    constexpr std::string_view kGap = "\"gpus\": null";
    Json frame = json_of_kind("comparison", comparison);
    for (Json& model : frame["models"]) model["gpus"] = nullptr;
    const std::string text = codec::dump(frame, 2) + '\n';
    std::string_view rest = text;
    for (const analysis::ModelChanges& model : comparison.models) {
      sink(rest.substr(0, rest.find(kGap)));
      rest.remove_prefix(rest.find(kGap) + kGap.size());
      sink("\"gpus\": [");
      for (const analysis::GpuChanges& gpu : model.gpus) {
        std::string piece = &gpu == model.gpus.data() ? "" : ",";
        for (const std::string& line : split(codec::dump(encode(gpu), 2), '\n'))
          piece.append("\n        ").append(line);
        sink(piece);
      }
      sink("\n      ]");
    }
    sink(rest);
  };
}

std::string to_json(const analysis::Comparison& comparison) {
  return joined(json_in_pieces(comparison));
}

std::string to_json(const analysis::Lineup& lineup) {
  return json_document("side-by-side", lineup);
}

std::string to_json(const analysis::Fleet& fleet) {
  return json_document("fleet", fleet);
}

std::string to_json(const Records& records) {
  const Record& first = records.front();
  std::map<std::string, int> runs;
  for (const Record& record : records) ++runs[record.command];
  Json benchmarks = Json::array();
  std::size_t families = 0;
  for (const Record& record : records) {
    for (std::size_t position = 0; position < record.devices.size(); ++position) {
      // By number within one machine, so that two machines can be compared too.
      const Device& device = record.devices[position];
      const std::string number =
          device.index ? replace_all(device_label(device), "GPU ", "") : std::to_string(position);
      const std::string gpu = runs[record.command] > 1 ? device.uuid : "gpu:" + number;
      for (const Metric& metric : device.metrics) {
        if (metric.better == Better::neither) continue;
        add_repetitions(benchmarks,
                        printable(fmt::format("{}/{}/{}", record.command, metric.id, gpu)),
                        families++, metric);
      }
    }
  }
  const std::map<std::string, std::string> context = {
      {"date", first.started_at},
      {"host_name", first.host.name},
      {"executable", "gpuproof"},
      {"library_build_type", "release"},
      {"driver_version", first.stack.driver_version.value_or("")},
      {"verdict", name_of(std::ranges::max_element(records, {}, &Record::verdict)->verdict)},
      {"simulated", analysis::is_simulated(records) ? "true" : "false"}};
  Json json;
  json["context"] = encode(context);
  json["benchmarks"] = std::move(benchmarks);
  return codec::dump(json, 2) + '\n';
}

std::string to_json(const doctor::Inspection& inspection) {
  Json files = Json::array();
  for (const doctor::InspectedFile& file : inspection.files)
    files.push_back(file_as_json(file, inspection));
  Json unexamined = Json::array();
  for (const Inventory& file : inspection.unexamined)
    unexamined.push_back({{"path", file.path}, {"why", file.unexamined}});
  return for_a_terminal({{"files", files},
                         {"findings", encode(inspection.findings)},
                         {"errors", inspection.errors},
                         {"not_examined", unexamined},
                         {"simulated", inspection.simulated}},
                        2);
}

std::string to_json(const Survey& survey, bool on_one_line) {
  Json devices = Json::array();
  for (const SurveyedGpu& gpu : survey.gpus) devices.push_back(gpu_as_json(gpu));
  return for_a_terminal({{"time", survey.time},
                         {"simulated", survey.simulated},
                         {"driver_version", encode(survey.driver_version)},
                         {"driver_cuda_version", encode(survey.driver_cuda_version)},
                         {"devices", devices},
                         {"notes", survey.notes}},
                        on_one_line ? -1 : 2);
}

std::string to_json(const Listing& listing) {
  Json images = Json::array();
  for (const Listing::Images& it : listing.images) {
    for (const std::string& arch : it.targets)
      images.push_back({{"arch", arch}, {"kind", it.kind}, {"toolkit", it.toolkit}});
  }
  return for_a_terminal({{"checks", encode(listing.checks)},
                         {"benchmarks", encode(listing.benchmarks)},
                         {"loads", encode(listing.loads)},
                         {"network", encode(listing.network)},
                         {"images", images}},
                        2);
}

}  // namespace gpuproof::report
