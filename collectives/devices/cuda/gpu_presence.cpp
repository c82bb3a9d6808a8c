#include "collectives/devices/cuda/gpu_presence.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <string>
#include <vector>

#include "collectives/core/files.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

bool is_gpu_node(const fs::path& path) {
  constexpr std::string_view kPrefix = "nvidia";
  const std::string name = path.filename();
  return name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
         name.find_first_not_of("0123456789", kPrefix.size()) == std::string::npos;
}

/// A cgroup that keeps a job from a device answers EPERM; wrong file modes answer EACCES.
bool is_withheld(const fs::path& node) { return access(node.c_str(), R_OK) != 0 && errno == EPERM; }

bool in_container(const fs::path& root) {
  std::error_code error;
  const auto exists = [&](const char* marker) { return fs::exists(root / marker, error); };
  const auto is_set = [](const char* name) { return environment_variable(name).has_value(); };
  const auto markers = {".dockerenv", "run/.containerenv", ".singularity.d"};
  const auto variables = {"KUBERNETES_SERVICE_HOST", "ENROOT_PID", "container"};
  return std::ranges::any_of(markers, exists) || std::ranges::any_of(variables, is_set);
}

bool is_nvidia_controller(const fs::path& device) {
  std::error_code error;
  const bool kept_for_a_guest = fs::read_symlink(device / "driver", error).filename() == "vfio-pci";
  return read_small_file(device / "vendor") == "0x10de" &&
         read_small_file(device / "class").value_or("").starts_with("0x03") && !kept_for_a_guest;
}

/// Whether this value of CUDA_VISIBLE_DEVICES hides every GPU on purpose.
bool hides_all_gpus(std::string_view visible) {
  const std::string value = lowercase(trim(visible));
  // Slurm writes NoDevFiles for a job without GPUs.
  return value.empty() || value.starts_with('-') || value == "none" || value == "nodevfiles";
}

}  // namespace

GpuAllocation gpu_allocation(const fs::path& root) {
  std::vector<fs::path> nodes = entries_of(root / "dev");
  std::erase_if(nodes, [](const fs::path& path) { return !is_gpu_node(path); });
  const auto on_bus =
      std::ranges::count_if(entries_of(root / "sys/bus/pci/devices"), is_nvidia_controller);
  const auto withheld = std::ranges::count_if(nodes, is_withheld);
  GpuAllocation allocation{static_cast<int>(std::max(on_bus, std::ssize(nodes)))};
  const auto limit_to = [&](std::ptrdiff_t count) {
    allocation.given = std::min(static_cast<int>(count), allocation.given.value_or(INT_MAX));
  };
  // A container sees the whole machine's bus.
  if (withheld > 0 || (in_container(root) && std::ssize(nodes) < on_bus)) {
    limit_to(std::ssize(nodes) - withheld);
  }
  if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
    const auto is_name = [](std::string_view item) { return !item.empty(); };
    limit_to(hides_all_gpus(visible) ? 0 : std::ranges::count_if(split(visible, ','), is_name));
    // CUDA stops at the first name that it does not know. Only the driver knows the UUIDs.
    char* end = nullptr;
    const long first = std::strtol(visible, &end, 10);
    allocation.may_be_misnamed = end == visible || first >= std::max(allocation.installed, 1);
  }
  return allocation;
}

bool was_given_a_gpu(const fs::path& root) {
  const GpuAllocation allocation = gpu_allocation(root);
  return allocation.installed > 0 && allocation.given != 0;
}

}  // namespace collbench
