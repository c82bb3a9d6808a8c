#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "collectives/backends/backend.hpp"

namespace collbench {

struct BackendEntry {
  std::string_view name;
  std::string_view aliases;
  Capabilities capabilities;
  /// For one that was left out of this build, the `problem` says so.
  Availability (*probe)(const BackendOptions& options);
  std::unique_ptr<Device> (*open_device)(const BackendOptions& options) = nullptr;
  std::unique_ptr<Backend> (*open)(Device& device, const BackendOptions& options,
                                   Store& store) = nullptr;
};

std::span<const BackendEntry> all_backends();

/// What MPI offers besides its backend.
struct MpiServices {
  std::string library;   // "Open MPI v4.1.4"
  std::string launcher;  // the path of its mpiexec
  /// Starts MPI and gives every rank the text of rank 0.
  std::string (*share)(const BackendOptions& options, const std::string& text);
  /// Ends MPI, if `share` started it and its backend has not ended it.
  void (*finish)();

  bool is_open_mpi() const { return library.starts_with("Open MPI"); }
};

/// Empty in a build without MPI.
std::optional<MpiServices> mpi_services();

}  // namespace collbench
