"""Closing, sharing, forking and interrupting a model."""

import os
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from binding import ENDLESS, LLAMA, PROMPT, TEXT, open_model, run_python, spy

LONG = {"max_tokens": 40, "logit_bias": ENDLESS}


def test_a_closed_model_raises():
    with open_model() as model:
        stream, row = (
            model.generate(PROMPT, stream=True, grammar="root ::= [a-z]+", **LONG),
            model.logits("a"),
        )
        before = row.copy()
        next(stream)
    model.close()
    with pytest.raises(ValueError, match="closed"):
        list(stream)
    for call in (model.tokenize, model.generate, model.chat, model.logits, model.embed):
        with pytest.raises(ValueError, match="closed"):
            call("a")
    assert (row == before).all()


def test_a_stream_keeps_its_model_and_no_longer():
    stream = open_model().generate(PROMPT, stream=True, **LONG)
    runtime = stream._request.runtime
    next(stream)
    assert runtime.model
    assert stream.result.completion_tokens == 40
    assert not runtime.model


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_stream_that_is_closed_or_dropped_is_cancelled_and_leaves_its_prefix():
    model = open_model(context_size=2048)
    with model.generate(PROMPT, stream=True, logit_bias=ENDLESS) as stream:
        next(stream)
    assert list(stream) == []
    with pytest.raises(ValueError, match="before its end"):
        _ = stream.result
    for _ in model.generate(PROMPT, stream=True, logit_bias=ENDLESS):
        break
    for _ in model.generate([PROMPT] * 99, stream=True, **LONG):
        break
    wait_until(lambda: not model._runtime.requests)
    reply = model.generate(PROMPT, max_tokens=1)
    assert reply.cached_tokens == reply.prompt_tokens - 1


def test_a_stream_that_nobody_reads_holds_up_no_call():
    model = open_model(context_size=64, parallel=1)
    unread = model.generate(TEXT[:20], stream=True, logit_bias=ENDLESS)
    assert model.generate([5] * 60, max_tokens=1).prompt_tokens == 60
    assert model.logits([6] * 60).shape == (model.vocab_size,)
    assert model.embed(TEXT, pooling="mean", truncate=True).ndim == 1
    assert unread.result.finish_reason == "length"


def test_a_reply_that_a_stop_string_ended_does_not_wait_for_a_batch(monkeypatch):
    model, has_returned, waits = open_model(), threading.Event(), []
    spy(monkeypatch, "weft_request_free", lambda: waits.append(has_returned.wait(20)))
    assert model.generate(PROMPT, grammar='root ::= "ebb"+', stop="bb").text == "e"
    has_returned.set()
    model.close()
    assert set(waits) == {True}
    wait_until(lambda: not model._runtime.model)


def test_the_engine_outlives_a_request_that_is_being_freed(monkeypatch):
    model, is_freeing, may_free = open_model(), threading.Event(), threading.Event()

    def wait():
        is_freeing.set()
        may_free.wait(20)

    spy(monkeypatch, "weft_request_free", wait)
    replies = model.generate([PROMPT], grammar='root ::= "ebb"+', stop="bb", stream=True)
    next(replies)
    assert is_freeing.wait(20)
    del replies
    model.close()
    is_open = bool(model._runtime.model)
    may_free.set()
    assert is_open
    wait_until(lambda: not model._runtime.model)


def test_threads_may_share_a_stream():
    model = open_model()
    want = [chunk.text for chunk in model.generate(PROMPT, seed=1, stream=True, **LONG)]
    with ThreadPoolExecutor(3) as pool:
        shares = pool.map(lambda stream: [*stream], [model.generate(PROMPT, seed=1, stream=True, **LONG)] * 3)
        assert sorted(chunk.text for share in shares for chunk in share) == sorted(want)


@pytest.mark.parametrize("context_size", [64, 512])  # room for one, and for all
def test_streams_and_threads_get_what_they_would_alone(context_size):
    model = open_model(context_size=context_size)

    def start(seed):
        grammar = "root ::= [a-z] ([0-9] [a-z])*" if seed % 2 else None
        return model.generate(TEXT[: 5 + seed], seed=seed, grammar=grammar, stream=True, **LONG)

    want = [start(seed).result.text for seed in range(4)]
    streams = [start(seed) for seed in range(4)]
    assert len(list(zip(*streams, strict=False))) > 10
    assert [stream.result.text for stream in streams] == want
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda seed: start(seed).result.text, range(4))) == want


