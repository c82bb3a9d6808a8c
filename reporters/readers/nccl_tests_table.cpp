#include "reporters/readers/nccl_tests_table.hpp"

#include <algorithm>
#include <iterator>
#include <vector>

#include "collectives/core/data_type.hpp"

namespace collbench::logs {
namespace {

constexpr std::size_t kFigures = 4;  // time, algbw, busbw and #wrong

bool is_figure(std::string_view word) {
  return word == "N/A" || number<double>(word) || word.ends_with("nan") || word == "inf";
}

bool is_type(std::string_view word) {
  constexpr std::array<std::string_view, 9> kStems{"float",  "int", "uint", "half", "double",
                                                   "bfloat", "f8e", "fp8",  "char"};
  return word.size() <= 16 &&
         std::ranges::any_of(kStems, [&](std::string_view stem) { return word.starts_with(stem); });
}

/// The words from the size on. Any prefix that the line still has lies before them.
Words row_words(const Line& line) {
  const Words words = line.words();
  for (std::size_t i = 0; i + 2 < words.size() && i < 8; ++i) {
    if (number<std::uint64_t>(words[i]) && number<std::uint64_t>(words[i + 1]) &&
        is_type(words[i + 2])) {
      return words.subspan(i);
    }
  }
  return {};
}

/// "time" from "time(us)", and "wrong" from the "\#wrong" of a table that was pasted as Markdown.
std::string_view column_name(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("\\#"), word.size()));
  return word.substr(0, word.find_first_of("(["));
}

/// Old releases sum inexact values, and allow an error that grows with the number of ranks.
bool exceeds_rounding(double error, const Result& row, std::size_t ranks) {
  constexpr std::size_t kAssumedRanks = 1024;
  const auto* type = find_named(kDataTypes, row.key.dtype.value_or(""));
  if (type != nullptr && !type->is_float()) return error > 0;
  const std::size_t bytes = type != nullptr ? type->bytes : 2;
  const double per_rank = bytes == 8 ? 1e-12 : bytes == 4 ? 1e-5 : 1e-2;
  // The table rounds it to one digit, so leave the close calls to the footer.
  return error > 1.5 * per_rank * static_cast<double>(ranks > 0 ? ranks : kAssumedRanks);
}

}  // namespace

bool TableReader::is_heading(const Line& line) {
  return line.word_after("size") == "count" && line.has("busbw");
}

bool TableReader::starts_row(const Line& line) { return !row_words(line).empty(); }

void TableReader::read_heading(const Line& line, bool only_in_place) {
  std::vector<std::string_view> names;
  std::ranges::transform(line.after("size"), std::back_inserter(names), column_name);
  const auto count = [&](std::string_view name) {
    return static_cast<std::size_t>(std::ranges::count(names, name));
  };
  has_root_ = count("root") > 0;
  halves_ = std::clamp<std::size_t>(count("busbw"), 1, 2);
  only_in_place_ = only_in_place;
  largest_error_ = count("error") > 0;

  const auto is_of_the_case = [](std::string_view name) {
    return name == "count" || name == "type" || name == "redop" || name == "root";
  };
  const Words figures(std::ranges::find_if_not(names, is_of_the_case), names.end());
  const auto place = [&](std::string_view name, std::size_t from = 0) {
    const auto found = std::ranges::find(figures.subspan(from), name);
    const auto index = static_cast<std::size_t>(found - figures.begin());
    return found == figures.end() ? std::nullopt : std::optional(index);
  };
  // The column "cputime" is left out: it is the time to enqueue a call.
  places_ = {place("time"), place("algbw"), place("busbw"),
             place(largest_error_ ? "error" : "wrong")};
  if (const auto second = places_.busbw ? place("busbw", *places_.busbw + 1) : std::nullopt) {
    places_.width = *second - *places_.busbw;
  }
}

void TableReader::add_host(std::string_view host) { hosts_.emplace(host); }

