"""The models that users bring, from their name on a hub to an export that translates alike."""

import copy
import pickle
import shutil
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

import hub
import pytest
import tiny
import torch
import transformers as tf

from hbfl.data.tokens import Tokens
from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines
from hbfl.policies import HfPolicy, load_policy, translate
from hbfl.policies.search import beam_search

SOURCES = [*tiny.SOURCES[:5], "Kind."]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root, requests = tmp_path_factory.mktemp("hub"), []
    served = ThreadingHTTPServer(("127.0.0.1", 0), hub.handler(root, requests))
    threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
    served.requests, served.url = requests, f"http://127.0.0.1:{served.server_port}"

    def folder(name):
        if not (root / name).exists():
            hub.publish(name, root)
        return root / name

    served.folder = folder
    yield served
    served.shutdown()
    served.server_close()


@pytest.fixture
def by_name(server, tmp_path):
    """The environment of a command that knows only the mock hub, and has nothing cached."""
    return {"HUB": server.url, "HUB_CACHE": str(tmp_path / "hub-cache")}


def generate(folder, sources):
    """As a user of the folder would, with hbfl's limit on length."""
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    tokenizer, texts = tf.AutoTokenizer.from_pretrained(folder), []
    for text in ((folder / "prompt.txt").read_text() + source for source in sources):
        if tokenizer.chat_template:
            turn = [{"role": "user", "content": text}]
            batch = tokenizer.apply_chat_template(
                turn, add_generation_prompt=True, return_tensors="pt"
            )
        else:
            batch = tokenizer(text, return_tensors="pt")
        forced = model.generation_config.forced_bos_token_id is not None
        limit = int(0.2 * batch["input_ids"].shape[1] + 10) + forced
        output = model.generate(**batch, max_new_tokens=limit)
        texts.append(
            " ".join(tokenizer.decode(output[0, 1 + forced :], skip_special_tokens=True).split())
        )
    return texts


@pytest.mark.parametrize("name", hub.REPOSITORIES)
def test_from_a_name_through_training_to_generate(hbfl, own_files, server, by_name, tmp_path, name):
    server.folder(name)
    job = [*own_files, f"policy.name=mock/{name}", "reward=chrf", "data.adapt.train=dev"]
    job += ["learner.lr=0.01", "learner.max_tokens=200", "policy.beam_size=null"]
    run = hbfl("train", *job, "safeguards.kl=0.1", cwd=tmp_path, env=by_name)
    scored = [" ".join(line.split()) for line in read_lines(run.folder / "test.hyp")]
    assert generate(run.folder / "model", read_lines(tmp_path / "test.de")) == scored
    assert read_lines(run.folder / "test.hyp") != read_lines(run.folder / "baseline.hyp")
    assert run.results["leaks/policy"] is None and "unknown" in run.stdout


def test_a_dry_run_names_a_download_and_fetches_no_weights(
    hbfl, own_files, server, by_name, tmp_path
):
    server.folder("m2m100")
    server.requests.clear()
    job = [*own_files, "policy.name=mock/m2m100", "dry_run=true"]
    assert "Downloads: mock/m2m100 (" in hbfl("train", *job, cwd=tmp_path, env=by_name).stdout
    assert not any(path.endswith((".bin", ".safetensors")) for path in server.requests)


@pytest.mark.parametrize("name", ["opus-mt-de-en", "m2m100", "nllb"])
def test_a_cached_model_opens_no_connection(hbfl, own_files, server, by_name, tmp_path, name):
    server.folder(name)
    (cached := Path(by_name["HUB_CACHE"], f"models--mock--{name}") / "refs").mkdir(parents=True)
    (cached / "main").write_text(hub.COMMIT)
    others = shutil.ignore_patterns("tok*", "*.spm", "vocab*", "sentence*", "added*")
    shutil.copytree(server.folder(name), cached.parent / "snapshots" / hub.COMMIT, ignore=others)
    job = ["train", *own_files, "stage=baseline", f"policy.name=mock/{name}"]
    for folder, asks in ("tokenizer", True), ("nothing", False):
        server.requests.clear()
        hbfl(*job, f"hydra.run.dir={folder}", cwd=tmp_path, env=by_name)
        assert bool(server.requests) == asks
        assert not any("commits" in path or "discussions" in path for path in server.requests)


@pytest.mark.parametrize(
    ("name", "prompt", "prefix"),
    [
        ("opus-mt-de-gmw", ">>eng<< ", ["<pad>"]),
        ("madlad400", "<2en> ", ["<unk>"]),
        ("nllb-legacy", "", ["</s>", "eng_Latn"]),
        (
            "t5gemma-it",
            "Translate from German to English. Answer with the translation alone.\n\n",
            ["<bos>"],
        ),
    ],
)
def test_each_model_is_told_its_languages_in_its_own_way(server, name, prompt, prefix):
    policy = HfPolicy.pretrained(str(server.folder(name)), "de", "en")
    assert (policy.prompt, policy.tokenizer.convert_ids_to_tokens(policy.prefix)) == (
        prompt,
        prefix,
    )


