"""Licences and grants as data. A term that is None is unknown, and unknown means denied."""

import functools
import re
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from cingulum.records.documents import parse, read_document
from cingulum.records.settings import Settings
from cingulum.records.shipped import shipped
from cingulum.registry.settings import ANYWHERE, LOCAL, Purpose, compute_place
from cingulum.store.sources import absolute

UNKNOWN = "unknown"  # the licence id of a cohort that was added without one
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")  # of a cohort or a licence

# The GA4GH Data Use Ontology: code, id and meaning.
DUO = {
    "NRES": ("DUO:0000004", "no restriction"),
    "GRU": ("DUO:0000042", "general research use"),
    "HMB": ("DUO:0000006", "health, medical or biomedical research"),
    "DS": ("DUO:0000007", "research on a named disease"),
    "US": ("DUO:0000026", "approved users"),
    "PS": ("DUO:0000027", "approved project"),
    "IS": ("DUO:0000028", "approved institution"),
    "TS": ("DUO:0000025", "time limit"),
    "NCU": ("DUO:0000046", "non-commercial use"),
    "NPUNCU": ("DUO:0000018", "non-profit body, non-commercial use"),
    "IRB": ("DUO:0000021", "ethics approval"),
    "GS": ("DUO:0000022", "geographic limit"),
    "RTN": ("DUO:0000029", "return derived data"),
    "PUB": ("DUO:0000019", "publication required"),
    "MOR": ("DUO:0000024", "publication embargo"),
}


def _duo_code(text: Any) -> str:
    for code, (number, _) in DUO.items():
        if str(text).strip().upper() in (code, number):
            return code
    raise ValueError(f"{text!r} is not a DUO code that Cingulum knows. Use {', '.join(DUO)}.")


def _id(text: str) -> str:
    if not NAME.fullmatch(text):
        raise ValueError(f"An id has up to 64 letters, digits, - and _, unlike {text!r}.")
    return text.lower()


def _single(text: str) -> str:
    if re.search("[,;]", text):
        raise ValueError(f"{text!r} looks like several names. Give them one at a time.")
    return text


def _unknown_as_none(value: Any) -> Any:
    return None if str(value).lower() == UNKNOWN else value


def _storage_place(place: str) -> str:
    if place.lower() in (LOCAL, ANYWHERE):
        return place.lower()
    if place.startswith(("/", "~")) or "://" in place:
        return absolute(place)
    raise ValueError(f"{place!r} is no place. Give local, any, an absolute path or s3://BUCKET.")


def _places(value: Any) -> Any:
    """Let `unknown` stand for no answer, alone or as a list's only item."""
    alone = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    return None if _unknown_as_none(alone) is None else value


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Id = Annotated[str, AfterValidator(_id)]
Item = Annotated[Text, AfterValidator(_single)]
Answer = Annotated[bool | None, BeforeValidator(_unknown_as_none)]
StoragePlace = Annotated[Item, AfterValidator(_storage_place)]
ComputePlace = Annotated[Item, AfterValidator(compute_place)]


class Permissions(Settings):
    """The questions that the gate asks of an agreement."""

    commercial: Answer = None  # use for a commercial purpose
    redistribution: Answer = None  # share participant-level data, derived data included
    share_models: Answer = None  # give trained weights to others
    # `local` or `any`; else folders and s3:// prefixes for storage, and clusters' names for compute
    storage: Annotated[tuple[StoragePlace, ...] | None, BeforeValidator(_places)] = None
    compute: Annotated[tuple[ComputePlace, ...] | None, BeforeValidator(_places)] = None

    def overridden_by(self, answers: "Permissions") -> "Permissions":
        return self.model_copy(update=answers.model_dump(exclude_none=True))


class Licence(Settings):
    """A summary of a data use agreement. The signed agreement overrides it, through a grant."""

    format: Literal[1] = 1
    id: Id
    title: Text
    under: Id | None = None  # the licence whose permissions and grants govern this one
    studies: tuple[Id, ...] = ()  # whose people it covers: `adni` for the person `adni:123`
    duo: tuple[Annotated[str, BeforeValidator(_duo_code)], ...] = ()
    needs_grant: bool = True
    training: bool = True  # False: for testing only, which no grant overrides
    permissions: Permissions = Permissions()
    acknowledgement: Text | None = None
    manuscript_review: Text | None = None
    notes: Text | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        clashes = {
            "NCU": self.permissions.commercial,
            "NPUNCU": self.permissions.commercial,
            "GS": ANYWHERE
            in (*(self.permissions.storage or ()), *(self.permissions.compute or ())),
            **dict.fromkeys(("US", "PS", "IS", "TS", "IRB", "DS"), not self.needs_grant),
        }
        for code in self.duo:
            if clashes.get(code):
                raise ValueError(
                    f"The DUO code {code} ({DUO[code][1]}) contradicts `permissions` or "
                    "`needs_grant`. Correct one of them."
                )
        if self.under and self.permissions != Permissions():
            raise ValueError(f"A licence under {self.under} has its permissions. Remove these.")
        return self

    def as_yaml(self) -> str:
        """Return the licence as a file, with its unknown terms and DUO codes spelled out."""
        fields = self.model_dump(mode="json", exclude_none=True, exclude={"permissions"})
        if not self.under:
            terms = self.permissions.model_dump(mode="json").items()
            fields["permissions"] = {term: UNKNOWN if v is None else v for term, v in terms}
        comments = ["A summary. The signed agreement overrides it, and unknown means denied."]
        comments += [f"{code} ({DUO[code][0]}): {DUO[code][1]}" for code in self.duo]
        text = yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=None)
        return "".join(f"# {comment}\n" for comment in comments) + text


class Grant(Settings):
    """A signed agreement: who may use a licence's data, for what, and until when."""

    licence: Id
    project: Text
    users: tuple[Item, ...] = Field(min_length=1)
    purposes: tuple[Purpose, ...] = Field(min_length=1)
    expires: date  # the last day on which it holds, in UTC
    agreement_sha256: str
    ethics: Text | None = None  # the ethics approval's reference
    answers: Permissions = Permissions()

    @property
    def expired(self) -> bool:
        return self.expires < datetime.now(UTC).date()


def read_licence(uri: str) -> Licence:
    return parse(Licence, read_document(uri), uri)


@functools.cache
def shipped_licences() -> dict[str, Licence]:
    files = sorted(shipped("configs/licences").glob("*.yaml"))
    return {licence.id: licence for licence in map(read_licence, map(str, files))}
