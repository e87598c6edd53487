// What devices, inspect and list show. None of them has a verdict or writes a record.
#include <array>

#include "report/views/phrases.h"
#include "report/views/views.h"

namespace gpuproof::report {
namespace {

constexpr const char* kNotAvailable = "N/A";

std::string reading(std::optional<double> value, std::string_view unit = "") {
  return value ? fmt::format("{:.0f}{}", *value, unit) : kNotAvailable;
}

std::string mebibytes(const std::optional<std::uint64_t>& value) {
  return value ? fmt::format("{} MiB", *value >> 20) : kNotAvailable;
}

std::string text_or_na(const std::string& text) {
  return text.empty() ? kNotAvailable : text;
}

std::string pcie_link(std::optional<unsigned> generation, std::optional<unsigned> width) {
  return generation && width ? fmt::format("Gen{} x{}", *generation, *width) : kNotAvailable;
}

std::string running_time(std::optional<double> seconds) {
  if (!seconds) return kNotAvailable;
  const auto whole = static_cast<std::int64_t>(*seconds);
  const std::string clock =
      fmt::format("{}:{:02}:{:02}", whole / 3600 % 24, whole / 60 % 60, whole % 60);
  return whole < 86400 ? clock : fmt::format("{}d {}", whole / 86400, clock);
}

Table process_table(const std::vector<GpuProcess>& processes) {
  Table rows = {
      heading_of({"  PID", "User", "CPU", "Host memory", "Time", "GPU memory", "SM", "Command"})};
  for (const GpuProcess& process : processes) {
    rows.push_back({{fmt::format("  {}", process.pid)},
                    {process.user.value_or(kNotAvailable)},
                    {reading(process.cpu_percent, "%")},
                    {mebibytes(process.host_memory_bytes)},
                    {running_time(process.running_seconds)},
                    {mebibytes(process.gpu_memory_bytes)},
                    {reading(process.sm_percent, "%")},
                    {process.command_line.value_or(kNotAvailable)}});
  }
  return rows;
}

Section surveyed_gpu(const SurveyedGpu& gpu) {
  const Device& device = gpu.device;
  const std::string label = device.index ? device_label(device) : "GPU N/A";
  if (gpu.problem)
    return {.title = label, .notices = {{Tone::warning, label, *gpu.problem}}, .hides_title = true};
  const Readings now = device.readings_before.value_or(Readings{});
  const DeviceFacts facts = device.facts.value_or(DeviceFacts{});
  const std::string mig = !facts.mig_enabled ? kNotAvailable : *facts.mig_enabled ? "on" : "off";
  Section section{fmt::format("{}: {}, capability {}, CUDA index {}", label,
                              text_or_na(device.name), text_or_na(device.compute_capability),
                              reading(gpu.cuda_index))};
  for (const std::string& line :
       {fmt::format("{}, bus {}", device.uuid, text_or_na(device.pci_bus_id)),
        fmt::format("fan {}, temperature {}, power {} of {}, utilisation {}",
                    reading(facts.fan_percent, "%"), reading(now.temperature_c, " C"),
                    reading(now.power_w, " W"), reading(now.power_limit_w, " W"),
                    reading(now.utilization_percent, "%")),
        fmt::format("memory {} total, {} used, {} free", mebibytes(now.memory_total_bytes),
                    mebibytes(now.memory_used_bytes), mebibytes(facts.memory_free_bytes)),
        fmt::format("link {} of {}, driver model {}, compute mode {}, MIG {}",
                    pcie_link(now.pcie_generation, now.pcie_width),
                    pcie_link(now.pcie_max_generation, now.pcie_max_width),
                    facts.driver_model.value_or(kNotAvailable),
                    facts.compute_mode.value_or(kNotAvailable), mig)}) {
    section.lines.push_back({line});
  }
  if (facts.processes && !facts.processes->empty()) {
    section.table = process_table(*facts.processes);
  } else {
    section.lines.push_back({facts.processes ? "no processes" : "processes N/A", Tone::faint});
  }
  return section;
}

Section inspected_file(const doctor::InspectedFile& file, const doctor::Inspection& inspection) {
  constexpr std::array<std::pair<const char*, Tone>, 4> kRuns = {{{"runs natively", Tone::good},
                                                                  {"runs by JIT", Tone::good},
                                                                  {"runs in part", Tone::warning},
                                                                  {"does not run", Tone::bad}}};
  const Inventory& inventory = file.inventory;
  Strings cubins;
  Strings ptx;
  for (const auto& [image, count] : inventory.images)
    (image.second == ImageKind::ptx ? ptx : cubins)
        .push_back(fmt::format("{}({})", image.first.name(), count));
  Strings versions;
  for (const Version isa : inventory.ptx_versions) versions.push_back(isa.text());
  if (!versions.empty()) ptx.push_back("in ISA " + join_as_prose(versions));

  Section section{.title = inventory.path, .table = {Row(2)}, .layout = Layout::prose};
  const auto add = [&](const char* label, const Strings& names) {
    if (!names.empty()) section.table.push_back({{label}, {join(names, " ")}});
  };
  add("  cubins", cubins);
  add("  PTX", ptx);
  add("  needs", inventory.cuda_libraries);
  if (inventory.groups.empty()) {
    section.notices.push_back(
        {Tone::plain, "  ",
         cubins.empty() && ptx.empty()
             ? "no GPU code"
             : "not judged: its fatbin is empty, so its kernels are stored in another way"});
  }
  for (std::size_t i = 0; i < file.fits.size(); ++i) {
    const auto [words, tone] = kRuns.at(static_cast<std::size_t>(file.fits[i].runs));
    section.notices.push_back(
        {tone, fmt::format("  on {} it {}", Target{inspection.gpus[i]}.name(), words),
         file.fits[i].why});
  }
  return section;
}

Section remarks(const Strings& sentences) {
  Section section{.title = "Notes", .hides_title = true};
  for (const std::string& sentence : sentences)
    section.notices.push_back({Tone::plain, "", sentence});
  return section;
}

Section listed_steps(const char* title, const std::vector<Listing::Entry>& steps) {
  Section section{.title = title, .table = {Row(2)}, .layout = Layout::prose};
  for (const Listing::Entry& step : steps) {
    const bool names_its_metrics = step.metrics.empty() || step.metrics == Strings{step.id};
    section.table.push_back(
        {{"  " + step.id},
         {step.summary + (names_its_metrics ? "" : " (" + join(step.metrics, ", ") + ")") +
          (step.experimental ? " [--experimental]" : "")}});
  }
  return section;
}

}  // namespace

Document describe(const Survey& survey) {
  Document document{fmt::format("{}, driver {}, CUDA {}", survey.time,
                                survey.driver_version.value_or(kNotAvailable),
                                survey.driver_cuda_version.value_or(kNotAvailable)),
                    survey.simulated};
  for (const SurveyedGpu& gpu : survey.gpus) document.sections.push_back(surveyed_gpu(gpu));
  Strings notes = survey.notes;
  if (survey.gpus.empty()) notes.insert(notes.begin(), "No GPU was found.");
  document.sections.push_back(remarks(notes));
  return document;
}

Document describe(const doctor::Inspection& inspection) {
  Document document{.simulated = inspection.simulated};
  bool has_code = false;
  for (const doctor::InspectedFile& file : inspection.files) {
    document.sections.push_back(inspected_file(file, inspection));
    has_code |= !file.inventory.groups.empty();
  }
  Section unexamined{.title = "Not examined"};
  for (const Inventory& file : inspection.unexamined)
    unexamined.notices.push_back({Tone::warning, "  " + file.path, file.unexamined});
  if (!unexamined.notices.empty()) document.sections.push_back(unexamined);
  document.sections.push_back(findings_section(inspection.findings));
  if (inspection.files.empty() && inspection.errors.empty() && inspection.unexamined.empty()) {
    document.sections.push_back(remarks({"No file there holds GPU code or needs a CUDA library."}));
  } else if (has_code && inspection.gpus.empty()) {
    document.sections.push_back(
        remarks({"No GPU was found here. To ask about one, name it: --for sm_86."}));
  }
  return document;
}

Document describe(const Listing& listing) {
  Section images{"Kernel images"};
  for (const auto& [toolkit, kind, targets] : listing.images) {
    if (!targets.empty())
      images.lines.push_back({fmt::format("CUDA {} {}: {}", toolkit, kind, join(targets, " "))});
  }
  return {.sections = {listed_steps("Checks (verify)", listing.checks),
                       listed_steps("Benchmarks (bench)", listing.benchmarks),
                       listed_steps("Loads (stress)", listing.loads),
                       listed_steps("Between machines (network)", listing.network), images}};
}

}  // namespace gpuproof::report
