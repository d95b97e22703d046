#pragma once

#include <vector>

#include "pmpi/include/mpirecord/plugin.h"
#include "pmpi/plugins/dictionary.hpp"
#include "pmpi/plugins/tap.hpp"

namespace pmpi {

/// Turns what otf2writer::Encoder wrote into the events of plugins, one for each record.
class EventReader {
public:
    /// Both outlive the reader.
    EventReader(const EventBytes& source, const Dictionary& dictionary);

    /// Replaces `events` with the next, at most `most`. False if there are none.
    bool read(std::vector<mpirecord_event>& events, std::size_t most);

private:
    class Fields;

    void read_attributes(Fields& fields, mpirecord_event& event) const;
    void read_record(std::uint8_t code, Fields& fields, mpirecord_event& event) const;

    const Dictionary& dictionary_;
    const std::uint8_t* next_;
    const std::uint8_t* end_;
    std::uint64_t time_;
};

}  // namespace pmpi
