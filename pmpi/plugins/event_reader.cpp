#include "pmpi/plugins/event_reader.hpp"

#include <otf2/OTF2_GeneralDefinitions.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "otf2writer/names.hpp"

namespace pmpi {
namespace {

using otf2writer::Kind;
using otf2writer::Type;

/// Those that have no layout of their own.
enum Code : std::uint8_t {
    padding = 0x00,
    timestamp = 0x05,
    attribute_list = 0x06,
    enter = 0x0c,
    leave = 0x0d,
    metric = 0x1f,
    parameter_signed = 0x21,
};

constexpr std::uint8_t code_of(Type type) {
    return otf2writer::layout_of(type).code;
}

constexpr std::uint8_t all_ones = 0xff;

constexpr mpirecord_event blank{0, Dictionary::nothing, Dictionary::nothing, 0, 0, MPIRECORD_EVENT_OTHER, 0, -1, 0, 0};

}  // namespace

/// Past the record's end, everything is 0.
class EventReader::Fields {
public:
    /// Bytes may be loaded up to `readable`.
    Fields(const std::uint8_t* begin, const std::uint8_t* end, const std::uint8_t* readable)
        : next_(begin), end_(end), readable_(readable) {}

    std::uint8_t byte() { return next_ < end_ ? *next_++ : 0; }
    std::uint64_t fixed(unsigned size) {
        std::uint64_t value = 0;
        if (size == 0 || size > sizeof value || size > end_ - next_) return 0;
        if (readable_ - next_ >= 8) [[likely]] {
            std::memcpy(&value, next_, sizeof value);
        } else {
            std::memcpy(&value, next_, size);
        }
        next_ += size;
        return value & UINT64_MAX >> (64 - 8 * size);
    }
    std::uint64_t number() {
        const std::uint8_t size = byte();
        return size == all_ones ? UINT64_MAX : fixed(size);
    }
    std::uint32_t id() { return number(); }

private:
    const std::uint8_t* next_;
    const std::uint8_t* end_;
    const std::uint8_t* readable_;
};

EventReader::EventReader(const EventBytes& source, const Dictionary& dictionary)
    : dictionary_(dictionary), next_(source.bytes.data()), end_(next_ + source.bytes.size()), time_(source.time) {}

bool EventReader::read(std::vector<mpirecord_event>& events, std::size_t most) {
    events.assign(1, blank);  // the last is the one being filled in
    while (events.size() <= most && end_ - next_ >= 2 && next_[0] != padding) {
        // A record that is a single number has no length, but that number starts with its own.
        const std::uint8_t code = next_[0];
        const std::ptrdiff_t size = code == timestamp ? 9 : next_[1] == all_ones ? 2 : 2 + next_[1];
        const std::uint8_t* const end = next_ + std::min(size, end_ - next_);
        Fields fields(next_ + (code == timestamp || code == enter || code == leave ? 1 : 2), end, end_);
        next_ = end;
        if (code == timestamp) {
            time_ = fields.fixed(8);
        } else if (code == attribute_list) {
            read_attributes(fields, events.back());
        } else {
            events.back().time = time_;
            read_record(code, fields, events.back());
            events.push_back(blank);
        }
    }
    events.pop_back();
    return !events.empty();
}

void EventReader::read_attributes(Fields& fields, mpirecord_event& event) const {
    for (std::uint32_t left = std::min<std::uint32_t>(fields.id(), otf2writer::Encoder::max_attributes); left > 0;
         --left) {
        const std::uint32_t id = fields.id();
        const std::uint64_t value = fields.byte() == OTF2_TYPE_UINT8 ? fields.byte() : fields.number();
        if (id == otf2writer::standard::call_site) {
            event.text = dictionary_.string(value);
        } else if (id == otf2writer::standard::call_count) {
            event.number = static_cast<double>(value);
        } else if (dictionary_.text(Kind::attribute, id) == otf2writer::names::attribute::bytes) {
            event.bytes = value;
        }
    }
}

void EventReader::read_record(std::uint8_t code, Fields& fields, mpirecord_event& event) const {
    const auto message = [&](mpirecord_event_kind kind) {
        const std::uint32_t peer = fields.id();
        event.kind = kind;
        event.communicator = fields.id();
        event.peer = dictionary_.world_rank(event.communicator, peer);
        event.tag = static_cast<std::int32_t>(fields.id());
        event.bytes = fields.number();
    };
    const auto access = [&](mpirecord_event_kind kind) {
        event.kind = kind;
        event.communicator = dictionary_.reference(Kind::window, fields.id(), 0);
        event.peer = dictionary_.world_rank(event.communicator, fields.id());
        if (code == code_of(Type::rma_atomic)) fields.byte();
        event.bytes = fields.number();
    };
    const auto instant = [&] {
        event.kind = MPIRECORD_EVENT_INSTANT;
        event.name = dictionary_.text(Kind::parameter, fields.id());
        return fields.number();
    };
    switch (code) {
    case enter:
    case leave: {
        const std::uint32_t region = fields.id();
        event.kind = code == enter ? MPIRECORD_EVENT_ENTER : MPIRECORD_EVENT_LEAVE;
        event.name = dictionary_.text(Kind::region, region);
        event.region = dictionary_.region_kind(region);
        if (code == leave && event.number == 0) event.number = 1;
        break;
    }
    case code_of(Type::send):
    case code_of(Type::isend): message(MPIRECORD_EVENT_SEND); break;
    case code_of(Type::recv):
    case code_of(Type::irecv): message(MPIRECORD_EVENT_RECEIVE); break;
    case code_of(Type::collective_end):
    case code_of(Type::icollective_end):
        fields.byte();
        event.kind = MPIRECORD_EVENT_COLLECTIVE;
        event.communicator = fields.id();
        event.peer = dictionary_.world_rank(event.communicator, fields.id());
        event.bytes = fields.number();
        event.number = static_cast<double>(fields.number());
        break;
    case code_of(Type::rma_put):
    case code_of(Type::rma_atomic): access(MPIRECORD_EVENT_PUT); break;
    case code_of(Type::rma_get): access(MPIRECORD_EVENT_GET); break;
    case code_of(Type::io_complete): {
        const std::uint32_t handle = fields.id();
        // Plugins hear only of MPI-IO, whose files have a communicator.
        if (dictionary_.reference(Kind::io_handle, handle, 1) == otf2writer::no_id) break;
        event.kind = MPIRECORD_EVENT_FILE;
        event.name = dictionary_.text(Kind::file, dictionary_.reference(Kind::io_handle, handle, 0));
        event.bytes = fields.number();
        break;
    }
    case code_of(Type::parameter_string): event.text = dictionary_.string(instant()); break;
    case code_of(Type::parameter_unsigned): event.number = static_cast<double>(instant()); break;
    case parameter_signed: event.number = static_cast<double>(static_cast<std::int64_t>(instant())); break;
    case metric: {
        const std::uint32_t id = fields.id();
        fields.byte();
        const std::uint8_t type = fields.byte();
        const std::uint64_t bits = fields.number();
        event.kind = MPIRECORD_EVENT_METRIC;
        event.name = dictionary_.text(Kind::metric, id);
        event.text = dictionary_.text(Kind::metric, id, 2);
        event.number = type == OTF2_TYPE_DOUBLE  ? std::bit_cast<double>(bits)
                       : type == OTF2_TYPE_INT64 ? static_cast<double>(static_cast<std::int64_t>(bits))
                                                 : static_cast<double>(bits);
        break;
    }
    default: break;
    }
}

}  // namespace pmpi
