#include "reporters/readers/mpi_columns.hpp"

#include <algorithm>
#include <array>

#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

enum class Column : std::uint8_t {
  other,
  operation,
  group,
  size,
  transmitted_size,
  calls,
  validation,
  defects,
  min,
  max,
  mean,
  mbytes_s,
  messages_s,
};

constexpr auto kColumns = std::to_array<std::pair<std::string_view, Column>>({
    {"size", Column::size},
    {"bytes", Column::size},
    {"avglatency(us)", Column::mean},
    {"latency(us)", Column::mean},
    {"purecomm.(us)", Column::mean},
    {"t_avg[usec]", Column::mean},
    {"t[usec]", Column::mean},
    {"t_pure[usec]", Column::mean},
    {"minlatency(us)", Column::min},
    {"mincomm.(us)", Column::min},
    {"t_min[usec]", Column::min},
    {"maxlatency(us)", Column::max},
    {"maxcomm.(us)", Column::max},
    {"t_max[usec]", Column::max},
    {"bandwidth(mb/s)", Column::mbytes_s},
    {"bi-bandwidth(mb/s)", Column::mbytes_s},
    {"mb/s", Column::mbytes_s},
    {"mbytes/sec", Column::mbytes_s},
    {"messages/s", Column::messages_s},
    {"msg/sec", Column::messages_s},
    {"iterations", Column::calls},
    {"repetitions", Column::calls},
    {"validation", Column::validation},
    {"defects", Column::defects},
    {"transmitsize", Column::transmitted_size},
    {"operation", Column::operation},
    {"group", Column::group},
});

Column column_named(std::string_view name) {
  const auto* const found = std::ranges::find(kColumns, name, [](auto row) { return row.first; });
  return found == kColumns.end() ? Column::other : found->second;
}

bool gives_speed(std::string_view name) {
  const Column column = column_named(name);
  return column == Column::mean || column == Column::mbytes_s || column == Column::messages_s;
}

std::optional<ResultStatus> verdict(std::string_view word) {
  if (word == "Pass" || word == "passed") return ResultStatus::passed;
  if (word == "Fail" || word == "failed") return ResultStatus::wrong;
  return word == "skipped" ? std::optional(ResultStatus::unchecked) : std::nullopt;
}

struct Rates {
  double mbytes_s = 0;
  double messages_s = 0;

  /// The time for each message. A small bandwidth has few digits, and the message rate has more.
  std::optional<double> time_us(std::uint64_t bytes) const {
    constexpr double kPreciseMbytes = 100;
    if (messages_s > 0 && mbytes_s < kPreciseMbytes) return 1e6 / messages_s;
    if (mbytes_s > 0) return static_cast<double>(bytes) / mbytes_s;
    return bytes == 0 ? std::optional(0.0) : std::nullopt;
  }
};

void keep_figure(Column column, double figure, Result& row, Rates& rates) {
  const auto whole = static_cast<std::uint64_t>(std::min(figure, 1e18));
  if (column == Column::size) {
    row.key.bytes = whole;
  } else if (column == Column::transmitted_size) {
    row.key.bytes = whole;
    add_mode(row.key.mode, "derived_type");
  } else if (column == Column::group && row.key.layout.starts_with("block:")) {
    add_mode(row.key.mode, "group_" + std::to_string(whole));
  } else if (column == Column::calls) {
    row.calls_per_sample = whole;
  } else if (column == Column::defects) {
    row.status = figure == 0 ? ResultStatus::passed : ResultStatus::wrong;
  } else if (column == Column::mean) {
    row.time_us.mean = figure;
  } else if (column == Column::min) {
    row.time_us.min = figure;
  } else if (column == Column::max) {
    row.time_us.max = figure;
  } else if (column == Column::mbytes_s) {
    rates.mbytes_s = figure;
  } else if (column == Column::messages_s) {
    rates.messages_s = figure;
  }
}

/// Whether the word fits the column.
bool keep_field(Column column, std::string_view word, Result& row, Rates& rates) {
  if (column == Column::operation) {
    if (!word.starts_with("shmem_")) return false;
    add_mode(row.key.mode, word);
    return true;
  }
  if (column == Column::validation) {
    row.status = verdict(word).value_or(row.status);
    return verdict(word).has_value();
  }
  const double figure = number<double>(word).value_or(-1);
  const bool is_count = column == Column::size || column == Column::calls;
  if (figure < 0 || (is_count && !number<std::uint64_t>(word))) return false;
  keep_figure(column, figure, row, rates);
  return true;
}

bool starts_like_a_figure(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  return is_number(word.substr(0, 1)) || word == "nan" || word == "inf";
}

/// Times and bandwidths have two decimals, so fewer mean that the file was cut there.
bool is_cut_short(std::string_view word, std::string_view name) {
  const bool has_decimals = name.ends_with(')') || name.ends_with(']') || name.ends_with("/s");
  const std::size_t point = word.find('.');
  return has_decimals && (point == std::string_view::npos || word.size() - point < 3);
}

}  // namespace

MpiColumns::Fit MpiColumns::read(Words words, bool is_unfinished, Result& row) const {
  Rates rates;
  std::size_t fields = 0;
  while (fields < std::min(words.size(), names_.size()) &&
         keep_field(column_named(names_[fields]), words[fields], row, rates)) {
    ++fields;
  }
  const std::string_view next = fields < words.size() ? words[fields] : std::string_view();
  // Such as "2 total processes killed".
  const bool is_sentence = fields == 1 && !next.empty() && !starts_like_a_figure(next);
  if (fields == 0 || (is_sentence && !is_unfinished)) return Fit::no_row;
  if (std::ranges::none_of(names_, gives_speed) || number<double>(next)) return Fit::unknown;

  // osu_multi_lat prints the headings of the percentiles, but not their figures.
  const auto is_needed = [&](std::string_view name) {
    return is_unfinished || column_named(name) != Column::other;
  };
  if (std::ranges::any_of(std::span(names_).subspan(fields), is_needed) ||
      (is_unfinished && is_cut_short(words[fields - 1], names_.back()))) {
    return Fit::cut;
  }
  if (!row.time_us.mean) row.time_us.mean = rates.time_us(row.key.bytes.value_or(1));
  return row.time_us.mean ? Fit::whole : Fit::no_time;
}

}  // namespace collbench::logs
