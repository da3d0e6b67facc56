"""A mock hub on loopback, and tiny random models with the files of the published repositories."""

import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

import tiny
import torch
import transformers as tf

COMMIT = "c0ffee" * 6 + "0000"
_TURNS = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>user\n{{ m.content }}<end_of_turn>\n"
    "{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)


def handler(root, requests):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            parts = urlsplit(self.path).path.strip("/").split("/")
            if parts[0] == "api":
                listing = "tree" in parts
                found = json.dumps([] if listing else {"id": "mock/model", "sha": COMMIT}).encode()
            else:
                file = root.joinpath(parts[1], *parts[4:])
                found = file.read_bytes() if file.is_file() else None
            self.send_response(404 if found is None else 200)
            self.send_header("X-Repo-Commit", COMMIT)
            if found is None:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("ETag", hashlib.sha256(found or b"").hexdigest())
            self.send_header("Content-Length", str(len(found or b"")))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(found or b"")

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    return Hub


def publish(name, root):
    """Write the repository `name`, one of `REPOSITORIES`."""
    (work := root / f"{name}.work").mkdir()
    shutil.move(REPOSITORIES[name](work), root / name)


def _edit(path, **changes):
    content = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: v for key, v in content.items() if v is not None}))


def _as_pickle(folder):
    """Older repositories have pytorch_model.bin alone."""
    weights = tf.AutoModelForSeq2SeqLM.from_pretrained(folder).state_dict()
    torch.save(
        {n: w for n, w in weights.items() if "embed_positions" not in n},
        folder / "pytorch_model.bin",
    )
    (folder / "model.safetensors").unlink()
    return folder


def _opus_mt(work, target="en", tags=()):
    folder = _as_pickle(tiny.save_model("marian", work, tags))
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"source_lang": "de", "target_lang": target})
    )
    _edit(folder / "generation_config.json", num_beams=4, max_length=128, renormalize_logits=True)
    return folder


def _m2m100(work):
    folder = _as_pickle(tiny.save_model("m2m100", work))
    _edit(folder / "tokenizer_config.json", tokenizer_class=None)
    _edit(folder / "generation_config.json", num_beams=5, early_stopping=True)
    return folder


def _nllb(work, legacy=False):
    """Its config.json is M2M100's, so only the tokenizer's own config names its class."""
    folder = _as_pickle(tiny.save_model("nllb", work))
    _edit(folder / "tokenizer_config.json", legacy_behaviour=legacy)
    return folder


def _t5gemma(work):
    torch.manual_seed(0)
    special = ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "<start_of_turn>", "<end_of_turn>"]
    letters = sorted({*"".join(tiny.SOURCES + tiny.REFERENCES), *"\n▁"})
    vocab = {token: n for n, token in enumerate(special + letters)}
    tokenizer = tf.GemmaTokenizer(
        vocab=vocab, merges=[], extra_special_tokens=special[5:], add_bos_token=True
    )
    tokenizer.chat_template = _TURNS
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "head_dim": 8}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "sliding_window": 12}
    sizes |= {"vocab_size": len(tokenizer), "initializer_range": 0.5, "query_pre_attn_scalar": 8}
    model = tf.T5GemmaForConditionalGeneration(
        tf.T5GemmaConfig(
            encoder=dict(sizes),
            decoder=dict(sizes),
            vocab_size=len(tokenizer),
            tie_word_embeddings=False,
        )
    )
    model.generation_config.eos_token_id = [1, vocab["<end_of_turn>"]]
    for part in model, tokenizer:
        part.save_pretrained(work / "model")
    return work / "model"


def _madlad(work):
    folder = tiny.save_model("flan", work, ["<2de>", "<2en>", "<2en_xx_simple>", "<2translate>"])
    _edit(folder / "generation_config.json", decoder_start_token_id=2)  # <unk>, and not padding
    return folder


REPOSITORIES = {
    "opus-mt-de-en": _opus_mt,
    "opus-mt-de-gmw": lambda work: _opus_mt(work, "gmw", [">>nld<<", ">>eng<<"]),
    "m2m100": _m2m100,
    "nllb": _nllb,
    "nllb-legacy": lambda work: _nllb(work, legacy=True),
    "mbart-50": lambda work: tiny.save_model("mbart50", work),
    "madlad400": _madlad,
    "t5gemma-it": _t5gemma,
}
