#include "collectives/diagnose/plan/retests.hpp"

#include <numeric>

#include "collectives/core/append.hpp"
#include "collectives/diagnose/plan/questions.hpp"

namespace collbench {
namespace {

class RetestRound {
 public:
  RetestRound(const Assessment& assessment, std::mt19937_64& random)
      : fabric_(assessment.samples.fabric),
        dead_(assessment),
        random_(random),
        is_busy_(fabric_.inside_hosts ? fabric_.ports.size() : fabric_.hosts.size()),
        uses_(fabric_.groups.size()) {
    for (const Fault& fault : assessment.faults) {
      if (fault.confidence > Confidence::tentative &&
          (fault.is_steady || !fault.part.is_a_layer())) {
        faulty_.insert(fault.part);
      }
      if (fault.part.kind != PartKind::link || fault.symptom != Symptom::slow) continue;
      const Sample* first = std::ranges::min(fault.bad, {}, &Sample::round);
      first_slow_round_[sites_of(first->path)] = first->round();
    }
    for_each_run(std::span(assessment.samples.all), link_of, [&](std::span<const Sample> link) {
      std::size_t& probes = probes_[sites_of(link[0].path)];
      probes = std::max(probes, link.size() / 2);
      const Path& first = link.front().path;
      if (link.back().path.from == first.from) {
        one_way_only_.emplace(fabric_.site_of(first.from), fabric_.site_of(first.to));
      }
    });
  }

  /// Adds the best probe for the question that still fits into the round.
  void ask(const Question& question) {
    if (question.needs_load) return load(question);
    std::optional<Pairing> best;
    double best_score = 0;
    for (const Index anchor : some_free(question.anchors, 3)) {
      for (const Index partner : partners_of(anchor, question)) {
        Pairing pairing{fabric_.site_of(anchor), fabric_.site_of(partner)};
        if (pairing.first == pairing.second || is_busy_[pairing.second]) continue;
        const double score = value_of(fabric_.path(anchor, partner), question);
        if (score > best_score && has_room(pairing, question.needs_quiet) &&
            !may_repeat_a_collision(pairing) && dead_.narrow(pairing, question.part)) {
          best = std::move(pairing);
          best_score = score;
        }
      }
    }
    if (!best) return;
    if (one_way_only_.contains({best->first, best->second})) std::swap(best->first, best->second);
    add(std::move(*best), question.needs_quiet);
    needs_controls_ |= question.needs_controls;
  }

  std::vector<Pairing> take() && {
    if (needs_controls_) pair_the_rest();
    return std::move(pairings_);
  }

 private:
  enum class Use : std::uint8_t { free, shared, reserved };

  std::vector<Index> free_hosts(std::span<const Index> ports) {
    std::vector<Index> hosts;
    for (const Index port : ports) {
      const Index host = fabric_.site_of(port);
      if (!is_busy_[host]) append_once(hosts, host);
    }
    std::ranges::shuffle(hosts, random_);
    return hosts;
  }

  /// A whole leaf sends to the nearest other one that has the most hosts to receive.
  void load(const Question& question) {
    const std::vector<Index> senders = free_hosts(question.anchors);
    const Index anchor = question.anchors[0];
    std::vector<Index> receivers;
    std::pair<std::size_t, int> best;
    for (const Index partner : partners_of(anchor, question)) {
      const Path path = fabric_.path(anchor, partner);
      const std::size_t distance = fabric_.distance(anchor, partner);
      if (distance == 0 || !fabric_.is_placed(partner) || value_of(path, question) < 1 ||
          !has_room({fabric_.site_of(anchor), fabric_.site_of(partner)}, true)) {
        continue;
      }
      std::vector<Index> hosts = free_hosts(fabric_.groups[fabric_.ports[partner].groups[0]].ports);
      std::erase_if(hosts, [&](Index host) { return std::ranges::count(senders, host) > 0; });
      const std::pair fit(std::min(hosts.size(), senders.size()), -static_cast<int>(distance));
      if (fit <= best) continue;
      best = fit;
      receivers = std::move(hosts);
    }
    for (std::size_t i = 0; i < best.first; ++i) {
      Pairing pairing{senders[i], receivers[i], {}, ProbeLoad::leaves};
      if (dead_.narrow(pairing)) add(std::move(pairing), true);
    }
  }

