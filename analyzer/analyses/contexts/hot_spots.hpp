// Where the time goes: the few calling contexts that hold most of it.
#pragma once

#include "analyzer/analyses/catalogue/catalogue.hpp"
#include "analyzer/analyses/contexts/context_profile.hpp"
#include "analyzer/core/profile/file_profile.hpp"

namespace analyzer {

struct HotSpot {
    std::string function, module, description;
    double time;
    std::vector<RankId> ranks;
    std::vector<SourceLocation> stack;
    bool is_code;  // and no MPI call or state
};

struct HotSpots {
    std::vector<HotSpot> list;
    std::vector<std::string> advice;  // on libraries
    std::string trunk;                // a sentence, if a phase holds nearly all of the time
    std::string nameless;             // a module whose hot spots have no names
};

/// `length` is the seconds of which the reports give shares.
std::vector<Branch> hot_branches(const ContextProfile& contexts, double length);
/// `by_rank` has each rank's time in each branch.
HotSpots describe_hot_spots(const Trace& trace, const FileProfile& files, const ContextProfile& contexts,
                            const std::vector<Branch>& branches, const std::vector<IdVector<RankId, double>>& by_rank);
/// Writes nothing unless some code is worth a line. `listed` is the part of `length` that the profile has.
void list_hot_spots(Page& page, std::string_view heading, const HotSpots& spots, double length, double listed);
/// The JSON and the table.
void add_hot_spot_data(Catalogue& all);

}  // namespace analyzer
