"""Road networks in the format of Transportation Networks for Research."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mirrorjax.games import RoadNetwork
from mirrorjax.io._text import blaming, read_text
from mirrorjax.io._tokens import DECIMAL

_MOST_BYTES = 128_000_000
_MOST_LINKS = 1_000_000
_MOST_TRIPS = 5_000_000
_IF_LARGER = "Load the numbers yourself, and pass them to `mj.games.RoadNetwork`."
_COLUMNS = "tail", "head", "capacity", "length", "free-flow time", "B", "power", "speed", "toll"
_NEEDED_COLUMNS = 7
_TAG = re.compile(r"<([^<>]*+)>([^~]*+)")
_TRIP = re.compile(r"origin\s*+([^\s;]*+)|([^\s:;]++)\s*+:\s*+([^\s:;]*+)|[^\s;]++", re.IGNORECASE)


class _Field(NamedTuple):
    line: int
    text: str

    def number(self, meaning: str, least: float = 0) -> float:
        if not (DECIMAL.fullmatch(self.text) and least <= float(self.text) < math.inf):
            kind = "a finite number" if least < 0 else f"a finite number of at least {least:g}"
            raise self.error(f"{meaning} must be {kind}, written like 1234.5")
        return float(self.text)

    def whole(self, meaning: str) -> int:
        if not re.fullmatch(r"[0-9]{1,18}(\.0*)?", self.text):
            raise self.error(f"{meaning} must be a whole number")
        return int(self.text.partition(".")[0])

    def error(self, rule: str) -> ValueError:
        return ValueError(f"line {self.line}: {rule}, not {self.text[:60]!r}.")


Tags = dict[str, _Field]


def read_tntp(
    net: str | os.PathLike[str],
    trips: str | os.PathLike[str],
    *,
    toll_weight: float | None = None,
    length_weight: float | None = None,
) -> RoadNetwork:
    """The road network of a TNTP file of links and its file of trips.

    Links keep the file's order, and nodes their numbers. Nodes below the first through node become
    terminals. Trips of no demand, and from a zone to itself, are left out. A link's toll becomes
    `toll_weight * toll + length_weight * length`; the weights default to the file's `<TOLL FACTOR>`
    and `<DISTANCE FACTOR>`, or else to 0. Each file may have up to 128 MB, with up to a million
    links and five million trips.

    Raises:
        ValueError: The content is wrong or incomplete. The message names the line and the cause.
        OSError: A file cannot be opened.
    """
    net, trips = Path(net), Path(trips)
    with blaming(net):
        tags, lines = _read_lines(net)
        links, numbers = _read_links(tags, lines)
        first_through = _first_through_node(tags)
        toll_weight = _weight(toll_weight, tags, "TOLL FACTOR")
        length_weight = _weight(length_weight, tags, "DISTANCE FACTOR")
    nodes = {node for link in links for node in link}
    with blaming(trips):
        demand = _read_demand(*_read_lines(trips), nodes)
    capacity, length, time, b, power, toll = numbers.T
    return RoadNetwork(
        links,
        list(demand),
        np.array(list(demand.values())),
        time,
        capacity=capacity,
        b=b,
        power=power,
        toll=toll_weight * toll + length_weight * length,
        terminals=[node for node in nodes if node < first_through],
    )


def _read_lines(path: Path) -> tuple[Tags, Iterator[_Field]]:
    """The tags at the top of a file, and the lines below them, without comments."""
    lines = _lines(read_text(path, _MOST_BYTES, _IF_LARGER))
    tags = {}
    for line in lines:
        if not (tag := _TAG.match(line.text)):
            raise line.error("until <END OF METADATA>, a line must begin with a <TAG> or with ~")
        if (name := " ".join(tag[1].upper().split())) == "END OF METADATA":
            return tags, lines
        tags[name] = _Field(line.line, tag[2].strip())
    raise ValueError("the file ends before <END OF METADATA>. Is it a complete TNTP file?")


def _lines(text: str) -> Iterator[_Field]:
    line, start = 1, 0
    for match in re.finditer(r"\S[^\n]*+", text):
        line, start = line + text.count("\n", start, match.start()), match.start()
        if content := match[0].partition("~")[0].strip():
            yield _Field(line, content)


def _first_through_node(tags: Tags) -> int:
    if "FIRST THRU NODE" in tags:
        return tags["FIRST THRU NODE"].whole("<FIRST THRU NODE>")
    zones, nodes = tags.get("NUMBER OF ZONES"), tags.get("NUMBER OF NODES")
    if zones and nodes and zones.text == nodes.text:
        return 0  # where every node is a zone, paths have to cross zones
    raise ValueError("<FIRST THRU NODE> is missing. Give 1 if paths may cross every node.")


def _weight(given: float | None, tags: Tags, name: str) -> float:
    if given is not None:
        return given
    return tags[name].number(f"<{name}>") if name in tags else 0.0


def _read_links(tags: Tags, lines: Iterator[_Field]) -> tuple[list[tuple[int, int]], np.ndarray]:
    """Each link's ends, and its capacity, length, free-flow time, B, power and toll."""
    if "NUMBER OF LINKS" not in tags:
        raise ValueError("<NUMBER OF LINKS> is missing. Give the links first, and then the trips.")
    declared = tags["NUMBER OF LINKS"]
    if not 0 < (count := declared.whole("<NUMBER OF LINKS>")) <= _MOST_LINKS:
        raise declared.error(f"<NUMBER OF LINKS> must be from 1 to {_MOST_LINKS:,}")
    links, rows, width = [], [], None
    for line in lines:
        if not (words := line.text.rstrip("; \t").split(maxsplit=100)):
            continue
        # Columns are known by position, so a missing value would shift the others.
        if len(words) != (width := width or max(len(words), _NEEDED_COLUMNS)):
            raise line.error(f"a link needs {width} columns ({', '.join(_COLUMNS[:7])}, ...)")
        if len(links) == count:
            raise line.error(f"after the {count:,} links of <NUMBER OF LINKS> the file must end")
        fields = {name: _Field(line.line, x) for name, x in zip(_COLUMNS, words, strict=False)}
        links.append((fields["tail"].whole("the tail"), fields["head"].whole("the head")))
        rows.append(_link_numbers(fields))
    if len(links) < count:
        raise ValueError(
            f"line {declared.line} declares {count:,} links, but the file has {len(links):,}. If "
            "none is missing, correct that line."
        )
    return links, np.array(rows)


