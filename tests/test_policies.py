from collections import Counter
from types import SimpleNamespace

import pytest
import tiny
import torch
import transformers
from scipy import stats
from torch.testing import assert_close
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from hbfl.data.tokens import Tokens
from hbfl.io.errors import UserError
from hbfl.policies import HfPolicy, load_policy, translate
from hbfl.policies.hf.languages import choose_tag, default_prompt
from hbfl.policies.module import Seq2SeqModule
from hbfl.policies.rerank import rerank
from hbfl.policies.sampling import sample
from hbfl.policies.scoring import log_probs
from hbfl.policies.search import beam_search

SOURCES = [*tiny.SOURCES[:3], "Kind."]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def policy(family):
        if family == "gru":
            return tiny.gru()
        folder = tiny.save_model(family, tmp_path_factory.mktemp(family))
        return HfPolicy.pretrained(str(folder), "de", "en")

    return policy


@pytest.fixture(scope="module", params=["gru", *tiny.FAMILIES])
def policy(request, build):
    return build(request.param)


@pytest.fixture(scope="module", params=tiny.FAMILIES)
def hf_policy(request, build):
    return build(request.param)


@pytest.mark.parametrize("temperature", [0.5, 1.5])
def test_sampling_and_rescoring_agree(policy, temperature):
    torch.manual_seed(0)
    policy.train().disable_dropout()
    given = policy.source_batch(SOURCES)
    samples = sample(policy, given, 6, temperature)
    assert len(set(samples.tokens.lengths.tolist())) > 1
    rows = torch.arange(len(SOURCES)).repeat_interleave(6)
    rescored = log_probs(policy, given, rows, samples.tokens, temperature)
    assert_close(rescored, samples.log_probs, atol=1e-3, rtol=1e-5)
    rescored.sum().backward()
    assert all(w.grad.isfinite().all() for w in policy.parameters() if w.grad is not None)


def test_pre_training_turns_dropout_on_in_a_loaded_model(policy):
    assert all(part.training for part in Seq2SeqModule(policy.eval(), 1e-4).modules())
    policy.eval()


def test_mixed_precision_keeps_the_gradient_after_sampling(policy):
    """Autocast caches cast weights, and sampling casts them without a gradient."""
    torch.manual_seed(0)
    policy.disable_dropout()
    rows, weights = torch.arange(len(SOURCES)), list(policy.parameters())
    with torch.autocast("cpu"):
        given = policy.source_batch(SOURCES)
        tokens = sample(policy, given, 1, 1.0).tokens
        mixed = log_probs(policy, given, rows, tokens).sum()
    full = log_probs(policy, policy.source_batch(SOURCES), rows, tokens).sum()
    trained = [weight for weight in weights if weight.requires_grad]
    a, b = (
        torch.cat([g.flatten() for g in torch.autograd.grad(y, trained)]) for y in (mixed, full)
    )
    assert mixed.dtype == torch.float32 and torch.cosine_similarity(a, b, dim=0) > 0.95


@pytest.mark.parametrize("width", [1, 3])
def test_the_batch_does_not_change_a_translation(policy, width):
    together = translate(policy.eval(), SOURCES, width).texts
    assert together == [translate(policy, [source], width).texts[0] for source in SOURCES]


def test_a_checkpoint_is_all_it_takes(policy, tmp_path):
    policy.eval().save(tmp_path / "policy.ckpt")
    loaded = load_policy(tmp_path / "policy.ckpt")
    assert loaded.source_ids(SOURCES) == policy.source_ids(SOURCES)
    assert translate(loaded, SOURCES, 2) == translate(policy, SOURCES, 2)


def test_empty_and_overlong_sources_keep_their_place(policy):
    result = translate(policy.eval(), ["", "Kind " * 600, SOURCES[0], " "], 1, 0.01)
    assert result.texts[0] == result.texts[3] == ""
    assert result.texts[2] == translate(policy, SOURCES[:1], 1, 0.01).texts[0]
    assert result.cut_sources == 1


def test_no_part_of_an_overlong_source_is_lost():
    policy, sentences = tiny.gru(), tiny.SOURCES[:60]
    whole = translate(policy, [" ".join(sentences)], 1, 0.01)
    assert whole.texts == [" ".join(translate(policy, sentences, 1, 0.01).texts)]


