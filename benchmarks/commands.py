"""Time the other commands on a small and a large input: python -m benchmarks.commands DATA"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.race import time_command

STORED = Path(__file__).parents[1] / "tests" / "stored" / "format-1"


def write_inputs(data, folder, size):
    """TED sentences, and two generated systems: the references without one of their words."""
    de, en = (
        (data / f"iwslt14-deen/train.{x}").read_text().split("\n")[:size] for x in ("de", "en")
    )
    a, b = ([" ".join(y.split()[part]) for y in en] for part in (slice(1, None), slice(-1)))
    table = ["source\ttranslation", *map("\t".join, zip(de, en, strict=True))]
    for name, lines in {"de": de, "en": en, "a": a, "b": b, "t.tsv": table}.items():
        (folder / name).write_text("\n".join(lines) + "\n")


def commands(f, size):
    """The models are tiny, so these times are those of the commands themselves."""
    return {
        "evaluate": f"hypotheses={f}/a baseline={f}/b references={f}/en",
        "study": f"sources={f}/de translations=[{f}/a,{f}/b] items={size // 10}",
        "translate": f"policy.checkpoint={STORED}/gru.ckpt input={f}/de output={f}/out",
        "score": f"estimator.checkpoint={STORED}/bilstm_cnn.ckpt input={f}/t.tsv output={f}/o.csv",
        "report": f"runs={f}/evaluate logger=csv",
    }


if __name__ == "__main__":
    print(f"train --help: {time_command('train', '--help')[0]:.2f} s")
    for size in 100, 5000:
        with TemporaryDirectory() as name:
            write_inputs(Path(sys.argv[1]), Path(name), size)
            for command, words in commands(name, size).items():
                seconds, gigabytes = time_command(
                    command, *words.split(), f"hydra.run.dir={name}/{command}"
                )
                print(f"{command}, {size:,} lines: {seconds:.1f} s, {gigabytes:.2f} GB", flush=True)
