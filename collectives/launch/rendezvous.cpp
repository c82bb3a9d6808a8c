#include "collectives/launch/rendezvous.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <memory>

#include "collectives/control/network.hpp"
#include "collectives/core/errors.hpp"
#include "collectives/core/files.hpp"
#include "collectives/core/units.hpp"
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

Rendezvous through_file(const Launch& launch, const std::filesystem::path& file) {
  std::error_code missing;
  if (std::filesystem::file_size(file, missing) > 0 && !missing &&
      !parse_if_any(read_small_file(file))) {
    throw UsageError(
        "the rendezvous file {} holds something else. Name a file that does not exist.",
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
  // The store outlives a restart, so the job's id holds the restart count.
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
    throw UsageError("'{}' is not a rendezvous. Write HOST:PORT or file:PATH.", text);
  }
  std::string host(text.substr(0, colon));
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  return {.host = host,
          .port = std::uint16_t(parse_whole_number(text.substr(colon + 1), 1, 65535))};
}

Rendezvous choose_rendezvous(const Launch& launch, const std::optional<RendezvousChoice>& choice,
                             const ShareText& share_through_mpi) {
  if (choice && !choice->file.empty()) return through_file(launch, choice->file);
  if (choice) return at_address(launch, choice->host, choice->port);
  if (launch.world_size == 1) return {.loopback_only = true, .token = random_token()};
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
      "the ranks have no way to find rank 0. Set MASTER_ADDR and MASTER_PORT, or give "
      "--rendezvous HOST:PORT or --rendezvous file:PATH on a shared file system.");
}

}  // namespace collbench
