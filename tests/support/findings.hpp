#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>

#include "collectives/results/finding_wording.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

inline void PrintTo(const Finding& finding, std::ostream* out) { *out << message_of(finding); }

inline auto has_reason(Reason reason) { return testing::ResultOf(reason_of, reason); }

inline auto has_evidence(const std::string& name, const EvidenceValue& value) {
  return testing::Field(&Finding::evidence, testing::Contains(testing::Pair(name, value)));
}

inline double figure(const Finding& finding, std::string_view name) {
  return evidence_as<double>(finding.evidence, name);
}

/// The findings' messages, one a line.
inline std::string messages(const Report& report) {
  std::string text;
  for (const Finding& finding : report.findings) text += message_of(finding) + "\n";
  return text;
}

}  // namespace collbench
