"""A workspace with invented cohorts, driven through the command line in this process."""

import json

from typer.testing import CliRunner

from cingulum.cli.main import app
from cingulum.records.errors import CingulumError
from cingulum.records.lineage import Lineage
from cingulum.registry.gate import admit
from cingulum.registry.settings import CohortChoice, Use
from cingulum.store.results import Result
from cingulum.store.workspace import Workspace

ADNI_IDS = [f"999_S_{9000 + i}" for i in range(10)]
PLAIN_IDS = [f"{i:03d}" for i in range(10)]
AGREEMENT = b"An invented agreement."


class Desk:
    def __init__(self, folder, monkeypatch, uri=None):
        self.folder = folder
        self.workspace = Workspace.open(uri or folder / "workspace")
        monkeypatch.setenv("CINGULUM_WORKSPACE", self.workspace.uri)
        monkeypatch.setenv("CINGULUM_USER", "ana")
        monkeypatch.setenv("CINGULUM_CACHE", str(folder / "cache"))

    def run(self, *words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def fails(self, *words):
        """Return the message of a command that must fail with nothing on standard output."""
        result = CliRunner().invoke(app, list(map(str, words)))
        assert isinstance(result.exception, CingulumError), (result.exception, result.output)
        assert result.stdout == ""
        return str(result.exception)

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def table(self, name, subjects=PLAIN_IDS):
        lines = ["subject,days,site,age,sex,diagnosis,mri"]
        for i, subject in enumerate(subjects):
            scan = self.write(f"{name}-{subject}.nii", f"{name} {subject}")
            lines.append(f"{subject},0,{'xy'[i % 2]},70,F,{('CN', 'AD')[i // 2 % 2]},{scan.name}")
        return self.write(f"{name}.csv", "\n".join(lines))

    def add(self, name, licence=None, subjects=PLAIN_IDS):
        options = ("--licence", licence) if licence else ()
        return self.run("cohort", "add", name, self.table(name, subjects), *options)

    def grant_words(self, licence, *options):
        agreement = self.write("agreement.txt", AGREEMENT.decode())
        usual = ("--project", "memory", "--expires", "2999-12-31", "--agreement", agreement)
        return ("licence", "grant", licence, *usual, *options)

    def grant(self, licence, *options):
        return self.json(*self.grant_words(licence, *options))["id"]

    def admit(self, *cohorts, **use):
        choices = [CohortChoice.model_validate(cohort) for cohort in cohorts]
        return admit(self.workspace, choices, Use(**{"project": "memory"} | use), action="run")

    def result(self, *cohorts, stage="finetune", role="fine-tuning", people=None):
        """Record a result as a job's stage does, and return it with its lineage."""
        admitted = self.admit(*cohorts).cohorts
        people = people or [person for cohort in admitted for person in cohort.visits["person"]]
        lineage = Lineage.of(role, people, [cohort.ref for cohort in admitted])
        result = Result.of(self.workspace, stage, lineage)
        result.begin(lineage)
        result.finish({})
        return result, lineage
