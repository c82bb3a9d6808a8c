#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>
#include <vector>

#include "collectives/core/files.hpp"
#include "reporters/readers/read.hpp"

namespace collbench {

inline std::string fixture(std::string_view name) {
  return read_file(fmt::format("{}/logs/{}", FIXTURES, name), kMiB);
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  EXPECT_THAT(text, testing::HasSubstr(std::string(from)));
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

inline std::string up_to(const std::string& text, std::string_view end) {
  EXPECT_THAT(text, testing::HasSubstr(std::string(end)));
  return text.substr(0, text.find(end));
}

inline std::string each_line(const std::string& text, std::string_view before,
                             std::string_view after = "") {
  return std::string(before) + replaced(text, "\n", fmt::format("{}\n{}", after, before));
}

inline Report only(std::string_view text, const LogFacts& facts = {}) {
  std::vector<Report> reports = parse_reports(text, facts);
  EXPECT_EQ(reports.size(), 1U);
  return reports.at(0);
}

inline std::vector<std::string> ids(const Report& report) {
  std::vector<std::string> all;
  all.reserve(report.results.size());
  for (const Result& result : report.results) all.push_back(result.case_id);
  return all;
}

}  // namespace collbench
