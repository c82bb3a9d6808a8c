#include "collectives/core/installation.hpp"

#include <fmt/format.h>

#include "collectives/core/files.hpp"
#include "collectives/core/version.hpp"

namespace collbench {

namespace fs = std::filesystem;

fs::path own_prefix() {
  std::error_code unreadable;
  return fs::read_symlink("/proc/self/exe", unreadable).parent_path().parent_path();
}

std::optional<fs::path> own_site_packages() {
  const std::string record = fmt::format("collbench-{}.dist-info", version());
  for (const char* libraries : {"lib", "lib64"}) {
    for (const fs::path& python : entries_of(own_prefix() / libraries)) {
      if (!python.filename().string().starts_with("python3")) continue;
      for (const char* packages : {"site-packages", "dist-packages"}) {
        std::error_code unreadable;
        if (fs::exists(python / packages / record, unreadable)) return python / packages;
      }
    }
  }
  return std::nullopt;
}

}  // namespace collbench
