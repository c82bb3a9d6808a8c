#include "collectives/analysis/hangs/completion_errors.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr int kFlushed = 5;  // the status of all work that was queued behind a failure

struct End {
  std::string host;     // or its address
  std::string adapter;  // or its GID; may be empty

  auto operator<=>(const End&) const = default;
};

using Link = std::pair<End, End>;

struct Links {
  std::vector<Link> failed;
  std::set<std::string> hosts;  // the ends that are known by name
  std::set<int> statuses;
};

Links failed_links(std::span<const JobLog> logs) {
  std::vector<const CompletionError*> errors;
  std::map<std::string, std::string> host_of_address;
  std::map<std::string, End> end_of_gid;
  for (const JobLog& log : logs) {
    host_of_address.insert(log.host_of_address.begin(), log.host_of_address.end());
    for (const CompletionError& error : log.completion_errors) errors.push_back(&error);
  }
  const auto own_end = [](const CompletionError& error) {
    return End{error.host, error.adapter.empty() ? error.gid : error.adapter};
  };
  for (const CompletionError* error : errors) {
    if (!error->gid.empty()) end_of_gid[error->gid] = own_end(*error);
  }
  for (const CompletionError* error : errors) {
    const auto peer = end_of_gid.find(error->peer_gid);
    if (peer != end_of_gid.end()) host_of_address.emplace(error->peer_address, peer->second.host);
  }
  const auto is_flushed = [](const CompletionError* error) { return error->status == kFlushed; };
  if (!std::ranges::all_of(errors, is_flushed)) std::erase_if(errors, is_flushed);

  Links links;
  for (const CompletionError* error : errors) {
    End peer{error->peer_address, error->peer_gid};
    if (const auto end = end_of_gid.find(peer.adapter); end != end_of_gid.end()) {
      peer.adapter = end->second.adapter;
    }
    if (const auto host = host_of_address.find(peer.host); host != host_of_address.end()) {
      links.hosts.insert(peer.host = host->second);
    }
    links.hosts.insert(error->host);
    links.statuses.insert(error->status);
    links.failed.emplace_back(own_end(*error), std::move(peer));
  }
  return links;
}

struct SharedEnd {
  End end;
  std::size_t peers = 0;
};

/// The end with more different peers than any other, if it is in most of the different links. The
/// number of errors on one link does not matter.
std::optional<SharedEnd> shared_end(const std::vector<Link>& links, bool by_adapter) {
  std::set<Link> distinct;
  for (Link link : links) {
    if (!by_adapter) link.first.adapter = link.second.adapter = "";
    distinct.insert(std::minmax(link.first, link.second));
  }
  std::map<End, std::size_t> peers;
  for (const Link& link : distinct) {
    ++peers[link.first];
    if (link.second != link.first) ++peers[link.second];
  }
  const auto count = [](const auto& entry) { return entry.second; };
  const auto top = std::ranges::max_element(peers, {}, count);
  const bool is_alone = std::ranges::count(peers, top->second, count) == 1;
  if (!is_alone || top->second < 2 || 2 * top->second <= distinct.size()) return std::nullopt;
  return SharedEnd{top->first, top->second};
}

/// Errors that follow a timeout are its effect, and only within one log is their order known.
bool may_follow_timeout(std::span<const JobLog> logs) {
  const auto timeouts = std::ranges::count(logs, true, &JobLog::has_timeout);
  return std::ranges::any_of(logs, [&](const JobLog& log) {
    return !log.completion_errors.empty() && timeouts > (log.has_timeout ? 1 : 0);
  });
}

}  // namespace

std::optional<Finding> blame_completion_errors(std::span<const JobLog> logs) {
  const Links links = failed_links(logs);
  if (links.failed.empty()) return std::nullopt;
  Evidence evidence{{"error_count", links.failed.size()},
                    {"statuses", fmt::format("{}", fmt::join(links.statuses, ", "))}};
  if (may_follow_timeout(logs)) evidence["is_uncertain"] = true;
  std::set<std::string> ends;
  for (const Link& link : links.failed) ends.insert({link.first.host, link.second.host});
  std::optional<SharedEnd> shared = shared_end(links.failed, false);
  // Between two hosts, one adapter may still be the end of every failed link.
  const auto has_adapters = [](const Link& link) {
    return !link.first.adapter.empty() && !link.second.adapter.empty();
  };
  if (!shared && std::ranges::all_of(links.failed, has_adapters)) {
    shared = shared_end(links.failed, true);
  }
  if (!shared) {
    evidence["ends"] = some_of({ends.begin(), ends.end()});
    Finding finding = make_finding(Reason::rdma_errors_unshared, std::move(evidence));
    finding.subject = Subject{SubjectType::fabric};
    finding.affected_hosts.assign(links.hosts.begin(), links.hosts.end());
    return finding;
  }

  const std::string& host = shared->end.host;
  std::set<std::string> adapters;
  std::size_t shared_count = 0;
  for (const Link& link : links.failed) {
    if (link.first.host != host && link.second.host != host) continue;
    ++shared_count;
    adapters.insert((link.first.host == host ? link.first : link.second).adapter);
  }
  const bool is_named = links.hosts.contains(host);
  const std::string adapter = adapters.size() == 1 ? *adapters.begin() : "";
  evidence.insert({{"shared_count", shared_count}, {"peer_count", shared->peers}});
  if (!is_named) evidence["address"] = host;
  if (!adapter.empty()) evidence["adapter"] = adapter;
  Finding finding = make_finding(Reason::rdma_errors_shared, std::move(evidence));
  finding.subject = adapter.empty() ? Subject{SubjectType::host, host}
                                    : Subject{SubjectType::adapter, host + ":" + adapter};
  for (const std::string& other : links.hosts) {
    (other == host ? finding.hosts : finding.affected_hosts).push_back(other);
  }
  return finding;
}

}  // namespace collbench
