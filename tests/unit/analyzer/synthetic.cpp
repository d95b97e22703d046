#include "synthetic.hpp"

#include <numeric>
#include <stdexcept>

#include "otf2writer/names.hpp"

namespace synthetic {
namespace {

namespace names = otf2writer::names;

void check(OTF2_ErrorCode code) {
    if (code != OTF2_SUCCESS)
        throw std::runtime_error(std::string("the test wrote a bad trace: ") + OTF2_Error_GetDescription(code));
}

OTF2_Type type_of(const std::string& attribute) {
    if (attribute == names::attribute::communicator) return OTF2_TYPE_COMM;
    if (attribute == names::attribute::call_site) return OTF2_TYPE_STRING;
    return attribute == names::attribute::peer || attribute == names::attribute::tag ? OTF2_TYPE_UINT32
                                                                                     : OTF2_TYPE_UINT64;
}

OTF2_RegionRole role_of(const std::string& region) {
    static const std::map<std::string, OTF2_RegionRole> roles{
        {"!$omp parallel", OTF2_REGION_ROLE_PARALLEL},
        {"!$omp for", OTF2_REGION_ROLE_LOOP},
        {"!$omp implicit barrier", OTF2_REGION_ROLE_IMPLICIT_BARRIER},
        {"!$omp critical", OTF2_REGION_ROLE_CRITICAL},
        {"!$omp critical sblock", OTF2_REGION_ROLE_CRITICAL_SBLOCK},
        {"!$omp task", OTF2_REGION_ROLE_TASK},
        {"!$omp taskwait", OTF2_REGION_ROLE_TASK_WAIT}};
    return region.starts_with("!$omp") ? roles.at(region.substr(0, region.find(" @")))
                                       : OTF2_RegionRole{OTF2_REGION_ROLE_FUNCTION};
}

const OTF2_FlushCallbacks always_flush{
    [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; }, nullptr};

}  // namespace

Script& Script::enter(Time time, const std::string& region, OTF2_AttributeList* attributes) {
    check(OTF2_EvtWriter_Enter(events_, attributes, time, trace_.region(region)));
    return *this;
}

Script& Script::leave(Time time, const std::string& region, OTF2_AttributeList* attributes) {
    check(OTF2_EvtWriter_Leave(events_, attributes, time, trace_.region(region)));
    return *this;
}

Script& Script::region(const std::string& name, Time begin, Time end, const std::function<void()>& inside) {
    enter(begin, name);
    if (inside) inside();
    return leave(end, name);
}

Script& Script::send(Time begin, Time end, int to, int tag, std::uint64_t bytes, OTF2_CommRef comm) {
    return region("MPI_Send", begin, end,
                  [&] { check(OTF2_EvtWriter_MpiSend(events_, nullptr, begin, to, comm, tag, bytes)); });
}

Script& Script::recv(Time begin, Time end, int from, int tag, std::uint64_t bytes, OTF2_CommRef comm) {
    return region("MPI_Recv", begin, end,
                  [&] { check(OTF2_EvtWriter_MpiRecv(events_, nullptr, end, from, comm, tag, bytes)); });
}

Script& Script::isend(Time time, std::uint64_t request, int to, int tag, std::uint64_t bytes, OTF2_CommRef comm) {
    (*requests_)[request] = [=](OTF2_EvtWriter* events, Time end) {
        check(OTF2_EvtWriter_MpiIsendComplete(events, nullptr, end, request));
    };
    return region("MPI_Isend", time, time,
                  [&] { check(OTF2_EvtWriter_MpiIsend(events_, nullptr, time, to, comm, tag, bytes, request)); });
}

Script& Script::irecv(Time time, std::uint64_t request, int from, int tag, std::uint64_t bytes, OTF2_CommRef comm) {
    (*requests_)[request] = [=](OTF2_EvtWriter* events, Time end) {
        check(OTF2_EvtWriter_MpiIrecv(events, nullptr, end, from, comm, tag, bytes, request));
    };
    return region("MPI_Irecv", time, time,
                  [&] { check(OTF2_EvtWriter_MpiIrecvRequest(events_, nullptr, time, request)); });
}

Script& Script::icollective(Time time, std::uint64_t request, const std::string& name, OTF2_CollectiveOp operation,
                            OTF2_CommRef comm) {
    (*requests_)[request] = [=](OTF2_EvtWriter* events, Time end) {
        check(OTF2_EvtWriter_NonBlockingCollectiveComplete(events, nullptr, end, operation, comm,
                                                           OTF2_COLLECTIVE_ROOT_NONE, 8, 8, request));
    };
    return region(name, time, time,
                  [&] { check(OTF2_EvtWriter_NonBlockingCollectiveRequest(events_, nullptr, time, request)); });
}

Script& Script::complete(const std::string& name, Time begin, Time end, const std::vector<std::uint64_t>& requests) {
    return region(name, begin, end, [&] {
        for (const std::uint64_t request : requests) requests_->at(request)(events_, end);
    });
}

Script& Script::collective(const std::string& name, OTF2_CollectiveOp operation, Time begin, Time end, Part part) {
    return region(name, begin, end, [&] {
        check(OTF2_EvtWriter_MpiCollectiveBegin(events_, nullptr, begin));
        check(OTF2_EvtWriter_MpiCollectiveEnd(events_, nullptr, end, operation, part.comm, part.root, part.sent,
                                              part.received));
    });
}

Script& Script::barrier(Time begin, Time end, OTF2_CommRef comm) {
    return collective("MPI_Barrier", OTF2_COLLECTIVE_OP_BARRIER, begin, end, {.sent = 0, .received = 0, .comm = comm});
}

Script& Script::allreduce(Time begin, Time end, OTF2_CommRef comm) {
    return collective("MPI_Allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE, begin, end, {.comm = comm});
}

Script& Script::note(Time time, const std::string& parameter, const std::string& value,
                     const std::map<std::string, std::uint64_t>& attributes) {
    const std::unique_ptr<OTF2_AttributeList, decltype(&OTF2_AttributeList_Delete)> list(OTF2_AttributeList_New(),
                                                                                         &OTF2_AttributeList_Delete);
    for (const auto& [name, number] : attributes) {
        check(OTF2_AttributeList_AddAttribute(list.get(), trace_.attribute(name), type_of(name),
                                              OTF2_AttributeValue{.uint64 = number}));
    }
    check(OTF2_EvtWriter_ParameterString(events_, list.get(), time, trace_.parameter(parameter), trace_.string(value)));
    return *this;
}

Script& Script::number(Time time, const std::string& parameter, std::uint64_t value) {
    check(OTF2_EvtWriter_ParameterUnsignedInt(events_, nullptr, time, trace_.parameter(parameter), value));
    return *this;
}

Script& Script::counter(Time time, const std::string& name, std::uint64_t value) {
    const OTF2_Type type = OTF2_TYPE_UINT64;
    const OTF2_MetricValue reading{.unsigned_int = value};
    check(OTF2_EvtWriter_Metric(events_, nullptr, time, trace_.metric(name), 1, &type, &reading));
    return *this;
}

Script& Script::hang(Time time, const std::string& call, const std::string& awaits, int peer, int tag) {
    enter(time, call);
    if (awaits == "collective") check(OTF2_EvtWriter_MpiCollectiveBegin(events_, nullptr, time));
    return note(time, std::string(names::parameter::awaits), awaits,
                {{"PEER", static_cast<std::uint32_t>(peer)},
                 {"TAG", static_cast<std::uint32_t>(tag)},
                 {"COMMUNICATOR", world}});
}

TraceWriter::TraceWriter(int ranks)
    : scratch_(otf2writer::temporary_directory() + "/synthetic-"),
      archive_(OTF2_Archive_Open(scratch_.directory().path.c_str(), names::archive, OTF2_FILEMODE_WRITE,
                                 OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX,
                                 OTF2_COMPRESSION_NONE)),
      nodes_(ranks) {
    check(OTF2_Archive_SetFlushCallbacks(archive_, &always_flush, nullptr));
    check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
    check(OTF2_Archive_OpenEvtFiles(archive_));
    std::vector<std::uint64_t> all(ranks);
    std::iota(all.begin(), all.end(), 0);
    define("group", "locations", [&](std::uint32_t self) -> Definition {
        return [=, name = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteGroup(out, self, name, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI,
                                                  OTF2_GROUP_FLAG_NONE, all.size(), all.data()));
        };
    });
    communicator(all);
    for (int rank = 0; rank < ranks; ++rank) thread(rank, 0);
}

TraceWriter::~TraceWriter() {
    if (archive_) OTF2_Archive_Close(archive_);
}

Script& TraceWriter::thread(int rank, int index) {
    const std::uint64_t location =
        otf2writer::Location{static_cast<std::uint32_t>(rank), static_cast<std::uint32_t>(index)}.id();
    if (!scripts_.contains(location)) {
        scripts_.try_emplace(location, *this, OTF2_Archive_GetEvtWriter(archive_, location)).first->second.requests_ =
            &requests_[rank];
    }
    return scripts_.at(location);
}

/// An empty name makes a new definition each time.
std::uint32_t TraceWriter::define(const std::string& kind, const std::string& name,
                                  const std::function<Definition(std::uint32_t)>& make) {
    auto& known = ids_[kind];
    const auto [place, is_new] =
        known.try_emplace(name.empty() ? "#" + std::to_string(known.size()) : name, known.size());
    if (is_new) {
        Definition definition = make(place->second);
        definitions_.push_back(std::move(definition));
    }
    return place->second;
}

OTF2_StringRef TraceWriter::string(const std::string& text) {
    return define("string", "=" + text, [&](std::uint32_t self) -> Definition {
        return [=](auto* out) { check(OTF2_GlobalDefWriter_WriteString(out, self, text.c_str())); };
    });
}

OTF2_RegionRef TraceWriter::region(const std::string& name) {
    return define("region", name, [&](std::uint32_t self) -> Definition {
        const bool is_mpi = name.starts_with("MPI_");
        const OTF2_StringRef file = string(is_mpi                        ? "MPI"
                                           : name.starts_with("kernel:") ? "KERNEL"
                                           : name.starts_with("section") ? "SECTION"
                                                                         : "");
        return [=, text = string(name), empty = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteRegion(out, self, text, text, empty, role_of(name),
                                                   is_mpi                      ? OTF2_PARADIGM_MPI
                                                   : name.starts_with("!$omp") ? OTF2_PARADIGM_OPENMP
                                                                               : OTF2_PARADIGM_USER,
                                                   OTF2_REGION_FLAG_NONE, file, 0, 0));
        };
    });
}

