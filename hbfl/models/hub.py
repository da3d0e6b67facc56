"""Hugging Face models: fetched by name or from a folder, and packed into checkpoints."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub import constants, try_to_load_from_cache
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer

from hbfl.io import UserError, digest_file, digest_texts, provenance
from hbfl.runs import say

_WEIGHTS = "model.safetensors", "pytorch_model.bin"


def _fetch(load: Callable[..., Any], name: str, announce: bool = False, **options: Any) -> Any:
    """Ask the hub only for what is not on disk, so a cached model opens no connection."""
    # A missing or broken file can raise anything: Marian's tokenizer gives a TypeError.
    try:
        with _no_side_requests():
            if not Path(name).is_dir():
                with suppress(Exception):
                    return load(name, local_files_only=True, **options)
                if announce:
                    say(f"Downloading {name} from the Hugging Face hub.")
            return load(name, **options)
    except MemoryError:
        raise
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"Cannot load the model {name}: {reason}") from error


@contextmanager
def _no_side_requests() -> Iterator[None]:
    """Even for a cached model, the libraries would go online: for telemetry, and to have a
    service on the hub convert pytorch_model.bin."""
    name = "DISABLE_SAFETENSORS_CONVERSION"
    before = os.environ.get(name, "0"), constants.HF_HUB_DISABLE_TELEMETRY
    os.environ[name], constants.HF_HUB_DISABLE_TELEMETRY = "1", True
    try:
        yield
    finally:
        os.environ[name], constants.HF_HUB_DISABLE_TELEMETRY = before


def translator_class(name: str) -> Any:
    """The auto class of a model that generates text."""
    config = _fetch(AutoConfig.from_pretrained, name, trust_remote_code=False)
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if any(kind.endswith("MaskedLM") for kind in config.architectures or []):
        raise UserError(f"{name} is a text encoder, which cannot translate.")
    return transformers.AutoModelForCausalLM


def load_pretrained(
    auto_class: Any, name: str, bf16: bool = False, **config: Any
) -> tuple[Any, Any]:
    """Model and tokenizer. Only frozen weights may be `bf16`, as small updates vanish in it."""
    dtype = torch.bfloat16 if bf16 else torch.float32
    options = {"dtype": dtype, "trust_remote_code": False, **config}
    options["output_loading_info"] = True
    tokenizer = _fetch(_load_tokenizer, name)
    model, report = _fetch(auto_class.from_pretrained, name, announce=True, **options)
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise UserError(f"The model {name} lacks {len(missing)} weights, such as {missing[0]}.")
    return _prepared(model), tokenizer


def _load_tokenizer(name: str, **options: Any) -> Any:
    missing = OSError("its tokenizer files are missing.")
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    except TypeError as error:
        raise missing from error
    # Given only a config, transformers makes up a tokenizer that knows just the special tokens.
    if len(tokenizer) < len(tokenizer.all_special_ids) + 10:
        raise missing
    return tokenizer


def _prepared(model: Any) -> Any:
    """Of a model in bf16 only the large matrices stay so, frozen. Its activations are float32."""
    if model.get_input_embeddings().weight.dtype != torch.bfloat16:
        return freeze_sinusoids(model)
    for module in model.requires_grad_(False).modules():
        for name, weight in module.named_parameters(recurse=False):
            if name != "weight" or not (
                type(module) is nn.Linear or isinstance(module, nn.Embedding)
            ):
                weight.data = weight.data.float()
        if isinstance(module, nn.Embedding):
            module.register_forward_hook(_widened)
    return model


def _widened(_: nn.Module, __: object, output: Tensor) -> Tensor:
    return output.float()


def freeze_sinusoids(model: Any) -> Any:
    """Loading makes every weight trainable, even the fixed positions of Marian and Pegasus."""
    for module in model.modules():
        if "Sinusoidal" in type(module).__name__:
            module.requires_grad_(False)
    return model


def check_encoder(name: str, depth: int | None = None) -> None:
    config = _fetch(AutoConfig.from_pretrained, name, trust_remote_code=False)
    if config.is_encoder_decoder:
        raise UserError(f"{name} is an encoder-decoder: the estimator needs a text encoder.")
    if depth and depth > config.num_hidden_layers:
        raise UserError(f"{name} has only {config.num_hidden_layers} layers, not {depth}.")


class Size(NamedTuple):
    size: int  # weights that each token is multiplied by
    bytes: int
    weights: int


def describe(auto_class: Any, name: str, depth: int | None = None) -> Size:
    """A model's size, from its config alone."""
    config = _fetch(AutoConfig.from_pretrained, name, trust_remote_code=False)
    config.update({"num_hidden_layers": depth} if depth else {})
    try:
        with torch.device("meta"):
            model = auto_class.from_config(config)
    except ValueError as error:
        raise UserError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from error
    size = sum(layer.weight.numel() for layer in model.modules() if isinstance(layer, nn.Linear))
    weights = list(model.parameters())
    return Size(size, sum(w.nbytes for w in weights), sum(w.numel() for w in weights))


