import shutil

import numpy as np
import pytest
from torch._dynamo.utils import counters

from support import learning as tiny


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++ on PATH")
def test_a_compiled_step_has_the_loss_and_gradients_of_a_plain_one():
    def step(**how):
        visits, network = tiny.study(), tiny.architecture(stages=1)
        objective = tiny.finetuning(visits, network=network)
        [done] = tiny.gradients_at(objective, tiny.feed_of(visits), [0], micro_batch=None, **how)
        return done.terms, np.concatenate([g.ravel() for g in done.gradients.values()])

    before = counters["stats"]["unique_graphs"]
    (terms, gradient), (plain_terms, plain) = step(compile=True), step(compile=False)
    assert counters["stats"]["unique_graphs"] > before
    assert terms == pytest.approx(plain_terms, rel=1e-4, abs=1e-5)
    assert np.linalg.norm(gradient - plain) < 1e-3 * np.linalg.norm(plain)
