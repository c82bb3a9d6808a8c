#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <atomic>
#include <future>
#include <random>
#include <thread>

#include "collectives/control/client.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

RC_GTEST_PROP(Delivery, EachMessageIsGivenOnceInOrderHoweverItArrives,
              (const std::vector<std::string>& bodies, unsigned seed)) {
  constexpr std::size_t kRanks = 2;
  Outbox outbox;
  std::vector<std::pair<std::size_t, std::string>> arrivals;
  for (const std::string& body : bodies) {
    const std::string& payload = outbox.add(body);
    arrivals.insert(arrivals.end(), {{0, payload}, {0, payload}, {1, payload}, {1, payload}});
  }
  std::ranges::shuffle(arrivals, std::mt19937(seed));

  Inbox inbox;
  Gathers gathers(kRanks);
  std::vector<std::string> taken;
  std::vector<std::string> gathered;
  for (const auto& [rank, payload] : arrivals) {
    inbox.add(NumberedMessage::parse(payload));
    gathers.add(rank, NumberedMessage::parse(payload));
    while (const auto body = inbox.take()) taken.push_back(*body);
    while (const auto all = gathers.take(kRanks)) {
      RC_ASSERT(all->of(0).has_value() && all->of(0) == all->of(1));
      gathered.emplace_back(all->of(0).value_or(""));
    }
  }
  RC_ASSERT(taken == bodies);
  RC_ASSERT(gathered == bodies);
}

TEST(Delivery, AnOutboxKeepsWhatIsNotConfirmed) {
  Outbox outbox;
  for (const char* body : {"a", "b", "c"}) outbox.add(body);
  outbox.confirm(2);
  outbox.confirm(0);
  EXPECT_THAT(outbox.unconfirmed(), ElementsAre("\2c"));
  outbox.confirm(UINT64_MAX);
  EXPECT_THAT(outbox.unconfirmed(), IsEmpty());
  EXPECT_THROW(NumberedMessage::parse(""), MalformedMessage);
}

class Routes : public testing::Test {
 protected:
  Routes() {
    for (const int rank : {0, 1, 2, 4, 5, 6, 7}) relays.push_back(routes.add(rank));
    routes.arrived_through(4, 5);
    routes.arrived_through(6, 7);
  }

  RelayRoutes routes{8, 3, Seconds(2)};
  Gathers gathers{8};
  std::vector<int> relays;
};

TEST_F(Routes, ABlocksRelayIsItsFirstRankThatJoined) {
  EXPECT_THAT(relays, ElementsAre(0, 1, 1, 4, 4, 6, 6));
  EXPECT_EQ(RelayRoutes(3, 3, Seconds(2)).add(2), 0);
  routes.arrived_through(4, 4);
  EXPECT_FALSE(routes.is_relayed(4));
  EXPECT_TRUE(routes.is_relayed(5));
  for (const int rank : {-1, 0, 1, 7, 8}) {
    EXPECT_THROW(routes.arrived_through(4, rank), MalformedMessage) << rank;
  }
}

TEST_F(Routes, ALateContributionEndsTheUseOfThatRelayAlone) {
  const Heartbeat heartbeat{.contributions_sent = 1};
  gathers.add(7, {0, "arrived"});
  for (const int second : {10, 11}) {
    EXPECT_THAT(routes.check(5, heartbeat, gathers, 0, Seconds(second)), IsEmpty());
    EXPECT_THAT(routes.check(7, heartbeat, gathers, 0, Seconds(second)), IsEmpty());
  }
  EXPECT_THAT(routes.check(5, heartbeat, gathers, 0, Seconds(12)), ElementsAre(4, 5));
  EXPECT_THAT(routes.check(7, heartbeat, gathers, 0, Seconds(12)), IsEmpty());
  routes.arrived_through(4, 5);
  EXPECT_FALSE(routes.is_relayed(5));
  EXPECT_TRUE(routes.is_relayed(7));
}

TEST_F(Routes, ALateBroadcastIsKeptUntilItEndsTheUseOfThatRelay) {
  for (const int rank : {1, 2, 4, 5, 6}) {
    routes.check(rank, {.broadcasts_received = 3}, gathers, 3, Seconds(10));
  }
  EXPECT_THAT(routes.check(7, {.broadcasts_received = 2}, gathers, 3, Seconds(10)), IsEmpty());
  EXPECT_EQ(routes.broadcasts_confirmed(), 2);
  EXPECT_THAT(routes.check(7, {.broadcasts_received = 2}, gathers, 3, Seconds(12)),
              ElementsAre(6, 7));
  EXPECT_EQ(routes.broadcasts_confirmed(), 3);
}

