#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "collectives/results/report.hpp"

namespace collbench {

struct HostModel {
  int gpus = 8;
  int compute_capability = 90;
  int nvlinks = 18;
  int pcie_generation = 5;
  double adapter_gbits_s = 400;
};

inline constexpr HostModel kA100{8, 80, 12, 4, 200};
inline constexpr HostModel kH100{};
inline constexpr HostModel kB200{8, 100, 18, 5, 400};

/// Healthy hosts node1 to nodeN, with NVSwitch, a rank for each GPU, and an adapter beside each.
inline Report cluster_of(int hosts, const HostModel& model) {
  Report report;
  for (int number = 1; number <= hosts; ++number) {
    HostInfo& host = report.hosts.emplace_back(HostInfo{fmt::format("node{}", number)});
    for (int index = 0; index < model.gpus; ++index) {
      const auto place = [&](const char* part) {
        return PciDevice{
            .address = fmt::format("{}{}", part, index),
            .bridges = {fmt::format("root{}", index), fmt::format("port{}", index),
                        fmt::format("switch{}", index), fmt::format("to_{}{}", part, index)},
            .numa_node = index / 4,
            .width = 16,
            .generation = model.pcie_generation,
            .max_width = 16,
            .max_generation = model.pcie_generation};
      };
      const std::string adapter = fmt::format("mlx5_{}:1", index);
      host.hardware.gpus.push_back({.index = index,
                                    .name = "model",
                                    .compute_capability = model.compute_capability,
                                    .pci = place("gpu"),
                                    .nvlinks = {model.nvlinks, model.nvlinks, model.nvlinks > 0},
                                    .is_read = true});
      host.hardware.adapters.push_back(
          {adapter, true, true, "InfiniBand", model.adapter_gbits_s / 8, place("nic")});
      report.ranks.push_back({.rank = int(report.ranks.size()),
                              .host = host.name,
                              .local_rank = index,
                              .gpu = "model",
                              .pci_address = place("gpu").address,
                              .affinity = {{index / 4}, index / 4, {adapter}, index / 4}});
    }
  }
  return report;
}

/// Each rank joins the group that the function gives it.
inline Layout layout_by(const Report& report, const auto& group_of) {
  Layout layout{"layout"};
  for (const RankInfo& rank : report.ranks) {
    const auto group = std::size_t(group_of(rank));
    layout.groups.resize(std::max(layout.groups.size(), group + 1));
    layout.groups[group].push_back(rank.rank);
  }
  return layout;
}

}  // namespace collbench
