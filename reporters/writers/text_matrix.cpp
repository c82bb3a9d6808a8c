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
constexpr std::size_t kWidestRowOfCells = 84;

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

/// A text for each column, with a bar between switches if there is room.
std::string row_of(const PairMatrix& matrix, const auto& text_of_column) {
  const std::size_t width = cell_width(matrix);
  const bool has_bars = matrix.names.size() * width + matrix.groups.size() <= kWidestRowOfCells;
  std::string row;
  for (std::size_t column = 0; column < matrix.names.size(); ++column) {
    const bool starts_group = std::ranges::count(matrix.groups, column, &HostBlock::first) > 0;
    if (has_bars && starts_group && column > 0) row += '|';
    row += fmt::format("{:>{}}", text_of_column(column), width);
  }
  return row;
}

/// The columns' numbers, read downwards when they do not fit side by side.
std::vector<std::string> column_numbers(const PairMatrix& matrix) {
  if (has_figures(matrix)) {
    return {row_of(matrix, [](std::size_t column) { return fmt::format("{} ", column + 1); })};
  }
  const auto digits = [&](std::size_t place) {
    return row_of(matrix,
                  [&](std::size_t column) { return fmt::format("{:>2}", column + 1)[place]; });
  };
  return {digits(0), digits(1)};
}

}  // namespace

std::string text_matrix(const PairMatrix& matrix) {
  std::string text;
  const auto add_line = [&](const std::string& line) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  for (const std::string& numbers : column_numbers(matrix)) add_line("     " + numbers);
  for (std::size_t from = 0; from < matrix.names.size(); ++from) {
    const auto group = std::ranges::find(matrix.groups, from, &HostBlock::first);
    if (group != matrix.groups.end()) {
      add_line(fmt::format("     switch {}{}", one_line(group->name), group->suspect ? " <" : ""));
    }
    const std::string cells =
        row_of(matrix, [&](std::size_t to) { return cell_text(matrix, matrix.at(from, to)); });
    // Names come last, where a long one moves nothing.
    add_line(fmt::format("  {:>2} {}  {}{}", from + 1, cells, one_line(matrix.names[from]),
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
  if (std::ranges::count(matrix.suspect, true) > 0 ||
      std::ranges::any_of(matrix.groups, &HostBlock::suspect)) {
    key.emplace_back("'<' named in an error");
  }
  std::vector<std::string> notes{fmt::format("{}", fmt::join(matrix.notes, " "))};
  if (!key.empty()) notes.push_back(fmt::format("Key: {}.", fmt::join(key, "; ")));
  return notes;
}

}  // namespace collbench
