#!/usr/bin/env python3
"""Hold real embedding models and rerankers to sentence-transformers, from the folder and in Q8_0.

The texts are the lines of sentences.txt, and all of them joined, which is too long and is cut. A reranker
scores them for each of those lines that is a question. Needs sentence-transformers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer

HERE = Path(__file__).resolve().parent
LINES = (HERE / "sentences.txt").read_text(encoding="utf-8").splitlines()
TEXTS = [*LINES, " ".join(LINES)]
QUERIES = [line for line in LINES if line.endswith("?")]
LEAST_COSINE = {"folder": 0.9999, "Q8_0": 0.999}
LEAST_AGREED = {"folder": len(TEXTS), "Q8_0": 1}  # places from the top of each ranking


def embed(weft: Path, model: Path, *flags: str) -> np.ndarray:
    command = [weft, "embed", "-m", model, "--stdin", "--truncate", "--embd-output-format", "array", *flags]
    done = subprocess.run(
        list(map(str, command)), input="\n".join(TEXTS), capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        sys.exit(done.stderr)
    return np.array(json.loads(done.stdout))


def report(passed: bool, folder: Path, kind: str, figures: str) -> bool:
    print(f"{'ok' if passed else 'FAILED':6} {folder.name:40} {kind:6} {figures}", flush=True)
    return passed


def check_embeddings(weft: Path, folder: Path, models: dict[str, Path]) -> list[bool]:
    want = SentenceTransformer(str(folder), device="cpu").encode(
        TEXTS, batch_size=8, normalize_embeddings=True
    )
    results = []
    for kind, model in models.items():
        cosines = (embed(weft, model) * want).sum(1)
        figures = (
            f"cosine: least {cosines.min():.7f} (line {cosines.argmin() + 1}), mean {cosines.mean():.7f}"
        )
        results.append(report(cosines.min() >= LEAST_COSINE[kind], folder, kind, figures))
    return results


def check_rankings(weft: Path, folder: Path, models: dict[str, Path]) -> list[bool]:
    reference = CrossEncoder(str(folder), device="cpu")
    want = np.array(
        [reference.predict([(q, t) for t in TEXTS], batch_size=8, activation_fn=lambda x: x) for q in QUERIES]
    )
    results = []
    for kind, model in models.items():
        got = np.array([embed(weft, model, "--query", query)[:, 0] for query in QUERIES])
        order = (-got).argsort(1)
        n_agreed = (order == (-want).argsort(1)).cumprod(1).sum(1)
        in_our_order = np.take_along_axis(want, order, 1)
        widest_swap = (in_our_order - np.minimum.accumulate(in_our_order, 1)).max()
        figures = (
            f"the first {', '.join(map(str, n_agreed))} of {len(TEXTS)} places agree; scores within "
            f"{np.abs(got - want).max():.4f}; swapped texts were at most {widest_swap:.4f} apart"
        )
        results.append(report(n_agreed.min() >= LEAST_AGREED[kind], folder, kind, figures))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--weft", type=Path, default=HERE.parent / "build" / "weft")
    args = parser.parse_args()
    results = []
    for folder in args.folders:
        with tempfile.TemporaryDirectory() as scratch:
            models = {"folder": folder, "Q8_0": Path(scratch) / "q8_0.gguf"}
            subprocess.run(
                [args.weft, "quantize", folder, models["Q8_0"], "Q8_0"], check=True, capture_output=True
            )
            is_reranker = "ForSequenceClassification" in (folder / "config.json").read_text()
            results += (check_rankings if is_reranker else check_embeddings)(args.weft, folder, models)
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
