"""Tiny random models of each family, built from configs with real tokenizer classes."""

import json
import re
from random import Random
from types import SimpleNamespace

import sentencepiece
import torch
import transformers as tf
from tokenizers import ByteLevelBPETokenizer

from hbfl.data.corpus import Corpus
from hbfl.data.demo.language import Grammar
from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.learners.module import LearnerSetup
from hbfl.learners.penalties import Penalties
from hbfl.learners.validation import Validation
from hbfl.models.subwords import Subwords
from hbfl.pipeline.components import Bound
from hbfl.policies import GruPolicy
from hbfl.policies.base import Policy
from hbfl.training.optimization import Optimization

FAMILIES = ["t5", "marian", "mbart", "mbart50", "m2m100", "nllb"]

_grammar = Grammar("talks", Random(0))
SENTENCES = [_grammar.sentence() for _ in range(200)]
SOURCES = [sentence.source for sentence in SENTENCES]
REFERENCES = [sentence.reference for sentence in SENTENCES]


def gru():
    torch.manual_seed(0)
    return GruPolicy(Subwords.learn(SOURCES + REFERENCES, 350), 8, 8, 0.3, 1).eval()


def _sentencepiece(folder):
    path = folder / "pieces.model"
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*SOURCES, *REFERENCES, "translate German to English:"]),
            model_writer=file,
            vocab_size=80,
            character_coverage=1.0,
            normalization_rule_name="identity",
            minloglevel=2,
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return str(path), [(model.id_to_piece(i), model.get_score(i)) for i in range(3, len(model))]


def _tokenizer(family, folder, tags):
    path, pieces = _sentencepiece(folder)
    pieces += [(tag, 0.0) for tag in tags]
    specials = {"t5": ["<pad>", "</s>", "<unk>"], "marian": ["</s>", "<unk>"]}
    scored = [(t, 0.0) for t in specials.get(family, ["<s>", "<pad>", "</s>", "<unk>"])] + pieces
    names = [name for name, _ in scored] + ["<pad>"] * (family == "marian")
    ids = {name: i for i, name in enumerate(names)}
    vocab = folder / "pieces.json"
    vocab.write_text(json.dumps(ids))
    return {
        "t5": lambda: tf.T5Tokenizer(vocab=scored, extra_ids=0),
        "marian": lambda: tf.MarianTokenizer(path, path, str(vocab)),
        "mbart": lambda: tf.MBartTokenizer(vocab=scored),
        "mbart50": lambda: tf.MBart50Tokenizer(vocab=scored),
        "m2m100": lambda: tf.M2M100Tokenizer(str(vocab), path),
        "nllb": lambda: tf.NllbTokenizer(vocab=ids, merges=[]),
        "encoder": lambda: tf.XLMRobertaTokenizer(vocab=scored, model_max_length=64),
    }[family]()


def save_model(family, folder, tags=()):
    """Write a model that `from_pretrained` loads, and return its folder."""
    torch.manual_seed(0)
    tokenizer = _tokenizer(family.replace("flan", "t5"), folder, tags)
    pad, eos = tokenizer.pad_token_id, tokenizer.eos_token_id
    size = len(tokenizer) + 100 * (family == "m2m100")  # its tags lie past the vocabulary
    common = {"vocab_size": size, "pad_token_id": pad, "eos_token_id": eos}
    if family == "encoder":
        sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 66}
        config = tf.XLMRobertaConfig(num_hidden_layers=2, num_attention_heads=2, **sizes, **common)
        model = tf.XLMRobertaModel(config)
    elif family in ("t5", "flan"):
        sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2}
        if family == "flan":
            sizes |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
        config = tf.T5Config(decoder_start_token_id=pad, **sizes, **common)
        model = tf.T5ForConditionalGeneration(config)
    else:
        sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
        common |= {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()}
        kind = {"marian": tf.MarianConfig, "m2m100": tf.M2M100Config, "nllb": tf.M2M100Config}
        config = kind.get(family, tf.MBartConfig)(
            d_model=16,
            init_std=0.4,
            max_position_embeddings=128,
            decoder_start_token_id=pad if family == "marian" else eos,
            **common,
        )
        model = tf.AutoModelForSeq2SeqLM.from_config(config)
        if family == "marian":
            model.generation_config.bad_words_ids = [[pad]]
            model.final_logits_bias.normal_()
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model"