  /// Inside their leaves, or their hosts, where they disturb nobody.
  void pair_the_rest() {
    std::vector<Index> ports(fabric_.ports.size());
    std::iota(ports.begin(), ports.end(), 0);
    std::ranges::shuffle(ports, random_);
    std::map<std::vector<Index>, Index> waiting;
    for (const Index index : ports) {
      const PathEnd& port = fabric_.ports[index];
      const Index site = fabric_.site_of(index);
      if (is_busy_[site] || (!fabric_.inside_hosts && port.rail > 0)) continue;
      const auto [peer, is_first] =
          waiting.try_emplace(fabric_.inside_hosts ? std::vector{port.host} : port.groups, site);
      if (is_first) continue;
      Pairing pairing{peer->second, site};
      waiting.erase(peer);
      if (has_room(pairing, false) && dead_.narrow(pairing)) add(std::move(pairing), false);
    }
  }

  std::pair<Index, Index> sites_of(const Path& path) const {
    return std::minmax({fabric_.site_of(path.from), fabric_.site_of(path.to)});
  }

  std::vector<Index> some_free(std::span<const Index> ports, std::size_t most) {
    std::vector<Index> found;
    const std::size_t start = random_();
    for (std::size_t i = 0; i < ports.size() && found.size() < most; ++i) {
      const Index port = ports[(start % ports.size() + i) % ports.size()];
      if (!is_busy_[fabric_.site_of(port)]) append_once(found, port);
    }
    return found;
  }

  /// The other end of a link, some other suspects, some of its own leaf and some from anywhere.
  std::vector<Index> partners_of(Index anchor, const Question& question) {
    const PathEnd& port = fabric_.ports[anchor];
    if (fabric_.inside_hosts) return fabric_.hosts[port.host].ports;
    std::vector<Index> hosts;
    const auto add_hosts = [&](std::span<const Index> ports) {
      for (const Index other : some_free(ports, 4)) hosts.push_back(fabric_.ports[other].host);
    };
    add_hosts(question.anchors);
    add_hosts(question.co_suspects);
    if (!port.groups.empty()) add_hosts(fabric_.groups[port.groups[0]].ports);
    const std::size_t start = random_() % fabric_.hosts.size();
    const std::size_t tries = std::min<std::size_t>(fabric_.hosts.size(), 24);
    for (std::size_t i = 0; i < tries; ++i) {
      hosts.push_back(
          static_cast<Index>((start + i * fabric_.hosts.size() / tries) % fabric_.hosts.size()));
    }
    std::vector<Index> partners;
    for (const Index host : hosts) {
      const std::vector<Index>& ports = fabric_.hosts[host].ports;
      partners.push_back(ports[port.rail % ports.size()]);
    }
    return partners;
  }

  /// Above 0 if the probe is of use. New partners and short paths are a little better.
  double value_of(const Path& path, const Question& question) const {
    bool crosses_part = false;
    bool crosses_rival = false;
    bool crosses_other_fault = false;
    for (const Path& way : {path, Path{path.to, path.from, path.rail}}) {
      fabric_.for_each_part(way, [&](const Part& part, Ways) {
        crosses_part |= part == question.part;
        crosses_rival |= part == question.rival;
        crosses_other_fault |=
            part != question.part && part != question.rival && faulty_.contains(part);
      });
    }
    const bool meets_co_suspect =
        crosses_part && std::ranges::any_of(question.co_suspects, [&](Index port) {
          return fabric_.site_of(port) == fabric_.site_of(path.to);
        });
    const bool separates = question.rival && crosses_part != crosses_rival;
    double value = meets_co_suspect                       ? 4
                   : separates                            ? 2
                   : crosses_part && !question.is_decided ? 1
                                                          : 0;
    if (crosses_other_fault && !meets_co_suspect) {
      value = faulty_.contains(question.part) ? value / 8 : 0;
    }
    const auto probes = probes_.find(sites_of(path));
    const std::size_t drawbacks =
        (probes == probes_.end() ? 0 : probes->second) + 4 * fabric_.distance(path.from, path.to);
    return value * (1 + 1 / (2 + static_cast<double>(drawbacks)));
  }

