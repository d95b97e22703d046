// The global definitions of an archive as they are written: in any order, and with OTF2's ids.
#pragma once

#include <otf2/OTF2_Definitions.h>

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "analyzer/import/otf2/archive.hpp"

namespace analyzer {

struct Declarations {
    using Ref = std::uint32_t;

    struct Region {
        Ref name, canonical_name, description, file;
        OTF2_RegionRole role;
        OTF2_Paradigm paradigm;
        std::uint32_t line;
    };
    struct SystemNode {
        Ref name, parent;
    };
    struct Process {
        OTF2_LocationGroupType type;
        Ref node, creator;
    };
    struct Location {
        OTF2_LocationType type;
        Ref process, name;
        std::uint64_t events;
    };
    struct Trigger {
        Ref name;
        double period;
    };
    struct Property {
        Ref owner, name, value;
    };
    struct Context {
        Ref region, source_line, parent;
    };
    struct SourceLine {
        Ref file;
        std::uint32_t line;
    };
    struct Group {
        Ref ref;
        OTF2_GroupType type;
        OTF2_Paradigm paradigm;
        OTF2_GroupFlag flags;
        std::vector<std::uint64_t> members;
    };
    struct Communicator {
        Ref name, group, other_group;
    };
    struct IoHandle {
        Ref file, paradigm;
    };
    struct MetricMember {
        Ref name, unit;
        OTF2_MetricMode mode;
        double scale;
    };

    std::map<Ref, Region> regions;
    std::map<Ref, SystemNode> system_nodes;
    std::set<std::pair<Ref, OTF2_SystemTreeDomain>> system_domains;
    std::map<Ref, Process> processes;
    std::map<std::uint64_t, Location> locations;
    std::vector<Property> properties;
    std::vector<Group> groups;  // EZTrace gives two of them one id
    std::map<Ref, Communicator> communicators;
    std::map<Ref, Ref> window_communicators;
    std::map<Ref, Ref> file_communicators;
    std::map<Ref, Ref> file_names;
    std::map<Ref, Ref> io_paradigm_names;
    std::map<Ref, IoHandle> io_handles;
    std::map<Ref, Ref> parameter_names;
    std::map<Ref, Ref> attribute_names;
    std::map<Ref, Context> contexts;
    std::vector<Property> context_properties;
    std::map<Ref, SourceLine> source_lines;
    std::map<Ref, Trigger> triggers;
    std::map<Ref, MetricMember> metric_members;
    std::map<Ref, std::vector<Ref>> metric_classes;
    std::map<Ref, Ref> metric_instances;
};

/// Fills the tables of `definitions` and `archive`, whose strings are there already.
void resolve(const Declarations& declared, Archive& archive, Definitions& definitions, Anomalies& anomalies);

}  // namespace analyzer
