#include "reporters/writers/postmortem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "reporters/escape.hpp"
#include "reporters/writers/wording.hpp"

namespace collbench {
namespace {

std::set<int> culprits_of(const Report& report) {
  std::set<int> culprits;
  for (const Finding& finding : report.findings) {
    if (finding.severity != Severity::error) continue;
    culprits.insert(finding.ranks.begin(), finding.ranks.end());
  }
  return culprits;
}

Table wait_table(const Report& report) {
  if (report.postmortem->waits.empty()) return {};
  const std::set<int> culprits = culprits_of(report);
  const auto is_culprit = [&](int rank) { return culprits.contains(rank); };
  Table table{.title = "Who waits for whom",
              .notes = {"The calls nearest to the cause come first."},
              .columns = {{"who", false}, {"waits for", false}, {"in", false}, {"group", false}}};
  for (const JobWait& wait : report.postmortem->waits) {
    const bool is_near = std::ranges::any_of(wait.waits_for, is_culprit) ||
                         std::ranges::any_of(wait.ranks, is_culprit);
    table.rows.push_back(
        {{some_ranks(wait.ranks), wait.waits_for.empty() ? "-" : some_ranks(wait.waits_for),
          wait.call, wait.group},
         is_near ? Tone::bad : Tone::plain});
  }
  return table;
}

Table communication_table(const Postmortem& postmortem, TableUnits units) {
  if (postmortem.collectives.empty()) return {};
  Table table{.title = "Communication in the traces",
              .columns = {{"collective", false},
                          {"group", false},
                          {"ranks"},
                          {"calls"},
                          {"size"},
                          {"time"},
                          {"algbw"},
                          {"busbw"}}};
  if (postmortem.traced_us && postmortem.communication_us && postmortem.exposed_us) {
    table.notes.push_back(fmt::format(
        "On average a rank communicates for {} of the {} that were traced. {} of that does not "
        "overlap with compute, which is {} of the time.",
        format_time(postmortem.communication_us), format_time(postmortem.traced_us),
        format_time(postmortem.exposed_us),
        format_percent(*postmortem.exposed_us / *postmortem.traced_us)));
  }
  table.notes.push_back(fmt::format(
      "Calls, size and time are the totals of the rank with the most calls, not averages.{}",
      units.are_fixed ? " Bandwidths are in GB/s." : ""));
  for (const CollectiveUse& use : postmortem.collectives) {
    table.rows.push_back(
        {{use.collective, use.group.empty() ? "-" : use.group,
          use.group_size ? std::to_string(*use.group_size) : "-", std::to_string(use.calls),
          use.bytes ? format_bytes(*use.bytes) : "-", format_time(use.time_us),
          units.bandwidth(use.algbw_gbytes_s), units.bandwidth(use.busbw_gbytes_s)}});
  }
  return table;
}

/// A rank's part in a hang, the most important first.
enum class Role : std::uint8_t { culprit, missing, waiting, other };

std::string mark_html(Role role, std::string_view text, std::string_view title = {}) {
  constexpr std::array kClasses{"h4", "died", "h2", "h1"};
  return fmt::format(R"(<span class="rank {}" title="{}">{}</span>)",
                     kClasses.at(static_cast<std::size_t>(role)), escape_markup(title), text);
}

class Roles {
 public:
  explicit Roles(const Report& report) {
    for (const int rank : culprits_of(report)) roles_.emplace(rank, Role::culprit);
    for (const int rank : report.postmortem->missing_ranks) roles_.emplace(rank, Role::missing);
    for (const int rank : report.postmortem->waiting_ranks) roles_.emplace(rank, Role::waiting);
    for (const RankInfo& rank : report.ranks) hosts_[rank.rank] = rank.host;
  }

  Role of(int rank) const { return roles_.contains(rank) ? roles_.at(rank) : Role::other; }

  Role of(const JobGroup& group) const {
    Role first = Role::other;
    for (const int rank : group.ranks) first = std::min(first, of(rank));
    return first;
  }

  std::string ranks_html(std::vector<int> ranks) const {
    constexpr std::size_t kMostShown = 128;
    const std::size_t count = ranks.size();
    if (count > kMostShown) {
      std::ranges::stable_sort(ranks, {}, [&](int rank) { return of(rank); });
      ranks.resize(kMostShown);
      std::ranges::sort(ranks);
    }
    std::string html;
    for (const int rank : ranks) {
      html +=
          mark_html(of(rank), std::to_string(rank), hosts_.contains(rank) ? hosts_.at(rank) : "");
    }
    return count > kMostShown ? fmt::format("{} and {} more", html, count - kMostShown) : html;
  }

 private:
  std::map<int, Role> roles_;
  std::map<int, std::string> hosts_;
};

}  // namespace

std::vector<std::string> describe_postmortem(const Report& report) {
  const Postmortem& postmortem = *report.postmortem;
  std::vector<std::string> parts;
  if (const std::set<int> culprits = culprits_of(report); !culprits.empty()) {
    parts.push_back("caused by " + some_ranks({culprits.begin(), culprits.end()}));
  }
  if (const std::size_t waiting = postmortem.waiting_ranks.size(); waiting > 0) {
    parts.push_back(counted(waiting, "rank") + " only waited");
  }
  if (!passed(report)) {
    const std::string unknown = report.run.backend == "gloo"
                                    ? "hosts unknown"
                                    : "hosts unknown (a log with NCCL_DEBUG=INFO names them)";
    parts.push_back(report.ranks.empty() && postmortem.drain.empty()
                        ? unknown
                        : "hosts to drain: " +
                              (postmortem.drain.empty() ? "none" : host_list(postmortem.drain)));
  }
  std::vector<std::string> files;
  for (const auto& [count, noun] : {std::pair(postmortem.dumps, "dump"),
                                    {postmortem.traces, "trace"},
                                    {postmortem.logs, "log"}}) {
    if (count > 0) files.push_back(counted(count, noun));
  }
  parts.push_back("read " + join_words(files));
  return parts;
}

std::vector<Table> postmortem_tables(const Report& report, TableUnits units) {
  if (!report.postmortem) return {};
  return {wait_table(report), communication_table(*report.postmortem, units)};
}

std::string job_groups_html(const Report& report) {
  constexpr std::size_t kMostGroups = 200;
  if (!report.postmortem || report.postmortem->groups.empty()) return {};
  const Roles roles(report);
  std::multimap<Role, const JobGroup*> groups;
  for (const JobGroup& group : report.postmortem->groups) groups.emplace(roles.of(group), &group);

  std::string html = fmt::format(
      R"(<h2>Groups</h2><p>{}{}{}{}</p><div class="scroll"><table><tr><th>group</th><th>ranks</th></tr>)",
      mark_html(Role::culprit, "faulty"), mark_html(Role::missing, "no dump"),
      mark_html(Role::waiting, "waits"), mark_html(Role::other, "other"));
  std::size_t shown = 0;
  for (const auto& [role, group] : groups) {
    if (++shown > kMostGroups) break;
    html += fmt::format("\n<tr><td>{} {}</td><td>{}</td></tr>", escape_markup(group->name),
                        escape_markup(group->description), roles.ranks_html(group->ranks));
  }
  html += "</table></div>\n";
  if (groups.size() <= kMostGroups) return html;
  return html + "<p>" + more_in_json(groups.size() - kMostGroups, "group") + "</p>\n";
}

}  // namespace collbench
