#include "collectives/backends/nccl/nccl_api.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <cstdio>
#include <filesystem>
#include <vector>

#include "collectives/core/files.hpp"
#include "collectives/core/installation.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/version.hpp"

namespace collbench::nccl {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFileName = "libnccl.so.2";

/// Where NCCL's packages put it, for when the loader does not know: as glob patterns.
std::vector<std::string> usual_folders() {
  std::vector<std::string> folders;
  for (const char* name : {"NCCL_HOME", "NCCL_ROOT", "CUDA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX"}) {
    const auto root = environment_variable(name);
    if (!root) continue;
    folders.push_back(*root + "/lib*");
    folders.push_back(*root + "/lib/python3*/site-packages/nvidia/nccl/lib");
  }
  folders.insert(folders.end(), {"/usr/local/cuda/lib*", "/usr/local/nccl*/lib", "/opt/nccl/lib",
                                 "/opt/nccl/build/lib"});
  return folders;
}

std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> files(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return files;
}

SharedLibrary open_named(const fs::path& given) {
  std::error_code error;
  // The loader would search for a bare name rather than take it from the working folder.
  fs::path path = fs::exists(given, error) ? fs::absolute(given) : given;
  if (fs::is_directory(path, error)) path /= kFileName;
  std::string problem;
  if (auto library = SharedLibrary::open(path, problem)) return *library;
  throw EnvironmentError(
      "the NCCL library cannot be loaded ({}). Give --nccl-library the path of {} or its folder.",
      problem, kFileName);
}

SharedLibrary open_usual() {
  std::string problem;
  // The loader would put an RPATH first, and conda's compiler leaves one to its own NCCL.
  const std::string library_path = environment_variable("LD_LIBRARY_PATH").value_or("");
  for (const fs::path folder : split(library_path, ':')) {
    if (folder.empty()) continue;
    if (auto library = SharedLibrary::open(folder / kFileName, problem)) return *library;
  }
  // A job in the same Python environment loads this one, not the system's.
  if (const auto packages = own_site_packages()) {
    const fs::path file = *packages / "nvidia/nccl/lib" / kFileName;
    std::error_code unreadable;
    if (fs::exists(file, unreadable)) return open_named(file);
  }
  if (auto library = SharedLibrary::open(kFileName, problem)) return *library;
  for (const std::string& folder : usual_folders()) {
    for (const std::string& file : files_matching(folder + "/" + kFileName)) {
      if (auto library = SharedLibrary::open(file, problem)) return *library;
    }
  }
  throw EnvironmentError(
      "no NCCL library was found ({}). Install NCCL, or name one with --nccl-library PATH.",
      problem);
}

}  // namespace

NcclApi NcclApi::load(const std::string& path) {
  // Before 2.22, NCCL prints its version there, whatever NCCL_DEBUG_FILE says.
  std::fflush(stdout);
  stdout = stderr;

  const SharedLibrary library = path.empty() ? open_usual() : open_named(path);
  auto* get_version = library.find<decltype(ncclGetVersion)>("ncclGetVersion");
  int version = 0;
  if (get_version == nullptr || get_version(&version) != ncclSuccess) {
    throw EnvironmentError("{} is not an NCCL library. Give --nccl-library the path of {}.",
                           library.path(), kFileName);
  }
  if (version < NCCL_VERSION(2, 18, 0)) {
    throw EnvironmentError(
        "NCCL {} ({}) is too old: 2.18 or later is needed. Name a newer one with --nccl-library "
        "PATH.",
        nccl_version_name(version), library.path());
  }
  return {library, version};
}

std::string NcclApi::describe(ncclResult_t result) const {
  const std::string_view summary = error_string(result);
  // The summary may end in advice about NCCL_DEBUG, in brackets.
  std::string text(trim(summary.substr(0, summary.find('('))));
  // NCCL keeps one warning for the whole process, which may be older than this error.
  const std::string warning(trim(last_error(nullptr)));
  if (warning.empty()) return text;
  return fmt::format("{} (its last warning: {})", text, valid_utf8(warning));
}

void NcclApi::raise(ncclResult_t result, std::string_view doing) const {
  const std::string what = fmt::format("NCCL failed to {}: {}.", doing, describe(result));
  switch (result) {
    case ncclUnhandledCudaError:
      throw EnvironmentError(
          "{} Check that the GPU has free memory and that {} was built for this driver's CUDA "
          "version; NCCL_DEBUG=INFO shows more.",
          what, library.path());
    case ncclInvalidArgument:
    case ncclInvalidUsage:
      throw EnvironmentError("{} Check the NCCL_ variables; NCCL_DEBUG=INFO shows more.", what);
    default:
      throw CommunicationError("{} NCCL_DEBUG=INFO shows more.", what);
  }
}

}  // namespace collbench::nccl
