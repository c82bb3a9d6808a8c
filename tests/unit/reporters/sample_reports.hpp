#pragma once

#include <cstdint>
#include <string>

#include "collectives/results/report.hpp"

namespace collbench::samples {

inline Result measured(std::uint64_t bytes, double time_us, std::string op = "sum") {
  const CaseKey key{.collective = "all_reduce",
                    .op = std::move(op),
                    .dtype = "float32",
                    .bytes = bytes,
                    .in_place = false};
  const double bandwidth = static_cast<double>(bytes) / time_us / 1e3;
  return {.case_id = case_id(key),
          .key = key,
          .count = bytes / 4,
          .group_size = 2,
          .support = "native",
          .status = ResultStatus::passed,
          .timing = "pipelined",
          .samples = 10,
          .time_us = {.median = time_us,
                      .ci_low = time_us * 0.99,
                      .ci_high = time_us * 1.02,
                      .mean = time_us,
                      .min = time_us * 0.5,
                      .max = time_us * 2},
          .algbw_gbytes_s = bandwidth,
          .busbw_gbytes_s = bandwidth};
}

inline Report healthy() {
  Report report{.run = {.command = "run",
                        .backend = "mpi",
                        .world_size = 2,
                        .started_at = "2026-01-31T09:00:00Z"},
                .ranks = {{.rank = 0, .host = "node1"}, {.rank = 1, .host = "node2"}},
                .results = {measured(8, 2), measured(1 << 20, 200)}};
  set_status(report);
  return report;
}

inline PairMeasurement full_pair(const std::string& text) {
  PairMeasurement pair{text, "node2", 0, 1, true, 0, 1, true, text, PairStatus::wrong, 64, 2, 3};
  pair.detail = text;
  pair.timed_out = true;
  pair.load = ProbeLoad::leaves;
  pair.samples_us = {7, 8.5};
  pair.at_s = pair.cpu_wait_us = pair.loaded_latency_us = 1.5;
  pair.messages = pair.retransmissions = pair.link_errors = 4;
  return pair;
}

/// Every field is set, and `text` is in each one that a user or a log can fill.
inline Report full(const std::string& text) {
  const CaseKey key{text, text, text, 64,   true, text, 1,    text,
                    text, text, 32,   text, text, 3,    true, true};
  const Properties properties{{text, text}};
  const PciDevice pci{text, {text}, 1, 8, 4, 16, 5, 9, {text}};
  const GpuState gpu{3,    text,   text, text, text, 90,   pci, {18, 17, true, {text}, 4, 1},
                     text, text,   true, true, true, text, 2,   text,
                     text, {text}, 0.5,  {79}};
  const Hardware hardware{{gpu}, {{text, true, true, text, 50, pci}}, true, true, text, 2.5};
  Report report{
      .run = {text, text, text, text, text, text, 2, text, 1.5, 3, text, properties, properties,
              properties, properties, properties},
      .ranks = {{1, text, 0, text, text, text, text, {{0, 1}, 1, {text}, 1}}},
      .hosts = {{text, properties, Transport{{text}, 2, 1, true, true, true, true, true},
                 hardware}},
      .layouts = {{text, {{0, 1}, {2}}, 12.5}},
      .results = {{.case_id = text,
                   .key = key,
                   .count = UINT64_MAX,
                   .group_size = 2,
                   .support = "emulated",
                   .emulation = text,
                   .status = ResultStatus::wrong,
                   .reason = text,
                   .timing = text,
                   .memory = text,
                   .samples = 10,
                   .calls_per_sample = 4,
                   .checked_calls = 2,
                   .wrong_elements = 1,
                   .tolerance_ulps = 2,
                   .time_us = {0.1 + 0.2, 0.25, 0.35, 1.0 / 3, 0.2, 0.4, 0.5, 0.6},
                   .retests_us = {0.5},
                   .rank_means_us = RankMeans{5, 6, 4, 8},
                   .first_call_us = 9,
                   .algbw_gbytes_s = 1e-9,
                   .busbw_gbytes_s = 2e-9,
                   .ceiling_gbytes_s = 4e-9,
                   .overlap = 0.5,
                   .groups = {{0, 2, 0.3, 1}, {1, 1, 0.2, 2}},
                   .phases = {{text, 0.1}},
                   .numerics = Numerics{1e-7, 2e-8, 0.25, 100, true, false}}},
      .findings = {{FindingKind::slow_link,
                    Severity::error,
                    {1},
                    {text, "node2"},
                    text,
                    text,
                    text,
                    text,
                    Mismatch{1, 1, 5, text, text},
                    Subject{SubjectType::link, text},
                    {text},
                    {{"place", text}, {"samples", 3}}}},
      .conclusions = {{{text, 1, 2, 3, 4, 5}}, {{text, {{text, 8, 2}}, {text, 8, 2}, text, 2, 8}}},
      .ceilings = {{text, text, text, {4, Bottleneck::nvlink, text}, 2, 64, true, 0.5}},
      .expectations = {{text, text, text, 2, 1, true, true}},
      .timeline = {{1, 2, 0.9, 0.5, 1}, {2, 2, 1.1, 1, 0}},
      .health = Health{HealthVerdict::fault, text},
      .pairs = {full_pair(text)},
      .diagnosis = Diagnosis{text, 0.2, 3, 1, 2, {text}, ProbePath::network, Bisection{1, 2, 3, 4}},
      .topology = Topology{text, {{text, {"spine"}, 2}}, {{text, 0, text, text, text}}, {text}},
      .postmortem = Postmortem{1,
                               2,
                               3,
                               {4},
                               {5},
                               {{text, text, {0}}},
                               {{text, text, {1}, {0}}},
                               {{text, text, 2, 3, 4, 5, 6, 7}},
                               9,
                               8,
                               7,
                               {text}},
      .comparison =
          Comparison{0.2,
                     {text},
                     {text},
                     {text},
                     {{text, CaseVerdict::regressed, 1, 2, 1, 0.3, 5, 1}},
                     {{text, text, text}}},
      .history = History{text, {{text, text, text}}},
      .side_by_side = SideBySide{text,
                                 {text},
                                 {{text, text, 8, {{text, 2, 3}}, text, 0.5, 0.1, true}},
                                 {{text, text, text, 8, 32, 16}}},
      .tuning = Tuning{0.05,
                       {{text,
                         text,
                         text,
                         8,
                         2,
                         {{text, properties, CandidateStatus::dropped, text, 2, {2}}},
                         text,
                         4,
                         2,
                         2,
                         0.1}},
                       {{text, 2, 8, 32, text, properties, 1.5, 2, {64}}},
                       text,
                       text,
                       text}};
  report.workload =
      WorkloadSummary{text,
                      1,
                      2,
                      text,
                      3,
                      WorkloadTimes::measured,
                      9,
                      8,
                      7,
                      6,
                      {text},
                      {{text, 1, 2, 3, 4, 5, 0.5, 6, SlowestGroup{1, {0}, {text}, 2, 1}}},
                      {{text, text, 2, text, 8, 3, 4, 0.5, 5, 6, 7, 0.25, 8, text}},
                      {{text, text, 2, 1, 3}}};
  set_status(report);
  return report;
}

}  // namespace collbench::samples