_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% if enable_thinking is false %}"
    "<think>\n\n</think>\n\n{% endif %}{% endif %}"
)
_HEADERS = (
    "{{ bos_token }}{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n"
    "{{ m.content | trim }}<|eot_id|>{% endfor %}{% if add_generation_prompt %}"
    "<|start_header_id|>assistant<|end_header_id|>\n\n{% endif %}"
)
_TURNS = (
    "{{ bos_token }}{% for m in messages %}<start_of_turn>{{ m.role }}\n{{ m.content | trim }}"
    "<end_of_turn>\n{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)
# By model type: the layout of its chat template, and what its config adds.
_EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8}
CAUSAL = {
    "llama": (_HEADERS, {"tie_word_embeddings": True}),
    "mistral": (_HEADERS, {"sliding_window": 8}),
    "qwen2": (_CHATML, {}),
    "qwen3": (_CHATML, {}),
    "smollm3": (_CHATML, {"no_rope_layer_interval": 2}),
    "gemma2": (_TURNS, {"sliding_window": 8, "final_logit_softcapping": 3.0}),
    "gpt2": (None, {}),
}


def save_causal(family, folder):
    """A decoder-only model, whose config knows nothing of the token that ends a turn."""
    torch.manual_seed(0)
    template, own = (CAUSAL | {"qwen3_moe": (_CHATML, _EXPERTS)})[family]
    marks = sorted(set(re.findall(r"<\|\w+\|>|<\w+_turn>|</?think>", template or "")))
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(
        SOURCES + REFERENCES, 400, special_tokens=["<s>", "</s>", "<pad>", *marks]
    )
    specials = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": template and "<pad>"}
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=bpe._tokenizer, **specials)
    tokenizer.chat_template = template
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4}
    sizes |= {"vocab_size": len(tokenizer), "max_position_embeddings": 512}
    if template:
        sizes |= {"intermediate_size": 16, "num_key_value_heads": 2, "head_dim": 4}
    ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": tokenizer.pad_token_id}
    config = tf.AutoConfig.for_model(family, initializer_range=0.4, **sizes, **ids, **own)
    for part in tf.AutoModelForCausalLM.from_config(config), tokenizer:
        part.save_pretrained(folder / "model")
    return folder / "model"


class Bigram(Policy):
    """Three tokens (0 is EOS) and outputs of at most three, so that all can be enumerated."""

    architecture = "bigram"
    eos, max_length, beam_size = 0, 3, 1

    def __init__(self, seed=0):
        super().__init__()
        generator = torch.Generator().manual_seed(seed)
        # By source, previous token (0 at the start) and next token.
        self.table = torch.nn.Parameter(torch.randn(2, 3, 3, generator=generator))

    def outputs(self, prefix=()):
        if len(prefix) == self.max_length or 0 in prefix:
            return [prefix]
        return [done for token in range(3) for done in self.outputs((*prefix, token))]

    def log_p(self, source, output, temperature=1.0):
        """Written without any of the code under test."""
        log_p = (self.table[source] / temperature).log_softmax(1)
        return sum(log_p[a, b] for a, b in zip((0, *output), output, strict=False))

    @classmethod
    def restore(cls, spec, weights):
        raise NotImplementedError

    def source_ids(self, texts):
        return [[int(text)] for text in texts]

    def target_ids(self, texts):
        return [list(map(int, text)) for text in texts]

    def detokenize(self, ids):
        return ["".join(map(str, sequence)) for sequence in ids]

    def encode(self, source: Tokens):
        return Memory(self.table[source.ids[:, 0]], source.mask)

    def logits(self, memory, rows, target):
        previous = torch.nn.functional.pad(target.ids[:, :-1], (1, 0))
        logits = memory.states[rows[:, None], previous][target.mask]
        return Predictions(logits, torch.arange(len(logits)))

    def decoder(self, memory, width, steps):
        return _BigramDecoder(memory.states)


class _BigramDecoder:
    def __init__(self, tables):
        self.tables = tables

    def step(self, previous):
        return self.tables[torch.arange(len(self.tables)), 0 if previous is None else previous]

    def select(self, rows):
        self.tables = self.tables[rows]


LENGTH_CONTROL = SimpleNamespace(max_ratio=1.5, momentum=0.8, gain=0.7, leeway=0.15)


def setup(objective, sources=("0",), references=("0",)):
    validation = Validation(Corpus(list(sources), list(references)), "de", "en", 50, 0.15)
    return LearnerSetup(Bound(objective, {}), Optimization(0.1), validation)


def penalties(**weights):
    return Penalties(LENGTH_CONTROL, **weights)
