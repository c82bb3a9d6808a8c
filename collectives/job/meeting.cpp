#include "collectives/job/meeting.hpp"

#include <cstdlib>

namespace collbench {

void Meeting::join(const BackendOptions& options) {
  const bool joins_through_mpi = setup_.backend.capabilities().joins_through_mpi;
  const std::optional<MpiServices> mpi = mpi_services();
  const bool spans = mpi && mpi_spans_ranks(launch_);
  if (mpi && !spans && joins_through_mpi) {
    throw known_failure({Reason::wrong_launcher, describe_wrong_launcher(launch_)});
  }
  // MPI_Init waits for every rank and cannot say for which, so it is the last resort. Under
  // mpirun, a MASTER_ADDR may be left over from something else.
  const bool needed = !launch_.one_host() && (joins_through_mpi || !launch_.master_host);
  ShareText share;
  if (spans && needed) {
    share = [this, &options, share = mpi->share](const std::string& text) {
      has_started_mpi_ = true;
      return share(options, text);
    };
  }
  Rendezvous rendezvous;
  try {
    rendezvous = choose_rendezvous(launch_, setup_.settings.rendezvous, share);
  } catch (const EnvironmentError& error) {
    throw known_failure(setup_.bad_input ? RankError{Reason::bad_input, *setup_.bad_input}
                                         : rank_error_of(error));
  }
  loopback_only_ = rendezvous.loopback_only;
  try {
    session_.join(rendezvous);
  } catch (const LauncherMismatch& error) {
    throw known_failure({Reason::wrong_launcher,
                         fmt::format("{}: {}", error.what(), describe_wrong_launcher(launch_))});
  }
}

std::optional<OwnRanks> Meeting::agree_on_own_ranks() {
  if (is_own_rank(launch_) || launch_.world_size == 1) return std::nullopt;
  const BackendChoice& backend = setup_.backend;
  const RankOffer offer{setup_.ranks_to_start, setup_.bad_input.has_value(),
                        !backend.availability.gpus.empty(), std::string(backend.entry->name),
                        backend.as_variable()};
  const std::optional<RankNumbering> numbering = session_.agree(offer, number_ranks);
  if (!numbering) return std::nullopt;

  if (const auto mpi = mpi_services(); mpi && has_started_mpi_) {
    session_.progress().enter(Phase::finishing);
    mpi->finish();
    unsetenv("PMI_FD");  // MPI has closed it
  }
  Placement placement{numbering->first_ranks.at(static_cast<std::size_t>(launch_.rank)),
                      numbering->world_size, numbering->absent_ranks, loopback_only_,
                      session_.hub_address()};
  placement.hub.token = token_for_own_ranks(placement.hub.token);
  return OwnRanks{.count = setup_.ranks_to_start,
                  .variable = numbering->backend_variable.value_or(backend.as_variable()),
                  .timeouts = setup_.settings.timeouts,
                  .placement = placement};
}

}  // namespace collbench
