"""No secret is in a run's folder or in what is printed, and a run still goes on."""

import os
import subprocess
from pathlib import Path

import pytest

from stretto import tune
from stretto._shared.storage.credentials import with_quoted_credentials, without_credentials
from support import wait_until

HERE = ("--storage", ".", "--name", "run", "--metric", "loss", "--mode", "min")


def stored():
    return b"".join(path.read_bytes() for path in Path("run").rglob("*") if path.is_file())


def test_a_program_gets_its_secrets_and_a_resume_asks_for_them(command, monkeypatch):
    monkeypatch.setenv("OUTER", "hush-outer")
    Path("train.sh").write_text('echo "$* $A $B $N" >>seen; echo loss=1')
    Path("sweep.yaml").write_text("""
        command: [B=hush-b, sh, train.sh, "${envvar:OUTER}", --api-key, hush-key, "db://me:hush/uri@host"]
        env: {A: hush-overridden}
        parameters: {n: {value: 7}}
    """)
    words = ("run", "sweep.yaml", *HERE, "--env", "A=hush-a{n}", "--env", "N={n}")
    said = command(*words, "--dry-run") + command(*words, "--dry-run", "--json") + command(*words)
    assert "${envvar:OUTER}" in said

    resume = ("resume", "run", "--samples", 2)
    monkeypatch.setenv("A", "another value")
    monkeypatch.setenv("B", "hush-b")
    assert "Pass them again: --env A=...\n" in command(*resume, status=2)
    resume += ("--env", "A=hush-a{n}", "--env", "STRETTO_SECRET_1=hush-key")
    assert "'db://${envvar:STRETTO_SECRET_2}@host'" in command(*resume, status=2)
    said += command(*resume, "--env", "STRETTO_SECRET_2=me:hush/uri")
    line = "hush-outer --api-key hush-key db://me:hush/uri@host hush-a7 hush-b 7"
    assert Path("seen").read_text().splitlines() == [line] * 2
    said += command("report", "run", "--output", "run/page.html") + command(
        "status", "run", "--json"
    )
    assert "hush" not in said
    assert b"hush" not in stored()


@pytest.mark.slow
def test_a_silent_programs_arguments_stay_out_of_its_finding(command):
    words = ["--silence-warning", "1s", "--", "sh", "-c", "sleep 100; :", "--token", "hush"]
    with subprocess.Popen(["stretto", "run", *HERE, *words]) as driver:
        try:
            wait_until(
                lambda: any(
                    b"silent-trial" in it.read_bytes() for it in Path().glob("run/.stretto/*.log")
                )
            )
        finally:
            driver.terminate()
    assert "(sh), sleeping" in command("why", "run")
    assert b"hush" not in stored()


@pytest.mark.parametrize(
    "words",
    [
        "run --env hush -- true",
        "run --storage s3://key:hush/more@bucket -- true",
        "run ./train token=hush",
        "status https://host/run?sig=hush",
    ],
)
def test_a_refusal_repeats_no_secret(command, words):
    assert "hush" not in command(*words.split(), status=2)


def test_a_job_gets_its_secrets_as_variables_and_not_in_its_script(command):
    words = [
        "submit",
        "--export=X=hush",
        "--",
        "echo",
        "--env",
        "A=hush it's",
        "",
        "a://b:hush@c d",
    ]
    assert "hush" not in command(words[0], "--dry-run", *words[1:])
    Path("sbatch").write_text('#!/bin/sh\ncat >job; echo "$@" >options; sh job >output')
    Path("sbatch").chmod(0o700)
    path = f"{Path.cwd()}:{os.environ['PATH']}"
    subprocess.run(["stretto", *words], env={**os.environ, "PATH": path}, check=True)
    assert "hush" not in Path("job").read_text()
    assert Path("output").read_text() == "--env A=hush it's  a://b:hush@c d\n"
    assert "X=hush,STRETTO_JOB_SECRET_1,STRETTO_JOB_SECRET_2" in Path("options").read_text()


@pytest.mark.parametrize(
    ("uri", "bare"),
    [
        ("s3://key:hu/sh+@bucket/a?region=x", "s3://bucket/a?region=x"),
        ("s3://key:12/hush@bucket", "s3://bucket"),
        ("abfs://box@account.net/a?sv=1&sp=rw&sig=hush", "abfs://box@account.net/a"),
        ("postgresql://host/db?user=me&password=hush", "postgresql://host/db?user=me"),
        ("https://hush@host/a", "https://host/a"),
        ("http://host:80/a@b", "http://host:80/a@b"),
        ("gs://anonymous@bucket/a", "gs://anonymous@bucket/a"),
        ("/a/b?c", "/a/b?c"),
    ],
)
def test_a_uri_loses_its_credentials_and_nothing_else(uri, bare):
    assert without_credentials(uri) == without_credentials(with_quoted_credentials(uri)) == bare


def test_a_store_that_cannot_be_opened_is_named_without_its_key():
    with pytest.raises(ValueError, match="nothing://bucket") as caught:
        tune.Checkpoint("nothing://key:hu/sh@bucket/a?token=hush")
    assert "hu" not in str(caught.value)


def test_a_checkpoint_is_stored_without_its_stores_keys():
    import pickle

    from stretto import tune

    uri = "s3://tester:hunter2hunter2@bucket/x?endpoint_override=127.0.0.1:9&region=us-east-1"
    assert "hunter2" not in repr(tune.RunConfig(storage_path=uri))
    assert b"hunter2" in pickle.dumps(checkpoint := tune.Checkpoint(uri))
    assert b"hunter2" not in pickle.dumps(stored := checkpoint._without_credentials())
    assert stored.path == "bucket/x"
