#!/usr/bin/env python3
"""Measures the size of the HTML report, and how much longer Chromium takes to show it than an empty page."""
import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from analysis import BUILD, MPIANALYZE, Command, events_in, halo_trace, interleaved, ring_trace


def screenshot(directory: Path, url: str) -> Command:
    """Starts the browser, loads the page and paints it."""
    return [os.environ.get("MPIANALYZE_CHROMIUM", "chromium"), "--headless", "--disable-gpu", "--disable-quic",
            "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--log-level=3", *(["--no-sandbox"] if os.geteuid() == 0 else []), "--window-size=1400,900",
            f"--user-data-dir={directory / 'profile'}", f"--screenshot={directory / 'screenshot.png'}", url]


def sampled_trace(directory: Path) -> Path:
    """The halo exchange with 8 samples in each round, nearly each of a rank's in a calling context of its own."""
    trace = directory / "halo-4096-sampled"
    if not trace.exists():
        subprocess.run([BUILD / "programs/halo-trace", trace, "64", "54", "8"], check=True)
    return trace / "trace.otf2"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, help="keep the traces (700 MB) here, for the next run")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        traces = options.traces or directory
        traces.mkdir(parents=True, exist_ok=True)
        page, empty = directory / "page.html", directory / "empty.html"
        empty.write_text("<!DOCTYPE html>")
        for name, trace in (("ring, 2 ranks", ring_trace(traces, 2, 10)),
                            ("halo, 4,096 ranks", halo_trace(traces, 64, 64)),
                            ("halo with stacks, 4,096 ranks", sampled_trace(traces))):
            text, both = interleaved([[MPIANALYZE, trace], [MPIANALYZE, trace, "--html", page]], options.repeats)
            print(f"{name}, {events_in(trace):,} events: {page.stat().st_size / 1e6:.1f} MB")
            print(f"  mpianalyze {text.seconds:.2f} s, with --html {both.seconds:.2f} s")
            urls = [empty.as_uri(), page.as_uri(), page.as_uri() + "#tab=timeline",
                    page.as_uri() + "#tab=stacks&of=time&for=rank"]
            start, summary, timeline, flames = interleaved([screenshot(directory, url) for url in urls],
                                                           options.repeats)
            print(f"  Chromium: an empty page {start.seconds:.2f} s; "
                  f"the summary {summary.seconds - start.seconds:+.2f} s, "
                  f"the timeline {timeline.seconds - start.seconds:+.2f} s, "
                  f"a rank's flame graph {flames.seconds - start.seconds:+.2f} s", flush=True)


if __name__ == "__main__":
    main()
