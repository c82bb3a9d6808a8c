#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "reporters/writers/shown_findings.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

// The layout that the console and summary formats share. What it returns is safe on a terminal.

inline constexpr std::size_t kLineWidth = 80;

enum class Colour : std::uint8_t { off, on };

/// Breaks the text between words. Its first line is indented by `first`, the others by `rest`.
std::string wrapped(std::string_view raw, std::size_t first, std::size_t rest);
/// An indented label, with the text beside it from `column` on, or below it if the label is long.
std::string labelled(std::string_view label, std::string_view raw, std::size_t column);

/// A row of a table whose columns have their widths.
std::string row_text(const std::vector<Column>& columns, const Row& row, Colour colour);
/// An empty line, the title, the notes and the columns' titles.
std::string heading_text(const Table& table, Colour colour);
/// A column that has no width gets that of its widest cell.
std::string table_text(Table table, Colour colour);

std::string finding_text(const ShownFinding& finding, Colour colour,
                         const ShownFinding* above = nullptr);
/// Each after an empty line.
std::string findings_text(const ShownFindings& findings, Colour colour);

/// Colours the first word or words, up to a colon. The text must be safe already.
std::string with_coloured_verdict(std::string text, Tone tone, Colour colour);

}  // namespace collbench
