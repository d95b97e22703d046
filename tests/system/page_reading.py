"""Reads figures and colours off the report page."""
import json
from urllib.parse import parse_qsl

import pytest

from browser import seconds
from harness import MPIANALYZE, run

PARTS = {"Computing": "computing", "File I/O": "file_io", "Communicating": "communicating", "Waiting": "waiting",
         "Starting and ending": "starting_and_ending"}
# Of a timeline on several nodes, in pixels.
LEFT_MARGIN, RIGHT_MARGIN, AXIS = 150, 112, 40


def report_on(trace, *flags, page="page.html"):
    """Writes the page, and returns the JSON."""
    return json.loads(run(MPIANALYZE, trace, "--html", page, "--json", "-", *flags).stdout)


def shown(value):
    """The page gives three digits."""
    return pytest.approx(value, rel=0.006, abs=1e-9)


def fragment(browser):
    return dict(parse_qsl(browser.evaluate("location.hash")[1:]))


def pair(browser, key):
    return [float(number) for number in fragment(browser)[key].split(",")]


def time_split(browser, selector):
    return {"file_io": 0, **{PARTS[row[0]]: seconds(row[1]) for row in browser.rows(selector)[:5] if row[0] in PARTS}}


def point(browser, time, lane, depth=0.15, lanes=3, left=LEFT_MARGIN, top=AXIS):
    """Where a time lies on one of the lanes, by default on one of the relay's."""
    box = browser.box(".timeline canvas")
    begin, end = pair(browser, "time")
    return (box["x"] + left + (time - begin) / (end - begin) * (box["width"] - left - RIGHT_MARGIN),
            box["y"] + top + (lane + depth) * (box["height"] - top - 4) / lanes)


def colour_at(browser, x, y):
    """The names in the style sheet of the colour that the timeline has there."""
    return browser.evaluate(f"""(() => {{
        const canvas = document.querySelector('.timeline canvas');
        const box = canvas.getBoundingClientRect();
        const copy = new OffscreenCanvas(1, 1).getContext('2d');
        copy.drawImage(canvas, Math.round(box.x - {x}), Math.round(box.y - {y}));
        const hex = [...copy.getImageData(0, 0, 1, 1).data].map((byte) => byte.toString(16).padStart(2, '0'));
        return ['computing', 'mpi', 'waiting', 'blamed', 'path', 'counter'].filter((name) =>
            getComputedStyle(canvas).getPropertyValue('--' + name).trim() === '#' + hex.slice(0, 3).join(''));
    }})()""")
