#include "collectives/health/host_monitor.hpp"

#include <algorithm>

#include "collectives/inventory/facts.hpp"
#include "collectives/inventory/limits.hpp"
#include "collectives/job/backend_choice.hpp"
#include "collectives/job/hardware_report.hpp"

namespace collbench {

void fields(auto& wire, HostInfo& it) { wire(it.name, it.facts, it.hardware); }
void fields(auto& wire, BackendProbe& it) { wire(it.facts, it.gpus, it.uses_gpus); }

namespace {

BackendProbe probe(JobSettings settings, bool nvml_shows_gpus) {
  const BackendEntry* const named = std::exchange(settings.backend, nullptr);
  const Launch launch = detect_launch([](const char*) { return std::nullopt; });
  BackendChoice choice = choose_backend(settings, launch);
  // A host with GPUs must not pass on its CPUs, even when this process was given no GPU.
  const bool has_gpus = nvml_shows_gpus || settings.expected_gpus ||
                        choice.capabilities().uses_gpus ||
                        choice.availability.allocation.installed > 0;
  settings.backend =
      has_gpus
          ? &*std::ranges::find_if(
                all_backends(), [](const BackendEntry& one) { return one.capabilities.uses_gpus; })
          : named;
  if (settings.backend != nullptr && settings.backend != choice.entry) {
    choice = choose_backend(settings, launch);
  }
  const Availability& found = choice.availability;
  RankFacts facts{.backend = std::string(choice.entry->name),
                  .backend_reason = has_gpus ? "the host has GPUs" : choice.reason,
                  .versions = found.versions,
                  .visible_gpus = static_cast<int>(found.gpus.size()),
                  .allocation = found.allocation,
                  .has_low_limits = !std::ranges::all_of(low_limits({}), &LowLimit::is_advised)};
  if (found.problem) facts.error = {Reason::cannot_run, *found.problem};
  if (named != nullptr && named != choice.entry) {
    facts.error = {
        Reason::bad_input,
        fmt::format("--backend {} would leave this host's GPUs untested. Remove the flag.",
                    named->name)};
  }
  return {std::move(facts), found.gpus, choice.capabilities().uses_gpus};
}

}  // namespace

HostMonitor::HostMonitor(const JobSettings& settings, Deadline deadline)
    : host_(settings.host_name), deadline_(deadline), process_([&](const Subprocess::Reply& reply) {
        HardwareWatch watch({.all_gpus = true, .adapters = true});
        const Hardware first = watch.first_reading();
        reply(to_wire(HostInfo{.name = host_, .facts = collect_host_facts(), .hardware = first}));
        reply(to_wire(probe(settings, !first.gpus.empty())));
        reply(to_wire(watch.finish()));
      }) {}

HostInfo HostMonitor::first_reading() { return from_wire<HostInfo>(next_message()); }
BackendProbe HostMonitor::probe_backend() { return from_wire<BackendProbe>(next_message()); }
Hardware HostMonitor::last_reading() { return from_wire<Hardware>(next_message()); }

std::string HostMonitor::next_message() {
  const Seconds allowed = std::max(Seconds(deadline_ - Clock::now()), Seconds(0));
  const std::optional<std::string> message = process_.next_message(deadline_);
  if (message && !message->empty()) return *message;
  if (message) {
    throw KnownFailure{{{make_finding(
        Reason::cannot_run, {{"error", "cannot query the drivers: " + process_.last_error()}})}}};
  }
  const Evidence evidence{{"step", "querying the drivers"}, {"timeout_s", allowed.count()}};
  throw KnownFailure{
      {{allowed >= kSureHang ? make_finding(Reason::driver_hung, evidence, {}, {host_})
                             : make_finding(Reason::deadline_passed, evidence)}}};
}

}  // namespace collbench