def _link_numbers(fields: dict[str, _Field]) -> list[float]:
    capacity, length, time, b, power = (fields[x].number(f"the {x}") for x in _COLUMNS[2:7])
    if capacity == 0 and b > 0 and power > 0:
        raise fields["capacity"].error("unless B or the power is 0, the capacity must be positive")
    toll = fields["toll"].number("the toll", -np.finfo(float).max) if "toll" in fields else 0.0
    return [capacity or math.inf, length, time, b, power, toll]


def _read_demand(
    tags: Tags, lines: Iterator[_Field], nodes: set[int]
) -> dict[tuple[int, int], float]:
    """The positive demand between different zones."""
    demand, total = {}, 0.0
    for trip, field in _entries(lines):
        total += (amount := field.number("a demand"))
        if amount == 0 or trip[0] == trip[1]:
            continue
        fault = None
        if not nodes.issuperset(trip):
            fault = "has an end that no link touches. Do the two files belong together?"
        elif trip in demand:
            fault = "is given twice. Keep one entry, with the sum if both count."
        elif len(demand) == _MOST_TRIPS:
            fault = f"is one more than the {_MOST_TRIPS:,} that are read. {_IF_LARGER}"
        if fault:
            raise ValueError(f"line {field.line}: the trip from {trip[0]} to {trip[1]} {fault}")
        demand[trip] = amount
    if not demand:
        raise ValueError("no trip between two zones has any demand.")
    declared = tags.get("TOTAL OD FLOW")
    # Entries and totals are rounded, but a larger difference means that trips were lost.
    if declared and not math.isclose(total, declared.number("<TOTAL OD FLOW>"), rel_tol=1e-4):
        raise ValueError(
            f"line {declared.line} declares a total of {declared.text[:60]}, but the trips sum to "
            f"{total:.10g}. If none is missing, correct or remove that line."
        )
    return demand


def _entries(lines: Iterator[_Field]) -> Iterator[tuple[tuple[int, int], _Field]]:
    origin = None
    for line, text in lines:
        for match in _TRIP.finditer(text):
            if match[1] is not None:
                origin = _Field(line, match[1]).whole("an origin")
            elif match[2] is None or origin is None:
                rule = "trips must read 'Origin 1' and then 'destination : demand;'"
                raise _Field(line, match[0]).error(rule)
            else:
                yield (
                    (origin, _Field(line, match[2]).whole("a destination")),
                    _Field(line, match[3]),
                )
