"""`hbfl NAME ...`, the same as `python -m hbfl.NAME ...`."""

import runpy
import sys
lazy from importlib.metadata import version

COMMANDS = {
    "train": "fit a reward estimator to ratings, adapt a model with it, and test the result",
    "study": "choose translations worth rating, and write sheets for raters",
    "reliability": "measure how far ratings can be trusted, and which raters to drop",
    "score": "add an estimator's reward to a table of translations",
    "translate": "translate text with a policy checkpoint",
    "evaluate": "score translations against references, and against a baseline",
    "report": "turn a run or a sweep into one page, with Markdown and LaTeX tables",
    "cache": "list the cached stages, or delete old ones",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in {"-h", "--help"}:
        print("Usage: hbfl COMMAND [key=value ...], or hbfl COMMAND --help\n")
        print("\n".join(f"  {command:<13}{job}" for command, job in COMMANDS.items()))
        return
    if name in {"-V", "--version"}:
        print(f"hbfl {version('hbfl')}")
        return
    if name not in COMMANDS:
        sys.exit(f"Error: there is no command {name}. Choose from: {', '.join(COMMANDS)}.")
    del sys.argv[1]
    sys.path.append("")  # as under python -m, a reward in the working folder can be imported
    runpy.run_module(f"hbfl.{name}", run_name="__main__")


if __name__ == "__main__":
    main()
