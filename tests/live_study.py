"""Run a study through a real Label Studio on loopback, with simulated raters.

python tests/live_study.py ENV/bin/label-studio
"""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, Request, build_opener

from launch import Command
from test_study import FILES, write_texts

from hbfl.feedback.ratings import ANSWER, SIDES
from hbfl.feedback.read import read_ratings
from hbfl.sheets.wording import ANSWERS

OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


@contextmanager
def server(program, folder):
    """Yields a function that calls its API."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token, opener = secrets.token_hex(20), build_opener(ProxyHandler({}))

    def call(path, body=None):
        headers = {"Authorization": f"Token {token}", "Content-Type": "application/json"}
        data = json.dumps(body).encode() if body else None
        return opener.open(Request(f"http://127.0.0.1:{port}/api/{path}", data, headers)).read()

    command = [program, "start", "--no-browser", "--internal-host", "127.0.0.1", "--port", port]
    command += ["--username", "all@example.org", "--password", token, "--user-token", token]
    command += ["--enable-legacy-api-token", "--data-dir", folder]
    env = os.environ | OFFLINE | {"LABEL_STUDIO_BASE_DATA_DIR": str(folder)}
    with subprocess.Popen(map(str, command), env=env, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(1)
            yield call
        finally:
            process.terminate()


def check(call, folder, feedback):
    write_texts(folder)
    study = Command("study", [*FILES, f"feedback={feedback}", "raters=2", "items=8"], folder, {})
    files, answer = study.wait().folder / "label_studio", ANSWER[feedback]
    random, given = Random(0), []
    for rater in "rater-1", "rater-2":
        config = {"title": rater, "label_config": (files / "config.xml").read_text()}
        project = f"projects/{json.loads(call('projects', config))['id']}"
        tasks = json.loads((files / f"{rater}.json").read_text())
        ids = json.loads(call(f"{project}/import?return_task_ids=true", tasks))["task_ids"]
        for number, task in zip(ids, tasks, strict=True):
            choice = random.choice(ANSWERS[feedback])
            value = {"rating": choice} if feedback == "cardinal" else {"choices": [choice]}
            result = {"from_name": answer, "to_name": "source", "type": next(iter(value))}
            call(f"tasks/{number}/annotations", {"result": [result | {"value": value}]})
            given.append([rater, *(task["data"][side] for side in SIDES[feedback]), choice])
        for form, ending in ("JSON", "json"), ("JSON_MIN", "json"), ("CSV", "csv"):
            (folder / form).mkdir(exist_ok=True)
            export = call(f"{project}/export?exportType={form}")
            (folder / form / f"{rater}.{ending}").write_bytes(export)
    for form in "JSON", "JSON_MIN", "CSV":
        found = read_ratings(folder / form).as_given()[["rater", *SIDES[feedback], answer]]
        assert found.to_numpy().tolist() == given, found
        print(f"{feedback}, {form}: all {len(given)} answers read back")


if __name__ == "__main__":
    with TemporaryDirectory() as name, server(sys.argv[1], Path(name, "server")) as api:
        for kind in ANSWER:
            Path(name, kind).mkdir()
            check(api, Path(name, kind), kind)
