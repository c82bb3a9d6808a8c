#pragma once

#include <vector>

#include "collectives/job/job_settings.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// Those of JobSettings, the outputs' among them, and --config and --seed.
std::vector<Option> job_options();
/// --link-rate, for the commands that judge the network. `parse_job_settings` reads it.
Option link_rate_option();
Option config_option();
Option label_option();
Option exclude_file_option();

Option fail_on_option();
/// Sets the `fail_on` members. Throws UsageError.
void parse_fail_on(const Arguments& arguments, JobSettings& settings);

Registration parse_registration(const Arguments& arguments);
/// Throws UsageError.
JobSettings parse_job_settings(const Arguments& arguments);

Properties parse_labels(const Arguments& arguments);

/// The arguments by config key, for the report.
Properties settings_of(const Arguments& arguments);
/// Those that every rank must have been given alike.
Properties shared_settings_of(const Arguments& arguments);

}  // namespace collbench
