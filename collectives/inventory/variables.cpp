#include "collectives/inventory/variables.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "collectives/core/files.hpp"
#include "collectives/core/secrets.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

namespace fs = std::filesystem;

constexpr std::array kAllowedPrefixes{
    "NCCL_",      "TORCH_NCCL_", "OFI_NCCL_", "GLOO_",        "UCX_",
    "UCC_",       "FI_",         "HCOLL_",    "SHARP_",       "OMPI_MCA_",
    "MPIR_CVAR_", "MPICH_",      "I_MPI_",    "CUDA_DEVICE_", "CUDA_VISIBLE_DEVICES"};

// Launchers pass their own state in these. It changes with every job, and holds the job's keys.
constexpr std::array kLauncherPrefixes{
    "OMPI_MCA_orte_",         "OMPI_MCA_ess",
    "OMPI_MCA_pmix",          "OMPI_MCA_plm",
    "OMPI_MCA_initial_wdir",  "OMPI_MCA_num_procs",
    "OMPI_MCA_shmem_RUNTIME", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME"};

// Not NCCL_HOSTID, NCCL_SOCKET_IFNAME or NCCL_IB_HCA, whose values may differ.
constexpr std::array kMustAgree{"NCCL_ALGO",
                                "NCCL_PROTO",
                                "NCCL_BUFFSIZE",
                                "NCCL_LL128_BUFFSIZE",
                                "NCCL_NTHREADS",
                                "NCCL_MIN_NCHANNELS",
                                "NCCL_MAX_NCHANNELS",
                                "NCCL_MIN_CTAS",
                                "NCCL_MAX_CTAS",
                                "NCCL_P2P_NET_CHUNKSIZE",
                                "NCCL_NET",
                                "NCCL_NET_PLUGIN",
                                "NCCL_TUNER_PLUGIN",
                                "NCCL_IB_DISABLE",
                                "NCCL_P2P_DISABLE",
                                "NCCL_SHM_DISABLE",
                                "NCCL_NVLS_ENABLE",
                                "NCCL_CUMEM_ENABLE",
                                "NCCL_RUNTIME_CONNECT",
                                "NCCL_SOCKET_NTHREADS",
                                "NCCL_NSOCKS_PERTHREAD",
                                "NCCL_IB_QPS_PER_CONNECTION",
                                "UCX_TLS",
                                "FI_PROVIDER",
                                "OMPI_MCA_pml",
                                "OMPI_MCA_btl",
                                "OMPI_MCA_coll"};

// The libraries that steer the data path. MPI's launchers forward MPI's own variables, and add some
// that differ between their own host and the others.
constexpr std::array kComparedPrefixes{"NCCL_", "OFI_NCCL_", "GLOO_",  "UCX_",        "UCC_",
                                       "FI_",   "HCOLL_",    "SHARP_", "CUDA_DEVICE_"};

/// Such as NCCL_DEBUG, UCX_LOG_LEVEL, or the NCCL_HOME that a `module load` sets.
bool changes_no_transfer(std::string_view name) {
  constexpr std::array kLogWords{"_DEBUG", "_LOG_", "_DUMP_"};
  constexpr std::array kInstallEndings{"_HOME", "_ROOT", "_DIR", "_VERSION"};
  return std::ranges::any_of(kLogWords, [&](auto word) { return name.find(word) != name.npos; }) ||
         std::ranges::any_of(kInstallEndings, [&](auto ending) { return name.ends_with(ending); });
}

bool is_compared(std::string_view name) {
  const auto starts_name = [&](const char* prefix) { return name.starts_with(prefix); };
  return must_have_one_value(name) ||
         (std::ranges::any_of(kComparedPrefixes, starts_name) && !changes_no_transfer(name));
}

/// Takes "NAME=value" if it is allowed and the name is new.
void admit(Properties& variables, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  if (equals == assignment.npos) return;
  const std::string_view name = trim(assignment.substr(0, equals));
  const std::string_view value = trim(assignment.substr(equals + 1));
  const auto starts_name = [&](const char* prefix) { return name.starts_with(prefix); };
  if (std::ranges::any_of(kAllowedPrefixes, starts_name) &&
      std::ranges::none_of(kLauncherPrefixes, starts_name) && !looks_secret(name, value)) {
    variables.emplace(valid_utf8(name), valid_utf8(value));
  }
}

/// In NCCL's order: an earlier setting is never overwritten.
std::array<fs::path, 2> nccl_files() {
  const fs::path home = environment_variable("HOME").value_or("/");
  return {environment_variable("NCCL_CONF_FILE").value_or(home / ".nccl.conf"), "/etc/nccl.conf"};
}

}  // namespace

Properties collective_variables(const fs::path& root) {
  Properties variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) admit(variables, *entry);
  for (const fs::path& file : nccl_files()) {
    const fs::path path = file.is_absolute() ? root / file.relative_path() : file;
    const std::string text = decode_text(read_small_file(path).value_or(""));
    for (const std::string_view line : split(text, '\n')) admit(variables, line);
  }
  return variables;
}

Properties variables_to_compare(const fs::path& root) {
  Properties variables = collective_variables(root);
  std::erase_if(variables, [](const auto& variable) { return !is_compared(variable.first); });
  return variables;
}

bool must_have_one_value(std::string_view variable) {
  return std::ranges::find(kMustAgree, variable) != kMustAgree.end();
}

}  // namespace collbench