def is_on_disk(name: str) -> bool:
    files = (f"{stem}{index}" for stem in _WEIGHTS for index in ("", ".index.json"))
    return Path(name).is_dir() or any(
        isinstance(try_to_load_from_cache(name, f), str) for f in files
    )


def fingerprint(name: str) -> str:
    """Names the content of a model: its hub commit, or a digest of its folder."""
    if Path(name).is_dir():
        provenance.note(Path(name))
        return digest_texts(digest_file(f) for f in sorted(Path(name).iterdir()) if f.is_file())
    config = Path(_fetch(transformers.utils.hub.cached_file, name, filename="config.json"))
    provenance.note_model(name, config.parent.name)
    return config.parent.name


def pack(model: Any, tokenizer: Any) -> dict[str, bytes]:
    """The files that `unpack` needs besides the weights."""
    with TemporaryDirectory() as folder:
        model.config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in sorted(Path(folder).glob("*.*"))}


def unpack(
    model_classes: Any, files: dict[str, bytes], weights: dict[str, Tensor], prefix: str
) -> tuple[Any, Any]:
    """Model and tokenizer from packed files and the weights whose names start with `prefix`."""
    with _unpacked(files) as folder:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    own = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}
    # Unlike from_config, this keeps apart the embeddings that a model has untied, as Flan-T5 has.
    bf16 = any(weight.dtype == torch.bfloat16 for weight in own.values())
    model = model_classes[type(config)].from_pretrained(
        None, config=config, state_dict=own, dtype=torch.bfloat16 if bf16 else torch.float32
    )
    return _prepared(model), unpack_tokenizer(files)


def unpack_tokenizer(files: dict[str, bytes]) -> Any:
    """Do not copy or pickle it: Marian's and M2M100's would read their files again."""
    with _unpacked(files) as folder:
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


@contextmanager
def _unpacked(files: dict[str, bytes]) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        for name, raw in files.items():
            path = Path(folder, Path(name).name)
            if path.name.endswith("config.json"):
                raw = json.dumps(json.loads(raw, object_hook=_without_code)).encode()
            path.write_bytes(raw)
        yield folder


def _without_code(config: dict[str, Any]) -> dict[str, Any]:
    """A config can name code for transformers to import, or kernels to download and run."""
    names_code = re.compile("auto_map|implementation|quantization_config|kernel_config|use_kernels")
    return {key: value for key, value in config.items() if not names_code.search(key)}


def end_tokens(model: Any, tokenizer: Any) -> list[int]:
    """The tokenizer's EOS, then any others at which the model's `generate` stops."""
    own = model.generation_config.eos_token_id
    tokens = dict.fromkeys([tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])])
    return [token for token in tokens if token is not None]


def max_positions(model: Any, tokenizer: Any) -> int:
    """The longest input that the model takes."""
    config = model.config if model.config.is_encoder_decoder else model.config.get_text_config()
    positions = getattr(config, "max_position_embeddings", 512)
    return int(min(tokenizer.model_max_length, positions))