/// "-1" from "-1node7:41:41", where a debug line began in the middle of a row.
std::string_view TableReader::unglued(std::string_view word) const {
  constexpr std::size_t kWidestField = 12;
  const std::string_view front = word.substr(0, word.find_first_of(":["));
  if (front.size() == word.size()) return word;
  for (std::size_t i = 0; i < std::min(front.size(), kWidestField); ++i) {
    if (hosts_.contains(front.substr(i))) return front.substr(0, i);
  }
  if (front.starts_with("N/A")) return front.substr(0, 3);
  return front.substr(0, front.find_first_not_of("-0123456789"));
}

void TableReader::start_row(const Line& line, LoggedTest& test) {
  abandon_row(test);
  const Words words = row_words(line);
  if (!places_.time && !places_.algbw && !places_.busbw) {
    test.unknown_rows.add(words);
    return;
  }
  Words rest = words.subspan(3);
  const auto next = [&] { return rest.empty() ? std::string_view() : unglued(rest.front()); };
  std::string_view redop;
  if (!next().empty() && !is_figure(next())) {
    redop = next();
    rest = rest.subspan(1);
  }
  // A time is printed with no decimals only from 10,000 us up.
  int root = number<int>(next()).value_or(-2);
  if (root >= -1 && has_root_.value_or(root < 10000)) {
    rest = rest.subspan(1);
  } else {
    root = -1;
  }
  row_ =
      nccl_tests_case(number<std::uint64_t>(words[0]).value_or(0),
                      number<std::uint64_t>(words[1]).value_or(0), unglued(words[2]), redop, root);
  halves_read_ = 0;
  take_figures(rest, test);
}

bool TableReader::continue_row(const Line& line, LoggedTest& test) {
  if (!row_ || !number<double>(line.words().front())) return false;
  const std::size_t before = halves_read_;
  take_figures(line.words(), test);
  return halves_read_ > before;
}

void TableReader::abandon_row(LoggedTest& test) {
  if (row_) ++test.broken_rows;
  row_.reset();
}

bool TableReader::gives_largest_error(Words fields) const {
  return largest_error_ ||
         (places_.check && unglued(fields[*places_.check]).find("e-") != std::string_view::npos);
}

RowHalf TableReader::half_of(Words fields, const LoggedTest& test) const {
  const auto field = [&](std::optional<std::size_t> place) {
    return place ? unglued(fields[*place]) : "N/A";
  };
  RowHalf half{.in_place = halves_read_ > 0 || (halves_ == 1 && only_in_place_),
               .time_us = number<double>(field(places_.time)),
               .algbw = number<double>(field(places_.algbw)),
               .busbw = number<double>(field(places_.busbw))};
  if (const std::string_view check = field(places_.check); check != "N/A") {
    half.wrong = number<double>(check).value_or(1);
    if (gives_largest_error(fields)) {
      half.wrong = exceeds_rounding(*half.wrong, *row_, test.report.ranks.size()) ? 1 : 0;
    }
  }
  return half;
}

void TableReader::take_figures(Words words, LoggedTest& test) {
  const auto figures =
      static_cast<std::size_t>(std::ranges::find_if_not(words, is_figure) - words.begin());
  const std::size_t needed = places_.needed();
  const std::size_t width =
      places_.width.value_or(figures >= 4 * kFigures ? 2 * kFigures : kFigures);
  for (std::size_t at = 0; row_ && at + needed <= std::min(figures + 1, words.size());
       at += width) {
    const Words fields = words.subspan(at, needed);
    if (!is_figure(unglued(fields.back()))) return;
    Result result = with_figures(*row_, half_of(fields, test));
    if (gives_largest_error(fields)) result.wrong_elements.reset();
    test.add(std::move(result));
    if (++halves_read_ == halves_) row_.reset();
  }
}

}  // namespace collbench::logs
