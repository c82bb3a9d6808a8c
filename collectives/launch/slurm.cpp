#include "collectives/launch/slurm.hpp"

#include <array>
#include <cstdio>
#include <memory>
#include <thread>

#include "collectives/control/network.hpp"
#include "collectives/control/timings.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/host_list.hpp"

namespace collbench {
namespace {

/// Empty when scontrol is missing, as in most containers, or does not know the node.
std::string node_addr_of(const std::string& node) {
  constexpr std::string_view kField = "NodeAddr=";
  if (!is_plain_host_name(node)) return {};
  const std::string command = fmt::format("scontrol show node {} 2>/dev/null", node);
  // NOLINTNEXTLINE(bugprone-command-processor): a plain name means nothing to the shell
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "re"), pclose);
  std::array<char, 256> word{};
  while (output && std::fscanf(output.get(), "%255s", word.data()) == 1) {
    if (std::string_view(word.data()).starts_with(kField)) return word.data() + kField.size();
  }
  return {};
}

}  // namespace

std::string first_slurm_host(const std::string& host_list) {
  std::string host;
  bool in_range = false;
  bool past_first = false;
  for (const char letter : host_list) {
    if (letter == '[' || letter == ']') {
      in_range = letter == '[';
      past_first = false;
    } else if (letter == ',' && !in_range) {
      break;
    } else if (in_range && (letter == ',' || letter == '-')) {
      past_first = true;
    } else if (!past_first) {
      host += letter;
    }
  }
  return host;
}

std::vector<std::string> slurm_node_addresses(const std::string& node) {
  std::vector<std::string> addresses = resolve(node);
  const std::string node_addr = addresses.empty() ? node_addr_of(node) : "";
  const Deadline deadline = deadline_in(timings::kResolve);
  while (addresses.empty()) {
    addresses = resolve(node_addr.empty() ? node : node_addr);
    if (!addresses.empty()) break;
    if (Clock::now() > deadline) {
      throw EnvironmentError(
          "the ranks connect to the job step's first host, but neither its name '{}' nor its "
          "NodeAddr from scontrol can be resolved. Use --rendezvous file:PATH on a shared file "
          "system, or --rendezvous HOST:PORT with the address of task 0.",
          node);
    }
    std::this_thread::sleep_for(timings::kResolve / 4);
  }
  return addresses;
}

}  // namespace collbench
