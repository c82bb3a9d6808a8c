#include "algorithms.hpp"

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cstdlib>

namespace standin {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  std::string text = value != nullptr ? value : "";
  std::ranges::transform(text, text.begin(), [](unsigned char letter) {
    return static_cast<char>(std::tolower(letter));
  });
  return text;
}

}  // namespace

std::string forced_algorithm() {
  const std::string protocols = variable("NCCL_PROTO");
  const std::string algorithms = variable("NCCL_ALGO");
  const bool lists_ll128 = protocols.find("ll128") != std::string::npos;
  if (!protocols.empty() && lists_ll128 != protocols.starts_with('^')) {
    require(algorithms.empty(), "LL128 was forced on an algorithm");
  }
  return algorithms.find_first_of("^,:;") == std::string::npos ? algorithms : "";
}

ncclResult_t check_algorithm(const Signature& signature, ncclComm_t comm) {
  const std::string& forced = comm->algorithm;
  const bool is_offered =
      forced.empty() || forced == "ring" || signature.kind == Kind::message ||
      (forced == "tree" && signature.kind == Kind::all_reduce) ||
      (forced == "nvls" && signature.kind == Kind::all_reduce && signature.type == ncclFloat32);
  if (is_offered || nccl_version() < NCCL_VERSION(2, 24, 0)) {
    return ncclSuccess;
  }
  return fail(ncclInvalidUsage, "No algorithm/protocol available for this function");
}

std::function<void()> with_algorithm(ncclComm_t comm, std::function<void()> work) {
  const std::string& forced = comm->algorithm;
  if (!forced.empty() && forced == variable("STANDIN_WRONG_ALGORITHM")) return [] {};
  if (!forced.empty() && forced == variable("STANDIN_HUNG_ALGORITHM")) {
    return [comm] { comm->mesh.wait_until_stopped(); };
  }
  const std::string fast = variable("STANDIN_FAST_ALGORITHM");
  if (fast.empty() || forced == fast) return work;
  return [work = std::move(work)] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    work();
  };
}

}  // namespace standin
