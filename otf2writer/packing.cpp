#include "otf2writer/packing.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace otf2writer {
namespace {

constexpr std::size_t longest_phrase = sizeof(Shape::Bytes);
constexpr std::size_t most_shapes = 8192;

// OTF2's framing.
constexpr std::uint8_t chunk_code = 3, time_code = 5, attributes_code = 6, enter_code = 12, leave_code = 13;
constexpr std::size_t chunk_header_size = 18, stamp_size = 9;

/// What follows a run of phrases that were as predicted. A larger number names a shape.
enum Step : std::uint8_t { literal_step, new_shape_step, predicted_shape_step, first_shape_step };
constexpr std::uint8_t timed_mark = 0x80;

/// A time difference is a bucket, which holds its three highest bits and their place, and then the bits below those.
constexpr unsigned most_low_bits = 56;

template <class T>
[[gnu::always_inline]] inline T load_at(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

/// The lane at byte `at` of some bytes, with zeros past their first `size`.
[[gnu::always_inline]] inline Shape::Lane lane_of(const std::uint8_t* bytes, std::size_t size, std::size_t at) {
    static constexpr auto ones_then_zeros = [] {
        std::array<std::uint8_t, 2 * longest_phrase> mask{};
        std::fill_n(mask.begin(), longest_phrase, 0xff);
        return mask;
    }();
    return load_at<Shape::Lane>(bytes + at) & load_at<Shape::Lane>(&ones_then_zeros[longest_phrase - size + at]);
}

Shape::Bytes first_bytes(const std::uint8_t* bytes, std::size_t size) {
    return {lane_of(bytes, size, 0), lane_of(bytes, size, 16), lane_of(bytes, size, 32)};
}

/// Calls `work` with the numbers of the lanes that the shape uses, as constants. Most shapes use one or two.
template <class Work>
[[gnu::always_inline]] inline auto with_lanes(const Shape& shape, Work work) {
    if (shape.size <= sizeof(Shape::Lane)) return work(std::make_index_sequence<1>());
    if (shape.size <= 2 * sizeof(Shape::Lane)) return work(std::make_index_sequence<2>());
    return work(std::make_index_sequence<3>());
}

/// For an occurrence that is as predicted.
template <std::size_t... lane>
[[gnu::always_inline]] inline void confirm(Shape& shape, std::index_sequence<lane...> /*lanes*/) {
    ((shape.last[lane] += shape.stride[lane], shape.change[lane] = shape.stride[lane]), ...);
}

/// Confirms the occurrence at `bytes` if it is as predicted.
template <std::size_t... lane>
[[gnu::always_inline]] inline bool try_to_confirm(Shape& shape, const std::uint8_t* bytes,
                                                  std::index_sequence<lane...> lanes) {
    const auto found = [&](std::size_t at) __attribute__((always_inline)) {
        return at + 1 < lanes.size() ? load_at<Shape::Lane>(bytes + 16 * at) : lane_of(bytes, shape.size, 16 * at);
    };
    const auto wrong =
        std::bit_cast<std::array<std::uint64_t, 2>>((((shape.last[lane] + shape.stride[lane]) ^ found(lane)) | ...));
    if ((wrong[0] | wrong[1]) != 0) return false;
    confirm(shape, lanes);
    return true;
}

/// For any other.
[[gnu::always_inline]] inline void learn(Shape& shape, const Shape::Bytes& change) {
    for (std::size_t lane = 0; lane < change.size(); ++lane) {
        shape.last[lane] += change[lane];
        shape.stride[lane] = change[lane] & std::bit_cast<Shape::Lane>(change[lane] == shape.change[lane]);
    }
    shape.change = change;
}

/// Shape 0 stands before the first phrase, and for "no prediction". No phrase has it.
void start_shapes(std::vector<Shape>& shapes) {
    shapes.assign(1, {});
}

class TimeWriter {
public:
    TimeWriter(std::uint8_t* buckets, std::uint8_t* bits) : bucket_(buckets), bits_(bits) {}

    bool can_reach(std::uint64_t time) const { return (time - last_) >> (most_low_bits + 3) == 0; }

    [[gnu::always_inline]] void add(Shape& shape, std::uint64_t time) {
        const std::uint64_t difference = time - std::exchange(last_, time);
        const unsigned low_bits = 61 - std::countl_zero(difference | 4);
        const std::uint64_t high = difference >> low_bits;
        const auto bucket = static_cast<std::uint8_t>(4 * std::uint64_t{low_bits} + high);
        const std::uint8_t before = std::exchange(shape.bucket, bucket);
        *bucket_++ = bucket - before;
        pending_ |= (difference ^ high << low_bits) << count_;
        count_ += low_bits;
        std::memcpy(bits_, &pending_, sizeof pending_);
        bits_ += count_ / 8;
        pending_ >>= count_ & ~7U;
        count_ &= 7;
    }

    const std::uint8_t* end_of_buckets() const { return bucket_; }
    const std::uint8_t* end_of_bits() const { return bits_ + (count_ > 0 ? 1 : 0); }

private:
    std::uint8_t* bucket_;
    std::uint8_t* bits_;
    std::uint64_t last_ = 0;
    std::uint64_t pending_ = 0;
    unsigned count_ = 0;
};

class TimeReader {
public:
    /// Eight readable bytes follow `bits`.
    TimeReader(std::string_view buckets, std::string_view bits)
        : bucket_(buckets.data()), end_(bucket_ + buckets.size()), bits_(bits.data()), bit_count_(8 * bits.size()) {}

    [[gnu::always_inline]] std::uint64_t next(Shape& shape) {
        if (bucket_ == end_) [[unlikely]] {
            if (bucket_ != nullptr) throw DamagedBlock();
            return 0;
        }
        const unsigned bucket = shape.bucket += *bucket_++;
        const unsigned low_bits = std::max(bucket / 4, 1U) - 1;
        const std::uint64_t bits = load_at<std::uint64_t>(bits_ + position_ / 8) >> position_ % 8;
        position_ += low_bits;
        if (position_ > bit_count_) [[unlikely]]
            throw DamagedBlock();
        const std::uint64_t unit = std::uint64_t{1} << low_bits;
        return last_ += (bucket - 4 * low_bits) * unit + (bits & (unit - 1));
    }

private:
    const char* bucket_;
    const char* end_;
    const char* bits_;
    std::size_t bit_count_;
    std::size_t position_ = 0;
    std::uint64_t last_ = 0;
};

/// Records of one number have no length, but the number starts with its own, which is 255 for no bytes.
[[gnu::always_inline]] inline std::size_t record_size(const std::uint8_t* record) {
    return record[1] == UINT8_MAX ? 2 : 2 + record[1];
}

/// The records at `at`, as far as they make one phrase.
struct Phrase {
    std::size_t size = 0;
    std::uint64_t key = 0;  // of what its shape fixes: types, lengths, regions and the attributes of an Enter
    bool begins_call = false;

    explicit Phrase(const std::uint8_t* at) {
        const auto mix = [&](std::uint64_t word) { key = std::rotl((key ^ word) * 0x9e3779b97f4a7c15, 29); };
        std::size_t attributes = SIZE_MAX;
        while (at[size] > time_code && size + record_size(at + size) <= longest_phrase) {
            const std::uint8_t code = at[size];
            const std::size_t begin = std::exchange(size, size + record_size(at + size));
            std::size_t fixed = begin + 2, from = begin;
            if (code == enter_code || code == leave_code) fixed = size;
            if (code == enter_code && attributes != SIZE_MAX) from = attributes, begins_call = true;
            for (; from + 8 < fixed; from += 8) mix(load_at<std::uint64_t>(at + from));
            mix(load_at<std::uint64_t>(at + from) << 8 * (from + 8 - fixed));
            attributes = code == attributes_code ? begin : SIZE_MAX;
            if (code == leave_code) break;
        }
    }
};

/// What is read around a phrase without a look at the chunk's end.
constexpr std::size_t look_ahead = stamp_size + longest_phrase + 8;

std::string_view bytes_between(const std::uint8_t* begin, const std::uint8_t* end) {
    return {reinterpret_cast<const char*>(begin), static_cast<std::size_t>(end - begin)};
}

}  // namespace

struct Packer::Position {
    const std::uint8_t* at;
    TimeWriter times;
    std::size_t run = 0;  // phrases as predicted since the last step
    std::uint16_t shape = 0;
};

/// Nearly all of a chunk passes here. A store of a byte may change any member, so the loop works on copies.
[[gnu::flatten, gnu::noinline]] void Packer::follow_predictions(Position& position, const std::uint8_t* limit) {
    Position local = position;
    Shape* const shapes = shapes_.data();
    for (std::uint16_t next = shapes[local.shape].next; next != 0 && local.at < limit; ++local.run) {
        Shape& shape = shapes[next];
        const std::uint8_t* body = local.at;
        std::uint64_t time = 0;
        const bool timed = shape.timed;
        if (timed) {
            time = load_at<std::uint64_t>(body + 1);
            if (*body != time_code || !local.times.can_reach(time)) break;
            body += stamp_size;
        }
        if (!with_lanes(shape, [&](auto lanes) { return try_to_confirm(shape, body, lanes); })) break;
        local.at = body + shape.size;
        local.shape = std::exchange(next, shape.next);
        if (timed) local.times.add(shape, time);
    }
    position = local;
}

void Packer::add_literal(Position& position, std::size_t size) {
    append_varint(steps_, std::exchange(position.run, 0));
    steps_.push_back(literal_step);
    append_text(dictionary_, bytes_between(position.at, position.at + size));
    position.at += size;
}

void Packer::describe_phrase(Position& position, const std::uint8_t* end) {
    const std::uint8_t* const at = position.at;
    const std::size_t left = end - at;
    if (left <= look_ahead || (*at < time_code && *at != chunk_code)) return add_literal(position, left);
    if (*at == chunk_code) return add_literal(position, chunk_header_size);
    const bool timed = *at == time_code;
    const auto time = load_at<std::uint64_t>(at + 1);
    if (timed && !position.times.can_reach(time)) return add_literal(position, stamp_size);
    const std::uint8_t* const body = timed ? at + stamp_size : at;
    const Phrase phrase(body);
    if (!timed && phrase.size == 0) return add_literal(position, std::min(left, record_size(at)));

    // Equal keys make no mistake for all that, since every byte that differs is written.
    const std::uint16_t call = phrase.begins_call ? 0 : shapes_[position.shape].call;
    const std::uint64_t hash = (phrase.key + 2 * std::uint64_t{call} + (timed ? 1 : 0)) * 0x9e3779b97f4a7c15;
    const auto tag = static_cast<std::uint32_t>(hash >> 32) << 16;
    std::size_t slot = hash >> (64 - std::bit_width(most_shapes));
    std::uint16_t id = 0;
    for (; (id = by_key_[slot]) != 0; slot = (slot + 1) % (2 * most_shapes)) {
        if (by_key_[slot] == (tag | id) && shapes_[id].size == phrase.size && shapes_[id].timed == timed) break;
    }
    if (id == 0 && shapes_.size() == most_shapes) return add_literal(position, body + phrase.size - at);

    append_varint(steps_, std::exchange(position.run, 0));
    const Shape::Bytes bytes = first_bytes(body, phrase.size);
    if (id == 0) {
        id = shapes_.size();
        by_key_[slot] = tag | id;
        shapes_.push_back({.last = bytes,
                           .call = phrase.begins_call ? id : call,
                           .size = static_cast<std::uint8_t>(phrase.size),
                           .timed = timed,
                           .bucket = shapes_[position.shape].bucket});
        steps_.push_back(new_shape_step);
        dictionary_.push_back(static_cast<char>(phrase.size | (timed ? timed_mark : 0)));
        dictionary_ += bytes_between(body, body + phrase.size);
    } else {
        Shape& shape = shapes_[id];
        append_varint(steps_, id == shapes_[position.shape].next ? predicted_shape_step : first_shape_step + id);
        const Shape::Bytes change{bytes[0] - shape.last[0], bytes[1] - shape.last[1], bytes[2] - shape.last[2]};
        const auto changes = std::bit_cast<std::array<char, longest_phrase>>(change);
        const auto surprises = std::bit_cast<std::array<std::uint64_t, longest_phrase / 8>>(
            Shape::Bytes{change[0] ^ shape.stride[0], change[1] ^ shape.stride[1], change[2] ^ shape.stride[2]});
        for (std::size_t word = 0; word < surprises.size(); ++word) {
            for (std::uint64_t rest = surprises[word]; rest != 0;) {
                const unsigned byte = std::countr_zero(rest) / 8;
                rest &= ~(std::uint64_t{0xff} << 8 * byte);
                steps_.push_back(static_cast<char>(8 * word + byte + 1));
                changes_.push_back(changes[8 * word + byte]);
            }
        }
        steps_.push_back(0);
        learn(shape, change);
    }
    if (timed) position.times.add(shapes_[id], time);
    shapes_[std::exchange(position.shape, id)].next = id;
    position.at = body + phrase.size;
}

const PackedChunk& Packer::pack(std::span<const std::uint8_t> chunk) {
    if (room_ <= chunk.size()) {
        buckets_ = std::make_unique_for_overwrite<std::uint8_t[]>(chunk.size() / stamp_size + 1);
        bits_ = std::make_unique_for_overwrite<std::uint8_t[]>(chunk.size() + 8);
        room_ = chunk.size() + 1;
    }
    start_shapes(shapes_);
    by_key_.assign(2 * most_shapes, 0);
    for (std::string* bytes : {&dictionary_, &steps_, &changes_, &packed_.outline, &packed_.times}) bytes->clear();

    const std::uint8_t* const end = chunk.data() + chunk.size();
    Position position{chunk.data(), {buckets_.get(), bits_.get()}};
    while (position.at != end) {
        follow_predictions(position, end - std::min(look_ahead, chunk.size()));
        describe_phrase(position, end);
    }

    for (const std::string* bytes : {&dictionary_, &steps_, &changes_})
        compressor_.append(packed_.outline, *bytes, Compressor::Effort::quick);
    compressor_.append(packed_.times, bytes_between(buckets_.get(), position.times.end_of_buckets()),
                       Compressor::Effort::entropy_only);
    packed_.times += bytes_between(bits_.get(), position.times.end_of_bits());
    return packed_;
}

[[gnu::flatten]] std::size_t Unpacker::unpack(std::string_view outline, std::string_view times,
                                              std::span<std::uint8_t> chunk) {
    // A phrase of two bytes takes at most 7 of steps.
    const std::size_t largest_part = 4 * chunk.size();
    ByteReader parts(outline);
    for (std::string* bytes : {&dictionary_, &steps_, &changes_}) decompressor_.take(parts, *bytes, largest_part);
    TimeReader clock({}, {});
    if (!times.empty()) {
        ByteReader rest(times);
        decompressor_.take(rest, buckets_, largest_part);
        bits_.assign(rest.rest()).append(8, '\0');
        clock = {buckets_, {bits_.data(), rest.rest().size()}};
    }

    static_assert(slack >= stamp_size + longest_phrase);
    if (chunk.size() < slack) throw DamagedBlock();
    std::uint8_t* at = chunk.data();
    const std::uint8_t* const limit = at + chunk.size() - slack;
    const auto write = [&](Shape & shape, std::size_t lanes) __attribute__((always_inline)) {
        const std::size_t size = shape.size;
        if (shape.timed) {
            const std::uint64_t time = clock.next(shape);
            *at = time_code;
            std::memcpy(at + 1, &time, sizeof time);
            at += stamp_size;
        }
        std::memcpy(at, &shape.last, lanes * sizeof(Shape::Lane));
        at += size;
        if (at > limit) [[unlikely]]
            throw DamagedBlock();
    };

    start_shapes(shapes_);
    ByteReader dictionary(dictionary_), steps(steps_), changes(changes_);
    for (std::size_t current = 0; !steps.empty();) {
        Shape* const shapes = shapes_.data();
        for (std::uint64_t run = steps.varint(); run > 0; --run) {
            current = shapes[current].next;
            if (current == 0) [[unlikely]]
                throw DamagedBlock();
            Shape& shape = shapes[current];
            with_lanes(shape, [&](auto lanes) {
                confirm(shape, lanes);
                write(shape, lanes.size());
            });
        }
        const std::uint64_t step = steps.varint();
        if (step == literal_step) {
            const std::string_view bytes = dictionary.text();
            if (bytes.size() > static_cast<std::size_t>(limit - at)) throw DamagedBlock();
            at = std::copy(bytes.begin(), bytes.end(), at);
            continue;
        }
        std::size_t id = shapes_.size();
        if (step == new_shape_step) {
            const std::uint8_t head = dictionary.byte();
            const std::string_view bytes = dictionary.take(head & ~timed_mark);
            if (head == 0 || bytes.size() > longest_phrase || id == most_shapes) throw DamagedBlock();
            shapes_.push_back({.size = static_cast<std::uint8_t>(bytes.size()),
                               .timed = (head & timed_mark) != 0,
                               .bucket = shapes[current].bucket});
            std::memcpy(&shapes_.back().last, bytes.data(), bytes.size());
        } else {
            id = step == predicted_shape_step ? shapes[current].next : step - first_shape_step;
            if (id == 0 || id >= shapes_.size()) throw DamagedBlock();
            auto change = std::bit_cast<std::array<std::uint8_t, longest_phrase>>(shapes[id].stride);
            while (const std::size_t place = steps.byte()) {
                if (place > shapes[id].size) throw DamagedBlock();
                change[place - 1] = changes.byte();
            }
            learn(shapes[id], std::bit_cast<Shape::Bytes>(change));
        }
        write(shapes_[id], shapes_[id].last.size());
        shapes_[std::exchange(current, id)].next = id;
    }
    return at - chunk.data();
}

}  // namespace otf2writer
