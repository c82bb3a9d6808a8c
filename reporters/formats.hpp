#pragma once

#include <span>
#include <string>
#include <string_view>

#include "collectives/results/report.hpp"

namespace collbench {

struct Format {
  std::string_view name;
  std::string_view aliases;
  std::string_view extension;  // with its dot
  std::string (*render_all)(std::span<const Report> reports);
  std::string (*render_in_colour)(std::span<const Report> reports) = nullptr;  // for a terminal

  std::string render(const Report& report) const { return render_all({&report, 1}); }
};

std::span<const Format> all_formats();

// Both throw UsageError.
const Format& format_named(std::string_view name);
const Format& format_for_file(std::string_view path);

/// The format that draws the acceptance report. Those for machines hold the reports as they are.
const Format* for_acceptance(const Format* format);

}  // namespace collbench
