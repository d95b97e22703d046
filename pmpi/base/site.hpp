// Jobs that are recorded because the site records all of them, and not because their user asked.
#pragma once

#include <strings.h>

#include <cstdlib>
#include <initializer_list>

namespace pmpi {

/// The Slurm integration puts the directory for the job's summary here. It is not a setting.
inline constexpr const char* site_summary_variable = "MPIANALYZE_SITE_SUMMARY";

/// That directory; null if there is none, or if the user has asked for a recording of their own.
inline const char* site_summary() {
    for (const char* own : {"MPIRECORD_OUTPUT", "MPIRECORD_MODE"}) {
        if (const char* value = std::getenv(own); value != nullptr && *value != '\0') return nullptr;
    }
    return std::getenv(site_summary_variable);
}

/// A command in a batch script inherits the recorder, and may still say MPIRECORD=off.
inline bool opts_out_of_site_summary() {
    const char* wish = std::getenv("MPIRECORD");
    if (wish == nullptr || site_summary() == nullptr) return false;
    for (const char* word : {"0", "no", "off", "false"}) {
        if (strcasecmp(wish, word) == 0) return true;
    }
    return false;
}

}  // namespace pmpi
