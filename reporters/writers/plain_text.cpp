#include "reporters/writers/plain_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "reporters/escape.hpp"

namespace collbench {
namespace {

constexpr std::size_t kGap = 2;
constexpr std::size_t kWidestColumn = 72;
constexpr std::size_t kNoteIndent = 12;

/// Colours the first `length` bytes. A heading is bold, with the plain tone.
std::string painted(std::string text, std::size_t length, Tone tone, bool is_bold, Colour colour) {
  constexpr std::array kCodes{"39", "32", "33", "31"};
  if (colour == Colour::off || (tone == Tone::plain && !is_bold)) return text;
  text.insert(std::min({length, text.find('\n'), text.size()}), "\033[0m");
  return fmt::format("\033[{}{}m{}", is_bold ? "1;" : "", kCodes.at(std::size_t(tone)), text);
}

/// A number stays with a short word after it, which is often its unit.
std::size_t end_of_word(std::string_view text, std::size_t start) {
  constexpr std::size_t kLongestUnit = 12;
  const std::size_t end = std::min(text.find(' ', start), text.size());
  const bool is_number =
      end > start && text[end - 1] != '.' && text.find_first_not_of("(0123456789.", start) == end;
  if (!is_number) return end;
  const std::size_t next_end = std::min(text.find(' ', end + 1), text.size());
  return next_end - end <= kLongestUnit ? next_end : end;
}

}  // namespace

std::string wrapped(std::string_view raw, std::size_t first, std::size_t rest) {
  const std::string text = one_line(raw);
  std::string lines(first, ' ');
  std::size_t column = first;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = end_of_word(text, start);
    const std::string_view word = std::string_view(text).substr(start, end - start);
    if (start > 0 && column + 1 + text_width(word) > kLineWidth) {
      lines.append(1, '\n').append(rest, ' ');
      column = rest;
    } else if (start > 0) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += text_width(word);
    start = end + 1;
  }
  return lines + '\n';
}

std::string labelled(std::string_view label, std::string_view raw, std::size_t column) {
  const std::string start = std::string(kGap, ' ') + one_line(label);
  const std::string text = wrapped(raw, column, column);
  const std::size_t width = text_width(start);
  return start + (width + kGap <= column ? text.substr(width) : "\n" + text);
}

std::string row_text(const std::vector<Column>& columns, const Row& row, Colour colour) {
  std::string text;
  std::size_t written = 0;
  std::size_t column_start = kGap;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string cell = one_line(row.cells[i]);
    const std::size_t width = text_width(cell);
    const std::size_t room = columns[i].width - std::min(columns[i].width, width);
    // A cell that is too wide takes the padding of the next, so that the rest stay in line.
    const std::size_t start =
        std::max(written + kGap, column_start + (columns[i].numeric ? room : 0));
    text.append(start - written, ' ').append(cell);
    written = start + width;
    column_start += columns[i].width + kGap;
  }
  text.erase(text.find_last_not_of(' ') + 1);
  text = painted(text + '\n', text.size(), row.tone, false, colour);
  for (const std::string& note : row.notes) text += wrapped(note, kNoteIndent, kNoteIndent + 2);
  return text;
}

std::string heading_text(const Table& table, Colour colour) {
  std::string text =
      "\n" + painted(wrapped(table.title, 0, 4), SIZE_MAX, Tone::plain, true, colour);
  for (const std::string& note : table.notes) text += wrapped(note, 2, 4);
  Row titles;
  for (const Column& column : table.columns) titles.cells.push_back(column.title);
  return table.columns.empty() ? text : text + row_text(table.columns, titles, colour);
}

std::string table_text(Table table, Colour colour) {
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    std::size_t& width = table.columns[i].width;
    if (width > 0) continue;
    width = table.columns[i].title.size();
    for (const Row& row : table.rows) width = std::max(width, text_width(one_line(row.cells[i])));
    width = std::min(width, kWidestColumn);
  }
  std::string text = heading_text(table, colour);
  for (const Row& row : table.rows) text += row_text(table.columns, row, colour);
  return text;
}

std::string finding_text(const ShownFinding& finding, Colour colour, const ShownFinding* above) {
  std::string text = painted(wrapped(finding.title + ": " + finding.message, 0, 2),
                             finding.title.size(), finding.tone(), true, colour);
  for (const std::string& line : finding.lines(above)) text += wrapped(line, 2, 4);
  return text;
}

std::string findings_text(const ShownFindings& findings, Colour colour) {
  std::string text;
  const ShownFinding* above = nullptr;
  for (const ShownFinding& finding : findings.shown) {
    text += "\n" + finding_text(finding, colour, std::exchange(above, &finding));
  }
  return findings.rest.empty() ? text : text + "\n" + wrapped(findings.rest, 0, 2);
}

std::string with_coloured_verdict(std::string text, Tone tone, Colour colour) {
  const std::size_t length = text.find(':');
  return painted(std::move(text), length, tone, true, colour);
}

}  // namespace collbench
