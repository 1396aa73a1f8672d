"""Running a sentence-embedding model (Reimers and Gurevych 2019) with ONNX Runtime, and caching its vectors by text."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from xxhash import xxh3_64, xxh3_128_digest

from matinee import progress
from matinee.arrays import Ints
from matinee.errors import MatineeError
from matinee.kernels import parallel

WEIGHTS, TOKENIZER, POOLING = "onnx/model.onnx", "tokenizer.json", "1_Pooling/config.json"
MAX_TOKENS = 128  # About 90 words, and the length that the default model was trained on.
BATCH = 16


class SentenceModel:
    """A model in a folder. Vectors are int8, scaled to a largest entry of 127, since only their direction counts."""

    def __init__(self, folder: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped, unused-ignore]
        from tokenizers import Tokenizer

        self.weights = folder / (WEIGHTS if (folder / WEIGHTS).exists() else "model.onnx")
        self.folder = folder
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Batches run side by side instead, so no sum depends on the thread count.
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
            self.session = onnxruntime.InferenceSession(self.weights, options, ["CPUExecutionProvider"])
            pooling = json.loads((folder / POOLING).read_text()) if (folder / POOLING).exists() else {}
            self.pooled = slice(1 if pooling.get("pooling_mode_cls_token") else None)  # The tokens that are averaged.
            self.width = self._forward(np.array(self._tokens(["a"]))).shape[1]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            needs = f"it needs {TOKENIZER} and {WEIGHTS} (or model.onnx)"
            raise MatineeError(f"{folder} holds no usable sentence model ({str(error)[:200]}); {needs}") from error

    def embed(self, texts: list[str]) -> Ints:
        """Shape (texts, width)."""
        vectors = np.empty((len(texts), self.width), np.int8)
        for rows, batch in self._batches(texts, None):
            vectors[rows] = batch
        return vectors

    def embed_cached(self, texts: list[str]) -> Ints:
        """As `embed`, but each text is embedded once on this machine. An interrupted run keeps what it has done."""
        path = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "matinee", self._cache_name)  # noqa: PTH111
        keys = [xxh3_128_digest(text.encode()) for text in texts]
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as db:
                db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
                lookup = "SELECT key, vector FROM vectors WHERE key = ?"
                found = dict(row for key in keys for row in db.execute(lookup, (key,)))
                new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
                new_keys = list(new)
                for rows, batch in self._batches(list(new.values()), "Embedding" if len(new) > BATCH else None):
                    done = {new_keys[row]: vector.tobytes() for row, vector in zip(rows, batch, strict=True)}
                    with db:
                        db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", done.items())
                    found |= done
        except (OSError, sqlite3.Error) as error:
            progress.warn(f"embeddings are not cached in {path} ({error}); set XDG_CACHE_HOME to a writable folder")
            return self.embed(texts)
        return np.frombuffer(b"".join(found[key] for key in keys), np.int8).reshape(-1, self.width)

    @cached_property
    def _cache_name(self) -> str:
        """By content, since a name or a folder may come to hold another model."""
        digest = xxh3_64(f"{MAX_TOKENS} {self.pooled}".encode())
        for file in (self.weights, self.folder / TOKENIZER):
            digest.update(file.read_bytes())
        return f"embeddings-{digest.hexdigest()}.sqlite"

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        from tokenizers import Truncation

        return [one.ids for one in self.tokenizer.encode_batch(texts, padding=None, truncation=Truncation(MAX_TOKENS))]

    def _batches(self, texts: list[str], label: str | None) -> Iterator[tuple[list[int], Ints]]:
        """Rows of `texts` and their vectors. A batch holds texts of one length, so nothing is padded."""
        tokens, by_length = self._tokens(texts), defaultdict(list)
        for row, ids in enumerate(tokens):
            by_length[len(ids)].append(row)
        batches = [rows[part] for rows in by_length.values() for part in parallel.blocks(len(rows), BATCH)]
        results = parallel.stream(lambda rows: (rows, self._forward(np.array([tokens[row] for row in rows]))), batches)
        yield from progress.track(results, label, len(batches))

    def _forward(self, ids: Ints) -> Ints:
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = self.session.run(None, {one.name: inputs[one.name] for one in self.session.get_inputs()})[0]
        vectors = output[:, self.pooled].mean(axis=1) if output.ndim == 3 else output
        scaled: Ints = np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8)
        return scaled


@cache
def load_model(name: str, download: bool = False) -> SentenceModel:
    """The model in a folder, or of a name on Hugging Face. The network is used only with `download`, and only once."""
    try:
        return SentenceModel(Path(name) if Path(name).is_absolute() else _snapshot(name, download))
    except ImportError as error:
        raise MatineeError("embeddings need the text extra: pip install 'matinee[text]'") from error


def _snapshot(name: str, download: bool) -> Path:
    from huggingface_hub import hf_hub_download

    def fetch(offline: bool) -> Path:
        return [Path(hf_hub_download(name, file, local_files_only=offline)) for file in (WEIGHTS, TOKENIZER)][1].parent

    with suppress(OSError, ValueError):
        return fetch(offline=True)
    if not download:
        raise MatineeError(f"{name} is not on this machine; fetch it with `hf download {name} {WEIGHTS} {TOKENIZER}`")
    progress.note(f"Downloading {name} from Hugging Face.")
    try:
        folder = fetch(offline=False)
    except Exception as error:  # Those of the hub, and of its HTTP client.
        fix = f"name a folder, or a model on Hugging Face that has {WEIGHTS} and {TOKENIZER}"
        raise MatineeError(f'cannot download "{name}" ({type(error).__name__}); {fix}') from error
    with suppress(OSError):  # Few models have it.
        hf_hub_download(name, POOLING)
    return folder