/// Eight real sessions, each on a thread. Ranks 1, 3 and 6 are relays.
class RelayedJob : public testing::Test {
 protected:
  static constexpr int kRanks = 8;
  static constexpr int kRelay = 3;

  void run(const std::function<void(Session&)>& join_as_relay,
           const std::function<bool(int round)>& is_done) {
    std::deque<Session> sessions;
    const auto fail = [&](const EarlyEnd& end) {
      ADD_FAILURE() << "the job ended with " << end.findings.size() << " findings";
      std::abort();  // the ranks would wait for ever
    };
    for (int rank = 0; rank < kRanks; ++rank) {
      sessions.emplace_back(
          SessionOptions{.rank = rank,
                         .world_size = kRanks,
                         .timeouts = {Seconds(8), Seconds(30)},
                         .ranks_per_relay = 3},
          SessionEvents{[this](const auto& notice) { notices_.push_back(notice); }, fail,
                        [](const auto&) {}, [] {}, [] {}});
    }
    std::vector<std::jthread> threads;
    threads.reserve(kRanks);
    for (Session& session : sessions) {
      threads.emplace_back([&] {
        session.start();
        if (session.rank() == kRelay && join_as_relay) {
          join_as_relay(session);
        } else {
          join(session);
        }
        exchange(session, is_done);
      });
    }
    threads.clear();
    for (Session& session : sessions) session.client().stop();
  }

  void join(Session& session) {
    session.join({.loopback_only = true,
                  .token = "token",
                  .publish = [&](const HubAddress& address) { published_.set_value(address); },
                  .locate = [&] { return hub_.get(); }});
  }

  /// Joins as a real relay does, but gives its ranks another address.
  void join_with_relay_at(Session& session, std::uint16_t port) {
    session.client().connect_to_leader("127.0.0.1", hub_.get().port, "token");
    session.client().started.take();
    session.set("relay/3", HubAddress{{"127.0.0.1"}, port, "relay"}.text());
  }

  /// The relay never passes a broadcast on, and it loses its ranks' contributions if told to.
  void run_with_faulty_relay(bool loses_contributions) {
    EventLoop loop;
    std::optional<Relay> relay;
    std::atomic<bool> was_used = false;
    const auto join_as_relay = [&](Session& session) {
      relay.emplace(loop, "relay", true, [&, client = &session.client()](std::string_view batch) {
        if (!loses_contributions) {
          client->send(FrameType::relayed_contributions, std::string(batch));
        }
        was_used = true;
      });
      join_with_relay_at(session, relay->port());
    };
    int rounds_left = 20;
    run(join_as_relay, [&](int) {
      if (!was_used || --rounds_left > 0) return false;
      loop.stop();
      return true;
    });
    EXPECT_THAT(notices_, ElementsAre(testing::HasSubstr("now talk to rank 0 directly")));
  }

 private:
  /// Several gathers and broadcasts in a row, as the ranks do not wait for each other in between.
  static void exchange(Session& session, const std::function<bool(int round)>& is_done) {
    for (int round = 0; !session.broadcast(session.is_leader() && is_done(round)); ++round) {
      for (const int first : {round, -round}) {
        const auto all = session.gather(first + session.rank());
        EXPECT_EQ(all.size(), session.is_leader() ? kRanks : 0);
        for (int expected = first; const std::optional<int>& value : all) {
          EXPECT_EQ(value, expected++);
        }
      }
      EXPECT_EQ(session.broadcast(round + session.rank()), round);
    }
  }

  std::vector<std::string> notices_;  // only rank 0 gives any
  std::promise<HubAddress> published_;
  const std::shared_future<HubAddress> hub_ = published_.get_future();
};

TEST_F(RelayedJob, EveryValueArrivesInOrder) {
  run(nullptr, [](int round) { return round == 200; });
}

TEST_F(RelayedJob, GoesOnWhenARelayLosesContributions) { run_with_faulty_relay(true); }

TEST_F(RelayedJob, GoesOnWhenARelayLosesBroadcasts) { run_with_faulty_relay(false); }

TEST_F(RelayedJob, GoesOnWhenARelayRefusesItsRanks) {
  EventLoop loop;
  const Relay relay(loop, "another token", true, [](auto) { ADD_FAILURE() << "it was used"; });
  run([&](Session& session) { join_with_relay_at(session, relay.port()); },
      [](int round) { return round == 200; });
  loop.stop();
}

}  // namespace
}  // namespace collbench
