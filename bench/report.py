"""The benchmark's results, as a Markdown table and as a chart."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from html import escape
from statistics import geometric_mean


@dataclass
class Result:
    name: str
    macs: dict[str, int]  # by kind: "int8" and "f32"
    seconds: float = 0
    peers: dict[str, float] = field(default_factory=dict)  # their seconds, less the cost of a call
    differences: dict[str, float] = field(default_factory=dict)  # from Tenon's outputs, as a share of their range
    left_out: dict[str, str] = field(default_factory=dict)  # peers that do not count, and why
    thread_gains: tuple[float, float] | None = None  # Tenon's, and the plain loop's

    @property
    def rival(self) -> str | None:
        return min((name for name in self.peers if name not in self.left_out), key=self.peers.__getitem__, default=None)

    @property
    def speed_up(self) -> float:
        return self.peers[self.rival] / self.seconds if self.rival else math.nan


def number(value: float) -> str:
    """Three digits, with no exponent."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(value)))}f}" if value > 0 else "0"


def plain(text: str) -> str:
    return "".join(f"\\{each}" if each in "\\|*`[]<>" else each for each in " ".join(text.split()))


def peer_cell(result: Result, peer: str) -> str:
    if peer not in result.peers:
        return "fails" if peer in result.left_out else ""
    time = number(result.peers[peer] * 1e6)
    return f"({time})" if peer in result.left_out else time


def table_row(result: Result, peers: list[str], peaks: dict[str, float]) -> list[str]:
    floor = sum(macs / peaks[kind] for kind, macs in result.macs.items())
    return [
        plain(result.name),
        number(sum(result.macs.values()) / 1e6),
        number(result.seconds * 1e6),
        *(peer_cell(result, peer) for peer in peers),
        f"**{result.speed_up:.2f}**" if result.rival else "",
        f"{100 * floor / result.seconds:.0f} %",
        f"{result.differences[result.rival]:.1g}" if result.rival else "",
        *(f"{gain:.2f}" for gain in result.thread_gains or ()),
    ]


def summary(results: list[Result]) -> str:
    compared = [result for result in results if result.rival]
    if not compared:
        return "No peer ran these models."
    mean = geometric_mean(result.speed_up for result in compared)
    return f"Geometric mean of the speed-up over the fastest peer, on {len(compared)} of {len(results)}: {mean:.2f}."


def markdown(results: list[Result], peers: list[str], peaks: dict[str, float], setting: dict[str, str]) -> str:
    """`peaks` are the multiply-adds in a second of all the threads."""
    heads = ["Model", "MMAC", *(f"{name}, µs" for name in ["Tenon", *peers]), "Speed-up", "Of peak", "Difference"]
    if any(result.thread_gains for result in results):
        heads += ["Gain from threads", "A plain loop's gain"]
    lines = ["| " + " | ".join(heads) + " |", "|---" + "|--:" * (len(heads) - 1) + "|"]
    lines += ["| " + " | ".join(table_row(result, peers, peaks)) + " |" for result in results]
    slower = [f"{plain(result.name)} ({result.rival})" for result in results if result.speed_up < 1]
    lines += ["", summary(results) + (f" A peer is faster on {', '.join(slower)}." if slower else ""), ""]
    lines += [f"- {key}: {plain(value)}" for key, value in setting.items()]
    for result in results:
        lines += [
            f"- {peer} does not count on {plain(result.name)}: {plain(why)}" for peer, why in result.left_out.items()
        ]
    return "\n".join(lines) + "\n"


# An image cannot know the page's theme, so there is no background, and these stand out from both white and black.
INK, FASTER, SLOWER = "#768390", "#2f81f7", "#db6d28"
TIMES = "\N{MULTIPLICATION SIGN}"
ROW, TOP, PLOT_WIDTH, LETTER = 20, 58, 440, 7.5


def label(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(text)}</text>'


def chart(results: list[Result]) -> str:
    """A bar for each model, from 1 on a logarithmic axis, so that a loss looks as large as the same gain."""
    rows = sorted((result for result in results if result.rival), key=lambda result: -result.speed_up)
    powers = [math.log2(result.speed_up) for result in rows]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    left = 20 + LETTER * max((len(result.name) for result in rows), default=0)
    width, bottom = left + PLOT_WIDTH + 160, TOP + ROW * len(rows)

    def place(power: float) -> float:
        return left + PLOT_WIDTH * (power - low) / (high - low)

    title = "Tenon's speed as a multiple of the fastest peer's"
    parts = [f"<title>{title}</title>", label(8, 20, title, 'font-size="16" font-weight="bold"')]
    parts.append(label(8, 40, summary(results)))
    for power in map(float, range(low, high + 1)):
        line = f'd="M{place(power):.1f} {TOP - 4}V{bottom + 4}" stroke="{INK}"'
        parts.append(f'<path {line} opacity="{0.25 if power else 1}"/>')
        parts.append(label(place(power), bottom + 20, f"{2.0**power:g}{TIMES}", 'text-anchor="middle"'))
    for index, (result, power) in enumerate(zip(rows, powers)):
        y = TOP + ROW * index
        start, end = sorted((place(0), place(power)))
        size = f'x="{start:.1f}" y="{y + 3}" width="{end - start:.1f}" height="{ROW - 6}"'
        parts.append(f'<rect {size} rx="2" fill="{FASTER if power >= 0 else SLOWER}"/>')
        parts.append(label(left - 10, y + 14.5, result.name, 'text-anchor="end"'))
        parts.append(label(end + 6, y + 14.5, f"{result.speed_up:.2f}{TIMES}", 'font-weight="bold"'))
        parts.append(label(width - 4, y + 14.5, str(result.rival), 'text-anchor="end" font-size="12"'))
    frame = f'width="{width:.0f}" height="{bottom + 30}" viewBox="0 0 {width:.0f} {bottom + 30}" role="img"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {style}>', *parts, "</svg>\n"])