OTF2_AttributeRef TraceWriter::attribute(const std::string& name) {
    return define("attribute", name, [&](std::uint32_t self) -> Definition {
        return [=, text = string(name)](auto* out) {
            check(OTF2_GlobalDefWriter_WriteAttribute(out, self, text, text, type_of(name)));
        };
    });
}

OTF2_ParameterRef TraceWriter::parameter(const std::string& name) {
    return define("parameter", name, [&](std::uint32_t self) -> Definition {
        return [=, text = string(name)](auto* out) {
            check(OTF2_GlobalDefWriter_WriteParameter(out, self, text, OTF2_PARAMETER_TYPE_STRING));
        };
    });
}

OTF2_MetricRef TraceWriter::metric(const std::string& name, OTF2_MetricMode mode, OTF2_Type type) {
    return define("metric", name, [&](std::uint32_t self) -> Definition {
        return [=, text = string(name), unit = string("#")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteMetricMember(out, self, text, text, OTF2_METRIC_TYPE_PAPI, mode, type,
                                                         OTF2_BASE_DECIMAL, 0, unit));
            check(OTF2_GlobalDefWriter_WriteMetricClass(out, self, 1, &self, OTF2_METRIC_ASYNCHRONOUS,
                                                        OTF2_RECORDER_KIND_CPU));
        };
    });
}

