// The parts of the document of a run. With `in_full`, they hold what a live run leaves out.
#pragma once

#include "report/views/phrases.h"

namespace gpuproof::report {

/// One metric on every GPU.
struct MetricRow {
  std::string id{};
  std::string unit{};
  std::vector<const Metric*> metrics{};  ///< null where a GPU lacks it
};

/// A library that is neither installed nor required. All such checks share one line of the notes.
inline bool is_absent_and_optional(const Check& check) {
  return check.advisory == true && check.skip_reason == SkipReason::library_absent;
}

std::vector<MetricRow> metric_rows(const Record& record);
/// The value in the tone of its rating, marked if the GPU was shared. A dash for null.
Cell metric_cell(const Metric* metric, double factor = 1);
void add_shared_footnote(const Metric& metric, Section& section);

/// The checks, and perhaps the metrics, with a column for each GPU.
Section results_section(const Record& record, bool with_metrics);
Section bench_section(const Record& record);
Section timeline_section(const Record& record);
/// Each metric against its healthy range: two plots, and with `in_full` the references.
void add_reference_sections(const Record& record, bool in_full, std::vector<Section>& sections);
/// "5.79-6.12", in the record's unit times `factor`.
std::string format_range(const ReferenceRange& range, double factor = 1);
Section chain_section(const Record& record);

void add_curve_sections(const Record& record, std::vector<Section>& sections);
void add_link_sections(const Record& record, bool in_full, std::vector<Section>& sections);
void add_doctor_sections(const Record& record, bool in_full, std::vector<Section>& sections);

double share_tested(const MemoryCoverage& memory);
/// "PyTorch 2.5.1, for CUDA 12.4 and cuDNN 9.1, with code for sm_50 ...".
std::string describe_framework(const Framework& framework);

}  // namespace gpuproof::report
