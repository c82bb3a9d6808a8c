#include "collectives/launch/rendezvous.hpp"

#include <fmt/ranges.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
#include "collectives/launch/address_relay.hpp"
#include "collectives/launch/slurm.hpp"
#include "collectives/launch/torch_store.hpp"

namespace collbench {
namespace {

std::optional<HubAddress> parse_if_any(const std::optional<std::string>& text) {
  return text ? HubAddress::parse(*text) : std::nullopt;
}

Rendezvous at_address(const Launch& launch, const std::string& host, std::uint16_t port) {
  const bool local = host == "127.0.0.1" || host == "localhost" || launch.one_host();
  HubAddress address{{local ? "127.0.0.1" : host}, port, "job-" + launch.job_id};
  return {.description = fmt::format("at {}:{}", host, port),
          .loopback_only = local,
          .port = port,
          .token = address.token,
          .locate = [address] { return address; }};
}

Rendezvous where_parents_met(const Placement& placement) {
  const HubAddress& hub = placement.hub;
  return {.description = fmt::format("at {}:{}", fmt::join(hub.hosts, " or "), hub.port),
          .loopback_only = placement.loopback_only,
          .port = hub.port,
          .token = hub.token,
          .locate = [hub] { return hub; }};
}

/// Every task knows the step's first host, but not the host of task 0. When those differ, the first
/// task of the first host relays rank 0's address.
Rendezvous at_first_node(const Launch& launch, const std::string& node, std::uint16_t port) {
  const std::string token = "job-" + launch.job_id;
  const bool is_on_first_node = launch.node_name.value_or(node) == node;
  const auto relay = std::make_shared<AddressRelay>(port, token);
  if (is_on_first_node && launch.local_rank == 0 && launch.rank != 0) relay->serve();

  const auto publish = [=](const HubAddress& address) {
    // Even on that host, so that rank 0 too ends at once if the others cannot find it.
    const std::vector<std::string> hosts = slurm_node_addresses(node);
    const auto takes_it = [&](const std::string& host) { return relay->publish(host, address); };
    while (!is_on_first_node && std::ranges::none_of(hosts, takes_it)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
  };
  const auto locate = [=, hosts = std::vector<std::string>()]() mutable {
    if (hosts.empty()) hosts = slurm_node_addresses(node);
    for (const std::string& host : hosts) {
      if (auto relayed = relay->find(host)) return *relayed;
    }
    return HubAddress{hosts, port, token};
  };
  return {.description = fmt::format("at {}:{}", node, port),
          .port = is_on_first_node ? port : std::uint16_t{0},
          .token = token,
          .publish = publish,
          .locate = locate};
}

Rendezvous through_file(const Launch& launch, const std::filesystem::path& file) {
  std::error_code missing;
  if (std::filesystem::file_size(file, missing) > 0 && !missing &&
      !parse_if_any(read_small_file(file))) {
    throw UsageError(
        "the rendezvous file {} already has other contents. Choose a file that does not exist.",
        file.string());
  }
  return {.description = "through the file " + file.string(),
          .loopback_only = launch.one_host(),
          .token = random_token(),
          .publish = [file](const HubAddress& address) { replace_file(file, address.text()); },
          .locate = [file] { return parse_if_any(read_small_file(file)); },
          .withdraw = [file] { unlink(file.c_str()); }};
}

Rendezvous through_agent(const Launch& launch, const std::string& host, std::uint16_t port) {
  const TorchStore store{host, port};
  // The store outlives a restart. An old address leads nowhere, so the ranks ask until it changes.
  const std::string key = "collbench/" + launch.job_id;
  return {.description = fmt::format("through torchrun's store at {}:{}", host, port),
          .loopback_only = launch.one_host(),
          .token = random_token(),
          .publish = [=](const HubAddress& address) { store.set(key, address.text()); },
          .locate = [=] { return parse_if_any(store.find(key)); }};
}

Rendezvous through_mpi(const Launch& launch, const ShareText& share) {
  const auto shared = std::make_shared<std::optional<std::string>>();
  return {.description = "in MPI_Init",
          .loopback_only = launch.one_host(),
          .needs_everyone = true,
          .token = random_token(),
          .publish = [share](const HubAddress& address) { share(address.text()); },
          .locate =
              [share, shared] {
                if (!*shared) *shared = share("");
                return parse_if_any(*shared);
              }};
}

/// A name that the ranks of one launch on this host share, and no other launch does.
std::string local_job_name(const Launch& launch) {
  if (!launch.job_id.empty()) return fmt::format("{:x}", std::hash<std::string>()(launch.job_id));
  // Hydra gives no job id, but its ranks all hold a socket to the same proxy.
  ucred proxy{.pid = getppid()};
  socklen_t length = sizeof proxy;
  if (launch.pmi_socket) getsockopt(*launch.pmi_socket, SOL_SOCKET, SO_PEERCRED, &proxy, &length);
  return std::to_string(proxy.pid);
}

std::filesystem::path local_file(const Launch& launch) {
  return temporary_folder() /
         fmt::format("collbench-{}-{}.address", getuid(), local_job_name(launch));
}

}  // namespace

RendezvousChoice RendezvousChoice::parse(std::string_view text) {
  constexpr std::string_view kFile = "file:";
  if (text.starts_with(kFile) && text != kFile) return {.file = text.substr(kFile.size())};
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos || colon == 0 || text == kFile) {
    throw UsageError("'{}' is not a rendezvous address. Write HOST:PORT or file:PATH.", text);
  }
  std::string host(text.substr(0, colon));
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  return {.host = host,
          .port = std::uint16_t(parse_whole_number(text.substr(colon + 1), 1, 65535))};
}

Rendezvous choose_rendezvous(const Launch& launch, const std::optional<RendezvousChoice>& choice,
                             const ShareText& share_through_mpi) {
  if (launch.placement) return where_parents_met(*launch.placement);
  if (choice && !choice->file.empty()) return through_file(launch, choice->file);
  if (choice) return at_address(launch, choice->host, choice->port);
  if (launch.world_size == 1) return {.loopback_only = true, .token = random_token()};
  if (launch.first_node && launch.master_port) {
    return at_first_node(launch, *launch.first_node, *launch.master_port);
  }
  if (share_through_mpi && launch.launcher != Launcher::slurm) {
    return through_mpi(launch, share_through_mpi);
  }
  if (launch.master_host && launch.master_port && !(launch.by_mpirun() && launch.one_host())) {
    return launch.agent_holds_port ? through_agent(launch, *launch.master_host, *launch.master_port)
                                   : at_address(launch, *launch.master_host, *launch.master_port);
  }
  if (launch.one_host() && launch.launcher != Launcher::variables) {
    return through_file(launch, local_file(launch));
  }
  throw EnvironmentError(
      "the ranks have no way to find rank 0. Set MASTER_ADDR and MASTER_PORT, or use --rendezvous "
      "HOST:PORT or --rendezvous file:PATH on a shared file system.");
}

}  // namespace collbench