def test_scores_are_those_of_the_models_own_training_loss(hf_policy):
    """transformers shifts the labels and places the language tags itself."""
    policy, source, target = hf_policy, tiny.SOURCES[0], tiny.REFERENCES[0]
    batch = policy.tokenizer(policy.prompt + source, text_target=target, return_tensors="pt")
    labels = batch["labels"][0]
    logits = policy.model(**batch).logits[0]
    logits[:, policy.banned] = -torch.inf
    per_token = logits.log_softmax(1)[range(len(labels)), labels]
    tags = set(policy.prefix) - {policy.eos}
    expected = sum(
        p for p, token in zip(per_token, labels.tolist(), strict=True) if token not in tags
    )
    tokens = Tokens.pad(policy.target_ids([target]))
    ours = log_probs(policy, policy.source_batch([source]), torch.tensor([0]), tokens)
    assert_close(ours[0], expected)


def test_greedy_search_is_that_of_generate(hf_policy):
    policy = hf_policy
    for source, (output,) in zip(
        SOURCES, beam_search(policy, policy.source_batch(SOURCES), 1), strict=True
    ):
        generated = policy.model.generate(
            torch.tensor(policy.source_ids([source])),
            decoder_input_ids=torch.tensor([policy.prefix]),
            decoder_start_token_id=policy.prefix[0],
            max_new_tokens=len(output),
            forced_eos_token_id=None,
            suppress_tokens=[policy.tokenizer.pad_token_id],
        )
        assert generated[0, len(policy.prefix) :].tolist() == output


@pytest.mark.parametrize(
    ("family", "source_tag", "prefix"),
    [
        ("t5", None, ["<pad>"]),
        ("marian", None, ["<pad>"]),
        ("mbart", "de_DE", ["en_XX"]),
        ("mbart50", "de_DE", ["</s>", "en_XX"]),
        ("m2m100", "__de__", ["</s>", "__en__"]),
        ("nllb", "deu_Latn", ["</s>", "eng_Latn"]),
    ],
)
def test_each_family_gets_its_languages(build, family, source_tag, prefix):
    policy = build(family)
    names = policy.tokenizer.convert_ids_to_tokens
    assert names(policy.prefix) == prefix
    assert source_tag is None or source_tag in names(policy.source_ids(["Kind"])[0])
    assert policy.prompt == ("translate German to English: " if family == "t5" else "")
    assert policy.detokenize(policy.target_ids(tiny.REFERENCES[:1])) == tiny.REFERENCES[:1] or (
        family == "nllb"  # its tiny vocabulary has no merges
    )


def test_language_codes():
    assert choose_tag([">>fra<<", ">>deu<<"], "de", "key") == ">>deu<<"
    for language, tag in ("pt", ">>por<<"), ("pt-BR", ">>pob<<"), ("pt-PT", ">>por<<"):
        assert choose_tag([">>por<<", ">>pob<<"], language, "key") == tag
    wanted = {"ar": "arb_Arab", "fa": "pes_Arab", "lv": "lvs_Latn", "ms": "zsm_Latn"}
    wanted |= {"sw": "swh_Latn", "no": "nob_Latn", "nn": "nno_Latn", "ps": "pbt_Arab"}
    wanted |= {"zh": "zho_Hans", "zh-TW": "zho_Hant", "zho_Hant": "zho_Hant", "sr": "srp_Cyrl"}
    assert {code: choose_tag(FAIRSEQ_LANGUAGE_CODES, code, "key") for code in wanted} == wanted
    plain = SimpleNamespace(get_vocab=dict, chat_template=None)
    assert default_prompt("t5", plain, "el", "pt-BR") == "translate Greek to Portuguese: "
    for language in "sr-Latn", "gsw":  # a neighbour's tag would give another language
        with pytest.raises(UserError, match="no tag for the language"):
            choose_tag(FAIRSEQ_LANGUAGE_CODES, language, "key")


def test_samples_follow_the_tempered_distribution():
    torch.manual_seed(0)
    policy, n = tiny.Bigram(), 20_000
    drawn = Counter(map(tuple, sample(policy, policy.source_batch(["1"]), n, 1.3).tokens.unpad()))
    p = torch.stack([policy.log_p(1, y, 1.3) for y in policy.outputs()]).detach().double().exp()
    counts = [drawn[y] for y in policy.outputs()]
    assert stats.chisquare(counts, n * p / p.sum()).pvalue > 0.01


