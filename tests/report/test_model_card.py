from dataclasses import replace

import numpy as np

from cingulum.inference.domain import Domain
from cingulum.inference.folder import read_description
from cingulum.metrics.bootstrap import Estimate
from cingulum.report.contents import Evaluation, RunReport, Scores
from cingulum.report.model_card import model_card
from cingulum.store.workspace import Workspace
from support.untrained import SMALL, untrained_model


def test_a_card_keeps_text_as_text_and_small_groups_private(tmp_path):
    terms = {"acknowledgements": ["Thanks to the volunteers."]}
    description = read_description(
        Workspace(str(untrained_model(tmp_path, 8, terms=terms, **SMALL)))
    )
    domain = Domain(scanners={"mri": ("<img src=x>\n# a|b", "prisma_fit")})
    scores = Scores({"mae": Estimate(4.321, None, None)}, {}, [], [], None, np.zeros(3))
    report = RunReport("job", False, True, [Evaluation("age", "north", scores)])

    card = model_card(description, domain, report)
    assert r"Scanners: \<img src=x\> # a\|b, prisma_fit." in card
    assert "| age | north | 3 | mae | 4.321 |" in card
    assert "Thanks to the volunteers." in card
    assert "Commercial use, as recorded at training: not permitted" in card
    assert "4.321" not in model_card(description, domain, replace(report, participant_level=False))
    assert "has not been tested" in model_card(description, domain)
