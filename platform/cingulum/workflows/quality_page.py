"""The QC pages of a preprocessing result: what goes on them, and who may see it.

`quality.html` may be shared as far as the cohorts' licences allow. What they do not allow on it
lies in `restricted/`, together with the table of every scan.
"""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cingulum.records.keys import content_key
from cingulum.records.lineage import Lineage
from cingulum.records.sheets import sheet_bytes
from cingulum.store.listing import in_threads
from cingulum.store.results import Result
from cingulum.workflows.exclusions import FEWEST_PEOPLE, distinct, summarise
from cingulum.workflows.scan_index import readable

_VERSION = 1
_PAGE, _RESTRICTED_PAGE, _TABLE = "quality.html", "restricted/quality.html", "restricted/scans.csv"
_MOST_SET_ASIDE, _MOST_IN_USE = 60, 30  # scans of each modality that a page shows


@dataclass(frozen=True)
class QualityPage:
    result: Result
    lineage: Lineage
    scans: pd.DataFrame
    excess: list[str]  # why the job stopped, if it did
    participant_level: bool

    @property
    def path(self) -> str:
        return self.result.folder.path(_PAGE)

    @property
    def scans_path(self) -> str:
        """The page that shows single scans."""
        return self.result.folder.path(self._pages()[-1])

    def write(self, profiles: pd.DataFrame | None = None) -> None:
        """Write the pages and tables, unless they show all this already."""
        folder = self.result.folder
        content = int(pd.util.hash_pandas_object(self.scans).sum())
        state = {
            "scans": content_key(_VERSION, content, self.excess, self.participant_level),
            "profiles": profiles is not None and content_key(profiles.to_csv()),
        }
        if all(map(folder.exists, ("page.json", _TABLE, *self._pages()))):
            shown = folder.read_json("page.json")
            if shown == state or (profiles is None and shown["scans"] == state["scans"]):
                return
        self.result.begin(self.lineage)
        folder.delete("page.json")
        folder.delete("restricted")
        folder.write_table("scans.parquet", self.scans)
        folder.write(_TABLE, sheet_bytes(readable(self.scans, self.result.workspace)))
        for name in self._pages():
            folder.write(name, self._render(name, profiles).encode())
        folder.write_json("page.json", state)

    def _pages(self) -> tuple[str, ...]:
        return (_PAGE,) if self.participant_level else (_PAGE, _RESTRICTED_PAGE)

    def _render(self, name: str, profiles: pd.DataFrame | None) -> str:
        from cingulum.imaging.quality import MEASURES
        from cingulum.report.quality import quality_page

        scans = distinct(self.scans)
        personal = name == self._pages()[-1]
        if profiles is not None and not personal:
            people = scans[scans["used"]].groupby(["modality", "site"])["person"].nunique()
            places = pd.MultiIndex.from_frame(profiles[["modality", "site"]])
            profiles = profiles[places.isin(people.index[people >= FEWEST_PEOPLE])]
        return quality_page(
            cohorts=self.lineage.cohorts,
            summary=summarise(self.scans, participant_level=personal),
            excess=self.excess,
            scans=scans.assign(measures=scans["measures"].map(json.loads)),
            meanings=MEASURES,
            profiles=profiles,
            gallery=self._gallery(scans) if personal else None,
            restricted=name == _RESTRICTED_PAGE,
            fewest_people=0 if personal else FEWEST_PEOPLE,
        )

    def _gallery(self, scans: pd.DataFrame) -> list[dict[str, Any]]:
        """Return the worst scans with their pictures. Those without one crowd out none."""
        rank = scans.groupby(["used", "modality", scans["picture"] != ""]).cumcount()
        worst = scans[rank < scans["used"].map({True: _MOST_IN_USE, False: _MOST_SET_ASIDE})]
        read = self.result.workspace.read
        pictures = in_threads(lambda name: read(name) if name else None, list(worst["picture"]))
        return worst.assign(
            picture=pictures,
            problems=worst["problems"].map(json.loads),
            measures=worst["measures"].map(json.loads),
        ).to_dict("records")
