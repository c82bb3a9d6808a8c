#pragma once

#include <span>
#include <vector>

#include "collectives/diagnose/blame/fabric.hpp"
#include "collectives/diagnose/blame/faults.hpp"

namespace collbench {

/// What one test shows. It points into the measurements, and into its own channels.
struct Assessment {
  Assessment(std::size_t site_count, TestChannels measured, double threshold)
      : test(std::move(measured.test)),
        channels(std::move(measured.channels)),
        fabric(survey_fabric(site_count, channels, threshold)),
        faults(find_faults(site_count, channels, fabric.threshold)) {}
  Assessment(Assessment&&) = default;

  std::string test;
  std::vector<Channel> channels;
  Fabric fabric;
  std::vector<Fault> faults;
};

}  // namespace collbench
