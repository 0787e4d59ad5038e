"""`cingulum predict`: from raw scans to calibrated answers."""

import pandas as pd

from cingulum.inference.answers import Answer, answer, column_names
from cingulum.records.errors import InputError
from cingulum.records.progress import say
from cingulum.store.sources import Location
from cingulum.workflows.application import Application, Options
from cingulum.workflows.prediction_input import Visit


def predict(
    model: Location,
    visit: Visit | None = None,
    *,
    table: Location | None = None,
    page: Location | None = None,
    options: Options | None = None,
) -> pd.DataFrame:
    """Return `subject`, each task's columns and `flags`, for one visit or each of a `table`.

    One visit that is refused raises `InputError`; in a table it gets a row with its `problem`.
    `page` is a new folder for the page of one person.
    """
    application = Application.of(model, visit, table, options, "predict")
    ensemble = application.request.ensemble
    heads = ensemble.descriptions[0].heads
    if not heads:
        raise InputError(
            f"{model} was pretrained only, and predicts nothing. Use `cingulum embed`."
        )
    if page:
        from cingulum.workflows.person_page import answer_with_page

        outcomes = answer_with_page(application, page)
    else:
        outcomes = application.run(answer)
    for note in ensemble.notes:
        say(note)
    rows = [
        {name: value for task in outcome.tasks.values() for name, value in task.columns.items()}
        if isinstance(outcome, Answer)
        else {}
        for outcome in outcomes
    ]
    return application.table(outcomes, pd.DataFrame(rows, columns=column_names(heads)))