def plain_beam_search(policy, source, width, n):
    def mean(output):
        return policy.log_p(source, output).item() / len(output)

    live, finished = [()], []
    while live and not (len(finished) >= n and mean(finished[n - 1]) >= mean(live[0])):
        ranked = sorted(((*y, token) for y in live for token in range(3)), key=mean, reverse=True)
        finished += [y for y in ranked[:width] if y[-1] == 0 or len(y) == policy.max_length]
        finished.sort(key=mean, reverse=True)
        live = [y for y in ranked if y[-1] != 0 and len(y) < policy.max_length][:width]
    return finished[:n]


@pytest.mark.parametrize(("width", "n"), [(1, 1), (2, 1), (3, 1), (9, 1), (3, 3), (4, 2)])
def test_batched_beam_search_equals_a_plain_one(width, n):
    for seed in range(25):
        policy = tiny.Bigram(seed)
        policy.max_length = 6
        found = beam_search(policy, policy.source_batch(["0", "1"]), width, n_best=n)
        for source in (0, 1):  # bigrams in another order tie, so scores are compared
            both = found[source], plain_beam_search(policy, source, width, n)
            assert_close(*([policy.log_p(source, y) for y in outputs] for outputs in both))


def test_untied_embeddings_stay_apart_in_a_checkpoint(build, tmp_path):
    """As in Flan-T5, whose config nevertheless says that they are tied."""
    policy = build("t5")
    head = policy.model.lm_head
    head.weight = torch.nn.Parameter(torch.randn_like(head.weight))
    policy.save(tmp_path / "policy.ckpt")
    assert_close(load_policy(tmp_path / "policy.ckpt").state_dict(), policy.state_dict())


def test_half_precision_weights_train_in_float32(tmp_path):
    folder = tiny.save_model("t5", tmp_path)
    transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).bfloat16().save_pretrained(folder)
    policy = HfPolicy.pretrained(str(folder), "de", "en")
    assert {weight.dtype for weight in policy.parameters()} == {torch.float32}


def test_a_folder_without_its_tokenizer_is_refused(tmp_path):
    folder = tiny.save_model("t5", tmp_path)
    for file in folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(UserError, match="tokenizer"):
        HfPolicy.pretrained(str(folder), "de", "en")


@pytest.mark.parametrize("width", [1, 3])
def test_an_exported_model_translates_alike_in_plain_transformers(hf_policy, tmp_path, width):
    hf_policy.export(tmp_path, width)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    for source, text in zip(SOURCES, translate(hf_policy, SOURCES, width).texts, strict=True):
        batch = tokenizer((tmp_path / "prompt.txt").read_text() + source, return_tensors="pt")
        limit = 2 * batch["input_ids"].shape[1] + 10 + len(hf_policy.prefix)
        output = model.generate(**batch, max_length=limit)[0, len(hf_policy.prefix) :]
        assert tokenizer.decode(output, skip_special_tokens=True).strip() == text


def test_a_target_that_spells_out_padding_stays_possible(build):
    policy = build("t5")
    assert policy.target_ids(["<pad>The child.<pad>"]) == policy.target_ids(["The child."])


def test_lora_trains_few_weights_and_leaves_a_plain_model(build):
    policy = build("t5")
    names = list(policy.state_dict())
    batch = policy.source_batch(SOURCES[:1]), torch.tensor([0]), policy.target_batch(["The child."])
    before = log_probs(policy, *batch)
    policy.use_lora(2)
    trained = {name: w for name, w in policy.named_parameters() if w.requires_grad}
    assert trained and all("lora" in name for name in trained)
    (-log_probs(policy, *batch)).backward()
    torch.optim.SGD(trained.values(), 1e-3).step()
    adapted = log_probs(policy, *batch)
    policy.use_lora(None)
    assert adapted > before and list(policy.state_dict()) == names
    assert_close(log_probs(policy, *batch), adapted)


def test_reranking_takes_each_sources_best():
    def longest(sources, texts):
        return torch.tensor([len(text) for text in texts])

    assert rerank(["x", "y", ""], [["a", "bb"], ["ccc", "d", "e"], [""]], longest) == [
        "bb",
        "ccc",
        "",
    ]
