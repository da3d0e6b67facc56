"""`python -m hbfl.translate`"""

from hbfl.cli.command import run_command

if __name__ == "__main__":
    run_command("translate")