CANCELLED = 8
LONG_CALLS = {
    "weft_model_open": (lambda model: open_model(), CANCELLED),
    "weft_embed": (lambda model: model.embed([TEXT[:500]] * 50, pooling="mean"), CANCELLED),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_does_not_wait_for_the_library_and_stops_it(monkeypatch, name):
    model, (call, status), raised = open_model(context_size=2048), LONG_CALLS[name], threading.Event()
    want = model.generate(PROMPT, seed=1, **LONG).text

    waits = []

    def interrupt():
        os.kill(os.getpid(), signal.SIGINT)
        waits.append(raised.wait(60))

    with monkeypatch.context() as patch:
        statuses = spy(patch, name, interrupt)
        with pytest.raises(KeyboardInterrupt):
            call(model)
        raised.set()
        wait_until(lambda: statuses)
    assert (waits, statuses) == ([True], [status])
    assert model.generate(PROMPT, seed=1, **LONG).text == want


@pytest.mark.parametrize("streams", [False, True])
def test_ctrl_c_and_the_close_after_it_do_not_wait_for_a_batch(monkeypatch, streams):
    model, has_closed, waits = open_model(), threading.Event(), []
    spy(monkeypatch, "weft_request_next", lambda: signal.raise_signal(signal.SIGINT))
    spy(monkeypatch, "weft_request_free", lambda: waits.append(has_closed.wait(20)))
    with pytest.raises(KeyboardInterrupt), model:
        list(model.generate(PROMPT, stream=streams))
    has_closed.set()
    wait_until(lambda: not model._runtime.model)
    assert set(waits) == {True}


@pytest.mark.parametrize("name", ["weft_request_next", "weft_embed"])
def test_closing_from_another_thread_stops_a_call_and_then_frees(monkeypatch, name):
    model = open_model(context_size=2048)
    call, status = LONG_CALLS.get(name, (lambda model: model.generate([5] * 2000), 0))
    with ThreadPoolExecutor(1) as pool:
        statuses = spy(monkeypatch, name, lambda: pool.submit(model.close).result())
        with pytest.raises(ValueError, match="closed"):
            call(model)
    assert statuses == [status]
    assert not model._runtime.model


def test_a_signal_handler_may_use_and_close_the_model_but_not_enter_a_read(monkeypatch):
    model = open_model()
    stream = model.generate(PROMPT, stream=True, **LONG)
    next(stream)

    def handler():
        assert model.embed("a", pooling="mean").ndim == 1
        with pytest.raises(RuntimeError, match="within"):
            next(stream)
        model.close()

    spy(monkeypatch, "weft_request_next", handler)
    with pytest.raises(ValueError, match="closed"):
        _ = stream.result
    wait_until(lambda: not model._runtime.model)


def test_an_interrupt_at_any_moment_arrives_and_does_no_harm():
    model, delays = open_model(), random.Random(1)
    want = model.generate(PROMPT, seed=1, **LONG).text
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(60):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, delays.uniform(1e-5, 5e-3))
                for _ in range(100):
                    model.generate(PROMPT, seed=1, grammar="root ::= [a-z]+", max_tokens=3)
                    next(model.generate(PROMPT, stream=True, **LONG))
                    model.generate([PROMPT] * 3, max_tokens=2)
            assert model.generate(PROMPT, seed=1, **LONG).text == want
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    model.close()
    wait_until(lambda: not model._runtime.model)


def test_a_fork_and_an_exit_while_threads_use_the_model():
    source = f"""
        import atexit, os, threading, warnings, weft
        warnings.simplefilter("ignore", DeprecationWarning)  # of a fork with threads
        model = weft.Model({str(LLAMA)!r}, threads=2)
        def text(): return model.generate("The", seed=1, max_tokens=9).text
        def work():
            while True: started.set(), model.embed("tide " * 20, pooling="mean"), text()
        want, started = text(), threading.Event()
        stream = model.generate("The", seed=1, max_tokens=9, stream=True)
        next(stream)
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        if os.fork() == 0:
            try:
                list(stream)
            except RuntimeError:
                print("child", text() == want)
            model.close()
            raise SystemExit
        print("parent", os.wait()[1], stream.result.text == want)
        atexit.register(lambda: print("exit", text() == want))
    """
    assert run_python(source) == "child True\nparent 0 True\nexit True\n"