OTF2_GroupRef TraceWriter::group(const std::vector<std::uint64_t>& members) {
    return define("group", "", [&](std::uint32_t self) -> Definition {
        return [=, name = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteGroup(out, self, name, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI,
                                                  OTF2_GROUP_FLAG_NONE, members.size(), members.data()));
        };
    });
}

OTF2_CommRef TraceWriter::communicator(const std::vector<std::uint64_t>& members,
                                       const std::vector<std::uint64_t>& remote) {
    return define("communicator", "", [&](std::uint32_t self) -> Definition {
        const OTF2_GroupRef first = group(members);
        const OTF2_GroupRef second = remote.empty() ? OTF2_UNDEFINED_GROUP : group(remote);
        return [=, name = string(self == world ? "MPI_COMM_WORLD" : "")](auto* out) {
            check(
                second == OTF2_UNDEFINED_GROUP
                    ? OTF2_GlobalDefWriter_WriteComm(out, self, name, first, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE)
                    : OTF2_GlobalDefWriter_WriteInterComm(out, self, name, first, second, world, OTF2_COMM_FLAG_NONE));
        };
    });
}

OTF2_CommRef TraceWriter::team(int rank, const std::vector<int>& threads) {
    const auto group_of = [&](const std::string& name, OTF2_GroupType type, auto members) {
        return define("group", name, [&](std::uint32_t self) -> Definition {
            return [=, empty = string("")](auto* out) {
                check(OTF2_GlobalDefWriter_WriteGroup(out, self, empty, type, OTF2_PARADIGM_OPENMP,
                                                      OTF2_GROUP_FLAG_NONE, members->size(), members->data()));
            };
        });
    };
    group_of("threads", OTF2_GROUP_TYPE_COMM_LOCATIONS, &team_locations_);
    const auto members = std::make_shared<std::vector<std::uint64_t>>();
    for (const int index : threads) {
        const std::uint64_t location = static_cast<std::uint64_t>(index) << 32 | rank;
        members->push_back(std::find(team_locations_.begin(), team_locations_.end(), location) -
                           team_locations_.begin());
        if (members->back() == team_locations_.size()) team_locations_.push_back(location);
    }
    return define("communicator", "", [&](std::uint32_t self) -> Definition {
        return [=, group = group_of("", OTF2_GROUP_TYPE_COMM_GROUP, members), name = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteComm(out, self, name, group, OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE));
        };
    });
}

