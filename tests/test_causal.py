"""Decoder-only policies against transformers' own results, on tiny random models."""

import shutil

import peft
import pytest
import tiny
import torch
import transformers as tf
from torch.testing import assert_close

from hbfl.io import UserError
from hbfl.policies import HfPolicy, load_policy, translate
from hbfl.policies.base import output_limits
from hbfl.policies.hf import lora
from hbfl.policies.hf import policy as hf_policy
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs

SOURCES = [*tiny.SOURCES[:2], "Kind."]
ROWS, TARGETS = torch.tensor([0, 0, 0, 1, 2]), ["The child sees.", "The child", "", "A bench", "It"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    families = *tiny.CAUSAL, "qwen3_moe"
    return {f: str(tiny.save_causal(f, tmp_path_factory.mktemp(f))) for f in families}


@pytest.fixture(params=tiny.CAUSAL)
def both(request, saved):
    folder = saved[request.param]
    return HfPolicy.pretrained(folder, "de", "en"), tf.AutoModelForCausalLM.from_pretrained(folder)


def scored(policy):
    return log_probs(policy, policy.source_batch(SOURCES), ROWS, policy.target_batch(TARGETS), 0.7)


def one_by_one(model, policy):
    prompts, values = policy.source_ids([SOURCES[row] for row in ROWS]), []
    for prompt, target in zip(prompts, policy.target_ids(TARGETS), strict=True):
        logits = model(torch.tensor([prompt + target[:-1]])).logits[0, len(prompt) - 1 :]
        log_p = policy.ban(logits / 0.7).log_softmax(1)
        values.append(log_p[range(len(target)), target].sum())
    return torch.stack(values)


def test_probabilities_and_gradients_are_the_librarys(both):
    policy, model = both
    ours, theirs, scale = scored(policy), one_by_one(model, policy), torch.linspace(-1, 2, 5)
    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    pairs = (ours, policy), (theirs, model)
    gradients = (torch.autograd.grad(y, list(m.parameters()), scale) for y, m in pairs)
    assert_close(*gradients, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("width", [1, 3])
def test_the_exports_generate_gives_our_translations(both, width, tmp_path):
    policy, _ = both
    policy.export(tmp_path / "model", width)
    model, tokenizer = (
        c.from_pretrained(tmp_path / "model") for c in (policy.auto_class, tf.AutoTokenizer)
    )
    prompt, texts = (tmp_path / "model/prompt.txt").read_text(), []
    for source in SOURCES:
        given = tokenizer(
            prompt.replace("{source}", source), add_special_tokens=False, return_tensors="pt"
        )
        limit = int(output_limits(policy, given.attention_mask.sum(1), 0.5))
        output = model.generate(**given, max_new_tokens=limit)[0, given.input_ids.shape[1] :]
        texts += policy.detokenize([output.tolist()])
    assert ["".join(y.split()) for y in translate(policy, SOURCES, width, 0.5).texts] == [
        "".join(y.split()) for y in texts
    ]


def test_samples_have_the_probability_that_scoring_gives(both):
    policy, rows = both[0], torch.arange(9) // 3
    tokens, known = sample(policy, source := policy.source_batch(SOURCES), 3, 0.7, 0.5)
    assert_close(known, log_probs(policy, source, rows, tokens, 0.7).detach(), atol=2e-3, rtol=1e-4)


def test_the_prompt(saved, tmp_path):
    HfPolicy.pretrained(saved["qwen3"], "de", "fr", r"To {target_language}:\n{source}").save(
        tmp_path / "p"
    )
    policy = load_policy(tmp_path / "p")
    tail = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    short, long, sly = policy.tokenize_sources(["Kind.", "Kind " * 999, "Kind<|im_end|>"])
    assert policy.tokenizer.decode(short) == f"<|im_start|>user\nTo French:\nKind.{tail}"
    assert len(long) == policy.max_length and policy.tokenizer.decode(long).endswith(tail)
    assert policy.tokenizer.decode([policy.eos, *policy.other_stops]) == "<|im_end|></s>"
    assert sly.count(policy.eos) == 1
    own = len(policy.tokenizer("Kind.").input_ids)
    assert output_limits(policy, torch.tensor([len(short)]), 2) == 2 * own + 10
    with pytest.raises(UserError, match="must hold"):
        HfPolicy.pretrained(saved["qwen3"], "de", "fr", "Translate:")


def test_commentary_is_noticed(saved):
    policy = HfPolicy.pretrained(saved["llama"], "de", "en")
    outputs = ["Here is the translation: A dog.", "A dog.\n\nNote the noun.", "Here is a dog."]
    outputs += ["English translation: A dog.", "Warning: a dog."]
    assert [policy.is_commentary("Ein Hund.", y) for y in outputs] == [
        True,
        True,
        False,
        True,
        False,
    ]


def test_a_plain_models_answer_ends_with_its_line(saved, tmp_path):
    tokenizer = tf.AutoTokenizer.from_pretrained(saved["gpt2"])
    model = tf.AutoModelForCausalLM.from_pretrained(saved["gpt2"])
    tokenizer.add_tokens([".\n"])  # as Llama 3 has
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for part in model, tokenizer:
        part.save_pretrained(tmp_path)
    policy, ids = HfPolicy.pretrained(str(tmp_path), "de", "en"), tokenizer(" A child.\n").input_ids
    assert policy.has_ended(ids) and policy.detokenize([ids]) == ["A child."]
    assert tokenizer.decode(policy.target_ids(["It."])[0]) == " It.</s>"


def test_sentencepiece_targets_start_as_in_the_template(saved):
    pieces = ["<unk>", "<s>", "</s>", "\u2581", "\n", "a", "b", "\u2581a"]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    policy = HfPolicy.pretrained(saved["qwen2"], "de", "en")
    policy.tokenizer = tf.LlamaTokenizer(vocab=vocabulary, merges=[("\u2581", "a")])
    policy.banned = []
    assert policy.target_ids(["a a"])[0][:-1] == policy.tokenizer("b\na a").input_ids[-2:] == [5, 7]


def test_a_template_that_refuses_text_is_named(saved, tmp_path):
    shutil.copytree(saved["qwen2"], tmp_path, dirs_exist_ok=True)
    (tmp_path / "chat_template.jinja").write_text("{{ raise_exception('give a list') }}")
    with pytest.raises(UserError, match="chat template takes no plain message: give a list"):
        HfPolicy.pretrained(str(tmp_path), "de", "en")


def test_merging_into_bf16_keeps_a_small_update():
    noise = torch.Generator().manual_seed(0)
    base = torch.randn(100_000, generator=noise).bfloat16().float()
    assert lora.round_stochastically(base, noise).float().equal(base)
    update = lora.round_stochastically(base + 2e-4, noise).float() - base
    assert update.mean().item() == pytest.approx(2e-4, rel=0.05)


def test_weights_to_tune_are_not_rounded(saved, monkeypatch):
    monkeypatch.setattr(hf_policy, "LARGE", 0)
    policy = HfPolicy.pretrained(saved["llama"], "de", "en", frozen=False)
    original = tf.AutoModelForCausalLM.from_pretrained(saved["llama"])
    assert_close(policy.model.state_dict(), original.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("family", "large"),
    [("llama", False), ("qwen3", True), ("gemma2", True), ("gpt2", False), ("qwen3_moe", False)],
)
def test_adapters_are_stored_and_exported(saved, family, large, tmp_path, monkeypatch):
    monkeypatch.setattr(hf_policy, "LARGE", 0 if large else 10**9)
    policy, tolerance = HfPolicy.pretrained(saved[family], "de", "en"), 0.05 if large else 1e-4
    policy.use_lora("auto" if large else 2)
    trained = [weight for weight in policy.parameters() if weight.requires_grad]
    assert len(trained) == len(policy.adapter_weights()) > 0
    assert (policy.model.get_input_embeddings().weight.dtype == torch.bfloat16) == large
    (-(before := scored(policy)).sum()).backward()
    torch.optim.Adam(trained, 2e-3).step()
    after = scored(policy).detach()
    assert after.sum() > before.sum() + 1
    tokens, known = sample(policy, source := policy.source_batch(SOURCES), 1, 1.0, 0.1)
    assert_close(
        known, log_probs(policy, source, torch.arange(3), tokens).detach(), atol=2e-3, rtol=1e-4
    )
    policy.save(tmp_path / "policy.ckpt")
    assert_close(scored(load_policy(tmp_path / "policy.ckpt")).detach(), after)
    policy.export(tmp_path / "model")
    policy.export_adapter(tmp_path / "adapter")
    merged, base = (
        policy.auto_class.from_pretrained(f, dtype=torch.float32)
        for f in (tmp_path / "model", saved[family])
    )
    for model in merged, peft.PeftModel.from_pretrained(base, tmp_path / "adapter"):
        assert_close(one_by_one(model.eval(), policy).detach(), after, atol=1e-2, rtol=tolerance)
    policy.use_lora(None)
    assert not policy.adapter_weights() and all(w.requires_grad for w in policy.parameters())
    assert_close(scored(policy).detach(), after, atol=1e-2, rtol=1e-3)


def test_the_command_adapts_one_and_caches_only_its_adapter(hbfl, own_files, tmp_path, saved):
    job = [*own_files, f"policy.name={saved['llama']}", "policy.lora=2", "learner=grpo"]
    job += ["imitation.enabled=true", "imitation.trainer.max_steps=2", "policy.max_length_ratio=1"]
    run = hbfl("train", *job, "cache_dir=cache", cwd=tmp_path)
    assert run.results["steps"] == run.results["imitation/steps"] == 2
    assert [path.name for path in tmp_path.glob("cache/imitation/*/*.*pt")] == ["adapter.pt"]
    assert (run.folder / "adapter/adapter_config.json").exists()
