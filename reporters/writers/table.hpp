#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace collbench {

// What the console, Markdown and HTML show alike. All text is raw: each format escapes it.

enum class Tone : std::uint8_t { plain, good, warning, bad };

struct Column {
  std::string title;
  bool numeric = true;
  std::size_t width = 0;  // for a format that prints a row before it has seen the next
};

struct Row {
  std::vector<std::string> cells;
  Tone tone = Tone::plain;
  std::vector<std::string> notes;  // shown under the row
};

struct Table {
  std::string title;
  std::vector<std::string> notes;  // shown under the title
  std::vector<Column> columns;
  std::vector<Row> rows;
};

bool shows_failure(const Table& table);

/// In Markdown and HTML, a long table is folded unless it shows a failure.
bool starts_folded(const Table& table);

/// Drops rows, those that show a failure last, and says so in a note.
void cut_to(Table& table, std::size_t most_rows);

}  // namespace collbench