OTF2_RmaWinRef TraceWriter::window(OTF2_CommRef comm) {
    return define("window", "", [&](std::uint32_t self) -> Definition {
        return [=, name = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteRmaWin(out, self, name, comm, OTF2_RMA_WIN_FLAG_NONE));
        };
    });
}

OTF2_IoHandleRef TraceWriter::file(OTF2_CommRef comm) {
    return define("file", "", [&](std::uint32_t self) -> Definition {
        return [=, name = string("")](auto* out) {
            check(OTF2_GlobalDefWriter_WriteIoHandle(out, self, name, OTF2_UNDEFINED_IO_FILE,
                                                     OTF2_UNDEFINED_IO_PARADIGM, OTF2_IO_HANDLE_FLAG_NONE, comm,
                                                     OTF2_UNDEFINED_IO_HANDLE));
        };
    });
}

void TraceWriter::add_property(int rank, std::string_view name, const std::string& value) {
    properties_.emplace_back([rank, key = string(std::string(name)), text = string(value)](auto* out) {
        check(OTF2_GlobalDefWriter_WriteLocationGroupProperty(out, rank, key, OTF2_TYPE_STRING,
                                                              OTF2_AttributeValue{.stringRef = text}));
    });
}

void TraceWriter::add_clock_offset(int rank, Time time, std::int64_t offset) {
    clock_offsets_.emplace(rank, std::pair(time, offset));
}

void TraceWriter::claim_mpirecord() {
    check(OTF2_Archive_SetProperty(archive_, names::format_property, "1", true));
}

/// They go ahead of all but the strings, since groups name locations.
void TraceWriter::define_ranks() {
    const OTF2_StringRef empty = string("");
    std::map<int, OTF2_StringRef> node_names;
    for (const int node : nodes_) node_names[node] = string("node" + std::to_string(node));
    definitions_.insert(definitions_.begin() + 1, [this, empty, node_names](auto* out) {
        for (const auto& [node, name] : node_names)
            check(OTF2_GlobalDefWriter_WriteSystemTreeNode(out, node, name, empty, OTF2_UNDEFINED_SYSTEM_TREE_NODE));
        for (std::size_t rank = 0; rank < nodes_.size(); ++rank) {
            check(OTF2_GlobalDefWriter_WriteLocationGroup(out, rank, empty, OTF2_LOCATION_GROUP_TYPE_PROCESS,
                                                          nodes_[rank], OTF2_UNDEFINED_LOCATION_GROUP));
        }
        for (const auto& [location, script] : scripts_) {
            check(OTF2_GlobalDefWriter_WriteLocation(out, location, empty, script.type_, script.declared_events_,
                                                     static_cast<std::uint32_t>(location)));
        }
    });
}

std::string TraceWriter::finish() {
    if (!archive_) return scratch_.directory().anchor();
    check(OTF2_Archive_OpenDefFiles(archive_));
    for (const auto& [location, script] : scripts_) {
        check(OTF2_Archive_CloseEvtWriter(archive_, script.events()));
        OTF2_DefWriter* local = OTF2_Archive_GetDefWriter(archive_, location);
        for (auto [offset, end] = clock_offsets_.equal_range(location & UINT32_MAX); offset != end; ++offset) {
            check(OTF2_DefWriter_WriteClockOffset(local, offset->second.first, offset->second.second, 0));
        }
        check(OTF2_Archive_CloseDefWriter(archive_, local));
    }
    check(OTF2_Archive_CloseDefFiles(archive_));
    check(OTF2_Archive_CloseEvtFiles(archive_));

    define_ranks();
    OTF2_GlobalDefWriter* out = OTF2_Archive_GetGlobalDefWriter(archive_);
    check(OTF2_GlobalDefWriter_WriteClockProperties(out, ticks_per_second_, 0, 0, OTF2_UNDEFINED_TIMESTAMP));
    for (const Definition& definition : definitions_) definition(out);
    for (const Definition& property : properties_) property(out);
    check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
    return scratch_.directory().anchor();
}

std::unique_ptr<Analysis> TraceWriter::analyze(const analyzer::Settings& settings) {
    return std::make_unique<Analysis>(team_, finish(), settings);
}

Times waits(const Analysis& analysis, analyzer::WaitKind kind) {
    return analysis.summary.wait(kind).sum.per_rank;
}

Time share_of(const analyzer::Shares& shares, const std::string& name) {
    for (const analyzer::Share& share : shares) {
        if (share.name == name) return share.time;
    }
    return 0;
}

std::uint64_t anomaly_count(const Analysis& analysis, const std::string& kind) {
    std::uint64_t count = 0;
    for (const analyzer::Anomaly& anomaly : analysis.anomalies) count += anomaly.kind == kind ? anomaly.count : 0;
    return count;
}

}  // namespace synthetic
