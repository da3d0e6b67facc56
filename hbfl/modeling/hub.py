"""Hugging Face models: fetched by name or from a folder, and packed into checkpoints."""

import json
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import transformers
from torch import Tensor

from hbfl.runs import provenance
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.provenance import digest_file, digest_texts


def _fetch(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """Ask the hub only for what is not on disk, so a cached model opens no connection."""
    try:
        try:
            return load(name, local_files_only=True, **options)
        except OSError:
            if Path(name).is_dir():
                raise
            _announce(name)
            return load(name, **options)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from error


@cache
def _announce(name: str) -> None:
    say(f"Downloading {name} from the Hugging Face hub.")


def load_pretrained(auto_class: Any, name: str, **config: Any) -> tuple[Any, Any]:
    """Model and tokenizer. Weights are float32, as small updates vanish in half precision."""
    options = {"dtype": torch.float32, "trust_remote_code": False, **config}
    model = _fetch(auto_class.from_pretrained, name, **options)
    return model, _fetch(_load_tokenizer, name)


def _load_tokenizer(name: str, **options: Any) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    # Given only a config, transformers makes up a tokenizer that knows just the special tokens.
    if len(tokenizer) < len(tokenizer.all_special_ids) + 10:
        raise OSError("its tokenizer files are missing.")
    return tokenizer


def check_encoder(name: str, depth: int | None = None) -> None:
    config = _fetch(transformers.AutoConfig.from_pretrained, name, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise UserError(f"{name} is an encoder-decoder: the estimator needs a text encoder.")
    if depth and depth > config.num_hidden_layers:
        raise UserError(f"{name} has only {config.num_hidden_layers} layers, not {depth}.")


def fingerprint(name: str) -> str:
    """Names the content of a model: its hub commit, or a digest of its folder."""
    if Path(name).is_dir():
        provenance.note(Path(name))
        return digest_texts(digest_file(f) for f in sorted(Path(name).iterdir()) if f.is_file())
    config = Path(_fetch(transformers.utils.hub.cached_file, name, filename="config.json"))
    provenance.models[name] = config.parent.name
    return config.parent.name


def pack(model: Any, tokenizer: Any) -> dict[str, bytes]:
    """The files that `unpack` needs besides the weights."""
    with TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}


def unpack(
    model_classes: Any, files: dict[str, bytes], weights: dict[str, Tensor], prefix: str
) -> tuple[Any, Any]:
    """Model and tokenizer from packed files and the weights whose names start with `prefix`."""
    with TemporaryDirectory() as folder:
        for name, raw in files.items():
            path = Path(folder, Path(name).name)
            if path.name.endswith("config.json"):
                raw = json.dumps(json.loads(raw, object_hook=_without_code)).encode()
            path.write_bytes(raw)
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    own = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
    # Unlike from_config, this keeps apart the embeddings that a model has untied, as Flan-T5 has.
    model = model_classes[type(config)].from_pretrained(
        None, config=config, state_dict=own, dtype=torch.float32
    )
    return model, tokenizer


def _without_code(config: dict[str, Any]) -> dict[str, Any]:
    """A config can name code for transformers to import, or kernels to download and run."""
    names_code = re.compile("auto_map|implementation|quantization_config|kernel_config|use_kernels")
    return {key: value for key, value in config.items() if not names_code.search(key)}


def max_positions(model: Any, tokenizer: Any) -> int:
    """The longest input that the model takes."""
    return int(
        min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
    )
