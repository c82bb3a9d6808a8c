#include "collectives/inventory/limits.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <set>

#include "collectives/core/append.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "collectives/inventory/sysfs.hpp"

namespace collbench {

namespace {

/// NCCL's guide asks for this much shared memory. It asks for no memlock limit at all, but only
/// the usual defaults, of 64 KiB to 64 MiB, are used up by a few connections.
constexpr std::uint64_t kAdvisedBytes = kGiB;

std::optional<std::uint64_t> limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

std::optional<std::uint64_t> left_of(std::optional<std::uint64_t> limit, std::uint64_t used) {
  return limit ? std::optional(*limit - std::min(*limit, used)) : std::nullopt;
}

/// The limit counts all threads of a user, and does not apply to root.
std::optional<std::uint64_t> threads_left() {
  const auto limit = limit_of(RLIMIT_NPROC);
  if (!limit || getuid() == 0) return std::nullopt;
  std::uint64_t threads = 0;
  for (const std::filesystem::path& process : entries_of("/proc")) {
    struct stat tasks {};
    if (stat((process / "task").c_str(), &tasks) == 0 && tasks.st_uid == getuid()) {
      threads += tasks.st_nlink - 2;
    }
  }
  return left_of(limit, threads);
}

std::optional<std::uint64_t> files_left() {
  const std::size_t open = entries_of("/proc/self/fd").size();
  // Listing them takes one more.
  const bool is_full = open == 0 && std::filesystem::exists("/proc/self/fd");
  return is_full ? 0 : left_of(limit_of(RLIMIT_NOFILE), open);
}

std::optional<std::uint64_t> shared_memory_left() {
  struct statvfs space {};
  if (statvfs("/dev/shm", &space) != 0 || space.f_blocks == 0) return std::nullopt;
  return space.f_bavail * space.f_frsize;
}

/// The capability counts only in the host's own user namespace, which maps every user id.
bool has_ipc_lock(const std::filesystem::path& root) {
  const std::string mask = read_field(root / "proc/self/status", "CapEff").value_or("0");
  const std::string user_ids = read_small_file(root / "proc/self/uid_map").value_or("");
  return (std::strtoull(mask.c_str(), nullptr, 16) >> CAP_IPC_LOCK & 1U) != 0 &&
         user_ids.ends_with(" 4294967295");
}

std::optional<LowLimit> low_shared_memory(JobSize job, std::uint64_t least_bytes) {
  if (!job.uses_shared_memory && !job.connects_gpus) return std::nullopt;
  // NCCL says so when it finds no room, and may have taken nearly all that there is.
  const auto left = job.connects_gpus ? shared_memory_bytes() : shared_memory_left();
  const std::uint64_t wanted = job.connects_gpus ? kAdvisedBytes : least_bytes;
  if (!left || *left >= wanted) return std::nullopt;
  return LowLimit{.name = "the size of /dev/shm",
                  .is_in_bytes = true,
                  .left = *left,
                  .wanted = wanted,
                  .is_used_up = *left < least_bytes,
                  .is_advised = job.connects_gpus};
}

/// Never marked as used up, because NCCL's log says when it reaches this limit.
std::optional<LowLimit> low_memlock() {
  const auto bytes = low_memlock_bytes();
  const auto is_active = [](const Port& port) { return rdma_state(port) == "ACTIVE"; };
  if (!bytes || std::ranges::none_of(rdma_ports("/"), is_active)) return std::nullopt;
  return LowLimit{.name = "the memlock limit (ulimit -l)",
                  .is_in_bytes = true,
                  .left = *bytes,
                  .wanted = kAdvisedBytes,
                  .is_advised = true};
}

bool may_follow_from_a_limit(const Finding& finding) {
  constexpr std::array kKinds{FindingKind::hang, FindingKind::lost_rank, FindingKind::dead_link,
                              FindingKind::internal};
  return finding.severity == Severity::error && std::ranges::count(kKinds, finding.kind) > 0;
}

bool is_failure_to_run(const Finding& finding) {
  return may_follow_from_a_limit(finding) || reason_of(finding) == Reason::cannot_run ||
         reason_of(finding) == Reason::cannot_write;
}

/// Whether a library has said so. It may have closed its files again since.
bool ran_out_of_files(const Report& report) {
  const auto says_so = [](const std::optional<std::string>& error) {
    return error && error->find(std::strerror(EMFILE)) != std::string::npos;
  };
  return std::ranges::any_of(report.pairs, says_so, &PairMeasurement::detail) ||
         std::ranges::any_of(report.findings, says_so, [](const Finding& finding) {
           return evidence_as<std::string>(finding.evidence, "error");
         });
}

void keep_only_blamed_hosts(const Report& report, std::vector<std::string>& drain) {
  std::set<std::string> blamed;
  for (const Finding& finding : report.findings) {
    if (finding.severity == Severity::error) {
      blamed.insert(finding.hosts.begin(), finding.hosts.end());
    }
  }
  std::erase_if(drain, [&](const std::string& host) { return !blamed.contains(host); });
}

}  // namespace

std::vector<LowLimit> low_limits(JobSize job) {
  std::vector<LowLimit> low;
  const auto check = [&](const std::string& name, bool is_in_bytes,
                         std::optional<std::uint64_t> left, std::uint64_t wanted,
                         std::uint64_t least) {
    if (!left || *left >= wanted) return;
    low.emplace_back() = {name, is_in_bytes, *left, wanted, *left < least};
  };
  const auto ranks = static_cast<std::uint64_t>(job.world_size);
  const std::uint64_t ranks_of_a_host = std::min<std::uint64_t>(ranks, 8);

  // Rank 0 and each communicator have a socket for each peer, and mpirun has pipes to each rank.
  check("the limit on open files (ulimit -n)", false, files_left(), 48 + 4 * ranks, 16);

  // A library's own buffers grow with ours, and each thread reserves tens of MiB.
  const std::uint64_t peak_bytes = read_number("/proc/self/status", "VmPeak").value_or(0) * kKiB;
  check("the limit on virtual memory (ulimit -v)", true, left_of(limit_of(RLIMIT_AS), peak_bytes),
        std::max(kGiB, peak_bytes / 2), 128 * kMiB);

  const std::uint64_t threads = 16 + 8 * ranks_of_a_host;
  check("the limit on processes (ulimit -u)", false, threads_left(), threads, threads);
  check("the container's limit on processes (pids.max)", false,
        left_of(read_number("/sys/fs/cgroup/pids.max"),
                read_number("/sys/fs/cgroup/pids.current").value_or(0)),
        threads, threads);

  for (const auto& limit : {low_shared_memory(job, 4 * kMiB * ranks_of_a_host),
                            job.may_use_rdma ? low_memlock() : std::nullopt}) {
    if (limit) low.push_back(*limit);
  }
  return low;
}

std::optional<std::uint64_t> shared_memory_bytes() {
  struct statvfs space {};
  if (statvfs("/dev/shm", &space) != 0 || space.f_blocks == 0) return std::nullopt;
  return space.f_blocks * space.f_frsize;
}

std::optional<std::uint64_t> low_memlock_bytes(const std::filesystem::path& root) {
  const auto bytes = read_number(root / "proc/self/limits", "Max locked memory");
  return bytes && *bytes < kAdvisedBytes && !has_ipc_lock(root) ? bytes : std::nullopt;
}

void note_low_limits(Report& report, const std::vector<LowLimit>& limits, int rank) {
  for (const LowLimit& limit : limits) {
    // Many jobs get by with less than is advised, so that alone never explains a failure.
    const Reason reason =
        limit.is_advised && !limit.is_used_up ? Reason::limit_under_advice : Reason::low_limit;
    const auto known = std::ranges::find_if(report.findings, [&](const Finding& finding) {
      return reason_of(finding) == reason &&
             evidence_as<std::string>(finding.evidence, "limit") == limit.name;
    });
    const std::string unit = limit.is_in_bytes ? "_bytes" : "_count";
    Finding& note =
        known != report.findings.end()
            ? *known
            : report.findings.emplace_back(make_finding(reason, {{"limit", limit.name},
                                                                 {"left" + unit, limit.left},
                                                                 {"wanted" + unit, limit.wanted}}));
    if (limit.is_advised) note.severity = Severity::warning;
    auto ranks = evidence_as<EvidenceValue::Numbers>(note.evidence, "affected_ranks");
    append_once(ranks, rank);
    note.evidence["affected_ranks"] = ranks;
    if (limit.is_used_up) note.evidence["used_up"] = true;
  }
}

void blame_low_limits(Report& report, const std::vector<LowLimit>& own, int rank) {
  if (std::ranges::none_of(report.findings, is_failure_to_run)) return;
  note_low_limits(report, own, rank);
  // Where no part of the cluster is blamed, naming a limit that is only low can hide nothing.
  const bool needs_no_proof =
      std::ranges::none_of(report.findings, may_follow_from_a_limit) || ran_out_of_files(report);
  bool has_cause = std::ranges::count(report.findings, Reason::limit_reached, reason_of) > 0;
  for (Finding& finding : report.findings) {
    if (reason_of(finding) != Reason::low_limit) continue;
    const bool is_cause = needs_no_proof || finding.evidence.contains("used_up");
    finding.severity = is_cause ? Severity::error : Severity::warning;
    if (is_cause) finding.evidence["caused_failure"] = true;
    finding.message.clear();  // it may have been saved as a note
    has_cause |= is_cause;
  }
  if (!has_cause) return;

  for (Finding& finding : report.findings) {
    if (may_follow_from_a_limit(finding)) finding.severity = Severity::warning;
  }
  for (Result& result : report.results) {
    if (result.status == ResultStatus::hung) result.status = ResultStatus::failed;
  }
  if (report.diagnosis) keep_only_blamed_hosts(report, report.diagnosis->drain);
}

}  // namespace collbench
