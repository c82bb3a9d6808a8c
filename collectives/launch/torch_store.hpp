#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace collbench {

/// The key-value store that torchrun's agent keeps on MASTER_PORT.
struct TorchStore {
  std::string host;
  std::uint16_t port = 0;

  /// Throws EnvironmentError.
  void set(const std::string& key, const std::string& value) const;
  /// Empty while the key is not there or the store does not answer.
  std::optional<std::string> find(const std::string& key) const;
};

}  // namespace collbench
