"""Who may connect to a driver, and what the wire shows."""

import contextlib
import os
import socket
import textwrap
import threading
from pathlib import Path

import pytest

import stretto
from stretto import tune
from stretto._shared.cluster.agent import PROGRAM
from support import (
    ISOLATED,
    need_root,
    touch,
    wait_for_file,
    wait_until,
)


def run_beside(sweep, tmp_path, visit):
    """Calls `visit` while a trial waits for the finding that it should lead to."""

    def waits(config):
        touch(tmp_path / "started")
        wait_until(lambda: tune.ResultGrid.from_path(tmp_path / "run").diagnoses)

    outcome = []
    visitor = threading.Thread(
        target=lambda: (wait_for_file(tmp_path / "started"), outcome.append(visit()))
    )
    visitor.start()
    results = sweep(waits)
    visitor.join()
    assert results.num_terminated == 1
    return results.diagnoses[0], outcome[0]


def test_a_wrong_secret_is_refused(nodes, sweep, tmp_path):
    launcher = nodes(1)
    finding, said = run_beside(sweep, tmp_path, lambda: launcher.agent("n0", "wrong").stderr.read())
    assert "does not know this run's secret" in finding.evidence
    assert "the secret was refused" in said


def test_another_release_is_refused_on_both_sides(nodes, sweep, tmp_path):
    launcher = nodes(1)
    ours = stretto.__version__.encode()
    (other := tmp_path / "agent").write_bytes(
        Path(PROGRAM).read_bytes().replace(ours, b"9" + ours[1:])
    )
    other.chmod(0o700)
    finding, said = run_beside(
        sweep, tmp_path, lambda: launcher.agent("n0", launcher.secret, other).stderr.read()
    )
    assert f"it has Stretto 9{stretto.__version__[1:]}, and the driver has" in finding.evidence
    assert "Install the same release on both" in said


def test_a_stranger_gets_at_most_an_alert(nodes, sweep, tmp_path):
    launcher = nodes(1)

    def knock():
        with socket.create_connection(("127.0.0.1", int(launcher.arguments[1]))) as stranger:
            stranger.sendall(b"GET / HTTP/1.1\r\n" * 4)
            return stranger.makefile("rb").read()

    finding, answer = run_beside(sweep, tmp_path, knock)
    assert finding.code == "agent-refused" and "it is not Stretto" in finding.evidence
    assert len(answer) <= 7


@pytest.mark.parametrize(("listen", "dial"), [("[::1]", "::1"), ("", "::1"), ("", "127.0.0.1")])
def test_a_run_works_over_either_family_of_addresses(scripts, listen, dial):
    need_root()
    source = f"""
        import agents, os, stretto
        from stretto import tune
        from stretto._shared.cluster import ray_launcher

        def choose(launcher):
            assert {dial!r} in launcher.arguments[0].split(",")
            launcher.arguments[0] = {dial!r}

        ray_launcher.connect, ray_launcher.total = lambda address: False, dict
        ray_launcher.RayLauncher = lambda: agents.Launcher(1, 1, (), choose)
        os.environ["STRETTO_LISTEN"] = {listen!r}
        stretto.init("ray")
        print("DONE", tune.run(lambda config: 1, storage_path=os.getcwd()).trials[0].status)
    """
    assert "DONE TERMINATED" in scripts.run(textwrap.dedent(source), prefix=ISOLATED)


def test_a_malformed_place_to_listen_is_explained(nodes, sweep, monkeypatch):
    nodes(1)
    monkeypatch.setenv("STRETTO_LISTEN", "::1")
    with pytest.raises(ValueError, match="IPv6 address in brackets, not '::1'"):
        sweep(lambda config: 1)


def test_the_wire_shows_nothing_and_no_command_or_file_has_the_secret(
    nodes, sweep, tmp_path, capfd
):
    passed = bytearray()

    def relay(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                passed.extend(data)
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def tap(launcher):
        listener, port = socket.create_server(("127.0.0.1", 0)), int(launcher.arguments[1])
        launcher.arguments = ["127.0.0.1", str(listener.getsockname()[1])]

        def serve():
            with (
                listener,
                listener.accept()[0] as agent,
                socket.create_connection(("127.0.0.1", port)) as driver,
            ):
                threading.Thread(target=relay, args=(driver, agent), daemon=True).start()
                relay(agent, driver)

        threading.Thread(target=serve, daemon=True).start()

    def look_around(config):
        pid = os.getpid()
        while pid != driver:
            print(
                Path(f"/proc/{pid}/cmdline").read_bytes(), Path(f"/proc/{pid}/environ").read_bytes()
            )
            pid = int(Path(f"/proc/{pid}/stat").read_text().split()[3])

    driver, launcher = (
        os.getpid(),
        nodes(1, before_start=tap, runtime_env={"env_vars": {"TOKEN": "a-private-value"}}),
    )
    assert sweep(look_around).num_terminated == 1
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    # The variable went down, and came up again in the trial's output.
    assert b"TOKEN=a-private-value" in stored and b"stretto-agent" in stored
    assert passed.startswith(b"\x16\x03") and len(passed) > 2000
    assert b"a-private-value" not in passed and b"stretto-agent" not in passed
    assert (
        launcher.secret.encode()
        not in bytes(passed) + stored + "".join(capfd.readouterr()).encode()
    )


def test_a_run_on_one_machine_opens_no_port(sweep):
    import psutil

    def count_sockets(config):
        processes = [psutil.Process(driver), *psutil.Process(driver).children(recursive=True)]
        return {
            "open": {
                connection.laddr
                for process in processes
                for connection in process.net_connections()
            }
            - before
        }

    driver, before = os.getpid(), {it.laddr for it in psutil.Process().net_connections()}
    assert sweep(count_sockets)[0].metrics["open"] == set()
