"""A run whose trials start it again is refused, since its processes would fill the machine.

The scripts have one slot and count their own depth, so that a failing test does no harm.
"""

import textwrap

from stretto import tune

SEARCH = """
    import os
    import stretto
    from stretto import tune

    def train(config):
        return {"loss": 1}

    def search(trainable):
        depth = os.environ["SEARCHES"] = os.environ.get("SEARCHES", "") + "+"
        assert len(depth) < 5, "It has gone on."
        stretto.init(num_cpus=1, ignore_reinit_error=True)
        return tune.Tuner(trainable, run_config=tune.RunConfig(storage_path=STORAGE)).fit()
"""
GUARD = 'under `if __name__ == "__main__":`'


def write_search(folder, ending):
    text = f"STORAGE = {str(folder / 'runs')!r}\n{textwrap.dedent(SEARCH)}\n{ending}\n"
    (folder / "search.py").write_text(text)
    return len(text.splitlines())


def test_importing_a_script_that_tunes_its_own_function_starts_nothing(tmp_path, scripts):
    line = write_search(tmp_path, "search(train)")
    said = scripts.run("from search import train", status=1)
    assert f"Importing search starts a run, at line {line} of {tmp_path}/search.py" in said
    assert GUARD in said and not list(tmp_path.glob("runs/*/.stretto"))


def test_a_trial_that_imports_the_script_fails_with_the_fix(tmp_path, scripts):
    write_search(tmp_path, "search(lambda config: __import__('search').train(config))")
    said = scripts.run("import runpy; runpy.run_path('search.py', run_name='__main__')")
    assert GUARD in said and len(list(tmp_path.glob("runs/*/.stretto"))) == 1


def test_an_import_may_tune_a_function_from_elsewhere(tmp_path, scripts):
    write_search(tmp_path, "")
    (tmp_path / "job.py").write_text("import search\nresults = search.search(search.train)")
    said = scripts.run("import job; print('loss is', job.results[0].metrics['loss'])")
    assert "loss is 1" in said


def test_a_trial_may_start_a_run_whose_trials_may_not(tmp_path, scripts):
    write_search(tmp_path, "def again(config):\n    return {'errors': search(again).num_errors}")
    scripts.run("import search; search.search(search.again)")
    runs = [tune.ResultGrid.from_path(it.parent)[0] for it in tmp_path.glob("runs/*/.stretto")]
    outer, inner = sorted(runs, key=lambda it: it.error is not None)
    assert outer.metrics["errors"] == 1
    assert "the trials of that run may not" in str(inner.error)


def test_a_program_that_starts_its_own_sweep_is_stopped(tmp_path, scripts):
    program = tmp_path / "sweep.sh"
    program.write_text(
        'export SEARCHES="$SEARCHES+"; [ "$SEARCHES" = +++++ ] && exit\n'
        f'stretto run --total-cpus 1 --param "x=1" --storage {tmp_path}/runs -- sh {program}\n'
    )
    said = scripts.run(f"import os; os.system('sh {program}')")
    assert "the trials of that run may not" in said
    assert len(list(tmp_path.glob("runs/*/.stretto"))) == 2
