#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collectives/results/evidence.hpp"
#include "collectives/results/reason.hpp"

namespace collbench {

enum class SubjectType : std::uint8_t {
  rank,
  gpu,
  adapter,
  host,
  link,
  rail,
  network_switch,
  fabric,
  test_case,
  job
};

inline constexpr std::array<Named<SubjectType>, 10> kSubjectTypes{{
    {SubjectType::rank, "rank"},
    {SubjectType::gpu, "gpu"},
    {SubjectType::adapter, "adapter"},
    {SubjectType::host, "host"},
    {SubjectType::link, "link"},
    {SubjectType::rail, "rail"},
    {SubjectType::network_switch, "switch"},
    {SubjectType::fabric, "fabric"},
    {SubjectType::test_case, "case"},
    {SubjectType::job, "job"},
}};

/// The part of the cluster or the run that a finding is about.
struct Subject {
  SubjectType type = SubjectType::job;
  std::string name;  // empty for the job and the fabric

  bool operator==(const Subject&) const = default;
};

/// Where a wrong result first differs from the reference.
struct Mismatch {
  std::uint64_t wrong_elements = 0;  // on the rank below
  int rank = 0;
  std::uint64_t first_index = 0;
  std::string expected;
  std::string actual;
};

struct Finding {
  FindingKind kind = FindingKind::internal;
  Severity severity = Severity::error;
  std::vector<int> ranks;          // the suspects
  std::vector<std::string> hosts;  // the suspects; for a link, the sender and then the receiver
  // Finished text, as a saved report has it. Where these are empty, `message_of` and `advice_of`
  // word the finding from its data.
  std::string message;
  std::string advice;
  std::optional<std::string> case_id;
  std::optional<std::string> at;  // UTC time
  std::optional<Mismatch> mismatch;
  std::optional<Subject> subject;           // only where `subject_of` cannot derive it
  std::vector<std::string> affected_hosts;  // they suffer from the fault, and are never drained
  Evidence evidence;
};

/// A finding of the reason's kind and severity. The reason's name goes into the evidence.
Finding make_finding(Reason reason, Evidence evidence = {}, std::vector<int> ranks = {},
                     std::vector<std::string> hosts = {});

/// Empty for a finding that has only its message.
std::optional<Reason> reason_of(const Finding& finding);

/// The finding's own subject; or else its link, its suspects, its case, the fabric or the job.
Subject subject_of(const Finding& finding);

}  // namespace collbench