def test_a_chat_models_turn_ends_its_targets_and_survives_a_cut(server):
    policy = HfPolicy.pretrained(str(server.folder("t5gemma-it")), "de", "en")
    assert policy.tokenizer.decode(policy.target_ids(["The"])[0]) == "The<end_of_turn>"
    (cut,) = policy.tokenize_sources(["Kind " * 500])
    assert policy.tokenizer.decode(cut).endswith("<end_of_turn>\n<start_of_turn>model\n")
    assert len(cut) == policy.max_length


def test_a_model_of_another_pair_is_refused_and_the_hint_works(server):
    folder = str(server.folder("opus-mt-de-en"))
    with pytest.raises(UserError, match=r"translates de to en, not en to de.*source_tag=de"):
        HfPolicy.pretrained(folder, "en", "de")
    assert HfPolicy.pretrained(folder, "gsw", "en", source_tag="de").languages == ["gsw", "en"]


@pytest.mark.parametrize("name", ["opus-mt-de-en", "m2m100"])
def test_a_checkpoint_can_be_copied_and_keeps_its_positions_fixed(server, tmp_path, name):
    policy = HfPolicy.pretrained(str(server.folder(name)), "de", "en")
    policy.save(tmp_path / "policy.ckpt")
    loaded = load_policy(tmp_path / "policy.ckpt")
    for other in loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)):
        assert translate(other, SOURCES[:2], 2) == translate(policy, SOURCES[:2], 2)
    for model in policy, loaded:
        assert not any(w.requires_grad for n, w in model.named_parameters() if "positions" in n)


SETTINGS = [
    {},
    {"no_repeat_ngram_size": 2},
    {"repetition_penalty": 1.7},
    {"length_penalty": 0.3},
    {"length_penalty": 2.0, "early_stopping": "never"},
    {"early_stopping": True, "renormalize_logits": True},
    {"min_length": 6, "repetition_penalty": 1.3, "renormalize_logits": True},
    {"min_new_tokens": 4, "begin_suppress_tokens": [9, 20], "suppress_tokens": [30]},
    {"bad_words_ids": [[12, 12], [40]], "exponential_decay_length_penalty": [3, 1.2]},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
@pytest.mark.parametrize("family", ["marian", "mbart50"])
def test_the_search_is_the_models_own(tmp_path, family, settings):
    folder = tiny.save_model(family, tmp_path)
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    model.final_logits_bias[0, model.config.eos_token_id] += 3  # so that outputs end
    model.generation_config.update(num_beams=4, forced_eos_token_id=None, **settings)
    model.save_pretrained(folder)
    policy = HfPolicy.pretrained(str(folder), "de", "en")
    policy.export(tmp_path / "export", sources=SOURCES)
    exported = tf.GenerationConfig.from_pretrained(tmp_path / "export")
    assert all(getattr(exported, k) == v for k, v in settings.items() if k.endswith(("y", "size")))
    ids, (_, *tag) = policy.source_ids(SOURCES), policy.prefix
    banned = [policy.tokenizer.pad_token_id, *settings.get("suppress_tokens", [])]
    for width in 1, 4:
        for source, (output,) in zip(
            ids, beam_search(policy, Tokens.pad(ids), width, 0.2), strict=True
        ):
            theirs = model.generate(
                torch.tensor([source]),
                num_beams=width,
                max_new_tokens=int(0.2 * len(source) + 10) + len(tag),
                forced_bos_token_id=tag[0] if tag else None,
                suppress_tokens=banned,
            )
            assert theirs[0].tolist() == policy.prefix + output


def test_a_setting_that_the_search_lacks_is_refused_and_the_hint_works(tmp_path):
    folder = tiny.save_model("t5", tmp_path)
    tf.GenerationConfig(decoder_start_token_id=0, encoder_no_repeat_ngram_size=3).save_pretrained(
        folder
    )
    with pytest.raises(UserError, match="encoder_no_repeat_ngram_size=null"):
        HfPolicy.pretrained(str(folder), "de", "en")
    without = {"encoder_no_repeat_ngram_size": None}
    assert HfPolicy.pretrained(str(folder), "de", "en", generation=without).generation == {}


def test_trained_positions_are_exported_and_an_export_that_differs_is_not_written(
    tmp_path, monkeypatch
):
    policy = HfPolicy.pretrained(str(tiny.save_model("marian", tmp_path)), "de", "en")
    save = policy.model.save_pretrained
    policy.model.get_decoder().embed_positions.weight.data.add_(0.1 * torch.randn(128, 16))
    policy.export(tmp_path / "whole", sources=SOURCES)
    assert generate(tmp_path / "whole", SOURCES) == [
        " ".join(t.split()) for t in translate(policy, SOURCES, 4, 0.2).texts
    ]

    kept = {name: w for name, w in policy.model.state_dict().items() if "positions" not in name}
    monkeypatch.setattr(policy.model, "save_pretrained", lambda to, **_: save(to, state_dict=kept))
    with pytest.raises(UserError, match="other probabilities"):
        policy.export(tmp_path / "lossy", sources=SOURCES)
    assert not (tmp_path / "lossy").exists()


def test_missing_weights_are_not_made_up(tmp_path):
    folder = tiny.save_model("t5", tmp_path)
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(folder)
    model.save_pretrained(
        folder, state_dict={n: w for n, w in model.state_dict().items() if "decoder.block" not in n}
    )
    with pytest.raises(UserError, match=r"lacks \d+ weights"):
        HfPolicy.pretrained(str(folder), "de", "en")
