#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "collectives/control/hub_address.hpp"
#include "collectives/launch/launcher.hpp"

namespace collbench {

/// The value of --rendezvous.
struct RendezvousChoice {
  std::filesystem::path file;  // either this,
  std::string host;            // or these
  std::uint16_t port = 0;

  /// "HOST:PORT" or "file:PATH". Throws UsageError.
  static RendezvousChoice parse(std::string_view text);
};

/// Gives every rank the text of rank 0.
using ShareText = std::function<std::string(const std::string&)>;

/// `share_through_mpi` is empty when MPI does not span the ranks. Throws EnvironmentError when
/// there is no way to find rank 0.
Rendezvous choose_rendezvous(const Launch& launch, const std::optional<RendezvousChoice>& choice,
                             const ShareText& share_through_mpi);

}  // namespace collbench