  void for_each_uplinks(const Pairing& pairing, const auto& visit) const {
    for (const Path& path : paths_of(fabric_, pairing)) {
      fabric_.for_each_part(path, [&](const Part& part, Ways) {
        if (part.kind == PartKind::uplinks && (!fabric_.is_inferred || part.index > 0)) {
          visit(part.index);
        }
      });
    }
  }

  bool is_unplaced(const Pairing& pairing) const {
    const Path path = paths_of(fabric_, pairing)[0];
    return !fabric_.is_placed(path.from) || !fabric_.is_placed(path.to);
  }

  /// Two slow links of one round may have shared a cable that no topology shows, and would again.
  bool may_repeat_a_collision(const Pairing& pairing) const {
    const auto own = first_slow_round_.find(std::minmax(pairing.first, pairing.second));
    if (own == first_slow_round_.end() || !is_unplaced(pairing)) return false;
    return std::ranges::any_of(pairings_, [&](const Pairing& added) {
      const auto other = first_slow_round_.find(std::minmax(added.first, added.second));
      return other != first_slow_round_.end() && other->second == own->second;
    });
  }

  bool has_room(const Pairing& pairing, bool needs_quiet) const {
    bool fits = !is_unplaced(pairing) || (!needs_quiet && !is_quiet_) ||
                unplaced_pairs_ < most_quiet_pairs(fabric_.hosts.size());
    for_each_uplinks(pairing, [&](Index group) {
      fits &= uses_[group] == Use::free || (uses_[group] == Use::shared && !needs_quiet);
    });
    return fits;
  }

  void add(Pairing pairing, bool needs_quiet) {
    is_busy_[pairing.first] = is_busy_[pairing.second] = true;
    for_each_uplinks(
        pairing, [&](Index group) { uses_[group] = needs_quiet ? Use::reserved : Use::shared; });
    if (is_unplaced(pairing)) {
      ++unplaced_pairs_;
      is_quiet_ |= needs_quiet;
    }
    pairings_.push_back(std::move(pairing));
  }

  const Fabric& fabric_;
  DeadParts dead_;
  std::mt19937_64& random_;
  std::set<Part> faulty_;
  std::map<std::pair<Index, Index>, int> first_slow_round_;  // by the ends of a slow link
  std::set<std::pair<Index, Index>> one_way_only_;  // it failed, so the other end should lead
  std::map<std::pair<Index, Index>, std::size_t> probes_;  // of each two sites so far
  std::vector<bool> is_busy_;                              // by site
  std::vector<Use> uses_;                                  // of each group's uplinks
  std::size_t unplaced_pairs_ = 0;                         // whose uplinks are not known
  bool is_quiet_ = false;                                  // so those must stay few
  bool needs_controls_ = false;
  std::vector<Pairing> pairings_;
};

}  // namespace

std::vector<Pairing> plan_retests(const Assessment& assessment, int turn, std::mt19937_64& random) {
  std::vector<Question> questions = open_questions(assessment);
  if (questions.empty()) return {};
  if (assessment.samples.fabric.is_inferred) {
    std::stable_partition(questions.begin(), questions.end(),
                          [&](const Question& one) { return one.needs_quiet == (turn % 2 == 1); });
  }
  RetestRound round(assessment, random);
  for (const Question& question : questions) round.ask(question);
  return std::move(round).take();
}

}  // namespace collbench
