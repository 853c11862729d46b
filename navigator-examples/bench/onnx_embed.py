"""Times ONNX Runtime on Navigator's own model file: tokenizing, running and pooling one text at a time.

Each line of input is a JSON list of texts. Each line of output has their seconds on one thread, and on all cores.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import CompiledTokenizer, Tokenizer


def open_session(weights: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def time_embedding(session: onnxruntime.InferenceSession, tokenizer: CompiledTokenizer, text: str) -> float:
    began = time.perf_counter()
    # The file asks for padding to 128 tokens, which would make ONNX Runtime look several times slower.
    ids = np.array([tokenizer.encode(text, padding=None).ids], dtype=np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    vector = session.run(None, inputs)[0][0].mean(axis=0)
    vector /= np.linalg.norm(vector)
    return time.perf_counter() - began


def main() -> None:
    onnxruntime.disable_telemetry_events()
    weights = next(Path(sys.argv[1]).rglob("model.onnx"))
    tokenizer = Tokenizer.from_file(str(weights.parent.parent / "tokenizer.json")).compile()
    sessions = [open_session(weights, threads) for threads in (1, 0)]
    for line in sys.stdin:
        texts = json.loads(line)
        times = [[time_embedding(session, tokenizer, text) for text in texts] for session in sessions]
        print(json.dumps(times), flush=True)


if __name__ == "__main__":
    main()
