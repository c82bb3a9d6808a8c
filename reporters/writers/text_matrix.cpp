#include "reporters/writers/text_matrix.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "reporters/escape.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostWithFigures = 12;
constexpr std::size_t kMostWithSpaces = 32;

struct Mark {
  CellState state;
  const char* word;
  char letter;
  const char* meaning;
};

constexpr std::array<Mark, 3> kMarks{{{CellState::wrong, "WRONG", 'W', "wrong data"},
                                      {CellState::dead, "DEAD", 'X', "dead"},
                                      {CellState::test_died, "?", '?', "the test died"}}};

bool has_figures(const PairMatrix& matrix) { return matrix.names.size() <= kMostWithFigures; }

std::size_t cell_width(const PairMatrix& matrix) {
  return has_figures(matrix) ? 6 : matrix.names.size() <= kMostWithSpaces ? 2 : 1;
}

std::string cell_text(const PairMatrix& matrix, const PairCell& cell) {
  for (const Mark& mark : kMarks) {
    if (mark.state != cell.state) continue;
    return has_figures(matrix) ? mark.word : std::string(1, mark.letter);
  }
  if (cell.state == CellState::untested) return has_figures(matrix) ? "- " : " ";
  if (has_figures(matrix)) return matrix.figure(cell) + (matrix.is_slow(cell) ? "*" : " ");
  return matrix.is_slow(cell) ? std::to_string(static_cast<int>(cell.share * 10)) : ".";
}

/// The columns' numbers, read downwards when they do not fit side by side.
std::vector<std::string> column_numbers(const PairMatrix& matrix) {
  std::vector<std::string> lines(has_figures(matrix) ? 1 : 2);
  for (std::size_t number = 1; number <= matrix.names.size(); ++number) {
    if (has_figures(matrix)) {
      lines[0] += fmt::format("{:>5} ", number);
    } else {
      const std::string digits = fmt::format("{:>2}", number);
      lines[0] += fmt::format("{:>{}}", digits[0], cell_width(matrix));
      lines[1] += fmt::format("{:>{}}", digits[1], cell_width(matrix));
    }
  }
  return lines;
}

}  // namespace

std::string text_matrix(const PairMatrix& matrix) {
  std::string text;
  const auto add_line = [&](const std::string& line) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  for (const std::string& numbers : column_numbers(matrix)) add_line("     " + numbers);
  for (std::size_t from = 0; from < matrix.names.size(); ++from) {
    std::string line = fmt::format("  {:>2} ", from + 1);
    for (std::size_t to = 0; to < matrix.names.size(); ++to) {
      line += fmt::format("{:>{}}", cell_text(matrix, matrix.at(from, to)), cell_width(matrix));
    }
    // Names come last, where a long one moves nothing.
    add_line(fmt::format("{}  {}{}", line, one_line(matrix.names[from]),
                         matrix.suspect[from] ? " <" : ""));
  }
  return text;
}

std::vector<std::string> text_matrix_notes(const PairMatrix& matrix) {
  std::vector<std::string> key;
  const std::string margin = fmt::format("{:.3g}%", matrix.threshold * 100);
  const bool any_slow =
      std::ranges::any_of(matrix.cells, [&](const PairCell& cell) { return matrix.is_slow(cell); });
  if (!has_figures(matrix)) key.push_back(fmt::format("'.' within {} of the median", margin));
  if (any_slow) {
    key.push_back(has_figures(matrix) ? fmt::format("'*' more than {} under the median", margin)
                                      : "a digit: tenths of the median");
  }
  for (const Mark& mark : kMarks) {
    if (std::ranges::count(matrix.cells, mark.state, &PairCell::state) == 0) continue;
    key.push_back(fmt::format("'{}' {}", cell_text(matrix, {mark.state}), mark.meaning));
  }
  if (std::ranges::count(matrix.suspect, true) > 0) key.emplace_back("'<' named in an error");
  std::vector<std::string> notes{fmt::format("{}", fmt::join(matrix.notes, " "))};
  if (!key.empty()) notes.push_back(fmt::format("Key: {}.", fmt::join(key, "; ")));
  return notes;
}

}  // namespace collbench
