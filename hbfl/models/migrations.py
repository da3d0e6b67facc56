"""From each checkpoint format to the next. These work on the stored dictionary alone."""

import json
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch.nn.functional import pad

Content = dict[str, Any]


def _widen_encoder_head(content: Content) -> Content:
    """Format 1 had one encoder, and a linear head on the first 23 of today's features."""
    if content["architecture"] != "encoder":
        return content
    old = content["weights"]
    weights = {
        name.replace("encoder.", "readers.0.model.", 1): weight
        for name, weight in old.items()
        if name.startswith("encoder.")
    }
    config = json.loads(content["files"]["config.json"].numpy().tobytes())
    added = 9 + 2 * transformers.AutoConfig.for_model(**config).hidden_size
    weights |= {
        "head.mean": pad(old["mean"], (0, added)),
        "head.spread": pad(old["spread"], (0, added), value=1),
        "head.scale": torch.tensor([0.0, 1.0]),
        "head.linear.weight": pad(old["head.weight"], (0, added)),
        "head.linear.bias": old["head.bias"],
        "head.hidden.weight": torch.zeros(32, 32),
        "head.hidden.bias": torch.zeros(32),
        "head.output.weight": torch.zeros(1, 32),
    }
    files = {f"0/{name}": raw for name, raw in content["files"].items()}
    return content | {"settings": {"encoders": 1}, "files": files, "weights": weights}


def _add_history_and_search(content: Content) -> Content:
    """Format 2 lacked the sources trained on, a control, and a model's own generation settings.

    It had other names for two of the encoder estimator's parts.
    """
    content = content | {"seen": {"hashes": torch.zeros(0, dtype=torch.long), "complete": False}}
    content["control_weights"] = {}
    if content["architecture"] == "hf":
        added = {"generation": {"renormalize_logits": True}, "stops": [], "chat": False}
        content["settings"] = content["settings"] | added
    if content["architecture"] == "encoder":
        content["weights"] = {
            name.replace("readers.", "encoders.").replace("head.spread", "head.std"): weight
            for name, weight in content["weights"].items()
        }
    return content


# The first takes format 1 to format 2.
MIGRATIONS: list[Callable[[Content], Content]] = [_widen_encoder_head, _add_history_and_search]
