#include "report/views/phrases.h"

#include <cmath>

#include "record/metric.h"
#include "record/names.h"
#include "record/queries.h"

namespace gpuproof::report {

Cell verdict_cell(Verdict verdict) {
  if (verdict == Verdict::pass) return {"PASS", Tone::good};
  return verdict == Verdict::fail ? Cell{"FAIL", Tone::bad} : Cell{"UNPROVEN", Tone::warning};
}

Cell status_cell(const Check* check) {
  if (check == nullptr) return {"-", Tone::faint};
  if (check->status == Status::pass) return {"ok", Tone::good};
  // Lower case is for what leaves the verdict alone.
  if (is_advisory(*check)) {
    return check->status == Status::skip
               ? Cell{"skip", Tone::faint}
               : Cell{name_of(check->status) + std::string(" (advisory)"), Tone::warning};
  }
  if (check->status == Status::warn) return {"WARN", Tone::warning};
  if (check->status == Status::fail) return {"FAIL", Tone::bad};
  if (check->status == Status::error) return {"ERROR", Tone::bad};
  const bool matters = check->skip_reason && leaves_unproven(*check->skip_reason);
  return matters ? Cell{"NOT RUN", Tone::warning} : Cell{"skip", Tone::faint};
}

Row heading_of(std::initializer_list<const char*> titles) {
  Row row;
  for (const char* title : titles) row.push_back({title});
  return row;
}

Row gpu_heading(const Record& record, const std::string& corner) {
  Row row = {{corner}};
  for (const Device& device : record.devices) row.push_back({device_label(device), Tone::strong});
  return row;
}

std::string name_some(const Strings& names, std::size_t most) {
  if (names.size() <= most) return join_as_prose(names);
  const Strings first(names.begin(), names.begin() + static_cast<std::ptrdiff_t>(most - 1));
  return fmt::format("{} and {} more", join(first, ", "), names.size() - first.size());
}

std::string full_name(const analysis::GpuName& gpu) {
  return gpu.host + " " + gpu.label;
}

std::string format_change(double ratio) {
  if (std::abs(ratio) < 0.0005) return "0.0%";
  if (ratio >= 99) return fmt::format("x{:.3g}", ratio + 1);
  return fmt::format("{:+.{}f}%", 100 * ratio, std::abs(ratio) < 0.0995 ? 1 : 0);
}

std::string with_unit(double value, const std::string& unit) {
  return format_value(value) + " " + unit;
}

std::string format_time(const std::string& timestamp) {
  if (!glob_matches("??????????T????????Z", timestamp)) return timestamp;
  return fmt::format("{} {} UTC", timestamp.substr(0, 10), timestamp.substr(11, 5));
}

std::string as_sentence(const Finding& finding) {
  // A file's name keeps its case.
  const bool starts_with_file = finding.summary.find_first_of("._") < finding.summary.find(' ');
  return fmt::format("{} ({}).", starts_with_file ? finding.summary : capitalised(finding.summary),
                     finding.id);
}

Notice finding_notice(const Finding& finding, const std::string& where) {
  const Tone tone = finding.severity == Severity::error     ? Tone::bad
                    : finding.severity == Severity::warning ? Tone::warning
                                                            : Tone::faint;
  return {tone, name_of(finding.severity) + " " + finding.id,
          finding.summary + (where.empty() ? "" : " (on " + where + ")"), finding.evidence,
          finding.fix};
}

Section findings_section(const std::vector<Finding>& findings) {
  Section section{.title = "Findings", .hides_title = true, .is_alert = true};
  for (const Finding& finding : findings) section.notices.push_back(finding_notice(finding, ""));
  return section;
}

Section unreadable_section(const Strings& messages) {
  Section section{.title = "Not read", .is_detail = true};  // a terminal has them on standard error
  for (const std::string& message : messages) section.notices.push_back({Tone::bad, "", message});
  return section;
}

void cut_short(std::vector<Notice>& notices, std::size_t most) {
  if (notices.size() <= most) return;
  const std::size_t rest = notices.size() - most;
  notices.resize(most);
  notices.push_back({Tone::faint, "", fmt::format("{} more; --json lists them all.", rest)});
}

}  // namespace gpuproof::report
