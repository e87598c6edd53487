#include <algorithm>
#include <array>

#include "platform/system.h"
#include "record/fix.h"
#include "report/formats/formats.h"

namespace gpuproof::report {
namespace {

/// Also makes the text safe to print, so all text passes through here.
std::string paint(Tone tone, std::string_view text, const Style& style) {
  constexpr std::array kCodes = {"0", "32", "33", "1;31", "2", "1"};
  if (!style.colour || tone == Tone::plain || text.empty()) return printable(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(tone)),
                     printable(text));
}

/// The columns that UTF-8 text takes, with each character counted as one.
std::size_t display_width(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

/// Breaks at spaces into lines that fit. The first begins at column `used`, the rest at `indent`.
std::string wrap(const Cell& cell, std::size_t used, std::size_t indent, const Style& style) {
  constexpr std::size_t kLeastRoom = 20;
  std::string lines;
  bool is_first = true;
  for (const std::string& word : split(printable(cell.text), ' ')) {
    const bool overflows =
        used + 1 + display_width(word) > std::max(style.columns, indent + kLeastRoom);
    if (!is_first && overflows && used > indent) {
      lines += '\n' + std::string(indent, ' ');
      used = indent;
    } else if (!is_first) {
      lines += ' ';
      ++used;
    }
    lines += paint(cell.tone, word, style);
    used += display_width(word);
    is_first = false;
  }
  return lines;
}

std::string paragraph(const Cell& lead, const Cell& text, std::size_t indent, const Style& style) {
  return paint(lead.tone, lead.text, style) + wrap(text, display_width(lead.text), indent, style) +
         '\n';
}

std::string notice_as_text(const Notice& notice, const Style& style) {
  std::string text = paragraph({notice.lead + notice.colon(), notice.tone}, {notice.text},
                               notice.lead.starts_with(' ') ? 4 : 2, style);
  for (const std::string& detail : notice.details) text += paragraph({"  - "}, {detail}, 4, style);
  Cell lead = {"  Fix: ", Tone::strong};
  for (const FixPart& part : parts_of_fix(notice.fix)) {
    text += paragraph(lead, {part.prose.empty() ? "Run:" : part.prose}, 7, style);
    lead = {std::string(7, ' ')};
    for (const std::string& command : part.commands)
      text += std::string(9, ' ') + paint(Tone::strong, command, style) + '\n';
  }
  return text;
}

using Widths = std::vector<std::size_t>;

Widths column_widths(const Table& rows) {
  Widths widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], display_width(row[i].text));
    }
  }
  return widths;
}

bool fits(const Widths& widths, std::size_t gap, const Style& style) {
  std::size_t total = 0;
  for (const std::size_t width : widths) total += width + gap;
  return total <= style.columns + gap;
}

/// The first column, and those from `first` to before `end`.
std::string columns_as_text(const Table& rows, Layout layout, std::size_t gap, std::size_t first,
                            std::size_t end, const Style& style) {
  const Widths widths = column_widths(rows);
  std::string text;
  for (const Row& row : rows) {
    std::size_t used = 0;
    for (std::size_t i = 0; i < std::min(end, row.size()); i = i == 0 ? first : i + 1) {
      const bool wraps = layout == Layout::prose && i + 1 == end;
      text += wraps ? wrap(row[i], used, used, style) : paint(row[i].tone, row[i].text, style);
      text.append(widths[i] - display_width(row[i].text) + gap, ' ');
      used += widths[i] + gap;
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string table_as_text(const Section& section, const Style& style) {
  const bool has_room =
      section.narrow_table.empty() || fits(column_widths(section.table), 1, style);
  Table rows = has_room ? section.table : section.narrow_table;
  for (Cell& cell : rows.front()) {
    if (cell.tone == Tone::plain) cell.tone = Tone::faint;
  }
  const Layout layout = section.layout;
  if (layout == Layout::prose) rows.erase(rows.begin());
  const Widths widths = column_widths(rows);
  if (layout == Layout::list || layout == Layout::prose || fits(widths, 2, style))
    return columns_as_text(rows, layout, 2, 1, widths.size(), style);

  Strings parts;
  for (std::size_t first = 1, end = 1; first < widths.size(); first = end) {
    std::size_t used = widths[0] + 1 + widths[end++];
    while (end < widths.size() && used + 1 + widths[end] <= style.columns)
      used += 1 + widths[end++];
    parts.push_back(columns_as_text(rows, layout, 1, first, end, style));
  }
  return join(parts, "\n");
}

std::string section_as_text(const Section& section, const Style& style) {
  std::string text = section.hides_title ? "" : paint(Tone::strong, section.title, style) + '\n';
  for (const Cell& line : section.lines) text += paragraph({"  "}, line, 4, style);
  if (section.table.size() > 1) text += table_as_text(section, style);
  for (const Notice& notice : section.notices) text += notice_as_text(notice, style);
  return text;
}

}  // namespace

Style Style::of(platform::Output output) {
  constexpr int kNarrowest = 40;
  constexpr int kWidest = 160;
  return {.colour = platform::is_terminal(output) &&
                    platform::environment_variable("NO_COLOR").value_or("").empty(),
          .columns =
              static_cast<std::size_t>(std::clamp(platform::columns(output), kNarrowest, kWidest))};
}

std::string to_text(const Document& document, const Style& style) {
  std::string text;
  if (!document.title.empty()) text += paint(Tone::strong, document.title, style) + '\n';
  if (document.simulated) text += paint(Tone::warning, kSimulatedWarning, style) + '\n';
  for (const Notice& fact : document.facts) text += notice_as_text(fact, style);
  for (const Section& section : document.sections) {
    if (section.has_words() && !section.is_detail)
      text += (text.empty() ? "" : "\n") + section_as_text(section, style);
  }
  if (document.verdict.text.empty()) return text;
  text += '\n';
  if (const std::string& path = document.saved_to; !path.empty())
    text +=
        paint(Tone::faint, (path.ends_with('/') ? "Records: " : "Record: ") + path, style) + '\n';
  return fmt::format("{}{}: {}\n", text,
                     paint(document.verdict.tone, document.verdict_text(), style),
                     printable(document.summary));
}

}  // namespace gpuproof::report
