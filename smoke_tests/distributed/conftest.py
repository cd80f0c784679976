"""Joins this process to its job. Every task runs the same tests in the same order."""

import json
import os
import sys
import threading
import time

import pytest


def leave_with(parent):
    """A task whose runner was killed would otherwise wait in a collective for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


@pytest.fixture(scope="session", autouse=True)
def job():
    if "JAXLOCK_SMOKE_JOB" not in os.environ:
        pytest.skip("these run under `jaxlock smoke --distributed`")
    job = json.loads(os.environ["JAXLOCK_SMOKE_JOB"])
    threading.Thread(target=leave_with, args=(job["runner"],), daemon=True).start()
    import compat

    compat.join_job(job["coordinator"], job["size"], job["rank"], job["local_device_ids"])
    return job


def pytest_unconfigure(config):
    """At exit JAX waits for every task, and after a failure the others are waiting for this one."""
    if config.pluginmanager.get_plugin("session").testsfailed:
        sys.stdout.flush()
        os._exit(1)
