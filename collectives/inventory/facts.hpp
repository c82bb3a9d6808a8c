#pragma once

#include <filesystem>

#include "collectives/inventory/counter_checks.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

// `root` is where /proc, /sys, /dev and /etc are found. What cannot be read is left out.

/// What `compare_hosts` compares, as this process sees it.
Properties collect_host_facts(const std::filesystem::path& root = "/");

/// What `check_counters` checks.
Counters read_counters(const std::filesystem::path& root = "/");

}  // namespace collbench
