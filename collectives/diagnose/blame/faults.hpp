#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collectives/diagnose/blame/channels.hpp"

namespace collbench {

/// The gravest first: what one explains is not counted again for the next.
enum class Symptom : std::uint8_t { corrupt, dead, slow, laggard };

enum class Standing : std::uint8_t {
  confirmed,
  unconfirmed,  // it awaits its retests
  recovered,    // it passed them
};

/// A site, one of its ranks, or a link, with the bad channels that it explains.
struct Fault {
  Symptom symptom;
  Standing standing = Standing::unconfirmed;
  std::optional<SiteIndex> site;  // empty for a link
  std::optional<int> rank;        // when the site's other ranks are well
  /// For a site, one for each partner and direction. For a link, all of its bad ones.
  std::vector<const Channel*> channels;
  std::size_t partners_tested = 0;
  bool sending = false;
  bool receiving = false;
  bool everywhere = false;  // no pair is free of it, so it is neither a site's nor a link's
};

bool shows(const Channel& channel, Symptom symptom, double threshold);

/// The fewest causes that explain the channels, which have their expected figures.
std::vector<Fault> find_faults(std::size_t site_count, std::span<const Channel> channels,
                               double threshold);

}  // namespace collbench
