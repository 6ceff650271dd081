"""examples/wake-word, from training to an update of its weights, on the emulated board."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from programs import call

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TENON", ROOT / "build/tenon")).resolve()
SAID = ["hello", "computer", "banana", "workshop", "company", "umbrella", "computer", "workshop"]


def make(project, *words, status=0):
    settings = f"TENON={PROGRAM}", f"PYTHON={sys.executable}", "CFLAGS=-O2 -Wall -Wextra -Werror"
    return call(project, "timeout", 600, "make", *settings, *words, status=status)


def words_heard(printed, said=SAID):
    """For each time that it listened. Word i starts at 2i + 1 s, and must wake the board within 1.2 s."""
    heard = []
    for turn in printed.split("\nlistening\n")[1:]:
        times = [int(time) - 1000 for time in re.findall(r"^woken at (\d+) ms$", turn, re.MULTILINE)]
        assert all(300 < time % 2000 < 1200 for time in times), turn
        heard.append([said[time // 2000] for time in times])
    return heard


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "wake word"
    shutil.copytree(ROOT / "examples/wake-word", folder, ignore=shutil.ignore_patterns("out"))
    make(folder)
    return folder


def test_it_wakes_at_its_word_alone_and_after_the_update_at_the_other(project):
    printed = make(project)
    assert words_heard(printed) == [["computer"] * 2, ["workshop"] * 2]
    assert "update taken" in printed
    assert "train.py" not in printed
    assert "gcc" not in printed


def test_it_stays_asleep_at_words_that_it_was_not_trained_against(project):
    said = ["elephant", "jupiter", "laptop", "telephone", "strawberry", "keyboard"]
    assert not set(said) & set((project / "other_words.txt").read_text().split())
    assert words_heard(make(project, f"SAID={' '.join(said)}"), said) == [[], []]


def test_both_words_give_the_same_firmware_and_other_weights(project):
    make(project, "out/workshop/firmware.bin")
    first, second = project / "out/computer", project / "out/workshop"
    assert (first / "firmware.bin").read_bytes() == (second / "firmware.bin").read_bytes()
    assert (first / "wake.weights").read_bytes() != (second / "wake.weights").read_bytes()


def test_a_damaged_update_leaves_the_first_word(project):
    weights = bytearray((project / "out/workshop/wake.weights").read_bytes())
    weights[len(weights) // 2] ^= 1
    (project / "damaged.weights").write_bytes(weights)
    printed = make(project, "UPDATE=damaged.weights")
    assert "update refused" in printed
    assert words_heard(printed) == [["computer"] * 2] * 2


def test_another_kind_of_recording_is_refused(project):
    call(project, "espeak-ng", "-w", "fast.wav", "computer")
    assert "at 16 kHz" in make(project, "RECORDING=fast.wav", status=2)


def test_without_slices_the_watchdog_bites(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    assert "the watchdog was not fed" in make(copy, "-W", "wake.tenon", "SLICE=100000000", status=2)


def test_the_code_passes_the_audit(project, tenon, tmp_path):
    for name in "wake.c", "wake.h":
        shutil.copy(project / "out/computer" / name, tmp_path)
    tenon("audit", ".", "--target", "cortex-m4")


def test_the_guide_quotes_the_example():
    guide = (ROOT / "docs/guide-wake-word.md").read_text()
    sources = "".join(path.read_text() for path in (ROOT / "examples/wake-word").glob("*.*"))
    quoted = re.findall(r"^```(?:c|tenon)\n(.*?)^```", guide, re.MULTILINE | re.DOTALL)
    assert len(quoted) == 4
    for text in quoted:
        assert " ".join(text.split()) in " ".join(sources.split())
