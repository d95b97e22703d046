#include "analyzer/export/html/tracks.hpp"

#include <cfloat>
#include <cmath>

namespace analyzer::html {

void put(Bytes& bytes, std::uint64_t number) {
    for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
    bytes += static_cast<char>(number);
}

void put_signed(Bytes& bytes, std::int64_t number) {
    put(bytes, static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63));
}

void PieceTrack::add(const Piece& piece) {
    if (piece.interval.empty()) return;
    const bool kept = detail_.keeps(piece.interval);
    if (kept) flush();
    if (merged_++ == 0) {
        pending_ = piece;
        longest_ = piece.interval.length();
    } else {
        pending_.code = Piece::mixed;
        pending_.interval.end = piece.interval.end;
        pending_.in_mpi += piece.in_mpi;
        pending_.waiting += piece.waiting;
        pending_.in_start_or_end += piece.in_start_or_end;
        pending_.in_files += piece.in_files;
        if (piece.interval.length() > longest_) {
            longest_ = piece.interval.length();
            pending_.path = piece.path;
        }
    }
    if (kept || pending_.interval.length() >= detail_.resolution) flush();
}

void PieceTrack::flush() {
    if (merged_ == 0) return;
    if (count_++ == 0) put(records_, pending_.interval.begin - written_);
    put(records_, pending_.code);
    put(records_, pending_.interval.length());
    put(records_, pending_.path);
    if (pending_.code >= Piece::wait) put_signed(records_, static_cast<std::int32_t>(pending_.cause));
    if (pending_.code == Piece::mixed) {
        put_signed(records_, merged_);
        for (const Duration part : {pending_.in_mpi, pending_.waiting, pending_.in_start_or_end, pending_.in_files})
            put(records_, part);
    }
    merged_ = 0;
}

void PieceTrack::finish(Bytes& bytes) {
    flush();
    if (count_ == 0) put(records_, 0);
    put(bytes, count_);
    bytes += records_;
}

void SpanTrack::add(Interval interval, std::uint32_t label) {
    interval.begin = std::max(interval.begin, added_);
    if (interval.empty()) return;
    const bool kept = detail_.keeps(interval);
    if (kept || interval.begin - pending_begin_ >= detail_.resolution) flush();
    if (pending_.empty()) pending_begin_ = interval.begin;
    pending_[label] += interval.length();
    added_ = interval.end;
    if (kept) flush();
}

void SpanTrack::flush() {
    Duration covered = 0;
    for (const auto& [label, time] : pending_) covered += time;
    // The labels share the gaps between the merged intervals in proportion.
    Duration gaps = added_ - pending_begin_ - covered;
    Time begin = pending_begin_;
    for (const auto& [label, time] : pending_) {
        const Duration own_gaps = scaled(gaps, time, covered);
        gaps -= own_gaps;
        covered -= time;
        put(records_, begin - written_);
        put(records_, time + own_gaps);
        put(records_, label);
        put(records_, own_gaps);
        written_ = begin += time + own_gaps;
        ++count_;
    }
    pending_.clear();
}

void SpanTrack::finish(Bytes& bytes) {
    flush();
    put(bytes, count_);
    bytes += records_;
}

void LevelTrack::add(Interval interval, double level) {
    interval.begin = std::max(interval.begin, pending_.end);
    if (interval.empty() || !std::isfinite(level)) return;
    const bool kept = detail_.keeps(interval);
    if (kept) flush();
    pending_ = {pending_.empty() ? interval.begin : pending_.begin, interval.end};
    integral_ += level * static_cast<double>(interval.length());
    if (kept || pending_.length() >= detail_.resolution) flush();
}

void LevelTrack::flush() {
    if (pending_.empty()) return;
    put(records_, pending_.begin - written_);
    put(records_, pending_.length());
    const double mean = integral_ / static_cast<double>(pending_.length());
    pack(records_, static_cast<float>(std::clamp<double>(mean, -FLT_MAX, FLT_MAX)));
    written_ = pending_.begin = pending_.end;
    integral_ = 0;
    ++count_;
}

void LevelTrack::finish(Bytes& bytes) {
    flush();
    put(bytes, count_);
    bytes += records_;
}

bool OperationTrack::add(Interval interval, std::uint32_t kind, std::uint64_t bytes, std::uint32_t subject,
                         Time launched) {
    if (!detail_.keeps(interval)) return false;
    put_signed(records_, interval.begin - std::exchange(written_, interval.begin));
    put(records_, kind);
    put(records_, bytes);
    put(records_, subject);
    if (kind == on_device) put_signed(records_, interval.begin - launched);
    ++count_;
    return true;
}

void OperationTrack::finish(Bytes& bytes) {
    put(bytes, count_);
    bytes += records_;
}

}  // namespace analyzer::html
