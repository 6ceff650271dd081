"""English for calibrating and judging language models, from the manual that comes with every Python."""

from __future__ import annotations

import random
import re
from pydoc_data.topics import topics
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer


def is_prose(sentence: str) -> bool:
    """The manual also holds code, tables and grammar."""
    return 6 <= sentence.count(" ") <= 40 and re.fullmatch(r"[A-Z][A-Za-z ,;-]+\.", sentence) is not None


def sentences(seed: int) -> list[str]:
    """Each once, so that any two parts of the list are disjoint."""
    found: set[str] = set()
    for page in topics.values():
        for paragraph in page.split("\n\n"):
            found.update(filter(is_prose, re.split(r"(?<=\.) ", " ".join(paragraph.split()))))
    return random.Random(seed).sample(sorted(found), len(found))


def token_lists(hub_name: str, texts: list[str]) -> list[list[int]]:
    tokenizer: Any = Tokenizer.from_file(hf_hub_download(hub_name, "tokenizer.json"))
    tokenizer.no_padding()
    return [tokenizer.encode(text).ids for text in texts]
