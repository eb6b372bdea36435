"""An ONNX model as a teacher. Its first input takes raw features, and its first output gives actions or scores."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np

from outgrow.core.errors import InputError, missing_extra
from outgrow.core.types import Array, Env
from outgrow.teachers.batched import Answer, BatchTeacher
from outgrow.teachers.observations import raw_features


def onnx_teacher(path: Path, env: Env) -> BatchTeacher:
    try:
        import onnxruntime
    except ImportError:
        raise missing_extra("onnx", f"The teacher {path}") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Its idle threads would spin on the core that learning needs.
    try:
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(f"{path} is cut off, damaged or not an ONNX model: {error}") from None
    spec, inputs, output = env.spec, session.get_inputs(), session.get_outputs()[0]
    if len(inputs) != 1:
        raise InputError(f"{path} has {len(inputs)} inputs, but a teacher gets one: the matrix of features.")
    decode, one_at_a_time = raw_features(spec), inputs[0].shape[:1] == [1]

    def model(rows: Array, legal: Array | None, memory: Array) -> Answer:
        batches = decode(rows)[:, None] if one_at_a_time else [decode(rows)]
        said = np.concatenate([session.run([output.name], {inputs[0].name: batch})[0] for batch in batches])
        # Nothing in the file says whether scores are values or logits, so they only ever pick the action.
        return Answer(scores=said) if not spec.continuous and said.size > len(rows) else Answer(said)

    fingerprint = hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    return BatchTeacher(str(path), fingerprint, spec, model, traceable=False, has_values=False)
