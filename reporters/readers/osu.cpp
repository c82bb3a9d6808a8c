#include "reporters/readers/osu.hpp"

#include <algorithm>

#include "collectives/core/text.hpp"
#include "reporters/readers/vocabulary.hpp"

namespace collbench::logs {
namespace {

bool is_heading(const Line& line) {
  const std::string_view first = line.words().front();
  return (first == "Size" || first == "Avg" || first.starts_with("Overall")) &&
         (line.has("(us)") || line.has("(MB/s)"));
}

/// OSU prints two decimals, so fewer at the very end of a file mean that it was cut there.
bool is_cut_short(const Line& line, std::string_view last_column) {
  const std::string_view last = line.words().back();
  const std::size_t point = last.find('.');
  return line.is_unfinished() && last_column.ends_with(')') &&
         (point == std::string_view::npos || last.size() - point < 3);
}

void read_field(std::string_view column, std::string_view word, Result& row) {
  const auto figure = number<double>(word);
  if (column == "size") {
    row.key.bytes = number<std::uint64_t>(word);
  } else if (column == "avglatency(us)" || column == "latency(us)" || column == "purecomm.(us)") {
    row.time_us.mean = figure;
  } else if (column == "minlatency(us)") {
    row.time_us.min = figure;
  } else if (column == "maxlatency(us)") {
    row.time_us.max = figure;
  } else if (column.ends_with("(mb/s)") && figure > 0.0) {
    row.time_us.mean = static_cast<double>(row.key.bytes.value_or(0)) / figure.value_or(1);
  } else if (column == "iterations") {
    row.calls_per_sample = number<std::uint64_t>(word);
  } else if (column == "validation") {
    row.status = word == "Pass" ? ResultStatus::passed : ResultStatus::wrong;
  }
}

}  // namespace

bool OsuReader::read(const Line& line) {
  if (line.words().front() == "OSU" && line.has(" Test")) {
    read_title(line);
    return true;
  }
  if (is_heading(line)) {
    read_heading(line);
    return true;
  }
  LoggedTest* test = log_.current(Tool::osu);
  if (test == nullptr) return false;
  if (line.has("Datatype: MPI_")) {
    const std::string_view type = line.words().back();
    dtype_ = dtype_named(type.substr(0, type.find('.')));
    columns_.clear();
    return true;
  }
  if (line.has("DATA VALIDATION ERROR")) test->says_wrong = true;
  return read_row(line, *test);
}

/// "OSU MPI-CUDA All-to-All Personalized Exchange Latency Test v7.4"
void OsuReader::read_title(const Line& line) {
  LoggedTest& test = log_.start(Tool::osu);
  dtype_.reset();
  columns_.clear();
  const Words title = line.after("OSU");
  const auto end = std::ranges::find(title, "Test");
  if (end == title.begin()) return;
  Words name(title.begin() + 1, end);
  if (name.size() > 1 && name.back() == "Latency") name = name.first(name.size() - 1);
  if (!name.empty()) test.collective = collective_named(joined(name, "_"));
  if (title.front().find("CCL") != std::string_view::npos) test.report.run.backend = "nccl";
  const std::string_view version = line.word_after("Test");
  if (version.starts_with('v')) test.report.run.tool_version = version.substr(1);
}

void OsuReader::read_heading(const Line& line) {
  if (log_.current(Tool::osu) == nullptr || !columns_.empty()) {
    log_.start(Tool::osu);
    dtype_.reset();
  }
  columns_.assign(1, "");
  for (const std::string_view word : line.words()) {
    std::string& name = columns_.back() += lowercase(word);
    const bool is_whole = name.ends_with(')') || name == "size" || name == "iterations" ||
                          name == "validation" || name == "messages/s";
    if (is_whole) columns_.emplace_back();
  }
  columns_.pop_back();
}

bool OsuReader::read_row(const Line& line, LoggedTest& test) const {
  const Words words = line.words();
  if (columns_.empty() || !number<double>(words.front())) return false;
  const auto is_field = [](std::string_view word) {
    return number<double>(word) || word == "Pass" || word == "Fail";
  };
  const auto fields =
      static_cast<std::size_t>(std::ranges::find_if_not(words, is_field) - words.begin());
  // Such as "2 total processes killed".
  if (fields == 1 && words.size() > 1 && !line.is_unfinished() &&
      !number<double>(words[1].substr(0, 1))) {
    return false;
  }

  Result row{.key = {.dtype = dtype_, .in_place = false}};
  for (std::size_t i = 0; i < std::min(fields, columns_.size()); ++i) {
    read_field(columns_[i], words[i], row);
  }
  const bool has_size = row.key.bytes || columns_.front() != "size";
  test.cut_in_a_row = fields < columns_.size() || is_cut_short(line, columns_.back());
  if (test.cut_in_a_row || !has_size || !(row.time_us.mean >= 0.0)) {
    ++test.broken_rows;
  } else {
    test.add(std::move(row));
  }
  return true;
}

}  // namespace collbench::logs
