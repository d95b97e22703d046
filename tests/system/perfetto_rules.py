"""What Perfetto's trace processor makes of Chrome trace events.

The rules are those of its JSON importer, sorter, slice tracker and flow tracker, as its source had them in August 2026.
"""
from collections import Counter, defaultdict

DEEPEST = 512


def nanoseconds(microseconds):
    return round(microseconds * 1000)


def order(event):
    """At one time, ends come first, then whole slices from the longest, and then the rest as in the file."""
    place = {"E": float("-inf"), "X": -nanoseconds(event.get("dur", 0))}.get(event["ph"], 0)
    return nanoseconds(event["ts"]), place


class Imported:
    """`slices` are events with a `dur` and a `parent`, `flows` pairs of slices, and `errors` counts by their kind."""

    def __init__(self, events):
        self.slices, self.flows, self.errors = [], [], Counter()
        self._stacks, self._started = defaultdict(list), {}
        for event in sorted((event for event in events if event["ph"] != "M"), key=order):
            handle = {"B": self._begin, "X": self._begin, "E": self._end, "s": self._flow, "f": self._flow,
                      "C": self._count}[event["ph"]]
            handle(event, self._stacks[event["pid"], event["tid"]], nanoseconds(event["ts"]))
        self.errors.update("unfinished slice" for item in self.slices if item["end"] is None)

    def _drop_ended(self, stack, now, is_instant=False):
        while stack and stack[-1]["end"] is not None and stack[-1]["end"] <= now:
            if is_instant and stack[-1]["begin"] == now:
                break
            stack.pop()

    def _begin(self, event, stack, now):
        end = now + nanoseconds(event["dur"]) if event["ph"] == "X" else None
        self._drop_ended(stack, now, end == now)
        if end is not None and any(item["end"] is not None and now < item["end"] < end for item in stack):
            self.errors["overlapping slice"] += 1
        elif len(stack) >= DEEPEST or (end is not None and end < now):
            self.errors["dropped slice"] += 1
        else:
            self.slices.append({**event, "begin": now, "end": end, "parent": stack[-1] if stack else None})
            stack.append(self.slices[-1])

    def _end(self, _, stack, now):
        self._drop_ended(stack, now)
        if not stack or stack[-1]["end"] is not None:
            self.errors["misplaced end"] += 1
            return
        item = stack.pop()
        item.update(end=now, dur=(now - item["begin"]) / 1000)

    def _flow(self, event, stack, _):
        key = event["id"], event["cat"], event["name"]
        if not stack or (event["ph"] == "f" and event.get("bp") != "e"):
            self.errors["flow outside a slice"] += 1
        elif event["ph"] == "s":
            self.errors.update(["flow started twice"] * (key in self._started))
            self._started[key] = stack[-1]
        elif key not in self._started:
            self.errors["flow without a start"] += 1
        else:
            # Whichever end the file names first, a flow leaves the slice that begins first.
            self.flows.append(sorted([self._started[key], stack[-1]], key=lambda item: item["begin"]))

    def _count(self, event, *_):
        if not event.get("args") or not all(isinstance(value, (int, float)) for value in event["args"].values()):
            self.errors["counter without a number"] += 1
