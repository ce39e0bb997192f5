"""The multilingual sentence encoder that the lexicon learns from. Only training needs it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from ...arrays import NDArray
from ...storage import load_arrays, save_arrays

TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_CACHE_KIND = "teacher vectors"
_BATCH = 128
_WORD_START = "\u2581"


class Teacher:
    """Gives texts their unit vectors, and keeps those in the file `cache` for the next run."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._tokenizer = AutoTokenizer.from_pretrained(TEACHER, revision=_REVISION)
        self._known: dict[str, NDArray[np.float16]] = {}
        if cache.exists():
            with load_arrays(cache, _CACHE_KIND, 1) as (_, saved):
                self._known = dict(zip(json.loads(saved["texts"].tobytes()), saved["vectors"]))

    def common_words(self, count: int) -> list[str]:
        """The commonest words of the encoder's own vocabulary, in all its languages."""
        numbers = self._tokenizer.get_vocab()
        words = (
            piece.lstrip(_WORD_START).lower()
            for piece in sorted(numbers, key=numbers.__getitem__)
            if (piece[0] == _WORD_START and len(piece) > 4) or (piece > "\u3040" and len(piece) > 1)
        )
        return list(dict.fromkeys(word for word in words if word.isalpha()))[:count]

    def vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        new = sorted(set(texts) - set(self._known))
        if new:
            self._encode(new)
            arrays: dict[str, NDArray] = {
                "texts": np.frombuffer(json.dumps(list(self._known)).encode(), np.uint8),
                "vectors": np.stack(list(self._known.values())),
            }
            self._cache.parent.mkdir(parents=True, exist_ok=True)
            save_arrays(self._cache, _CACHE_KIND, 1, {}, arrays)
        return np.stack([self._known[text] for text in texts]).astype(np.float32)

    def _encode(self, texts: list[str]) -> None:
        encoder = AutoModel.from_pretrained(TEACHER, revision=_REVISION).eval()
        by_length: dict[int, list[tuple[str, list[int]]]] = {}
        for text, pieces in zip(texts, self._tokenizer(texts)["input_ids"]):
            by_length.setdefault(len(pieces), []).append((text, pieces))
        # Batches of one length need no padding.
        for alike in by_length.values():
            for start in range(0, len(alike), _BATCH):
                names, rows = zip(*alike[start : start + _BATCH])
                with torch.inference_mode():
                    states = encoder(input_ids=torch.tensor(rows)).last_hidden_state
                vectors = torch.nn.functional.normalize(states.mean(1))
                self._known.update(zip(names, vectors.half().numpy()))
